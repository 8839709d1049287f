# SPDX-License-Identifier: MIT
"""Ways to fill a module of another package, which is described as a dict of its names."""

import types
from typing import Any


def public(module: types.ModuleType) -> dict[str, Any]:
    return {name: getattr(module, name) for name in module.__all__}


def named(*things: Any) -> dict[str, Any]:
    return {thing.__name__: thing for thing in things}
