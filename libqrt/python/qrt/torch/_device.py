# SPDX-License-Identifier: MIT
"""What the layers share: weights that follow PyTorch's, and the way to the device and back."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from qrt import _qrt, dtype, generic
from qrt._interop import Array, to_torch
from qrt.generic import DeviceArray

#: A tensor's sample has at least this many of its values, and one from each of its rows.
_SAMPLE = 1024
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

#: By a parameter's id, how many steps it has had. A fused optimiser changes no version.
_steps: dict[int, int] = {}


def _count_step(optimizer: Optimizer, *_: object) -> None:
    if torch.compiler.is_compiling():  # the counts would make it compile each step anew
        return
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None:
                _steps[id(parameter)] = _steps.get(id(parameter), 0) + 1


register_optimizer_step_post_hook(_count_step)


def _stamp(tensor: Tensor) -> tuple[object, ...]:
    version = None if tensor.is_inference() else tensor._version
    steps = _steps.get(id(tensor if tensor._base is None else tensor._base))
    return (version, steps, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride())


def _bits(tensor: Tensor, places: Tensor) -> Tensor:
    return tensor.view(_INTEGERS[tensor.itemsize]).take(places)


@dataclasses.dataclass(frozen=True)
class _Upload:
    handle: DeviceArray
    #: Keeps the memory, so that no other tensor can come to have the same stamp.
    source: Tensor
    stamp: tuple[object, ...]
    #: A write through `.data` or numpy changes no stamp, so some of the values are kept too.
    places: Tensor
    sample: Tensor

    def is_of(self, tensor: Tensor) -> bool:
        return self.stamp == _stamp(tensor) and self.sample.equal(_bits(tensor, self.places))


class Weights:
    """One layer's parameters on a device. A copy or a pickle of it starts empty."""

    def __init__(self, device_id: int = 0) -> None:
        self.device_id = device_id
        self._uploads: dict[str, _Upload] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return (Weights, (self.device_id,))

    def forget(self) -> None:
        self._uploads.clear()

    def get(
        self, name: str, tensor: Tensor, upload: Callable[..., DeviceArray] = generic.upload
    ) -> DeviceArray:
        """Uploads `tensor`, unless the device has it already."""
        held = self._uploads.get(name)
        if held and held.handle.device == _qrt.device_name(self.device_id) and held.is_of(tensor):
            return held.handle

        count, source = tensor.numel(), tensor.detach()
        # An odd step, a little less than a row, meets the columns in turn.
        step = max(min(count // _SAMPLE, count // max(len(tensor), 1)) - 2, 0) | 1
        places = torch.arange(0, count, step, device="cpu")
        handle = upload(narrow(source, name), device_id=self.device_id)
        self._uploads[name] = _Upload(handle, source, _stamp(tensor), places, _bits(source, places))
        return handle


def narrow(tensor: Tensor, name: str) -> Array:
    """The nearest bfloat16 values."""
    if not tensor.is_floating_point():
        raise TypeError(f"{name} must be a tensor of real floating point, but is {tensor.dtype}")
    return dtype.static_cast(_qrt.as_array(tensor, name), dtype.bfloat16)


def _on_device(device: Callable[..., Array], x: Tensor, *parameters: Tensor | None) -> Tensor:
    return to_torch(dtype.static_cast(device(narrow(x, "input"), *parameters), x.dtype))


class _HostGradient(torch.autograd.Function):
    """The device has no backward pass, so PyTorch's own layer gives the gradients."""

    @staticmethod
    def forward(ctx: Any, device: Any, host: Any, *tensors: Any) -> Tensor:
        ctx.host = host
        ctx.save_for_backward(*tensors)
        return _on_device(device, *tensors)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        tensors, needed = ctx.saved_tensors, ctx.needs_input_grad[2:]
        with torch.enable_grad():
            # Views, so that a parameter that also made the input gets only this layer's share.
            tensors = [t if t is None else t.view_as(t) for t in tensors]
            # Under autocast, the input and the parameters differ in type.
            y = ctx.host(*(t if t is None else t.to(gradient.dtype) for t in tensors))
        wanted = [t for t, need in zip(tensors, needed, strict=True) if need]
        found = iter(torch.autograd.grad(y, wanted, gradient, create_graph=torch.is_grad_enabled()))
        return (None, None, *(next(found) if need else None for need in needed))


def run(
    device: Callable[..., Array], host: Callable[..., Tensor], x: Tensor, *parameters: Tensor | None
) -> Tensor:
    """`device(x in bfloat16, *parameters)` in the type of `x`, with the gradients of `host`."""
    if torch.jit.is_tracing():
        raise RuntimeError("a trace cannot record what the device does; trace the model as it was")
    if torch.is_grad_enabled():
        return _HostGradient.apply(device, host, x, *parameters)
    return _on_device(device, x, *parameters)
