# SPDX-License-Identifier: MIT
"""Replaces the parts of a graph of PyTorch's ops that libqrt can run by calls of its models.

The nodes fall into stages, which take turns: the even ones are PyTorch's, and each odd one is a
group of ours. No path can leave a group and come back to it.
"""

import collections
import functools
import operator
from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, fx
from torch.multiprocessing.reductions import StorageWeakRef

from qrt.torch import _onnx
from qrt.torch._group import Group
from qrt.torch._trials import has_effect, log, try_all


def _size_from(expression: Any, symbols: list[Any]) -> Any:
    @functools.lru_cache(64)
    def size(*values: int) -> int:
        return int(expression.subs(list(zip(symbols, values, strict=True))))

    def qrt_size(*values: int) -> int:
        return size(*values)

    return qrt_size


def _hoist_sizes(graph: fx.Graph) -> None:
    """Works out each size from the graph's integer inputs, so that it splits no group."""
    values = {node: node.meta.get("val") for node in graph.nodes}
    sizes = {node: value.node.expr for node, value in values.items() if type(value) is torch.SymInt}
    given = {size: node for node, size in sizes.items() if node.op == "placeholder"}
    for node, size in sizes.items():
        symbols = list(size.free_symbols)
        if node.op == "call_function" and all(symbol in given for symbol in symbols):
            node.target, node.kwargs = _size_from(size, symbols), {}
            node.args = tuple(given[symbol] for symbol in symbols)


def _shared_views(graph: fx.Graph) -> list[fx.Node]:
    """The views by which an output shares memory with an input or another output.

    A model's outputs are copies, so a later write to one would not reach the other.
    """
    memory = {
        node: StorageWeakRef(value.untyped_storage())
        for node in graph.nodes
        if isinstance(value := node.meta.get("val"), Tensor) and value.layout is torch.strided
    }
    outputs = [node for node in graph.output_node().all_input_nodes if node in memory]
    ends = {*outputs, *(node for node in memory if node.op == "placeholder")}
    counts = collections.Counter(memory[node] for node in ends)
    shared = {memory[node] for node in outputs if counts[memory[node]] > 1}
    first = {place: node for node, place in reversed(memory.items())}
    views = [node for node, place in memory.items() if place in shared and node is not first[place]]
    whole = [node.args[0] for node in views if node.target is operator.getitem]
    return [*views, *whole, *(part for node in whole for part in node.users)]


def _stages(
    graph: fx.Graph, ours: Collection[fx.Node], weights: Collection[fx.Node]
) -> tuple[dict[fx.Node, int], set[fx.Node]]:
    """Each node's stage, and the nodes that depend on weights and sizes alone.

    Those stay in stage 0, and each group that uses one gets a copy, which libqrt folds.
    """
    stages: dict[fx.Node, int] = {}
    fixed: set[fx.Node] = set()
    for node in graph.nodes:
        sources = node.all_input_nodes
        stage = max((stages[source] for source in sources), default=0)
        if node in ours and all(
            s in fixed or s in weights or type(s.meta["val"]) is torch.SymInt for s in sources
        ):
            fixed.add(node)
        elif node.op == "output" or has_effect(node):
            # Effects keep their order, and come after all that might read the old values.
            stage = max(stages.values(), default=0)
        stages[node] = stage + (stage % 2 != (node in ours and node not in fixed))
    return stages, fixed


def _call_group(
    graph: fx.Graph, members: list[fx.Node], fixed: set[fx.Node], weights: Collection[fx.Node]
) -> tuple[Group, list[fx.Node], list[fx.Node], list[fx.Node]]:
    """The group, and the nodes that are its inputs, its weights and its outputs."""
    inside = set(members)
    outputs = [node for node in members if any(user not in inside for user in node.users)]
    for node in reversed(graph.nodes):
        if node in inside:
            inside.update(source for source in node.all_input_nodes if source in fixed)
    nodes = [node for node in graph.nodes if node in inside]
    sources = dict.fromkeys(s for node in nodes for s in node.all_input_nodes if s not in inside)
    inputs, held = ([s for s in sources if (s in weights) is kind] for kind in (False, True))
    file = _onnx.extract(nodes, inputs + held, outputs)
    group = Group(file, *([node.meta["val"] for node in part] for part in (held, outputs)))
    return group, inputs, held, outputs


def partition(module: fx.GraphModule, weights: Collection[fx.Node]) -> fx.GraphModule:
    """`weights` are the inputs that seldom change."""
    old = module.graph
    _hoist_sizes(old)
    ours = try_all(old)
    for node in _shared_views(old):
        ours.pop(node, None)
    stages, fixed = _stages(old, ours, weights)
    by_stage = collections.defaultdict(list)
    for node, stage in stages.items():
        by_stage[stage].append(node)

    new = fx.Graph()
    copies: dict[fx.Node, fx.Node] = {}
    for _, members in sorted(by_stage.items()):
        # A part that has no product is not worth the copies at its edges.
        if not any(n in ours and n not in fixed and ours[n].multiplies for n in members):
            for node in members:
                copies[node] = new.node_copy(node, copies.__getitem__)
            continue
        log.info("qrt takes %d of the %d nodes as one group", len(members), len(stages))
        group, inputs, held, outputs = _call_group(old, members, fixed, weights)
        call = new.call_function(group, tuple([copies[n] for n in part] for part in (inputs, held)))
        for index, node in enumerate(outputs):
            copies[node] = new.call_function(operator.getitem, (call, index))
    result = fx.GraphModule(module, new)
    result.graph.eliminate_dead_code()
    result.recompile()
    return result
