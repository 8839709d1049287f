# SPDX-License-Identifier: MIT
"""Plots the digit network's accuracy on an analog card, against converter bits and noise.

python libqrt/examples/digits_analog.py [PLOT.svg]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

import qrt
from qrt import ai, dtype

DATA = Path(__file__).with_name("digits")
BITS = (2, 3, 4, 5, 6, 8, 10)
NOISES = (0, 0.01, 0.03, 0.1)


def load(name: str) -> np.ndarray:
    return dtype.static_cast(np.load(DATA / f"{name}.npy"), dtype.bfloat16)


def accuracy() -> float:
    x = ai.linear_fprop(
        load("images"), load("hidden_weights"), bias=load("hidden_bias"), activation="relu"
    )
    scores = ai.linear_fprop(x, load("output_weights"), bias=load("output_bias"))
    return 100 * float(np.mean(scores.argmax(axis=1) == np.load(DATA / "labels.npy")))


def accuracy_under(bits: int, noise: float) -> float:
    with qrt.config(analog={"dac_bits": bits, "adc_bits": bits, "noise": noise}):
        return accuracy()


def main(path: str = "digits_analog.svg") -> None:
    qrt.config(device="emu")
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel="bits in each converter", ylabel="digits correct, %")
    digital = accuracy()
    axes.axhline(digital, color="grey", linestyle=":", label="digital")

    print(f"digital: {digital:.1f}%\nbits      ", *(f"{bits:5}" for bits in BITS))
    for noise in NOISES:
        results = [accuracy_under(bits, noise) for bits in BITS]
        print(f"noise {noise:<4}", *(f"{result:5.1f}" for result in results))
        axes.plot(BITS, results, marker="o", label=f"noise {noise}")
    axes.legend()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "qrt"}):
        figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)
    print(f"wrote {path}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
