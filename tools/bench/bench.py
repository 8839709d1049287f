# SPDX-License-Identifier: MIT
"""Times qrt beside its peers, through Python. `make bench` supplies the environment.

The ratio is the fastest peer's time over ours. The exit status is 1 if a result is wrong. Speed
never fails the run, since it depends on the machine.
"""

import argparse
import importlib
import importlib.metadata
import json
import os
import platform
import re
import subprocess
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness
import limits
import report
import scaling
from harness import ROWS, Row
from qrt import _qrt

REPORT_VERSION = 1
PACKAGES = ("numpy", "ml_dtypes", "scipy", "torch", "onnxruntime")
THREAD_VARIABLES = ("QRT_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Our results come from a pool of huge pages. Fresh pages would cost the peers more than their work.
WARM_ALLOCATOR = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("hugetlb=1", "mmap_max=0", f"trim_threshold={1 << 36}", f"top_pad={1 << 28}")
)


def select_rows(patterns: list[str]) -> list[Row]:
    for file in sorted(Path(__file__).with_name("rows").glob("*.py")):
        importlib.import_module(f"rows.{file.stem}")
    return [
        row
        for row in ROWS
        if not patterns or any(re.search(p, f"{row.area}: {row.name}") for p in patterns)
    ]


def work(args: argparse.Namespace, threads: int) -> None:
    """Prints a line of JSON for each row."""
    # Whatever a peer prints must not mix with those lines.
    results = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    measure = scaling.measure if args.scaling else harness.measure
    for row in select_rows(args.patterns):
        result = {"area": row.area, "name": row.name, "threads": threads, "target": row.target}
        try:
            result |= measure(row, threads)
        except Exception as error:
            traceback.print_exc()
            result["error"] = repr(error)
        print(json.dumps(result), file=results, flush=True)


def environment(threads: int) -> dict[str, str]:
    env = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    env |= {"GLIBC_TUNABLES": WARM_ALLOCATOR, "QRT_DEVICE": os.environ.get("QRT_DEVICE", "emu")}
    return env | {"ORT_DISABLE_TELEMETRY": "1"}


def run_worker(threads: int) -> Iterator[dict[str, Any]]:
    """The peers read their settings as they load, so each thread count has a process of its own."""
    command = [sys.executable, __file__, "--worker", str(threads), *sys.argv[1:]]
    with subprocess.Popen(command, env=environment(threads), stdout=subprocess.PIPE) as worker:
        yield from map(json.loads, worker.stdout or ())
    if worker.returncode:
        sys.exit(f"bench: the run on {threads} thread(s) ended with status {worker.returncode}")


def time_opening() -> float:
    """Seconds for a new process to open the emulator, once it has loaded the library."""
    source = "import qrt, timeit; print(timeit.timeit(lambda: qrt.config(device='emu'), number=1))"
    return float(subprocess.check_output([sys.executable, "-c", source]))


def describe_machine(*packages: str) -> dict[str, Any]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": models[0] if models else platform.machine(),
        "cpus": len(os.sched_getaffinity(0)),
        "isa": _qrt.get_isa(),
        "fma_gflops": round(limits.fma_rate(1) / 1e9, 1),
        "memory_gb_per_s": round(limits.bandwidth(1 << 29, 1) / 1e9, 1),
        "open_emulator_ms": round(time_opening() * 1e3, 3),
        "qrt": _qrt.version,
        "python": platform.python_version(),
    } | {name: importlib.metadata.version(name) for name in (*PACKAGES, *packages)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions for 'AREA: ROW'")
    parser.add_argument("--threads", type=int, action="append", help="repeatable; default: 1 and 2")
    parser.add_argument("--scaling", action="store_true", help=scaling.__doc__)
    parser.add_argument("--output", type=Path, help="a folder for the JSON, and the chart")
    parser.add_argument("--list", action="store_true", help="only name the rows")
    parser.add_argument("--worker", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()

    if args.worker:
        work(args, args.worker)
        return 0
    if args.list:
        print(*(f"{row.area}: {row.name}" for row in select_rows(args.patterns)), sep="\n")
        return 0

    machine, results = describe_machine(), []
    print(", ".join(f"{key} {value}" for key, value in machine.items()))
    print(report.heading(args.scaling))
    for threads in (1,) if args.scaling else args.threads or (1, 2):
        for result in run_worker(threads):
            results.append(result)
            print(report.line(result), flush=True)
    if not results:
        parser.error("no row matches; --list names them")
    if args.output:
        stem = args.output / ("bench-scaling" if args.scaling else "bench")
        whole = {"version": REPORT_VERSION, "machine": machine, "rows": results}
        stem.with_suffix(".json").write_text(json.dumps(whole, indent=1) + "\n")
        if not args.scaling:
            report.draw(results, stem.with_suffix(".svg"))
    return any("error" in result for result in results)


if __name__ == "__main__":
    sys.exit(main())
