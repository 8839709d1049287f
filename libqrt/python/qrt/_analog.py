# SPDX-License-Identifier: MIT
"""The value of `qrt.config(analog=...)`."""

import operator
import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from qrt import _qrt
from qrt._interop import refuse_masked

_DEFAULTS: dict[str, Any] = {
    "dac_bits": None,
    "adc_bits": None,
    "noise": 0.0,
    "full_scale": None,
    "seed": 0,
    "tcos": None,
}


def _read_profile(path: str | os.PathLike[str]) -> dict[str, Any]:
    *numbers, table = _qrt.analog_load(os.fsencode(path))
    values = dict(zip(_DEFAULTS, [number or None for number in numbers], strict=False))
    return values | {"tcos": np.frombuffer(table, np.float32) if table else None}


class Analog(Mapping[str, Any]):
    """A model, which maps each key to its value. It numbers its own commands from zero."""

    def __init__(self, name: str, value: Any) -> None:
        if isinstance(value, str | os.PathLike):
            value = _read_profile(value)
        if not isinstance(value, Mapping):
            raise TypeError(f"{name} must be a dict or a path, not {type(value).__name__}")
        for key in value:
            if key not in _DEFAULTS:
                raise ValueError(f"{name} has no key {key!r}; the keys are {', '.join(_DEFAULTS)}")
        self._values = v = _DEFAULTS | {k: x for k, x in value.items() if x is not None}

        # To libqrt a zero means the default.
        for key in ("dac_bits", "adc_bits", "full_scale"):
            if v[key] is not None and v[key] == 0:
                raise ValueError(f"{key} is 0; leave it out for the default")
        seed = operator.index(v["seed"])
        if not 0 <= seed < 2**64:
            raise ValueError(f"seed is {seed}; it must be from 0 to 2**64 - 1")
        if v["tcos"] is not None:
            refuse_masked(v["tcos"], "tcos")
            v["tcos"] = np.array(v["tcos"], np.float32)
            v["tcos"].flags.writeable = False
            if v["tcos"].ndim != 1:
                raise ValueError(f"tcos has shape {v['tcos'].shape}; it must have one axis")

        self.model = _qrt.analog_create(
            v["dac_bits"] or 0,
            v["adc_bits"] or 0,
            v["noise"],
            v["full_scale"] or 0,
            seed,
            None if v["tcos"] is None else v["tcos"].tobytes(),
        )

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


def apply(analog: Analog | None) -> None:
    _qrt.set_analog(None if analog is None else analog.model)
