# SPDX-License-Identifier: MIT
"""`torch.compile(model, backend="qrt")`, which finds `compile_graph` by an entry point."""

import copy
import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func
from torch import Tensor, fx, nn
from torch._dynamo.backends.common import aot_autograd

if importlib.util.find_spec("onnxscript") is None:
    raise ModuleNotFoundError(
        "the backend qrt needs onnxscript: pip install 'qrt[compile]'", name="onnxscript"
    )

from qrt.torch import _onnx, _shortcuts
from qrt.torch._partition import partition
from qrt.torch._trials import has_effect, log


class _HostGradient(torch.autograd.Function):
    """The device has no backward pass, so PyTorch runs the graph again for the gradients."""

    @staticmethod
    def forward(ctx: Any, compiled: Any, reference: Any, tracked: list[bool], *inputs: Any) -> Any:
        ctx.reference, ctx.inputs = reference, [None if torch.is_tensor(x) else x for x in inputs]
        ctx.save_for_backward(*(x if torch.is_tensor(x) else None for x in inputs))
        ctx.set_materialize_grads(False)
        outputs = tuple(compiled(*inputs))
        pairs = zip(outputs, tracked, strict=True)
        ctx.mark_non_differentiable(*(y for y, need in pairs if torch.is_tensor(y) and not need))
        return outputs

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        with torch.enable_grad():
            # Views, so that a parameter that also made an input gets only this graph's share.
            saved = zip(ctx.saved_tensors, ctx.inputs, strict=True)
            inputs = [other if x is None else x.view_as(x) for x, other in saved]
            outputs = ctx.reference(*inputs)
        needed = ctx.needs_input_grad
        given = [(y, g) for y, g in zip(outputs, gradients, strict=True) if g is not None]
        found = torch.autograd.grad(
            [y for y, _ in given],
            [x for x, need in zip(inputs, needed[3:], strict=True) if need],
            [g for _, g in given],
            create_graph=torch.is_grad_enabled(),
            allow_unused=True,
        )
        rest = iter(found)
        return tuple(next(rest) if need else None for need in needed)


def _is_weight(example: Any) -> bool:
    """Dynamo marks a module's buffers so."""
    return isinstance(example, nn.Parameter) or hasattr(example, "_dynamo_static_input_type")


def _weights(module: fx.GraphModule, marks: Sequence[bool]) -> set[fx.Node]:
    graph = module.graph
    inputs = graph.find_nodes(op="placeholder")
    # A tensor subclass is taken apart into several inputs, and the marks then fit no more.
    marked = zip(inputs, marks, strict=True) if len(inputs) == len(marks) else []
    nodes = [node for node, mark in marked if mark] + graph.find_nodes(op="get_attr")
    written = {
        source for node in graph.nodes if has_effect(node) for source in node.all_input_nodes
    }
    values = {node: node.meta.get("val") for node in nodes if node not in written}
    return {
        node
        for node, value in values.items()
        if torch.is_tensor(value) and all(isinstance(n, int) for n in value.shape + value.stride())
    }


def _is_plain(ops: fx.Graph, graph: fx.Graph, examples: list[Any]) -> bool:
    """Whether `ops` can stand for `graph` without AOTAutograd's wrappers, which slow each call."""
    return (
        not any(map(has_effect, ops.nodes))
        and not torch.is_autocast_enabled("cpu")
        and all(type(x) in (Tensor, nn.Parameter, int, torch.SymInt) for x in examples)
        and len(ops.find_nodes(op="placeholder")) == len(examples)
        and len(ops.output_node().args[0]) == len(graph.output_node().args[0])
    )


def _compile(module: fx.GraphModule, examples: list[Any], must_repeat: bool) -> Any:
    """Gives None if the graph must give the same when it runs again, and would not."""
    shortcut: list[Any] = []

    def compile_ops(ops: fx.GraphModule, _: Any) -> Any:
        if must_repeat and any(map(has_effect, ops.graph.nodes)):
            shortcut.append(None)
            return make_boxed_func(ops.forward)
        _onnx.promote_types(ops)
        with torch._subclasses.fake_tensor.unset_fake_temporarily():
            run = partition(ops, _weights(ops, list(map(_is_weight, examples)))).forward
        if _is_plain(ops.graph, module.graph, examples):
            shortcut.append(run)
        return make_boxed_func(run)

    with torch.no_grad(), _onnx.whole_operators() as decompositions:
        wrapped = aot_autograd(
            fw_compiler=compile_ops,
            decompositions=decompositions,
            keep_inference_input_mutations=True,
        )(module, examples)
    return shortcut[0] if shortcut else wrapped


def compile_graph(module: fx.GraphModule, examples: list[Any]) -> Callable[..., Any]:
    """Runs what libqrt can of a graph on the thread's device, and the rest in PyTorch."""
    enabled = torch.is_grad_enabled()
    results = module.graph.output_node().args[0]
    values = [getattr(node, "meta", {}).get("example_value") for node in results]
    tracked = [enabled and getattr(value, "requires_grad", False) for value in values]
    reference = fx.GraphModule(module, copy.deepcopy(module.graph))

    def leave(reason: str) -> Callable[..., Any]:
        log.warning("qrt leaves a whole graph to PyTorch, since %s", reason)
        return reference.forward

    # We compile for no gradients, so the graph's own switches go. They must cancel out.
    switches = module.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    modes = [node.args[0] for node in switches]
    if modes and (modes[-1] != enabled or max(modes) > enabled):
        return leave("it turns gradients on or off for its own use")
    for node in switches:
        module.graph.erase_node(node)
    _shortcuts.write_out(module.graph)
    module.recompile()

    wants_gradients = enabled and any(getattr(x, "requires_grad", False) for x in examples)
    compiled = _compile(module, examples, wants_gradients)
    if compiled is None:
        return leave("it needs gradients, and has dropout or changes its inputs, as in training")
    if any(tracked):
        return lambda *inputs: _HostGradient.apply(compiled, reference, tracked, *inputs)
    return torch.no_grad()(compiled) if enabled else compiled
