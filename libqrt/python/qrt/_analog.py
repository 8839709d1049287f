# SPDX-License-Identifier: MIT
"""The value of `qrt.config(analog=...)`."""

import operator
import os
import weakref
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
#: The keys of version 2, which a model lists only if they were given.
_LATER_KEYS = (
    "scaling",
    "tile",
    "input_range",
    "sum_adc_bits",
    "sum_range",
    "sum_noise",
    "weight_noise",
    "drift",
    "drift_spread",
    "drift_time",
)
_KEYS = (*_DEFAULTS, *_LATER_KEYS)
_NEVER_ZERO = ("full_scale", "tile", "drift_time", "_bits", "_range")  # by their endings
_SCALINGS = ("command", "row")  # as enum qrt_analog_scaling numbers them


def _given(numbers: dict[str, Any], table: bytes) -> dict[str, Any]:
    """The keys that differ from their defaults, in a model that libqrt describes."""
    values = {key: number for key, number in numbers.items() if number}
    if "scaling" in values:
        values["scaling"] = _SCALINGS[values["scaling"]]
    return values | {"tcos": np.frombuffer(table, np.float32) if table else None}


def _unsigned(key: str, value: Any) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{key} must be an integer, not {type(value).__name__}")
    if not 0 <= operator.index(value) < 2**64:
        raise ValueError(f"{key} is {value}; it must not be negative, nor above 2**64 - 1")
    return operator.index(value)


class Analog(Mapping[str, Any]):
    """A model, which maps each key to its value. It numbers its own commands from zero."""

    def __init__(self, name: str, value: Any) -> None:
        if isinstance(value, str | os.PathLike):
            value = _given(*_qrt.analog_load(os.fsencode(value)))
        if not isinstance(value, Mapping):
            raise TypeError(f"{name} must be a dict or a path, not {type(value).__name__}")
        for key in value:
            if key not in _KEYS:
                raise ValueError(f"{name} has no key {key!r}; the keys are {', '.join(_KEYS)}")
        self._values = v = _DEFAULTS | {k: x for k, x in value.items() if x is not None}

        # To libqrt a zero means the default.
        for key, number in v.items():
            if key.endswith(_NEVER_ZERO) and number == 0:
                raise ValueError(f"{key} is 0; leave it out for the default")
        numbers = v | {key: _unsigned(key, v.get(key, 0)) for key in ("seed", "tile")}
        scaling = v.get("scaling", _SCALINGS[0])
        if not isinstance(scaling, str) or scaling not in _SCALINGS:
            raise ValueError(f"scaling is {scaling!r}; it must be one of {', '.join(_SCALINGS)}")
        numbers["scaling"] = _SCALINGS.index(scaling)
        if v["tcos"] is not None:
            refuse_masked(v["tcos"], "tcos")
            v["tcos"] = np.array(v["tcos"], np.float32)
            v["tcos"].flags.writeable = False
            if v["tcos"].ndim != 1:
                raise ValueError(f"tcos has shape {v['tcos'].shape}; it must have one axis")

        self.model = _qrt.analog_create(numbers, None if v["tcos"] is None else v["tcos"].tobytes())

        #: Keeps the results of variant(), for as long as what they were made for.
        self.variants: weakref.WeakKeyDictionary[object, dict[object, Analog]]
        self.variants = weakref.WeakKeyDictionary()
        self._variant_count = 0

    def variant(self, values: Mapping[str, Any]) -> "Analog":
        """Another model, whose commands' numbers, and so their noise, are none of this one's."""
        other = Analog("analog", values)
        self._variant_count += 1
        _qrt.analog_number_from(other.model, self._variant_count % 2**23 << 40)
        return other

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(self._values)


class Observer(Analog):
    """Computes without the errors of the model that it maps, and finds ranges for that."""

    def __init__(self, analog: Analog) -> None:
        self._values = analog._values
        self.model = _qrt.analog_observe(analog.model)

    def ranges(self) -> dict[str, float]:
        """Those that the model left open, and that what has been seen so far settles."""
        found = _given(*_qrt.analog_calibrate(self.model))
        return {key: found[key] for key in found if key.endswith("_range") and key not in self}


def apply(analog: Analog | None) -> None:
    _qrt.set_analog(None if analog is None else analog.model)
