# SPDX-License-Identifier: MIT
"""Real models against onnxruntime. zoo.py makes them, and docs/models.md has the figures."""

import functools
import json
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import qrt
from onnx_models import error, feed, reference
from support import ROOT, run_python

ZOO = [sys.executable, Path(__file__).with_name("zoo.py")]
FLOAT = [
    *("resnet18", "resnet50", "mobilenet-v2", "efficientnet-b0", "convnext-tiny", "vit-b16"),
    *("minilm", "distilgpt2", "whisper-tiny", "smollm2"),
]
QUANTISED = {"minilm-int8": "minilm", "smollm2-int4": "smollm2"}
MIB = 2**20
#: Activations too large to leave out of the bound: the scores and weights of one attention.
ACTIVATIONS = {"whisper-tiny": 2 * 6 * 1500 * 1500 * 4}


@functools.cache
def path(name):
    return subprocess.check_output([*ZOO, name], text=True).splitlines()[-1]


def sample(name):
    return dict(np.load(Path(path(name)).with_name("inputs.npz")))


def main_output(name, outputs):
    """The logits, or the embeddings of all tokens but the padding."""
    if "logits" in outputs:
        return outputs["logits"]
    return outputs["last_hidden_state"][sample(name)["attention_mask"] > 0]


@functools.cache
def expected(name):
    return main_output(name, reference(path(name), sample(name)))


def bound(name):
    """The float model's output, and how far from it we may be."""
    if name not in QUANTISED:
        return expected(name), 0.02
    exact = expected(QUANTISED[name])
    return exact, 1.1 * error(expected(name), exact)


@pytest.mark.parametrize("name", [*FLOAT, *QUANTISED])
def test_a_model_agrees_with_onnxruntime(name):
    model, (want, limit) = qrt.Model(path(name)), bound(name)
    distance, report = error(main_output(name, model.run(sample(name))), want), model.report()
    print(
        f"\n{name}: relative RMS error {distance:.2%} (bound {limit:.2%}); "
        f"{report.device_share:.2%} on the device, in {report.jobs} jobs"
    )
    assert distance < limit
    assert report.device_share >= 0.99
    assert name != "resnet18" or report.jobs <= 4


@pytest.mark.parametrize("name", ["distilgpt2", "smollm2", "smollm2-int4"])
def test_token_by_token(name):
    model, ids, (want, limit) = qrt.Model(path(name)), sample(name)["input_ids"], bound(name)
    state = model.state()
    steps, reports = [feed(model, state, ids, 0, 8)], []
    for at in range(8, ids.shape[1]):
        steps.append(feed(model, state, ids, at, at + 1))
        reports.append(model.report())
    distance, jobs = error(np.concatenate(steps, 1), want), max(r.jobs for r in reports)
    print(f"\n{name}, token by token: relative RMS error {distance:.2%}; {jobs} jobs a token")
    assert distance < limit
    assert reports[0].plans == reports[-1].plans
    assert reports[-1].device_share >= 0.99
    assert jobs <= 35


def weight_bytes(name):
    """Two bytes for each float weight of a product, and the file's own size for anything else."""
    graph = onnx.load(path(name), load_external_data=False).graph
    users = {}
    for node in graph.node:
        for value in node.input:
            users.setdefault(value, set()).add(node.op_type)
    total = 0
    for tensor in graph.initializer:
        count, kinds = math.prod(tensor.dims), users.get(tensor.name, set())
        size = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        if tensor.data_type in (onnx.TensorProto.INT4, onnx.TensorProto.UINT4):
            size = 0.5
        products = kinds & {"Conv", "Gemm", "MatMul", "Transpose"}
        total += count * (min(size, 2) * bool(products) + size * bool(kinds - products))
    return total


@pytest.mark.parametrize("name", [*FLOAT, *QUANTISED])
def test_resident_memory(name):
    source = f"""
        import re, numpy as np, qrt
        def memory(key):
            return 1024 * int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
        inputs = dict(np.load({str(Path(path(name)).with_name("inputs.npz"))!r}))
        before = memory("VmRSS")
        model = qrt.Model({path(name)!r})
        for _ in range(2):
            outputs = sum(y.nbytes for y in model.run(inputs).values())
        print([memory("VmRSS") - before, memory("VmHWM") - before, outputs])
    """
    resident, peak, outputs = json.loads(run_python(source))
    limit = weight_bytes(name) + outputs + ACTIVATIONS.get(name, 0) + 64 * MIB
    print(
        f"\n{name}: {resident // MIB} MiB resident (bound {limit // MIB:.0f}); peak {peak // MIB}"
    )
    assert resident < limit


def example(name, *words):
    command = [sys.executable, ROOT / "libqrt/examples" / name, *words]
    return subprocess.check_output(command, text=True)


def test_the_similarity_example():
    _, closest, *others, share = example("similarity.py").splitlines()
    assert "dough" in closest and float(closest.split()[0]) > float(others[0].split()[0]) + 0.2
    assert share.startswith("100.0%")


@pytest.mark.parametrize("name", ["smollm2", "smollm2-int4"])
def test_the_generation_example(name):
    assert "Paris" in example("generate.py", path(name), "--tokens", "20")
