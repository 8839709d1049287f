# SPDX-License-Identifier: MIT
"""Each way to install the package, into a clean environment outside the checkout.

These compile libqrt and need the package index, so pytest runs them only when given this file.
"""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support import ROOT

SMOKE = """
import importlib.metadata, qrt
x = qrt.dtype.static_cast([[1, 2], [3, 4]], qrt.dtype.bfloat16)
assert qrt.native.linear_fprop(x, x).tolist() == [[5, 11], [11, 25]]
assert qrt.__version__ == importlib.metadata.version("qrt")
assert "libqrt.so" not in open("/proc/self/maps").read()
print(qrt.__file__)
"""
# Without optimisation the build is several times faster.
ENV = {name: text for name, text in os.environ.items() if name != "PYTHONPATH"} | {"CFLAGS": "-O0"}


def run(*command, cwd="/", succeeds=True, **environment):
    done = subprocess.run(command, cwd=cwd, env=ENV | environment, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def source(tmp_path):
    """A repository with the checkout's files as they are now."""
    source = tmp_path / "the source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".git", "build", "__pycache__"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "."], [*identity, "commit", "--no-verify", "-m", "Copy"]):
        run("git", *step, cwd=source)
    return source


@pytest.fixture
def python(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv/bin/python"


def assert_works(python, source):
    shutil.rmtree(source)
    assert run(python, "-c", SMOKE).startswith(str(python.parents[1]))


def test_from_the_source_directory(python, source):
    run(python, "-m", "pip", "install", ".", cwd=source)
    assert run("git", "status", "--porcelain", cwd=source) == ""
    assert_works(python, source)


def test_from_git(python, source):
    run(python, "-m", "pip", "install", f"git+{source.as_uri()}")
    assert_works(python, source)


def test_from_a_wheel_of_the_source_distribution_with_the_oldest_numpy(python, source, tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", source)
    (wheel,) = (tmp_path / "dist").glob("qrt-*-cp311-abi3-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {"qrt/_qrt.abi3.so", "qrt/py.typed"} <= set(names)
    assert all(name.startswith(("qrt/", "qrt-")) for name in names)
    oldest = ["numpy==2.1.*", "ml_dtypes==0.5.*"] if sys.version_info < (3, 14) else []
    run(python, "-m", "pip", "install", wheel, *oldest)
    assert_works(python, source)


def test_a_missing_library_is_named_by_its_package(source, tmp_path):
    hidden = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "."]
    assert "libdrm-dev" in run(*command, cwd=source, succeeds=False, **hidden)
