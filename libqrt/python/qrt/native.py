# SPDX-License-Identifier: MIT
"""The card's primitives. Arrays are bfloat16 in and out, with any strides; results are new.

`device_id` counts cards on from the default device, and has no effect on the emulator.
"""

import warnings

from qrt import _qrt
from qrt._interop import Array, ArrayLike
from qrt.generic import DeviceArray, _weights

__all__ = [
    "calc_scaled_periodic_nl_fprop",
    "linear_fprop",
    "linear_fprop_preloaded_weights",
    "mul_elementwise",
    "mul_f32",
    "mul_i16",
]


def mul_elementwise(us: ArrayLike, vs: ArrayLike, device_id: int = 0) -> Array:
    """`us * vs`, for arrays of one shape."""
    return _qrt.mul(us, vs, device_id)


def mul_f32(us: ArrayLike, vs: ArrayLike, device_id: int = 0) -> Array:
    """`us * vs` for float32 arrays. The factors and the product are rounded to bfloat16."""
    return _qrt.mul_f32(us, vs, device_id)


def mul_i16(us: ArrayLike, vs: ArrayLike, device_id: int = 0) -> Array:
    """`us * vs` for int16 arrays in which 1000 stands for 1.0. Deprecated.

    The values pass through bfloat16, and the product is truncated and clamped.
    """
    warnings.warn("mul_i16 is deprecated; use mul_elementwise", DeprecationWarning, stacklevel=2)
    return _qrt.mul_i16(us, vs, device_id)


def calc_scaled_periodic_nl_fprop(
    features: ArrayLike, weights: ArrayLike, device_id: int = 0
) -> Array:
    """`tcos(features) * weights`, for arrays of one shape.

    tcos has the period 2 pi, and is the cosine on an exact device.
    """
    return _qrt.periodic(features, weights, device_id)


def linear_fprop(
    features: ArrayLike,
    weights: ArrayLike,
    device_id: int = 0,
    *,
    bias: ArrayLike | None = None,
    activation: str | None = None,
) -> Array:
    """`activation(features @ weights.T + bias)`.

    Features (..., n_in), weights (n_out, n_in) and bias (n_out,) give (..., n_out). The activation
    is "relu", "sigmoid" or None. Weights may also be float8, float4 or packed.
    """
    return _qrt.linear(features, weights, device_id, bias, activation)


def linear_fprop_preloaded_weights(
    features: ArrayLike,
    handle: DeviceArray,
    device_id: int = 0,
    *,
    bias: ArrayLike | None = None,
    activation: str | None = None,
) -> Array:
    """`linear_fprop` with weights from `qrt.generic.upload`."""
    return _qrt.linear(features, _weights(handle), device_id, bias, activation)
