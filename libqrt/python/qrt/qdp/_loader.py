# SPDX-License-Identifier: MIT
"""Batches of states from a file, a table or synthetic data."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, Self

from qrt.qdp import _checks, _files
from qrt.qdp._builder import Builder
from qrt.qdp._checks import QdpError, QdpTypeError
from qrt.qdp._reading import Batches, Plan
from qrt.qdp._tensor import QdpTensor

MAX_SHARDS = 2**31 - 1


class QuantumDataLoader(Builder):
    """Iterates over batches of states, encoding the next while the caller uses this one.

    Batches are QdpTensors, or torch tensors from the "pytorch" backend. Rows come in order, the
    last batch may be short, and each iteration starts over. With no source chosen the rows are
    synthetic.
    """

    def __init__(
        self,
        device_id: int = 0,
        num_qubits: int = 16,
        batch_size: int = 64,
        total_batches: int | None = None,
        encoding_method: str = "amplitude",
        seed: int | None = None,
    ) -> None:
        super().__init__(device_id)
        self._sources: set[str] = set()
        self.qubits(num_qubits).batches(total_batches, batch_size)
        self.encoding(encoding_method).seed(seed)

    def source_synthetic(self, total_batches: int | None = None) -> Self:
        if total_batches is not None:
            self.batches(total_batches, self._plan.batch_size)
        self._sources.add("source_synthetic")
        return self

    def source_file(self, path: Any, streaming: bool = False, *, filesystem: Any = None) -> Self:
        """A .npy, .pb, .parquet, .arrow, .feather, .ipc, .pt or .pth file: local, s3:// or gs://.

        Every file is streamed, so `streaming` changes nothing. `filesystem` is a pyarrow file
        system to read the path through, in place of the one that its scheme implies.
        """
        self._plan.path, self._plan.filesystem = _files.check_path(path), filesystem
        self._sources.add("source_file")
        return self

    def source_arrow(self, obj: Any) -> Self:
        """Anything that offers Arrow data, such as a pyarrow, pandas or polars table."""
        if not hasattr(obj, "__arrow_c_stream__") and not hasattr(obj, "__arrow_c_array__"):
            raise QdpTypeError(
                f"source_arrow takes an object with __arrow_c_stream__, not {type(obj).__name__}"
            )
        self._plan.arrow = obj
        self._sources.add("source_arrow")
        return self

    def columns(self, names: str | Iterable[str]) -> Self:
        """The columns that hold the features, in order: one of lists, or any number of numbers."""
        chosen = (names,) if isinstance(names, str) else tuple(map(str, names))
        if not chosen:
            raise QdpError("columns needs at least one name")
        self._plan.columns = chosen
        return self

    def seed(self, s: int | None = None) -> Self:
        """Where the synthetic rows start."""
        self._plan.seed = 0 if s is None else _checks.integer("seed", s, 0, 2**64 - 1)
        return self

    def dtype(self, t: Any) -> Self:
        """The precision: "float32" for complex64 states, or "float64" for complex128."""
        self._plan.precision = _checks.precision("dtype", t)
        return self

    def null_handling(self, policy: str) -> Self:
        """Either "fill_zero", which makes a null value 0 and a null row zeros, or "reject"."""
        if policy not in ("fill_zero", "reject"):
            raise QdpError(f"null_handling is {policy!r}; it must be fill_zero or reject")
        self._plan.reject_nulls = policy == "reject"
        return self

    def shard(self, index: int, count: int) -> Self:
        """Keeps batch `index`, and every `count`-th after it."""
        count = _checks.integer("the shard count", count, 1, MAX_SHARDS)
        self._plan.shard = (_checks.integer("the shard index", index, 0, count - 1), count)
        return self

    def as_torch_dataset(self) -> Any:
        """An IterableDataset of whole batches, for `DataLoader(dataset, batch_size=None)`.

        It has the loader's settings as they are now. Workers share this shard's batches.
        """
        _checks.need("torch", "torch", "as_torch_dataset()")
        from qrt.qdp._dataset import Dataset

        return Dataset(self._checked_plan())

    def _checked_plan(self) -> Plan:
        if len(self._sources) > 1:
            raise QdpError(f"a loader has one source, not {' and '.join(sorted(self._sources))}")
        return dataclasses.replace(self._plan)

    def __iter__(self) -> Iterator[Any]:
        batches = Batches(self._checked_plan())
        return map(QdpTensor.to_torch, batches) if batches.backend == "pytorch" else batches
