# SPDX-License-Identifier: MIT
"""Stepwise rounding, beside a scalar C loop of the same rule."""

import ctypes

import numpy as np

import qrt
from harness import Case, row
from limits import loops
from qrt import dtype, native


@row("linear 64×512×512", target=5, odd={"batch": 63, "size": 509}, tenfold={"batch": 640})
def linear(batch: int = 64, size: int = 512) -> Case:
    values = np.random.default_rng(0).standard_normal((batch + size, size))
    x, w = np.split(dtype.static_cast(values, dtype.bfloat16), [batch])

    def ours() -> np.ndarray:
        with qrt.config(rounding="stepwise"):
            return native.linear_fprop(x, w)

    def scalar() -> np.ndarray:
        y = np.empty_like(x)
        sizes = map(ctypes.c_size_t, (batch, size, size))
        loops().bench_stepwise(*(ctypes.c_void_p(a.ctypes.data) for a in (y, x, w)), *sizes)
        return y

    def check(got: np.ndarray) -> None:
        assert got.tobytes() == scalar().tobytes()

    return Case(ours, {"scalar C": scalar}, check, flops=2 * batch * size**2)
