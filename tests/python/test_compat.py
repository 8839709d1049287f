# SPDX-License-Identifier: MIT
"""python -m qrt.compat, as users run it."""

import importlib.util
import subprocess
import sys

import pytest

from support import run_python

SCRIPT = """
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import qant_native_computing_toolkit as toolkit
import qant_native_computing_toolkit.ai
from qant_native_computing_toolkit import generic, info, native, utils
from qant_native_computing_toolkit.ai import softmax_fprop

import neighbour

x = np.full(1, 1000, ml_dtypes.bfloat16)
print(__name__, sys.argv[1:], toolkit.__version__, generic.get_available_npus())
print(info.get_driver_info(), toolkit.native is native)
print(float(softmax_fprop(x)[0]), float(ThreadPoolExecutor().submit(softmax_fprop, x).result()[0]))
sys.exit(3)
"""


def compat(*words, cwd=None):
    command = [sys.executable, "-m", "qrt.compat", *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize("as_module", [False, True])
def test_a_script_runs_unchanged_and_stepwise_on_every_thread(tmp_path, as_module):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "neighbour.py").write_text("")
    if as_module:
        done = compat("-m", "script", "-h", "two", cwd=tmp_path)
    else:
        done = compat(tmp_path / "script.py", "-h", "two")
    assert (done.returncode, done.stderr) == (3, "")
    assert done.stdout.splitlines() == [
        "__main__ ['-h', 'two'] 2.3.1 {0: 'cpu_backend'}",
        "cpu-backend;commit:none; True",
        "nan nan",
    ]


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_scripts_worker_processes_are_stepwise_too(tmp_path, method):
    (tmp_path / "script.py").write_text(f"""
import concurrent.futures
import multiprocessing

import qant_native_computing_toolkit
import qrt

class Answer(str):
    pass

def work():
    return Answer(qrt.config()["rounding"] + qant_native_computing_toolkit.__version__)

if __name__ == "__main__":
    context = multiprocessing.get_context("{method}")
    with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
        print(pool.submit(work).result())
""")
    done = compat("--toolkit", "2.5", tmp_path / "script.py")
    assert (done.stdout, done.stderr) == ("stepwise2.5.0\n", "")


def test_install_leaves_the_rounding_to_be_chosen():
    source = """
        import qrt
        print(qrt.config()["rounding"])
        qrt.compat.install()
        qrt.compat.install()
        with qrt.config(rounding="precise") as inside:
            print(inside["rounding"])
        print(qrt.config()["rounding"])
    """
    assert run_python(source).split() == ["precise", "precise", "stepwise"]


def test_nothing_has_the_other_name_until_then():
    importlib.import_module("qrt.compat")
    assert importlib.util.find_spec("qant_native_computing_toolkit") is None


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "name a script"),
        (["-m"], "name a script"),
        (["no.py"], "no file"),
        (["--toolkit=3", "a.py"], "2.3 or 2.5"),
    ],
)
def test_wrong_usage_is_named(words, cause):
    done = compat(*words)
    assert done.returncode == 2 and cause in done.stderr
