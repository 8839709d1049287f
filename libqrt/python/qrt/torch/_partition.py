# SPDX-License-Identifier: MIT
"""Replaces the parts of a graph of PyTorch's ops that libqrt can run by calls of its models.

An operator refuses a type or an attribute only as it meets it, so each kind of node is first tried
alone. The nodes then fall into stages, which take turns: the even ones are PyTorch's, and each odd
one is a group of ours. No path can leave a group and come back to it.
"""

import collections
import dataclasses
import functools
import logging
import operator
from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx
from torch.multiprocessing.reductions import StorageWeakRef

from qrt import _qrt
from qrt.torch import _onnx
from qrt.torch._group import Group

log = logging.getLogger("qrt.torch")


@dataclasses.dataclass(frozen=True)
class _Trial:
    #: Why the node stays in PyTorch, if it does.
    refusal: str = ""
    multiplies: bool = False


def has_effect(node: fx.Node) -> bool:
    """Whether it writes to a tensor or draws random numbers."""
    op = node.target
    if not isinstance(op, torch._ops.OpOverload):
        return False
    names = [argument.name for argument in op._schema.arguments]
    dropout = (dict(zip(names, node.args, strict=False)) | node.kwargs).get("dropout_p", 0)
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    return op._schema.is_mutable or (is_random and ("dropout_p" not in names or dropout != 0))


def _hint(size: Any) -> int:
    """A size in the call that is being compiled."""
    return size if isinstance(size, int) else int(size.node.hint)


def _is_known(value: Any) -> bool:
    """Whether it is an integer, or a dense tensor on the CPU, of a size that is known early."""
    if isinstance(value, Tensor):
        dense = value.is_cpu and value.layout is torch.strided and not value.is_complex()
        return dense and all(map(_is_known, value.shape))
    return isinstance(value, int) or (isinstance(value, torch.SymInt) and value.node.has_hint())


def _zeros(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return _hint(value)
    return np.zeros(list(map(_hint, value.shape)), _qrt.numpy_dtype(value.dtype))


def _parts(node: fx.Node) -> list[fx.Node]:
    """The nodes that hold its results: itself, or those that pick from its several."""
    return list(node.users) if isinstance(node.meta.get("val"), list | tuple) else [node]


def _signature(node: fx.Node) -> str:
    def describe(source: fx.Node) -> object:
        value = source.meta.get("val")
        kind = (value.dtype, value.shape, value.device) if isinstance(value, Tensor) else value
        return (kind, node.all_input_nodes.index(source))

    picked = [part.args[1:] for part in _parts(node) if part is not node]
    return repr((node.target, fx.map_arg((node.args, node.kwargs), describe), picked))


def _try(node: fx.Node) -> _Trial:
    sources, parts = node.all_input_nodes, _parts(node)
    if has_effect(node) or "as_strided" in str(node.target):
        return _Trial("it writes in place, draws random numbers or depends on strides")
    if not all(_is_known(other.meta.get("val")) for other in (*sources, *parts)):
        return _Trial("its tensors are not dense, real and on the CPU, or data decide their sizes")
    try:
        file = _onnx.extract(list(dict.fromkeys([node, *parts])), sources, parts)
    except Exception as error:  # the exporter's rules raise all kinds
        return _Trial(f"PyTorch cannot write it in ONNX: {str(error.__cause__ or error)[:200]}")
    try:
        model = _qrt.model_load_bound(file, [])
        results = _qrt.model_run(model, [_zeros(source.meta["val"]) for source in sources], None)
    except (RuntimeError, TypeError, ValueError) as error:
        return _Trial(str(error))
    if [y.shape for y in results] != [tuple(map(_hint, n.meta["val"].shape)) for n in parts]:
        return _Trial("its form in ONNX gives another shape")
    return _Trial(multiplies=_qrt.model_report(model)[2] > 0)


def _try_all(graph: fx.Graph) -> dict[fx.Node, _Trial]:
    """The nodes that libqrt can run."""
    # A device that does not work must be an error, and not a reason to leave every node.
    one = np.ones((1, 1), _qrt.numpy_dtype("bfloat16"))
    _qrt.multiply(one, one, 0, None, False)
    trials: dict[str, _Trial] = {}
    ours = {}
    for node in graph.nodes:
        if node.target is operator.getitem and node.args[0] in ours:
            ours[node] = _Trial()
        if not isinstance(node.target, torch._ops.OpOverload) or not isinstance(
            node.meta.get("val"), Tensor | list | tuple
        ):
            continue
        signature = _signature(node)
        if signature not in trials:
            trials[signature] = _try(node)
            if trials[signature].refusal:
                log.info("qrt leaves %s: %s", node.target, trials[signature].refusal)
        if not trials[signature].refusal:
            ours[node] = trials[signature]
    return ours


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
    ours = _try_all(old)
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
