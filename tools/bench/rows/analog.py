# SPDX-License-Identifier: MIT
"""A linear layer under the analog model, beside the same layer without it."""

import functools
from typing import Any

import numpy as np

import qrt
from harness import Case, row

MODELS: dict[str, dict[str, Any]] = {
    "noise on whole sums": {"sum_noise": 0.01},
    "noise on tiles of 128": {"sum_noise": 0.01, "tile": 128},
}


def linear(model: dict[str, Any], rows: int, inputs: int = 384, outputs: int = 1536) -> Case:
    rng = np.random.default_rng(0)
    x, w = (
        qrt.dtype.static_cast(rng.normal(size=(n, inputs)), "bfloat16") for n in (rows, outputs)
    )
    settings = qrt.config(device="emu", analog=model)
    qrt.config(analog=None)

    def digital() -> np.ndarray:
        return qrt.native.linear_fprop(x, w)

    def analog() -> np.ndarray:
        with settings:
            return digital()

    def check(got: np.ndarray) -> None:
        u, v = x.astype(np.float64), w.astype(np.float64)
        noise = model["sum_noise"] * inputs**0.5 * abs(u).max() * abs(v).max()
        np.testing.assert_allclose((got.astype(np.float64) - u @ v.T).std(), noise, rtol=0.1)

    return Case(analog, {"qrt, digital": digital}, check, flops=2 * rows * inputs * outputs)


for name, model in MODELS.items():
    for rows in 1, 16, 512:
        row(f"linear {rows}×384→1536, {name}", target=0.2)(functools.partial(linear, model, rows))
    row(f"linear 1×2048→2048, {name}", target=0.2)(functools.partial(linear, model, 1, 2048, 2048))
