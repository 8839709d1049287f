# SPDX-License-Identifier: MIT
"""Attends to a running guest: passes on its output, serves its requests and watches the clock."""

import contextlib
import os
import select
import time
from threading import Event, Thread

from . import RunError
from .machine import Machine

TICK_SECONDS = 0.05


class Session:
    def __init__(self, machine: Machine, timeout: int) -> None:
        self.machine = machine
        self.deadline = time.monotonic() + timeout
        self.timed_out = False
        self.over = Event()
        self.passed_on = {"stdout": 0, "stderr": 0}

    def pass_on_output(self) -> None:
        for fd, name in enumerate(self.passed_on, 1):
            data = memoryview(self.machine.read(name, self.passed_on[name]))
            self.passed_on[name] += len(data)
            with contextlib.suppress(BrokenPipeError):
                while data:
                    select.select([], [fd], [])
                    data = data[os.write(fd, data) :]

    def pump(self) -> None:
        while not self.over.wait(TICK_SECONDS):
            self.pass_on_output()

    def watch(self) -> None:
        while not self.over.wait(TICK_SECONDS):
            self.timed_out = time.monotonic() > self.deadline
            if self.timed_out or self.machine.processes["sim"].poll() is not None:
                self.machine.cut_power()
                return

    def wake_when_asleep(self) -> None:
        """Returns at the guest's next request, which it makes once it is awake again."""
        machine = self.machine
        start = len(machine.read("log"))
        machine.sockets["requests"].sendall(b"ok\n")
        while not select.select([machine.sockets["requests"]], [], [], TICK_SECONDS)[0]:
            if machine.ask("query-status")["status"] == "suspended":
                machine.ask("system_wakeup")
            elif b"suspend-to-idle" in machine.read("log", start):
                machine.sockets["wake"].sendall(b"\n")

    def answer(self, verb: str, argument: str) -> str:
        try:
            if verb == "plug":
                self.machine.plug(int(argument))
            elif verb == "unplug":
                self.machine.unplug(int(argument))
            elif verb != "awake":
                return f"unknown request '{verb}'"
        except (RunError, ValueError) as error:
            return str(error)
        return "ok"

    def serve(self) -> int | None:
        self.machine.ask("qmp_capabilities")
        requests = self.machine.sockets["requests"]
        for line in requests.makefile(errors="replace"):
            verb, _, argument = line.strip().partition(" ")
            if verb == "exit":
                # By the time that QEMU answers, it has written all that the guest sent before.
                self.machine.ask("query-status")
                return int(argument)
            if verb == "suspend":
                self.wake_when_asleep()
            else:
                requests.sendall(f"{self.answer(verb, argument)}\n".encode())
        return None

    def run(self) -> int | None:
        """The command's exit status, or None if the guest ended without one."""
        threads = [Thread(target=target, daemon=True) for target in (self.pump, self.watch)]
        for thread in threads:
            thread.start()
        try:
            status = self.serve()
        except ConnectionError:
            status = None
        self.over.set()
        for thread in threads:
            thread.join()
        self.pass_on_output()
        return status
