# SPDX-License-Identifier: MIT
"""Uploaded weights that follow PyTorch's."""

import dataclasses
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.optimizer import Optimizer, register_optimizer_step_post_hook

from qrt import _qrt, dtype, generic
from qrt._interop import Array
from qrt.generic import DeviceArray

#: A tensor's sample has at least this many of its values, and one from each of its rows.
_SAMPLE = 1024
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

#: By a parameter's id, how many steps it has had. A fused optimiser changes no version.
steps: dict[int, int] = {}


def _count_step(optimizer: Optimizer, *_: object) -> None:
    if torch.compiler.is_compiling():  # the counts would make it compile each step anew
        return
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None:
                steps[id(parameter)] = steps.get(id(parameter), 0) + 1


register_optimizer_step_post_hook(_count_step)


def _whole(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base


def is_parameter(tensor: Tensor) -> bool:
    """Whether it is a parameter, or a view of one."""
    return isinstance(_whole(tensor), nn.Parameter)


def _stamp(tensor: Tensor) -> tuple[object, ...]:
    return (None if tensor.is_inference() else tensor._version, steps.get(id(_whole(tensor))))


def _bits(tensor: Tensor, places: Tensor) -> Tensor:
    return tensor.view(_INTEGERS[tensor.itemsize]).take(places)


@dataclasses.dataclass(frozen=True)
class _Upload:
    handle: DeviceArray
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
        #: By a tensor's memory, with which they go, and then by the view of it.
        self._uploads: weakref.WeakKeyDictionary[object, dict[object, _Upload]]
        self._uploads = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        return (Weights, (self.device_id,))

    def forget(self) -> None:
        self._uploads.clear()

    def get(
        self, name: str, tensor: Tensor, upload: Callable[..., DeviceArray] = generic.upload
    ) -> DeviceArray:
        """Uploads `tensor`, unless the device has it already. `name` is for messages."""
        memory = tensor.untyped_storage()
        views = self._uploads.setdefault(memory, {})
        view = (upload, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride())
        held = views.get(view)
        if held and held.handle.device == _qrt.device_name(self.device_id) and held.is_of(tensor):
            return held.handle

        # Slices of ever new lengths, as of a table of positions, must not pile up.
        kept = sum(torch.Size(other.handle.shape).numel() for other in list(views.values()))
        if kept * tensor.itemsize > 2 * memory.nbytes():
            views.clear()
        count, source = tensor.numel(), tensor.detach()
        # An odd step, a little less than a row, meets the columns in turn.
        step = max(min(count // _SAMPLE, count // max(len(tensor), 1)) - 2, 0) | 1
        places = torch.arange(0, count, step, device="cpu")
        handle = upload(narrow(source, name), device_id=self.device_id)
        views[view] = _Upload(handle, _stamp(tensor), places, _bits(source, places))
        return handle


def narrow(tensor: Tensor, name: str) -> Array:
    """The nearest bfloat16 values."""
    if not tensor.is_floating_point():
        raise TypeError(f"{name} must be a tensor of real floating point, but is {tensor.dtype}")
    return dtype.static_cast(_qrt.as_array(tensor, name), dtype.bfloat16)
