# SPDX-License-Identifier: MIT
"""The settings that the loader and the benchmark share."""

from typing import Self

from qrt.qdp import _backend, _checks
from qrt.qdp._reading import Plan


class Builder:
    """Each setter checks its arguments, changes this object and returns it."""

    def __init__(self, device_id: int) -> None:
        self._plan = Plan(qubits=0, device_id=_checks.integer("device_id", device_id, 0))

    def qubits(self, n: int) -> Self:
        self._plan.qubits = _checks.qubits(n)
        return self

    def encoding(self, method: str) -> Self:
        self._plan.encoding = _checks.encoding(method)
        return self

    def batches(self, total: int | None, size: int = 64) -> Self:
        """At most `total` batches of `size` rows. None is a whole file, or 100 synthetic ones."""
        size = _checks.integer("batch_size", size, 1)
        if total is not None:
            total = _checks.integer("total_batches", total, 1)
        self._plan.total_batches, self._plan.batch_size = total, size
        return self

    def backend(self, name: str | _backend.Backend) -> Self:
        """As for QdpEngine."""
        self._plan.backend = _backend.parse(name)
        return self
