# SPDX-License-Identifier: MIT
"""Times qrt beside its peers, through Python. `make bench` supplies the environment.

The ratio is the fastest peer's time over ours. The exit status is 1 if a result is wrong; a missed
target is only marked, since it depends on the machine.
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

from harness import ROWS, Row, measure
from qrt import _qrt

REPORT_VERSION = 1
PACKAGES = ("numpy", "ml_dtypes", "scipy", "torch", "onnxruntime")
THREAD_VARIABLES = ("QRT_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Our results come from a pool of huge pages. Fresh pages would cost the peers more than their work.
WARM_ALLOCATOR = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("hugetlb=1", "mmap_max=0", f"trim_threshold={1 << 36}", f"top_pad={1 << 28}")
)
LINE = "{:<48} {:>7} {:>9} {:>9}  {:<14} {:>6} {:>6} {:<6} {:>13}"


def select_rows(patterns: list[str]) -> list[Row]:
    for file in sorted(Path(__file__).with_name("rows").glob("*.py")):
        importlib.import_module(f"rows.{file.stem}")
    return [
        row
        for row in ROWS
        if not patterns or any(re.search(p, f"{row.area}: {row.name}") for p in patterns)
    ]


def work(patterns: list[str], threads: int) -> None:
    """Prints a line of JSON for each row."""
    # Whatever a peer prints must not mix with those lines.
    results = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for row in select_rows(patterns):
        result = {"area": row.area, "name": row.name, "threads": threads, "target": row.target}
        try:
            result |= measure(row, threads)
        except Exception as error:
            traceback.print_exc()
            result["error"] = repr(error)
        print(json.dumps(result), file=results, flush=True)


def run_worker(patterns: list[str], threads: int) -> Iterator[dict[str, Any]]:
    """The peers read their settings as they load, so each thread count has a process of its own."""
    env = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads))
    env |= {"GLIBC_TUNABLES": WARM_ALLOCATOR, "QRT_DEVICE": os.environ.get("QRT_DEVICE", "emu")}
    command = [sys.executable, __file__, "--worker", str(threads), "--", *patterns]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as worker:
        yield from map(json.loads, worker.stdout or ())
    if worker.returncode:
        sys.exit(f"bench: the run on {threads} thread(s) ended with status {worker.returncode}")


def format_result(result: dict[str, Any]) -> str:
    name = f"{result['area']}: {result['name']}"
    if "error" in result:
        return f"{name:<48} {result['threads']:>7} FAILED: {result['error'][:200]}"
    seconds, target, rate = result["seconds"], result["target"], ""
    if result["flops"] or result["bytes"]:
        unit = "GFLOP/s" if result["flops"] else "GB/s"
        rate = f"{(result['flops'] or result['bytes']) / seconds / 1e9:.1f} {unit}"
    return LINE.format(
        name,
        result["threads"],
        f"{seconds * 1e3:.4g}",
        f"{result['peer_seconds'][result['peer']] * 1e3:.4g}",
        result["peer"],
        f"{result['ratio']:.2f}",
        target or "",
        "MISSED" if target and result["ratio"] < target else "",
        rate,
    )


def describe_machine() -> dict[str, Any]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": models[0] if models else platform.machine(),
        "cpus": len(os.sched_getaffinity(0)),
        "isa": _qrt.get_isa(),
        "qrt": _qrt.version,
        "python": platform.python_version(),
    } | {name: importlib.metadata.version(name) for name in PACKAGES}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions for 'AREA: ROW'")
    parser.add_argument("--threads", type=int, action="append", help="repeatable; default: 1 and 2")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    parser.add_argument("--list", action="store_true", help="only name the rows")
    parser.add_argument("--worker", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()

    if args.worker:
        work(args.patterns, args.worker)
        return 0
    if args.list:
        print(*(f"{row.area}: {row.name}" for row in select_rows(args.patterns)), sep="\n")
        return 0

    machine, results = describe_machine(), []
    print(", ".join(f"{key} {value}" for key, value in machine.items()))
    print(LINE.format("", "threads", "ours, ms", "peer, ms", "peer", "ratio", "target", "", "ours"))
    for threads in args.threads or (1, 2):
        for result in run_worker(args.patterns, threads):
            results.append(result)
            print(format_result(result), flush=True)
    if not results:
        parser.error("no row matches; --list names them")
    if args.json:
        report = {"version": REPORT_VERSION, "machine": machine, "rows": results}
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    return any("error" in result for result in results)


if __name__ == "__main__":
    sys.exit(main())
