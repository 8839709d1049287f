# SPDX-License-Identifier: MIT
"""Giving each layer that may multiply matrices a way to the device."""

from typing import Literal, TypeVar

import torch
from torch import nn

from qrt._config import integer, one_of
from qrt.torch._analog import Training
from qrt.torch._kan import KANLayer
from qrt.torch._layers import Forward
from qrt.torch._report import Report
from qrt.torch._site import DEVICE, Site

Model = TypeVar("Model", bound=nn.Module)

#: For each reach, the kinds of layer that are known to use the device before they have run.
_KINDS: dict[str, tuple[type[nn.Module], ...]] = {
    "layers": (nn.Linear, nn.Conv2d, nn.ConvTranspose2d)
}
_KINDS["all"] = (*_KINDS["layers"], nn.Conv1d, nn.ConvTranspose1d, nn.MultiheadAttention)
#: Of PyTorch's own layers, only these multiply matrices.
_MULTIPLYING = (*_KINDS["all"], nn.modules.conv._ConvNd, nn.Bilinear, nn.RNNBase, nn.RNNCellBase)
_EXPORT_ORDER = "convert the model first, and then pass it to torch.export.export"


def _own_forward(layer: nn.Module) -> object:
    forward = vars(layer).get("forward")
    return forward.own if isinstance(forward, Forward) else forward


def site_of(layer: nn.Module) -> Site | None:
    if isinstance(layer, KANLayer):
        return layer._site
    forward = vars(layer).get("forward")
    return forward.site if isinstance(forward, Forward) else None


def _obstacle(layer: nn.Module, kind: type[nn.Module]) -> str | None:
    """Why the device may not stand in for a layer of a kind that it has."""
    methods = ("forward", "_conv_forward")
    if _own_forward(layer) or any(
        getattr(type(layer), m, None) is not getattr(kind, m, None) for m in methods
    ):
        return "has a forward of its own"
    for parameter in layer.parameters():
        if not parameter.is_floating_point():
            return f"has weights of {parameter.dtype}"
        if parameter.layout is not torch.strided:
            return "has sparse weights"
    return None


def _is_sealed(layer: nn.Module) -> bool:
    """Whether it is a program of PyTorch's inner ops, which calls no function that we know."""
    graph = vars(layer).get("_graph", vars(layer).get("graph"))
    return isinstance(layer, torch.jit.ScriptModule) or (
        isinstance(graph, torch.fx.Graph)
        and any(getattr(node.target, "namespace", None) == "aten" for node in graph.nodes)
    )


def _may_multiply(layer: nn.Module) -> bool:
    if _is_sealed(layer) or hasattr(layer, "_orig_mod"):  # torch.compile's wrapper has the latter
        return False
    ours = not type(layer).forward.__module__.startswith("torch.nn.modules.")
    return ours or isinstance(layer, _MULTIPLYING) or _own_forward(layer) is not None


def _close_shortcuts(layer: nn.Module) -> None:
    """In eval mode these would read their Linear layers' weights, and never call the layers."""
    if isinstance(layer, nn.TransformerEncoderLayer):
        layer.activation_relu_or_gelu = 0
    if isinstance(layer, nn.TransformerEncoder):
        layer.use_nested_tensor = False


def _host_reason(layer: nn.Module, reach: str) -> str | None:
    """Why a layer is not known to use the device, or None if it is."""
    kind = next((kind for kind in _KINDS[reach] if isinstance(layer, kind)), None)
    if kind or isinstance(layer, KANLayer):
        return _obstacle(layer, kind) if kind else None
    if _is_sealed(layer):
        return "was scripted or exported"
    return (
        "has given the device no product" if reach == "all" else "is not a layer that qrt converts"
    )


def convert(
    model: Model,
    device_id: int = 0,
    *,
    reach: Literal["all", "layers"] = "all",
    round_results: bool = True,
    train_on_device: bool = False,
) -> Model:
    """Makes the matrix products and convolutions of `model` use the device in eval mode.

    It changes the model in place and returns it, with a Report as `model.qrt_report`. Weights are
    uploaded on first use, and again when they change or the model is converted again.

    `reach="layers"` takes only the Linear, Conv2d and ConvTranspose2d layers. With
    `round_results=False`, results stay float32, and are not rounded to bfloat16. With
    `train_on_device=True` they use the device in training mode too, with PyTorch's gradients.
    """
    if isinstance(model, torch.export.ExportedProgram):
        raise TypeError(f"model is an exported program; {_EXPORT_ORDER}")
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if _is_sealed(model):
        raise TypeError(f"model was scripted or exported; {_EXPORT_ORDER}")
    device_id = integer(0, 2**31 - 1)("device_id", device_id)
    one_of(*_KINDS)("reach", reach)
    bypassed = {m.out_proj for m in model.modules() if isinstance(m, nn.MultiheadAttention)}
    device, host, sites = [], {}, {}
    training = Training(bool(train_on_device))

    for name, layer in model.named_modules():
        _close_shortcuts(layer)
        reason = _host_reason(layer, reach)
        if layer in bypassed and reach == "layers":
            reason = "is never called by its MultiheadAttention"
        if _may_multiply(layer):
            is_kan = isinstance(layer, KANLayer)
            left = 'reach is "layers"' if reach == "layers" and (reason or is_kan) else DEVICE
            sites[name] = Site(device_id, left, bool(round_results))
            sites[name].training, sites[name].analog = training, (site_of(layer) or Site).analog
            layer.forward = Forward(layer, sites[name])
            if is_kan:
                layer._site = sites[name]

        if not reason:
            device.append(name)
        elif not any(True for _ in layer.children()) or list(layer.parameters(recurse=False)):
            host[name] = f"{type(layer).__name__} {reason}"

    model.qrt_report = Report(tuple(device), host, sites)
    return model
