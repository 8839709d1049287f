# SPDX-License-Identifier: MIT
"""The precise rounding against float64, on each instruction set."""

import ml_dtypes
import numpy as np
import pytest

import layer_oracles as oracle
import qrt
from layer_oracles import assert_same_values, assert_within, awkward, f32, f64
from qrt import ai, dtype, generic, native
from support import assert_same_bits, bf16

pytestmark = pytest.mark.usefixtures("isa")

HALF_ULP = 2.0**-8
CONVS = {False: ai.conv_fprop, True: ai.conv_transpose_fprop}


def test_linear(rng):
    for _ in range(40):
        n_in, n_out = rng.integers(1, 700), rng.integers(1, 50)
        x = awkward(rng, (*rng.integers(1, 5, rng.integers(3)), n_in))
        w = awkward(rng, (n_out, n_in))
        y = f64(x) @ f64(w).T
        bound = oracle.sum_bound(y, n_in, np.abs(f64(x)) @ np.abs(f64(w)).T)
        assert_within(ai.linear_fprop(x, w), y, bound)


@pytest.mark.parametrize(
    "name",
    ["float8_e3m4", "float8_e4m3", "float8_e4m3fn", "float8_e5m2", "float4_e2m1fn"]
    + ["float8_e4m3fn_x4", "float8_e5m2_x4", "float4_e2m1fn_x4"],
)
def test_linear_widens_small_weights_exactly(rng, name):
    values = f32(rng.normal(size=(9, 20))).astype(getattr(ml_dtypes, name.removesuffix("_x4")))
    w, x = dtype.static_cast(values, name), awkward(rng, (3, 20))
    want = ai.linear_fprop(x, bf16(values))
    assert_same_bits(ai.linear_fprop(x, w), want)
    assert_same_bits(ai.linear_fprop_preloaded_weights(x, generic.upload(w)), want)


@pytest.mark.parametrize("transposed", [False, True])
def test_conv(rng, transposed):
    for _ in range(60):
        x, w, o = oracle.conv_case(rng, transposed)
        oracle.assert_conv(CONVS[transposed](x, w, **o), x, w, o)
        oracle.assert_conv(CONVS[transposed](x[0], w, **o)[None], x[:1], w, o)


@pytest.mark.parametrize("transposed", [False, True])
def test_conv_fuses_bias_and_activation(rng, transposed):
    for _ in range(15):
        x, w, o = oracle.conv_case(rng, transposed)
        y = oracle.conv(f64(x), f64(w), o)
        bias = awkward(rng, (y.shape[1],))
        y += f64(bias)[:, None, None]
        wanted = {None: y, "relu": np.maximum(y, 0), "sigmoid": 1 / (1 + np.exp(-y))}
        for activation, want in wanted.items():
            got = CONVS[transposed](x, w, **o, bias=bias, activation=activation)
            assert_within(got, want, HALF_ULP * np.abs(want) + 1e-5)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    "shape",
    [(2, 8, 131, 127), (701, 20, 3, 5), (1, 2, 1, 70001)],
    ids=["tiles in an image", "images in a tile", "one long row"],
)
def test_conv_spans_tiles(rng, shape, transposed):
    x, w = awkward(rng, shape), awkward(rng, (shape[1], shape[1] // 2, 3, 3))
    o = {"padding": (1, 1), "stride": (1, 1), "dilation": (1, 1), "groups": 2}
    o |= {"output_padding": (0, 0)} if transposed else {}
    oracle.assert_conv(CONVS[transposed](x, w, **o), x, w, o)


@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "dilation"),
    [
        ((1, 80, 61, 67), (4, 4), (2, 2), (1, 1)),
        ((90, 6, 3, 2), (3, 5), (2, 3), (1, 2)),
        ((2, 4, 9, 30), (2, 3), (5, 4), (1, 6)),
    ],
    ids=["tiles in a phase", "images in a tile", "phases with no taps"],
)
def test_conv_transpose_in_phases(rng, shape, kernel, stride, dilation):
    x, w = awkward(rng, shape), awkward(rng, (shape[1], 3, *kernel))
    o = {"padding": (1, 2), "stride": stride, "dilation": dilation, "groups": 2}
    o |= {"output_padding": (1, 0)}
    oracle.assert_conv(ai.conv_transpose_fprop(x, w, **o), x, w, o)


def test_conv_with_a_filter_as_large_as_a_tile(rng):
    x, w = (bf16(rng.integers(-1, 2, (1, 1, 1500, width))) for width in (1502, 1500))
    want = [(f64(x[..., i : i + 1500]) * f64(w)).sum() for i in range(3)]
    assert_same_values(ai.conv_fprop(x, w).ravel(), want)


def test_batchnorm(rng):
    for _ in range(30):
        x = awkward(rng, rng.integers(1, 9, rng.integers(3, 5)) ** 2 // 3 + 1)
        vectors, eps = oracle.batchnorm_case(rng, x.shape[-3]), rng.choice([1e-5, 0.1])
        y = oracle.batchnorm(x, *vectors, eps)
        assert_within(ai.batchnorm2d_fprop(x, *vectors, eps), y, 2 * HALF_ULP * np.abs(y) + 1e-6)


def test_batchnorm_takes_weights_of_any_size():
    x, ones = bf16(np.full((4, 1, 3), 3)), bf16(np.ones(4))
    weights, bias = bf16([0, 1e-38, -1e37, 1]), bf16([5, 1e10, 1e-30, -2])
    y = oracle.batchnorm(x, ones, ones, weights, bias, 0)
    assert_within(ai.batchnorm2d_fprop(x, ones, ones, weights, bias, 0), y, HALF_ULP * np.abs(y))


@pytest.mark.parametrize(
    ("lead", "n_out", "n_in", "n_k", "scale"),
    [
        ((1000,), 1, 1, 1, 1),
        ((7, 11), 13, 5, 3, 1),
        ((), 1001, 17, 7, 1),
        ((33,), 31, 700, 7, 1),
        ((515,), 515, 2, 3, 1),
        ((40,), 25, 9, 20, 3000),
        ((40,), 25, 9, 2, 1e9),
    ],
)
def test_kan(rng, lead, n_out, n_in, n_k, scale):
    case = oracle.kan_case(rng, lead, n_out, n_in, n_k, scale)
    got = ai.calc_kan_layer_fprop(*case)
    assert got.shape == (*lead, n_out)
    assert oracle.relative_rms(got, oracle.kan(*case)) < 0.008


@pytest.mark.parametrize("shape", [(5,), (3, 5), (5, 4, 5), (2, 5, 5, 300)])
def test_add_bias_and_add(rng, shape):
    x, other, bias = awkward(rng, shape), awkward(rng, shape), awkward(rng, (5,))
    spread = f32(bias)[:, None, None] if len(shape) > 2 else f32(bias)
    assert_same_values(ai.add_bias_fprop(x, bias), f32(x) + spread)
    assert_same_values(ai.add_fprop(x, other), f32(x) + f32(other))


def test_activations_take_every_value():
    x = oracle.EVERY_VALUE[~np.isnan(f32(oracle.EVERY_VALUE))]
    np.testing.assert_array_equal(f64(ai.relu_fprop(x)), np.maximum(f64(x), 0))
    with np.errstate(over="ignore"):
        y = 1 / (1 + np.exp(-f64(x)))
    assert_within(ai.sigmoid_fprop(x), y, HALF_ULP * y + 2.0**-133)
    for layer in (ai.relu_fprop, ai.sigmoid_fprop, ai.softmax_fprop):
        assert np.isnan(f32(layer(bf16([1, np.nan]))[1]))


@pytest.mark.parametrize("shape", [(), (1,), (3, 33), (2, 3, 4, 7), (2, 50001)])
def test_softmax(rng, shape):
    x = awkward(rng, shape, 5)
    e = np.exp(f64(x))
    y = e / e.sum(-1 if shape else None, keepdims=True)
    assert_within(ai.softmax_fprop(x), y, 1.01 * HALF_ULP * y)


def assert_pools(x, windows, largest, mean):
    assert_same_values(largest, oracle.pool(f64(x), windows, lambda cells: cells.max(-1)))
    y = oracle.pool(f64(x), windows, lambda cells: cells.mean(-1))
    assert_within(mean, y, HALF_ULP * np.abs(y) + 1e-6)


def test_pools(rng):
    for _ in range(50):
        x, window = oracle.pool_case(rng)
        windows = oracle.sliding(x.shape, *window)
        unpadded = ai.avgpool2d_fprop(x, *window, count_include_pad=False)
        assert_pools(x, windows, ai.maxpool2d_fprop(x, *window), unpadded)
        y = oracle.pool(f64(x[0]), windows, lambda cells: cells.sum(-1)) / np.prod(window[0])
        assert_within(ai.avgpool2d_fprop(x[0], *window), y, HALF_ULP * np.abs(y) + 1e-6)


def test_adaptive_pools(rng):
    cases = [((2, 35, *oracle.pair(rng, 1, 15)), oracle.pair(rng, 1, 12)) for _ in range(25)]
    for shape, size in [*cases, ((3, 2, 5003), (1, 2)), ((2, 3, 2999), (2, 1100))]:
        x = awkward(rng, shape)
        largest, mean = ai.adaptive_maxpool2d_fprop(x, size), ai.adaptive_avgpool2d_fprop(x, size)
        assert_pools(x, oracle.adaptive(shape, size), largest, mean)


@pytest.mark.parametrize("size", [(2000, 2000), (4_000_000, 1), (1_000_000, 3), (1, 4_000_000)])
def test_the_mean_of_a_large_image_does_not_drift(size):
    x = np.broadcast_to(bf16(1.1015625), (1, *size))
    assert ai.adaptive_avgpool2d_fprop(x, 1).item() == 1.1015625


@pytest.mark.parametrize("kind", ["bfloat16", "float8_e4m3fn", "float4_e2m1fn_x4"])
def test_long_sums_of_like_terms_do_not_drift(kind):
    terms = 2_000_004
    x = np.broadcast_to(bf16(1.1015625), (3, terms))
    w = np.ones((2, terms), np.float32)
    w[1, : terms // 4] = -1  # a relu of the early parts would lose them
    weights = dtype.static_cast(w, kind)
    want = np.tile(1.1015625 * np.array([terms, terms // 2]) - 2**19, (3, 1))
    bound = HALF_ULP * want + 2**-10 * 1.1015625 * terms
    bias = bf16([-(2**19)] * 2)
    assert_within(ai.linear_fprop(x, weights, bias=bias, activation="relu"), want, bound)
    if kind == "bfloat16":
        images, kernels = x.T.reshape(terms, 1, 3), weights.reshape(2, terms, 1, 1)
        got = ai.conv_fprop(images, kernels, 0, 1, 1, bias=bias, activation="relu")
        assert_within(got[:, 0].T, want, bound)


def test_tall_windows(rng):
    for height in (255, 256, 257, 1300):
        x = awkward(rng, (35, 2 * height, 3))
        y = f64(x).reshape(35, 2, height, 3).mean(2)
        assert_within(ai.avgpool2d_fprop(x, (height, 1)), y, HALF_ULP * np.abs(y) + 1e-6)


def test_max_pool_keeps_nan_and_minus_infinity():
    x = bf16([[[np.nan, 9, 9, 1, -np.inf, -np.inf], [9, 9, 1, np.nan, -np.inf, -np.inf]]])
    assert_same_values(ai.maxpool2d_fprop(x, 2), [[[np.nan, np.nan, -np.inf]]])


def test_mul_f32_and_mul_i16_pass_through_bfloat16(rng):
    us, vs = f32(rng.normal(size=(2, 9, 70)))
    assert_same_bits(native.mul_f32(us.T, vs.T), oracle.R(oracle.R(us) * oracle.R(vs)).T.copy())

    us, vs = rng.integers(-32768, 32768, (2, 5000), np.int16) // np.int16([[1], [20]])
    product = oracle.R(oracle.R(f32(us) / 1000) * oracle.R(f32(vs) / 1000))
    with pytest.warns(DeprecationWarning, match="mul_elementwise"):
        got = native.mul_i16(us, vs)
    assert_same_bits(got, np.clip(product * 1000, -32768, 32767).astype(np.int16))
    assert got.max() == 32767


def test_cases(rng):
    assert ai.linear_fprop(bf16(np.ones(512)), bf16(np.ones((1, 512)))).tolist() == [512]
    assert ai.softmax_fprop(bf16([1000, 1000])).tolist() == [0.5, 0.5]
    assert ai.maxpool2d_fprop(bf16(np.full((1, 2, 2), -3)), 2, 2, 1).tolist() == [[[-3] * 2] * 2]
    assert ai.add_bias_fprop(bf16(np.zeros((2, 1, 2))), bf16([1, 2])).tolist() == [
        [[1, 1]],
        [[2, 2]],
    ]
    x, w = bf16(rng.normal(size=(40, 5, 40))), bf16(rng.normal(size=(40, 40, 2, 2)))
    view = w[..., 0, 0].T
    assert_same_bits(ai.linear_fprop(x, view), ai.linear_fprop(x, view.copy()))
    for layer in CONVS.values():
        assert_same_bits(layer(x, w.swapaxes(0, 1)), layer(x, w.swapaxes(0, 1).copy()))


@pytest.mark.parametrize("rounding", ["precise", "stepwise"])
def test_empty_arrays(rounding):
    def ones(*shape):
        return bf16(np.ones(shape))

    qrt.config(rounding=rounding)
    for images in (ones(0, 3, 4, 4), ones(2, 0, 4, 4)):
        n, c = images.shape[:2]
        assert ai.batchnorm2d_fprop(images, *[ones(c)] * 4).shape == images.shape
        assert ai.maxpool2d_fprop(images, 2).shape == (n, c, 2, 2)
        assert ai.adaptive_avgpool2d_fprop(images, 3).shape == (n, c, 3, 3)
        for layer in (ai.relu_fprop, ai.sigmoid_fprop, ai.softmax_fprop):
            assert layer(images).shape == images.shape
        assert_same_bits(ai.conv_fprop(images, ones(5, c, 3, 3), bias=ones(5)), ones(n, 5, 2, 2))
        got = ai.conv_transpose_fprop(images, ones(c, 5, 3, 3), bias=ones(5))
        assert_same_bits(got, ones(n, 5, 6, 6))
    assert ai.conv_fprop(ones(3, 4, 4), ones(0, 3, 1, 1)).shape == (0, 4, 4)
    assert ai.conv_fprop(ones(1, 0, 1), ones(1, 1, 2, 3), 1).tolist() == [[[0]]]
    assert ai.adaptive_maxpool2d_fprop(ones(3, 4, 4), (0, 2)).shape == (3, 0, 2)
    assert ai.softmax_fprop(ones(3, 0)).shape == (3, 0)
    for n, n_out, n_in, n_k in 1 - np.eye(4, dtype=int):
        weights = ones(n_out, n_in, n_k)
        got = ai.calc_kan_layer_fprop(ones(n, n_in), weights, weights, ones(n_k))
        assert_same_values(got, np.zeros((n, n_out)))


@pytest.mark.parametrize("rounding", ["precise", "stepwise"])
def test_threads_change_no_bit(rng, rounding):
    x, w = awkward(rng, (2, 16, 50, 50)), awkward(rng, (16, 16, 3, 3))
    kan, vectors = oracle.kan_case(rng, (70,), 30, 40, 5), oracle.batchnorm_case(rng, 16)
    for layer in (
        lambda: ai.conv_fprop(x, w, 1),
        lambda: ai.conv_transpose_fprop(x, w, 1, 2),
        lambda: ai.calc_kan_layer_fprop(*kan),
        lambda: ai.batchnorm2d_fprop(x, *vectors),
        lambda: ai.avgpool2d_fprop(x, 3, 1, 1),
    ):
        qrt.config(rounding=rounding, threads=1)
        alone = layer()
        qrt.config(threads=5)
        assert_same_bits(layer(), alone)


def test_large_transposed_operands_are_multiplied_tile_by_tile(rng):
    u, v = bf16(rng.normal(size=(2, 601, 35))).swapaxes(1, 2)
    want = bf16(u.astype(np.float32) * v.astype(np.float32))
    assert_same_bits(native.mul_elementwise(u, v.copy()), want)
