# SPDX-License-Identifier: MIT
"""From PyTorch's graphs to ONNX, by the rules of its own exporter, so that qrt lists no operator.

The exporter's public function traces a model anew, and fails as a whole. So this file uses the
steps within it, which PyTorch keeps private. No other file does.
"""

import contextlib
import functools
import itertools
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import onnxscript.optimizer
import torch
from onnxscript import ir
from torch import Tensor, fx
from torch.export import exported_program
from torch.onnx._internal.exporter import _core, _decomp, _fx_passes, _registration

#: The first in which attention is one operator.
_OPSET = 23


@functools.cache
def _registry() -> Any:
    # It would warn that torchvision is not installed.
    log = logging.getLogger(_registration.__name__)
    was, log.disabled = log.disabled, True
    try:
        return _registration.ONNXRegistry.from_torchlib(_OPSET)
    finally:
        log.disabled = was


def _split(x: Tensor, sizes: Any, dim: int = 0) -> list[Tensor]:
    """As slices. The exporter would make a sequence, which is a kind of value that libqrt lacks."""
    if not isinstance(sizes, list | tuple):
        sizes = [sizes] * max(-(-x.shape[dim] // max(sizes, 1)), 1)
    ends = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [torch.ops.aten.slice.Tensor(x, dim, start, end) for start, end in ends]


@functools.cache
def _decompositions() -> Any:
    known = set(_decomp.get_onnx_implemented_overloads(_registry()))
    table = _decomp.create_onnx_friendly_decomposition_table(known)
    composite, others = exported_program._split_decomp_table_to_cia_and_python_decomp(table)
    aten = torch.ops.aten
    return composite, others | {aten.split.Tensor: _split, aten.split_with_sizes.default: _split}


@contextlib.contextmanager
def whole_operators() -> Iterator[dict[Any, Any]]:
    """Keeps tracing from taking apart what ONNX has whole. Gives the rules for what it lacks."""
    composite, others = _decompositions()
    with exported_program._override_composite_implicit_decomp(composite):
        yield others


def promote_types(module: fx.GraphModule) -> None:
    """Adds the casts that PyTorch makes by itself, and ONNX does not."""
    _fx_passes.insert_type_promotion_nodes(module)


def extract(
    nodes: Sequence[fx.Node], inputs: Sequence[fx.Node], outputs: Sequence[fx.Node]
) -> bytes:
    """An ONNX file for some nodes of a graph. It raises if the exporter lacks one of them."""
    graph, copies = fx.Graph(), {}
    for node in inputs:
        copies[node] = graph.placeholder(node.name)
        copies[node].meta["val"] = node.meta["val"]
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
        copies[node].meta = {"val": node.meta.get("val")}
    # In ONNX an output has one name, and the exporter may give two nodes the same value.
    results = [graph.call_function(torch.ops.aten.clone.default, (copies[n],)) for n in outputs]
    for result, node in zip(results, outputs, strict=True):
        result.meta["val"] = node.meta["val"]
    graph.output(results)
    for node in graph.nodes:
        node.meta["nn_module_stack"] = {}  # without which the exporter warns

    model = ir.Model(ir.Graph([], [], nodes=[], name="graph"), ir_version=10)
    _core._translate_fx_graph(
        graph,
        model,
        graph_like=model.graph,
        owned_graphs={},
        lower="at_conversion",
        registry=_registry(),
    )
    model.opset_imports[""] = _OPSET
    model.opset_imports.update({function.domain: 1 for function in model.functions.values()})
    onnxscript.optimizer.inline(model)
    onnxscript.optimizer.fold_constants(model, onnx_shape_inference=True)
    onnxscript.optimizer.remove_unused_nodes(model)
    return ir.to_proto(model).SerializeToString()
