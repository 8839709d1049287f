# SPDX-License-Identifier: MIT
"""The type objects, and the questions that can be asked of them."""

import pickle
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from qrt import dtype

ML_FLOATS = [
    "bfloat16",
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e8m0fnu",
    "float4_e2m1fn",
]
NUMPY_FLOATS = ["float16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
PACKED = {"float8_e4m3fn_x4": 4, "float8_e5m2_x4": 4, "float4_e2m1fn_x4": 2}
FLOATS = [*ML_FLOATS, *NUMPY_FLOATS, *PACKED, "tfloat32", "float32r"]
NAMES = [*FLOATS, *INTEGERS, "bool", "complex64", "complex128", "sf16"]


@pytest.mark.parametrize("name", NAMES)
def test_each_token_is_distinct_and_knows_its_name_and_kind(name):
    token = getattr(dtype, name)
    assert [other for other in NAMES if getattr(dtype, other) == token] == [name]
    assert dtype.dtype2str(token) == name
    assert dtype.str2dtype(name) is token
    assert pickle.loads(pickle.dumps(token)) == token
    assert dtype.is_float_type(token) == (name in FLOATS) == (token in dtype.float_dtypes)
    assert dtype.is_int_type(token) == (name in INTEGERS)
    assert dtype.is_x4_dtype(token) == (name in PACKED)


@pytest.mark.parametrize("name", [*ML_FLOATS, *NUMPY_FLOATS, *INTEGERS, "bool", "complex64"])
def test_a_token_equals_the_type_that_numpy_or_ml_dtypes_has(name):
    theirs = getattr(ml_dtypes if name in ML_FLOATS else np, name)
    assert getattr(dtype, name) == theirs
    assert dtype.dtype2str(theirs) == name
    assert dtype.sizeinbytes(theirs) == np.dtype(theirs).itemsize


@pytest.mark.parametrize(("name", "size"), PACKED.items())
def test_a_packed_array_carries_its_type(name, size):
    array = dtype.static_cast(np.ones((2, 8)), name)
    assert dtype.dtype2str(array[1:].copy().dtype) == name
    assert dtype.sizeinbytes(array.dtype) == array.itemsize == size
    assert dtype.get_x1_from_x4(name) == dtype.x4_to_x1(name) == np.dtype(name.removesuffix("_x4"))


def test_aliases():
    assert dtype.float8e3 is dtype.float8_e3m4
    assert dtype.float8e4 is dtype.str2dtype("float8e4") is dtype.float8_e4m3
    assert dtype.float8e5 is dtype.float8_e5m2
    assert dtype.q15 is dtype.sf16


def test_other_spellings_of_a_type():
    spellings = {float: "float64", np.longlong: "int64", np.dtype(">f4"): "float32", bool: "bool"}
    assert {t: dtype.dtype2str(t) for t in spellings} == spellings


def test_torch_types(torch):
    assert dtype.dtype2str(torch.bfloat16) == "bfloat16"
    with pytest.raises(TypeError, match="unknown data type 'qint8'"):
        dtype.sizeinbytes(torch.qint8)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="unknown data type 'fp8'") as caught:
        dtype.str2dtype("fp8")
    assert sorted(str(caught.value).partition("the types are ")[2].split(", ")) == sorted(NAMES)


@pytest.mark.parametrize(
    "t", [None, 3, str, object(), np.longdouble, ml_dtypes.int4, [("a", "u4")]]
)
def test_what_is_no_type_is_refused(t):
    with pytest.raises(TypeError, match="unknown data type"):
        dtype.sizeinbytes(t)


@pytest.mark.parametrize("name", [*ML_FLOATS, *NUMPY_FLOATS, "complex64"])
def test_finfo_agrees_with_ml_dtypes(name):
    ours, theirs = dtype.finfo(name), ml_dtypes.finfo(np.dtype(name))
    for field in ("bits", "nexp", "nmant", "max", "min", "smallest_normal", "smallest_subnormal"):
        assert getattr(ours, field) == float(getattr(theirs, field)), field
    assert (ours.eps, ours.tiny) == (float(theirs.eps), float(theirs.smallest_normal))


def test_finfo_of_the_types_that_only_we_have():
    assert dtype.finfo(dtype.tfloat32).max == (2 - 2**-10) * 2**127
    assert dtype.finfo(dtype.float32r).eps == 2**-11
    assert dtype.finfo(dtype.float8_e4m3fn_x4).max == 448
    assert (dtype.finfo("sf16").min, dtype.finfo("sf16").max) == (-1, 32767 / 32768)
    with pytest.raises(ValueError, match="int8 has none"):
        dtype.finfo(dtype.int8)


def test_is_number():
    numbers = [1, 1.5, 1j, True, Fraction(1, 2), np.int8(1), np.True_, ml_dtypes.bfloat16(1)]
    others = [
        "1",
        None,
        [1],
        np.ones(1),
        np.timedelta64(1, "s"),
        np.zeros(1, dtype.float8_e5m2_x4)[0],
    ]
    assert [x for x in numbers if not dtype.is_number(x)] == []
    assert [x for x in others if dtype.is_number(x)] == []
