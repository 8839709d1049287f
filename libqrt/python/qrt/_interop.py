# SPDX-License-Identifier: MIT
"""Other libraries' tensors. The extension takes numpy arrays itself, and asks here for the rest."""

import datetime
import inspect
import sys
import traceback
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qrt import _qrt

Array: TypeAlias = NDArray[Any]
#: A numpy array, a torch tensor, any DLPack tensor, or what numpy.asarray() takes.
ArrayLike: TypeAlias = Any

_DLPACK_VERSION = (1, 1)
_FLOAT4, _FLOAT4_X4 = map(_qrt.numpy_dtype, ("float4_e2m1fn", "float4_e2m1fn_x4"))
_Capsule: type = type(datetime.datetime_CAPI)


class Float32Format:
    """A type that numpy lacks, whose values are held in float32 arrays."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Float32Format) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)


def is_torch(value: object) -> bool:
    """Whether `value` is a torch tensor. Never imports torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _holds_masked_array(value: object) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, np.ma.MaskedArray)
    nested = (list, tuple, np.ma.MaskedArray)
    # Most lists hold only numbers, which their types show much faster than a call for each.
    return any(issubclass(kind, nested) for kind in set(map(type, value))) and any(
        map(_holds_masked_array, value)
    )


def _stack_masked(value: Any) -> Any:
    if isinstance(value, list | tuple) and _holds_masked_array(value):
        return np.ma.stack([_stack_masked(item) for item in value])
    return value


def split_mask(value: Any) -> tuple[Any, Array | None]:
    """The values of a masked array, or of lists that hold some, and where they are masked.

    If nothing is masked, it gives `value` itself and None.
    """
    if "numpy.ma" not in sys.modules or not _holds_masked_array(value):
        return value, None
    whole = _stack_masked(value)
    mask = np.asarray(whole.recordmask if whole.dtype.names else whole.mask)
    return (np.asarray(whole), mask) if mask.any() else (value, None)


def refuse_masked(value: Any, name: str) -> None:
    """Keeps what lies under a mask from being taken for data."""
    mask = split_mask(value)[1]
    if mask is not None:
        raise ValueError(
            f"{name} has masked elements ({mask.sum()} of {mask.size}), which have no meaning "
            "here; give them a value with .filled()"
        )


def _has_memory(tensor: Any) -> bool:
    """torch exports a tensor whose memory is missing or was freed, with an address that is wild."""
    try:
        storage = tensor.untyped_storage()
        if storage.device.type != "cpu" or not storage.data_ptr():
            return False
    except RuntimeError:
        return False
    if tensor.is_contiguous():
        reach = tensor.numel()
    else:
        reach = 1 + sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True))
    return bool((tensor.storage_offset() + reach) * tensor.itemsize <= storage.nbytes())


def _from_pairs(pairs: Array, name: str, may_copy: bool) -> Array:
    """torch packs two float4 values to a byte, in the order in which we pack four to two bytes."""
    pairs = np.atleast_1d(pairs)
    if pairs.shape[-1] % 2 == 0 and pairs.strides[-1] == 1:
        return pairs.view(_FLOAT4_X4)
    if not may_copy:
        raise ValueError(f"{name} must have a dense last axis of even length, to be shared")
    codes = np.stack([pairs & 0xF, pairs >> 4], axis=-1)
    return codes.reshape(*pairs.shape[:-1], 2 * pairs.shape[-1]).view(_FLOAT4)


def _to_pairs(array: Array) -> Array:
    """The bytes of torch's float4_e2m1fn_x2, for a float4 array that is packed or not."""
    if array.dtype == _FLOAT4_X4:
        return np.ascontiguousarray(array).view(np.uint8)
    if not array.ndim or array.shape[-1] % 2:
        raise BufferError(f"torch holds float4 in pairs, but the array has shape {array.shape}")
    codes = array.view(np.uint8)
    return codes[..., ::2] & 0xF | codes[..., 1::2] << 4


def _from_torch(tensor: Any, name: str, may_copy: bool) -> object:
    torch = sys.modules["torch"]
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on the device {tensor.device}; move it with .cpu()")
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        raise TypeError(f"{name} must be a dense tensor, not a sparse, nested or quantized one")
    if tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor():
        if not may_copy:
            raise ValueError(
                f"{name} is lazily conjugated, negated or zero, so it cannot be shared"
            )
        tensor = tensor.detach().clone()
    if tensor.numel() and not _has_memory(tensor):
        raise TypeError(
            f"{name} is a {type(tensor).__name__} with no memory behind it: "
            "it is fake, wraps other tensors, or had its storage freed"
        )
    if may_copy and tensor.data_ptr() % tensor.itemsize:
        tensor = tensor.detach().clone()
    if tensor.dtype is getattr(torch, "float4_e2m1fn_x2", None):
        return _from_pairs(from_dlpack(tensor.view(torch.uint8)), name, may_copy)
    # Several times faster than __dlpack__, and it takes tensors that require a gradient.
    return torch.utils.dlpack.to_dlpack(tensor)


def _dlpack_capsule(tensor: Any) -> object:
    try:
        return tensor.__dlpack__(max_version=_DLPACK_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        return tensor.__dlpack__()


def share(value: Any, name: str) -> object:
    """A DLPack capsule or a numpy array over the memory of `value`."""
    if is_torch(value):
        return _from_torch(value, name, may_copy=False)
    if isinstance(value, _Capsule):
        return value
    if hasattr(value, "_gpu_tensor"):
        raise ValueError(f"{name} is on a GPU; copy it to the host with numpy.asarray()")
    if hasattr(value, "__dlpack__"):
        return _dlpack_capsule(value)
    raise TypeError(f"{name} must be an array or a DLPack tensor, not {type(value).__name__}")


def adapt(value: Any, name: str) -> object:
    """A DLPack capsule or a numpy array with the values of `value`."""
    if is_torch(value):
        return _from_torch(value, name, may_copy=True)
    if isinstance(value, _Capsule) or hasattr(value, "__dlpack__"):
        return share(value, name)
    try:
        array = np.asanyarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array: {error}") from error
    refuse_masked(value, name)
    if array.dtype == object and array.ndim == 2 and array.size and hasattr(value, "iloc"):
        # pandas finds no common type for columns that are bool or nullable, but numpy does.
        array = np.column_stack([np.asarray(column) for _, column in value.items()])
    if array.ndim == 0 and array.dtype.kind in "OSU":
        raise TypeError(f"{name} must be an array, not {type(value).__name__}")
    return array


def mark_written(out: Any) -> Any:
    """Tells autograd that `out` was overwritten, as one of torch's own operations would."""
    if is_torch(out):
        sys.modules["torch"].autograd.graph.increment_version(out)
        # A copy onto itself moves nothing, but no gradient reaches what made the old values.
        if (out if out._base is None else out._base).grad_fn is not None:
            out.copy_(out.detach())
    return out


def plain_copy(array: Array) -> Array:
    """An aligned copy in this machine's byte order."""
    array = np.asarray(array)
    if array.dtype.isnative:
        return array.copy()
    # Through integers, since ml_dtypes' own conversions disregard byte order.
    native = array.dtype.newbyteorder("=")
    part = f"u{native.itemsize // (2 if native.kind == 'c' else 1)}"
    flat = array.view(native).reshape(-1).copy()
    return flat.view(part).byteswap(inplace=True).view(native).reshape(array.shape)


def dtype_name(t: Any) -> str:
    """What libqrt would call a type that is given as neither a name nor one of our numpy dtypes."""
    if isinstance(t, Float32Format):
        return t.name
    if type(t).__module__ == "torch":
        return str(t).removeprefix("torch.").replace("float4_e2m1fn_x2", "float4_e2m1fn_x4")
    if isinstance(t, np.dtype):
        return str(t)
    try:
        # numpy would take None to mean float64.
        return "None" if t is None else _qrt.dtype_name(np.dtype(t))
    except (TypeError, ValueError):
        return repr(t)


def from_dlpack(tensor: Any) -> Array:
    """A numpy array over a DLPack tensor or capsule, with no copy.

    Unlike `numpy.from_dlpack`, it takes bfloat16, the float8 types and the packed types.
    """
    return _qrt.share_as_array(tensor, "tensor")


def _torch_is_asking() -> bool:
    """DLPack does not tell a producer who the consumer is, but the callers' frames do."""
    callers = traceback.walk_stack(inspect.currentframe())
    return any(frame.f_globals.get("__name__") == "torch.utils.dlpack" for frame, _ in callers)


class _AwkwardForTorch:
    """Offers an array that torch cannot take as it is. Other consumers get it unchanged."""

    def __init__(self, array: Any) -> None:
        #: Its base is a tensor of the extension, which exports it.
        self._array = array

    def __dlpack__(self, **options: Any) -> object:
        array = self._array
        if not _torch_is_asking():
            return array.base.__dlpack__(**options)
        if options.get("copy") is False and not (
            array.dtype == _FLOAT4_X4 and array.flags.c_contiguous
        ):
            raise BufferError("torch can take this array only through a copy")
        if array.dtype not in (_FLOAT4, _FLOAT4_X4):
            return array.base.__dlpack__(**options | {"copy": True})
        pairs = to_torch(_to_pairs(array)).view(sys.modules["torch"].float4_e2m1fn_x2)
        return pairs.__dlpack__(**options)

    def __dlpack_device__(self) -> object:
        return self._array.base.__dlpack_device__()


def to_dlpack(array: ArrayLike) -> Any:
    """An object that offers `array` through `__dlpack__`, with no copy unless torch needs one.

    numpy cannot export ml_dtypes arrays itself: use `torch.from_dlpack(qrt.to_dlpack(array))`.
    """
    shared = _qrt.share_as_array(array, "array")
    # torch aborts the process at a negative stride, and packs float4 in its own way.
    if min(shared.strides, default=0) < 0 or shared.dtype in (_FLOAT4, _FLOAT4_X4):
        return _AwkwardForTorch(shared)
    return shared.base


def to_torch(array: ArrayLike) -> Any:
    """A torch tensor over `array`."""
    import torch

    return torch.from_dlpack(to_dlpack(array))


def like(result: Array, operand: object) -> Any:
    """`result` as a torch tensor if `operand` is one, or else as it is."""
    return to_torch(result) if is_torch(operand) else result
