# SPDX-License-Identifier: MIT
"""Whether a row's speed holds at other sizes, and beside a busy process. No peer is timed."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qrt
from harness import Case, Row, best_times, mean_time
from model_sides import memory
from qrt import _qrt


def _scratch(call: Callable[[], Any]) -> int:
    """The peak of a call's memory from an empty pool, less what its result still holds."""
    _qrt.trim_pool()
    Path("/proc/self/clear_refs").write_text("5")
    _result = call()
    _qrt.trim_pool()
    return memory("VmHWM") - memory("VmRSS")


def _slowdown(case: Case, other: Case) -> float:
    other.check(other.ours())
    first, second = best_times([case.ours, other.ours], 1)
    return (second / (other.flops or other.bytes)) / (first / (case.flops or case.bytes))


def _busy_slowdown(call: Callable[[], Any]) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            one = mean_time(call)
            with qrt.config(threads=2):
                return mean_time(call) / one
        finally:
            spinner.kill()


def measure(workload: Row, threads: int) -> dict[str, Any]:
    """Each figure but `scratch` is a ratio of times for each operation or byte."""
    case = workload.prepare()
    result = {"busy": _busy_slowdown(case.ours), "scratch": _scratch(case.ours)}
    if workload.odd:
        result["odd"] = _slowdown(case, workload.prepare(**workload.odd))
    if workload.tenfold:
        large = workload.prepare(**workload.tenfold)
        result |= {"tenfold": _slowdown(case, large), "tenfold_scratch": _scratch(large.ours)}
    return result
