# SPDX-License-Identifier: MIT
"""One pass of libqrt's loader over a source."""

import contextlib
import dataclasses
import os
import threading
import weakref
from typing import Any, Self

from qrt import _qrt
from qrt.qdp import _backend, _checks, _files
from qrt.qdp._checks import QdpError, as_qdp_errors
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
    columns: _files.Columns = None
    reject_nulls: bool = False
    seed: int = 0
    synthetic_type: str = "float64"


def _open_source(plan: Plan, stack: contextlib.ExitStack) -> tuple[Any, str]:
    """A source for `_qrt.qdp_open`, and its name."""
    if plan.path is not None:
        return _files.open_file(plan.path, plan.filesystem, plan.columns, stack), plan.path
    if plan.arrow is None:
        return None, "the synthetic data"
    table = plan.arrow
    if not hasattr(table, "__arrow_c_stream__"):
        pyarrow = _checks.need("pyarrow", "arrow", "reading a single Arrow array")
        table = pyarrow.chunked_array([pyarrow.array(table)])
    return table.__arrow_c_stream__(), f"the {type(plan.arrow).__name__}"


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
    """An iterator of QdpTensors. `rows` is how many there will be in all, if that is known."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan = dataclasses.replace(plan)
        self._dtype = _checks.complex_type(plan.precision)
        self._number = plan.shard[0]
        self._failure: QdpError | None = None
        self.backend = _backend.resolve(plan.backend, plan.device_id, plan.precision)

        with contextlib.ExitStack() as stack, as_qdp_errors():
            source, self._name = _open_source(plan, stack)
            options = (
                plan.encoding,
                self._dtype,
                plan.reject_nulls,
                self.backend == "pytorch",
                plan.batch_size,
                plan.total_batches or 0,
                *plan.shard,
                plan.prefetch,
                plan.synthetic_type,
                plan.seed,
                plan.columns,
                os.fsencode(self._name),
            )
            device = _backend.device(self.backend, plan.device_id)
            capsule, rows = _qrt.qdp_open(device, source, plan.qubits, options)
        self.rows = rows if rows >= 0 else None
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
        if self.backend == "pytorch":
            batch = self._encode_with_torch(batch)
        return QdpTensor(batch, self.backend)

    def _encode_with_torch(self, rows: Any) -> Any:
        from qrt.qdp import _reference

        plan = self._plan
        first_row = self._number * plan.batch_size
        self._number += plan.shard[1]
        try:
            return _reference.encode(rows, plan.qubits, plan.encoding, self._dtype, first_row)
        except QdpError as error:
            self._failure = type(error)(f"{self._name}: {error}")
            raise self._failure from None
