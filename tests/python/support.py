# SPDX-License-Identifier: MIT
"""Helpers that several test files use."""

import json
import os
import subprocess
import sys
import textwrap
from decimal import Decimal
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("QRT_BUILD", ROOT / "build"))
ON_CARD = os.environ.get("QRT_DEVICE", "").startswith("npu")
needs_card = pytest.mark.card
#: Such as "opencl0". Without it, the tests that have the mark are skipped.
GPU = os.environ.get("QRT_TEST_GPU", "")
GPU_BACKEND = GPU.rstrip("0123456789")
GPU_NUMBER = int(GPU.removeprefix(GPU_BACKEND) or 0)
needs_gpu = pytest.mark.gpu


def bf16(values):
    return np.asarray(values, np.float32).astype(ml_dtypes.bfloat16)


def codes(array):
    """The bits of each element, as unsigned integers."""
    return array.view(f"u{array.dtype.itemsize}")


def assert_same_bits(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_array_equal(codes(got), codes(want))


def run_python(source, **environment):
    """Runs `source` in a new interpreter, which must succeed, and gives what it printed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def read_trace(path):
    """The events in a file that QRT_TRACE named."""
    trace = json.loads(path.read_text(), parse_float=Decimal)
    assert trace["otherData"] == {"format": "qrt-trace", "version": 1}
    return trace["traceEvents"]


def encloses(outer, inner):
    """Whether one event of a trace lies within another, on the same thread."""
    return outer["tid"] == inner["tid"] and (
        outer["ts"] <= inner["ts"] <= outer["ts"] + outer["dur"] - inner.get("dur", 0)
    )


def make(*arguments):
    """Runs the project's make as a user would, on the build that is under test."""
    return subprocess.run(
        ["make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments],
        env={name: value for name, value in os.environ.items() if not name.startswith("MAKE")},
        capture_output=True,
        text=True,
    )
