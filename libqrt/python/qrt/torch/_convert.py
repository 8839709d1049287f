# SPDX-License-Identifier: MIT
"""Finding the layers that the device can run."""

import dataclasses
from typing import TypeVar

import torch
from torch import nn

from qrt._config import integer
from qrt.torch._device import Weights
from qrt.torch._kan import KANLayer
from qrt.torch._layers import FORWARDS, Forward

Model = TypeVar("Model", bound=nn.Module)


@dataclasses.dataclass(frozen=True)
class Report:
    """Where a model's layers run in eval mode, by their names in `named_modules()`."""

    device: tuple[str, ...]
    #: Gives the reason for each, which begins with the layer's class.
    host: dict[str, str]

    def __str__(self) -> str:
        lines = [f"{len(self.device)} layers run on the device, and {len(self.host)} on the host"]
        lines += (f"  {name or '(model)'}: {reason}" for name, reason in self.host.items())
        return "\n".join(lines)


def _obstacle(layer: nn.Module, kind: type[nn.Module]) -> str | None:
    """Why the device cannot stand in for a layer of a kind that it has."""
    patched = "forward" in vars(layer) and not isinstance(layer.forward, Forward)
    methods = ("forward", "_conv_forward")
    if patched or any(getattr(type(layer), m, None) is not getattr(kind, m, None) for m in methods):
        return "has a forward of its own"
    for parameter in layer.parameters():
        if not parameter.is_floating_point():
            return f"has weights of {parameter.dtype}"
        if parameter.layout is not torch.strided:
            return "has sparse weights"
    return None


def _close_shortcuts(layer: nn.Module) -> None:
    """In eval mode these would read their Linear layers' weights, and never call the layers."""
    if isinstance(layer, nn.TransformerEncoderLayer):
        layer.activation_relu_or_gelu = 0
    if isinstance(layer, nn.TransformerEncoder):
        layer.use_nested_tensor = False


def convert(model: Model, device_id: int = 0) -> Model:
    """Makes the Linear, Conv2d and ConvTranspose2d layers of `model` use the device in eval mode.

    It changes the model in place and returns it, with a Report as `model.qrt_report`. Weights are
    uploaded on first use, and again when they change or the model is converted again.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    device_id = integer(0, 2**31 - 1)("device_id", device_id)
    bypassed = {m.out_proj for m in model.modules() if isinstance(m, nn.MultiheadAttention)}
    device, host = [], {}

    for name, layer in model.named_modules():
        _close_shortcuts(layer)
        kind = next((kind for kind in FORWARDS if isinstance(layer, kind)), None)
        if isinstance(layer, KANLayer):
            layer._weights, reason = Weights(device_id), None
        elif layer in bypassed:
            reason = "is never called by its MultiheadAttention"
        elif kind:
            if not (reason := _obstacle(layer, kind)):
                layer.forward = FORWARDS[kind](layer, device_id)
        elif any(True for _ in layer.children()) and not list(layer.parameters(recurse=False)):
            continue
        else:
            reason = "is not a layer that qrt converts"

        if reason:
            host[name] = f"{type(layer).__name__} {reason}"
        else:
            device.append(name)

    model.qrt_report = Report(tuple(device), host)
    return model
