# SPDX-License-Identifier: MIT
"""Casts of 16M values. ml_dtypes checks each result."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch

from harness import Case, row
from qrt import dtype

COUNT = 1 << 24
SIZES: dict[str, Any] = {"odd": {"count": COUNT - 37}, "tenfold": {"count": 10 * COUNT}}


def values(count: int, t: Any = np.float32) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(count, np.float32).astype(t)


def cast(x: np.ndarray, to: Any, peers: dict[str, Callable[[], Any]]) -> Case:
    return Case(
        ours=lambda: dtype.static_cast(x, to),
        peers=peers,
        check=lambda got: np.testing.assert_array_equal(got.view("u1"), x.astype(to).view("u1")),
        bytes=x.size * (x.itemsize + to.itemsize),
    )


@row("float32 to bfloat16, 16M", target=1.0, **SIZES)
def to_bfloat16(count: int = COUNT) -> Case:
    x = values(count)
    t = torch.from_numpy(x)
    return cast(x, dtype.bfloat16, {"torch": lambda: t.to(torch.bfloat16)})


@row("bfloat16 to float32, 16M", target=1.0, **SIZES)
def from_bfloat16(count: int = COUNT) -> Case:
    x = values(count, ml_dtypes.bfloat16)
    t = torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
    return cast(x, dtype.float32, {"torch": lambda: t.to(torch.float32)})


@row("float32 to float8_e4m3fn, 16M", target=2, **SIZES)
def to_float8(count: int = COUNT) -> Case:
    x = values(count)
    t = torch.from_numpy(x)
    return cast(x, dtype.float8_e4m3fn, {"torch": lambda: t.to(torch.float8_e4m3fn)})


@row("float8_e4m3fn to float32, 16M", target=5, **SIZES)
def from_float8(count: int = COUNT) -> Case:
    x = values(count, ml_dtypes.float8_e4m3fn)
    table, codes = np.arange(256, dtype="u1").view(x.dtype).astype(np.float32), x.view("u1")
    peers = {"numpy table": lambda: table[codes], "numpy take": lambda: table.take(codes)}
    return cast(x, dtype.float32, peers)


@row("float32 to float4, 16M", target=20, **SIZES)
def to_float4(count: int = COUNT) -> Case:
    x = values(count)
    return cast(x, dtype.float4_e2m1fn, {"ml_dtypes": lambda: x.astype(ml_dtypes.float4_e2m1fn)})
