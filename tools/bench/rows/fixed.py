# SPDX-License-Identifier: MIT
"""sf16 on the default device, with the gate on and a status. numpy's exact result checks each."""

import functools
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import qrt.fixed as sf
from harness import Case, row

LOW, HIGH = -32768, 32767
RUNS: dict[str, Any] = {"odd": {"count": (1 << 22) - 37}, "tenfold": {"count": 10 << 22}}
SQUARES: dict[str, Any] = {"odd": {"size": 509}, "tenfold": {"size": 1104}}


def codes(shape: Any, top: int = -LOW) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.integers(-top, top, shape, np.int16), rng.integers(-top, top, shape, np.int16)


def narrow(wide: np.ndarray) -> np.ndarray:
    return wide.clip(LOW, HIGH, out=wide).astype(np.int16)


def case(
    op: Callable[..., sf.SFArray],
    operands: tuple[np.ndarray, np.ndarray],
    peer: str,
    unclamped: Callable[..., np.ndarray],
    **work: float,
) -> Case:
    """The peer only computes and clamps; it checks and counts nothing."""
    a, b = (sf.asarray(x.view(sf.sf16), device=sf.config()["device"]) for x in operands)
    # Full-range values saturate. "warn" keeps every stage of the gate, and "ignore" would not.
    sf.config(over="warn")
    warnings.simplefilter("ignore", sf.SFWarning)

    def check(got: sf.SFArray) -> None:
        wide = unclamped(*operands)
        assert got.status == sf.SFStatus(np.sum((wide < LOW) | (wide > HIGH)), 0, 0, True)
        np.testing.assert_array_equal(got.raw(), narrow(wide))

    return Case(lambda: op(a, b), {peer: lambda: narrow(unclamped(*operands))}, check, **work)


@row("add, 4M", target=5, **RUNS)
def add(count: int = 1 << 22) -> Case:
    unclamped = functools.partial(np.add, dtype=np.int32)
    return case(operator.add, codes(count), "numpy int32", unclamped, bytes=6 * count)


@row("mul, 4M", target=5, **RUNS)
def mul(count: int = 1 << 22) -> Case:
    def unclamped(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        wide = np.multiply(a, b, dtype=np.int32)
        wide += 1 << 14
        wide >>= 15
        return wide

    return case(operator.mul, codes(count), "numpy int32", unclamped, bytes=6 * count)


def product(size: int, top: int) -> Case:
    def unclamped(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        wide = a.astype(np.float64) @ b.astype(np.float64)
        wide *= 2.0**-15
        wide += 0.5
        return np.floor(wide, out=wide)

    operands = codes((size, size), top)
    return case(operator.matmul, operands, "numpy float64", unclamped, flops=2 * size**3, density=2)


@row("matmul 512³, full range", target=1.5, **SQUARES)
def matmul(size: int = 512) -> Case:
    return product(size, -LOW)


@row("matmul 512³, values within 1/32", target=1.5, **SQUARES)
def matmul_of_small_values(size: int = 512) -> Case:
    return product(size, 1024)


@row("convolve, 1M by 64 taps", target=1, odd={"count": 999983, "taps": 5}, tenfold={"taps": 640})
def convolve(count: int = 1 << 20, taps: int = 64) -> Case:
    """The peer's operands are float64 already, and it neither rounds nor clamps."""
    operands = codes(count)[0], codes(taps, 4096)[0]
    a, v = (sf.asarray(x.view(sf.sf16), device=sf.config()["device"]) for x in operands)
    wide_a, wide_v = (x.astype(np.float64) for x in operands)
    sf.config(over="warn")
    warnings.simplefilter("ignore", sf.SFWarning)

    def check(got: sf.SFArray) -> None:
        want = np.floor(np.convolve(wide_a, wide_v) * 2.0**-15 + 0.5)
        np.testing.assert_array_equal(got.raw(), narrow(want))

    peers = {"np.convolve float64": lambda: np.convolve(wide_a, wide_v)}
    return Case(lambda: sf.convolve(a, v), peers, check, flops=2 * count * taps, density=2)
