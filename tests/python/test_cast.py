# SPDX-License-Identifier: MIT
"""static_cast against ml_dtypes and numpy. tests/unit/cast.c covers every pair of types."""

import ml_dtypes
import numpy as np
import pytest

import qrt
from qrt import dtype
from qrt.dtype import static_cast
from support import assert_same_bits, codes, run_python

SMALL_FLOATS = [
    "bfloat16",
    "float16",
    "float8_e3m4",
    "float8_e4m3",
    "float8_e4m3fn",
    "float8_e5m2",
    "float8_e8m0fnu",
    "float4_e2m1fn",
]
PACKED = ["float8_e4m3fn_x4", "float8_e5m2_x4", "float4_e2m1fn_x4"]
NAN, INF = float("nan"), float("inf")

pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")


def every_code(name):
    t = np.dtype(name)
    count = 16 if name == "float4_e2m1fn" else 256**t.itemsize
    return np.arange(count).astype(f"u{t.itemsize}").view(t)


def midpoints(name):
    """In float64: each value halfway between two neighbours, and where overflow begins."""
    values = every_code(name).astype(np.float64)
    values = np.unique(np.abs(values[np.isfinite(values)]))
    step = 2.0 ** (np.floor(np.log2(values[-1])) - ml_dtypes.finfo(np.dtype(name)).nmant)
    return (values + np.append(values[1:], values[-1] + step)) / 2


def hard_values(name):
    middle = midpoints(name).astype(np.float32)
    up, down = np.nextafter(middle, np.float32(INF)), np.nextafter(middle, np.float32(0))
    ends = np.float32([0, 1e-45, 1e-38, np.finfo(np.float32).max, INF, NAN])
    values = np.concatenate([down, middle, up, every_code(name).astype(np.float32), ends])
    return np.concatenate([values, -values])


def encoded(x, name):
    """As ml_dtypes encodes float32, but for its two known faults."""
    want = x.astype(name)
    if name == "float8_e8m0fnu":
        codes(want)[(x > 2.0**-127) & (x < 1.5 * 2.0**-127)] = 0
    if name == "float4_e2m1fn":
        codes(want)[np.isnan(x)] = 0
    return want


def assert_same_values(got, want):
    """The same bits, except that a NaN may be any NaN."""
    assert got.dtype == want.dtype
    nan = np.isnan(want)
    np.testing.assert_array_equal(np.isnan(got), nan)
    assert_same_bits(got[~nan], want[~nan])


@pytest.mark.parametrize("name", [*SMALL_FLOATS, "int8", "uint8", "int16", "uint16"])
@pytest.mark.parametrize("wide", ["float32", "float64"])
def test_every_code_decodes_as_ml_dtypes_does(isa, name, wide):
    x = every_code(name)
    # A NaN sends its neighbours down the careful path, so try both with and without them.
    for part in (x, np.tile(x[np.isfinite(x)], 9)):
        assert_same_values(static_cast(part, wide), part.astype(wide))


def test_every_sf16_code_decodes_and_encodes(isa):
    k = every_code("int16")
    assert_same_bits(static_cast(k.view(dtype.sf16), "float32"), np.float32(k / 32768))
    for offset in (-0.5, -0.49, 0, 0.49, 0.5):
        got = static_cast((k + offset) / 32768, dtype.sf16).view(np.int16)
        np.testing.assert_array_equal(got, np.clip(np.rint(k + offset), -32768, 32767))


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_every_midpoint_and_its_neighbours_encode_as_ml_dtypes_does(isa, name):
    x = hard_values(name)
    for part in (x, np.tile(x[np.abs(x) <= dtype.finfo(name).max], 9)):
        assert_same_values(static_cast(part, name), encoded(part, name))


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_saturation_clamps_after_rounding(isa, name):
    x, largest = hard_values(name), dtype.finfo(name).max
    want = encoded(np.clip(x, -largest, largest), name)
    assert_same_values(static_cast(x, name, saturate=True), want)


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_float64_is_rounded_only_once(isa, name):
    middle = midpoints(name)
    for direction in (0, INF):
        # A float32 on the same side of the midpoint is one that ml_dtypes rounds rightly.
        beside = np.nextafter(middle.astype(np.float32), np.float32(direction))
        assert_same_values(
            static_cast(np.nextafter(middle, direction), name), encoded(beside, name)
        )


@pytest.mark.parametrize(("name", "clear"), [("tfloat32", 13), ("float32r", 12)])
def test_shortened_float32_rounds_every_midpoint_to_even(isa, name, clear):
    kept = np.arange(0x7F800000 >> clear, dtype=np.uint32)
    for nudge, want in ((-1, kept), (0, kept + kept % 2), (1, kept + 1)):
        x = ((kept << clear) + ((1 << clear - 1) + nudge)).view(np.float32)
        assert_same_bits(static_cast(x, getattr(dtype, name)), (want << clear).view(np.float32))


def test_the_worked_cases(isa):
    def bits(values, t, **options):
        return codes(static_cast(values, t, **options)).tolist()

    assert static_cast([1 + 2**-8 + 2**-30, 1.2345678], "bfloat16").tolist() == [
        1.0078125,
        1.234375,
    ]
    first, second = bits(np.uint32([0x3E89CCD5, 0x7F800001]).view(np.float32), "bfloat16")
    assert first == 0x3E8A and second > 0x7F80
    assert bits([464, 465, 1000], "float8_e4m3fn") == [0x7E, 0x7F, 0x7F]
    assert bits([464, 465, 1000], "float8_e4m3fn", saturate=True) == [0x7E] * 3
    e5m2 = np.uint8([0x00, 0x80, 0x01, 0x04]).view(dtype.float8_e5m2)
    assert_same_bits(static_cast(e5m2, "float32"), np.float32([0, -0.0, 2**-16, 2**-14]))
    assert bits([1, 2, -1, 448], "float8_e4m3fn_x4") == [0x7EB84038]
    assert bits([0.5, 1, -1.5, 6], "float4_e2m1fn_x4") == [0x7B21]
    assert bits([NAN, INF, -100], "float4_e2m1fn") == [0, 7, 15]
    scales = [0, -1, 1.5, 3, 1.25 * 2**-127, 1.5 * 2**127]
    assert bits(scales, "float8_e8m0fnu") == [0xFF, 0xFF, 128, 129, 0, 0xFF]


@pytest.mark.parametrize(
    ("name", "start", "code"),
    [
        ("float16", 65520, 0x7C00),
        ("float8_e3m4", 15.75, 0x70),
        ("float8_e4m3", 248, 0x78),
        ("float8_e5m2", 61440, 0x7C),
    ],
)
def test_where_overflow_begins(isa, name, start, code):
    assert codes(static_cast([np.nextafter(start, 0.0), start], name)).tolist() == [code - 1, code]


def test_floats_round_and_clamp_to_integers(isa):
    x = [0.5, 1.5, 2.5, -2.5, 1e30, -INF, NAN]
    assert static_cast(x, "int8").tolist() == [0, 2, 2, -2, 127, -128, 0]
    assert static_cast(x, "uint64").tolist() == [0, 2, 2, 0, 2**64 - 1, 0, 0]


def test_integers_wrap_unless_saturating(isa):
    x = np.int64([300, -1, 2**62 + 1])
    assert_same_bits(static_cast(x, "uint8"), x.astype("uint8"))
    assert static_cast(x, "uint8", saturate=True).tolist() == [255, 0, 255]
    assert static_cast(x, "uint64", saturate=True).tolist() == [300, 0, 2**62 + 1]


@pytest.mark.parametrize("name", PACKED)
def test_packing_puts_lane_0_in_the_lowest_bits(isa, rng, name):
    x, lane = rng.normal(size=(3, 5, 2 * 268)).astype(np.float32)[..., ::2], name[:-3]
    shifts = ml_dtypes.finfo(np.dtype(lane)).bits * np.arange(4)
    words = (codes(x.astype(lane)).astype(np.int64).reshape(3, 5, 67, 4) << shifts).sum(-1)
    packed = static_cast(x, name)
    np.testing.assert_array_equal(codes(packed), words)
    assert_same_bits(static_cast(packed, lane), x.astype(lane))
    backwards = x.reshape(3, 5, 67, 4)[:, :, ::-1].reshape(x.shape).astype(lane)
    assert_same_bits(static_cast(packed[..., ::-1], "float32"), backwards.astype(np.float32))


@pytest.mark.parametrize(
    ("shape", "words"), [((4, 6), r"multiple of 4.*\(4, 6\)"), ((), "has no axes")]
)
def test_a_bad_shape_for_packing_is_named(shape, words):
    with pytest.raises(ValueError, match=words):
        static_cast(np.zeros(shape), dtype.float4_e2m1fn_x4)


def test_complex_is_refused_at_either_end():
    for array, t in (([1j], "float32"), ([1.0], "complex64")):
        with pytest.raises(TypeError, match="must be of a real dtype but is complex"):
            static_cast(array, t)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float64"])
def test_every_length_and_layout(isa, rng, name):
    x = rng.normal(size=(6, 35, 70)).astype(np.float32)
    views = [x.ravel()[1 : 1 + length] for length in range(131)]
    views += [x[0, 0, 0], x.T, x[::-1, :, ::3], x[:, :0], np.broadcast_to(x[0, 0], (9, 70))]
    for view in views:
        got = static_cast(view, name)
        assert_same_bits(got, np.asarray(view).astype(name))
        assert_same_bits(static_cast(got, "float32"), got.astype(np.float32))


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("source", "name"), [("float32", "float8_e5m2"), ("bfloat16", "float32")])
def test_results_that_bypass_the_cache(isa, rng, threads, source, name):
    row = rng.normal(size=4099).astype(source)
    x = np.tile(row, (1801, 1))
    with qrt.config(threads=threads):
        for view in (x, x[:, :-2]):
            want = codes(view[0].astype(name))
            assert (codes(static_cast(view, name)) == want).all()


def test_flushing_subnormals_in_the_process_changes_nothing(isa, torch):
    x = np.tile([1e-40, -3e-39], 64)
    want = x.astype(np.float32)
    torch.set_flush_denormal(True)
    try:
        got = static_cast(x, "float32")
    finally:
        torch.set_flush_denormal(False)
    assert_same_bits(got, want)


@pytest.mark.parametrize(
    "cast", ["x, 'float8_e4m3fn'", "x.T, 'float4_e2m1fn_x4'", "x[::-1], 'int8'"]
)
def test_a_cast_needs_no_memory_beyond_its_result(cast):
    extra = run_python(f"""
        import re, numpy as np
        from qrt.dtype import static_cast

        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

        x = np.ones((8192, 4096), np.float32)
        static_cast(x[:128].T, "int8")  # starts the threads
        before = peak()
        y = static_cast({cast})
        print(peak() - before - y.nbytes)
    """, QRT_NUM_THREADS="2")  # fmt: skip
    assert int(extra) < 6 << 20


@pytest.mark.parametrize("shape", [(256, 32), (3, 1101, 67), (2, 2, 512, 64)])
def test_a_large_transposed_array_is_cast_tile_by_tile(rng, shape):
    x = rng.normal(size=shape).astype(np.float32).swapaxes(-1, -2)[..., ::-1]
    assert_same_bits(dtype.static_cast(x, dtype.bfloat16), x.astype(ml_dtypes.bfloat16))
