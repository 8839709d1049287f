# SPDX-License-Identifier: MIT
"""The Fourier KAN layer."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from qrt import ai
from qrt.torch import _device, _ops
from qrt.torch._site import Site


def _series(x: Tensor, phis: Tensor, ampls: Tensor, ks: Tensor) -> Tensor:
    """By the angle-sum identity, which needs no tensor with an axis for each of four indices."""
    angles = (x[..., None] * ks).flatten(-2)
    cosines = F.linear(angles.cos(), (ampls * phis.cos()).flatten(1))
    return cosines - F.linear(angles.sin(), (ampls * phis.sin()).flatten(1))


def _on_device(site: Site, x: Tensor, *parameters: Tensor) -> Tensor:
    features = _device.narrow(x, "input")
    phis, ampls, ks = map(site.weights.get, ("phis", "ampls", "ks"), parameters)
    return _ops.as_result(ai.calc_kan_layer_fprop(features, phis, ampls, ks, site.device_id), x)


_kan = _ops.define(
    "kan",
    "Tensor x, Tensor phis, Tensor ampls, Tensor ks",
    _on_device,
    _series,
    lambda result, x, phis, ampls, ks: result.numel() * x.shape[-1] * len(ks),
)


class KANLayer(nn.Module):
    """`y[j] = sum(cos(ks[l] * x[i] + phis[j, i, l]) * ampls[j, i, l])`, over i and l.

    `phis` and `ampls` are trained. `frequencies` gives the fixed `ks`: a count n means 1 to n.
    PyTorch computes the layer in training mode, and the device in eval mode.
    """

    def __init__(
        self, in_features: int, out_features: int, frequencies: int | Sequence[float] = 8
    ) -> None:
        super().__init__()
        ks = torch.as_tensor(frequencies, device="cpu")
        if ks.ndim == 0:
            ks = torch.arange(max(operator.index(ks.item()), 0), device="cpu") + 1
        if min(in_features, out_features, len(ks)) < 1 or ks.ndim > 1:
            raise ValueError(
                "a KANLayer needs at least one input, one output and a count or a list of "
                f"frequencies, but got {in_features}, {out_features} and {frequencies}"
            )
        self.in_features, self.out_features = in_features, out_features
        self.phis = nn.Parameter(torch.empty(out_features, in_features, len(ks)))
        self.ampls = nn.Parameter(torch.empty_like(self.phis))
        self.ks = nn.Buffer(ks.to(self.phis.device, self.phis.dtype, copy=True))
        self._site = Site()
        self.reset_parameters()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_weights" in state:  # as version 0.1.0 pickled it
            state["_site"] = Site(state.pop("_weights").device_id)
        super().__setstate__(state)

    def reset_parameters(self) -> None:
        """Any phases, and amplitudes that fall with frequency, so that training starts smooth."""
        nn.init.uniform_(self.phis, -math.pi, math.pi)
        with torch.no_grad():
            self.ampls.normal_().div_(self.ks.abs().clamp(min=1) ** 2 * self.in_features**0.5)

    def extra_repr(self) -> str:
        return f"{self.in_features}, {self.out_features}, frequencies={len(self.ks)}"

    def forward(self, input: Tensor) -> Tensor:
        if input.shape[-1:] != (self.in_features,):
            raise ValueError(
                f"input has shape {tuple(input.shape)}, but must be (..., {self.in_features})"
            )
        trains_on_host = self.training and self._site.training.leaves_device()
        if not trains_on_host and not torch.onnx.is_in_onnx_export():
            return self._forward_on_device(input)
        if not torch.compiler.is_compiling():
            self._site.weights.forget()
        return self._forward_on_host(input)

    def _forward_on_device(self, input: Tensor) -> Tensor:
        return _ops.call(_kan, self._site, input, self.phis, self.ampls, self.ks)

    def _forward_on_host(self, input: Tensor) -> Tensor:
        return _series(input, self.phis, self.ampls, self.ks)
