# SPDX-License-Identifier: MIT
"""nvmath-python's `linalg` and `tensor`, over qrt's modules of those names."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from qrt import _products, dtype, linalg, tensor
from qrt._interop import is_torch, to_torch
from qrt.compat._names import named, public


@dataclasses.dataclass(kw_only=True)
class MatmulOptions:
    """Only `inplace` has an effect: the result replaces `c`. Every call blocks."""

    allocator: Any = None
    blocking: Any = "auto"
    logger: Any = None
    inplace: bool = False


@dataclasses.dataclass
class ContractionOptions:
    """None has an effect. Every call blocks, and computes in at least the operands' precision."""

    compute_type: Any = None
    logger: Any = None
    blocking: Any = "auto"
    handle: Any = None
    allocator: Any = None
    memory_limit: Any = "80%"


def _execution(given: Any) -> Any:
    """An execution space, which may be given by its name, or as a dict with a name."""
    if not isinstance(given, str | dict):
        return given
    fields = {"name": given} if isinstance(given, str) else dict(given)
    name = fields.pop("name", None)
    if name not in ("cpu", "cuda", "npu"):
        raise ValueError(f"execution is {given!r}, but its name must be 'cpu', 'cuda' or 'npu'")
    return getattr(_products, f"Execution{name.upper()}")(**fields)


def _refuse_stream(stream: Any) -> None:
    if stream is not None:
        raise ValueError("stream must be None, since qrt cannot order its work in one")


def _is_half(x: Any) -> bool:
    return str(getattr(x, "dtype", "")).removeprefix("torch.") == "float16"


class _Planned:
    """One of qrt's plans. float16 operands are computed in float32, and rounded once."""

    _ours: ClassVar[Any]
    _options: ClassVar[type]

    def __init__(
        self, *args: Any, options: Any = None, stream: Any = None, **keywords: Any
    ) -> None:
        _refuse_stream(stream)
        if isinstance(options, dict):
            options = self._options(**options)
        if not isinstance(options, self._options | None):
            raise TypeError(f"options must be a {self._options.__name__}, not {options!r}")
        given = inspect.signature(self._ours).bind(*args, **keywords).arguments
        given["execution"] = _execution(given.get("execution"))
        self._inplace = getattr(options, "inplace", False)
        if self._inplace and given.get("c") is None:
            raise ValueError("inplace needs the operand c")
        self._scalars = {name: given.get(name) for name in ("alpha", "beta")}
        self._operands = {name: given[name] for name in "abcd" if given.get(name) is not None}
        self._half = all(map(_is_half, self._operands.values()))
        self._out = given.pop("out", None)
        self._plan = self._ours(**given | self._for_plan(self._operands, self._out))

    def _for_plan(self, operands: dict[str, Any], out: Any) -> dict[str, Any]:
        if not self._half:
            return operands | {"out": operands["c"] if self._inplace else out}
        for name, x in (operands | {"out": out}).items():
            if x is not None and not _is_half(x):
                raise TypeError(f"{name} must be float16, as the other operands are")
        return {name: dtype.static_cast(x, "float32") for name, x in operands.items()}

    def plan(self, *, stream: Any = None) -> _products.PlanInfo:
        _refuse_stream(stream)
        info: _products.PlanInfo = self._plan.plan()
        return info

    def reset_operands(
        self, *args: Any, alpha: Any = None, beta: Any = None, stream: Any = None, **keywords: Any
    ) -> None:
        """Replaces the operands and the scalars that are given."""
        _refuse_stream(stream)
        given = inspect.signature(self._plan.reset_operands).bind(*args, **keywords).arguments
        given = {name: x for name, x in given.items() if x is not None}
        out = given.pop("out", self._out)
        self._plan.reset_operands(**self._for_plan(self._operands | given, out))
        self._operands, self._out = self._operands | given, out
        self._scalars = self._scalars_with(alpha, beta)

    def _scalars_with(self, alpha: Any, beta: Any) -> dict[str, Any]:
        given = {"alpha": alpha, "beta": beta}
        return self._scalars | {name: x for name, x in given.items() if x is not None}

    def execute(
        self,
        *,
        alpha: Any = None,
        beta: Any = None,
        release_workspace: bool = False,
        stream: Any = None,
    ) -> Any:
        """Runs on the operands' present values. No run keeps a workspace."""
        _refuse_stream(stream)
        if self._half:  # the plan holds copies
            self._plan.reset_operands(**self._for_plan(self._operands, self._out))
        result = self._plan.execute(**self._scalars_with(alpha, beta))
        return self._narrow(result) if self._half else result

    def _narrow(self, wide: Any) -> Any:
        result = dtype.static_cast(wide, np.float16)
        out = self._operands["c"] if self._inplace else self._out
        if is_torch(self._operands["a"] if out is None else out):
            result = to_torch(result)
        if out is None:
            return result
        if tuple(out.shape) != tuple(result.shape):
            raise ValueError(f"out has shape {tuple(out.shape)}, not {tuple(result.shape)}")
        out[...] = result
        return out

    def free(self) -> None:
        self._plan.free()
        self._operands, self._out = {}, None

    def __enter__(self) -> Self:
        self._plan.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self.free()


class Matmul(_Planned):
    _ours, _options = linalg.Matmul, MatmulOptions


class BinaryContraction(_Planned):
    _ours, _options = tensor.BinaryContraction, ContractionOptions


class TernaryContraction(_Planned):
    _ours, _options = tensor.TernaryContraction, ContractionOptions


def _once(planned: type[_Planned], ours: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **keywords: Any) -> Any:
        with planned(*args, **keywords) as plan:
            return plan.execute()

    call.__name__, call.__doc__ = ours.__name__, ours.__doc__
    return call


_LINALG = public(linalg) | named(Matmul, MatmulOptions, _once(Matmul, linalg.matmul))

MODULES: dict[str, dict[str, Any]] = {
    "nvmath": {},
    "nvmath.linalg": _LINALG,
    "nvmath.linalg.generic": _LINALG,
    "nvmath.tensor": public(tensor)
    | named(
        BinaryContraction,
        ContractionOptions,
        TernaryContraction,
        _once(BinaryContraction, tensor.binary_contraction),
        _once(TernaryContraction, tensor.ternary_contraction),
    ),
}
