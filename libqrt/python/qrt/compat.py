# SPDX-License-Identifier: MIT
"""Runs programs that were written for other packages whose interfaces qrt follows.

    python -m qrt.compat script.py [arguments]
    python -m qrt.compat -m module [arguments]

Nothing is installed under those packages' names: `install()` adds them to this process alone.
"""

import dataclasses
import importlib
import importlib.machinery
import multiprocessing.spawn
import os
import runpy
import sys
import types
from typing import Any

from qrt import _config, _qrt

__all__ = ["install"]


@dataclasses.dataclass(frozen=True)
class _Alias:
    name: str
    #: The level of the package's interface that we follow.
    version: str | None = None
    #: Our module whose public names the package has.
    source: str | None = None
    #: Our modules that it has under the same names.
    submodules: tuple[str, ...] = ()


_ALIASES = (
    _Alias(
        "qant_native_computing_toolkit",
        version="2.3.1",
        submodules=("ai", "generic", "info", "native", "utils"),
    ),
    _Alias("qumat_qdp", source="qrt.qdp._qumat"),
)


def _add(alias: _Alias) -> None:
    package = types.ModuleType(alias.name, f"{alias.name}, as qrt provides it.")
    package.__path__ = []
    package.__spec__ = importlib.machinery.ModuleSpec(alias.name, None, is_package=True)
    names = {}
    if alias.source:
        source = importlib.import_module(alias.source)
        names = {name: getattr(source, name) for name in source.__all__}
    for name in alias.submodules:
        names[name] = sys.modules[f"{alias.name}.{name}"] = importlib.import_module(f"qrt.{name}")
    vars(package).update(names, __all__=list(names))
    if alias.version:
        vars(package)["__version__"] = alias.version
    sys.modules[alias.name] = package


def install() -> None:
    """Makes those packages importable, and makes stepwise the default rounding.

    Call it before the program imports them or starts threads.
    """
    for alias in _ALIASES:
        _add(alias)
    _qrt.default_to_stepwise()
    _config.config(rounding=None)


class _InstallWhenLoaded:
    def __reduce__(self) -> tuple[Any, ...]:
        return (_install_for_children_too, ())


def _install_for_children_too() -> None:
    """A spawned child imports the script afresh, but first unpickles its preparation data."""
    install()
    prepare = multiprocessing.spawn.get_preparation_data

    def prepare_child(name: str) -> dict[str, Any]:
        # The child's name for the script, which was bound here before the script began.
        sys.modules["__mp_main__"] = sys.modules["__main__"]
        return {**prepare(name), "qrt.compat": _InstallWhenLoaded()}

    multiprocessing.spawn.get_preparation_data = prepare_child
    multiprocessing.set_forkserver_preload([])  # the server would import the script unprepared


def _main(words: list[str]) -> None:
    if words[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return
    as_module = words[:1] == ["-m"]
    sys.argv = words[as_module:]
    if not sys.argv or not (as_module or os.path.exists(sys.argv[0])):
        cause = f"there is no file {sys.argv[0]}" if sys.argv else "name a script, or -m MODULE"
        print(f"python -m qrt.compat: {cause}", file=sys.stderr)
        sys.exit(2)

    # Not this copy of the module: pickle would look for it in __main__, which the script replaces.
    importlib.import_module("qrt.compat")._install_for_children_too()
    if as_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:  # Python put the current folder where the script's belongs.
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main(sys.argv[1:])
