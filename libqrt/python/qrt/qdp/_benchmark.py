# SPDX-License-Identifier: MIT
"""Times the loader on synthetic rows."""

import dataclasses
import time
from typing import Self

from qrt.qdp import _backend, _checks
from qrt.qdp._builder import Builder
from qrt.qdp._reading import Batches

_MAX_PREFETCH = 64


@dataclasses.dataclass(frozen=True)
class ThroughputResult:
    duration_sec: float
    vectors_per_sec: float


@dataclasses.dataclass(frozen=True)
class LatencyResult:
    duration_sec: float
    latency_ms_per_vector: float


class QdpBenchmark(Builder):
    """Times making, checking and encoding the same rows, whichever the backend.

    `qubits` and `batches` must be set.
    """

    def __init__(self, device_id: int = 0) -> None:
        super().__init__(device_id)
        self._warmup = 0

    def warmup(self, n: int) -> Self:
        """Batches to encode before the clock starts."""
        self._warmup = _checks.integer("warmup", n, 0)
        return self

    def prefetch(self, n: int) -> Self:
        """Batches to prepare ahead: 1 by default, or 0 to use no thread for it."""
        self._plan.prefetch = _checks.integer("prefetch", n, 0, _MAX_PREFETCH)
        return self

    def dtype(self, t: str) -> Self:
        """The type of the input: "f64", the default, or "f32". The states are complex64."""
        self._plan.synthetic_type = _checks.precision("dtype", t)
        return self

    def _encode(self, batches: int) -> int:
        plan = dataclasses.replace(self._plan, total_batches=batches)
        return sum(batch.shape[0] for batch in Batches(plan))

    def _run(self) -> tuple[float, int]:
        if not self._plan.qubits or not self._plan.total_batches:
            raise _checks.QdpError("set qubits and batches first, with .qubits() and .batches()")
        # Opening a device or importing torch is no part of the work.
        _backend.resolve(self._plan.backend, self._plan.device_id, self._plan.precision)
        if self._warmup:
            self._encode(self._warmup)
        start = time.perf_counter()
        vectors = self._encode(self._plan.total_batches)
        return time.perf_counter() - start, vectors

    def run_throughput(self) -> ThroughputResult:
        seconds, vectors = self._run()
        return ThroughputResult(seconds, vectors / seconds)

    def run_latency(self) -> LatencyResult:
        seconds, vectors = self._run()
        return LatencyResult(seconds, 1000 * seconds / vectors)
