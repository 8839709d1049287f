# SPDX-License-Identifier: MIT
"""The file that QRT_TRACE names stays whole, whatever the program does."""

import collections
import os
import re
import subprocess
import sys
import textwrap

import pytest

from support import BUILD, ROOT, encloses, read_trace, run_python

PRELUDE = """
import os, sys, threading
import ml_dtypes, numpy as np
from qrt import native

def work(count, size):
    x = np.ones(size, ml_dtypes.bfloat16)
    for _ in range(count):
        assert native.mul_elementwise(x, x).sum() == size
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.json"


def traced(path, source, **environment):
    run_python(PRELUDE + textwrap.dedent(source), QRT_TRACE=str(path), **environment)
    return read_trace(path)


def tally(events):
    """(thread, how many products) for each size of product."""
    ops = [event for event in events if event["name"] == "qrt_nn_mul"]
    counts = collections.Counter((op["args"]["us"], op["pid"], op["tid"]) for op in ops)
    return {shape: ((pid, tid), count) for (shape, pid, tid), count in counts.items()}


def test_threads_forks_and_programs_share_one_file(path):
    events = traced(
        path,
        f"""
        import subprocess
        work(1, 1)
        threads = [threading.Thread(target=work, args=(400, size)) for size in (2, 3)]
        for thread in threads:
            thread.start()
        for size in 4, 5, 6:
            if not os.fork():
                work(200, size)
                os._exit(0)
        subprocess.run([sys.executable, "-c", {PRELUDE + "work(50, 7)"!r}], check=True)
        for thread in threads:
            thread.join()
        assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]
        """,
    )
    found = tally(events)
    counts = [found[f"bfloat16 ({size},)"][1] for size in range(1, 8)]
    assert counts == [1, 400, 400, 200, 200, 200, 50]
    threads = {thread for thread, _ in found.values()}
    assert len({pid for pid, _ in threads}) == 5
    assert threads <= {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name"}

    ops = [event for event in events if event["name"] == "qrt_nn_mul"]
    commands = [event for event in events if event["name"] == "MUL"]
    for group in ops, commands:
        group.sort(key=lambda event: (event["tid"], event["ts"]))
    assert all(encloses(op, command) for op, command in zip(ops, commands, strict=True))


def test_a_killed_program_leaves_all_that_it_finished(path):
    source = PRELUDE + "work(3, 1); os.kill(os.getpid(), 9)"
    done = subprocess.run([sys.executable, "-c", source], env=os.environ | {"QRT_TRACE": str(path)})
    assert done.returncode == -9
    assert tally(read_trace(path))["bfloat16 (1,)"][1] == 3


def test_a_new_run_replaces_the_last_and_any_thread_name_is_safe(path):
    path.write_text("stale " * 10000)
    events = traced(
        path, """open("/proc/self/comm", "wb").write(b'a"\\\\\\xff\\x01'); work(1, 1)"""
    )
    assert [e["args"]["name"] for e in events if e["name"] == "thread_name"] == ["a????"]


def test_a_full_disk_ends_the_trace_but_not_the_program(path):
    events = traced(
        path,
        """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        work(100, 1)
        """,
    )
    assert 0 < tally(events)["bfloat16 (1,)"][1] < 100


@pytest.mark.parametrize(
    "name, cause", [("absent/t.json", "No such file or directory"), (".", "not a regular file")]
)
def test_a_bad_path_is_named(tmp_path, name, cause):
    done = subprocess.run(
        [BUILD / "bin/qrt", "info", "--device", "emu"],
        env=os.environ | {"QRT_TRACE": str(tmp_path / name)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert f"QRT_TRACE is '{tmp_path / name}'" in done.stderr and cause in done.stderr


def test_every_function_that_computes_has_its_hook():
    """A new operation fails here until QRT_TRACE_OP() is among its declarations."""
    headers = "".join(path.read_text() for path in (ROOT / "libqrt/include/qrt").glob("*.h"))
    sources = "".join(path.read_text() for path in (ROOT / "libqrt").rglob("*.c"))
    computing = set(re.findall(r"(qrt_\w+)\([^;()]*\*\*(?:out|result)\b[^;()]*\);", headers))
    hooked = set(re.findall(r"(qrt_\w+)\([^;{]*\)\n\{\n(?:\t.*\n)*?\t\w*TRACE_", sources))
    assert computing - hooked == {"qrt_fixed_view"}


def test_other_areas_name_their_inputs(path):
    events = traced(
        path,
        """
        from qrt import fixed
        a = fixed.asarray([[0.25, 0.125]])
        a + a[0]
        """,
    )
    (add,) = (event for event in events if event["name"] == "qrt_fixed_add")
    assert add["args"] == {"a": "sf16 (1, 2)", "b": "sf16 (2,)"}
