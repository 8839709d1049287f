# SPDX-License-Identifier: MIT
"""Giving each layer analog settings of its own, by hand or from data."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from qrt._analog import Analog, Observer
from qrt._config import config, setting
from qrt.torch._analog import Amendment
from qrt.torch._compare import call_with
from qrt.torch._convert import site_of
from qrt.torch._site import Site


@dataclasses.dataclass(frozen=True, eq=False)
class _Observing(Amendment):
    observer: Observer | None = None

    def model(self, base: Analog, has_weights: bool) -> Analog | None:
        return self.observer if has_weights else None


def _sites(model: nn.Module) -> dict[str, Site]:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    sites = {name: site for name, layer in model.named_modules() if (site := site_of(layer))}
    if not sites:
        raise ValueError(
            f"{type(model).__name__} has no layer for the device; call qrt.torch.convert first"
        )
    return sites


def set_analog(layer: nn.Module, settings: Mapping[str, Any] | None) -> None:
    """Changes keys of the thread's analog model, for a converted layer and all the layers in it.

    None makes them digital, and {} undoes all changes. Either way their calibration is dropped.
    """
    if settings is not None:
        if not isinstance(settings, Mapping):
            raise TypeError(f"settings must be a dict or None, not {type(settings).__name__}")
        checked = Analog("settings", {"drift_time": 1} | dict(settings))
        settings = {key: None if v is None else checked[key] for key, v in settings.items()}
    for site in _sites(layer).values():
        site.analog = Amendment(settings)


def calibrate(model: nn.Module, batches: Iterable[Any]) -> dict[str, dict[str, float]]:
    """Fixes each layer's input_range and sum_range from data, for the thread's analog model.

    A batch is a tensor, a tuple of arguments or a mapping of keyword arguments. The converted
    model runs on each in eval mode, with no noise. The result has the ranges, by layers' names.
    """
    sites, base = _sites(model), setting("analog") or Analog("analog", {})
    if isinstance(batches, Tensor | Mapping):
        batches = [batches]
    before = {name: site.analog for name, site in sites.items()}
    observers = {
        name: Observer(Analog("analog", {**base, **amendment.given}))
        for name, amendment in before.items()
        if amendment.given is not None
    }
    modes = [(layer, layer.training) for layer in model.modules()]
    count = 0
    try:
        for name, site in sites.items():
            site.analog = _Observing(observer=observers.get(name))
        model.eval()
        with config(analog=base), torch.no_grad():
            for batch in batches:
                call_with(model, batch, Tensor.clone)
                count += 1
    finally:
        for layer, training in modes:
            layer.training = training
        for name, site in sites.items():
            site.analog = before[name]
    if not count:
        raise ValueError("batches is empty")

    for name, observer in observers.items():
        sites[name].analog = before[name].calibrated(observer)
    return {name: dict(site.analog.ranges) for name, site in sites.items() if site.analog.ranges}
