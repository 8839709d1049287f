# SPDX-License-Identifier: MIT
"""Batches of states from a file, a table or synthetic data."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sized
from typing import Any, Self

from qrt.qdp import _backend, _checks, _files, _training
from qrt.qdp._builder import Builder
from qrt.qdp._checks import QdpError, QdpTypeError
from qrt.qdp._reading import Plan
from qrt.qdp._training import Recipe, Scaling

MAX_SHARDS = 2**31 - 1
_SYNTHETIC_BATCHES = 100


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
        self._recipe = Recipe()
        # What a pass over the source has found, each with the settings that it depends on.
        self._fitted: tuple[Any, Scaling] | None = None
        self._counted: tuple[Any, int] | None = None
        self.qubits(num_qubits).batches(total_batches, batch_size)
        self.encoding(encoding_method).seed(seed)

    def source_synthetic(self, total_batches: int | None = None) -> Self:
        if total_batches is not None:
            self.batches(total_batches, self._plan.batch_size)
        self._sources.add("source_synthetic")
        return self

    def source_file(self, path: Any, streaming: bool = False, *, filesystem: Any = None) -> Self:
        """A file of arrays or a table, or a folder of Parquet files: local, s3:// or gs://.

        The formats are .npy, .npz, .pb, .pt, .csv, .tsv, .parquet, .arrow and .feather.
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
        self._plan.arrow, self._fitted = obj, None
        self._sources.add("source_arrow")
        return self

    def columns(self, names: str | Iterable[str]) -> Self:
        """The columns that hold the features, in order: one of lists, or any number of numbers."""
        self._plan.columns = _checks.columns(names)
        return self

    def label(self, name: str | int | None) -> Self:
        """The column that holds each row's label. Batches then come as (states, labels)."""
        self._plan.label = None if name is None else str(name)
        return self

    def shuffle(self, seed: int | None) -> Self:
        """Gives the rows in an order that depends only on `seed`. None restores the source's."""
        self._recipe.shuffle_seed = None if seed is None else _checks.integer("seed", seed, 0)
        return self

    def scale(self, kind: str | Scaling | None) -> Self:
        """Scales each feature: "standard" to mean 0 and deviation 1, or "minmax" to [0, 1].

        Those are fitted on this source. To scale as another loader does, pass its `scaling()`.
        """
        if not isinstance(kind, Scaling | None) and str(kind) not in _training.SCALINGS:
            raise QdpError(f"scale is {kind!r}; it must be standard, minmax, or a Scaling")
        self._recipe.scaling = kind
        return self

    def scaling(self) -> Scaling | None:
        """What `scale` has chosen. To fit it takes one pass over the whole source."""
        kind, plan = self._recipe.scaling, self._checked_plan()
        if not isinstance(kind, str):
            return kind
        if hasattr(plan.arrow, "read_next_batch"):
            raise QdpError("a reader lasts for one pass, so pass a Scaling that is already fitted")
        synthetic = plan.is_synthetic and (plan.seed, plan.total_batches, plan.batch_size)
        key = kind, self._source_key(), synthetic and (synthetic, plan.qubits, plan.encoding)
        if not self._fitted or self._fitted[0] != key:
            self._fitted = key, _training.fit(plan, kind)
        return self._fitted[1]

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

        return Dataset(self._checked_plan(), self._fitted_recipe())

    def _checked_plan(self) -> Plan:
        if len(self._sources) > 1:
            raise QdpError(f"a loader has one source, not {' and '.join(sorted(self._sources))}")
        return dataclasses.replace(self._plan)

    def _fitted_recipe(self) -> Recipe:
        return dataclasses.replace(self._recipe, scaling=self.scaling())

    def _source_key(self) -> Any:
        """It changes when the source's rows may have."""
        plan = self._plan
        info = os.stat(plan.path) if plan.path and os.path.isfile(plan.path) else None
        return plan.path, info and (info.st_size, info.st_mtime_ns), plan.columns, plan.label

    def _count_rows(self, plan: Plan) -> int:
        if isinstance(plan.arrow, Sized):
            return len(plan.arrow)
        if plan.path is None or not _files.is_cheap_to_count(plan.path, plan.filesystem):
            raise QdpError("this source does not tell its length")
        key = self._source_key()
        if not self._counted or self._counted[0] != key or not os.path.isfile(plan.path):
            batches = _training.read_features(dataclasses.replace(plan, prefetch=0))
            self._counted = key, batches.source_rows or batches.rows or batches.count_rows()
        return self._counted[1]

    def __len__(self) -> int:
        """The batches in one pass. To count a CSV or Arrow file's rows takes a pass over it."""
        try:
            plan = self._checked_plan()
            total = plan.total_batches or _SYNTHETIC_BATCHES
            if not plan.is_synthetic:
                total = -(-self._count_rows(plan) // plan.batch_size)
        except QdpError as error:
            # list() asks for the length first, and goes on to iterate only after a TypeError.
            raise QdpTypeError(f"the loader has no len(): {error}") from None
        return len(range(plan.shard[0], min(total, plan.total_batches or total), plan.shard[1]))

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        plan = self._checked_plan()
        batches = _training.iterate(plan, self._fitted_recipe())
        is_torch = _backend.resolve(plan.backend, plan.device_id, plan.precision) == "pytorch"
        return map(_training.to_torch, batches) if is_torch else batches
