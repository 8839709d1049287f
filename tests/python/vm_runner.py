# SPDX-License-Identifier: MIT
"""tools/vm/run, whose verdict every guest test relies on.

These boot guests, so pytest runs them only when given this file.
"""

import contextlib
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import BUILD, ROOT

RUN = [ROOT / "tools/vm/run", "--build", BUILD]
BARE = ["--cards", "0", "--no-load", "--iommu", "off"]


def children(parent):
    found = {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            head, _, tail = path.read_text().rpartition(") ")
            if int(tail.split()[1]) == parent:
                found[head.partition(" (")[2]] = int(path.parent.name)
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


def run(*arguments, then_send=None):
    """Gives the exit status and both outputs, having seen that QEMU and the simulator are gone."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*RUN, *arguments], **pipes) as runner:
        while not {"qnpu-sim", "qemu-system-x86"} <= (started := children(runner.pid)).keys():
            assert runner.poll() is None, runner.stderr.read()
            time.sleep(0.05)
        if then_send:
            runner.send_signal(then_send)
        stdout, stderr = runner.communicate()
    deadline = time.monotonic() + (30 if then_send == signal.SIGKILL else 0)
    while any(map(is_running, started.values())):
        assert time.monotonic() < deadline, started
        time.sleep(0.05)
    return runner.returncode, stdout, stderr.decode()


def test_the_commands_status_output_and_shared_files_come_back(tmp_path):
    shared, private, data = tmp_path / "shared", tmp_path / "private", bytes(range(256)) * 1024
    shared.mkdir()
    private.write_bytes(data)
    script = """
        sleep 10000 &
        echo 'WARNING: as planned' >/dev/kmsg
        cat "$1"; echo changed >"$1"; echo "$WORD" >"$2/new"; printf '[%s]' "$3" >&2; exit 7
    """
    options = ["--share", shared, "--env", "WORD=a b", "--allow-log", "as planned"]
    command = ["sh", "-c", script, "sh", private, shared, "it's  $x"]
    assert run(*BARE, *options, "--", *command) == (7, data, "[it's  $x]")
    assert (private.read_bytes(), (shared / "new").read_text()) == (data, "a b\n")


def test_a_kernel_warning_fails_a_command_that_succeeded(tmp_path):
    script = "echo '<4>WARNING: planted' >/dev/kmsg && echo done"
    options = ["--standalone", "--log", tmp_path / "log"]
    status, stdout, stderr = run(*BARE, *options, "--", "sh", "-c", script)
    assert (status, stdout) == (125, b"done\n")
    assert "the kernel reported trouble" in stderr and "WARNING: planted" in stderr
    assert "WARNING: planted" in (tmp_path / "log").read_text()


def test_a_stray_access_fails_the_run_and_a_wrong_result_fails_the_soak():
    options = ["--standalone", "--cards", "2", "--set", "0:strays=1", "--set", "1:wrong-result=9"]
    status, stdout, stderr = run(*options, "--", BUILD / "tests/soak", "100000", "0", "0")
    assert status == 125 and "stray DMA accesses: 1" in stderr
    # Either kind of client may get the first of those jobs, and the soak stops there.
    assert any(
        f"card 1: {who} wrong values" in stderr for who in ("a job gave", "its memory holds")
    )
    assert stdout.endswith(b" 1 failed\n")


def test_the_time_limit():
    status, _, stderr = run(*BARE, "--timeout", "3", "--", "sleep", "10000")
    assert status == 124 and "the time limit of 3 s ran out" in stderr


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_no_process_outlives_a_runner_that_is_killed(number, status):
    assert run(*BARE, "--", "sleep", "10000", then_send=number)[0] == status


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "no command"),
        ("--cards 9 -- true", "'9' is not a number from 0 to 8"),
        ("--set 1:hang=1 -- true", "there is no card 1"),
        ("--set hnag=1 -- true", "unknown control 'hnag'"),
    ],
)
def test_a_wrong_option_is_named(arguments, words):
    done = subprocess.run([*RUN, *arguments.split()], capture_output=True, text=True)
    assert done.returncode == 125 and words in done.stderr
