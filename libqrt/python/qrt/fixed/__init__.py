# SPDX-License-Identifier: MIT
"""Saturating Q1.15 arithmetic that says when it saturates. docs/fixed-point.md is its manual.

    x = sf.asarray([0.25, -0.5], device="emu")
    y = x * x + 0.125
    y.numpy(), y.status

`+ - * / @`, `fma`, `sqrt`, `sum`, `dot`, `addmm`, `convolve` and `fft` pass the pre-flight gate and
run on their operands' device. The other functions run on the host and leave their result on the
operands' device; of those, only `<<` and `>>` give a status. `config()` sets the policies.
"""

from collections.abc import Sequence
from typing import Any

from qrt._config import config, devices
from qrt._interop import ArrayLike
from qrt.dtype import DTypeLike, static_cast
from qrt.fixed import _array
from qrt.fixed._array import Operand, SFArray, asarray, sf16
from qrt.fixed._signals import concatenate, convolve, fft
from qrt.fixed._status import (
    SFDeviceError,
    SFDeviceOverflowWarning,
    SFError,
    SFInvalidError,
    SFMonitor,
    SFOverflowError,
    SFStatus,
    SFTypeError,
    SFWarning,
    SFZeroDivisionError,
    monitor,
)

__all__ = [
    "SFArray",
    "SFDeviceError",
    "SFDeviceOverflowWarning",
    "SFError",
    "SFInvalidError",
    "SFMonitor",
    "SFOverflowError",
    "SFStatus",
    "SFTypeError",
    "SFWarning",
    "SFZeroDivisionError",
    "addmm",
    "asarray",
    "cast",
    "clip",
    "concatenate",
    "config",
    "convolve",
    "devices",
    "dot",
    "fft",
    "fma",
    "matmul",
    "maximum",
    "minimum",
    "monitor",
    "sf16",
    "sqrt",
    "sum",
    "where",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    if _name.startswith("SF") or _name == "asarray":
        globals()[_name].__module__ = __name__


def fma(a: Operand, b: Operand, c: Operand) -> SFArray:
    """a * b + c. The product is rounded, but only the sum is clamped."""
    return _array.compute("fma", (a, b, c))


def sqrt(a: Operand) -> SFArray:
    """The rounded square root. A negative gives 0, and counts as invalid."""
    return _array.compute("sqrt", (a,))


def sum(a: SFArray, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> SFArray:
    """The exact sum over one axis, several or all, clamped once."""
    return _array.expect("sum", a).sum(axis, keepdims=keepdims)


def dot(a: SFArray, b: SFArray) -> SFArray:
    """As `numpy.dot`, for arrays with at least one axis. Each sum is rounded and clamped once."""
    return _array.compute("dot", (a, b))


def matmul(a: SFArray, b: SFArray) -> SFArray:
    """a @ b, as `numpy.matmul`. Each sum is rounded and clamped once."""
    return _array.compute("matmul", (a, b))


def addmm(c: Operand, a: SFArray, b: SFArray) -> SFArray:
    """c + a @ b, clamped only once. `c` must broadcast to the product."""
    return _array.compute("addmm", (c, a, b))


def maximum(a: Operand, b: Operand) -> SFArray:
    """The greater of each pair."""
    return _array.compute("maximum", (a, b))


def minimum(a: Operand, b: Operand) -> SFArray:
    """The lesser of each pair."""
    return _array.compute("minimum", (a, b))


def clip(a: SFArray, min: "Operand | None" = None, max: "Operand | None" = None) -> SFArray:
    """`a`, held between two limits. Where they cross, `max` wins.

    None is no limit, and so is a number that no sf16 value passes, such as a `max` of 1.
    """
    a = _array.expect("clip", a)[...]
    min = None if _array.beyond_range(min) < 0 else min
    max = None if _array.beyond_range(max) > 0 else max
    a = a if min is None else maximum(a, min)
    return a if max is None else minimum(a, max)


def where(condition: ArrayLike, a: Operand, b: Operand) -> SFArray:
    """`a` where an array of bool is true, and `b` elsewhere."""
    return _array.compute("where", (a, b), condition)


def cast(a: ArrayLike, dtype: DTypeLike) -> Any:
    """`a` in another type: for sf16 as `asarray()` gives it, and otherwise as a numpy array."""
    if _array.is_sf16(dtype):
        return asarray(a)[...]
    values = _array.codes(a) if isinstance(a, SFArray) else a
    return static_cast(values, dtype).view(_array.HostArray)
