# SPDX-License-Identifier: MIT
"""What qrt.linalg and qrt.tensor share: execution spaces, calls and plans."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from qrt import _config, _qrt, gpu
from qrt._interop import ArrayLike, is_torch, mark_written, to_dlpack, to_torch
from qrt.generic import DeviceArray

#: The structure and the flags of a struct qrt_qualifier.
Qualifier: TypeAlias = tuple[int, int]
#: The inputs and then the addend, which may be None.
Operands: TypeAlias = tuple[Any, ...]
Qualifiers: TypeAlias = tuple[Qualifier, ...] | None

CONJUGATE, UPPER, UNIT = 1, 2, 4
PLAIN: Qualifier = (0, 0)
_COMPUTE_TYPES = {None: 0, "bf16": 1, "bf16x3": 2}


@dataclasses.dataclass(frozen=True)
class ExecutionCPU:
    """Runs on the host, through CBLAS. `num_threads` stands in for `qrt.config(threads=...)`."""

    num_threads: int | None = None

    def __post_init__(self) -> None:
        if self.num_threads is not None:
            _config.KEYS["threads"].check("num_threads", self.num_threads)


@dataclasses.dataclass(frozen=True)
class ExecutionNPU:
    """Runs on the default device, or on the card `device_id` places after it.

    `compute_type` is "bf16", the default for bfloat16, or "bf16x3", the default for float32 and
    complex64. float64 and complex128 have no default, since they would lose precision.
    """

    device_id: int = 0
    compute_type: Literal["bf16", "bf16x3"] | None = None

    def __post_init__(self) -> None:
        if not hasattr(self.device_id, "__index__"):
            raise TypeError(f"device_id must be an integer, not {self.device_id!r}")
        if self.compute_type not in tuple(_COMPUTE_TYPES):
            raise ValueError(f"compute_type is {self.compute_type!r}, not 'bf16' or 'bf16x3'")


@dataclasses.dataclass(frozen=True)
class _ExecutionGPU:
    device_id: int = 0

    def __post_init__(self) -> None:
        _config.integer(0, 2**31 - 1)("device_id", self.device_id)


class ExecutionCUDA(_ExecutionGPU):
    """Runs on NVIDIA's GPU number `device_id`, through cuBLAS."""


class ExecutionOpenCL(_ExecutionGPU):
    """Runs on OpenCL's device number `device_id`, through CLBlast."""


Execution: TypeAlias = ExecutionCPU | ExecutionNPU | ExecutionCUDA | ExecutionOpenCL | None


@dataclasses.dataclass(frozen=True)
class PlanInfo:
    """What a plan will do."""

    #: Real operations: 2 for a multiply-add, 8 for a complex one, none for a structural zero.
    flops: int
    #: What a run borrows, besides the result and each thread's fixed scratch memory.
    workspace_bytes: int
    #: The inputs order[0] and order[1] are multiplied first, and their product by any third.
    order: tuple[int, ...]


def one_for_each(qualifiers: Any, operands: Operands) -> Sequence[Any]:
    """`qualifiers` as a sequence, which may leave out the entry of an absent addend."""
    counts = sorted({len(operands), len(operands) - (operands[-1] is None)})
    is_array = isinstance(qualifiers, np.ndarray) and qualifiers.ndim == 1
    if not is_array and not isinstance(qualifiers, list | tuple):
        raise TypeError(f"qualifiers must be a list or a 1-D array, not {qualifiers!r}")
    if len(qualifiers) not in counts:
        wanted = " or ".join(map(str, counts))
        raise ValueError(f"qualifiers needs {wanted} entries, but has {len(qualifiers)}")
    return list(qualifiers)


def _all_numpy(operands: Operands) -> bool:
    for x in operands:  # noqa: SIM110 (a generator costs more than a small product)
        if type(x) is not np.ndarray and x is not None:
            return False
    return True


def _fuse_conjugates(operands: Operands, qualifiers: Qualifiers) -> tuple[Operands, Qualifiers]:
    """Moves torch's lazy conjugate bits to the qualifiers, which saves resolving them."""
    lazy = [is_torch(x) and x.is_conj() for x in operands]
    if not any(lazy):
        return operands, qualifiers
    given = qualifiers or (PLAIN,) * len(operands)
    return (
        tuple(x.conj() if flip else x for x, flip in zip(operands, lazy, strict=True)),
        tuple((q[0], q[1] ^ flip * CONJUGATE) for q, flip in zip(given, lazy, strict=True)),
    )


def _hold(operands: Operands) -> Operands:
    """Operands that can be read again and again, which a DLPack capsule cannot."""
    return tuple(
        x
        if x is None or is_torch(x) or isinstance(x, np.ndarray) or gpu._holds(x)
        else _qrt.as_array(x, name)
        for x, name in zip(operands, "abcd", strict=False)
    )


def _native(operands: Operands) -> Operands:
    return operands if _all_numpy(operands) else tuple(map(gpu._native, operands, "abcd"))


def _merge(old: Operands, new: Operands) -> Operands:
    return tuple(x if y is None else y for x, y in zip(old, new, strict=True))


def _space(execution: Execution, operands: Operands) -> tuple[int | str | None, int, int | None]:
    """The device, the compute type and the number of threads."""
    if execution is None:
        return next((x.device for x in operands if isinstance(x, DeviceArray)), None), 0, None
    if isinstance(execution, ExecutionCPU):
        return "host", 0, execution.num_threads
    if isinstance(execution, ExecutionNPU):
        return execution.device_id, _COMPUTE_TYPES[execution.compute_type], None
    if isinstance(execution, ExecutionCUDA | ExecutionOpenCL):
        family = "cuda" if isinstance(execution, ExecutionCUDA) else "opencl"
        return f"{family}{int(execution.device_id)}", 0, None
    raise TypeError(
        "execution must be an ExecutionCPU, ExecutionNPU, ExecutionCUDA or ExecutionOpenCL, "
        f"not {execution!r}"
    )


def _in_kind(result: Any, operands: Operands) -> Any:
    """`result` as a tensor of the first library, other than numpy, that an operand comes from."""
    if isinstance(result, gpu.GpuArray):
        return gpu._like(result, next(filter(gpu._holds, operands)))
    for x in operands:
        if is_torch(x):
            return to_torch(result)
        if hasattr(x, "__array_namespace__") and not isinstance(x, np.ndarray | np.generic):
            return x.__array_namespace__().from_dlpack(to_dlpack(result))
    return result


def _call(function: Any, threads: int | None, operands: Operands, *args: Any, out: Any) -> Any:
    target = gpu._native(out, "out", is_output=True)
    if threads is None:
        result = function(*args, target)
    else:
        with _config.config(threads=threads):
            result = function(*args, target)
    if out is None:
        return _in_kind(result, operands)
    return out if target is out else mark_written(out)


def run(
    expr: str | None,
    operands: Operands,
    qualifiers: Qualifiers,
    execution: Execution,
    alpha: complex | None,
    beta: complex | None,
    out: ArrayLike | None,
) -> Any:
    """One product, with no plan kept."""
    if execution is None and _all_numpy(operands) and (out is None or type(out) is np.ndarray):
        return _qrt.linalg_run(expr, operands, qualifiers, None, 0, alpha, beta, out)
    device, compute_type, threads = _space(execution, operands)
    fused, qualifiers = _fuse_conjugates(operands, qualifiers)
    problem = (expr, _native(fused), qualifiers, device, compute_type)
    return _call(_qrt.linalg_run, threads, operands, *problem, alpha, beta, out=out)


@dataclasses.dataclass(frozen=True)
class _Bound:
    """A plan and what it runs on. Being replaced as a whole, it is always consistent."""

    plan: object
    given: Operands
    held: Operands
    fused: Operands
    out: ArrayLike | None


class Planned:
    """A product that is checked and ordered once, and can be run many times."""

    def __init__(
        self,
        expr: str | None,
        operands: Operands,
        qualifiers: Qualifiers,
        execution: Execution,
        alpha: complex | None,
        beta: complex | None,
        out: ArrayLike | None,
    ) -> None:
        self._expr, self._qualifiers, self._alpha, self._beta = expr, qualifiers, alpha, beta
        self._device, self._compute_type, self._threads = _space(execution, operands)
        self._bound: _Bound | None = self._bind(operands, _hold(operands), out)

    def _bind(self, given: Operands, held: Operands, out: ArrayLike | None) -> _Bound:
        fused, qualifiers = _fuse_conjugates(held, self._qualifiers)
        plan = _qrt.plan_create(
            self._expr, _native(fused), qualifiers, self._device, self._compute_type
        )
        return _Bound(plan, given, held, fused, out)

    def _live(self) -> _Bound:
        bound = self._bound
        if bound is None:
            raise RuntimeError(f"this {type(self).__name__} was freed, and cannot be used again")
        return bound

    def _reset(self, operands: Operands, out: ArrayLike | None) -> None:
        bound = self._live()
        held = _merge(bound.held, _hold(operands))
        _qrt.plan_check(bound.plan, _native(_fuse_conjugates(held, None)[0]))
        out = bound.out if out is None else out
        self._bound = self._bind(_merge(bound.given, operands), held, out)

    def plan(self) -> PlanInfo:
        """Reports the order, the operation count and the workspace. `execute` does not need it."""
        return PlanInfo(*_qrt.plan_info(self._live().plan))

    def execute(self, *, alpha: complex | None = None, beta: complex | None = None) -> Any:
        """Runs on the operands' present values, into a new result unless `out` was given.

        `alpha` and `beta` replace the constructor's, for this run.
        """
        bound = self._live()
        scalars = (self._alpha if alpha is None else alpha, self._beta if beta is None else beta)
        args = (bound.plan, _native(bound.fused), *scalars)
        return _call(_qrt.plan_execute, self._threads, bound.given, *args, out=bound.out)

    def free(self) -> None:
        """Lets go of the plan and the operands. Results stay valid."""
        self._bound = None

    def __enter__(self) -> Self:
        self._live()
        return self

    def __exit__(self, *exception: object) -> None:
        self.free()
