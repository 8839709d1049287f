# SPDX-License-Identifier: MIT
"""Neural-network layers: forward passes, with PyTorch's shapes and edge cases.

Arrays are bfloat16 in and out, with any strides; results are new. Images are (C, H, W) or
(N, C, H, W). A size is an integer or a pair (height, width). `device_id` counts cards on from the
default device; the emulator, and the layers that the host computes, ignore it.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from qrt import _qrt
from qrt._interop import Array, ArrayLike
from qrt.generic import DataRole, DeviceArray, _weights
from qrt.native import linear_fprop, linear_fprop_preloaded_weights

__all__ = [
    "adaptive_avgpool2d_fprop",
    "adaptive_maxpool2d_fprop",
    "add_bias_fprop",
    "add_fprop",
    "avgpool2d_fprop",
    "batchnorm2d_fprop",
    "calc_kan_layer_fprop",
    "conv_fprop",
    "conv_fprop_preloaded_weights",
    "conv_transpose_fprop",
    "conv_transpose_fprop_preloaded_weights",
    "linear_fprop",
    "linear_fprop_preloaded_weights",
    "maxpool2d_fprop",
    "relu_fprop",
    "sigmoid_fprop",
    "softmax_fprop",
    "upload_conv_transpose_weights",
    "upload_conv_weights",
]

Size: TypeAlias = int | Sequence[int]
Padding: TypeAlias = Size | Literal["same", "valid"]
#: None keeps that side of the image.
OutputSize: TypeAlias = int | Sequence[int | None]


def _conv(
    features: ArrayLike,
    kernels: ArrayLike,
    padding: Padding,
    stride: Size,
    dilation: Size,
    *more: Any,
) -> Array:
    if not isinstance(padding, str):
        return _qrt.conv(features, kernels, padding, stride, dilation, *more)
    if padding == "valid":
        return _qrt.conv(features, kernels, 0, stride, dilation, *more)
    if padding != "same":
        raise ValueError(f"padding is {padding!r}; it must be a size, 'same' or 'valid'")
    if _qrt.size_pair(stride, "stride") != (1, 1):
        raise ValueError(f"padding='same' needs a stride of 1, not {stride}")
    kernels = _qrt.as_array(kernels, "kernels")
    sides = kernels.shape[2:] if kernels.ndim == 4 and all(kernels.shape[2:]) else (1, 1)
    total = (np.array(sides) - 1) * _qrt.size_pair(dilation, "dilation")
    # PyTorch puts an odd pixel at the end. The device pads both ends alike, so the first is cut.
    top, left = total % 2
    result = _qrt.conv(features, kernels, (total + 1) // 2, stride, dilation, *more)
    return (
        _qrt.static_cast(result[..., top:, left:], result.dtype, False) if top or left else result
    )


def conv_fprop(
    features: ArrayLike,
    kernels: ArrayLike,
    padding: Padding = 0,
    stride: Size = 1,
    dilation: Size = 1,
    device_id: int = 0,
    *,
    groups: int = 1,
    bias: ArrayLike | None = None,
    activation: str | None = None,
) -> Array:
    """Convolves images with kernels (C_out, C_in / groups, kh, kw), as PyTorch's `conv2d` does.

    Then it adds the bias (C_out,), and applies the activation: "relu", "sigmoid" or None.
    """
    return _conv(features, kernels, padding, stride, dilation, device_id, groups, bias, activation)


def conv_transpose_fprop(
    features: ArrayLike,
    kernels: ArrayLike,
    padding: Size = 0,
    stride: Size = 1,
    dilation: Size = 1,
    output_padding: Size = 0,
    device_id: int = 0,
    *,
    groups: int = 1,
    bias: ArrayLike | None = None,
    activation: str | None = None,
) -> Array:
    """PyTorch's `conv_transpose2d`, with kernels (C_in, C_out / groups, kh, kw).

    The bias and the activation are as in `conv_fprop`.
    """
    window = (padding, stride, dilation)
    return _qrt.conv_transpose(
        features, kernels, *window, device_id, groups, bias, activation, output_padding
    )


def _upload_kernels(weights: ArrayLike, device_id: int, transposed: bool) -> DeviceArray:
    weights = _qrt.as_array(weights, "weights")
    if weights.ndim != 4:
        raise ValueError(f"weights has shape {weights.shape}, but must have 4 axes")
    return DeviceArray(weights, DataRole.Weights, device_id, transposed)


def upload_conv_weights(weights: ArrayLike, device_id: int = 0) -> DeviceArray:
    """Keeps kernels on a device, for `conv_fprop_preloaded_weights`."""
    return _upload_kernels(weights, device_id, transposed=False)


def upload_conv_transpose_weights(weights: ArrayLike, device_id: int = 0) -> DeviceArray:
    """Keeps kernels on a device, for `conv_transpose_fprop_preloaded_weights`."""
    return _upload_kernels(weights, device_id, transposed=True)


def conv_fprop_preloaded_weights(
    features: ArrayLike,
    handle: DeviceArray,
    padding: Padding = 0,
    stride: Size = 1,
    dilation: Size = 1,
    device_id: int = 0,
    *,
    groups: int = 1,
    bias: ArrayLike | None = None,
    activation: str | None = None,
) -> Array:
    """`conv_fprop` with kernels from `upload_conv_weights`."""
    return _conv(
        features, _weights(handle), padding, stride, dilation, device_id, groups, bias, activation
    )


def conv_transpose_fprop_preloaded_weights(
    features: ArrayLike,
    handle: DeviceArray,
    padding: Size = 0,
    stride: Size = 1,
    dilation: Size = 1,
    output_padding: Size = 0,
    device_id: int = 0,
    *,
    groups: int = 1,
    bias: ArrayLike | None = None,
    activation: str | None = None,
) -> Array:
    """`conv_transpose_fprop` with kernels from `upload_conv_transpose_weights`."""
    kernels, window = _weights(handle, transposed=True), (padding, stride, dilation)
    return _qrt.conv_transpose(
        features, kernels, *window, device_id, groups, bias, activation, output_padding
    )


def batchnorm2d_fprop(
    features: ArrayLike,
    means: ArrayLike,
    variances: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike,
    eps: float = 1e-5,
    device_id: int = 0,
) -> Array:
    """`(features - means) / sqrt(variances + eps) * weights + bias`, with four vectors (C,)."""
    return _qrt.batchnorm(features, means, variances, weights, bias, eps, device_id)


def calc_kan_layer_fprop(
    features: ArrayLike, phis: ArrayLike, ampls: ArrayLike, ks: ArrayLike, device_id: int = 0
) -> Array:
    """A Fourier KAN layer: `y[j] = sum(tcos(ks[l] * x[i] + phis[j, i, l]) * ampls[j, i, l])`.

    Features (..., n_in), phis and ampls (n_out, n_in, n_k), and ks (n_k,) give (..., n_out).
    """
    return _qrt.kan(features, phis, ampls, ks, device_id)


def add_bias_fprop(features: ArrayLike, bias: ArrayLike, device_id: int = 0) -> Array:
    """Adds a bias (C,) along the C axis of features (C,), (N, C), (C, H, W) or (N, C, H, W)."""
    return _qrt.add_bias(features, bias)


def add_fprop(features: ArrayLike, others: ArrayLike, device_id: int = 0) -> Array:
    """`features + others`, for arrays of one shape: a residual connection."""
    return _qrt.add_features(features, others)


def relu_fprop(features: ArrayLike, device_id: int = 0) -> Array:
    """Replaces negative values with zero."""
    return _qrt.relu(features)


def sigmoid_fprop(features: ArrayLike, device_id: int = 0) -> Array:
    """`1 / (1 + exp(-features))`."""
    return _qrt.sigmoid(features)


def softmax_fprop(features: ArrayLike, device_id: int = 0) -> Array:
    """The softmax over the last axis."""
    return _qrt.softmax(features)


def maxpool2d_fprop(
    features: ArrayLike,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    device_id: int = 0,
) -> Array:
    """The largest value in each window, skipping padding. The default stride is `kernel_size`."""
    return _qrt.pool2d(features, _qrt.QRT_POOLING_MAX, kernel_size, stride, padding)


def avgpool2d_fprop(
    features: ArrayLike,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    count_include_pad: bool = True,
    device_id: int = 0,
) -> Array:
    """The mean of each window, with padding counted as zeros or else skipped."""
    pooling = _qrt.QRT_POOLING_AVERAGE if count_include_pad else _qrt.QRT_POOLING_AVERAGE_UNPADDED
    return _qrt.pool2d(features, pooling, kernel_size, stride, padding)


def adaptive_maxpool2d_fprop(
    features: ArrayLike, output_size: OutputSize, device_id: int = 0
) -> Array:
    """The largest value in each of a grid of windows that covers the image."""
    return _qrt.adaptive_pool2d(features, _qrt.QRT_POOLING_MAX, output_size)


def adaptive_avgpool2d_fprop(
    features: ArrayLike, output_size: OutputSize, device_id: int = 0
) -> Array:
    """The mean of each of a grid of windows that covers the image."""
    return _qrt.adaptive_pool2d(features, _qrt.QRT_POOLING_AVERAGE, output_size)
