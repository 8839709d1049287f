# SPDX-License-Identifier: MIT
"""What takes the place of the `forward` of PyTorch's layers.

The layer itself keeps its class, parameters and hooks, so nothing else about the model changes.
"""

from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from qrt import ai, generic
from qrt._interop import Array
from qrt.torch import _device


class Forward:
    def __init__(self, layer: nn.Module, device_id: int) -> None:
        self.layer = layer
        self.weights = _device.Weights(device_id)

    def __call__(self, *args: Any, **kwargs: Any) -> Tensor:
        if self.layer.training:
            self.weights.forget()
            return self.on_host(*args, **kwargs)
        return self.on_device(*args, **kwargs)

    def on_host(self, *args: Any, **kwargs: Any) -> Tensor:
        return type(self.layer).forward(self.layer, *args, **kwargs)

    def on_device(self, input: Tensor) -> Tensor:
        raise NotImplementedError

    def _run(self, input: Tensor, host: Any, device: Any, upload: Any, **options: Any) -> Tensor:
        """`host` and `device` take the input, the weight, `bias=` and the same options."""

        def call(x: Array, weight: Tensor, bias: Tensor | None) -> Array:
            handle = self.weights.get("weight", weight, upload)
            addend = None if bias is None else self.weights.get("bias", bias)
            return device(x, handle, device_id=self.weights.device_id, bias=addend, **options)

        return _device.run(
            call, partial(host, **options), input, self.layer.weight, self.layer.bias
        )


class Linear(Forward):
    def on_device(self, input: Tensor) -> Tensor:
        return self._run(input, F.linear, ai.linear_fprop_preloaded_weights, generic.upload)


class Conv2d(Forward):
    def on_device(self, input: Tensor) -> Tensor:
        layer, padding = self.layer, self.layer.padding
        # The device pads only with zeros, and both sides alike.
        if isinstance(padding, str) or layer.padding_mode != "zeros":
            mode = layer.padding_mode.replace("zeros", "constant")
            input, padding = F.pad(input, layer._reversed_padding_repeated_twice, mode), 0
        return self._run(
            input,
            F.conv2d,
            ai.conv_fprop_preloaded_weights,
            ai.upload_conv_weights,
            padding=padding,
            **_window(layer),
        )


class ConvTranspose2d(Forward):
    def on_device(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        layer = self.layer
        extra = layer._output_padding(
            input, output_size, layer.stride, layer.padding, layer.kernel_size, 2, layer.dilation
        )
        return self._run(
            input,
            F.conv_transpose2d,
            ai.conv_transpose_fprop_preloaded_weights,
            ai.upload_conv_transpose_weights,
            padding=layer.padding,
            output_padding=extra,
            **_window(layer),
        )


def _window(layer: nn.Module) -> dict[str, Any]:
    return {"stride": layer.stride, "dilation": layer.dilation, "groups": layer.groups}


FORWARDS: dict[type[nn.Module], type[Forward]] = {
    nn.Linear: Linear,
    nn.Conv2d: Conv2d,
    nn.ConvTranspose2d: ConvTranspose2d,
}
