# SPDX-License-Identifier: MIT
"""A part of a compiled graph as one of libqrt's models, which follows PyTorch's weights."""

import dataclasses
import itertools
import operator
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from qrt import _qrt
from qrt._interop import Array
from qrt.torch._device import steps

_version = operator.attrgetter("_version")


@dataclasses.dataclass(frozen=True)
class _Loaded:
    model: Any
    #: A tensor that was made in inference mode has no version, and is slow to say so.
    versioned: list[bool]
    stamp: object
    #: Their callbacks drop this entry, so a model lasts no longer than its weights.
    watchers: list[weakref.ref[Tensor]]


def _reach(tensor: Tensor) -> int:
    """The bytes from its first element to the end of its last."""
    last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize if tensor.numel() else 0


class Group:
    """Is called with its inputs, and then its weights.

    torch.compile uses one graph for every instance of a class, whatever its weights. So there is a
    loaded model for each set of weights, which is loaded again when they change.
    """

    __name__ = "qrt_group"

    def __init__(self, file: bytes, weights: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        """`weights` and `outputs` stand for the real ones, whose layout they have."""
        self._file, self._sizes = file, [_reach(weight) for weight in weights]
        self._orders = [None if y.is_contiguous() else list(y.dim_order()) for y in outputs]
        self._loaded: dict[tuple[int, ...], _Loaded] = {}

    def __call__(self, inputs: list[Any], weights: list[Tensor]) -> list[Tensor]:
        arrays = _qrt.model_run(self._model(weights), inputs, None)
        return list(map(as_tensor, arrays, self._orders))

    def _stamp(self, weights: list[Tensor], key: tuple[int, ...], versioned: list[bool]) -> object:
        addresses = list(map(Tensor.data_ptr, weights))
        versions = list(map(_version, itertools.compress(weights, versioned)))
        counts = list(map(steps.get, key))
        # A write through `.data` or numpy changes no version, so some of the values count too.
        sample = _qrt.sample_memory(addresses, self._sizes)
        return _qrt.device_name(0), addresses, versions, counts, sample

    def _model(self, weights: list[Tensor]) -> Any:
        key, loaded = tuple(map(id, weights)), self._loaded
        held = loaded.get(key)
        if held is None or held.stamp != self._stamp(weights, key, held.versioned):
            held = None
            loaded.pop(key, None)
            versioned = [not weight.is_inference() for weight in weights]
            stamp = self._stamp(weights, key, versioned)
            watchers = [weakref.ref(weight, lambda _: loaded.pop(key, None)) for weight in weights]
            held = _Loaded(_qrt.model_load_bound(self._file, weights), versioned, stamp, watchers)
            loaded[key] = held
        return held.model


def as_tensor(array: Array, order: list[int] | None = None) -> Tensor:
    """With its axes in the order in memory that PyTorch expects, on which a later view may rely."""
    owner: Any = array.base
    dense = torch.from_dlpack(owner.__dlpack__())
    if order is None:
        return dense
    return torch.empty_permuted(dense.shape, order, dtype=dense.dtype, device="cpu").copy_(dense)
