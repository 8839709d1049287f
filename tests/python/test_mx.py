# SPDX-License-Identifier: MIT
"""MX block quantisation, against its definition written in numpy."""

import numpy as np
import pytest

from qrt import dtype
from qrt.dtype import dequantize_mx, quantize_mx, static_cast
from support import assert_same_bits, codes

#: The highest exponent and the largest value.
FORMATS = {"float8_e4m3fn": (8, 448), "float8_e5m2": (15, 57344), "float4_e2m1fn": (2, 6)}


def by_definition(x, name):
    emax, largest = FORMATS[name]
    x = x.astype(np.float64)
    peak = np.maximum.reduceat(np.abs(x), np.arange(0, x.shape[-1], 32), axis=-1)
    e = np.where(peak > 0, np.maximum(np.frexp(peak)[1] - 1 - emax, -127), -127)
    spread = np.repeat(e, 32, axis=-1)[..., : x.shape[-1]]
    elements = np.clip(np.ldexp(x, -spread), -largest, largest).astype(np.float32).astype(name)
    restored = np.ldexp(elements.astype(np.float64), spread).astype(np.float32)
    return elements, (e + 127).astype(np.uint8).view(dtype.float8_e8m0fnu), restored


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("source", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("shape", [(1,), (300, 33), (7, 3, 64), (40, 2100), (2, 70016)])
def test_blocks_follow_the_definition(isa, rng, name, source, shape):
    sizes = 2.0 ** rng.integers(-150, 124, (*shape[:-1], 1))
    x = (rng.normal(size=shape) * sizes).astype(np.float32).astype(source)
    elements, scales = quantize_mx(x, name)
    for got, want in zip(
        (elements, scales, dequantize_mx(elements, scales)), by_definition(x, name), strict=True
    ):
        assert_same_bits(got, want)


@pytest.mark.parametrize("name", FORMATS)
def test_packed_elements_integers_and_views(isa, rng, name):
    x = rng.integers(-(2**20), 2**20, (100, 9)).T
    elements, scales, restored = by_definition(x, name)
    packed, packed_scales = quantize_mx(x, f"{name}_x4")
    assert packed.shape == (9, 25)
    assert_same_bits(static_cast(packed, name), elements)
    assert_same_bits(packed_scales, scales)
    assert_same_bits(dequantize_mx(packed[::2], packed_scales[::2]), restored[::2])


@pytest.mark.parametrize("source", ["float32", "float64"])
def test_zero_nan_and_infinite_blocks(isa, source):
    x = np.ones((4, 32), source)
    x[0], x[1, 31], x[2, 5] = 0, np.nan, -np.inf
    elements, scales = quantize_mx(x.ravel(), "float4_e2m1fn")
    assert codes(scales).tolist() == [0, 0xFF, 0xFF, 125]
    restored = dequantize_mx(elements, scales)
    np.testing.assert_array_equal(restored, np.repeat([0, np.nan, np.nan, 1], 32))


def test_wide_sources_keep_their_range_and_precision(isa):
    elements, scales = quantize_mx([[2.0**130], [1e300], [272 + 2.0**-40]], "float8_e4m3fn")
    assert elements.ravel().tolist() == [256, 448, 288]
    assert codes(scales).ravel().tolist() == [249, 254, 127]
    elements, scales = quantize_mx(np.int64([2**60 - 1]), "float8_e4m3fn")
    assert (elements.tolist(), codes(scales).tolist()) == ([448], [127 + 59 - 8])


@pytest.mark.parametrize(("shape", "blocks"), [((0, 40), (0, 2)), ((3, 0), (3, 0))])
def test_empty_arrays(shape, blocks):
    elements, scales = quantize_mx(np.zeros(shape), "float8_e5m2")
    assert (elements.shape, scales.shape) == (shape, blocks)
    assert dequantize_mx(elements, scales).shape == shape


def test_bad_arguments_are_named():
    elements, scales = quantize_mx(np.ones((2, 40)), "float8_e5m2")
    with pytest.raises(TypeError, match="float8_e4m3 is none of them"):
        quantize_mx(np.ones(32), dtype.float8e4)
    with pytest.raises(ValueError, match="no axes"):
        quantize_mx(1.0, "float8_e5m2")
    with pytest.raises(ValueError, match="multiple of 4"):
        quantize_mx(np.ones(33), "float8_e5m2_x4")
    with pytest.raises(ValueError, match=r"scales has shape \(2, 1\).*need \(2, 2\)"):
        dequantize_mx(elements, scales[:, :1])
    with pytest.raises(TypeError, match="scales must be of dtype .*e8m0fnu.* but is uint8"):
        dequantize_mx(elements, codes(scales))
