# SPDX-License-Identifier: MIT
"""qrt.Model: its ports, its inputs, its settings and its report."""

import gc
import signal
import threading
import time

import ml_dtypes
import numpy as np
import pytest

import onnx_models as models
import qrt
from onnx_models import Graph, error
from support import assert_same_bits, encloses, read_trace, run_python


@pytest.fixture(scope="module")
def bert():
    g = models.bert()
    return qrt.Model(g.file()), g.sample


def test_ports_are_as_the_file_declares_them():
    model = qrt.Model(models.gpt().file())
    assert [(p.name, p.dtype, p.shape, p.state) for p in model.inputs[1:3]] == [
        ("attention_mask", np.int64, ("batch", "total"), False),
        ("past_key_values.0.key", np.float32, ("batch", 4, "past", 16), True),
    ]
    assert [port.state for port in model.outputs] == [True] * 4 + [False]

    g = Graph()
    g.output("y", g.Relu(g.input("x", np.ones((2, 3), np.float16), [None, 3])), dtype=np.float16)
    model = qrt.Model(g.file())
    assert (model.inputs[0].shape, model.outputs[0].shape) == ((None, 3), None)
    assert_same_bits(model.run(g.sample)["y"], g.sample["x"])


def test_other_widths_and_orders_just_work(bert):
    model, sample = bert
    for kind in np.int32, np.uint8, ">i2":
        given = {name: np.asfortranarray(x.astype(kind)) for name, x in sample.items()}
        assert_same_bits(*model.run(given).values(), *model.run(sample).values())
    lists = {
        "input_ids": sample["input_ids"].tolist(),
        "attention_mask": sample["attention_mask"] > 0,
    }
    assert_same_bits(*model.run(lists).values(), *model.run(sample).values())

    g = models.resnet()
    model, x = qrt.Model(g.file()), np.rint(g.sample["image"] * 8)
    for kind in np.float64, np.float16, ml_dtypes.bfloat16, np.int16:
        got = model.run({"image": np.asfortranarray(x.astype(kind))})
        assert_same_bits(got["logits"], model.run({"image": x})["logits"])


@pytest.mark.parametrize(
    "change, kind, message",
    [
        ({"input_ids": None}, ValueError, "input 'input_ids'.* missing"),
        ({"ids": [[1]]}, ValueError, "no input 'ids'.*'input_ids', 'attention_mask'"),
        ({"input_ids": [1, 2]}, ValueError, r"input 'input_ids'.*\(2,\).*\(-1, -1\)"),
        ({"input_ids": [[0.5]]}, TypeError, "input 'input_ids'.*float64.*int64"),
        ({"input_ids": [["word"]]}, TypeError, "input 'input_ids'"),
        ({"input_ids": np.full((3, 13), 2**63, np.uint64)}, ValueError, "input 'input_ids'"),
        ({"attention_mask": np.ones((3, 12), int)}, ValueError, "'attention_mask' has 12.*13"),
    ],
)
def test_a_wrong_input_is_named(bert, change, kind, message):
    model, sample = bert
    with pytest.raises(kind, match=message):
        model.run(sample | change)


def test_other_mistakes(bert):
    model, sample = bert
    g = models.gpt()
    decoder = qrt.Model(g.file())
    with pytest.raises(TypeError, match="dict with the keys.*input_ids"):
        model.run(sample["input_ids"])
    with pytest.raises(ValueError, match="past"):
        model.state()
    with pytest.raises(ValueError, match="has not run"):
        decoder.report()
    with pytest.raises(ValueError, match="past_key_values.0.key.*state holds it"):
        decoder.run(g.sample, state=decoder.state())
    with pytest.raises(ValueError, match="another model"):
        model.run(sample, state=decoder.state())
    with pytest.raises(TypeError, match=r"Model.state\(\)"):
        decoder.run(g.sample, state={})


def test_outputs_and_states_outlive_the_model():
    g = models.gpt()
    model, ids = qrt.Model(g.file()), g.sample["input_ids"]
    state = model.state()
    first = models.feed(model, state, ids, 0, 1)
    kept = first.copy()
    models.feed(model, state, ids, 1, 2)
    del model
    gc.collect()
    del state
    assert_same_bits(first, kept)


@pytest.mark.parametrize("setting", [{"rounding": "stepwise"}, {"analog": {"noise": 0.01}}])
@pytest.mark.parametrize("family", [models.resnet, models.bert])
def test_the_threads_settings_apply_to_each_run(family, setting):
    g = family()
    model = qrt.Model(g.file())
    (plain,) = model.run(g.sample).values()
    with qrt.config(**setting):
        assert 1e-4 < error(*model.run(g.sample).values(), plain) < 0.5
    assert_same_bits(*model.run(g.sample).values(), plain)


def small():
    g = Graph()
    x = g.Relu(models.linear(g, g.input("x", g.normal(5, 64), ["rows", 64]), 64, 7))
    return g.output("y", g.ArgMax(x, axis=1), dtype=np.int64)


def test_the_report():
    g = small()
    model = qrt.Model(g.file())
    model.run(g.sample)
    report = model.report()
    product, choice = report.nodes
    assert (product.type, product.place, product.reason) == ("MatMul+Add+Relu", "device", "")
    assert (choice.type, choice.place, choice.multiply_adds) == ("ArgMax", "host", 0)
    assert product.multiply_adds == report.multiply_adds == 5 * 64 * 7
    assert (report.device_share, report.jobs, report.plans) == (1, 1, 1)
    assert 0 < product.seconds < product.seconds + choice.seconds < report.seconds

    header, first, second, total = str(report).splitlines()
    assert first.split()[:4] == [product.name, product.type, "device", "2240"]
    assert choice.reason and second[header.index("reason") :] == choice.reason
    assert total.startswith("100.0% of 2240 multiply-adds on the device, in 1 job;")


def test_nodes_appear_in_a_trace(tmp_path):
    g = small()
    g.nodes[-1].name = 'a "name"\n\\ é'
    (tmp_path / "model.onnx").write_bytes(g.file())
    source = f"import qrt; qrt.Model({str(tmp_path / 'model.onnx')!r}).run({{'x': [[1.] * 64]}})"
    run_python(source, QRT_TRACE=str(tmp_path / "trace.json"))
    events = {event["name"]: event for event in read_trace(tmp_path / "trace.json")}
    for kind, place in ("MatMul+Add+Relu", "device"), ("ArgMax", "host"):
        assert encloses(events["qrt_model_run"], events[kind])
        assert events[kind]["args"]["place"] == place
    assert g.nodes[-1].name in events["ArgMax"]["args"].values()


def test_other_threads_go_on_and_ctrl_c_ends_a_run():
    g = Graph()
    x = g.input("x", np.zeros((1, 256), np.float32), ["rows", 256])
    weights = g.constant(g.normal(256, 256))
    for _ in range(400):
        x = g.MatMul(x, weights)
    model = qrt.Model(g.output("y", x).file())

    # A job that a shell starts in the background ignores SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer's thread needs the GIL. The whole run has almost 10**12 multiply-adds.
    main, start = threading.get_ident(), time.monotonic()
    threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt), qrt.config(rounding="stepwise"):
        model.run({"x": np.zeros((32768, 256), np.float32)})
    assert time.monotonic() - start < 30
    assert not model.run(g.sample)["y"].any()
