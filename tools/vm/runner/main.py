# SPDX-License-Identifier: MIT
"""One run, from the options to the exit status."""

import argparse
import contextlib
import signal
import sys

from . import RunError, initramfs, kernel
from .machine import Machine
from .options import parse
from .session import Session

TIMED_OUT = 124
FAILED = 125


def complain(message: str, evidence: list[str] | None = None) -> None:
    print(f"vm: {message}", *(evidence or []), sep="\n    ", file=sys.stderr)


def judge(session: Session, status: int | None, sim_status: int) -> int:
    machine = session.machine
    log = machine.text("log").splitlines()
    trouble = kernel.first_trouble(log, machine.options.allow_log)

    if trouble is not None:
        complain("the kernel reported trouble:", log[max(trouble - 10, 0) : trouble + 150])
    if sim_status:
        complain(f"the simulator failed ({sim_status}):", machine.text("sim").splitlines()[-20:])
    if status is None:
        evidence = log[-30:] if trouble is None else []
        if session.timed_out:
            complain(f"the time limit of {machine.options.timeout} s ran out", evidence)
            return TIMED_OUT
        evidence += machine.text("qemu").splitlines()[-10:]
        code = machine.processes["qemu"].returncode
        complain(f"the guest stopped before the command ended (QEMU: {code})", evidence)
        return FAILED
    return FAILED if trouble is not None or sim_status else status


def run(options: argparse.Namespace) -> int:
    image, module_tree = kernel.locate(options)
    machine = Machine(options)
    initramfs.write(machine.files["initramfs"], options, module_tree)

    with options.log.open("wb") if options.log else contextlib.nullcontext() as log:
        try:
            machine.start(image)
            session = Session(machine, options.timeout)
            status = session.run()
        finally:
            sim_status = machine.stop()
            if log:
                log.write(machine.read("log").replace(b"\r", b""))
    return judge(session, status, sim_status)


def main() -> int:
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda caught, _: sys.exit(128 + caught))
    try:
        return run(parse())
    except (RunError, OSError) as error:
        complain(str(error))
        return FAILED
