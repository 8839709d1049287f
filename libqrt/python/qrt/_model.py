# SPDX-License-Identifier: MIT
"""qrt.Model, and what it hands out."""

import os
import pickle
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from qrt import _qrt
from qrt._interop import Array, ArrayLike


@dataclass(frozen=True)
class Port:
    """An input or an output, as the file declares it."""

    name: str
    dtype: np.dtype[Any]
    #: An axis of any length has its name, or None. None for the whole if the file gives no shape.
    shape: tuple[int | str | None, ...] | None
    #: Whether it is a past or present tensor, which a state can hold.
    state: bool


@dataclass(frozen=True)
class Node:
    """What one node did in a run."""

    name: str
    #: The operator, and any that were fused into it.
    type: str
    #: "device", "host" or "both"; or, if it takes no time, "view" or "folded".
    place: str
    #: Why the host had a part.
    reason: str
    multiply_adds: int
    seconds: float


@dataclass(frozen=True, repr=False)
class Report:
    """Where a run's work was done. It prints as a table of the nodes that took time."""

    nodes: tuple[Node, ...]
    jobs: int
    multiply_adds: int
    device_multiply_adds: int
    seconds: float
    #: How many plans have been made since the model was loaded.
    plans: int

    @property
    def device_share(self) -> float:
        """The share of the multiply-adds that the device did, from 0 to 1; 0 if there are none."""
        return self.device_multiply_adds / max(self.multiply_adds, 1)

    def __repr__(self) -> str:
        rows = [("node", "type", "place", "multiply-adds", "ms", "reason")]
        rows += [
            (n.name, n.type, n.place, str(n.multiply_adds), f"{n.seconds * 1e3:.3f}", n.reason)
            for n in self.nodes
            if n.place not in ("view", "folded")
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        line = "  ".join(
            f"{{:{side}{width}}}" for side, width in zip("<<<>><", widths, strict=True)
        )
        total = (
            f"{self.device_share:.1%} of {self.multiply_adds} multiply-adds on the device, "
            f"in {self.jobs} job{'s' * (self.jobs != 1)}; {self.seconds * 1e3:.3f} ms"
        )
        return "\n".join([*(line.format(*row).rstrip() for row in rows), total])


class State:
    """The past and present tensors of one sequence. `Model.state` makes one."""

    def __init__(self, model: Any) -> None:
        self._handle = _qrt.model_state(model)
        self._lock = threading.Lock()


def _ports(model: Any, output: bool) -> tuple[Port, ...]:
    return tuple(
        Port(
            name,
            np.dtype(getattr(ml_dtypes, dtype, dtype)),
            None if axes is None else tuple(n if n >= 0 else label or None for n, label in axes),
            state,
        )
        for name, dtype, axes, state in _qrt.model_ports(model, output)
    )


@dataclass(frozen=True)
class _File:
    path: str
    #: None for both, unless it is a regular file.
    size: int | None = None
    changed: int | None = None

    @staticmethod
    def at(path: str | bytes) -> "_File":
        if not os.path.isfile(path):
            return _File(os.fsdecode(path))
        about = os.stat(path)
        whole = path if os.path.isabs(path) else os.path.join(os.getcwdb(), os.fsencode(path))
        return _File(os.fsdecode(whole), about.st_size, about.st_mtime_ns)


def _load_again(kind: type["Model"], path: str, size: int) -> "Model":
    """Another machine's copy of a file has its own time, so only the size is compared."""
    if (found := os.path.getsize(path)) != size:
        raise pickle.UnpicklingError(f"{path} has {found} bytes, but the model had {size}")
    return kind(path)


class Model:
    """A model from an ONNX file, given by its path or as its bytes, on the thread's device.

    Several threads may run one model at once. Each run follows its thread's `qrt.config` for
    rounding and the analog model. It pickles by its source, and is loaded again where it arrives.
    """

    def __init__(self, path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview):
        self._source: bytes | _File
        if isinstance(path_or_bytes, bytes | bytearray | memoryview):
            self._handle = _qrt.model_load(np.frombuffer(path_or_bytes, np.uint8))
            self._source = bytes(path_or_bytes)
        else:
            path = os.fsencode(path_or_bytes)
            self._handle = _qrt.model_load(path)
            self._source = _File.at(path)
        self._inputs = _ports(self._handle, False)
        self._outputs = _ports(self._handle, True)
        self._names = {port.name for port in self._inputs}

    def __reduce__(self) -> tuple[Any, ...]:
        source = self._source
        if isinstance(source, bytes):
            return (type(self), (source,))
        if source.size is None or _File.at(source.path) != source:
            raise pickle.PicklingError(
                f"a model pickles by its path, but {source.path} no longer holds what was loaded"
            )
        return (_load_again, (type(self), source.path, source.size))

    @property
    def inputs(self) -> tuple[Port, ...]:
        """Each input's `name`, `dtype` and `shape`, and whether a `state` can hold it."""
        return self._inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The same for each output."""
        return self._outputs

    def state(self) -> State:
        """An empty state, which holds a language model's past and present for one sequence."""
        return State(self._handle)

    def run(self, inputs: Mapping[str, ArrayLike], state: State | None = None) -> dict[str, Array]:
        """The outputs by name, in the file's types, for the inputs by name.

        An input may have any strides, and any float or integer width that holds its values. With a
        `state`, the past and present tensors are left out of both.
        """
        needed = [p.name for p in self._inputs if state is None or not p.state]
        if not isinstance(inputs, Mapping):
            raise TypeError(f"inputs must be a dict with the keys {needed}")
        for name in inputs:
            if name not in self._names:
                raise ValueError(f"the model has no input {name!r}; it takes {needed}")
        given = [inputs.get(port.name) for port in self._inputs]
        if state is None:
            results = _qrt.model_run(self._handle, given, None)
        elif isinstance(state, State):
            with state._lock:
                results = _qrt.model_run(self._handle, given, state._handle)
        else:
            raise TypeError(f"state must come from Model.state(), not be a {type(state).__name__}")
        return {p.name: y for p, y in zip(self._outputs, results, strict=True) if y is not None}

    def report(self) -> Report:
        """Describes the last run: its `nodes`, `jobs` and `device_share`. It prints as a table."""
        nodes, *totals = _qrt.model_report(self._handle)
        return Report(tuple(Node(*node) for node in nodes), *totals)
