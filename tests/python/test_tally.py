# SPDX-License-Identifier: MIT
"""tests/tally, on which every verdict rests."""

import os
import subprocess

import pytest

from support import ROOT

PASS = "echo 2 passed, 0 failed"


def tally(folder, *arguments):
    done = subprocess.run(
        [ROOT / "tests/tally", *arguments],
        cwd=folder,
        env={**os.environ, "V": ""},
        capture_output=True,
        text=True,
        timeout=120,
    )
    return done.returncode, done.stdout.splitlines()


@pytest.mark.parametrize("bad", ["true", f"{PASS}; false", "echo 0 passed, 1 failed"])
@pytest.mark.parametrize(("flags", "mark"), [([], ""), (["--serial"], ""), (["--serial"], "& ")])
def test_a_bad_suite_fails_the_run(tmp_path, flags, mark, bad):
    status, lines = tally(tmp_path, *flags, f"{mark}bad: {bad}", PASS)
    assert status == 1
    assert lines[-3] == "failed: bad"
    assert lines[-1].endswith(" passed, 1 failed")


def test_the_second_queue_runs_beside_the_first_until_wait(tmp_path):
    status, lines = tally(
        tmp_path,
        "--serial",
        f"& timeout 60 sh -c 'until test -e a; do sleep 0.05; done' && touch b && {PASS}",
        f"& mv b c && {PASS}",
        f"touch a && {PASS}",
        "wait",
        f"test -e c && {PASS}",
    )
    assert (status, lines[-1]) == (0, "8 passed, 0 failed")


def test_a_failure_is_repeated_at_the_end(tmp_path):
    error = "a.c:3:1: error: the cause"
    (tmp_path / "log").write_text(f"{error}\n" + "a.c:2:1: note: a step\n  x = 1;\n" * 50)
    _, lines = tally(tmp_path, "--serial", "lint: cat log", f"seq 100; {PASS}")
    assert lines[-6:-3] == ["== from lint", error, "  x = 1;"]
