# SPDX-License-Identifier: MIT
"""Contractions of two or three tensors, from einsum expressions, on the host, the NPU or a GPU.

The operands share one dtype: bfloat16, float32, float64, complex64 or complex128.
"""

import enum
from typing import Any

import numpy as np

from qrt import _products
from qrt._interop import ArrayLike
from qrt._products import ExecutionCPU, ExecutionCUDA, ExecutionNPU, ExecutionOpenCL, PlanInfo

__all__ = [
    "BinaryContraction",
    "ExecutionCPU",
    "ExecutionCUDA",
    "ExecutionNPU",
    "ExecutionOpenCL",
    "Operator",
    "PlanInfo",
    "TernaryContraction",
    "binary_contraction",
    "tensor_qualifiers_dtype",
    "ternary_contraction",
]


class Operator(enum.IntEnum):
    """What is done to each element of an operand as it is read."""

    OP_IDENTITY = 0
    OP_CONJ = 1


#: The dtype of an array of operators.
tensor_qualifiers_dtype = np.dtype(np.int32)


def _read(operator: Any) -> _products.Qualifier:
    if not isinstance(operator, int | np.integer):
        raise TypeError(f"each qualifier must be an Operator, unlike {operator!r}")
    return 0, _products.CONJUGATE if Operator(int(operator)) is Operator.OP_CONJ else 0


def _problem(
    expr: str, operands: _products.Operands, qualifiers: Any
) -> tuple[str, _products.Operands, _products.Qualifiers]:
    if not isinstance(expr, str):
        raise TypeError(f"expr must be a str, not {type(expr).__name__}")
    if qualifiers is None:
        return expr, operands, None
    read = map(_read, _products.one_for_each(qualifiers, operands))
    return expr, operands, (*read, _products.PLAIN)[: len(operands)]


def binary_contraction(
    expr: str,
    a: ArrayLike,
    b: ArrayLike,
    *,
    c: ArrayLike | None = None,
    alpha: complex = 1.0,
    beta: complex | None = None,
    out: ArrayLike | None = None,
    qualifiers: Any = None,
    execution: _products.Execution = None,
) -> Any:
    """`alpha * numpy.einsum(expr, a, b) + beta * c`.

    `c` and `beta` come together. `qualifiers` is a list or an array with an `Operator` for each of
    a, b and c. By default it runs on the GPU that an operand is on. Otherwise bfloat16 runs on the
    NPU, and the other types on the host. The result is `out`, which may overlap the operands,
    or else a new tensor of their kind.
    """
    return _products.run(*_problem(expr, (a, b, c), qualifiers), execution, alpha, beta, out)


def ternary_contraction(
    expr: str,
    a: ArrayLike,
    b: ArrayLike,
    c: ArrayLike,
    *,
    d: ArrayLike | None = None,
    alpha: complex = 1.0,
    beta: complex | None = None,
    out: ArrayLike | None = None,
    qualifiers: Any = None,
    execution: _products.Execution = None,
) -> Any:
    """`alpha * numpy.einsum(expr, a, b, c) + beta * d`, in the cheapest of its three orders.

    The rest is as in `binary_contraction`.
    """
    return _products.run(*_problem(expr, (a, b, c, d), qualifiers), execution, alpha, beta, out)


class BinaryContraction(_products.Planned):
    """`binary_contraction`, to be run many times. Use it in a `with` block, or call `free`."""

    def __init__(
        self,
        expr: str,
        a: ArrayLike,
        b: ArrayLike,
        *,
        c: ArrayLike | None = None,
        alpha: complex = 1.0,
        beta: complex | None = None,
        out: ArrayLike | None = None,
        qualifiers: Any = None,
        execution: _products.Execution = None,
    ) -> None:
        super().__init__(*_problem(expr, (a, b, c), qualifiers), execution, alpha, beta, out)

    def reset_operands(
        self,
        a: ArrayLike | None = None,
        b: ArrayLike | None = None,
        *,
        c: ArrayLike | None = None,
        out: ArrayLike | None = None,
    ) -> None:
        """Replaces the operands that are given, by others of the same shape and dtype."""
        self._reset((a, b, c), out)


class TernaryContraction(_products.Planned):
    """`ternary_contraction`, to be run many times. Use it in a `with` block, or call `free`."""

    def __init__(
        self,
        expr: str,
        a: ArrayLike,
        b: ArrayLike,
        c: ArrayLike,
        *,
        d: ArrayLike | None = None,
        alpha: complex = 1.0,
        beta: complex | None = None,
        out: ArrayLike | None = None,
        qualifiers: Any = None,
        execution: _products.Execution = None,
    ) -> None:
        super().__init__(*_problem(expr, (a, b, c, d), qualifiers), execution, alpha, beta, out)

    def reset_operands(
        self,
        a: ArrayLike | None = None,
        b: ArrayLike | None = None,
        c: ArrayLike | None = None,
        *,
        d: ArrayLike | None = None,
        out: ArrayLike | None = None,
    ) -> None:
        """Replaces the operands that are given, by others of the same shape and dtype."""
        self._reset((a, b, c, d), out)
