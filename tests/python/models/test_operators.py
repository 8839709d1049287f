# SPDX-License-Identifier: MIT
"""The operators without a product, beside onnxruntime, in ways that onnx's own cases leave out."""

import zlib

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from operator_runs import TOLERANCE, build, check, damage, oracle, ours, run, serialise

import qrt
from operator_cases import MAKERS, Draw, Node, ints
from operator_table import OPERATORS

# The oracle is given no later opset. None of these nodes has changed its meaning since.
ORACLE_OPSET = 23
NARROW_TOLERANCE = TOLERANCE + 2**-8
LOWEST = np.finfo(np.float32).min
F32 = np.float32


def drawn(operator, count):
    """`count` or more nodes, which cover every opset, each with the oracle's outputs."""
    rng = np.random.default_rng(zlib.crc32(operator.encode()))
    first, last = (ORACLE_OPSET,) * 2 if "." in operator else OPERATORS[operator]
    opsets = range(max(first, 11), last + 1)
    for i in range(max(count, len(opsets))):
        opset = opsets[i % len(opsets)]
        node = MAKERS[operator](Draw(rng, opset))
        yield node, opset, oracle(*build(operator, node, min(opset, ORACLE_OPSET), "dense"))


def test_only_products_and_constants_have_no_maker():
    with_product = ["Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"]
    with_product += [
        "MatMulInteger",
        "com.microsoft.GroupQueryAttention",
        "com.microsoft.MatMulNBits",
    ]
    assert OPERATORS.keys() - MAKERS.keys() == {"Constant", *with_product}


@pytest.mark.parametrize("operator", sorted(MAKERS))
def test_values(operator):
    for node, opset, expected in drawn(operator, 24):
        shapes = [np.shape(x) for x in node.inputs]
        for way in ("dense", "strided", "constant", "weights"):
            got = ours(*build(operator, node, opset, way, [y.dtype for y in expected]))
            check(got, expected, f"{way}, opset {opset}: {shapes} {node.attributes}")


def between_products(built, x, y):
    """Passes an image x0 through a Conv before the node, and y0 through a MatMul after it. Both
    multiply by 1, but they let the planner use bfloat16 and keep the channels innermost."""
    model = onnx.load_from_string(built)
    graph, constants = model.graph, {}
    tested = graph.node[0]
    if x.dtype == F32 and x.ndim == 4 and x.size:
        constants |= {"filters": np.eye(x.shape[1], dtype=F32)[:, :, None, None], "min": F32(-99)}
        tested.input[0] = "image"
        graph.node.append(helper.make_node("Conv", ["x0", "filters"], ["convolved"]))
        graph.node.append(helper.make_node("Clip", ["convolved", "min"], ["image"]))
    if y.dtype == F32 and y.ndim and y.size and np.isfinite(y).all():
        constants["one"] = np.eye(y.shape[-1], dtype=F32)
        tested.output[0] = "result"
        graph.node.append(helper.make_node("MatMul", ["result", "one"], ["y0"]))
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    return model.SerializeToString()


@pytest.mark.parametrize("operator", sorted(MAKERS))
def test_values_that_are_stored_narrow(operator):
    for node, opset, _ in drawn(operator, 24):
        x = np.asarray(node.inputs[0])
        if x.dtype == F32:
            node.inputs[0] = x = x.astype(ml_dtypes.bfloat16).astype(F32)
        expected = oracle(*build(operator, node, min(opset, ORACLE_OPSET), "dense"))
        built, feeds = build(operator, node, opset, "weights", [y.dtype for y in expected])
        got = ours(between_products(built, x, expected[0]), feeds)
        check(got, expected, f"opset {opset}: {x.shape} {node.attributes}", NARROW_TOLERANCE)


@pytest.mark.parametrize("operator", sorted(MAKERS))
def test_a_damaged_node_runs_or_is_named_in_an_error(operator, rng):
    for node, opset, expected in drawn(operator, 24):
        damage(node, Draw(rng, opset))
        way = rng.choice(["dense", "constant", "weights"])
        try:
            ours(*build(operator, node, opset, way, [y.dtype for y in expected]))
        except (ValueError, TypeError, RuntimeError, MemoryError) as error:
            assert f"'tested' ({operator})" in str(error) or "output 'y" in str(error)


X = np.arange(6, dtype=F32).reshape(2, 3)
IMAGE = np.ones((1, 2, 4, 4), F32)


@pytest.mark.parametrize("way", ["dense", "weights", "constant"])
@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "message"),
    [
        ("Add", [X, X.T], {}, r"\(2, 3\) and \(3, 2\) do not broadcast"),
        ("Add", [X, ints(1)], {}, "input 1 is int64, but input 0 is float32"),
        ("Sqrt", [ints([4])], {}, "int64 is not supported"),
        ("Gelu", [X], {"approximate": "fast"}, "approximate 'fast' is not supported"),
        ("Gather", [X, ints([0, 2])], {}, "index 2 is outside an axis of size 2"),
        ("Gather", [X, ints(-4)], {"axis": 1}, "index -4 is outside an axis of size 3"),
        ("Gather", [X, ints(0)], {"axis": 2}, "no axis 2"),
        ("GatherND", [X, ints([[1, 3]])], {}, "index 3 is outside"),
        ("ScatterND", [X, ints([[2]]), X[:1]], {}, "index 2 is outside"),
        ("ScatterND", [X, ints([[1]]), X], {}, r"updates must have shape \(1, 3\)"),
        ("Reshape", [X, ints([4, -1])], {}, r"cannot reshape \(2, 3\) to \(4, -1\)"),
        ("Transpose", [X], {"perm": [1, 1]}, "axis 1 is listed twice"),
        ("Squeeze", [X, ints([0])], {}, "cannot squeeze axis 0"),
        ("Slice", [X, *map(ints, [[0], [1], [0], [0]])], {}, "a step is 0"),
        ("Split", [X, ints([1])], {}, "do not make up axis 0"),
        ("Concat", [X, X.T], {"axis": 0}, "cannot join"),
        ("Expand", [X, ints([2**40, 2**40, 1, 1])], {}, "too large"),
        ("Range", [F32(0), F32(1), F32(0)], {}, "has no end"),
        ("Pad", [X, ints([2, 0, 0, 0])], {"mode": "reflect"}, "too short"),
        ("MaxPool", [IMAGE], {"kernel_shape": [5, 5]}, "does not fit"),
        ("MaxPool", [IMAGE], {"kernel_shape": [2, 2], "strides": [0, 1]}, "strides cannot hold 0"),
        ("Resize", [IMAGE, None, F32([1, 1, 2, np.nan])], {}, "cannot resize axis 3"),
        ("LayerNormalization", [X, X[:, 0]], {}, r"\(2,\) does not broadcast"),
        ("RotaryEmbedding", [IMAGE, X[:, :2], X[:, :2], ints([[0, 1, 2, 0]])], {}, "index 2"),
    ],
)
def test_an_error_names_the_node_and_the_cause(operator, inputs, attributes, message, way):
    with pytest.raises(Exception, match=rf"'tested' \({operator}\): .*{message}"):
        run(operator, *inputs, way=way, **attributes)


def test_integers_keep_all_their_bits_and_never_trap():
    least, big = -(2**63), 2**53 + 1
    assert run("Add", ints([big]), ints([2])).tolist() == [big + 2]
    assert run("Pow", ints([3, -1, 2]), ints([39, -3, -1])).tolist() == [3**39, -1, 0]
    assert run("Div", ints([least, 7, -7]), ints([-1, 0, 2])).tolist() == [least, 0, -3]
    assert run("Mod", ints([least, 7, -7]), ints([-1, 0, 2])).tolist() == [0, 0, 1]
    assert run("Max", np.uint64([2**63]), np.uint64([1])).tolist() == [2**63]
    assert run("ReduceSum", ints([big, 2])).tolist() == [big + 2]


def test_the_mask_constant_survives():
    mask = run("Where", np.array([True, False]), F32(0), F32(LOWEST), dtype=F32, way="weights")
    assert mask.tolist() == [0, LOWEST]
    assert run("Mul", F32([0, 1]), F32(LOWEST), way="weights").tolist() == [0, LOWEST]
    assert run("Softmax", np.stack([mask, [LOWEST] * 2])).tolist() == [[1, 0], [0.5, 0.5]]


@pytest.mark.parametrize(("user", "stored"), [("Abs", ml_dtypes.bfloat16), ("Identity", F32)])
def test_a_large_table_is_bfloat16_unless_its_rows_are_an_output(user, stored, rng):
    table, rows = rng.random((4099, 1031), F32), ints([[4098, 0], [-7, 5]])
    nodes = [helper.make_node("Gather", ["table", "rows"], ["x"]), helper.make_node(user, "x", "y")]
    model = serialise(nodes, {"rows": rows}, {"table": table}, {"y": table.dtype}, 23)
    expected = table[rows].astype(stored).astype(F32)
    np.testing.assert_array_equal(ours(model, {"rows": rows})[0], expected)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_tables_of_a_four_bit_type(dtype, rng):
    operator = "com.microsoft.GatherBlockQuantized"
    table, zeros = (rng.integers(0, 8, shape).astype(dtype) for shape in [(5, 40), (5, 3)])
    for given in (zeros, None):
        inputs = [table, ints([4, 0, -2]), rng.normal(size=(5, 3)).astype(F32), given]
        built = build(operator, Node(inputs, {"block_size": 16}), 23, "constant", [np.dtype(F32)])
        check(ours(*built), oracle(*built))


ON_DEVICE = """AveragePool BatchNormalization Gelu GlobalAveragePool GroupNormalization HardSigmoid
    HardSwish InstanceNormalization LeakyRelu MaxPool RMSNormalization Reciprocal Relu
    Sigmoid Softmax Tanh com.microsoft.SkipSimplifiedLayerNormalization"""
VIEWS = "Expand Identity Slice Split Squeeze Transpose Unsqueeze"


@pytest.mark.parametrize("operator", (ON_DEVICE + " " + VIEWS).split())
def test_the_host_has_no_part_in(operator):
    places = set()
    for node, opset, expected in drawn(operator, 8):
        built, feeds = build(operator, node, opset, "weights", [y.dtype for y in expected])
        model = qrt.Model(built)
        model.run(feeds)
        places |= {node.place for node in model.report().nodes if expected[0].size}
    assert places == {"view" if operator in VIEWS.split() else "device"}


def test_fetching_rotary_angles_cuts_no_job(rng):
    constants = {name: rng.normal(size=(9, 2)).astype(F32) for name in ("cos", "sin")}
    nodes = [
        helper.make_node("RotaryEmbedding", [x, "cos", "sin", "positions"], [y])
        for x, y in ("xa", "ab", "by")
    ]
    feeds = {"x": rng.normal(size=(1, 2, 3, 4)).astype(F32), "positions": ints([[0, 1, 2]])}
    built = serialise(nodes, feeds, constants, {"y": np.dtype(F32)}, 23)
    model = qrt.Model(built)
    for positions in ([0, 1, 2], [8, 3, 3]):
        feeds["positions"] = ints([positions])
        check([np.asarray(model.run(feeds)["y"])], oracle(built, feeds))
        assert model.report().jobs == 1
