# SPDX-License-Identifier: MIT
"""What takes the place of a layer's `forward`.

The layer itself keeps its class, parameters and hooks, so nothing else about the model changes.
"""

from typing import Any

import torch
from torch import nn
from torch.overrides import _get_current_function_mode

from qrt.torch._functions import Products
from qrt.torch._site import Site


class Forward:
    """Runs the layer's own forward, with the products in it sent to the layer's site."""

    #: The forward that the layer had as an attribute of its own, if any.
    own: Any = None

    def __init__(self, layer: nn.Module, site: Site) -> None:
        self.layer, self.site = layer, site
        earlier = vars(layer).get("forward")
        self.own = earlier.own if isinstance(earlier, Forward) else earlier

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "weights" in state:  # as version 0.1.0 pickled it
            state["site"] = Site(state.pop("weights").device_id)
        vars(self).update(state)

    @property
    def __wrapped__(self) -> Any:
        """For `inspect.signature`, by which libraries choose the arguments to pass."""
        return self.own or type(self.layer).forward.__get__(self.layer)

    @property
    def __code__(self) -> Any:
        """For torch.export, which notes where a forward was written."""
        return type(self.layer).forward.__code__

    @property
    def _torchscript_modifier(self) -> None:
        """The first thing that torch.jit.script asks of a forward."""
        raise RuntimeError(
            "a trace cannot record the device, nor can a script; use torch.export.export"
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        trains_on_host = self.layer.training and self.site.training.leaves_device()
        if trains_on_host and not torch.compiler.is_compiling():
            self.site.weights.forget()
        # An ONNX file holds PyTorch's own products, which qrt.Model runs.
        on_host = trains_on_host or torch.onnx.is_in_onnx_export()
        return self._run(None if on_host else self.site, args, kwargs)

    def on_host(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(None, args, kwargs)

    def _run(self, site: Site | None, args: Any, kwargs: Any) -> Any:
        mode = _get_current_function_mode()
        if isinstance(mode, Products):
            # One mode serves the whole model, since each would slow every call to PyTorch.
            outer, mode.site = mode.site, site
            try:
                return self._forward(args, kwargs)
            finally:
                mode.site = outer
        if site is None and mode is None:
            return self._forward(args, kwargs)
        with Products(site):
            return self._forward(args, kwargs)

    def _forward(self, args: Any, kwargs: Any) -> Any:
        if self.own is not None:
            return self.own(*args, **kwargs)
        return type(self.layer).forward(self.layer, *args, **kwargs)


# The names under which version 0.1.0 pickled it.
Linear = Conv2d = ConvTranspose2d = Forward
