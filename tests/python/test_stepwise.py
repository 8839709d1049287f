# SPDX-License-Identifier: MIT
"""The stepwise rounding against its rules in numpy, bit for bit, on each instruction set."""

import numpy as np
import pytest

import layer_oracles as oracle
import qrt
from layer_oracles import EVERY_VALUE, R, assert_same_values, awkward, f32
from qrt import ai, native
from support import bf16

ACTIVATIONS = {None: R, "relu": lambda y: np.maximum(y, 0), "sigmoid": oracle.stepwise_sigmoid}


@pytest.fixture(autouse=True)
def stepwise(isa):
    with qrt.config(rounding="stepwise"), np.errstate(all="ignore"):
        yield


def test_functions_of_one_value_take_every_value(rng):
    x = EVERY_VALUE
    assert_same_values(ai.sigmoid_fprop(x), oracle.stepwise_sigmoid(x))
    for v in (np.ones_like(x), rng.permutation(x)):
        assert_same_values(native.calc_scaled_periodic_nl_fprop(x, v), R(oracle.cos(x)) * f32(v))
        assert_same_values(native.mul_elementwise(x, v), f32(x) * f32(v))
        assert_same_values(ai.add_bias_fprop(x, v), f32(x) + f32(v))


def test_softmax_takes_every_value(rng):
    # Beside a partner that is much larger, every bit of the exponential shows in the result.
    for partner in (bf16(f32(EVERY_VALUE) + 7), rng.permutation(EVERY_VALUE)):
        x = np.stack([EVERY_VALUE, partner], -1)
        assert_same_values(ai.softmax_fprop(x), oracle.stepwise_softmax(x))


@pytest.mark.parametrize("shape", [(1,), (50, 33), (200, 1000)])
def test_softmax(rng, shape):
    x = awkward(rng, shape, 6)
    assert_same_values(ai.softmax_fprop(x), oracle.stepwise_softmax(x))


def test_softmax_subtracts_no_maximum():
    assert_same_values(ai.softmax_fprop(bf16([1000, 1000])), [np.nan, np.nan])


def test_linear(rng):
    for _ in range(30):
        x = awkward(rng, (*rng.integers(1, 5, rng.integers(3)), rng.integers(1, 700)))
        w = awkward(rng, (rng.integers(1, 50), x.shape[-1]))
        y, bias = oracle.stepwise_linear(x, w), awkward(rng, (len(w),))
        assert_same_values(ai.linear_fprop(x, w), y)
        for name, activation in ACTIVATIONS.items():
            got = ai.linear_fprop(x, w, bias=bias, activation=name)
            assert_same_values(got, activation(R(y + f32(bias))))


@pytest.mark.parametrize("layer", [ai.conv_fprop, ai.conv_transpose_fprop])
def test_conv(rng, layer):
    for _ in range(40):
        x, w, o = oracle.conv_case(rng, layer is ai.conv_transpose_fprop)
        # Magnitudes far apart make the order of the sum show.
        x = bf16(f32(x) * 2.0 ** rng.choice([0, 20], x.shape))
        y = oracle.stepwise_conv(x, w, o)
        bias = awkward(rng, (y.shape[1],))
        assert_same_values(layer(x, w, **o), y)
        for name, activation in ACTIVATIONS.items():
            got = layer(x, w, **o, bias=bias, activation=name)
            assert_same_values(got, activation(R(y + f32(bias)[:, None, None])))


def test_sums_run_in_the_stated_order():
    """The 1 is lost, and the 4 is kept, only if they come before and after the large pair."""
    values = bf16([1, 2**30, -(2**30), 4])
    x, ones = values.reshape(1, 2, 2), bf16(np.ones((1, 1, 2, 2)))
    assert ai.linear_fprop(values, ones.reshape(1, 4)).item() == 4
    assert ai.conv_fprop(x, ones).item() == 4
    assert ai.conv_transpose_fprop(bf16(np.ones((1, 2, 2))), x[None], 1).item() == 4
    assert ai.avgpool2d_fprop(x, 2).item() == 1


def test_batchnorm(rng):
    for x in (awkward(rng, (2, 33, 5, 7)), np.broadcast_to(EVERY_VALUE, (8, 1, 65536))):
        vectors = oracle.batchnorm_case(rng, x.shape[-3])
        for eps in (0, 1e-5, 0.3):
            got = ai.batchnorm2d_fprop(x, *vectors, eps)
            assert_same_values(got, oracle.stepwise_batchnorm(x, *vectors, eps))


@pytest.mark.parametrize(
    "size", [((), 1, 1, 1), ((3, 5), 7, 5, 3), ((3,), 5, 301, 7), ((3,), 270, 8, 256)]
)
def test_kan(rng, size):
    case = oracle.kan_case(rng, *size, scale=3)
    assert_same_values(ai.calc_kan_layer_fprop(*case), oracle.stepwise_kan(*case))


def test_kan_takes_every_value(rng):
    _, *weights = oracle.kan_case(rng, (), 3, 1, 3)
    x = EVERY_VALUE[:, None]
    assert_same_values(ai.calc_kan_layer_fprop(x, *weights), oracle.stepwise_kan(x, *weights))


def test_average_pools(rng):
    def mean(cells):
        return oracle.sum_in_order(cells) / np.float32(cells.shape[-1])

    for _ in range(30):
        x, window = oracle.pool_case(rng)
        x = bf16(np.sign(f32(x)) * 2.0 ** rng.choice([0, 1, 30], x.shape))
        windows, size = oracle.sliding(x.shape, *window), oracle.pair(rng, 1, 6)
        sums = oracle.pool(f32(x), windows, oracle.sum_in_order)
        assert_same_values(ai.avgpool2d_fprop(x, *window), sums / np.float32(np.prod(window[0])))
        assert_same_values(
            ai.avgpool2d_fprop(x, *window, False), oracle.pool(f32(x), windows, mean)
        )
        want = oracle.pool(f32(x), oracle.adaptive(x.shape, size), mean)
        assert_same_values(ai.adaptive_avgpool2d_fprop(x, size), want)
