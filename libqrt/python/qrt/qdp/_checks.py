# SPDX-License-Identifier: MIT
"""The package's errors, and its checks of arguments."""

import contextlib
import importlib
import inspect
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from qrt import _config, _qrt

MAX_COUNT = 2**63 - 1


class QdpError(ValueError, RuntimeError):
    """Data or a setting that cannot be encoded. Existing programs catch either base."""


class QdpTypeError(QdpError, TypeError):
    pass


class QdpMemoryError(QdpError, MemoryError):
    pass


class QdpFileError(QdpError, OSError):
    pass


class QdpFileNotFoundError(QdpFileError, FileNotFoundError):
    pass


_TRANSLATIONS: dict[type[Exception], type[QdpError]] = {
    FileNotFoundError: QdpFileNotFoundError,
    OSError: QdpFileError,
    MemoryError: QdpMemoryError,
    TypeError: QdpTypeError,
    ValueError: QdpError,
    NotImplementedError: QdpError,
}


@contextlib.contextmanager
def as_qdp_errors(prefix: str = "") -> Iterator[None]:
    """Raises the errors that bad input causes as QdpErrors, which are still of their own kind."""
    try:
        yield
    except QdpError:
        raise
    except tuple(_TRANSLATIONS) as error:
        kind = next(ours for theirs, ours in _TRANSLATIONS.items() if isinstance(error, theirs))
        # pyarrow appends this to an exception that crosses its C interface.
        text = str(error).partition(". Detail: Python exception")[0]
        # libqrt knows only where a failed batch starts. Drop that if the reader knows better.
        text = re.sub(r"cannot read row \d+: Invalid: (?=row \d|the line )", "", text)
        raise kind(prefix + text) from None


def warn(message: str) -> None:
    """Blames the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def columns(names: str | Iterable[str]) -> tuple[str, ...]:
    with as_qdp_errors("columns must be a name or a list of names: "):
        chosen = (names,) if isinstance(names, str) else tuple(map(str, names))
    if not chosen:
        raise QdpError("columns needs at least one name")
    return chosen


def integer(name: str, value: Any, least: int, most: int = MAX_COUNT) -> int:
    with as_qdp_errors():
        return _config.integer(least, most)(name, value)


def qubits(value: Any) -> int:
    return integer("num_qubits", value, 1, 30)


def encoding(name: Any) -> str:
    with as_qdp_errors():
        return _qrt.qdp_encoding(name)


def precision(name: str, value: Any) -> str:
    """Gives "float32" or "float64", for any of their names, or for numpy's or torch's type."""
    text = np.dtype(value).name if isinstance(value, type) else str(value)
    text = text.lower().removeprefix("torch.")
    if text in ("float32", "f32", "float"):
        return "float32"
    if text in ("float64", "f64", "double"):
        return "float64"
    raise QdpError(f"{name} is {value!r}; it must be float32 (f32, float) or float64 (f64, double)")


def complex_type(precision: str) -> str:
    return "complex128" if precision == "float64" else "complex64"


def need(module: str, extra: str, purpose: str) -> Any:
    """Imports a module that one of our extras supplies."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ModuleNotFoundError(
            f"{purpose} needs {package}: pip install 'qrt[{extra}]'", name=package
        ) from None
