# SPDX-License-Identifier: MIT
"""Statuses, warnings and exceptions, and how a call's outcome becomes them."""

import contextlib
import contextvars
import dataclasses
import inspect
import warnings
from collections.abc import Iterator
from typing import Any


@dataclasses.dataclass(frozen=True, slots=True)
class SFStatus:
    """The events of one operation, or of a block of code. A count is None where it is unknown."""

    saturated: int | None
    div0: int | None
    invalid: int | None
    #: If False, `saturated` is an upper bound, or unknown.
    exact: bool

    def __repr__(self) -> str:
        relation = "=" if self.exact or self.saturated is None else "<="
        return (
            f"SFStatus(saturated{relation}{self.saturated}, div0={self.div0}, "
            f"invalid={self.invalid}, exact={self.exact})"
        )


class SFError(Exception):
    """The base of the exceptions of `qrt.fixed`."""

    #: Where a policy raised the exception, the counts that were known by then.
    status: SFStatus | None = None


class SFOverflowError(SFError, OverflowError):
    """A value saturated, or would have."""


class SFZeroDivisionError(SFError, ZeroDivisionError):
    """A value other than 0 was divided by 0, or would have been."""


class SFInvalidError(SFError, ValueError, ArithmeticError):
    """There is no result: NaN, 0 / 0, or the root of a negative."""


class SFTypeError(SFError, TypeError):
    """An operand is of the wrong type, or on the wrong device."""


class SFDeviceError(SFError, RuntimeError):
    """The device failed a job or its golden-vector probe, or the array is another process's."""


class SFWarning(RuntimeWarning):
    """An event whose policy is to warn."""


class SFDeviceOverflowWarning(SFWarning):
    """Results saturated on a device, or may have where it counts no events."""


@dataclasses.dataclass(slots=True)
class SFMonitor:
    """What `monitor()` gives."""

    #: The events of the block so far.
    status: SFStatus = SFStatus(0, 0, 0, True)


_monitors = contextvars.ContextVar[tuple[SFMonitor, ...]]("monitors", default=())


@contextlib.contextmanager
def monitor() -> Iterator[SFMonitor]:
    """Adds up the events of the operations and conversions in a `with` block, on every device.

    A call that raises adds nothing, and nor does another thread. Blocks may be nested.
    """
    block = SFMonitor()
    token = _monitors.set((*_monitors.get(), block))
    try:
        yield block
    finally:
        _monitors.reset(token)


def _total(a: SFStatus, b: SFStatus) -> SFStatus:
    def add(x: int | None, y: int | None) -> int | None:
        return None if x is None or y is None else x + y

    counts = add(a.saturated, b.saturated), add(a.div0, b.div0), add(a.invalid, b.invalid)
    return SFStatus(*counts, a.exact and b.exact)


def _warn(message: str, category: type[Warning]) -> None:
    """Blames the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def settle(outcome: Any, context: str = "") -> tuple[Any, SFStatus | None]:
    """Warns and raises as an outcome from the extension says, and gives its result and status.

    `context` goes before each message.
    """
    result, error, counts, warned = outcome
    status = counts and SFStatus(*counts)
    for name, message in warned:
        _warn(context + message, globals()[name])
    if error:
        exception = globals()[error[0]](context + error[1])
        if isinstance(exception, SFOverflowError | SFZeroDivisionError | SFInvalidError):
            exception.status = status
        raise exception
    for block in _monitors.get() if status else ():
        block.status = _total(block.status, status)
    return result, status
