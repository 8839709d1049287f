# SPDX-License-Identifier: MIT
"""The card's primitives. Arrays are bfloat16 in and out, with any strides; results are new.

`device_id` counts cards on from the default device, and has no effect on the emulator.
"""

from qrt import _qrt
from qrt._interop import Array, ArrayLike

__all__ = ["calc_scaled_periodic_nl_fprop", "linear_fprop", "mul_elementwise"]


def mul_elementwise(us: ArrayLike, vs: ArrayLike, device_id: int = 0) -> Array:
    """`us * vs`, for arrays of one shape."""
    return _qrt.mul(us, vs, device_id)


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
    is "relu", "sigmoid" or None.
    """
    return _qrt.linear(features, weights, device_id, bias, activation)
