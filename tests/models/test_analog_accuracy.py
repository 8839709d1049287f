# SPDX-License-Identifier: MIT
"""The figures of docs/analog.md: MiniLM with 8-bit converters, and training for a noisy card."""

import contextlib
import re
import subprocess
import sys

import pytest
import torch
import transformers

import qrt
from qrt.torch import calibrate, convert, set_analog
from support import ROOT

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PRODUCTS, SUMS = {"dac_bits": 8, "adc_bits": 8}, {"dac_bits": 8, "sum_adc_bits": 8}
ROWS = {"scaling": "row"}
TILES = ROWS | {"tile": 128}
#: For calibration, and unlike the sentences that are compared.
OTHER_TEXTS = [
    "The ferry to the island leaves at a quarter past seven, unless there is fog.",
    "Whisk three eggs with a pinch of salt, and fold in the grated cheese.",
    "Why do glaciers look blue?",
    "Interest rates rose for the third time this year, and the markets fell.",
    "She tuned her cello while the hall slowly filled.",
    "A prime number has exactly two divisors.",
    "My train was cancelled again!",
    "The treaty of 1648 ended thirty years of war in central Europe.",
]


@pytest.fixture(scope="module")
def minilm():
    """The converted model, a batch to calibrate it, and a function for its least cosine."""
    with contextlib.redirect_stdout(None):
        import this

    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    tokens, batch = (
        tokenizer(texts, padding=True, return_tensors="pt")
        for texts in ("".join(this.d.get(c, c) for c in this.s).splitlines()[2:], OTHER_TEXTS)
    )
    model = transformers.AutoModel.from_pretrained(MINILM).eval()

    @torch.no_grad()
    def embed():
        return (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)

    want = embed()
    return convert(model), batch, lambda: torch.cosine_similarity(embed(), want).min().item()


@pytest.mark.parametrize(
    ("settings", "survives"),
    [
        (PRODUCTS, False),
        (PRODUCTS | TILES, True),
        (SUMS, False),
        (SUMS | ROWS, True),
        (SUMS | TILES, True),
        (SUMS | TILES | {"sum_noise": 0.005, "weight_noise": 0.02}, False),
    ],
    ids=str,
)
def test_minilm_keeps_its_embeddings_if_each_row_has_a_scale(minilm, settings, survives):
    model, batch, cosine = minilm
    set_analog(model, {})
    with qrt.config(device="emu", analog=settings):
        plain = cosine()
        calibrate(model, [batch])
        calibrated = cosine()
    print(f"\nMiniLM under {settings}: {plain:.3f}, and calibrated {calibrated:.3f}")
    assert (calibrated > 0.95) == survives


def test_training_for_a_card_wins_back_half_of_the_loss(tmp_path):
    example = [sys.executable, ROOT / "libqrt/examples/analog_training.py"]
    printed = subprocess.check_output([*example, "--emulator", tmp_path / "plot.svg"], text=True)
    print(printed)
    best, worst, control, tuned = map(float, re.findall(r", [io]n .* (\S+)", printed))
    assert worst < best - 10 and tuned - max(worst, control) > (best - worst) / 2
    assert "tuned for the card" in (tmp_path / "plot.svg").read_text()
