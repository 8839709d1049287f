# SPDX-License-Identifier: MIT
"""Joining, filtering and transforming sf16 signals."""

from collections.abc import Iterable
from typing import Literal

from numpy.lib.array_utils import normalize_axis_index

from qrt import _qrt
from qrt.fixed._array import SFArray, _wrap, compute, expect
from qrt.fixed._status import settle

_MODES = ("full", "same", "valid")
_INVERSE, _UNSCALED = 1, 2


def concatenate(arrays: Iterable[SFArray], axis: int | None = 0) -> SFArray:
    """As `numpy.concatenate`, for arrays on one device."""
    parts = [expect("concatenate", part) for part in arrays]
    if not parts:
        raise ValueError("concatenate needs at least one array")
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    handles = tuple(part._handle for part in parts)
    outcome = _qrt.fixed_concatenate(handles, normalize_axis_index(axis, parts[0].ndim))
    return _wrap(settle(outcome)[0])


def convolve(a: SFArray, v: SFArray, mode: Literal["full", "same", "valid"] = "full") -> SFArray:
    """As `numpy.convolve`, for two vectors. Each sum is rounded and clamped once."""
    if mode not in _MODES:
        raise ValueError(f"mode is {mode!r}, not 'full', 'same' or 'valid'")
    return compute("convolve", (a, v), _MODES.index(mode))


def fft(
    real: SFArray, imag: SFArray | None = None, *, inverse: bool = False, scaled: bool = True
) -> tuple[SFArray, SFArray]:
    """The real and imaginary parts of the Fourier transform along the last axis, divided by n.

    That is `numpy.fft.fft(x, norm="forward")`. With `inverse=True, scaled=False` it is undone.
    Each part has the status of the whole call.
    """
    handles = expect("fft", real)._handle, None if imag is None else expect("fft", imag)._handle
    flags = (_INVERSE if inverse else 0) | (0 if scaled else _UNSCALED)
    outcome, second = _qrt.fixed_fft(*handles, flags)
    first, status = settle(outcome)
    return _wrap(first, status), _wrap(second, status)
