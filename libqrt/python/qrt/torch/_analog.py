# SPDX-License-Identifier: MIT
"""How a layer follows the thread's analog model: its own settings, and its training."""

import dataclasses
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from qrt import _analog
from qrt._analog import Analog, Observer
from qrt._config import setting


def _layout(values: Mapping[str, Any]) -> tuple[object, ...]:
    """The settings on which the size of a partial sum depends."""
    return (values.get("scaling") == "row", values.get("tile"), values.get("full_scale"))


@dataclasses.dataclass(frozen=True, eq=False)
class Amendment:
    """What a layer changes in the thread's model."""

    #: None makes the layer digital.
    given: Mapping[str, Any] | None = dataclasses.field(default_factory=dict)
    ranges: Mapping[str, float] = dataclasses.field(default_factory=dict)
    #: That of the model for which the ranges were found.
    layout: tuple[object, ...] = ()

    def model(self, base: Analog, has_weights: bool) -> Analog | None:
        if self.given is None:
            return None
        calibrated = has_weights and bool(self.ranges)
        if not self.given and not calibrated:
            return base
        # Each numbers its commands, so it must last as long as `base` does.
        made = base.variants.setdefault(self, {})
        if calibrated not in made:
            values = {**base, **self.given}
            made[calibrated] = base.variant((self._usable(values) if calibrated else {}) | values)
        return made[calibrated]

    def _usable(self, values: Mapping[str, Any]) -> dict[str, float]:
        ranges = dict(self.ranges)
        if _layout(values) != self.layout:
            ranges.pop("sum_range", None)
        if values.get("scaling") == "row" or values.get("full_scale"):
            ranges.pop("input_range", None)
        return ranges

    def calibrated(self, observer: Observer) -> "Amendment":
        return Amendment(self.given, observer.ranges(), _layout(observer))

    def run(self, has_weights: bool, product: Callable[[], Tensor]) -> Tensor:
        base = setting("analog")
        if base is None:
            return product()
        try:
            _analog.apply(self.model(base, has_weights))
            return product()
        finally:
            _analog.apply(base)


@dataclasses.dataclass
class Training:
    """Where a model's products run in training mode. Its layers share one."""

    on_device: bool = False
    warned: bool = False

    def leaves_device(self) -> bool:
        """Whether a layer in training mode uses the host, where an analog model has no effect."""
        if self.on_device:
            return False
        if not torch.compiler.is_compiling() and not self.warned and setting("analog") is not None:
            self.warned = True
            warnings.warn(
                "in training mode PyTorch computes the model, so the analog model has no effect; "
                "call model.eval(), or qrt.torch.convert(model, train_on_device=True)",
                RuntimeWarning,
                stacklevel=2,
            )
        return True
