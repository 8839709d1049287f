# SPDX-License-Identifier: MIT
"""The settings of each thread."""

import dataclasses
import operator
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

from qrt import _analog, _qrt


@dataclasses.dataclass(frozen=True)
class Key:
    """One setting."""

    #: Takes the key's name and a value other than None. Gives the value to keep, or raises.
    check: Callable[[str, Any], Any]
    #: Gives the value in force while none is set.
    default: Callable[[], Any]
    #: Passes a checked value, or None for the default, to the extension's copy for this thread.
    apply: Callable[[Any], None] = lambda value: None


def one_of(*choices: str) -> Callable[[str, Any], str]:
    def check(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(choices)}")
        return value

    return check


def integer(least: int, most: int) -> Callable[[str, Any], int]:
    def check(name: str, value: Any) -> int:
        if isinstance(value, bool) or not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
        if not least <= operator.index(value) <= most:
            raise ValueError(f"{name} is {value}; it must be from {least} to {most}")
        return operator.index(value)

    return check


def _usable_device(name: str, value: Any) -> str:
    _qrt.check_device(value)
    return value


def _policy(key: str, last: str = "ignore") -> Key:
    choices = ("raise", "warn", last)  # as enum qrt_policy numbers them
    return Key(
        one_of(*choices),
        lambda: "raise",
        lambda value: _qrt.set_policy(key, choices.index(value or "raise")),
    )


KEYS: dict[str, Key] = {
    "device": Key(_usable_device, _qrt.default_device, _qrt.set_device),
    "threads": Key(integer(1, _qrt.MAX_THREADS), _qrt.get_threads, _qrt.set_threads),
    "rounding": Key(one_of("precise", "stepwise"), _qrt.get_rounding, _qrt.set_rounding),
    "analog": Key(_analog.Analog, lambda: None, _analog.apply),
    "preflight": _policy("preflight", "off"),
    "invalid": _policy("invalid"),
    "divide": _policy("divide"),
    "over": _policy("over"),
    "offload_threshold": Key(integer(0, 2**63 - 1), lambda: None, _qrt.set_offload_threshold),
}


class _Chosen(threading.local):
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}


_chosen = _Chosen()


def setting(name: str) -> Any:
    """The calling thread's value for a key."""
    value = _chosen.values.get(name)
    return KEYS[name].default() if value is None else value


def _choose(values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        KEYS[name].apply(value)
        _chosen.values[name] = value


class Settings(Mapping[str, Any]):
    """A thread's settings as `config()` left them. As a `with` block, it undoes that call."""

    def __init__(self, changes: Mapping[str, Any]) -> None:
        self._changes = changes
        self._before = {name: _chosen.values.get(name) for name in changes}
        try:
            _choose(changes)
            if changes.get("analog") is not None:
                _qrt.check_analog()
            self._values = {name: setting(name) for name in KEYS}
        except BaseException:
            _choose(self._before)
            raise

    def __enter__(self) -> Self:
        _choose(self._changes)
        return self

    def __exit__(self, *exception: object) -> None:
        _choose(self._before)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"qrt.config({', '.join(f'{name}={value!r}' for name, value in self.items())})"


def config(**settings: Any) -> Settings:
    """Changes the calling thread's settings: for good, or for the length of a `with` block.

    device: a name from `devices()`, or "auto". Default: $QRT_DEVICE, else "auto".
    threads: how many one call may use. Default: $QRT_NUM_THREADS, else the CPUs available.
    rounding: "precise" or "stepwise". Default: $QRT_ROUNDING, else "precise".
    analog: a what-if model of an analog card, for the emulator: the path of a profile, or a dict
        with keys such as dac_bits, noise, scaling and tile; see docs/analog.md. Default: none.
    preflight: what the gate of `qrt.fixed` does: "raise" (the default), "warn" or "off".
    invalid, divide, over: the policy for each sf16 event: "raise" (the default), "warn", "ignore".
    offload_threshold: host sf16 work moves to the default device once an operand has more
        elements than this. Default: never.

    None restores a default, and a new thread starts with the defaults. If any key or value is
    wrong, nothing changes. The result maps every key to its value, so `config()` only reads them.
    """
    for name in settings:
        if name not in KEYS:
            raise TypeError(f"config() has no key {name!r}; the keys are {', '.join(KEYS)}")
    return Settings(
        {
            name: None if value is None else KEYS[name].check(name, value)
            for name, value in settings.items()
        }
    )


def devices() -> tuple[str, ...]:
    """The names of the devices: each card, such as "npu0", then the emulators and "host"."""
    return _qrt.devices()
