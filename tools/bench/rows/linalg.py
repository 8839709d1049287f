# SPDX-License-Identifier: MIT
"""Structured products and contractions. numpy checks each result, in double precision."""

import functools
from typing import Any

import numpy as np
import torch
from scipy.linalg import blas

from harness import Case, row
from qrt import linalg, tensor

CHAIN = "ijkl,klmn,mnpq->ijpq"
SIZES: dict[str, Any] = {"odd": {"size": 1021}, "tenfold": {"size": 2208}}
LOWER = [linalg.GeneralMatrixQualifier.create(), linalg.TriangularMatrixQualifier.create()]


def assert_close(got: Any, want: Any) -> None:
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want).max())


def matrices(size: int) -> Any:
    return np.random.default_rng(0).standard_normal((2, size, size), np.float32)


@row("triangular 1024, float32", target=0.95, **SIZES)
def triangular(size: int = 1024) -> Case:
    a, b = matrices(size)
    return Case(
        ours=lambda: linalg.matmul(a, b, qualifiers=LOWER),
        # As the transposed product, so that scipy has nothing to reorder.
        peers={"scipy strmm": lambda: blas.strmm(1.0, b.T, a.T)},
        check=lambda got: assert_close(got, a.astype(float) @ np.tril(b)),
        flops=size**3,
    )


@row("triangular 1024, float32 on the NPU", **SIZES)
def triangular_on_npu(size: int = 1024) -> Case:
    a, b = matrices(size)
    npu = linalg.ExecutionNPU()
    return Case(
        ours=lambda: linalg.matmul(a, b, qualifiers=LOWER, execution=npu),
        peers={"our dense": lambda: linalg.matmul(a, b, execution=npu)},
        check=lambda got: assert_close(got, a.astype(float) @ np.tril(b)),
        flops=size**3,
    )


@row("20,000 products of 8×8, float32", 2, {"count": 20_001, "size": 9}, {"count": 200_000})
def small_products(count: int = 20_000, size: int = 8) -> Case:
    a, b = np.random.default_rng(0).standard_normal((2, count, size, size), np.float32)
    return Case(
        ours=lambda: linalg.matmul(a, b),
        peers={"numpy": lambda: a @ b},
        check=lambda got: assert_close(got, a.astype(float) @ b),
        bytes=3 * a.nbytes,
    )


def contraction(extent: int = 24) -> Case:
    parts = np.random.default_rng(0).standard_normal((3, *[extent] * 4, 2), np.float32)
    a, b, c = parts.view(np.complex64)[..., 0]
    tensors = [torch.from_numpy(x) for x in (a, b, c)]
    # Finding the order takes numpy longer than the small contraction does.
    path = np.einsum_path(CHAIN, a, b, c, optimize="optimal")[0]
    return Case(
        ours=lambda: tensor.ternary_contraction(CHAIN, a, b, c),
        peers={
            "torch": lambda: torch.einsum(CHAIN, *tensors),
            "numpy": lambda: np.einsum(CHAIN, a, b, c, optimize=path),
        },
        check=lambda got: assert_close(got, np.tensordot(np.tensordot(a.astype(complex), b), c)),
        flops=2 * 8 * extent**6,
    )


for extent, target, odd, tenfold in ((8, 1.2, 9, 12), (24, 0.95, 23, 35)):
    register = row(f"{CHAIN}, complex64, {extent}", target, {"extent": odd}, {"extent": tenfold})
    register(functools.partial(contraction, extent=extent))
