# SPDX-License-Identifier: MIT
"""Fourier transforms of any length, through the device's products. docs/signals.md is the manual.

The functions take the arguments of `numpy.fft`, and give complex64 or float32: a torch tensor for a
torch tensor, and otherwise a numpy array. `execution=ExecutionNPU(compute_type="bf16")` trades
precision for speed, and is the default for bfloat16 values.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from qrt import _qrt
from qrt._interop import ArrayLike, like
from qrt._products import _COMPUTE_TYPES, ExecutionNPU

__all__ = ["ExecutionNPU", "fft", "ifft", "irfft", "rfft"]

Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_NORMS = {None: 0, "backward": 0, "ortho": 1, "forward": 2}


def _define(name: str, function: Any, doc: str) -> Callable[..., Any]:
    def transform(
        a: ArrayLike,
        n: int | None = None,
        axis: int = -1,
        norm: Norm = None,
        out: Any = None,
        *,
        execution: ExecutionNPU | None = None,
    ) -> Any:
        if norm not in tuple(_NORMS):
            raise ValueError(f"norm is {norm!r}, not 'backward', 'ortho' or 'forward'")
        if not isinstance(execution, ExecutionNPU | None):
            raise TypeError(f"execution must be an ExecutionNPU, not {execution!r}")
        space = execution or ExecutionNPU()
        compute_type = _COMPUTE_TYPES[space.compute_type]
        result = function(a, n, axis, _NORMS[norm], compute_type, space.device_id, out)
        return like(result, a) if out is None else result

    transform.__name__ = transform.__qualname__ = name
    transform.__doc__ = doc
    return transform


fft = _define("fft", _qrt.fft_forward, "The spectrum along `axis`, cut or padded to `n` values.")
ifft = _define("ifft", _qrt.fft_inverse, "The signal of `n` values whose spectrum is `a`.")
rfft = _define("rfft", _qrt.fft_real_forward, "The first n // 2 + 1 values of `fft`, for real `a`.")
irfft = _define(
    "irfft", _qrt.fft_real_inverse, "Undoes `rfft`. For m values, `n` is 2 * (m - 1) by default."
)
