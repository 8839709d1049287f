# SPDX-License-Identifier: MIT
"""Makes a model of one node, and runs it in qrt and in onnxruntime."""

import os

import numpy as np
from onnx import helper, numpy_helper

import qrt
from operator_cases import Node, ints

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # noqa: E402

# The sums of up to 25,000 terms, in float32.
TOLERANCE = 1e-4


def serialise(nodes, feeds, constants, outputs, opset):
    """`outputs` gives each one's type."""
    graph = helper.make_graph(
        nodes,
        "test",
        [port(name, x.dtype) for name, x in feeds.items()],
        [port(name, dtype) for name, dtype in outputs.items()],
        [numpy_helper.from_array(x, name) for name, x in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def port(name, dtype):
    if dtype is None:
        return helper.make_empty_tensor_value_info(name)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)


def scrambled(name, x, nodes, constants):
    """What to feed, so that `name` is x with its axes in reverse order and one backwards."""
    for key, value in {"first": -1, "end": -(2**63), "step": -2, "axis": 0}.items():
        constants[key] = ints([value])
    nodes.append(helper.make_node("Transpose", [f"{name}_fed"], [f"{name}_turned"]))
    nodes.append(
        helper.make_node("Slice", [f"{name}_turned", "first", "end", "axis", "step"], [name])
    )
    return np.ascontiguousarray(np.repeat(x[::-1], 2, axis=0).T)


def build(operator, node, opset, way, types=None):
    """A model and what to feed it. The node's inputs are "dense", "strided", "constant" or, after
    the first, "weights"."""
    nodes, feeds, constants = [], {}, {}
    names = ["" if x is None else f"x{i}" for i, x in enumerate(node.inputs)]
    for name, x in zip(names, map(np.asarray, node.inputs), strict=True):
        if not name:
            continue
        if way == "constant" or (way == "weights" and name != "x0"):
            constants[name] = x
        elif way == "strided" and x.ndim:
            feeds[f"{name}_fed"] = scrambled(name, x, nodes, constants)
        else:
            feeds[name] = x
    domain, _, short = operator.rpartition(".")
    outputs = ["" if "Skip" in short and i in (1, 2) else f"y{i}" for i in range(node.outputs)]
    attributes = {
        key: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for key, value in node.attributes.items()
    }
    nodes.append(helper.make_node(short, names, outputs, "tested", domain=domain, **attributes))
    used = [name for name in outputs if name]
    ports = dict(zip(used, types or [None] * len(used), strict=True))
    return serialise(nodes, feeds, constants, ports, opset), feeds


def oracle(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options).run(None, feeds)


def ours(model, feeds):
    return [np.asarray(y) for y in qrt.Model(model).run(feeds).values()]


def run(operator, *inputs, dtype=None, way="dense", outputs=1, **attributes):
    types = [np.dtype(dtype or np.asarray(inputs[0]).dtype)] * outputs
    return ours(*build(operator, Node(list(inputs), attributes, outputs), 23, way, types))[0]


def check(got, expected, note="", rtol=TOLERANCE):
    for y, z in zip(got, expected, strict=True):
        assert (y.dtype, y.shape) == (z.dtype, z.shape), note
        if z.dtype.kind == "f":
            scale = np.abs(z[np.isfinite(z)]).max(initial=0)
            np.testing.assert_allclose(y, z, rtol, TOLERANCE * min(scale, 10), err_msg=note)
        else:
            np.testing.assert_array_equal(y, z, err_msg=note)


def damage(node, d):
    """Changes one attribute or input, most often into something that the operator cannot take."""
    wild = d.pick(0, -1, 33, -33, 2**62, 2**63 - 1, -(2**63))
    name = d.pick(*node.attributes, *range(len(node.inputs)))
    if isinstance(name, str):
        value = node.attributes[name]
        if isinstance(value, list):
            node.attributes[name] = d.pick([*value[1:], wild], [*value, 1])
        else:
            node.attributes[name] = "other" if isinstance(value, str) else wild
        return
    x = np.array(0 if node.inputs[name] is None else node.inputs[name])
    if x.dtype == np.int64 and x.size and d.int(0, 2):
        x.flat[d.axis(x.size)] = wild
        node.inputs[name] = x
    else:
        shape = d.pick([], [0], [2], [*x.shape, 2], x.shape[1:], [0, *x.shape[1:]], [1] * 32)
        node.inputs[name] = d.array(shape, x.dtype, x.dtype, np.float32, np.int64, np.bool_)
