# SPDX-License-Identifier: MIT
"""Q.ANT's toolkit 2.5: devices with capabilities, matrices on them, and the Fourier transform.

As in the toolkit's emulator, each device has two ids: n multiplies, and 10 + n transforms.
"""

import enum
import functools
import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any

import ml_dtypes
import numpy as np

from qrt import _qrt, ai, fft, generic, native
from qrt._interop import Array, ArrayLike
from qrt.compat import _toolkit23
from qrt.compat._names import named, public
from qrt.compat._toolkit23 import PACKAGE, ShapeError

_AUTO, _DFT_IDS, _EMULATORS = -1, 10, 3


class QantDeviceCapability(enum.IntEnum):
    Mul = 0
    NonLin = 1
    Dft = 2
    MemHandling = 3


class DataRole(enum.IntEnum):
    Weights = 0
    Features = 1


_MUL, _DFT = QantDeviceCapability.Mul, QantDeviceCapability.Dft


@functools.cache
def _serials_from(default: str) -> dict[int, str]:
    if not _qrt.device_info(0)["serial"]:
        first = {n: f"cpu_backend_{n}" for n in range(_EMULATORS)}
        return first | {_DFT_IDS + n: f"cpu_backend_gen2p_{_DFT_IDS + n}" for n in first}
    cards = {n: serial for n, serial in generic.get_available_npus().items() if n < _DFT_IDS}
    if default.startswith("qant"):  # the transform needs float32 sums
        return cards
    return cards | {_DFT_IDS + n: serial for n, serial in cards.items()}


def _serials() -> dict[int, str]:
    return _serials_from(_qrt.device_name(0))


def _can(npu_id: int, ability: QantDeviceCapability | None) -> bool:
    return ability is None or (ability is _DFT) == (npu_id >= _DFT_IDS)


def _choose(device_id: int, ability: QantDeviceCapability | None) -> int:
    """The toolkit's id of the device that is meant. What is left after _DFT_IDS is qrt's."""
    wanted = operator.index(device_id)
    if wanted < _AUTO:
        raise ValueError(f"the device's id is {wanted}, but must be -1 or more")
    able = [npu_id for npu_id in _serials() if _can(npu_id, ability)]
    if able and wanted in (_AUTO, *able):
        return able[0] if wanted == _AUTO else wanted
    purpose = "" if ability is None else f" with the capability {ability.name}"
    raise RuntimeError(f"id {wanted} is no device{purpose}; those are {able}")


def get_available_npus(
    operations: Iterable[QantDeviceCapability] | None = None,
) -> list[tuple[int, str]]:
    """The id and the serial of each device that has all these capabilities."""
    needs = list(operations or ())
    for need in needs:
        if not isinstance(need, QantDeviceCapability):
            raise TypeError(f"each operation must be a QantDeviceCapability, unlike {need!r}")
    return [item for item in _serials().items() if all(_can(item[0], need) for need in needs)]


def get_capabilities(device_id: int = _AUTO) -> list[QantDeviceCapability]:
    """What a device can do."""
    npu_id = _choose(device_id, None)
    return [ability for ability in QantDeviceCapability if _can(npu_id, ability)]


def init_npu(id: int = _AUTO) -> None:
    """Opens a device now, which otherwise its first use does."""
    generic.init_npu(_choose(id, None) % _DFT_IDS)


def release_npu(id: int = _AUTO) -> None:
    """Frees a device's idle memory. Handles stay valid."""
    generic.release_npu(_choose(id, None) % _DFT_IDS)


class _Handle:
    def __init__(self, kept: generic.DeviceArray, npu_id: int) -> None:
        self._kept = kept
        self.npu_id = npu_id

    @property
    def shape(self) -> tuple[int, ...]:
        return self._kept.shape

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._kept.role.name} {self.shape} on {self.npu_id}>"


class ConvWeightsHandle(_Handle):
    """A convolution's weights on a device."""


class ConvTransposeWeightsHandle(_Handle):
    """A transposed convolution's weights on a device."""


class QantMemoryHandle(_Handle):
    """A matrix on a device."""

    @property
    def rows(self) -> int:
        return self.shape[0]

    @property
    def cols(self) -> int:
        return self.shape[1]


def _contents(handle: Any, kind: type[_Handle], role: DataRole | None) -> generic.DeviceArray:
    if not isinstance(handle, kind):
        raise TypeError(f"the handle must be a {kind.__name__}, not {type(handle).__name__}")
    if role is not None and handle._kept.role.name != role.name:
        raise RuntimeError(f"the handle's role is {handle._kept.role.name}, not {role.name}")
    return handle._kept


def _matrix(data: ArrayLike) -> Array:
    matrix: Array = _qrt.as_array(data, "data")
    if matrix.dtype != ml_dtypes.bfloat16:
        raise TypeError(f"data must be bfloat16, not {matrix.dtype}")
    if matrix.ndim != 2:
        raise ValueError(f"data has shape {matrix.shape}, but must have 2 axes")
    return matrix


def upload(data: ArrayLike, data_role: DataRole, device_id: int = _AUTO) -> QantMemoryHandle:
    """Copies a matrix to a device."""
    if not isinstance(data_role, DataRole):
        raise TypeError(f"data_role must be a DataRole, not {data_role!r}")
    npu_id = _choose(device_id, QantDeviceCapability.MemHandling)
    kept = generic.upload(_matrix(data), generic.DataRole[data_role.name], npu_id)
    return QantMemoryHandle(kept, npu_id)


def allocate(rows: int, cols: int, data_role: DataRole, device_id: int = _AUTO) -> QantMemoryHandle:
    """A matrix of zeros on a device."""
    return upload(np.zeros((rows, cols), ml_dtypes.bfloat16), data_role, device_id)


def upload_into(data: ArrayLike, handle: QantMemoryHandle) -> None:
    """Overwrites a matrix with another of its shape."""
    kept, matrix = _contents(handle, QantMemoryHandle, None), _matrix(data)
    if matrix.shape != kept.shape:
        raise RuntimeError(f"the values have shape {matrix.shape}, but the handle {kept.shape}")
    handle._kept = generic.upload(matrix, kept.role, handle.npu_id)


def download(handle: QantMemoryHandle) -> Array:
    """A new array with the values of a matrix of Features."""
    return generic.download(_contents(handle, QantMemoryHandle, DataRole.Features))


def linear_fprop_preloaded(
    features_handle: QantMemoryHandle,
    weights_handle: QantMemoryHandle,
    result_handle: QantMemoryHandle | None = None,
) -> QantMemoryHandle:
    """`features @ weights.T`, into `result_handle` or else a new matrix on the same device."""
    features = _contents(features_handle, QantMemoryHandle, DataRole.Features)
    weights = _contents(weights_handle, QantMemoryHandle, DataRole.Weights)
    if result_handle is not None:
        _contents(result_handle, QantMemoryHandle, DataRole.Features)
    npu_id = weights_handle.npu_id
    if {features_handle.npu_id, (result_handle or weights_handle).npu_id} != {npu_id}:
        raise RuntimeError("the handles must all be on one device")
    try:
        result = native.linear_fprop(features, weights, npu_id)
    except ValueError as error:
        raise ShapeError(*error.args) from None
    if result_handle is None:
        return upload(result, DataRole.Features, npu_id)
    upload_into(result, result_handle)
    return result_handle


def dft(data: Array, device_id: int = _AUTO) -> Array:
    """The unnormalised forward transform over the last axis, with bcomplex32 in and out."""
    if not hasattr(ml_dtypes, "bcomplex32"):
        raise ImportError("dft needs ml_dtypes 0.6 or later: pip install --upgrade ml_dtypes")
    if not isinstance(data, np.ndarray) or data.dtype != ml_dtypes.bcomplex32:
        raise TypeError(
            f"data must be a bcomplex32 array, not {getattr(data, 'dtype', type(data))}"
        )
    if not data.ndim:
        raise ValueError("data has shape (), but must have an axis")
    space = fft.ExecutionNPU(_choose(device_id, _DFT) % _DFT_IDS)
    if not data.size:
        return data.copy()
    result: Array = fft.fft(data.astype(np.complex64), execution=space).astype(data.dtype)
    return result


def _adapt(
    function: Callable[..., Any],
    ability: QantDeviceCapability | None = _MUL,
    takes: type[_Handle] | None = None,
    gives: type[_Handle] | None = None,
) -> Callable[..., Any]:
    """One of qrt's functions, with this toolkit's keywords, ids and handles."""
    renamed = {"kernels": "weights", "handle": "weights_handle"}
    ours = inspect.signature(function)
    theirs = ours.replace(
        parameters=[
            p.replace(default=_AUTO)
            if p.name == "device_id"
            else p.replace(name=renamed.get(p.name, p.name))
            for p in ours.parameters.values()
            if not (takes and p.name == "device_id")
        ]
    )

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        bound = theirs.bind(*args, **keywords)
        bound.apply_defaults()
        if takes:
            handle = bound.arguments["weights_handle"]
            bound.arguments["weights_handle"] = _contents(handle, takes, DataRole.Weights)
            return function(*bound.args, handle.npu_id, **bound.kwargs)
        npu_id = _choose(bound.arguments["device_id"], ability)
        bound.arguments["device_id"] = npu_id % _DFT_IDS
        result = function(*bound.args, **bound.kwargs)
        return gives(result, npu_id) if gives else result

    vars(call)["__signature__"] = theirs
    return call


_SPECIAL = named(
    _adapt(_toolkit23.add_bias_fprop),
    _adapt(ai.calc_kan_layer_fprop, QantDeviceCapability.NonLin),
    _adapt(native.calc_scaled_periodic_nl_fprop, QantDeviceCapability.NonLin),
    _adapt(native.linear_fprop_preloaded_weights, takes=QantMemoryHandle),
    _adapt(ai.conv_fprop_preloaded_weights, takes=ConvWeightsHandle),
    _adapt(ai.conv_transpose_fprop_preloaded_weights, takes=ConvTransposeWeightsHandle),
    _adapt(ai.upload_conv_weights, gives=ConvWeightsHandle),
    _adapt(ai.upload_conv_transpose_weights, gives=ConvTransposeWeightsHandle),
)


def _layers(names: dict[str, Any]) -> dict[str, Any]:
    return named(linear_fprop_preloaded) | {
        name: _SPECIAL.get(name) or _adapt(function)
        for name, function in names.items()
        if name not in ("mul_f32", "mul_i16")
    }


MODULES: dict[str, dict[str, Any]] = {
    PACKAGE: {"__version__": "2.5.0"},
    f"{PACKAGE}.ai": _layers(public(ai)) | named(ConvWeightsHandle, ConvTransposeWeightsHandle),
    f"{PACKAGE}.generic": named(
        *(DataRole, QantDeviceCapability, QantMemoryHandle),
        *(allocate, download, get_available_npus, init_npu, release_npu, upload, upload_into),
    ),
    f"{PACKAGE}.info": named(get_capabilities, _toolkit23.setup_logging)
    | {name: _adapt(function, None) for name, function in _toolkit23.BY_DEVICE.items()},
    f"{PACKAGE}.native": _layers(public(native)) | named(dft),
    f"{PACKAGE}.utils": _toolkit23.MODULES[f"{PACKAGE}.utils"],
}
