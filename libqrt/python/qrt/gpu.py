# SPDX-License-Identifier: MIT
"""GPUs, and arrays in their memory. They run the encodings, products and contractions.

A GPU is named "cuda0", "opencl0" and so on. Its driver is loaded on first use.
"""

import dataclasses
import itertools
import sys
from typing import Any

import numpy as np

from qrt import _interop, _qrt
from qrt._interop import Array, ArrayLike

__all__ = ["GpuArray", "GpuInfo", "asarray", "devices"]

#: DLPack's numbers for the CPU, for CUDA's two kinds of memory, and for the stream that we use.
_CPU, _CUDA_TYPES, _LEGACY_STREAM = (1, 0), (2, 13), 1


@dataclasses.dataclass(frozen=True)
class GpuInfo:
    name: str
    model: str
    #: The maker's PCI ID, such as 0x1002 for AMD. It is 0 for a CPU that OpenCL offers.
    vendor: int
    #: These two are in bytes.
    memory: int
    largest_tensor: int


def devices() -> tuple[GpuInfo, ...]:
    """This machine's GPUs, CUDA's first. With no driver there are none."""
    found = itertools.takewhile(bool, map(_qrt.gpu_info, itertools.count()))
    return tuple(GpuInfo(*fields) for fields in found)


class GpuArray:
    """A dense array in a GPU's memory, as `asarray` and the operations give it.

    `numpy.asarray` copies it to the host. Through DLPack a CUDA array is shared, and is ready for
    any stream. An OpenCL array is offered as a copy on the CPU.
    """

    def __init__(self, tensor: Any, shape: tuple[int, ...], dtype: str, device: str) -> None:
        self._gpu_tensor = tensor
        self.shape = shape
        self.dtype: np.dtype[Any] = _qrt.numpy_dtype(dtype)
        #: The GPU's name.
        self.device = device

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError(f"an array on {self.device} reaches numpy only through a copy")
        return np.asarray(_qrt.gpu_move("host", self._gpu_tensor), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._gpu_tensor.__dlpack_device__() if self.device.startswith("cuda") else _CPU

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        device = tuple(dl_device or self.__dlpack_device__())
        if device not in (_CPU, self.__dlpack_device__()):
            raise BufferError(f"an array on {self.device} cannot go to the DLPack device {device}")
        if device == _CPU and copy is False:
            raise BufferError(f"an array on {self.device} reaches the CPU only through a copy")
        source = _interop.to_dlpack(np.asarray(self)) if device == _CPU else self._gpu_tensor
        # Our work has ended, so `stream` has nothing to wait for.
        return source.__dlpack__(max_version=max_version, copy=copy)

    def to_torch(self) -> Any:
        """A CUDA tensor over the same memory, or for an OpenCL array a copy on the CPU."""
        import torch

        return torch.from_dlpack(self)

    def __repr__(self) -> str:
        return f"GpuArray(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"


def asarray(array: ArrayLike, device: str) -> GpuArray:
    """`array` on the GPU `device`. It is copied, unless it is dense and there already."""
    return _qrt.gpu_move(_qrt.gpu_open(device), _native(array, "array"))


def _holds(value: Any) -> bool:
    """Whether `value` is in memory of a GPU that we can reach."""
    if value is None or type(value) is np.ndarray:
        return False
    if _interop.is_torch(value):
        return value.is_cuda and not sys.modules["torch"].version.hip
    if hasattr(value, "_gpu_tensor"):
        return True
    try:
        return value.__dlpack_device__()[0] in _CUDA_TYPES
    except Exception:  # the host's path needs no answer, and reports what it cannot take
        return False


def _capsule(value: Any) -> object:
    """Naming our stream has the producer order its queued work before ours."""
    try:
        return value.__dlpack__(stream=_LEGACY_STREAM, max_version=_interop._DLPACK_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        return value.__dlpack__(stream=_LEGACY_STREAM)


def _native(value: Any, name: str, is_output: bool = False) -> Any:
    """What the extension takes for `value`. Ask again for each call, which orders the streams."""
    if not _holds(value):
        return value
    if hasattr(value, "_gpu_tensor"):
        return value._gpu_tensor
    if not _interop.is_torch(value):
        return _qrt.gpu_import(_capsule(value), name)
    if is_output and (value.is_conj() or value.is_neg()):
        raise ValueError(f"{name} is lazily conjugated or negated, so it cannot be shared")
    with sys.modules["torch"].cuda.device(value.device):
        return _qrt.gpu_import(_capsule(value.detach().resolve_conj().resolve_neg()), name)


def _like(result: GpuArray, operand: Any) -> Any:
    """`result` as an array of the library that `operand` comes from."""
    if hasattr(operand, "__array_namespace__"):
        library = operand.__array_namespace__()
    else:
        library = sys.modules.get(type(operand).__module__.partition(".")[0])
    if _interop.is_torch(operand):
        return result.to_torch()
    if hasattr(operand, "_gpu_tensor") or not hasattr(library, "from_dlpack"):
        return result
    return library.from_dlpack(result)
