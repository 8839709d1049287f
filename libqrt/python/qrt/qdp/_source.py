# SPDX-License-Identifier: MIT
"""What every reader of files and tables is asked, and what it gives back."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from qrt._interop import Array

Columns = tuple[str, ...] | None


@dataclasses.dataclass(frozen=True)
class Choice:
    """The columns that hold the features and the label. None is all features, and no label."""

    columns: Columns = None
    label: str | None = None


class RowQueue:
    """Rows go in as arrays of any length, and come out as arrays of another."""

    def __init__(self) -> None:
        self._pieces: collections.deque[Array] = collections.deque()
        # One thread may put while another takes, so each has a count of its own.
        self._put = self._taken = 0

    def __len__(self) -> int:
        return self._put - self._taken

    def put(self, rows: Array) -> None:
        self._pieces.append(rows)
        self._put += len(rows)

    def take(self, count: int) -> Array:
        self._taken += count
        taken = []
        while count:
            piece = self._pieces.popleft()
            if len(piece) > count:
                self._pieces.appendleft(piece[count:])
            taken.append(piece[:count])
            count -= len(taken[-1])
        return np.concatenate(taken)


@dataclasses.dataclass
class Source:
    #: What `_qrt.qdp_open` reads: None, a path as bytes, an Arrow stream's capsule, or a tensor.
    handle: Any
    #: The columns that libqrt has yet to choose.
    choose: Columns = None
    #: The names of the features, and the number of rows, where the reader knows them.
    columns: Columns = None
    rows: int | None = None
    #: A row's label is here by the time that libqrt has the row.
    labels: RowQueue = dataclasses.field(default_factory=RowQueue)
    #: Warnings by their kind. The loader's thread adds them, and the caller's thread gives them.
    warnings: dict[str, str] = dataclasses.field(default_factory=dict)


def listing(names: Iterable[str], most: int = 20) -> str:
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if quoted[most:] else "")


def find(names: Sequence[str], name: str, what: str = "column") -> int:
    if names.count(name) != 1:
        how_many = "more than one" if name in names else "no"
        raise ValueError(f"{how_many} {what} is called {name!r}. The {what}s are {listing(names)}")
    return names.index(name)
