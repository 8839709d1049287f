# SPDX-License-Identifier: MIT
"""Fusions, shared memory and the plan cache, on seeded random graphs."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import qrt

FUSIONS = [
    "norm",
    "norm_bias",
    "gelu",
    "silu",
    "batchnorm",
    "bias",
    "residual",
    "activation",
    "pad",
]
# Each product rounds its factors to bfloat16, by at most 2^-9 each, and a graph has up to ten.
BOUND = 0.02


class Graph:
    """Builds a chain of random blocks, whose values all have `width` features or channels."""

    def __init__(self, seed, width):
        self.rng, self.width = np.random.default_rng(seed), width
        self.nodes, self.constants, self.earlier = [], [], ["x"]

    def value(self, x):
        if isinstance(x, str):
            return x
        x = np.asarray(x)
        x = x.astype(np.float32) if x.dtype.kind == "f" else x
        self.constants.append(numpy_helper.from_array(x, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, kind, *inputs, **attributes):
        inputs = [self.value(x) for x in inputs]
        if kind in ("Add", "Mul"):
            self.rng.shuffle(inputs)
        self.nodes.append(helper.make_node(kind, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def vector(self):
        return self.rng.uniform(0.5, 1.5, self.width)

    def weights(self, *shape):
        return self.rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))

    def activation(self, x):
        n = self.node

        def curve(inner):
            a, b, c = self.rng.permutation([x, self.value(0.5), n("Add", inner, 1.0)])
            return n("Mul", n("Mul", str(a), str(b)), str(c))

        def cubic():
            return n("Add", x, n("Mul", n("Pow", x, 3.0), 0.044715))

        return self.pick(
            lambda: x,
            lambda: n("Relu", x),
            lambda: n("Clip", x, -0.5, 1.0),
            lambda: n("LeakyRelu", x, alpha=0.3),
            lambda: n("HardSwish", x),
            lambda: n("Mul", x, n("Sigmoid", x)),
            lambda: curve(n("Erf", n("Div", x, np.sqrt(2)))),
            lambda: curve(n("Tanh", n("Mul", cubic(), np.sqrt(2 / np.pi)))),
        )()

    def ending(self, x):
        if self.pick(False, True):
            x = self.node("Add", x, self.pick(*self.earlier))
        return self.activation(x)

    def norm(self, x):
        n = self.node
        if self.pick(False, True):
            x = n("Sub", x, n("ReduceMean", x, axes=[-1]))
        root = n("Sqrt", n("Add", n("ReduceMean", n("Pow", x, 2.0), axes=[-1]), 1e-2))
        x = n("Div", x, root) if self.pick(False, True) else n("Mul", x, n("Reciprocal", root))
        return n("Add", n("Mul", x, self.vector()), self.vector() - 1)

    def linear(self, x):
        x = self.node("MatMul", x, self.weights(self.width, self.width))
        # The last two are no vector of outputs, and one of them makes the result larger.
        shape = self.pick((self.width,), (1, 1, self.width), (), (2, 1, 1))
        return self.ending(self.node("Add", x, self.rng.normal(size=shape)))

    def conv(self, x):
        groups, size = self.pick((1, 1), (1, 3), (self.width, 3))
        filters = self.weights(self.width, self.width // groups, size, size)
        bias = self.pick([], [self.vector()])
        pads = np.full(4, size // 2)
        if self.pick(False, True):
            outside = pads * self.rng.integers(0, 2, 4)
            margins = np.insert(outside, [0, 0, 2, 2], 0)
            x = self.node("Pad", x, margins, *self.pick([], [0.0], [0.5]))
            pads -= outside
        x = self.node("Conv", x, filters, *bias, group=groups, pads=pads.tolist())
        if self.pick(False, True):
            x = self.node("BatchNormalization", x, *(self.vector() for _ in range(4)))
        return self.ending(x)

    def chain(self, *blocks):
        x = "x"
        for _ in range(self.rng.integers(2, 7)):
            x = self.pick(*blocks)(x)
            self.earlier.append(x)
        return x

    def model(self, outputs, integers=()):
        def ports(names, dtype):
            return [helper.make_tensor_value_info(name, dtype, None) for name in names]

        inputs = ports(["x"], TensorProto.FLOAT) + ports(integers, TensorProto.INT64)
        outputs = ports(dict.fromkeys(outputs), TensorProto.FLOAT)
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def random_case(seed):
    g = Graph(seed, width=(5, 17, 40)[seed % 3])
    last = g.chain(g.conv) if seed % 2 else g.chain(g.linear, g.linear, g.norm)
    # A value that is an output too must survive the fusion of its user.
    outputs = [last, g.pick(last, g.pick(*g.nodes).output[0])]
    shape = (2, g.width, 7, 5) if seed % 2 else (g.pick(1, 2), 9, g.width)
    return g.model(outputs), {"x": g.rng.normal(size=shape).astype(np.float32)}


def assert_close(got, want):
    assert got.keys() == want.keys()
    for name, y in want.items():
        assert got[name].shape == y.shape
        assert np.linalg.norm(got[name] - y) <= BOUND * np.linalg.norm(y)


def reference(proto, inputs):
    results = ReferenceEvaluator(proto).run(None, inputs)
    return dict(zip((port.name for port in proto.graph.output), results, strict=True))


def test_each_fusion_fires_and_changes_nothing_but_rounding(monkeypatch):
    fired = set()
    for seed in range(60):
        proto, inputs = random_case(seed)
        want, nodes = reference(proto, inputs), {}
        for off in "", "all", *FUSIONS:
            monkeypatch.setenv("QRT_NO_FUSION", off)
            model = qrt.Model(proto.SerializeToString())
            assert_close(model.run(inputs), want)
            nodes[off] = len(model.report().nodes)
        assert nodes["all"] == len(proto.graph.node) or nodes["all"] > nodes[""]
        fired |= {name for name in FUSIONS if nodes[name] > nodes[""]}
    assert fired == set(FUSIONS)


@pytest.mark.parametrize(
    ("margins", "pad", "conv", "fused"),
    [
        ([0, 0, 1, 2, 0, 0, 5, 0], {}, {"pads": [1, 0, 0, 2], "strides": [2, 1]}, True),
        ([0, 0, 1, 1, 0, 0, 1, 1], {"mode": "reflect"}, {}, False),
        ([0, 0, 1, 1, 0, 0, 1, 1], {}, {"auto_pad": "SAME_UPPER", "strides": [2, 2]}, False),
        ([1, 0, 1, 1, 0, 0, 1, 1], {}, {}, False),
        ([0, 0, 1, 1, 0, 2, 1, 1], {}, {}, False),
    ],
)
def test_only_zeros_around_an_image_join_a_convolution(margins, pad, conv, fused):
    g = Graph(0, width=3)
    filters = g.weights(4, 3 + margins[5], 3, 3)
    proto = g.model([g.node("Conv", g.node("Pad", "x", margins, **pad), filters, **conv)])
    inputs = {"x": g.rng.normal(size=(1, 3, 6, 5)).astype(np.float32)}
    model = qrt.Model(proto.SerializeToString())
    assert_close(model.run(inputs), reference(proto, inputs))
    assert len(model.report().nodes) == 2 - fused


@pytest.mark.parametrize("attributes", [{}, {"strides": [1, 2]}, {"dilations": [2, 1]}])
def test_winograd_is_for_unit_steps_and_can_be_left_out(monkeypatch, attributes):
    g = Graph(0, width=40)
    proto = g.model([g.node("Conv", "x", g.weights(40, 40, 3, 3), **attributes)])
    inputs, results = {"x": g.rng.normal(size=(1, 40, 9, 8)).astype(np.float32)}, []
    for off in "", "winograd":
        monkeypatch.setenv("QRT_NO_FUSION", off)
        with qrt.config(device="emu"):
            results.append(qrt.Model(proto.SerializeToString()).run(inputs))
        assert_close(results[-1], reference(proto, inputs))
    assert np.array_equal(results[0]["v0"], results[1]["v0"]) == bool(attributes)


def test_winograd_errs_by_the_pixels_in_each_window_alone(isa):
    """Pixels of very different sizes cancel in the transform, which is its worst case."""
    g = Graph(0, width=33)
    filters = g.weights(33, 33, 3, 3) * 2.0 ** g.rng.integers(-8, 8, (33, 33, 3, 3))
    x = g.rng.normal(size=(1, 33, 13, 12)) * 2.0 ** g.rng.integers(-40, 40, (13, 12))
    with qrt.config(device="emu"):
        model = qrt.Model(g.model([g.node("Conv", "x", filters)]).SerializeToString())
        got = model.run({"x": x.astype(np.float32)})["v0"][0]
    windows = np.lib.stride_tricks.sliding_window_view(x[0], (3, 3), (1, 2))
    want = np.einsum("chwij,fcij->fhw", windows, filters)
    scale = np.einsum("chw,fc->fhw", abs(windows).max((3, 4)), abs(filters).sum((2, 3)))
    assert np.all(abs(got - want) <= scale / 8)


def test_an_unknown_fusion_is_named(monkeypatch):
    monkeypatch.setenv("QRT_NO_FUSION", "gelu,selu")
    with pytest.raises(ValueError, match="'selu'"):
        qrt.Model(random_case(0)[0].SerializeToString())


@pytest.mark.parametrize("seed", range(12))
def test_a_plan_that_follows_changing_shapes_gives_a_new_plans_bits(seed):
    """The slice grows, shrinks and vanishes, and the reshape of it is a view only at some sizes."""
    g = Graph(seed, width=6)
    x = g.node("Slice", g.linear("x"), [0], "end", [1])
    g.earlier = [g.node("Reshape", x, [1, -1, 6])]
    for _ in range(4):
        g.earlier.append(g.pick(g.linear, g.norm)(g.earlier[-1]))
    data = g.model([g.earlier[-1], g.earlier[1]], integers=["end"]).SerializeToString()
    model = qrt.Model(data)
    for end in *g.rng.integers(0, 41, 6), 40, 40, 1, 0, 7:
        inputs = {"x": g.rng.normal(size=(2, 40, 6)).astype(np.float32), "end": np.array([end])}
        got, want = model.run(inputs), qrt.Model(data).run(inputs)
        for name, y in want.items():
            np.testing.assert_array_equal(got[name], y)
    assert model.report().plans == 1


@pytest.mark.parametrize("outer", ["MatMul", "Einsum"])
def test_angles_keep_float32(outer):
    """bfloat16 holds no odd position past 256, and moves a far angle by whole turns."""
    g = Graph(0, width=8)
    frequencies = g.vector()[None]
    attributes = {"equation": "ik,kj->ij"} if outer == "Einsum" else {}
    angles = g.node("Mul", g.node(outer, "x", frequencies, **attributes), 0.5)
    proto = g.model([g.node("Cos", angles)])
    inputs = {"x": np.arange(2001, 2010, dtype=np.float32)[:, None]}
    assert_close(qrt.Model(proto.SerializeToString()).run(inputs), reference(proto, inputs))


def test_folding_at_load_grows_no_further_than_the_file_allows():
    g = Graph(0, width=1)
    x = g.node("Tile", g.node("Tile", [1.0], [2**20]), [2])
    model = qrt.Model(g.model([g.node("Add", x, "x")]).SerializeToString())
    (y,) = model.run({"x": np.float32(2)}).values()
    np.testing.assert_array_equal(y, np.full(2**21, 3))
    assert [node.type for node in model.report().nodes] == ["Tile", "Add"]


def stateful(nodes, inputs, outputs):
    """A model of float32 ports, where `inputs` gives each one's axes."""
    inputs = [helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in inputs.items()]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    graph = helper.make_graph(nodes, "stateful", inputs, outputs)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)])
    model = qrt.Model(proto.SerializeToString())
    return model, model.state()


APPEND = helper.make_node("Concat", ["past", "x"], ["present"], axis=0)


def test_a_past_that_is_no_factor_keeps_float32(rng):
    nodes = [APPEND, helper.make_node("Neg", ["past"], ["y"])]
    model, state = stateful(nodes, {"x": [1, 3], "past": ["n", 3]}, ["y", "present"])
    x = rng.random((1, 3), np.float32)
    model.run({"x": x}, state)
    np.testing.assert_array_equal(model.run({"x": x}, state)["y"], -x)


def test_a_mask_that_comes_first_needs_no_new_plan():
    nodes = [APPEND, helper.make_node("Mul", ["present", "mask"], ["y"])]
    ports = {"mask": ["m", 1], "x": [1, 3], "past": ["n", 3]}
    model, state = stateful(nodes, ports, ["y", "present"])
    for length in range(1, 5):
        y = model.run({"mask": np.ones((length, 1)), "x": np.ones((1, 3))}, state)["y"]
        np.testing.assert_array_equal(y, np.ones((length, 3)))
    assert model.report().plans == 1


def test_a_state_with_no_tokens_takes_another_batch():
    node = helper.make_node(
        "Attention", ["x", "x", "x", "", "past_k", "past_v"], ["y", "present_k", "present_v"]
    )
    ports = {name: ["batch", 1, name, 4] for name in ("x", "past_k", "past_v")}
    model, state = stateful([node], ports, node.output)
    model.run({"x": np.ones((1, 1, 0, 4))}, state)
    x = np.arange(12).reshape(3, 1, 1, 4)
    np.testing.assert_array_equal(model.run({"x": x}, state)["y"], x)


def test_plans_are_cached_within_a_bound():
    g = Graph(0, width=4)
    model = qrt.Model(g.model([g.linear("x")]).SerializeToString())

    def plans_after(rows):
        for count in rows:
            model.run({"x": np.ones((1, count, 4), np.float32)})
        return model.report().plans

    assert plans_after([1, 2, 3, 1, 2, 3]) == 3
    assert plans_after(range(1, 31)) == 30
    assert plans_after([30, 29, 1]) == 31
