# SPDX-License-Identifier: MIT
"""Seeded single nodes, for every operator without a product."""

import dataclasses

import numpy as np

FLOATS = [np.float32, np.float32, np.float64]
SIGNED = [*FLOATS, np.int32, np.int64]
MOVED = [*SIGNED, np.uint8, np.bool_]
# For each operator, a function of a Draw that gives a Node.
MAKERS = {}


@dataclasses.dataclass
class Node:
    inputs: list
    attributes: dict = dataclasses.field(default_factory=dict)
    outputs: int = 1


class Draw:
    def __init__(self, rng, opset):
        self.rng, self.opset = rng, opset

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def shape(self, least_rank=0, empty=True):
        sizes = [1, 2, 3, 3, 4, 5, 7] * 2 + [0] * empty
        shape = [self.pick(*sizes) for _ in range(self.int(least_rank, 4))]
        if shape and not self.int(0, 7):
            shape[self.axis(len(shape))] = 523  # longer than the pieces that the host works in
        return shape

    def part_of(self, shape):
        """A shape that broadcasts to this one."""
        return [self.pick(n, n, 1) for n in shape[self.int(0, len(shape)) :]]

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank):
        order = self.rng.permutation(rank)[: self.int(1, rank)]
        return [int(axis) - self.pick(0, rank) for axis in order]

    def array(self, shape, *types):
        dtype = np.dtype(self.pick(*types or [np.float32]))
        if dtype.kind == "f":
            return np.asarray(self.rng.normal(0, 2, shape), dtype)
        low, high = {"b": (0, 2), "u": (0, 100), "i": (-50, 50)}[dtype.kind]
        return np.asarray(self.rng.integers(low, high, shape), dtype)

    def positive(self, shape, dtype=np.float32):
        return np.asarray(self.rng.uniform(1, 4, shape), dtype)

    def indices(self, shape, sizes, *types):
        sizes = np.asarray(sizes)
        return np.asarray(self.rng.integers(-sizes, sizes, shape), self.pick(np.int64, *types))

    def listed(self, x, name, values, since, outputs=1, **attributes):
        """A node whose list was an attribute before opset `since`, and is an input from then on."""
        if self.opset < since:
            return Node([x], {name: values, **attributes}, outputs)
        return Node([x, ints(values)], attributes, outputs)


def ints(values):
    return np.array(values, np.int64)


def maker(names, *arguments):
    def register(function):
        for name in names.split():
            MAKERS[name] = lambda d: function(d, *arguments)
        return function

    return register


@maker("Abs Neg Identity Shape", SIGNED)
@maker("Cos Erf Exp Gelu HardSigmoid HardSwish IsNaN LeakyRelu Log Reciprocal Relu", [])
@maker("Sigmoid Sin Sqrt Tanh", [])
@maker("Not", [np.bool_])
def unary(d, types):
    return Node([d.array(d.shape(), *types)])


@maker("Add Equal Greater GreaterOrEqual Less LessOrEqual Mul Sub", SIGNED, [2])
@maker("Max Min", SIGNED, [1, 2, 3])
@maker("And", [np.bool_], [2])
def broadcasting(d, types, counts):
    shape, dtype = d.shape(), d.pick(*types) if d.opset > 12 else types[0]
    return Node([d.array(d.part_of(shape), dtype) for _ in range(d.pick(*counts))])


@maker("Div", False)
@maker("Mod", True)
def dividing(d, remainder):
    x = d.array(d.shape(), *SIGNED)
    y = d.positive(d.part_of(x.shape), x.dtype) * x.dtype.type(d.pick(-2, 3))
    return Node([x, y], {"fmod": d.pick(1, int(x.dtype.kind == "f"))} if remainder else {})


@maker("Pow")
def power(d):
    x = d.positive(d.shape())
    return Node([x, d.pick(np.float32(2), np.float32(3), d.array(d.part_of(x.shape)))])


@maker("PRelu")
def prelu(d):
    x = d.array(d.shape())
    return Node([x, d.array(d.part_of(x.shape))])


@maker("Where")
def where(d):
    x = d.array(d.shape(), *SIGNED, np.uint8)
    return Node([d.array(d.part_of(x.shape), np.bool_), x, d.array(d.part_of(x.shape), x.dtype)])


@maker("Clip")
def clip(d):
    x = d.array(d.shape(), *(SIGNED if d.opset > 12 else []))
    return Node([x, *(d.pick(None, d.array([], x.dtype)) for _ in range(2))])


@maker("Cast")
def cast(d):
    # To float32, int8, int32, int64, bool, float16 and float64.
    return Node([d.array(d.shape(), *MOVED, np.float16)], {"to": d.pick(1, 3, 6, 7, 9, 10, 11)})


@maker("Reshape")
def reshape(d):
    x = d.array(d.shape(1, empty=False), *MOVED)
    split = d.int(0, x.ndim)
    merged = [*[0] * split, -1]
    return Node([x, ints(d.pick(merged, [1, *x.shape[:split], -1], x.shape[::-1]))])


@maker("Flatten", MOVED)
@maker("Softmax LogSoftmax", [])
def along_an_axis(d, types):
    x = d.array(d.shape(1), *types)
    return Node([x], {"axis": d.axis(x.ndim)})


@maker("Squeeze")
def squeeze(d):
    x = d.array(d.shape(), *MOVED)
    axes = d.axes(x.ndim + 1)[:1]
    x = np.expand_dims(x, axes)
    return d.pick(Node([x]), d.listed(x, "axes", axes, 13))


@maker("Unsqueeze")
def unsqueeze(d):
    x = d.array(d.shape(), *MOVED)
    return d.listed(x, "axes", d.pick([0, -1], [d.axis(x.ndim + 1)]), 13)


@maker("Transpose")
def transpose(d):
    x = d.array(d.shape(1), *MOVED)
    return Node([x], d.pick({}, {"perm": d.rng.permutation(x.ndim).tolist()}))


@maker("Expand")
def expand(d):
    shape = d.shape(empty=False)
    return Node([d.array(d.part_of(shape), *MOVED), ints(d.part_of(shape))])


@maker("Tile")
def tile(d):
    x = d.array(d.shape(1), *MOVED)
    return Node([x, ints([d.pick(0, 1, 1, 1, 2, 2, 3) for _ in x.shape])])


@maker("Slice")
def slice_(d):
    x = d.array(d.shape(1), *MOVED)
    axes = d.axes(x.ndim)
    bounds = [[d.pick(d.int(-6, 6), d.int(-3, 3), 2**62, -(2**63)) for _ in axes] for _ in "se"]
    steps = [d.pick(1, 1, 2, -1, -3) for _ in axes]
    return Node([x, *map(ints, [*bounds, axes, steps])])


@maker("Split")
def split(d):
    shape, sizes = d.shape(1), [d.int(0, 4) for _ in range(d.int(1, 3))]
    axis = d.axis(len(shape))
    shape[axis] = sum(sizes)
    return d.listed(d.array(shape, *MOVED), "split", sizes, 13, len(sizes), axis=axis)


@maker("Concat")
def concat(d):
    shape, dtype = d.shape(1), d.pick(*MOVED)
    axis = d.int(0, len(shape) - 1)
    shapes = [[*shape[:axis], d.int(0, 4), *shape[axis + 1 :]] for _ in range(d.int(1, 4))]
    return Node([d.array(part, dtype) for part in shapes], {"axis": axis})


@maker("ConstantOfShape")
def constant_of_shape(d):
    return Node([ints(d.shape())], d.pick({}, {"value": d.array([1], *MOVED)}))


@maker("Range")
def range_(d):
    dtype = d.pick(*SIGNED, np.int16)
    return Node([dtype(d.int(-9, 9)), dtype(d.int(-30, 30)), dtype(d.pick(-4, -1, 1, 3))])


@maker("Pad")
def pad(d):
    mode = d.pick("constant", "edge", "reflect", *["wrap"] * (d.opset >= 19))
    x = d.array(d.shape(1, empty=False), *SIGNED)
    least = -1 if mode == "constant" else 0
    pads = ints([d.int(least * (n > 2), min(n - 1, 3)) for n in x.shape * 2])
    return Node([x, pads, d.pick(None, d.array([], x.dtype))], {"mode": mode})


@maker("Trilu")
def trilu(d):
    x = d.array(d.shape(2), *FLOATS, np.int64)
    return Node([x, d.pick(None, ints(d.int(-5, 5)))], {"upper": d.int(0, 1)})


@maker("Gather")
def gather(d):
    x = d.array(d.shape(1, empty=False), *MOVED)
    axis = d.axis(x.ndim)
    shape = d.pick([], [1], [0], [4], [2, 3])
    return Node([x, d.indices(shape, x.shape[axis], np.int32)], {"axis": axis})


@maker("GatherND")
def gather_nd(d):
    x = d.array(d.shape(1, empty=False), *MOVED)
    batch = d.int(0, x.ndim - 1) if d.opset > 11 else 0
    sizes = x.shape[batch : d.int(batch + 1, x.ndim)]
    shape = [*x.shape[:batch], *d.pick([], [3], [2, 2]), len(sizes)]
    return Node([x, d.indices(shape, sizes)], {"batch_dims": batch} if batch else {})


@maker("ScatterND")
def scatter_nd(d):
    x = d.array(d.shape(1, empty=False), *SIGNED)
    sizes = x.shape[: d.int(1, x.ndim)]
    reduction = d.pick(None, "add", "mul", "max", "min") if d.opset >= 18 else None
    indices = d.indices([4, len(sizes)], sizes)
    if not reduction:
        indices = np.unique(indices % sizes, axis=0)
    updates = d.array([len(indices), *x.shape[len(sizes) :]], x.dtype)
    return Node([x, indices, updates], {"reduction": reduction} if reduction else {})


@maker("ReduceSum", 13, SIGNED)
@maker("ReduceMax", 18, SIGNED)
@maker("ReduceMean", 18, FLOATS)
def reduce(d, since, types):
    x = d.array(d.shape(1, empty=False), *types)
    return d.pick(
        Node([x]), *[d.listed(x, "axes", d.axes(x.ndim), since, keepdims=d.int(0, 1))] * 3
    )


@maker("ArgMax")
def arg_max(d):
    x = d.array(d.shape(1, empty=False), np.float32, np.int32)
    last = {"select_last_index": d.int(0, 1)} if d.opset > 11 else {}
    return Node([x], {"axis": d.axis(x.ndim), "keepdims": d.int(0, 1), **last})


@maker("CumSum")
def cum_sum(d):
    x = d.array(d.shape(1), *SIGNED)
    return Node([x, ints(d.axis(x.ndim))], {"exclusive": d.int(0, 1), "reverse": d.int(0, 1)})


@maker("LayerNormalization", 3, 3)
@maker("RMSNormalization", 2, 1)
@maker("SimplifiedLayerNormalization", 2, 2)
def layer_norm(d, inputs, outputs):
    x = d.array([*d.shape(empty=False), 6])
    axis = d.axis(x.ndim)
    factors = [d.array(x.shape[axis:]) for _ in range(d.int(1, inputs - 1))]
    return Node([x, *factors], {"axis": axis, "epsilon": 0.01}, d.int(1, outputs))


@maker("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_norm(d):
    shape = [d.int(1, 3), d.int(1, 5), d.pick(8, 37)]
    inputs = [d.array(shape), d.array(shape), *(d.array(shape[2:]) for _ in range(d.int(1, 2)))]
    return Node(inputs, {"epsilon": 0.01}, d.pick(1, 4))


def image(d, *ranks):
    return d.array([d.int(1, 2), d.pick(2, 4, 6), *(d.int(5, 9) for _ in range(d.pick(*ranks)))])


@maker("BatchNormalization", 4, False)
@maker("InstanceNormalization", 2, False)
@maker("GroupNormalization", 2, True)
def channel_norm(d, count, grouped):
    x = image(d, 1, 2, 3)
    groups = {"num_groups": d.pick(1, 2)} if grouped else {}
    return Node([x, *(d.positive(x.shape[1]) for _ in range(count))], {"epsilon": 0.01, **groups})


@maker("GlobalAveragePool")
def global_pool(d):
    return Node([image(d, 1, 2, 3)])


@maker("MaxPool", False)
@maker("AveragePool", True)
def pool(d, mean):
    x = image(d, 1, 2)
    kernel = [d.int(2, 3) for _ in x.shape[2:]]
    attributes = {"kernel_shape": kernel, "strides": [d.int(1, n) for n in kernel]}
    if d.int(0, 3):
        attributes |= {"pads": [d.int(0, n - 1) for n in kernel * 2], "ceil_mode": d.int(0, 1)}
        if d.opset >= 19 or not mean:
            attributes["dilations"] = [d.int(1, 2) for _ in kernel]
    else:
        attributes["auto_pad"] = d.pick("VALID", "SAME_UPPER", "SAME_LOWER")
    return Node([x], attributes | ({"count_include_pad": d.int(0, 1)} if mean else {}))


@maker("Resize")
def resize(d):
    x, nothing = image(d, 2), np.zeros(0, np.float32)
    mappings = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    attributes = {
        "mode": d.pick("nearest", "linear", "cubic"),
        "coordinate_transformation_mode": d.pick(*mappings),
        "nearest_mode": d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    }
    if attributes["mode"] == "nearest" or d.int(0, 1):
        scales = np.array([1, 1, d.pick(0.5, 1, 2), d.pick(0.25, 2, 4)], np.float32)
        return Node([x, nothing, scales], attributes)
    sizes = ints([*x.shape[:2], d.int(2, 40), d.int(2, 40)])
    return Node([x, nothing, nothing if d.opset < 13 else None, sizes], attributes)


@maker("RotaryEmbedding")
def rotary(d):
    batch, heads, tokens, pairs = d.int(1, 2), d.int(1, 3), d.int(1, 5), d.pick(2, 4)
    x = d.array(d.pick([batch, heads, tokens, 8], [batch, tokens, heads * 8]))
    positions = d.pick(None, d.rng.integers(0, 9, [batch, tokens]))
    shape = [batch, tokens, pairs] if positions is None else [9, pairs]
    attributes = {"num_heads": heads, "interleaved": d.int(0, 1), "rotary_embedding_dim": 2 * pairs}
    return Node([x, d.array(shape), d.array(shape), positions], attributes)


@maker("QuantizeLinear", True)
@maker("DequantizeLinear", False)
def linear_scaling(d, quantizes):
    shape, dtype = d.shape(1, empty=False), d.pick(np.int8, np.uint8)
    axis, scales, attributes = d.axis(len(shape)), [], {}
    if d.opset >= 13 and d.int(0, 2):
        scales, attributes = [shape[axis]], {"axis": axis}
    if d.opset >= 21 and scales and shape[axis] > 3 and d.int(0, 2):
        scales, attributes["block_size"] = list(shape), 3
        scales[axis] = -(-shape[axis] // 3)
    x = d.array(shape, np.float32 if quantizes else dtype)
    return Node([x, d.positive(scales) / np.float32(64), d.array(scales, dtype)], attributes)


@maker("DynamicQuantizeLinear")
def dynamic_quantize(d):
    return Node([d.array(d.shape(1, empty=False))], outputs=3)


@maker("com.microsoft.GatherBlockQuantized")
def gather_blocks(d):
    bits, blocks = d.pick(4, 8), d.int(1, 3)
    table = d.rng.integers(0, 256, [9, blocks * 2 * bits], np.uint8)
    zeros = d.pick(None, d.rng.integers(0, 256, [9, -(-blocks * bits // 8)], np.uint8))
    inputs = [table, d.indices(d.pick([3], [2, 2]), 9, np.int32), d.array([9, blocks]), zeros]
    return Node(inputs, {"bits": bits, "block_size": 16})
