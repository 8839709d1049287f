# SPDX-License-Identifier: MIT
"""Builds the extension with the project's own Makefile, so that libqrt is described only once."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import SetupError

# Beside make's output, and relative, since make cannot take a path with a space.
BUILD = "build/wheel"


class BuildWithMake(build_ext):
    def build_extension(self, ext: Extension) -> None:
        # A make that runs pip must not pass its own variables down.
        env = {name: text for name, text in os.environ.items() if name != "MAKEFLAGS"}
        env["PYTHON"] = sys.executable
        check = subprocess.run(
            ["bash", "tools/setup", "--check", "wheel"], env=env, stderr=subprocess.PIPE, text=True
        )
        if check.returncode:
            raise SetupError(check.stderr.strip().removeprefix("setup: "))

        headers = ["-isystem", sysconfig.get_path("include"), "-isystem", numpy.get_include()]
        built = f"{BUILD}/make/python/qrt/_qrt.abi3.so"
        variables = [f"BUILD={BUILD}/make", f"PYTHON_CFLAGS={shlex.join(headers)}", "need="]
        if subprocess.run(["make", f"-j{os.cpu_count()}", *variables, built], env=env).returncode:
            raise SetupError("make could not build the extension; its messages are above")

        target = self.get_ext_fullpath(ext.name)
        self.mkpath(os.path.dirname(target))
        self.copy_file(built, target)


os.makedirs(BUILD, exist_ok=True)
setup(
    version=re.findall(r"^VERSION := (\S+)", Path("Makefile").read_text(), re.MULTILINE)[0],
    ext_modules=[Extension("qrt._qrt", sources=[], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithMake},
    options={
        "bdist_wheel": {"py_limited_api": "cp311"},
        "build": {"build_base": BUILD},
    },
)
