# SPDX-License-Identifier: MIT
"""Each layer's error against float32."""

import collections
import copy
import dataclasses
import io
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from qrt.torch._convert import convert
from qrt.torch._kan import KANLayer


@dataclasses.dataclass(frozen=True)
class LayerError:
    """The first two are the RMS of the error over the RMS of the float32 result."""

    #: When the layer gets the input that it has in the float32 model.
    alone: float
    #: When the layers before it run on the device too. NaN if the model then takes another path.
    accumulated: float
    #: The largest absolute error of any element, for the layer alone.
    largest: float


class Comparison(dict[str, LayerError]):
    """By name, in the order in which the layers ran. It prints as a table."""

    def __str__(self) -> str:
        width = max(map(len, ["(model)", *self]))
        lines = [f"{'layer':{width}} {'alone':>9} {'accumulated':>12} {'largest':>9}"]
        lines += (
            f"{name or '(model)':{width}} {e.alone:9.3%} {e.accumulated:12.3%} {e.largest:9.3g}"
            for name, e in self.items()
        )
        return "\n".join(lines)

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Saves a chart of the relative errors, in the format that the name's ending gives."""
        try:
            from matplotlib import rc_context
            from matplotlib.figure import Figure
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("draw() needs matplotlib: pip install matplotlib") from error

        names = [name if name.isprintable() else ascii(name) for name in self]
        rows, image = range(len(self)), io.BytesIO()
        with rc_context({"svg.fonttype": "none", "text.parse_math": False, "text.usetex": False}):
            figure = Figure(figsize=(8, 1.2 + len(self) / 5), layout="constrained")
            axes = figure.add_subplot(xlabel="relative RMS error, %")
            axes.barh(rows, [_percent(e.alone) for e in self.values()], label="alone")
            totals = [_percent(e.accumulated) for e in self.values()]
            axes.plot(totals, rows, "o-", color="C1", label="accumulated")
            axes.set_yticks(rows, [name or "(model)" for name in names])
            axes.set_ylim(len(self), -1)
            axes.legend()
            figure.savefig(image, format=Path(path).suffix[1:] or "svg")
        Path(path).write_bytes(image.getvalue())


def _percent(share: float) -> float:
    return 100 * share if math.isfinite(share) else math.nan


class _Probe:
    """Stands in for a layer's forward in both runs. A layer may be called several times in each."""

    def __init__(self, layer: nn.Module, name: str, ran: dict[str, "_Probe"]) -> None:
        self.name, self.ran = name, ran
        # A subclass of KANLayer may do more in its forward, and both runs must do that too.
        is_kan = isinstance(layer, KANLayer)
        self.method = "_forward_on_device" if is_kan else "forward"
        self.device = getattr(layer, self.method)
        self.host = layer._forward_on_host if is_kan else self.device.on_host
        self.wanted: collections.deque[Tensor] = collections.deque()
        self.energy = self.alone = self.accumulated = 0.0
        self.largest = torch.zeros(())

    def first_run(self, *args: Any, **kwargs: Any) -> Tensor:
        want = self.host(*args, **kwargs)
        error = self.device(*args, **kwargs) - want
        self.energy += _energy(want)
        self.alone += _energy(error)
        if error.numel():
            self.largest = self.largest.maximum(error.abs().max())
        self.wanted.append(want.clone())  # the next layer may work in place
        self.ran[self.name] = self
        return want

    def second_run(self, *args: Any, **kwargs: Any) -> Tensor:
        got = self.device(*args, **kwargs)
        same_path = self.wanted and self.wanted[0].shape == got.shape
        self.accumulated += _energy(got - self.wanted.popleft()) if same_path else math.nan
        return got

    def result(self) -> LayerError:
        accumulated = math.nan if self.wanted else self._relative(self.accumulated)
        return LayerError(self._relative(self.alone), accumulated, self.largest.item())

    def _relative(self, error: float) -> float:
        return math.sqrt(error / self.energy) if self.energy else error and math.inf


def _energy(tensor: Tensor) -> float:
    return torch.linalg.vector_norm(tensor, dtype=torch.float64).item() ** 2


def _fresh(value: Tensor) -> Tensor:
    """A model may change its inputs, so each run has its own, in float32."""
    return value.to(torch.float32 if value.is_floating_point() else value.dtype, copy=True)


def call_with(model: nn.Module, inputs: Any, fresh: Callable[[Tensor], Tensor] = _fresh) -> None:
    if isinstance(inputs, Mapping):
        model(**tree_map_only(Tensor, fresh, dict(inputs)))
    else:
        arguments = list(inputs) if isinstance(inputs, tuple | list) else [inputs]
        model(*tree_map_only(Tensor, fresh, arguments))


def compare(model: nn.Module, inputs: Any, device_id: int = 0) -> Comparison:
    """The error of each layer that the device runs, under the thread's current `qrt.config`.

    `inputs` is a tensor, a tuple of arguments or a mapping of keyword arguments. The model need not
    be converted, and is left as it is: a float32 copy of it runs twice, in eval mode.
    """
    model = convert(copy.deepcopy(model), device_id, reach="layers").float().eval()
    ran: dict[str, _Probe] = {}
    layers = {name: model.get_submodule(name) for name in model.qrt_report.device}
    probes = {layer: _Probe(layer, name, ran) for name, layer in layers.items()}

    for run in ("first_run", "second_run"):
        for layer, probe in probes.items():
            setattr(layer, probe.method, getattr(probe, run))
        with torch.no_grad():
            call_with(model, inputs)
    return Comparison({name: probe.result() for name, probe in ran.items()})
