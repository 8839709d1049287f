# SPDX-License-Identifier: MIT
"""`qrt encode` and `python -m qrt.qdp`, as users run them."""

import os
import pty
import resource
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from qdp_support import assert_states, draw, formula, tensor_proto

from support import BUILD

MODULE = [sys.executable, "-m", "qrt.qdp"]


@pytest.fixture(params=[[BUILD / "bin/qrt", "encode"], MODULE], ids=["tool", "module"])
def command(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", [[3, 4], [0, 1]])
    return request.param


def run(command, words, **options):
    return subprocess.run([*command, *words.split()], capture_output=True, text=True, **options)


def test_a_file_is_encoded_in_silence(command, rng, tmp_path):
    x = draw(rng, "iqp", 2, 70000)
    (tmp_path / "x.pb").write_bytes(tensor_proto(x))
    done = run(command, "x.pb -o out.npy --qubits 2 --method iqp --precision f64")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert_states(np.load("out.npy"), formula(x, 2, "iqp"), 1e-13)

    assert run(command, "x.npy -o out.npy -n 1 -d auto --precision f64").returncode == 0
    assert_states(np.load("out.npy"), [[0.6, 0.8], [0, 1]], 1e-13)

    assert run(command, "x.npy -o out.npy -n 1 -d emu").returncode == 0
    assert np.load("out.npy").dtype == np.complex64
    assert_states(np.load("out.npy"), [[0.6, 0.8], [0, 1]])


def test_a_terminal_shows_progress(command):
    ours, theirs = pty.openpty()
    subprocess.run([*command, "x.npy", "-o", "out.npy", "-n", "1"], stderr=theirs, check=True)
    os.close(theirs)
    with open(ours, "rb") as terminal:
        assert b"\rencoded 2 of 2 rows" in terminal.readline()


def test_a_failure_leaves_the_old_output_and_nothing_else(command, tmp_path):
    np.save("late.npy", np.r_[np.ones((70000, 2)), [[0, 0]]])
    (tmp_path / "out.npy").write_text("old")
    before = sorted(os.listdir())

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))

    for words, status, message, setup in [
        ("late.npy -o out.npy -n 1", 1, "late.npy: row 70000 has zero norm", None),
        ("late.npy -o out.npy -n 1", 1, "cannot write out.npy", fill_the_disk),
        ("no.npy -o out.npy -n 1", 1, "no.npy", None),
        ("x.npy -o no/out.npy -n 1", 1, "no/out.npy", None),
        ("x.npy -o out.npy -n 1 -d emu --precision f64", 1, "complex64", None),
        ("x.npy -o s.parquet -n 1", 1, "the format is .npy, not .parquet", None),
        ("x.npy -o s.CSV -n 1", 1, "the format is .npy, not .CSV", None),
        ("x.npy -o ./x.npy -n 1", 2, "is the input", None),
        ("x.npy -o out.npy", 2, "--qubits", None),
        ("x.npy -o out.npy -n 31", 2, "30", None),
        ("x.npy -o out.npy -n 1 -m zz", 2, "iqp-z", None),
        ("x.npy -o out.npy -n 1 --backend tpu", 2, "host", None),
        ("x.npy -o out.npy -n 1 --backend cuda -d emu", 2, "does not go with", None),
        ("x.npy -o out.npy -n 1 --backend cuda -d cuda99", 1, "there is no cuda99", None),
        ("x.npy -o out.npy -n 1 --backend host -d emu", 2, "runs on no device", None),
    ]:
        done = run(command, words, preexec_fn=setup)
        assert done.returncode == status and message in done.stderr, (words, done.stderr)
        assert "Traceback" not in done.stderr
        assert (sorted(os.listdir()), (tmp_path / "out.npy").read_text()) == (before, "old")


def test_tables_are_read_through_the_package(command, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    pq.write_table(pa.table({"a": [3, None], "s": ["?", "?"], "b": [4, 1]}), "x.parquet")
    words = "x.parquet -o out.npy -n 1"
    assert "with --columns" in run(command, words).stderr
    words += " --columns b,a"
    assert "row 1 has a null" in run(command, f"{words} --nulls reject").stderr
    done = run(command, words)
    assert done.returncode == 0
    assert done.stderr.startswith("qrt.qdp: warning: x.parquet: column 'a' has missing values")
    assert_states(np.load("out.npy"), [[0.8, 0.6], [1, 0]])


def test_without_the_package_the_tool_says_what_to_install(tmp_path):
    def complaint():
        done = run([BUILD / "bin/qrt", "encode"], "x.csv -o out.npy -n 1", env={"PATH": tmp_path})
        assert done.returncode == 1 and done.stderr.count("\n") == 1
        return done.stderr

    assert "pip install 'qrt[arrow]'" in complaint()
    (tmp_path / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    (tmp_path / "python3").chmod(0o755)
    assert "pip install 'qrt[arrow]'" in complaint()
