# SPDX-License-Identifier: MIT
"""Matrix products, on the host, the NPU or a GPU.

A qualifier says which matrix an operand stands for: its conjugate, say, or one triangle of it.
The operands share one dtype: bfloat16, float32, float64, complex64 or complex128.
"""

import enum
from typing import Any

import numpy as np

from qrt import _products
from qrt._interop import ArrayLike
from qrt._products import ExecutionCPU, ExecutionCUDA, ExecutionNPU, ExecutionOpenCL, PlanInfo

__all__ = [
    "DiagType",
    "DiagonalMatrixQualifier",
    "ExecutionCPU",
    "ExecutionCUDA",
    "ExecutionNPU",
    "ExecutionOpenCL",
    "FillMode",
    "GeneralMatrixQualifier",
    "HermitianMatrixQualifier",
    "Matmul",
    "PlanInfo",
    "SymmetricMatrixQualifier",
    "TriangularMatrixQualifier",
    "matmul",
    "matrix_qualifiers_dtype",
]


class FillMode(enum.IntEnum):
    """The triangle that is stored. The other is never used."""

    LOWER = 0
    UPPER = 1


class DiagType(enum.IntEnum):
    """Whether a triangular matrix's diagonal is stored, or is all ones."""

    NON_UNIT = 0
    UNIT = 1


#: The dtype of a qualifier. A record of zeros means the matrix as it is stored.
matrix_qualifiers_dtype = np.dtype(
    [("structure", np.uint8), ("conjugate", np.bool_), ("uplo", np.uint8), ("diag", np.uint8)]
)

_GENERAL, _SYMMETRIC, _HERMITIAN, _TRIANGULAR, _DIAGONAL = range(5)


def _record(
    structure: int,
    conjugate: bool,
    uplo: FillMode = FillMode.LOWER,
    diag: DiagType = DiagType.NON_UNIT,
) -> np.void:
    # These pass for one another as numbers, so a misplaced one would change the matrix unnoticed.
    for name, value, kind in (("uplo", uplo, FillMode), ("diag", diag, DiagType)):
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be a {kind.__name__}, not {value!r}")
    if not isinstance(conjugate, bool | np.bool_):
        raise TypeError(f"conjugate must be True or False, not {conjugate!r}")
    record: np.void = np.array([(structure, conjugate, uplo, diag)], matrix_qualifiers_dtype)[0]
    return record


class GeneralMatrixQualifier:
    """The matrix as it is stored."""

    @staticmethod
    def create(conjugate: bool = False) -> np.void:
        return _record(_GENERAL, conjugate)


class SymmetricMatrixQualifier:
    """The stored triangle, mirrored."""

    @staticmethod
    def create(conjugate: bool = False, uplo: FillMode = FillMode.LOWER) -> np.void:
        return _record(_SYMMETRIC, conjugate, uplo)


class HermitianMatrixQualifier:
    """The stored triangle, mirrored and conjugated, with the real part of its diagonal."""

    @staticmethod
    def create(conjugate: bool = False, uplo: FillMode = FillMode.LOWER) -> np.void:
        return _record(_HERMITIAN, conjugate, uplo)


class TriangularMatrixQualifier:
    """The stored triangle, with zeros in the other."""

    @staticmethod
    def create(
        conjugate: bool = False, uplo: FillMode = FillMode.LOWER, diag: DiagType = DiagType.NON_UNIT
    ) -> np.void:
        return _record(_TRIANGULAR, conjugate, uplo, diag)


class DiagonalMatrixQualifier:
    """A vector that stands for its diagonal matrix."""

    @staticmethod
    def create(conjugate: bool = False) -> np.void:
        return _record(_DIAGONAL, conjugate)


def _read(record: Any) -> _products.Qualifier:
    if getattr(record, "dtype", None) != matrix_qualifiers_dtype or record.ndim:
        raise TypeError(f"each qualifier must come from a qualifier's create(), unlike {record!r}")
    structure, conjugate, uplo, diag = record.item()
    flags = conjugate * _products.CONJUGATE
    return structure, flags | FillMode(uplo) * _products.UPPER | DiagType(diag) * _products.UNIT


def _qualifiers(qualifiers: Any, operands: _products.Operands) -> _products.Qualifiers:
    if qualifiers is None:
        return None
    return (*map(_read, _products.one_for_each(qualifiers, operands)), _products.PLAIN)[:3]


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike | None = None,
    *,
    alpha: complex | None = None,
    beta: complex | None = None,
    qualifiers: Any = None,
    execution: _products.Execution = None,
    out: ArrayLike | None = None,
) -> Any:
    """`alpha * a @ b + beta * c`, with numpy's rules for vectors and batches.

    `c` needs `beta`, and is not read if that is 0. `qualifiers` is a list or an array with a
    record for each operand. By default it runs on the GPU that an operand is on. Otherwise
    bfloat16 runs on the NPU, and the other types on the host.
    The result is `out`, which may overlap the operands, or else a new tensor of their kind.
    """
    operands = (a, b, c)
    return _products.run(
        None, operands, _qualifiers(qualifiers, operands), execution, alpha, beta, out
    )


class Matmul(_products.Planned):
    """`matmul`, to be run many times. Use it in a `with` block, or call `free`."""

    def __init__(
        self,
        a: ArrayLike,
        b: ArrayLike,
        c: ArrayLike | None = None,
        *,
        alpha: complex | None = None,
        beta: complex | None = None,
        qualifiers: Any = None,
        execution: _products.Execution = None,
        out: ArrayLike | None = None,
    ) -> None:
        operands = (a, b, c)
        super().__init__(
            None, operands, _qualifiers(qualifiers, operands), execution, alpha, beta, out
        )

    def reset_operands(
        self,
        a: ArrayLike | None = None,
        b: ArrayLike | None = None,
        c: ArrayLike | None = None,
        *,
        out: ArrayLike | None = None,
    ) -> None:
        """Replaces the operands that are given, by others of the same shape and dtype."""
        self._reset((a, b, c), out)
