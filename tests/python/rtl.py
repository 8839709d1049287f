# SPDX-License-Identifier: MIT
"""The Verilog example, as it is and with the bug that tools/mk/rtl.mk plants: `make check-rtl`."""

import json
import re
import subprocess

import pytest

from support import BUILD, ROOT
from tool_support import QRT, environment, tool

TIE = re.compile(
    r"is \S+ \(0x(\w+)\), not \S+ \(0x(\w+)\); in0 = \S+ \(0x(\w+)\); in1 = \S+ \(0x(\w+)"
)


def assert_shows_a_tie_rounded_down(detail):
    got, want, a, b = ((int(code, 16) ^ 0x8000) - 0x8000 for code in TIE.search(detail).groups())
    assert a * b % 2**15 == 2**14 and got == want - 1


def failures(rows, key):
    return {row[key]: row["detail"] for row in rows if row["result"] != "passed"}


def run_bench(kind, folder, seed):
    tool("vectors", "write", "--unit", "sf16", "--seed", seed, folder).text()
    subprocess.run([BUILD / "rtl" / kind / "sf16_bench", f"+vectors={folder}"], check=True)
    return tool("vectors", "check", "--json", folder)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_unit_passes_the_vectors(tmp_path, seed):
    rows = run_bench("good", tmp_path, seed).report()["vectors"]
    assert len({row["command"] for row in rows}) == 6 and not failures(rows, "command")


def test_the_vectors_find_the_bug(tmp_path):
    found = failures(run_bench("buggy", tmp_path, 1).report(status=1)["vectors"], "command")
    assert list(found) == ["SF_MUL", "SF_MATVEC"]
    assert_shows_a_tie_rounded_down(found["SF_MUL"])


@pytest.fixture(scope="module")
def selftests():
    """Of card 0, which has the unit, and of card 1, which has the bug."""
    command = [ROOT / "tools/vm/run", "--build", BUILD, "--cards", "2"]
    for card, kind in enumerate(("good", "buggy")):
        command += ["--plugin", f"{card}:{BUILD}/rtl/{kind}/sf16_unit.so"]
    script = '"$0" selftest -d npu0 --reset --json; echo; "$0" selftest -d npu1 -k --json; true'
    printed = subprocess.check_output(
        [*command, "--", "sh", "-c", script, QRT], cwd=ROOT, env=environment({}), text=True
    )
    return [json.loads(text) for text in printed.split("\n\n")]


def test_the_unit_passes_the_selftest(selftests):
    assert selftests[0]["passed"] and not failures(selftests[0]["stages"], "stage")


def test_the_selftest_finds_the_bug(selftests):
    found = failures(selftests[1]["stages"], "stage")
    assert list(found) == ["sf16-mul", "sf16-matvec"]
    assert_shows_a_tie_rounded_down(found["sf16-mul"])
