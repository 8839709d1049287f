# SPDX-License-Identifier: MIT
"""Turns a file with a row of features for each sample into a .npy file of quantum states.

The output has shape (rows, 2^N), and appears only once it is whole.
"""

import argparse
import contextlib
import os
import re
import signal
import sys
import warnings
from collections.abc import Generator

import numpy as np

import qrt
from qrt import _qrt
from qrt._interop import Array
from qrt.qdp import _backend, _checks, _files
from qrt.qdp._reading import Batches, Plan

#: A batch holds about this many amplitudes, and at most this many rows.
_BATCH_AMPLITUDES = 1 << 22
_BATCH_ROWS = 65536


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m qrt.qdp", description=__doc__)
    add = parser.add_argument
    add("input", help=".npy, .npz, .pb, .pt, .csv, .tsv, .parquet, .arrow or .feather; or a folder")
    add("-o", "--output", required=True, metavar="FILE", help="where to write the result")
    add("-n", "--qubits", required=True, type=int, metavar="N", help="from 1 to 30")
    add("-m", "--method", default="amplitude", help="or angle, basis, phase, iqp-z or iqp")
    add("--precision", default="float32", help="float32 (default) for complex64, or float64")
    add("--backend", default="auto", help="auto, host, npu, pytorch, cuda, amd or opencl")
    add("-d", "--device", help="the device to run commands on (default: $QRT_DEVICE)")
    add("--columns", metavar="A,B,...", help="the columns that hold the features")
    add("--nulls", choices=("fill_zero", "reject"), help="what a null does (default: fill_zero)")
    return parser


def _make_plan(args: argparse.Namespace) -> Plan:
    qubits, backend = _checks.qubits(args.qubits), _backend.parse(args.backend)
    number = 0
    if named := re.fullmatch(rf"({'|'.join(_backend.GPUS)})(0|[1-9][0-9]*)", args.device or ""):
        backend, number = named[1] if backend == "auto" else backend, int(named[2])
    if args.device and backend in _backend.GPUS and not (named and named[1] == backend):
        raise _checks.QdpError(f"--backend {backend} does not go with --device {args.device}")
    # A device that is asked for by name is never replaced.
    if args.device not in (None, "host") and backend in ("host", "pytorch"):
        raise _checks.QdpError(f"--backend {backend} runs on no device; drop it, or --device")
    precision = _checks.precision("--precision", args.precision)
    if backend == "auto" and args.device and (args.device, precision) != ("auto", "float64"):
        backend = "npu"
    with contextlib.suppress(OSError):
        if os.path.samefile(args.input, args.output):
            raise _checks.QdpError(f"{args.output} is the input; name another output")
    return Plan(
        qubits,
        _checks.encoding(args.method),
        precision,
        "host" if backend == "npu" and args.device == "host" else backend,
        number,
        batch_size=min(max(_BATCH_AMPLITUDES >> qubits, 1), _BATCH_ROWS),
        columns=tuple(args.columns.split(",")) if args.columns else None,
        reject_nulls=args.nulls == "reject",
    )


def _with_progress(batches: Batches) -> Generator[Array, None, None]:
    def show(text: str) -> None:
        if sys.stderr.isatty():
            print(text, end="", file=sys.stderr, flush=True)

    rows = batches.rows or batches.source_rows
    done, total = 0, f" of {rows}" if rows else ""
    try:
        show(f"\rencoded 0{total} rows")
        for batch in batches:
            yield np.asarray(batch)
            done += batch.shape[0]
            show(f"\rencoded {done}{total} rows")
    finally:
        show("\n")


def _convert(args: argparse.Namespace, plan: Plan) -> None:
    plan.path = _files.check_path(args.input)
    if plan.backend == "npu":
        qrt.config(device=args.device)
    dtype = _checks.complex_type(plan.precision)
    with contextlib.closing(_with_progress(Batches(plan))) as batches:
        _qrt.qdp_save(os.fsencode(args.output), dtype, 1 << plan.qubits, batches)


def _say(text: str) -> None:
    print(f"qrt.qdp: {text.replace(' .columns', ' --columns')}", file=sys.stderr)


def _main() -> int:
    warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
    parser = _parser()
    args = parser.parse_args()
    try:
        plan = _make_plan(args)
    except _checks.QdpError as error:
        parser.error(str(error))
    try:
        _convert(args, plan)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (ValueError, RuntimeError, OSError, MemoryError, ImportError) as error:
        _say(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(_main())
