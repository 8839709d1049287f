# SPDX-License-Identifier: MIT
"""Q.ANT's toolkit 2.3: qrt's own modules, and what the toolkit does otherwise."""

import functools
import os
import threading
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qrt import _qrt, ai, generic, info, native, utils
from qrt._interop import Array, ArrayLike
from qrt.compat._names import named, public

PACKAGE = "qant_native_computing_toolkit"

_TEMPERATURES = ("temp_pd1", "temp_pd2", "temp_pd3", "temp_dac_1", "temp_dac_2")
#: qrt reads none of these, but programs check that their values are plausible.
_NOMINAL = {
    "voltage_1v8": 1.8,
    "voltage_3v3": 3.3,
    "voltage_6v0_1": 6.0,
    "voltage_6v0_2": 6.0,
    "voltage_6v2": 6.2,
    "voltage_6v5": 6.5,
    "voltage_8v0_1": 8.0,
    "voltage_8v0_2": 8.0,
    "voltage_12v": 12.0,
    "voltage_12v5": 12.5,
    "voltage_n12v5": -12.5,
    "current_12v": 8.0,
}

#: Taken for good by the first call of setup_logging() that succeeds.
_logging = threading.Lock()


class ShapeError(RuntimeError, ValueError):
    """The toolkit raises the first base, and qrt the second."""


def _or_id(function: Callable[..., Any]) -> Callable[..., Any]:
    """Also takes `id`, which is qrt's name for `device_id` here."""

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        if "id" in keywords:
            args = (*args, keywords.pop("id"))
        return function(*args, **keywords)

    return call


def get_driver_info(device_id: int = 0) -> str:
    """The kind of device, in the form of the driver's version."""
    device = _qrt.device_info(device_id)
    kind = device["name"].rstrip("0123456789") if device["serial"] else "cpu-backend"
    return f"{kind.replace('npu', 'qnpu')};commit:none;"


@_or_id
def get_sensor_info(device_id: int = 0) -> dict[str, float]:
    """The driver's 17 sensors. Only a card's temperature is measured."""
    temperature = info.get_sensor_info(device_id).get("temperature", 35.0)
    return dict.fromkeys(_TEMPERATURES, temperature) | _NOMINAL


@_or_id
def get_version_info(device_id: int = 0) -> dict[str, str]:
    """`fw_version`, `board_serial_no` and `zephyr_version`."""
    return info.get_version_info(device_id) | {"zephyr_version": "none"}


@_or_id
def get_perf_counter(device_id: int = 0) -> dict[str, float]:
    """Seconds since the last reset, and how many of them were idle."""
    return info.get_perf_counter(device_id)


@_or_id
def reset_perf_counter(device_id: int = 0) -> None:
    """Starts both counters from zero."""
    info.reset_perf_counter(device_id)


def setup_logging(folder_name: str | os.PathLike[str], loglevel: int) -> None:
    """Starts a file qant_driver_log_PID.txt, once for the process."""
    if loglevel not in range(5):
        raise RuntimeError(f"loglevel is {loglevel!r}, but must be from 0 to 4")
    if not _logging.acquire(blocking=False):
        raise RuntimeError("logging has been set up already")
    try:
        Path(folder_name).mkdir(parents=True, exist_ok=True)
        path = Path(folder_name, f"qant_driver_log_{os.getpid()}.txt")
        _qrt.log_open(os.fsencode(path), loglevel)
    except BaseException:
        _logging.release()
        raise


def add_bias_fprop(features: ArrayLike, bias: ArrayLike, device_id: int = 0) -> Array:
    """Adds a bias along the channels. One of the wrong length is a RuntimeError."""
    try:
        return ai.add_bias_fprop(features, bias, device_id)
    except ValueError as error:
        raise ShapeError(*error.args) from None


def mul_i16(us: ArrayLike, vs: ArrayLike, device_id: int = 0) -> Array:
    """As qrt's, but the product times 1000 is rounded to bfloat16 before it is truncated."""
    warnings.warn("mul_i16 is deprecated; use mul_elementwise", DeprecationWarning, stacklevel=2)
    return _qrt.toolkit_mul_i16(us, vs, device_id)


BY_DEVICE = named(
    get_driver_info, get_sensor_info, get_version_info, get_perf_counter, reset_perf_counter
)

MODULES: dict[str, dict[str, Any]] = {
    PACKAGE: {"__version__": "2.3.1"},
    f"{PACKAGE}.ai": public(ai) | named(add_bias_fprop),
    f"{PACKAGE}.generic": public(generic),
    f"{PACKAGE}.info": public(info) | BY_DEVICE | named(setup_logging),
    f"{PACKAGE}.native": public(native) | named(mul_i16),
    f"{PACKAGE}.utils": public(utils),
}
