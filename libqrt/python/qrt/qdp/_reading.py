# SPDX-License-Identifier: MIT
"""One pass of libqrt's loader over a source."""

import contextlib
import dataclasses
import os
import threading
import weakref
from typing import Any, Self

from qrt import _qrt, gpu
from qrt._interop import ArrayLike
from qrt.qdp import _backend, _checks, _files, _tables
from qrt.qdp._checks import QdpError, as_qdp_errors
from qrt.qdp._source import Choice, Columns, Source
from qrt.qdp._tensor import QdpTensor


@dataclasses.dataclass
class Plan:
    """What to read, and how to encode it. With no path and no Arrow object, rows are synthetic."""

    qubits: int
    encoding: str = "amplitude"
    precision: str = "float32"
    backend: str = "auto"
    device_id: int = 0
    batch_size: int = 64
    total_batches: int | None = None
    shard: tuple[int, int] = (0, 1)
    prefetch: int = 1
    path: str | None = None
    filesystem: Any = None
    arrow: Any = None
    columns: Columns = None
    label: str | None = None
    reject_nulls: bool = False
    seed: int = 0
    synthetic_type: str = "float64"
    #: Whether batches are states, and not the rows themselves.
    encode: bool = True
    #: The warnings that have been given. Copies of a plan share it.
    warned: set[str] = dataclasses.field(default_factory=set)

    @property
    def is_synthetic(self) -> bool:
        return self.path is None and self.arrow is None


def encode_array(data: ArrayLike, plan: Plan) -> QdpTensor:
    """The plan's backend must have been resolved."""
    how = plan.qubits, plan.encoding, _checks.complex_type(plan.precision)
    with as_qdp_errors():
        if plan.backend == "pytorch":
            from qrt.qdp import _reference

            states = _reference.encode(_qrt.as_array(data, "data"), *how)
        else:
            data = gpu._native(data, "data") if plan.backend in _backend.GPUS else data
            states = _qrt.qdp_encode(_backend.device(plan.backend, plan.device_id), data, *how)
    return QdpTensor(states, plan.backend)


def _open_source(plan: Plan, stack: contextlib.ExitStack) -> tuple[Source, str]:
    """The source, and its name."""
    choice = Choice(plan.columns, plan.label)
    if plan.label in (plan.columns or ()):
        raise QdpError(f"column {plan.label!r} cannot be both the label and a feature")
    if plan.path is not None:
        return _files.open_file(plan.path, plan.filesystem, choice, stack), plan.path
    if plan.arrow is not None:
        name = f"the {type(plan.arrow).__name__}"
        with as_qdp_errors(f"{name}: "):
            return _tables.open_object(plan.arrow, choice), name
    if plan.label is not None:
        raise QdpError("the synthetic data has no labels")
    return Source(None, choose=plan.columns), "the synthetic data"


class _Handle:
    """An open loader. The lock keeps one thread from closing it under another."""

    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule
        self._lock = threading.Lock()
        self._process = os.getpid()

    def next(self) -> Any:
        if os.getpid() != self._process:
            raise QdpError("this iterator belongs to the parent process; after fork, start another")
        with self._lock:
            return self._capsule and _qrt.qdp_next(self._capsule)

    def close(self) -> None:
        if os.getpid() == self._process:
            with self._lock:
                capsule, self._capsule = self._capsule, None
            _qrt.qdp_close(capsule)


class Batches:
    """An iterator of QdpTensors.

    `rows` is how many rows it will give in all, and `source_rows` how many a table holds. Each is
    None if it is not known.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan = dataclasses.replace(plan)
        self._dtype = _checks.complex_type(plan.precision)
        self._number = plan.shard[0]
        self._failure: QdpError | None = None
        self.backend = _backend.resolve(plan.backend, plan.device_id, plan.precision)

        with contextlib.ExitStack() as stack, as_qdp_errors():
            source, self.name = _open_source(plan, stack)
            options = (
                plan.encoding,
                self._dtype,
                plan.reject_nulls,
                self.backend == "pytorch" or not plan.encode,
                plan.batch_size,
                plan.total_batches or 0,
                *plan.shard,
                plan.prefetch,
                plan.synthetic_type,
                plan.seed,
                source.choose,
                os.fsencode(self.name),
            )
            device = _backend.device(self.backend, plan.device_id)
            capsule, rows = _qrt.qdp_open(device, source.handle, plan.qubits, options)
        self.rows = rows if rows >= 0 else None
        self.source_rows, self.columns, self.labels = source.rows, source.columns, source.labels
        self._warnings = source.warnings
        self._handle = _Handle(capsule)
        # This also runs at exit, while the loader's thread can still call into Python.
        self.close = weakref.finalize(self, self._handle.close)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> QdpTensor:
        if self._failure:
            raise self._failure
        with as_qdp_errors():
            batch = self._handle.next()
        if batch is None:
            self.close()
            raise StopIteration
        self._warn()
        if self.backend == "pytorch":
            batch = self._encode_with_torch(batch)
        return QdpTensor(batch, self.backend, self.columns)

    def count_rows(self) -> int:
        """Reads to the end, without a warning."""
        rows = 0
        with as_qdp_errors():
            while (batch := self._handle.next()) is not None:
                rows += len(batch)
                if self.labels:
                    self.labels.take(len(batch))
        return rows

    def _warn(self) -> None:
        for kind, text in self._warnings.copy().items():
            message = f"{self.name}: {text}"
            if message not in self._plan.warned and not (
                kind == "null" and self._plan.reject_nulls
            ):
                self._plan.warned.add(message)
                _checks.warn(message)

    def _encode_with_torch(self, rows: Any) -> Any:
        from qrt.qdp import _reference

        plan = self._plan
        first_row = self._number * plan.batch_size
        self._number += plan.shard[1]
        try:
            return _reference.encode(rows, plan.qubits, plan.encoding, self._dtype, first_row)
        except QdpError as error:
            self._failure = type(error)(f"{self.name}: {error}")
            raise self._failure from None
