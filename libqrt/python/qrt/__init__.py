# SPDX-License-Identifier: MIT
"""Numerical work on qnpu cards, or on a fast emulator where there is no card.

Functions take numpy arrays, ml_dtypes arrays, torch tensors and any other DLPack tensor on the CPU.
Submodules, such as `qrt.dtype` and `qrt.native`, are imported when first used.
"""

import importlib.util
import pkgutil
from typing import Any

try:
    from qrt import _qrt
except ImportError as error:
    if "libdrm.so" not in str(error):
        raise
    raise ImportError(f"qrt needs libdrm: install the package libdrm2 ({error})") from error

from qrt._config import config, devices
from qrt._interop import from_dlpack, to_dlpack
from qrt._model import Model

__all__ = ["Model", "config", "devices", "from_dlpack", "to_dlpack"]
__version__: str = _qrt.version


def _submodules() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]


def __getattr__(name: str) -> Any:
    if name not in _submodules():
        raise AttributeError(f"module 'qrt' has no attribute {name!r}")
    return importlib.import_module(f"qrt.{name}")


def __dir__() -> list[str]:
    # help() and the like fetch every name, and qrt.torch cannot be imported without PyTorch.
    usable = [name for name in _submodules() if name != "torch" or importlib.util.find_spec(name)]
    return [*__all__, "__version__", *usable]
