# SPDX-License-Identifier: MIT
"""Runs every layer beside float32 PyTorch, and prints its relative RMS error in each rounding."""

from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F

import qrt
from qrt import ai, dtype, generic, native


def normal(*shape: int) -> torch.Tensor:
    """qrt takes bfloat16 tensors as they are, and gives numpy arrays."""
    return torch.randn(shape).bfloat16()


def layers() -> Iterator[tuple[str, np.ndarray, torch.Tensor]]:
    """Each layer's name, our result and PyTorch's. A capital letter marks a float32 copy."""
    torch.manual_seed(0)
    x, y, w, k, b = (
        normal(2, 8, 32, 32),
        normal(2, 8, 32, 32),
        normal(8, 32),
        normal(8, 8, 3, 3),
        normal(8),
    )
    X, Y, W, K, B = (tensor.float() for tensor in (x, y, w, k, b))

    yield "mul_elementwise", native.mul_elementwise(x, y), X * Y
    yield "mul_f32", native.mul_f32(X, Y), X * Y
    yield "calc_scaled_periodic_nl_fprop", native.calc_scaled_periodic_nl_fprop(x, y), X.cos() * Y
    yield "linear_fprop", ai.linear_fprop(x, w), F.linear(X, W)

    handle = generic.upload(w, generic.DataRole.Weights)
    ours = ai.linear_fprop_preloaded_weights(x, handle, bias=b, activation="relu")
    yield "linear_fprop_preloaded_weights", ours, F.linear(X, W, B).relu()

    ours = ai.conv_fprop(x, k, padding=2, stride=1, dilation=2)
    yield "conv_fprop", ours, F.conv2d(X, K, padding=2, dilation=2)

    ours = ai.conv_transpose_fprop(x, k, padding=1, stride=2, dilation=1, output_padding=1)
    yield "conv_transpose_fprop", ours, F.conv_transpose2d(X, K, None, 2, 1, 1)

    means, variances, scales = normal(8), normal(8).exp(), normal(8)
    ours = ai.batchnorm2d_fprop(x, means, variances, scales, b, 1e-5)
    theirs = F.batch_norm(X, means.float(), variances.float(), scales.float(), B)
    yield "batchnorm2d_fprop", ours, theirs

    phis, ampls, ks = normal(5, 32, 4), normal(5, 32, 4), torch.arange(1, 5).bfloat16()
    theirs = (torch.cos(ks * X[..., None, :, None] + phis) * ampls).sum((-1, -2))
    yield "calc_kan_layer_fprop", ai.calc_kan_layer_fprop(x, phis, ampls, ks), theirs

    yield "add_fprop", ai.add_fprop(x, y), X + Y
    yield "add_bias_fprop", ai.add_bias_fprop(x, b), X + B[:, None, None]
    yield "relu_fprop", ai.relu_fprop(x), X.relu()
    yield "sigmoid_fprop", ai.sigmoid_fprop(x), X.sigmoid()
    yield "softmax_fprop", ai.softmax_fprop(x), X.softmax(-1)
    yield "maxpool2d_fprop", ai.maxpool2d_fprop(x, 3, 2, 1), F.max_pool2d(X, 3, 2, 1)
    yield "avgpool2d_fprop", ai.avgpool2d_fprop(x, 3, 2, 1), F.avg_pool2d(X, 3, 2, 1)
    yield "adaptive_maxpool2d_fprop", ai.adaptive_maxpool2d_fprop(x, 5), F.adaptive_max_pool2d(X, 5)
    yield "adaptive_avgpool2d_fprop", ai.adaptive_avgpool2d_fprop(x, 5), F.adaptive_avg_pool2d(X, 5)


def errors(rounding: str) -> dict[str, float]:
    with qrt.config(rounding=rounding):
        return {
            name: float(
                theirs.dist(torch.from_numpy(dtype.static_cast(ours, "float32"))) / theirs.norm()
            )
            for name, ours, theirs in layers()
        }


if __name__ == "__main__":
    precise, stepwise = errors("precise"), errors("stepwise")
    print(f"{'':32} {'precise':>8} {'stepwise':>9}")
    for name in precise:
        print(f"{name:32} {precise[name]:8.3%} {stepwise[name]:9.3%}")
