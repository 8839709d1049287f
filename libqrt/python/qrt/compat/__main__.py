# SPDX-License-Identifier: MIT
"""python -m qrt.compat"""

import os
import runpy
import sys
from typing import NoReturn

from qrt import compat


def _refuse(cause: str) -> NoReturn:
    print(f"python -m qrt.compat: {cause}", file=sys.stderr)
    sys.exit(2)


def _main(words: list[str]) -> None:
    if words[:1] in (["-h"], ["--help"]):
        print(compat.__doc__)
        return
    toolkit = None
    if words and words[0].startswith("--toolkit="):
        words = [*words[0].split("=", 1), *words[1:]]
    if words[:1] == ["--toolkit"]:
        toolkit, words = "".join(words[1:2]), words[2:]
        if toolkit not in compat._TOOLKITS:
            _refuse(f"--toolkit is {toolkit!r}, but must be 2.3 or 2.5")
    as_module = words[:1] == ["-m"]
    sys.argv = words[as_module:]
    if not sys.argv or not (as_module or os.path.exists(sys.argv[0])):
        _refuse(f"there is no file {sys.argv[0]}" if sys.argv else "name a script, or -m MODULE")

    compat._install_for_children_too(toolkit)
    if as_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:  # Python put the current folder where the script's belongs.
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main(sys.argv[1:])
