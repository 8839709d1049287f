# SPDX-License-Identifier: MIT
"""Sums of more than 16384 terms go in parts. Like terms show a drift, and small integers show that
each term is taken once."""

import numpy as np
import pytest
from operator_runs import build, check, oracle, ours, run

import qrt
from onnx_models import Graph, reference
from operator_cases import Node, ints

F32 = np.float32
TERM, TERMS = 1.1015625, 2_000_000
DRIFT = 2**-10


def like(*shape):
    return np.full(shape, TERM, F32)


@pytest.mark.parametrize("shape", [(1, 1, TERMS), (1, 2, 1000, 1000), (1, 1, TERMS // 2, 2)])
def test_means_do_not_drift(shape):
    x = like(*shape)
    for y in (
        run("ReduceMean", x, ints(range(2, x.ndim)), way="weights"),
        run("GlobalAveragePool", x),
        run("AveragePool", x, kernel_shape=shape[2:]),
    ):
        np.testing.assert_allclose(y, TERM, DRIFT)


@pytest.mark.parametrize("way", ["dense", "weights"])
@pytest.mark.parametrize(
    "operator, shapes",
    [
        ("MatMul", [(2, TERMS), (TERMS, 1)]),
        ("Conv", [(1, 200, 100, 100)] * 2),
        ("Conv", [(1, 1, 1000, 2000)] * 2),
    ],
)
def test_products_do_not_drift(operator, shapes, way):
    y = run(operator, like(*shapes[0]), np.ones(shapes[1], F32), way=way)
    np.testing.assert_allclose(y, TERM * TERMS, DRIFT)


PADDED = {"pads": [1, 2, 2, 1], "strides": [2, 1], "dilations": [1, 2]}


@pytest.mark.parametrize(
    "image, filters, attributes",
    [
        ((2, 2000, 3, 5), (3, 2000, 3, 3), PADDED),
        ((1, 6000, 2, 5), (2, 6000, 2, 3), PADDED),
        ((2, 34000, 2, 2), (4, 17000, 1, 2), {"group": 2, "pads": [0, 1, 0, 0]}),
        ((2, 2, 131, 261), (2, 1, 130, 131), {"group": 2, **PADDED}),
    ],
)
def test_a_window_is_cut_by_rows_taps_or_channels(rng, image, filters, attributes):
    x, w, bias = (rng.integers(-3, 4, s).astype(F32) for s in (image, filters, filters[0]))
    for way in "dense", "weights":
        model = build("Conv", Node([x, w, bias], attributes, 1), 23, way, [np.dtype(F32)])
        check(ours(*model), oracle(*model))


def test_a_batch_of_products_ends_with_its_epilogue(rng):
    g = Graph()
    a, b, residual = (
        g.input(name, rng.integers(-3, 4, shape).astype(F32), shape)
        for name, shape in {"a": (2, 1, 2, 40001), "b": (3, 40001, 5), "r": (2, 3, 2, 5)}.items()
    )
    g.output("y", g.Relu(g.Add(g.Add(g.MatMul(a, b), np.arange(5, dtype=F32)), residual)))
    got = qrt.Model(g.file()).run(g.sample)["y"]
    np.testing.assert_array_equal(got, reference(g.file(), g.sample)["y"])


@pytest.mark.parametrize("block", [24, 20001, 40002])
def test_each_weight_keeps_its_scale(rng, block):
    g, depth = Graph(21), 40002
    codes = rng.integers(-3, 4, (depth, 3)).astype(np.int8)
    scales = 2 ** rng.integers(0, 3, (-(-depth // block), 3)).astype(F32)
    x = rng.integers(-3, 4, (2, depth)).astype(F32)
    weights = g.DequantizeLinear(codes, scales, axis=0, block_size=block)
    g.output("y", g.MatMul(g.input("x", x, x.shape), weights))
    got = qrt.Model(g.file()).run(g.sample)["y"]
    np.testing.assert_array_equal(got, x @ (codes * scales.repeat(block, 0)[:depth]))


@pytest.mark.parametrize("padding_counts", [0, 1])
@pytest.mark.parametrize(
    "image, kernel",
    [
        ((2, 3, 133, 261), [130, 131]),
        ((2, 33, 1, 34002), [3, 17000]),
        ((1, 2, 17001, 5), [17000, 3]),
    ],
)
def test_large_windows_move_as_small_ones_do(rng, image, kernel, padding_counts):
    attributes = {"kernel_shape": kernel, "count_include_pad": padding_counts, **PADDED}
    node = Node([rng.integers(0, 16, image).astype(F32)], attributes, 1)
    model = build("AveragePool", node, 23, "dense", [np.dtype(F32)])
    check(ours(*model), oracle(*model))
