# SPDX-License-Identifier: MIT
"""The provider for ONNX Runtime, against that runtime's own CPU provider."""

import concurrent.futures
import re
import subprocess
import sys

import numpy as np
import pages
import pytest
from onnx import TensorProto, helper
from operator_runs import onnxruntime

import onnx_models
import qrt
from onnx_models import Graph, error, reference
from qrt.onnxruntime import PROVIDER, session
from support import BUILD, ROOT

LIBRARY = BUILD / "lib/libqrt_ort.so"
OLDEST = onnxruntime.__version__.startswith("1.23.")
FAMILIES = "resnet mobilenet efficientnet convnext vit bert whisper gpt llama llama_int4"

pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="needs the provider: make check-ort")


def options(fallback=True):
    chosen = onnxruntime.SessionOptions()
    chosen.intra_op_num_threads = 1
    chosen.log_severity_level = 1 if fallback else 3
    chosen.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(not fallback)))
    return chosen


def run(ours, inputs):
    names = [port.name for port in ours.get_outputs()]
    return dict(zip(names, ours.run(None, inputs), strict=True))


def check(ours, g, inputs=None):
    """Within bfloat16's error, and not within float32's: the device did the products."""
    inputs = inputs or g.sample
    want = reference(g.file(), inputs)
    errors = [error(y, want[name]) for name, y in run(ours, inputs).items()]
    assert 1e-4 < max(errors) < 0.02


@pytest.fixture
def split(capfd):
    """Makes a session, and reads from its log the groups' sizes and the operators left."""

    def make(g):
        ours, log = session(g.file(), options()), capfd.readouterr().err
        assert "[E:" not in log
        groups = [int(n) for n in re.findall(r"qrt takes (\d+)", log)]
        return ours, groups, sorted(set(re.findall(r"qrt leaves (\w+)", log)))

    return make


def start(g, shape=("rows", 16)):
    return g.input("x", g.normal(5, 16), shape)


def product(g, x):
    return g.MatMul(x, g.normal(16, 16, scale=0.25))


@pytest.mark.parametrize("family", FAMILIES.split())
def test_a_model_runs_with_no_help_from_the_cpu_provider(family):
    g = getattr(onnx_models, family)()
    ours = session(g.file(), options(fallback=False))
    assert ours.get_providers()[0] == PROVIDER
    check(ours, g)


def test_a_model_is_split_around_what_libqrt_lacks(split):
    """The sum joins a path that stays with us to one that leaves, so it is in a later group."""
    g = Graph()
    first = product(g, start(g))
    second = product(g, g.Mul(first, g.Atan(first)))
    g.output("y", g.Neg(g.Sinh(second))).output("first", first)
    ours, groups, left = split(g)
    assert groups == [1, 2] and left == ["Atan", "Sinh"]
    check(ours, g)
    check(ours, g, {"x": g.normal(33, 16)})
    assert run(ours, {"x": g.normal(0, 16)})["y"].shape == (0, 16)
    with pytest.raises(Exception, match="fallback to CPU EP has been explicitly disabled"):
        session(g.file(), options(fallback=False))


@pytest.mark.parametrize(
    ("kind", "middle"),
    [
        ("MatMul", lambda g, x: g.MatMul(g.Cast(x, to=TensorProto.DOUBLE), np.eye(16))),
        ("MatMul", lambda g, x: g.MatMul(g.Cast(g.Sign(x), to=6), np.eye(16, dtype=np.int32))),
        ("Conv", lambda g, x: g.Conv(g.Reshape(x, [5, 1, 1, 1, 16]), g.normal(1, 1, 1, 1, 1))),
        ("Cast", lambda g, x: g.Cast(x, to=TensorProto.STRING)),
    ],
)
def test_a_known_operator_is_left_if_libqrt_lacks_its_type_or_rank(split, kind, middle):
    g = Graph()
    x = start(g)
    g.output("y", product(g, g.Reshape(g.Cast(middle(g, x), to=TensorProto.FLOAT), [5, 16])))
    ours, _, left = split(g)
    assert kind in left
    check(ours, g)


@pytest.mark.skipif(OLDEST, reason="needs opset 24")
def test_a_node_whose_shape_depends_on_an_input_is_tried_too(split):
    g = Graph(opset=24)
    x = g.Reshape(product(g, start(g, [5, 16])), [1, 1, 5, 16])
    g.output("y", g.Attention(x, x, x, "", "", "", g.input("lengths", np.array([3]), [1])))
    ours, _, left = split(g)
    assert left == ["Attention"]
    check(ours, g)


def test_a_branch_that_reads_values_from_outside(split):
    g = Graph()
    first, weights = product(g, start(g)), g.constant(g.normal(16, 16))

    def branch(kind, other):
        result = helper.make_tensor_value_info(kind, TensorProto.FLOAT, None)
        return helper.make_graph(
            [helper.make_node(kind, [first, other], [kind])], kind, [], [result]
        )

    branches = {"then_branch": branch("MatMul", weights), "else_branch": branch("Add", first)}
    chosen = g.If(g.input("choice", np.array(True), []), **branches)
    g.output("y", product(g, g.Add(chosen, first)))
    ours, _, left = split(g)
    assert left == ([] if OLDEST else ["If"])  # there, the branch is the one graph that we get
    for choice in (True,) if OLDEST else (True, False):
        check(ours, g, g.sample | {"choice": np.array(choice)})


def test_weights_that_the_caller_may_replace_are_not_frozen():
    g = Graph()
    g.output("y", product(g, start(g)))
    g.inputs.append(helper.make_tensor_value_info("constant_0", TensorProto.FLOAT, [16, 16]))
    ours = session(g.file(), options(fallback=False))
    check(ours, g)
    check(ours, g, g.sample | {"constant_0": g.normal(16, 16)})


def test_a_session_needs_no_file_and_serves_many_threads(tmp_path):
    g, path = onnx_models.resnet(), tmp_path / "model.onnx"
    path.write_bytes(g.file())
    ours = session(path, options(fallback=False))
    path.unlink()
    ((name, x),) = g.sample.items()
    batches = [{name: x * scale} for scale in range(8)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for batch, got in zip(batches, pool.map(lambda b: run(ours, b), batches), strict=True):
            np.testing.assert_equal(got, run(ours, batch))


def test_a_failed_run_names_its_node_and_the_session_goes_on():
    g = Graph()
    g.output("y", product(g, start(g, ["rows", "depth"])))
    ours = session(g.file(), options(fallback=False))
    with pytest.raises(Exception, match=r"qrt: node 'MatMul_0'.*\(5, 3\)"):
        ours.run(None, {"x": g.normal(5, 3)})
    check(ours, g)


@pytest.mark.parametrize(
    ("settings", "text"),
    [({"device": "npu77"}, "npu77"), ({"device": "host"}, "host"), ({"threads": "2x"}, "'2x'")],
)
def test_a_wrong_option_is_named(settings, text):
    file, chosen = onnx_models.resnet().file(), options(fallback=False)
    session(file)
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    with pytest.raises(Exception, match=f"qrt: .*{text}"):
        chosen.add_provider_for_devices(devices, settings)
        onnxruntime.InferenceSession(file, chosen, enable_fallback=0)


def test_the_example_in_the_docs():
    (block,) = (block for block in pages.read("docs/onnxruntime.md") if block.language == "python")
    printed = subprocess.check_output([sys.executable, "-c", block.text], cwd=ROOT, text=True)
    assert printed == f"{PROVIDER} (360, 10)\n"


def test_an_analog_model_is_refused():
    with qrt.config(analog={"dac_bits": 4}), pytest.raises(ValueError, match="analog"):
        session(b"")


def test_the_library_exports_only_its_two_entry_points():
    listed = subprocess.check_output(["nm", "-Dj", "--defined-only", LIBRARY], text=True)
    assert listed.split() == ["CreateEpFactories", "ReleaseEpFactory"]
