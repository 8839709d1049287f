# SPDX-License-Identifier: MIT
"""Versions, sensors, sticky status, time counters and logging. An id is as in `qrt.generic`."""

import os
from pathlib import Path

from qrt import _qrt
from qrt._config import integer
from qrt.generic import EMULATOR_SERIAL

__all__ = [
    "get_driver_info",
    "get_perf_counter",
    "get_sensor_info",
    "get_sticky_status",
    "get_version_info",
    "reset_perf_counter",
    "setup_logging",
]

#: By device name: its busy and idle seconds at the last reset.
_counter_starts: dict[str, tuple[float, float]] = {}


def get_driver_info() -> str:
    """One line on the default device and the software that drives it."""
    device = _qrt.device_info(0)
    if device["name"].startswith("qant"):
        return f"qant; qrt {_qrt.version}; {device['name']}; firmware {device['firmware_version']}"
    if not device["pci_address"]:
        return f"cpu-backend; qrt {_qrt.version}; {device['name']} on {_qrt.get_isa()}"
    return (
        f"qnpu; qrt {_qrt.version}; {device['name']} at {device['pci_address']}; "
        f"firmware {device['firmware_version']}"
    )


def get_version_info(id: int = 0) -> dict[str, str]:
    """`fw_version` and `board_serial_no`. The emulator's firmware version is qrt's own."""
    device = _qrt.device_info(id)
    return {
        "fw_version": device["firmware_version"] or _qrt.version,
        "board_serial_no": device["serial"] or EMULATOR_SERIAL,
    }


def get_sensor_info(id: int = 0) -> dict[str, float]:
    """A card's `temperature` (°C), `voltage` (V) and `current` (A). The emulator has none."""
    readings, _, _ = _qrt.sensors(id)
    return {name: value for name, value in readings.items() if value is not None}


def get_sticky_status(id: int = 0, *, clear: bool = False) -> dict[str, int]:
    """This process's counts of `saturated`, `div0`, `invalid` (NaN), `overflow` (infinite) and
    `clipped` (analog range) results on a device. They add up until a call with `clear=True`.
    """
    counts: dict[str, int] = _qrt.read_status(id, clear)
    return counts


def get_perf_counter(id: int = 0) -> dict[str, float]:
    """Seconds since the last reset, `timebased_counter`, and how many of them the device was idle,
    `stalling_counter`.

    Before any reset, they count from the card's power-on or the emulator's opening.
    """
    start_busy, start_idle = _counter_starts.get(_qrt.device_name(id), (0, 0))
    _, busy, idle = _qrt.sensors(id)
    if busy < start_busy or busy + idle < start_busy + start_idle:  # the device began again
        _counter_starts.pop(_qrt.device_name(id), None)
        start_busy = start_idle = 0
    return {
        "timebased_counter": (busy - start_busy) + (idle - start_idle),
        "stalling_counter": max(idle - start_idle, 0.0),
    }


def reset_perf_counter(id: int = 0) -> None:
    """Starts both counters from zero, for this process only."""
    _, busy, idle = _qrt.sensors(id)
    _counter_starts[_qrt.device_name(id)] = (busy, idle)


def setup_logging(folder_name: str | os.PathLike[str], loglevel: int) -> None:
    """Appends the library's messages to qrt.log in a folder, which is made if it is missing.

    The levels are 0 (trace: every job), 1 (debug), 2 (info), 3 (warn) and 4 (error).
    """
    level = integer(0, 4)("loglevel", loglevel)
    Path(folder_name).mkdir(parents=True, exist_ok=True)
    _qrt.log_open(os.fsencode(Path(folder_name, "qrt.log")), level)
