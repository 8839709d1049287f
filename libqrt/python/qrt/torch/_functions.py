# SPDX-License-Identifier: MIT
"""PyTorch's functions that multiply matrices, each written in terms of the device's ops."""

import math
import types
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode

from qrt.torch import _ops
from qrt.torch._site import Site

#: A product of one term has nothing to sum. Rotary embeddings write their angles so, and those
#: need float32.
_NO_SUM = "its sums have one term"
#: The keywords that stand for factors, in the order of the positions that they may take instead.
_FACTORS = (
    *("input", "query", "key", "value", "input1", "input2", "mat", "mat1", "batch1"),
    *("other", "vec", "mat2", "batch2", "weight"),
)


def _matmul(site: Site, a: Tensor, b: Tensor, wide: bool = False) -> Tensor:
    if a.ndim and a.shape[-1] != 1:
        return _ops.call(_ops.matmul, site, a, b, wide or not site.rounds)
    result = a @ b
    return _ops.left_on_host(site, result, _NO_SUM, result.numel())


def _linear(site: Site, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1]):
        return _ops.call(_ops.linear, site, input, weight, bias)
    result = _matmul(site, input, weight.t())
    return result if bias is None else result + bias


def _addmm(
    site: Site, input: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    result = _matmul(site, a, b)
    result = result if alpha == 1 else result * alpha
    return result if beta == 0 else torch.add(result, input.expand_as(result), alpha=beta)


def _per_axis(size: Any, weight: Tensor) -> list[int]:
    sizes = list(size) if isinstance(size, list | tuple) else [size]
    return sizes * (weight.ndim - 2) if len(sizes) == 1 else sizes


def _convolution(
    site: Site, input: Tensor, weight: Tensor, bias: Tensor | None, *more: Any, transposed: bool
) -> Tensor:
    """`more` is the groups, the stride, the padding, the dilation and the output's padding."""
    sizes, one_axis = [_per_axis(size, weight) for size in more[1:]], weight.ndim == 3
    if one_axis:  # as images of one row
        input, weight = input.unsqueeze(-2), weight.unsqueeze(-2)
        sizes = [[least, *size] for least, size in zip((1, 0, 1, 0), sizes, strict=True)]
    options = (*sizes[:3], transposed, sizes[3], more[0])
    result = _ops.call(_ops.convolution, site, input, weight, bias, *options)
    return result.squeeze(-2) if one_axis else result


def _conv(
    site: Site,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Tensor:
    stride, dilation = _per_axis(stride, weight), _per_axis(dilation, weight)
    if isinstance(padding, str):
        if padding != "valid" and (padding != "same" or max(stride) != 1):
            raise ValueError(f"padding is {padding!r}; it must be 'valid', or at stride 1 'same'")
        # The device pads both ends alike, but PyTorch puts an odd pixel at the end.
        totals = [(n - 1) * step for n, step in zip(weight.shape[2:], dilation, strict=True)]
        if padding == "same":
            input = F.pad(input, [n for t in reversed(totals) for n in (t // 2, t - t // 2)])
        padding = 0
    window = (groups, stride, padding, dilation, 0)
    return _convolution(site, input, weight, bias, *window, transposed=False)


def _conv_transpose(
    site: Site,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Tensor:
    window = (groups, stride, padding, dilation, output_padding)
    return _convolution(site, input, weight, bias, *window, transposed=True)


def _attention(
    site: Site,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if enable_gqa:
        key = key.repeat_interleave(query.shape[-3] // key.shape[-3], -3)
        value = value.repeat_interleave(query.shape[-3] // value.shape[-3], -3)
    # The exponential turns a score's absolute error into a relative one, so scores are not rounded.
    scores = _matmul(site, query.float(), key.float().transpose(-2, -1), wide=True)
    scores = scores * (query.shape[-1] ** -0.5 if scale is None else scale)
    if is_causal:
        later = torch.ones(scores.shape[-2:], dtype=torch.bool, device="cpu").triu(1)
        scores = scores.masked_fill(later, -math.inf)
    if attn_mask is not None:
        is_bool = attn_mask.dtype == torch.bool
        scores = torch.where(attn_mask, scores, -math.inf) if is_bool else scores + attn_mask
    # As in PyTorch's own, a query that may see no key gives zeros.
    weights = torch.ops.aten._safe_softmax(scores, -1)
    weights = F.dropout(weights, dropout_p) if dropout_p else weights
    return _matmul(site, weights, value.float()).to(query.dtype)


def _pairs(equation: str) -> list[str]:
    """The equations that give the same by taking in one operand at a time, from the left."""
    inputs, arrow, output = equation.replace(" ", "").replace("...", ".").partition("->")
    if not arrow:
        once = sorted(label for label in inputs if label.isalpha() and inputs.count(label) == 1)
        output = "." * ("." in inputs) + "".join(once)
    held, *terms = inputs.split(",")
    steps = []
    for i, term in enumerate(terms):
        later = "".join(terms[i + 1 :]) + output + "."
        kept = "".join([label for label in dict.fromkeys(held + term) if label in later])
        kept = output if i == len(terms) - 1 else kept
        steps.append(f"{held},{term}->{kept}".replace(".", "..."))
        held = kept
    return steps


def _einsum(site: Site, reason: str, equation: str, *operands: Tensor) -> Tensor:
    steps = _pairs(equation)
    if not steps or len(steps) != len(operands) - 1:
        return torch.einsum(equation, *operands)
    result = operands[0]
    for step, other in zip(steps, operands[1:], strict=True):
        inputs, _, output = step.partition("->")
        left, right = inputs.split(",")
        sums = [
            label for label in left if label.isalpha() and label in right and label not in output
        ]
        if sums and not reason and ("." in output or "." not in inputs):
            result = _ops.call(_ops.einsum, site, result, other, step, not site.rounds)
        else:
            product = torch.einsum(step, result, other)
            count = _ops.count_terms(product, result, other, step)
            result = _ops.left_on_host(site, product, reason or _NO_SUM, count)
    return result


def _count_addmm(result: Tensor, input: Tensor, a: Tensor, *_: Any, **__: Any) -> int:
    return _ops.count_rows(result, a)


def _count_conv(transposed: bool, result: Tensor, *arguments: Tensor, **_: Any) -> int:
    return _ops.count_windows(result, arguments[0], arguments[1], transposed)


def _count_attention(result: Tensor, query: Tensor, key: Tensor, *_: Any, **__: Any) -> int:
    return (query.numel() + result.numel()) * key.shape[-2]


def _count_bilinear(result: Tensor, a: Tensor, b: Tensor, *_: Any, **__: Any) -> int:
    return result.numel() * a.shape[-1] * b.shape[-1]


def _count_recurrent(result: Any, input: Tensor, *arguments: Any) -> int:
    """Each row of the input meets each weight. A whole layer lists its weights; a cell has two."""
    lists = [a for a in arguments if isinstance(a, list | tuple) and a[-1].ndim < 3]
    is_cell = isinstance(arguments[2], Tensor)
    weights = arguments[1:3] if is_cell else [w for w in lists[-1] if w.ndim == 2]
    return math.prod(input.shape[:-1]) * sum([w.numel() for w in weights])


def _count_tensordot(result: Tensor, a: Tensor, b: Tensor, *_: Any, **__: Any) -> int:
    return result.numel() * math.isqrt(a.numel() * b.numel() // max(result.numel(), 1))


def _named(*names: str) -> list[Any]:
    """The functions and the methods with these names."""
    return [getattr(o, name) for name in names for o in (torch, Tensor) if hasattr(o, name)]


#: Each function's form for the device, if it has one, and how to count it on the host.
_FUNCTIONS: dict[Any, tuple[Any, Any]] = {
    function: (device, count)
    for functions, device, count in [
        ([F.linear], _linear, _ops.count_rows),
        (_named("matmul", "mm", "bmm", "mv", "__matmul__"), _matmul, _ops.count_rows),
        ([torch.linalg.matmul], _matmul, _ops.count_rows),
        (_named("addmm", "baddbmm", "addmv"), _addmm, _count_addmm),
        (_named("conv1d", "conv2d"), _conv, partial(_count_conv, False)),
        (
            _named("conv_transpose1d", "conv_transpose2d"),
            _conv_transpose,
            partial(_count_conv, True),
        ),
        ([F.scaled_dot_product_attention], _attention, _count_attention),
        ([torch.conv3d], None, partial(_count_conv, False)),
        ([torch.conv_transpose3d], None, partial(_count_conv, True)),
        ([torch.bilinear], None, _count_bilinear),
        ([torch.tensordot], None, _count_tensordot),
        (_named("addmm_", "baddbmm_"), None, _count_addmm),
        (_named("lstm", "gru", "rnn_tanh", "rnn_relu"), None, _count_recurrent),
        (_named("lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell"), None, _count_recurrent),
    ]
    for function in functions
}


def _opened(function: Any) -> Any:
    """A copy of one of PyTorch's Python functions that runs its body, and does not ask a mode."""
    names = function.__globals__ | {"has_torch_function": _no}
    del names["__name__"]  # by which torch.compile would find the module's own globals
    return types.FunctionType(function.__code__, names, argdefs=function.__defaults__)


def _no(tensors: object) -> bool:
    return False


_multi_head_attention = _opened(F.multi_head_attention_forward)


def _obstacle(factors: Sequence[Tensor]) -> str:
    """Why the device cannot take a product, if it cannot. An input of integers is an error."""
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return "it runs under a transform"
    for tensor in factors:
        if tensor.layout is not torch.strided or tensor.is_nested:
            return "it has a sparse or nested factor"
    kind = factors[-1].dtype
    return "" if kind.is_floating_point else f"it multiplies {kind}"


class Products(TorchFunctionMode):
    """While it is on, products go where `site` says. With no site they are left to PyTorch."""

    def __init__(self, site: Site | None) -> None:
        super().__init__()
        self.site = site

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        site, kwargs = self.site, kwargs or {}
        if site is None:
            return _pass_on(func, args, kwargs)
        if func in _FUNCTIONS:
            return _route(site, func, args, kwargs)
        if func is torch.einsum:
            operands = args[1] if isinstance(args[-1], list | tuple) else args[1:]
            if all([isinstance(operand, Tensor) for operand in operands]):
                return _einsum(site, site.reason or _obstacle(operands), args[0], *operands)
        if func is F.multi_head_attention_forward:
            with Products(site):
                return _multi_head_attention(*args, **kwargs)
        return _pass_on(func, args, kwargs)


def _pass_on(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    # torch.compile knows this as a method, but cannot follow the function.
    if func is Tensor.unflatten and type(args[0]) in (Tensor, torch.nn.Parameter):
        return args[0].unflatten(*args[1:], **kwargs)
    return func(*args, **kwargs)


def _route(site: Site, func: Any, given: Any, keywords: dict[str, Any]) -> Any:
    device, count = _FUNCTIONS[func]
    args = (*given, *[keywords[name] for name in _FACTORS if name in keywords])
    kwargs = {k: v for k, v in keywords.items() if k not in _FACTORS and v is not None}
    factors = args[1:3] if count is _count_addmm else args[: 2 if device else 1]
    if not factors or not all([isinstance(tensor, Tensor) for tensor in factors]):
        return func(*given, **keywords)

    reason = site.reason or _obstacle(factors)
    if device and not reason and "out" not in kwargs:
        return device(site, *args, **kwargs)
    result = func(*given, **keywords)
    if any([tensor.is_nested for tensor in factors]):  # which has no shape to count by
        return result
    reason = reason or ("it is given out=" if device else f"the device has no {func.__name__}")
    return _ops.left_on_host(site, result, reason, count(result, *args, **kwargs))
