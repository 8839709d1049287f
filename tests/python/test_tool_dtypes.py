# SPDX-License-Identifier: MIT
"""`qrt dtypes` and `qrt op cast`, as users run them."""

import json
import subprocess

import ml_dtypes
import numpy as np
import pytest

from support import BUILD, assert_same_bits, codes

SMALL_FLOATS = [
    "bfloat16",
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3fn",
    "float8_e5m2",
    "float4_e2m1fn",
]


def qrt(*words):
    return subprocess.run([BUILD / "bin/qrt", *words], capture_output=True, text=True)


@pytest.fixture
def cast(tmp_path):
    """Casts an array through files. Gives the result, or with `fails` the message."""

    def run(array, *options, fails=0, warning=""):
        source, result = tmp_path / "in.npy", tmp_path / "out.npy"
        np.save(source, array)
        result.write_text("earlier")
        done = qrt("op", "cast", source, "-o", result, *options)
        assert (done.returncode, done.stdout) == (fails, ""), done.stderr
        assert sorted(tmp_path.iterdir()) == [source, result]
        if fails:
            assert result.read_text() == "earlier" and done.stderr.count("\n") == 1
            return done.stderr
        assert warning in done.stderr if warning else not done.stderr
        return np.load(result)

    return run


@pytest.fixture(scope="module")
def table():
    return {row["name"]: row for row in json.loads(qrt("dtypes", "--json").stdout)["dtypes"]}


def test_the_table_has_the_limits_that_numpy_and_ml_dtypes_give(table):
    for name in [*SMALL_FLOATS, "float8_e8m0fnu", "float16", "float32", "float64"]:
        info, row = ml_dtypes.finfo(name), table[name]
        assert (row["min"], row["max"]) == (float(info.min), float(info.max))
        assert (row["exponent"], row["fraction"]) == (info.nexp, info.nmant)
        assert (row["kind"], row["bytes"]) == ("float", np.dtype(name).itemsize)
    for name in [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]:
        assert (table[name]["min"], table[name]["max"]) == (np.iinfo(name).min, np.iinfo(name).max)


def test_the_table_has_the_types_that_only_we_have(table):
    def row(name, *keys):
        return tuple(table[name][key] for key in keys)

    assert row("sf16", "kind", "alias", "min", "max") == ("fixed", "q15", -1, 1 - 2**-15)
    assert row("float32r", "fraction", "alias") == (11, None)
    assert row("float4_e2m1fn_x4", "kind", "bytes", "inf", "nan") == ("packed", 2, False, False)
    assert row("float8_e4m3fn_x4", "bytes", "inf", "nan") == (4, False, True)


def test_the_text_has_a_line_for_each_type(table):
    heading, *lines = map(str.split, qrt("dtypes").stdout.splitlines())
    assert heading == [key.upper() for key in table["bool"]]
    assert [line[0] for line in lines] == list(table)
    assert "float8_e4m3 float 1 4 3 -240 240 yes yes float8e4" in map(" ".join, lines)


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_values_go_out_as_float32_or_as_codes_and_come_back(cast, rng, name):
    x = rng.uniform(-6, 6, (3, 37)).astype(np.float32)
    want = x.astype(name)
    assert_same_bits(cast(x, "--to", name), want.astype(np.float32))
    assert_same_bits(cast(x, "--to", name, "--raw"), codes(want))
    assert_same_bits(cast(codes(want), "--from", name, "--to", "float64"), want.astype(np.float64))


@pytest.mark.parametrize("name", ["bool", "int8", "uint64", "float16"])
def test_a_type_that_npy_can_name_is_written_as_itself(cast, name):
    assert_same_bits(cast([0.0, 1.0, 100.0], "--to", name), np.array([0, 1, 100]).astype(name))


def test_packing_and_unpacking(cast):
    x = np.float32([[0.5, 1, -1.5, 6]])
    packed = cast(x, "--to", "float4_e2m1fn_x4", "--raw")
    assert_same_bits(packed, np.uint16([[0x7B21]]))
    assert_same_bits(cast(packed, "--from", "float4_e2m1fn_x4", "--to", "float32"), x)
    assert_same_bits(cast(x, "--to", "float4_e2m1fn_x4"), x)


def test_signed_codes_and_aliases(cast):
    assert cast(np.int16([-32768, 16384]), "--from", "q15", "--to", "float32").tolist() == [-1, 0.5]


def test_float64_is_rounded_only_once(cast):
    assert cast(1 + 2**-8 + 2**-30, "--to", "bfloat16") == 1.0078125


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda x: x.astype(">u2"), lambda x: x[:0]])
def test_codes_in_any_layout(cast, layout):
    x = layout(np.arange(0x3F80, 0x3F86, dtype=np.uint16).reshape(2, 3))
    want = (x.astype(np.uint32) << 16).view(np.float32)
    assert_same_bits(cast(x, "--from", "bfloat16", "--to", "float32"), want)


def test_overflow_is_reported_and_may_be_clamped(cast):
    x, options = [464, 465, 1000, np.nan], ["--to", "float8_e4m3fn", "--raw"]
    warning = "2 values overflowed and 1 were NaN"
    assert cast(x, *options, warning=warning).tolist() == [0x7E, 0x7F, 0x7F, 0x7F]
    assert cast(x, *options, "--saturate", warning=warning).tolist() == [0x7E, 0x7E, 0x7E, 0x7F]


@pytest.mark.parametrize(
    ("array", "options", "status", "words"),
    [
        ([1.0], "", 2, "add --to TYPE"),
        ([1.0], "--to fp8", 2, "float8_e4m3fn, float8_e5m2"),
        ([1.0], "--to int8 --from fp8", 2, "--from: "),
        ([1.0], "--to complex64", 2, "must be a real type"),
        ([1j], "--to float32", 1, "complex128"),
        ([1.0] * 6, "--to float8_e5m2_x4", 1, "multiple of 4"),
        (
            np.float16([1]),
            "--from bfloat16 --to int8",
            1,
            "holds float16, but the codes of bfloat16 are uint16",
        ),
        ([1], "--from float8_e5m2 --to int8", 1, "holds int64"),
        (np.uint8([0x21]), "--from float4_e2m1fn --to int8", 1, "above 15"),
        (np.zeros(2, ml_dtypes.bfloat16), "--to float32", 1, "V2"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_output_alone(cast, array, options, status, words):
    assert words in cast(array, *options.split(), fails=status)


def test_a_file_can_be_cast_onto_itself(tmp_path):
    path = tmp_path / "x.npy"
    np.save(path, np.arange(100_000.0))
    assert qrt("op", "cast", path, "--to", "int32", "-o", path).returncode == 0
    assert_same_bits(np.load(path), np.arange(100_000, dtype=np.int32))
