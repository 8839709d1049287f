# SPDX-License-Identifier: MIT
"""What qrt.compat offers as `qumat_qdp`: qrt.qdp, and answers about backends that it lacks."""

import types

from qrt import qdp
from qrt.qdp import *  # noqa: F403
from qrt.qdp import _backend

__all__ = [*qdp.__all__, "get_qdp", "is_cuda_available", "is_triton_amd_available"]

_backend.ALIASES["rust"] = "auto"


def get_qdp() -> types.ModuleType:
    return qdp


def is_cuda_available() -> bool:
    return False


def is_triton_amd_available() -> bool:
    return False
