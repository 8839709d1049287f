# SPDX-License-Identifier: MIT
"""Runs programs that were written for other packages whose interfaces qrt follows.

    python -m qrt.compat [--toolkit 2.3|2.5] script.py [arguments]
    python -m qrt.compat [--toolkit 2.3|2.5] -m module [arguments]

Nothing is installed under those packages' names: `install()` adds them to this process alone.
docs/compatibility.md says what runs, what differs and what is missing.
"""

import importlib
import importlib.machinery
import importlib.util
import multiprocessing.spawn
import sys
import types
from typing import Any

from qrt import _config, _qrt

__all__ = ["install"]

#: By the version of Q.ANT's toolkit, the module that stands for it.
_TOOLKITS = {"2.3": "_toolkit23", "2.5": "_toolkit25"}

_toolkit = "2.3"


def _add(source: str) -> None:
    """Makes the modules in a source's MODULES, which gives the names in each, parents first."""
    for name, names in importlib.import_module(f"qrt.compat.{source}").MODULES.items():
        module = sys.modules[name] = types.ModuleType(name, f"{name}, as qrt provides it.")
        module.__path__ = []
        module.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
        vars(module).update(names, __all__=[key for key in names if key[0] != "_"])
        parent, _, last = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], last, module)
        if parent and last[0] != "_":
            sys.modules[parent].__all__.append(last)


def install(toolkit: str | None = None) -> None:
    """Makes those packages importable, and makes stepwise the default rounding.

    `toolkit` is the version of Q.ANT's toolkit to follow: "2.3" or "2.5". The default is that of
    an earlier call, or else "2.3". A real nvmath is left in its place.

    Call it before the program imports them or starts threads.
    """
    global _toolkit
    if toolkit not in (None, *_TOOLKITS):
        raise ValueError(f"toolkit is {toolkit!r}, but must be '2.3' or '2.5'")
    _add(_TOOLKITS[toolkit or _toolkit])
    _toolkit = toolkit or _toolkit
    _add("_qdp")
    if "nvmath" not in sys.modules and not importlib.util.find_spec("nvmath"):
        _add("_nvmath")
    _qrt.default_to_stepwise()
    _config.config(rounding=None)


class _InstallWhenLoaded:
    def __reduce__(self) -> tuple[Any, ...]:
        return (_install_for_children_too, (_toolkit,))


def _install_for_children_too(toolkit: str | None) -> None:
    """A spawned child imports the script afresh, but first unpickles its preparation data."""
    install(toolkit)
    prepare = multiprocessing.spawn.get_preparation_data

    def prepare_child(name: str) -> dict[str, Any]:
        # The child's name for the script, which was bound here before the script began.
        sys.modules["__mp_main__"] = sys.modules["__main__"]
        return {**prepare(name), "qrt.compat": _InstallWhenLoaded()}

    multiprocessing.spawn.get_preparation_data = prepare_child
    multiprocessing.set_forkserver_preload([])  # the server would import the script unprepared
