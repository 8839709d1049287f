# SPDX-License-Identifier: MIT
"""Devices, and arrays that are kept on them.

A device's id counts cards on from the default device. On the emulator every id means the same.
"""

import enum
import re
from typing import Any

from qrt import _config, _qrt
from qrt._interop import Array, ArrayLike, to_dlpack

__all__ = [
    "DataRole",
    "DeviceArray",
    "download",
    "get_available_npus",
    "init_npu",
    "release_npu",
    "upload",
]

EMULATOR_SERIAL = "cpu_backend"


def get_available_npus() -> dict[int, str]:
    """Each device's serial number, by id. The emulator is `{0: "cpu_backend"}`."""
    names = _config.devices()
    default = _qrt.device_name(0)
    pattern = r"qant\d+" if default.startswith("qant") else r"npu\d+"
    cards = [name for name in names[names.index(default) :] if re.fullmatch(pattern, name)]
    serials = {id: _qrt.device_info(id)["serial"] for id in range(len(cards))}
    return serials or {0: EMULATOR_SERIAL}


def init_npu(id: int = 0) -> None:
    """Opens a device now, which otherwise its first use does."""
    _qrt.device_name(id)


def release_npu(id: int = 0) -> None:
    """Frees a device's idle memory. Results and handles stay valid, and the next use reopens it."""
    try:
        _qrt.release_device(id)
    except (RuntimeError, OSError, ValueError):
        return  # A device that cannot be opened holds nothing.


class DataRole(enum.Enum):
    """What an uploaded array is for."""

    Features = 0
    Weights = 1


class DeviceArray:
    """A handle to a bfloat16 array in a device's memory. Any layer takes it in place of an array.

    The memory is freed with the last reference to the handle.
    """

    __slots__ = ("_array", "_transposed", "device", "role")

    def __init__(
        self, data: ArrayLike, role: DataRole, device_id: int, transposed: bool = False
    ) -> None:
        self._array: Array = _qrt.upload(data, transposed, device_id)
        self._transposed = transposed
        self.role = role
        #: The device's name. Other devices can use the array too, but not as cheaply.
        self.device: str = _qrt.device_name(device_id)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    def __repr__(self) -> str:
        return f"<DeviceArray {self.role.name} {self.shape} on {self.device}>"

    def __dlpack__(self, **options: Any) -> object:
        return to_dlpack(self._array).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return to_dlpack(self._array).__dlpack_device__()


def upload(data: ArrayLike, role: DataRole = DataRole.Weights, device_id: int = 0) -> DeviceArray:
    """Copies an array to a device. Types of 8 bits or fewer are widened to bfloat16."""
    if not isinstance(role, DataRole):
        raise TypeError(f"role must be DataRole.Features or DataRole.Weights, not {role!r}")
    return DeviceArray(data, role, device_id)


def _contents(handle: DeviceArray) -> Array:
    if not isinstance(handle, DeviceArray):
        raise TypeError(f"handle must come from an upload, but is {type(handle).__name__}")
    return handle._array


def _weights(handle: DeviceArray, transposed: bool = False) -> Array:
    array = _contents(handle)
    if handle.role is not DataRole.Weights:
        raise ValueError(f"handle was uploaded as {handle.role.name}, not as Weights")
    if handle._transposed != transposed:
        raise ValueError(
            f"handle {'must not' if handle._transposed else 'must'} come from "
            "upload_conv_transpose_weights() for this layer"
        )
    return array


def download(handle: DeviceArray, device_id: int = 0) -> Array:
    """A new array with the values that were uploaded. The handle knows its device."""
    return _contents(handle).copy()
