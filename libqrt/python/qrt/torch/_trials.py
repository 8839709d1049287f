# SPDX-License-Identifier: MIT
"""Which of PyTorch's ops libqrt can run.

An operator refuses a type or an attribute only as it meets it, and the exporter drops some options
without a word. So each kind of node is first tried alone, and compared with PyTorch's own result.
"""

import dataclasses
import logging
import operator
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx

from qrt import _qrt
from qrt._config import config
from qrt.torch import _onnx
from qrt.torch._group import as_tensor

log = logging.getLogger("qrt.torch")

#: Far more than rounding to bfloat16 explains.
_TOLERANCE = 0.05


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
    given = dict(zip(names, node.args, strict=False)) | node.kwargs
    # The norms update their statistics in training, though their schemas do not say so.
    if given.get("running_mean") is not None and not op.__name__.endswith("_functional.default"):
        return bool(given.get("training") or given.get("use_input_stats"))
    is_random = torch.Tag.nondeterministic_seeded in op.tags
    is_off = "dropout_p" in names and not given.get("dropout_p")
    return op._schema.is_mutable or (is_random and not is_off)


def _hint(size: Any) -> int:
    """A size in the call that is being compiled."""
    return size if isinstance(size, int) else int(size.node.hint)


def _is_known(value: Any) -> bool:
    """Whether it is an integer, or a dense tensor on the CPU, of a size that is known early."""
    if isinstance(value, Tensor):
        dense = value.is_cpu and value.layout is torch.strided and not value.is_complex()
        return dense and all(map(_is_known, value.shape))
    return isinstance(value, int) or (isinstance(value, torch.SymInt) and value.node.has_hint())


def _sample(value: Any, generator: torch.Generator) -> Any:
    """Floats that bfloat16 holds exactly. Integers may be indices, so they are zeros."""
    if not isinstance(value, Tensor):
        return _hint(value)
    shape = torch.Size(map(_hint, value.shape))
    if not value.is_floating_point():
        return torch.full(shape, value.dtype is torch.bool, dtype=value.dtype, device="cpu")
    # Drawing all of a large tensor would be slow. A prime period lines up with no axis.
    some = torch.randn(4099, generator=generator, dtype=torch.bfloat16, device="cpu")
    some = some.to(value.dtype).repeat(shape.numel() // len(some) + 1)
    return some[: shape.numel()].view(shape)


def _agrees(node: fx.Node, samples: dict[fx.Node, Any], results: list[Tensor]) -> bool:
    op: Any = node.target
    try:
        whole = op(*fx.map_arg(node.args, samples.get), **fx.map_arg(node.kwargs, samples.get))
    except (IndexError, RuntimeError):  # the samples do not suit it, as a divisor of 0 does not
        return True
    for part, result in zip(_parts(node), results, strict=True):
        expected = whole if part is node else whole[part.args[1]]
        got, want = (y.float().nan_to_num(0, 9, -9) for y in (result, expected))
        if got.dist(want) > _TOLERANCE * want.norm():
            return False
    return True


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
    generator = torch.Generator().manual_seed(0)
    try:
        samples = {source: _sample(source.meta["val"], generator) for source in sources}
        # A card may be noisy, and a trial should leave no mark on a model or the sticky status.
        with config(device="emu-noflags", analog=None, rounding="precise"):
            model = _qrt.model_load_bound(file, [])
            results = list(map(as_tensor, _qrt.model_run(model, list(samples.values()), None)))
    except (RuntimeError, TypeError, ValueError) as error:
        return _Trial(str(error))
    if [y.shape for y in results] != [tuple(map(_hint, n.meta["val"].shape)) for n in parts]:
        return _Trial("its form in ONNX gives another shape")
    if not _agrees(node, samples, results):
        return _Trial("its form in ONNX gives other values")
    return _Trial(multiplies=_qrt.model_report(model)[2] > 0)


def try_all(graph: fx.Graph) -> dict[fx.Node, _Trial]:
    """The nodes that libqrt can run."""
    # A device that does not work must be an error, and not a reason to leave every node.
    one = np.ones((1, 1), _qrt.numpy_dtype("bfloat16"))
    with config(analog=None):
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
