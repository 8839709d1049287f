# SPDX-License-Identifier: MIT
"""The sf16 array and its operators."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from qrt import _qrt
from qrt._config import config
from qrt._interop import Array, ArrayLike
from qrt.dtype import DTypeLike, is_number, static_cast
from qrt.fixed._status import SFStatus, SFTypeError, settle

HOST = "host"
sf16: np.dtype[Any] = _qrt.numpy_dtype("sf16")
_ELEMENTWISE = ("add", "sub", "mul", "div", "fma")

#: An sf16 array, or a number that is converted to one under the policies.
Operand: TypeAlias = "SFArray | float"


class HostArray(np.ndarray):
    """A result that is not sf16, such as a comparison's: a numpy array whose `status` is None."""

    status = None

    def numpy(self) -> Array:
        return np.asarray(self)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array


def _is_numeric(value: object) -> bool:
    """Whether an operator answers for `value`, if only to say how to convert it."""
    return hasattr(value, "__array__") or isinstance(value, list | tuple) or is_number(value)


def beyond_range(value: Any) -> float:
    """`value` if it is a real number that would saturate as sf16, and otherwise 0."""
    if isinstance(value, int):
        value = max(-(2**64), min(value, 2**64))  # a float cannot hold every integer
    elif not is_number(value) or np.asarray(value).dtype.kind in "cO" or isinstance(value, np.void):
        return 0
    number = float(value)
    return number if number >= 1 - 2.0**-16 or number < -1 - 2.0**-16 else 0


def _exact_numbers(operands: Sequence[Operand]) -> list[float] | None:
    """`beyond_range()` of each operand, if there is such a number and the policy allows it."""
    numbers = [0 if isinstance(x, SFArray) else beyond_range(x) for x in operands]
    return numbers if any(numbers) and config()["over"] != "raise" else None


def _operator(name: str, *, reflected: bool = False) -> Callable[["SFArray", Operand], "SFArray"]:
    def method(self: "SFArray", other: Any) -> Any:
        if not _is_numeric(other):
            return NotImplemented
        return compute(name, (other, self) if reflected else (self, other))

    return method


def _comparison(relations: str) -> Callable[["SFArray", Any], Any]:
    def method(self: "SFArray", other: Any) -> Any:
        if not _is_numeric(other):
            return NotImplemented
        if numbers := _exact_numbers((other,)):
            holds = ("<" if numbers[0] > 0 else ">") in relations
            return np.full(self.shape, holds).view(HostArray)
        outcome = _qrt.fixed_compare(*_handles("compare", (self, other)), relations)
        return settle(outcome)[0].view(HostArray)

    return method


class SFArray:
    """sf16 values on one device. `asarray()` makes one, and it never changes."""

    __slots__ = ("__weakref__", "_device", "_handle", "_status")
    # Makes numpy leave mixed operations to this class, which would otherwise be read as floats.
    __array_ufunc__ = None
    _device: str
    _handle: object
    _status: SFStatus | None

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise SFTypeError("make an sf16 array with qrt.fixed.asarray()")

    @property
    def device(self) -> str:
        return self._device

    @property
    def status(self) -> SFStatus | None:
        """The events of the operation that made this array, if that ran on a device."""
        return self._status

    @property
    def dtype(self) -> np.dtype[Any]:
        return sf16

    @property
    def shape(self) -> tuple[int, ...]:
        return _qrt.fixed_shape(self._handle)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def raw(self) -> Array:
        """The int16 codes, read-only and with no copy. A code k stands for k / 32768."""
        return codes(self).view(np.int16)

    def numpy(self) -> Array:
        """The values, exactly, in a new float32 array."""
        return static_cast(codes(self), "float32")

    def to(self, device: str) -> "SFArray":
        """The same values on the device of that name: this very array if it is there."""
        if device == self._device:
            return self
        return _wrap(settle(_qrt.fixed_move(self._handle, _device_name(device)))[0])

    def _rearranged(self, raw: Array) -> "SFArray":
        return _wrap(settle(_qrt.fixed_rearrange(self._handle, raw.view(sf16)))[0])

    def __getitem__(self, key: Any) -> "SFArray":
        parts = key if isinstance(key, tuple) else (key,)
        # With an ellipsis, numpy gives even a single element as an array.
        if not any(part is Ellipsis for part in parts):
            parts = (*parts, ...)
        return self._rearranged(self.raw()[parts])

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise SFTypeError("an sf16 array never changes; make a new one with qrt.fixed.where()")

    def reshape(self, *shape: Any) -> "SFArray":
        """As `numpy.ndarray.reshape`."""
        return self._rearranged(self.raw().reshape(*shape))

    def transpose(self, *axes: Any) -> "SFArray":
        """As `numpy.ndarray.transpose`."""
        return self._rearranged(self.raw().transpose(*axes))

    @property
    def T(self) -> "SFArray":
        return self.transpose()

    def sum(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> "SFArray":
        """The exact sum over one axis, several or all, clamped once."""
        shape = self.shape
        axes = range(len(shape)) if axis is None else normalize_axis_tuple(axis, len(shape))
        total = compute("sum", (self,), sum(1 << i for i in axes))
        if not keepdims:
            return total
        kept = total.reshape([1 if i in axes else size for i, size in enumerate(shape)])
        kept._status = total._status
        return kept

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __matmul__, __rmatmul__ = _operator("matmul"), _operator("matmul", reflected=True)

    def __neg__(self) -> "SFArray":
        return compute("sub", (0, self))

    def _shifted(self, bits: int, direction: int) -> "SFArray":
        if not hasattr(bits, "__index__"):
            return NotImplemented
        bits = operator.index(bits)
        if bits < 0:
            raise ValueError(f"a shift's count must not be negative, but is {bits}")
        return compute("shift", (self,), direction * min(bits, 64))

    def __lshift__(self, bits: int) -> "SFArray":
        return self._shifted(bits, 1)

    def __rshift__(self, bits: int) -> "SFArray":
        return self._shifted(bits, -1)

    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("="), _comparison("<>")

    def __len__(self) -> int:
        if not self.shape:
            raise SFTypeError("an array of no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["SFArray"]:
        return (self[i] for i in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.raw())

    def __float__(self) -> float:
        return self.numpy().item()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("sf16 values need a copy to become floats; .raw() shares the codes")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return asarray, (codes(self), "sf16", self._device), (None, {"_status": self._status})

    def __repr__(self) -> str:
        values = np.array2string(self.numpy(), separator=", ", prefix="SFArray(")
        return f"SFArray({values}, device={self._device!r})"


def _wrap(handle: object, status: SFStatus | None = None) -> SFArray:
    array = object.__new__(SFArray)
    array._handle, array._device = handle, _qrt.fixed_device(handle)
    array._status = None if array._device == HOST else status
    return array


def codes(array: SFArray) -> Array:
    """A read-only numpy array of dtype sf16 over the array's memory."""
    return settle(_qrt.fixed_codes(array._handle))[0]


def _device_name(device: object) -> str:
    if not isinstance(device, str):
        raise SFTypeError(f"device must be a name from qrt.devices(), not {device!r}")
    return device


def _quantise(values: ArrayLike, device: str, context: str = "") -> object:
    # numpy has no type for a long integer, and all beyond 1 saturate alike.
    if isinstance(values, int):
        values = max(-2, min(values, 2))
    try:
        outcome = _qrt.fixed_create(values, device)
    except TypeError as error:
        raise SFTypeError(f"{context}{error}; sf16 is made from real numbers") from None
    return settle(outcome, context)[0]


def _refuse(name: str, operand: Any, device: str) -> NoReturn:
    kind = type(operand).__name__ + (f" of {operand.dtype}" if hasattr(operand, "dtype") else "")
    raise SFTypeError(
        f"{name} on {device}: expected an sf16 array, not {kind}; "
        f"convert it with qrt.fixed.asarray(..., device={device!r})"
    )


def expect(name: str, operand: object) -> SFArray:
    return operand if isinstance(operand, SFArray) else _refuse(name, operand, HOST)


def _handle(name: str, operand: object, device: str) -> object:
    if isinstance(operand, SFArray):
        return operand._handle
    if not is_number(operand):
        _refuse(name, operand, device)
    return _quantise(operand, device, f"{name} on {device}: a scalar is not an sf16 value: ")


def _handles(name: str, operands: Sequence[Operand]) -> list[object]:
    device = next((x._device for x in operands if isinstance(x, SFArray)), HOST)
    return [_handle(name, operand, device) for operand in operands]


def compute(name: str, operands: Sequence[Operand], *more: object) -> SFArray:
    """Runs the extension's operation of that name. Numbers go to the arrays' device."""
    if name in _ELEMENTWISE and (numbers := _exact_numbers(operands)):
        handles = _handles(name, [0 if n else x for x, n in zip(operands, numbers, strict=True)])
        # The extension takes three operands, whether or not the operation reads the last.
        return _wrap(*settle(_qrt.fixed_with_numbers(*(handles * 2)[:3], *[*numbers, 0][:3], name)))
    return _wrap(*settle(getattr(_qrt, f"fixed_{name}")(*_handles(name, operands), *more)))


def is_sf16(dtype: DTypeLike) -> bool:
    try:
        return _qrt.dtype_name(dtype) == "sf16"
    except (TypeError, ValueError) as error:
        raise SFTypeError(str(error)) from None


def asarray(values: ArrayLike, dtype: DTypeLike = sf16, device: str | None = None) -> SFArray:
    """Quantises real values on the host, to nearest with ties to even, and puts them on a device.

    `device` is a name from `devices()`, or "auto". By default an sf16 array stays where it is, and
    anything else goes to "host". The policies apply to values that saturate or are NaN.

    For int16 codes, pass `codes.view(sf16)`.
    """
    if dtype is not None and not is_sf16(dtype):
        raise SFTypeError(
            f"dtype is {_qrt.dtype_name(dtype)}, but only sf16 goes to a device; "
            "pass dtype=qrt.fixed.sf16, or use cast() to get a numpy array of another type"
        )
    if isinstance(values, SFArray):
        return values if device is None else values.to(device)
    return _wrap(_quantise(values, HOST if device is None else _device_name(device)))
