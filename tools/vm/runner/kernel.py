# SPDX-License-Identifier: MIT
"""The guest's kernel: its image, its modules, and the verdict on its log."""

import argparse
import gzip
import lzma
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from . import RunError
from .options import TOOLS

# The guest logs this once it has booted. Before it, an error only tells of QEMU's bare machine.
BOOTED = "qnpu-vm: booted"
ERROR_LEVEL = 3
REPORT = re.compile(
    r"WARNING:|\bBUG\b|Oops|Kernel panic|UBSAN:|KASAN:|KFENCE:|general protection fault"
    r"|new suspected memory leaks|turning off the locking correctness validator|DMAR: .*fault "
)
# A test of a fault expects the driver to complain.
FROM_DRIVER = re.compile(r"qnpu[ :]")
LINE = re.compile(r"<(\d+)>(?:\[[^]]*\])* ?(.*)")


def locate(options: argparse.Namespace) -> tuple[Path, Path | None]:
    """The image to boot, and the directory of its modules."""
    if "/" in options.kernel:
        if not Path(options.kernel).is_file():
            raise RunError(f"the kernel image {options.kernel} does not exist")
        return Path(options.kernel), options.modules
    command = [str(TOOLS / "kernel"), "--flavour", options.kernel, "image", "modules"]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode:
        raise RunError(f"cannot get the kernel '{options.kernel}'")
    image, modules = result.stdout.splitlines()
    return Path(image), options.modules or Path(modules)


def dependencies(module: bytes) -> list[str]:
    found = re.search(rb"\0depends=([\w,-]+)\0", module)
    return found[1].decode().split(",") if found else []


def modules_in_order(tree: Path | None, names: Iterable[str]) -> dict[str, bytes]:
    """These modules, each after those that it needs. One that the tree lacks is built in."""
    paths = {
        file.partition(".")[0].replace("-", "_"): Path(folder, file)
        for folder, _, files in (os.walk(tree) if tree else ())
        for file in files
        if file.endswith((".ko", ".ko.xz", ".ko.gz"))
    }
    modules: dict[str, bytes] = {}

    def add(name: str) -> None:
        name = name.replace("-", "_")
        if name in modules or name not in paths:
            return
        module = paths[name].read_bytes()
        if paths[name].suffix != ".ko":
            module = (lzma if paths[name].suffix == ".xz" else gzip).decompress(module)
        for dependency in dependencies(module):
            add(dependency)
        modules[name] = module

    for name in names:
        add(name)
    return modules


def first_trouble(lines: list[str], allowed: list[re.Pattern[str]]) -> int | None:
    """The index of the first line that fails the run."""
    booted = False
    for index, line in enumerate(lines):
        parts = LINE.search(line)
        level, text = (int(parts[1]) % 8, parts[2]) if parts else (7, line)
        booted = booted or text == BOOTED
        error = booted and level <= ERROR_LEVEL and not FROM_DRIVER.match(text)
        if (error or REPORT.search(text)) and not any(p.search(text) for p in allowed):
            return index
    return None
