# SPDX-License-Identifier: MIT
"""Whole models on the default device, which in the guest is a card."""

import gc
import re
import subprocess

import numpy as np
import pytest

import onnx_models as models
import qrt
from support import assert_same_bits, needs_card
from tool_support import tool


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


def bus_bytes(call):
    def count():
        return int(subprocess.check_output(["qnpu-simctl", "0", "bus-bytes"]))

    before = count()
    return call(), count() - before


@needs_card
def test_weights_and_scratch_stay_on_the_card_and_come_back_after_a_reset():
    g = models.Graph()
    x = np.random.default_rng(1).standard_normal((64, 16), np.float32)
    y = g.input("x", x, x.shape)
    for n_in, n_out in (16, 512), (512, 512), (512, 16):
        y = g.Tanh(models.linear(g, y, n_in, n_out))
    g.output("y", y)
    model, emulated = load(g)

    def run():
        with qrt.config(rounding="stepwise"):
            return bus_bytes(lambda: model.run(g.sample)["y"])

    with qrt.config(rounding="stepwise"):
        first = emulated.run(g.sample)["y"]
    assert run()[1] > 512 * 512 * 2
    again, moved = run()
    assert_same_bits(again, first)
    # The rest is commands, and the whole pages that the card reads. One hidden layer is 64 KiB.
    assert moved < x.nbytes + first.nbytes + 4 * 4096

    tool("reset", "-d", "npu0").text()
    for _ in range(2):
        assert_same_bits(run()[0], first)
    assert run()[1] == moved


@needs_card
def test_the_tools_show_what_a_model_has_on_the_card():
    def shown():
        (card,) = tool("status", "-d", "npu0", "--json").report()["cards"]
        processes = tool("top", "-d", "npu0", "-i", "10", "--json").report()["processes"]
        assert sum(each["card_memory_kib"] for each in processes) << 10 == card["card_memory_bytes"]
        metrics = tool("metrics", "-d", "npu0").text()
        assert re.search(rf"card_memory_bytes{{.*}} {card['card_memory_bytes']}\n", metrics)
        assert re.search(rf"card_memory_size_bytes{{.*}} {1 << 30}\n", metrics)
        return card["card_memory_bytes"]

    g = models.Graph()
    x = np.ones((1, 512), np.float32)
    g.output("y", models.linear(g, g.input("x", x, x.shape), 512, 512))
    model = qrt.Model(g.file())
    gc.collect()
    before = shown()
    model.run(g.sample)
    assert shown() >= before + 512 * 512 * 2


@needs_card
def test_a_state_outlasts_a_reset():
    g = models.llama_int4()
    runners = [(model, model.state(), g.sample["input_ids"]) for model in load(g)]
    with qrt.config(rounding="stepwise"):
        for span in (0, 4), (4, 5):
            assert_same_bits(*(models.feed(*runner, *span) for runner in runners))
            tool("reset", "-d", "npu0").text()


@needs_card
def test_a_card_of_interface_1_0_runs_them_through_host_steps(tmp_path):
    def take_away(caps):
        subprocess.run(["qnpu-simctl", "1", f"no-caps={caps}"], check=True)
        tool("reset", "-d", "npu1").text()

    take_away(0x3E0)
    try:
        for family in models.resnet, models.mobilenet, models.bert:
            g = family()
            (tmp_path / "m.onnx").write_bytes(g.file())
            for name, x in g.sample.items():
                np.save(tmp_path / f"{name}.npy", x)
            files = [tmp_path / "m.onnx", *(tmp_path / f"{name}.npy" for name in g.sample)]
            options = "-d", "npu1", "-o", tmp_path / "y.npy", "--report", "--json"
            report = tool("run", *files, *options).report()
            _, emulated = load(g)
            assert (
                models.error(np.load(tmp_path / "y.npy"), *emulated.run(g.sample).values()) < 0.02
            )
            assert report["jobs"] > emulated.report().jobs and report["device_share"] > 0.5
    finally:
        take_away(0)
