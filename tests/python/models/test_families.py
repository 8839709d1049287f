# SPDX-License-Identifier: MIT
"""A small model of each family against onnxruntime, with the bounds of `make check-models`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import onnx_models as models
import qrt
from onnx_models import error, feed, reference
from support import assert_same_bits


def check(model, file, inputs):
    got, want = model.run(inputs), reference(file, inputs)
    assert list(got) == list(want)
    for name in want:
        assert error(got[name], want[name]) < 0.02, name
    assert model.report().device_share >= 0.99


@pytest.mark.parametrize("family", models.FLOAT_FAMILIES)
def test_a_float_model(family, isa):
    g = family()
    check(qrt.Model(g.file()), g.file(), g.sample)


def check_quantised(file, float_file, inputs, name):
    model, exact = qrt.Model(file), reference(float_file, inputs)[name]
    assert error(model.run(inputs)[name], exact) < 1.1 * error(reference(file, inputs)[name], exact)
    assert model.report().device_share >= 0.99


def test_an_int8_encoder(tmp_path):
    from onnxruntime.quantization import quantize_dynamic

    g, path = models.bert(), tmp_path / "int8.onnx"
    quantize_dynamic(g.proto(), path)
    assert "MatMulInteger" in {node.op_type for node in onnx.load(path).graph.node}
    check_quantised(path, g.file(), g.sample, "last_hidden_state")


def test_an_int4_decoder():
    g = models.llama_int4()
    check_quantised(g.file(), models.llama_int4(quantised=False).file(), g.sample, "logits")


@pytest.mark.parametrize("family", [models.resnet, models.mobilenet])
def test_a_cnn_is_one_job(family):
    g = family()
    model = qrt.Model(g.file())
    model.run(g.sample)
    assert model.report().jobs == 1, model.report()


def test_shapes_may_change_and_come_back(rng):
    file = models.resnet().file()
    model, plans = qrt.Model(file), []
    for shape in [(1, 3, 17, 40), (3, 3, 8, 8)] * 2:
        check(model, file, {"image": rng.standard_normal(shape, np.float32)})
        plans.append(model.report().plans)
    assert plans == [1, 2, 2, 2]


@pytest.mark.parametrize("family", [models.resnet, models.bert])
def test_threads_share_a_model(family):
    g = family()
    model = qrt.Model(g.file())
    batches = [{name: x[start:] for name, x in g.sample.items()} for start in (0, 1)]
    alone = [model.run(inputs) for inputs in batches]
    with ThreadPoolExecutor(4) as pool:
        for got, want in zip(pool.map(model.run, batches * 20), alone * 20, strict=True):
            assert_same_bits(*got.values(), *want.values())


@pytest.mark.parametrize("family", models.DECODERS)
def test_token_by_token_equals_one_pass(family, rng):
    """The sequence is long enough that the state must make more room."""
    g, ids = family(), rng.integers(models.WORDS, size=(1, 140))
    model = qrt.Model(g.file())
    state = model.state()
    steps, plans = [feed(model, state, ids, 0, 5)], []
    for at in range(5, 140):
        steps.append(feed(model, state, ids, at, at + 1))
        plans.append(model.report().plans)
    assert plans[0] == plans[-1]

    whole = g.sample | {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    for want in model.run(whole), reference(g.file(), whole):
        assert error(np.concatenate(steps, 1), want["logits"]) < 0.02
        assert error(steps[-1], want["logits"][:, -1:]) < 0.02


@pytest.mark.parametrize("family", models.DECODERS)
def test_a_past_may_be_passed_by_hand(family):
    g = family()
    model = qrt.Model(g.file())
    first = model.run(g.sample)
    past = {name.replace("present", "past_key_values"): x for name, x in first.items()}
    del past["logits"]
    token = {"input_ids": np.array([[3]]), "attention_mask": np.ones((1, 14), np.int64)}
    check(model, g.file(), token | past)


@pytest.mark.parametrize("family", models.DECODERS)
def test_states_do_not_mix(family, rng):
    model, texts = qrt.Model(family().file()), rng.integers(models.WORDS, size=(2, 1, 9))

    def alone(ids):
        state = model.state()
        return [feed(model, state, ids, at, at + 1) for at in range(9)]

    want, states = [alone(ids) for ids in texts], [model.state(), model.state()]
    for at in range(9):
        for ids, state, steps in zip(texts, states, want, strict=True):
            assert_same_bits(feed(model, state, ids, at, at + 1), steps[at])
    with ThreadPoolExecutor(4) as pool:
        for got, steps in zip(pool.map(alone, [*texts] * 4), want * 4, strict=True):
            assert_same_bits(np.array(got), np.array(steps))


@pytest.mark.parametrize("family", models.DECODERS)
def test_a_failed_run_leaves_the_state_as_it_was(family):
    g = family()
    model, ids = qrt.Model(g.file()), g.sample["input_ids"]
    state, untouched = model.state(), model.state()
    for each in state, untouched:
        feed(model, each, ids, 0, 4)
    with pytest.raises(ValueError, match="Gather"):
        feed(model, state, ids + models.WORDS, 4, 5)
    assert_same_bits(feed(model, state, ids, 4, 5), feed(model, untouched, ids, 4, 5))
