# SPDX-License-Identifier: MIT
"""The guest's first file system, made afresh for each run. tools/vm/guest/init starts from it."""

import argparse
import os
import re
import shlex
import shutil
import stat
import subprocess
from pathlib import Path, PurePath
from typing import BinaryIO

from . import RunError, kernel
from .options import TOOLS, built

CONSOLE_MODULES = ["virtio_pci", "virtio_console"]
SHARING_MODULES = ["9pnet_virtio", "9p", "overlay"]


class Archive:
    """Writes cpio's newc format, in which all files belong to root."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.names = {"."}

    def entry(self, name: str, mode: int, data: bytes = b"") -> None:
        encoded = os.fsencode(name) + b"\0"
        fields = (len(self.names), mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(encoded), 0)
        header = b"070701" + b"".join(b"%08x" % field for field in fields) + encoded
        for part in header, data:
            self.stream.write(part + bytes(-len(part) % 4))
        self.names.add(name)

    def directory(self, path: PurePath) -> None:
        if str(path) not in self.names:
            self.directory(path.parent)
            self.entry(str(path), stat.S_IFDIR | 0o755)

    def file(self, name: str, data: bytes) -> None:
        self.directory(PurePath(name).parent)
        self.entry(name, stat.S_IFREG | 0o755, data)

    def mirror(self, path: Path) -> None:
        """Makes a host file or directory appear at its own path in a standalone guest."""
        name = "files" + os.path.abspath(path)
        if path.is_dir():
            self.directory(PurePath(name))
            for child in path.iterdir():
                self.mirror(child)
        elif name not in self.names:
            self.file(name, path.read_bytes())

    def finish(self) -> None:
        self.entry("TRAILER!!!", 0)
        self.stream.flush()


def libraries(program: Path) -> list[Path]:
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=False).stdout
    return [Path(path) for path in re.findall(r"(?:=> |^\t)(/.*) \(0x", listing, re.MULTILINE)]


def environment(options: argparse.Namespace) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name.startswith("QRT_")}
    return {
        "PATH": f"/.vm/bin:{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin:/.vm/busybox",
        "HOME": "/.vm/tmp",
        "TMPDIR": "/.vm/tmp",
        "LANG": "C.UTF-8",
        "QNPU_MODULE": "/.vm/qnpu.ko",
        # The guest has no GPU, and `qrt list` would take seconds to load the host's OpenCL drivers.
        "OCL_ICD_VENDORS": "/nonexistent",
        **inherited,
        **options.env,
    }


def command_script(options: argparse.Namespace) -> str:
    # Busybox would prefer its own program to the host's of the same name.
    program, *arguments = options.command
    variables = environment(options)
    if not options.standalone:
        program = shutil.which(program, path=variables["PATH"]) or program
    exports = shlex.join(f"{name}={value}" for name, value in variables.items())
    return (
        f"cd {shlex.quote(os.getcwd())} || exit 125\n"
        f"export {exports}\n"
        f"exec {shlex.join([program, *arguments])}\n"
    )


def settings_script(options: argparse.Namespace, modules: list[str]) -> str:
    # The guest's ordinary user must get through the host's private directories to these.
    needed = [Path.cwd(), Path(options.command[0]).absolute().parent, *options.share]
    passable = {str(step) for path in needed for step in (path, *path.parents)}
    settings = {
        "modules": " ".join(modules),
        "cards": " ".join(map(str, range(options.cards))),
        "iommu": "yes" if options.has_iommu else "",
        "load": "" if options.no_load else "yes",
        "parameters": " ".join(map("=".join, options.param)),
        "standalone": "yes" if options.standalone else "",
        "user": options.user,
        "shares": "".join(f"{path}\n" for path in options.share),
        "passable": "".join(f"{path}\n" for path in sorted(passable)),
    }
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in settings.items())


def add_copies(archive: Archive, options: argparse.Namespace, simctl: Path) -> None:
    programs = [simctl, *options.copy]
    if "/" in options.command[0] and Path(options.command[0]).is_file():
        programs.append(Path(options.command[0]))
    archive.directory(PurePath("files" + os.getcwd()))
    for program in programs:
        for path in program, *libraries(program):
            archive.mirror(path)


def write(stream: BinaryIO, options: argparse.Namespace, module_tree: Path | None) -> None:
    busybox = shutil.which("busybox")
    if not busybox or libraries(Path(busybox)):
        raise RunError("a static busybox is missing; `tools/setup vm` installs it")
    simctl = built(options.build / "bin/qnpu-simctl")
    driver = b""
    if options.module.exists() or not options.no_load:
        driver = built(options.module).read_bytes()
    names = CONSOLE_MODULES + ([] if options.standalone else SHARING_MODULES)
    modules = kernel.modules_in_order(module_tree, names + kernel.dependencies(driver))

    archive = Archive(stream)
    archive.file("init", (TOOLS / "guest/init").read_bytes())
    archive.file(".vm/main", (TOOLS / "guest/main").read_bytes())
    archive.file(".vm/bin/qnpu-vm", (TOOLS / "guest/qnpu-vm").read_bytes())
    archive.file(".vm/bin/qnpu-simctl", simctl.read_bytes())
    archive.file(".vm/bin/busybox", Path(busybox).read_bytes())
    archive.file(".vm/settings", os.fsencode(settings_script(options, list(modules))))
    archive.file(".vm/command", os.fsencode(command_script(options)))
    archive.file(".vm/qnpu.bin", built(options.build / "firmware/qnpu/qnpu.bin").read_bytes())
    if driver:
        archive.file(".vm/qnpu.ko", driver)
    for name, module in modules.items():
        archive.file(f"modules/{name}.ko", module)
    if options.standalone:
        add_copies(archive, options, simctl)
    archive.finish()
