# SPDX-License-Identifier: MIT
"""Element types, casts between them, and MX block quantisation.

Each type is an attribute, such as `qrt.dtype.bfloat16`. Wherever a function takes a type, it also
takes the type's name, or numpy's, ml_dtypes' or torch's own object for it.
"""

import builtins
import dataclasses
import numbers
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from qrt import _qrt
from qrt._interop import Array, ArrayLike, Float32Format

DType: TypeAlias = np.dtype[Any] | Float32Format
DTypeLike: TypeAlias = Any

_ROWS: dict[str, dict[str, Any]] = {row["name"]: row for row in _qrt.dtype_table()}


def _make_token(name: str) -> DType:
    held_as = _qrt.numpy_dtype(name)
    return held_as if _qrt.dtype_name(held_as) == name else Float32Format(name)


_TOKENS = {name: _make_token(name) for name in _ROWS}
_TOKENS.update({row["alias"]: _TOKENS[name] for name, row in _ROWS.items() if row["alias"]})
globals().update(_TOKENS)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


#: Every floating-point type, the packed ones included.
float_dtypes: tuple[DType, ...] = tuple(_TOKENS[n] for n, row in _ROWS.items() if row["is_float"])


def _row(t: DTypeLike) -> dict[str, Any]:
    return _ROWS[_qrt.dtype_name(t)]


def dtype2str(t: DTypeLike) -> str:
    """The type's name."""
    return _row(t)["name"]


def str2dtype(name: str) -> DType:
    """The type with that name or alias. The ValueError for any other lists the names."""
    return _TOKENS[dtype2str(name)]


def sizeinbytes(t: DTypeLike) -> int:
    """The bytes in one element: for a packed type, the word that holds four values."""
    return _row(t)["size"]


def is_float_type(t: DTypeLike) -> builtins.bool:
    """Whether the type is real floating point, packed or not."""
    return _row(t)["is_float"]


def is_int_type(t: DTypeLike) -> builtins.bool:
    """Whether the type is a signed or unsigned integer. bool and sf16 are not."""
    return _row(t)["is_int"]


def is_x4_dtype(t: DTypeLike) -> builtins.bool:
    """Whether an element packs four values."""
    row = _row(t)
    return row["unpacked"] != row["name"]


def get_x1_from_x4(t: DTypeLike) -> DType:
    """The type of a packed type's values; for any other type, itself."""
    return _TOKENS[_row(t)["unpacked"]]


x4_to_x1 = get_x1_from_x4


def is_number(x: object) -> builtins.bool:
    """Whether `x` is one number: Python's, numpy's, or a scalar of an unpacked type here."""
    if isinstance(x, numbers.Number):
        return not isinstance(x, np.timedelta64)
    return isinstance(x, np.generic) and any(
        x.dtype == token and not is_x4_dtype(token) for token in _TOKENS.values()
    )


@dataclasses.dataclass(frozen=True)
class FloatInfo:
    """The limits of one value of a type, under the names that `numpy.finfo` uses."""

    dtype: DType
    bits: int
    nexp: int
    nmant: int
    bias: int
    min: float
    max: float
    smallest_normal: float
    smallest_subnormal: float
    has_infinity: builtins.bool
    has_nan: builtins.bool

    @property
    def eps(self) -> float:
        """The gap between values just above 1, or for sf16 between any two."""
        return 2.0**-self.nmant

    @property
    def tiny(self) -> float:
        """The same as `smallest_normal`."""
        return self.smallest_normal


def finfo(t: DTypeLike) -> FloatInfo:
    """The limits of a float, of a packed type's values, of a complex type's parts, or of sf16."""
    row = _row(t)
    if not row["nexp"] and not row["nmant"]:
        raise ValueError(f"finfo() describes types with a fraction, and {row['name']} has none")
    fields = {field.name: row.get(field.name) for field in dataclasses.fields(FloatInfo)}
    return FloatInfo(**fields | {"dtype": get_x1_from_x4(t)})  # type: ignore[arg-type]


def static_cast(array: ArrayLike, t: DTypeLike, *, saturate: builtins.bool = False) -> Array:
    """A new array with the values of `array` in type `t`, rounded once, ties to even.

    Both types must be real. Packing divides the last axis by 4, and unpacking multiplies it.

    With `saturate`, overflow and infinity give the largest value of their sign. Without it a float
    overflows to infinity (to NaN in a type that has none), and an integer converted to another
    wraps around. A float converted to an integer, to sf16 or to float4 is always clamped, and its
    NaN gives 0.
    """
    return _qrt.static_cast(array, t, saturate)


def quantize_mx(array: ArrayLike, t: DTypeLike) -> tuple[Array, Array]:
    """`(elements, scales)`, where each 32 neighbours along the last axis share a power of two.

    `t` is float8_e4m3fn, float8_e5m2 or float4_e2m1fn, packed or not. The scales are
    float8_e8m0fnu. A block that holds NaN or infinity has a NaN scale.
    """
    return _qrt.quantize_mx(array, t)


def dequantize_mx(elements: ArrayLike, scales: ArrayLike) -> Array:
    """Each element times its block's scale, as float32."""
    return _qrt.dequantize_mx(elements, scales)


__all__ = [
    "FloatInfo",
    "dequantize_mx",
    "dtype2str",
    "finfo",
    "float_dtypes",
    "get_x1_from_x4",
    "is_float_type",
    "is_int_type",
    "is_number",
    "is_x4_dtype",
    "quantize_mx",
    "sizeinbytes",
    "static_cast",
    "str2dtype",
    "x4_to_x1",
]
# A star import must not hide the built-in.
__all__ += [name for name in _TOKENS if name != "bool"]
