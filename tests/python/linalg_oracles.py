# SPDX-License-Identifier: MIT
"""Operands in awkward layouts, and the dense matrices that qualifiers stand for, from numpy."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest

from qrt import linalg
from qrt.linalg import (
    DiagType,
    ExecutionCPU,
    ExecutionCUDA,
    ExecutionNPU,
    ExecutionOpenCL,
    FillMode,
)
from support import GPU_BACKEND, GPU_NUMBER, needs_gpu

DTYPES = [np.dtype(t) for t in (ml_dtypes.bfloat16, "f4", "f8", "c8", "c16")]
LAYOUTS = ("rows", "columns", "padded", "sparse", "reversed")
SPACES = ("cpu", "npu", pytest.param("gpu", marks=needs_gpu))


def execution(space, dtype):
    if space == "cpu":
        return ExecutionCPU()
    if space == "gpu":
        return (ExecutionCUDA if GPU_BACKEND == "cuda" else ExecutionOpenCL)(GPU_NUMBER)
    return ExecutionNPU(compute_type="bf16x3" if dtype.name in ("float64", "complex128") else None)


def wide(x):
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64)


def values(rng, shape, dtype):
    x = rng.uniform(-1, 1, shape)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * rng.uniform(-1, 1, shape)
    return np.asarray(x).astype(dtype)


def laid_out(x, layout):
    """The same values in other memory, whose gaps hold NaN."""
    if layout == "rows" or not x.ndim:
        return x.copy()
    if layout == "columns":
        return x.copy("F")
    if layout == "reversed":
        return np.flip(np.flip(x).copy())
    step = 2 if layout == "sparse" else 1
    room = np.full([n * step + 3 for n in x.shape], np.nan, x.dtype)
    view = room[tuple(slice(1, 1 + n * step, step) for n in x.shape)]
    view[...] = x
    return view


def assert_close(got, want, dtype, space="cpu", scale=0.0, roundings=1):
    """Within the documented share of the largest result, or of `scale` if sums may cancel."""
    assert (got.dtype, got.shape) == (dtype, want.shape)
    if dtype == ml_dtypes.bfloat16:
        share = roundings * 2.0**-8
    else:
        share = 1e-13 if space != "npu" and dtype.name in ("float64", "complex128") else 1e-5
    error = np.abs(wide(got) - want).max(initial=0)
    assert error <= share * max(np.abs(want).max(initial=0), scale)


@dataclasses.dataclass(frozen=True)
class Form:
    kind: str
    conjugate: bool = False
    upper: bool = False
    unit: bool = False

    @property
    def record(self):
        uplo = FillMode.UPPER if self.upper else FillMode.LOWER
        diag = DiagType.UNIT if self.unit else DiagType.NON_UNIT
        more = {"Symmetric": [uplo], "Hermitian": [uplo], "Triangular": [uplo, diag]}
        maker = getattr(linalg, f"{self.kind}MatrixQualifier")
        return maker.create(self.conjugate, *more.get(self.kind, []))

    def draw(self, rng, shape, dtype):
        """A stored operand with NaN wherever it must not be read, and the matrix that it means."""
        stored = values(rng, shape[-1:] if self.kind == "Diagonal" else shape, dtype)
        dense = wide(stored)
        if self.kind == "Diagonal":
            dense = np.diag(dense)
        elif self.kind != "General":
            eye = np.eye(shape[-1], dtype=bool)
            lower = np.tri(shape[-1], k=-1, dtype=bool)
            used = lower.T if self.upper else lower
            strict, diagonal = dense * used, dense * eye
            mirror = strict.swapaxes(-1, -2)
            dense = {
                "Symmetric": strict + diagonal + mirror,
                "Hermitian": strict + diagonal.real + mirror.conj(),
                "Triangular": strict + (eye if self.unit else diagonal),
            }[self.kind]
            stored[..., used.T | (eye & self.unit)] = np.nan
            if self.kind == "Hermitian" and stored.dtype.kind == "c":
                stored.imag[..., eye] = np.nan
        return stored, dense.conj() if self.conjugate else dense


def forms(conjugates=(False, True)):
    shapes = [("General",), ("Diagonal",)]
    for upper in (False, True):
        shapes += [(kind, upper) for kind in ("Symmetric", "Hermitian", "Triangular")]
        shapes.append(("Triangular", upper, True))
    return [Form(kind, conjugate, *rest) for kind, *rest in shapes for conjugate in conjugates]
