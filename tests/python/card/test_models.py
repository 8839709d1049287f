# SPDX-License-Identifier: MIT
"""Whole models on the default device, which in the guest is a card."""

import pytest

import onnx_models as models
import qrt
from support import assert_same_bits


def load(g):
    model = qrt.Model(g.file())
    with qrt.config(device="emu"):
        return model, qrt.Model(g.file())


@pytest.mark.parametrize("family", [models.resnet, models.mobilenet, models.bert])
def test_a_model_gives_the_emulators_bits(family):
    g = family()
    model, emulated = load(g)
    with qrt.config(rounding="stepwise"):
        assert_same_bits(*model.run(g.sample).values(), *emulated.run(g.sample).values())
    assert model.report().device_share == 1
    assert model.report().jobs == emulated.report().jobs


def test_so_does_each_token_of_a_language_model():
    g = models.llama_int4()
    runners = [(model, model.state(), g.sample["input_ids"]) for model in load(g)]
    with qrt.config(rounding="stepwise"):
        for span in (0, 4), (4, 5), (5, 6):
            assert_same_bits(*(models.feed(*runner, *span) for runner in runners))
