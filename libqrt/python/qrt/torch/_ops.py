# SPDX-License-Identifier: MIT
"""The device's products, as the ops `torch.ops.qrt.*`. Every converted product is one of them."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from qrt import _qrt, ai, dtype, generic
from qrt._interop import Array, ArrayLike, to_torch
from qrt.generic import DeviceArray
from qrt.torch import _site
from qrt.torch._device import is_parameter, narrow
from qrt.torch._site import DEVICE, Site

Tensors = tuple[Tensor | None, ...]


@dataclasses.dataclass(frozen=True)
class Product:
    """An op takes a site's key, then `tensors` tensors, and then any options."""

    tensors: int
    #: Takes the site and the op's other arguments.
    device: Callable[..., Tensor]
    #: The same in PyTorch, without the site. It gives the result's shape and the gradients.
    host: Callable[..., Tensor]
    #: Takes the result, and the arguments of `host`.
    multiply_adds: Callable[..., int]

    def run(self, key: str, *arguments: Any) -> Tensor:
        """Every product that reaches the device passes through here, compiled or not."""
        site = _site.find(key)
        # Only matmul and einsum have two tensors, and the second may be a result like the first.
        has_weights = self.tensors > 2 or is_parameter(arguments[1])
        result = site.analog.run(has_weights, lambda: self.device(site, *arguments))
        site.multiply_adds[DEVICE] += self.multiply_adds(result, *arguments)
        return result

    def reference(self, key: str, *arguments: Any) -> Tensor:
        """`host`, in the type of the first tensor. Under autocast, the types differ."""
        kind = arguments[0].dtype
        return self.host(*(a.to(kind) if isinstance(a, Tensor) else a for a in arguments))

    def _fake(self, key: str, *arguments: Any) -> Tensor:
        return arguments[0].new_empty(self.reference(key, *arguments).shape)

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[1 : 1 + self.tensors])
        ctx.options = inputs[1 + self.tensors :]

    def _backward(self, ctx: Any, gradient: Tensor) -> Tensors:
        """The device has no backward pass, so `host` gives the gradients."""
        needed = ctx.needs_input_grad
        with torch.enable_grad():
            # Views, so that a parameter that also made the input gets only this product's share.
            tensors = [t if t is None else t.view_as(t) for t in ctx.saved_tensors]
            result = self.reference("", *tensors, *ctx.options)
        wanted = [t for t, need in zip(tensors, needed[1:], strict=False) if need]
        graph = torch.is_grad_enabled()
        found = iter(torch.autograd.grad(result, wanted, gradient, create_graph=graph))
        return tuple(next(found) if need else None for need in needed)


#: By their ops' names.
PRODUCTS: dict[str, Product] = {}


def define(name: str, parameters: str, *functions: Callable[..., Any]) -> Any:
    """Registers an op, with the three functions of a Product."""
    name = f"qrt::{name}"
    product = PRODUCTS[name] = Product(parameters.count("Tensor"), *functions)
    torch.library.define(name, f"(str site, {parameters}) -> Tensor")
    torch.library.impl(name, "cpu", product.run)
    torch.library.register_fake(name, product._fake)
    torch.library.register_autograd(name, product._backward, setup_context=product._save)
    return getattr(torch.ops.qrt, name.removeprefix("qrt::")).default


def call(op: Any, site: Site, input: Tensor, *arguments: Any) -> Tensor:
    if torch.jit.is_tracing():
        raise RuntimeError("a trace cannot record what the device does; use torch.export.export")
    for name, tensor in (("input", input), ("weight", arguments[0])):
        if not tensor.is_cpu:
            raise ValueError(f"{name} is on the device {tensor.device}; move it with .cpu()")
    return op(site.key, input, *arguments)


def factor(site: Site, name: str, tensor: Tensor, upload: Any = generic.upload) -> ArrayLike:
    """`tensor` in bfloat16. A parameter stays on the device for the next call."""
    if tensor.ndim and is_parameter(tensor):
        return site.weights.get(name, tensor, upload)
    return narrow(tensor, name)


def as_result(array: Array, like: Tensor) -> Tensor:
    return to_torch(dtype.static_cast(array, like.dtype))


def _with_bias(sums: Array, bias: Tensor | None, like: Tensor) -> Tensor:
    result = to_torch(sums)
    return (result if bias is None else result.add_(bias.float())).to(like.dtype)


def _linear(site: Site, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    features, weights = narrow(x, "input"), factor(site, "weight", weight)
    if not site.rounds:
        sums = _qrt.multiply(features, weights, site.device_id, "...k,nk->...n", True)
        return _with_bias(sums, bias, x)
    addend = None if bias is None else factor(site, "bias", bias)
    return as_result(ai.linear_fprop(features, weights, site.device_id, bias=addend), x)


def _upload_columns(matrix: Array, device_id: int) -> DeviceArray:
    return generic.upload(matrix.T, device_id=device_id)


def _multiply(site: Site, a: Tensor, b: Tensor, equation: str | None, wide: bool) -> Tensor:
    """A matrix product, if there is no equation."""
    left = factor(site, "input", a)
    # The device is fastest when the terms of each sum are neighbours.
    if equation is None and b.shape[:-1] == a.shape[-1:] and is_parameter(b):
        equation, right = "...k,nk->...n", factor(site, "other", b, _upload_columns)
    else:
        right = factor(site, "other", b)
    sums = _qrt.multiply(left, right, site.device_id, equation, wide)
    return to_torch(sums).to(a.dtype) if wide else as_result(sums, a)


def count_rows(result: Tensor, input: Tensor, *_: Any, **__: Any) -> int:
    return result.numel() * input.shape[-1]


def count_terms(result: Tensor, a: Tensor, b: Tensor, equation: str, wide: bool = False) -> int:
    """For an equation of two operands that names its output."""
    terms, _, output = equation.partition("->")
    sizes: list[dict[str, int]] = []
    for term, tensor in zip(terms.split(","), (a, b), strict=True):
        before, _, after = term.partition("...")
        axes = [*range(len(before)), *range(-len(after), 0)]
        sizes.append(
            {label: tensor.shape[i] for label, i in zip(before + after, axes, strict=True)}
        )
    summed = [max(n, sizes[1][k]) for k, n in sizes[0].items() if k in sizes[1] and k not in output]
    return result.numel() * math.prod(summed)


def _convolution(
    site: Site, x: Tensor, weight: Tensor, bias: Tensor | None, *window: Any
) -> Tensor:
    stride, padding, dilation, transposed, output_padding, groups = window
    upload = ai.upload_conv_transpose_weights if transposed else ai.upload_conv_weights
    images, kernels = narrow(x, "input"), factor(site, "weight", weight, upload)
    if not site.rounds:
        sums = _qrt.convolve_wide(images, kernels, site.device_id, window)
        return _with_bias(sums, None if bias is None else bias[:, None, None], x)
    layer: Any = ai.conv_transpose_fprop if transposed else ai.conv_fprop
    sizes = (padding, stride, dilation, output_padding)[: 3 + transposed]
    addend = None if bias is None else factor(site, "bias", bias)
    return as_result(layer(images, kernels, *sizes, site.device_id, groups=groups, bias=addend), x)


def _host_convolution(x: Tensor, weight: Tensor, *more: Any) -> Tensor:
    if x.ndim < weight.ndim:
        return torch.convolution(x.unsqueeze(0), weight, *more).squeeze(0)
    return torch.convolution(x, weight, *more)


def count_windows(result: Tensor, x: Tensor, weight: Tensor, transposed: bool) -> int:
    return (x if transposed else result).numel() * math.prod(weight.shape[1:])


linear = define("linear", "Tensor x, Tensor weight, Tensor? bias", _linear, F.linear, count_rows)
matmul = define(
    "matmul",
    "Tensor a, Tensor b, bool wide",
    lambda site, a, b, wide: _multiply(site, a, b, None, wide),
    lambda a, b, wide: torch.matmul(a, b),
    count_rows,
)
einsum = define(
    "einsum",
    "Tensor a, Tensor b, str equation, bool wide",
    _multiply,
    lambda a, b, equation, wide: torch.einsum(equation, a, b),
    count_terms,
)
convolution = define(
    "convolution",
    "Tensor x, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, "
    "bool transposed, int[] output_padding, int groups",
    _convolution,
    _host_convolution,
    lambda result, x, weight, *more: count_windows(result, x, weight, more[4]),
)


def _tally(key: str, result: Tensor, reason: str, multiply_adds: int) -> Tensor:
    _site.find(key).multiply_adds[reason] += multiply_adds
    return result.clone()


# A compiler drops an op whose result nothing uses, so this one passes the host's result on.
torch.library.define("qrt::tally", "(str site, Tensor result, str reason, SymInt n) -> Tensor")
torch.library.impl("qrt::tally", "CompositeExplicitAutograd", _tally)
torch.library.register_fake("qrt::tally", lambda key, result, *_: torch.empty_like(result))
torch.library.register_autograd("qrt::tally", lambda ctx, gradient: (None, gradient, None, None))


def left_on_host(site: Site, result: Any, reason: str, multiply_adds: int) -> Any:
    """Counts a product that PyTorch computed, and gives back its result."""
    if not torch.compiler.is_compiling():
        site.multiply_adds[reason] += multiply_adds
    elif isinstance(result, Tensor):
        return torch.ops.qrt.tally.default(site.key, result, reason, multiply_adds)
    return result
