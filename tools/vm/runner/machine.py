# SPDX-License-Identifier: MIT
"""QEMU and the simulator. They share only sockets and unnamed files, so nothing is left on disk."""

import argparse
import ctypes
import json
import os
import platform
import re
import signal
import socket
import subprocess
from pathlib import Path
from typing import Any, BinaryIO

from . import RunError
from .options import IOMMU_MODES, built

PR_SET_PDEATHSIG = 1

KERNEL_ARGUMENTS = (
    "console=ttyS0 console_msg_format=syslog loglevel=5 no_console_suspend printk.devkmsg=on "
    "panic=-1 oops=panic "
    # For speed, and because a busy host makes the guest's clocks look broken.
    "mitigations=off cryptomgr.notests no_timer_check tsc=reliable"
)


def clock_arguments() -> list[str]:
    """The guest reads the host's TSC, and on a busy host can misjudge its rate tenfold."""
    found = re.search(r"^bogomips\s*: ([0-9.]+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    if platform.machine() != "x86_64" or not found:
        return []
    return [f"tsc_early_khz={float(found[1]) * 500:.0f}"]  # two for each cycle


def unnamed_file(name: str) -> BinaryIO:
    return os.fdopen(os.memfd_create(name), "w+b")


def spawn(command: list[str], **arguments: Any) -> subprocess.Popen[bytes]:
    """Starts a process that dies with this one, however this one dies."""
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def tie() -> None:
        prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)

    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, preexec_fn=tie, start_new_session=True, **arguments
    )


class Machine:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.files = {
            name: unnamed_file(name)
            for name in ("ram", "initramfs", "log", "stdout", "stderr", "qemu", "sim", "preload")
        }
        self.sockets: dict[str, socket.socket] = {}
        self.qemu_ends: list[socket.socket] = []
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.monitor = self.connect("monitor").makefile("rb")
        self.deleted: set[str] = set()
        self.present: set[int] = set()

    def connect(self, name: str) -> socket.socket:
        """Makes the socket of one of QEMU's character devices."""
        self.sockets[name], far = socket.socketpair()
        self.qemu_ends.append(far)
        return self.sockets[name]

    def read(self, name: str, start: int = 0) -> bytes:
        fd = self.files[name].fileno()
        return os.pread(fd, max(os.fstat(fd).st_size - start, 0), start)

    def text(self, name: str) -> str:
        return self.read(name).decode(errors="replace")

    def path(self, name: str) -> str:
        return f"/proc/self/fd/{self.files[name].fileno()}"

    def start_sim(self) -> None:
        qtest = self.connect("qtest")
        self.plug_socket, far = socket.socketpair()
        command = [str(built(self.options.build / "bin/qnpu-sim"))]
        command += [f"--qtest={qtest.fileno()}", f"--plug={far.fileno()}"]
        command += ["--iommu"] * self.options.has_iommu
        command += [f"--set={text}" for text in self.options.set]
        command += [f"--plugin={text}" for text in self.options.plugin]
        command += [f"--log={self.options.bus_log}"] * bool(self.options.bus_log)
        command += [f"--analog={self.options.analog}"] * bool(self.options.analog)
        with far, qtest:
            self.processes["sim"] = spawn(
                command,
                pass_fds=(qtest.fileno(), far.fileno()),
                stdout=self.files["sim"],
                stderr=subprocess.STDOUT,
                env=os.environ | {k: v for k, v in self.options.env.items() if k[:4] == "QRT_"},
            )
        if not self.plug_socket.recv(1):
            raise RunError(self.text("sim").strip() or "the simulator did not start")

    def board_arguments(self, image: Path) -> list[str]:
        options = self.options
        low = min(options.memory // 2, 2048)
        arguments = [
            *("-nodefaults", "-no-user-config", "-no-reboot", "-nic", "none", "-display", "none"),
            # With a thread for each CPU, QEMU loses accesses to a proxied device.
            *("-accel", "tcg,thread=single", "-cpu", "max,la57=off", "-smp", str(options.cpus)),
            *("-machine", f"q35,memory-backend=ram,max-ram-below-4g={low}M,sata=off,smbus=off"),
            *("-m", str(options.memory), "-object"),
            f"memory-backend-file,id=ram,size={options.memory}M,share=on,"
            f"mem-path={self.path('ram')}",
            # Native PCIe hot-plug takes seconds, and trips lockdep in the kernel's own code.
            *("-global", "ICH9-LPC.acpi-pci-hotplug-with-bridge-support=on"),
            *("-kernel", str(image), "-initrd", self.path("initramfs"), "-append"),
            " ".join(
                [KERNEL_ARGUMENTS, *clock_arguments(), IOMMU_MODES[options.iommu], *options.append]
            ),
        ]
        return arguments + ["-device", "intel-iommu,intremap=off"] * self.options.has_iommu

    def channel_arguments(self) -> list[str]:
        self.connect("requests")
        self.connect("wake")
        arguments = []
        for name, end in zip(self.sockets, self.qemu_ends, strict=True):
            arguments += ["-chardev", f"socket,id={name},fd={end.fileno()}"]
        for name in "log", "stdout", "stderr":
            arguments += ["-chardev", f"file,id={name},path={self.path(name)}"]
        arguments += ["-mon", "chardev=monitor,mode=control"]
        arguments += ["-object", "qtest,id=qtest,chardev=qtest,log=none"]
        arguments += ["-serial", "chardev:log", "-serial", "chardev:wake"]
        arguments += ["-device", "virtio-serial-pci,max_ports=4"]
        for port, name in enumerate(("stdout", "stderr", "requests"), 1):
            arguments += ["-device", f"virtserialport,nr={port},chardev={name}"]
        return arguments

    def share_arguments(self) -> list[str]:
        if self.options.standalone:
            return []
        shares = {"host": "/,readonly=on"}
        for index, path in enumerate(self.options.share):
            shares[f"share{index}"] = str(path).replace(",", ",,")
        arguments = []
        for tag, spec in shares.items():
            arguments += ["-virtfs"]
            arguments += [f"local,mount_tag={tag},security_model=none,multidevs=remap,path={spec}"]
        return arguments

    def slot_arguments(self) -> list[str]:
        """Empty slots, where the guest asks for its cards once it has booted.

        QEMU 7.2 can use freed memory if a proxied device is there when the IOMMU is turned on.
        """
        arguments = []
        for card in range(self.options.cards):
            # Above 5 GT/s, Linux waits after a bus reset for a link bit that QEMU never sets.
            arguments += ["-device", f"pcie-root-port,id=port{card},chassis={card + 1},x-speed=5"]
        return arguments

    def start(self, image: Path) -> None:
        self.start_sim()
        command = ["qemu-system-x86_64", *self.board_arguments(image), *self.channel_arguments()]
        command += self.share_arguments() + self.slot_arguments()
        # A copy, since LD_PRELOAD cannot hold a path with a space.
        self.files["preload"].write(built(self.options.build / "vm/no-kvm.so").read_bytes())
        self.files["preload"].flush()
        files = [file.fileno() for file in self.files.values()]
        self.processes["qemu"] = spawn(
            command,
            pass_fds=files + [end.fileno() for end in self.qemu_ends],
            stdout=self.files["qemu"],
            stderr=subprocess.STDOUT,
            env=os.environ | {"LD_PRELOAD": self.path("preload")},
        )
        for end in self.qemu_ends:
            end.close()

    def next_message(self) -> dict[str, Any]:
        line = self.monitor.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("QEMU has gone")
        message: dict[str, Any] = json.loads(line)
        if message.get("event") == "DEVICE_DELETED":
            self.deleted.add(message["data"].get("device"))
        return message

    def ask(self, command: str, fds: tuple[int, ...] = (), **arguments: str) -> Any:
        """Runs a command of QEMU's monitor."""
        request = json.dumps({"execute": command, "arguments": arguments}).encode()
        socket.send_fds(self.sockets["monitor"], [request], fds)
        while True:
            message = self.next_message()
            if "error" in message:
                raise RunError(f"{command}: {message['error']['desc']}")
            if "return" in message:
                return message["return"]

    def unplug(self, card: int) -> None:
        if card not in self.present:
            raise RunError(f"card {card} is not plugged in")
        self.deleted.clear()
        self.ask("device_del", id=f"card{card}")
        while f"card{card}" not in self.deleted:
            self.next_message()
        self.present.remove(card)

    def plug(self, card: int) -> None:
        if card in self.present or card >= self.options.cards:
            raise RunError(f"there is no empty slot {card}")
        for_sim, for_qemu = socket.socketpair()
        with for_sim, for_qemu:
            socket.send_fds(self.plug_socket, [bytes([card])], [for_sim.fileno()])
            self.ask("getfd", (for_qemu.fileno(),), fdname="new")
        self.ask(
            "device_add", driver="x-pci-proxy-dev", id=f"card{card}", bus=f"port{card}", fd="new"
        )
        self.present.add(card)

    def cut_power(self) -> None:
        if "qemu" in self.processes:
            self.processes["qemu"].kill()

    def stop(self) -> int:
        """Ends both processes, and returns the simulator's exit status."""
        self.cut_power()
        if "qemu" in self.processes:
            self.processes["qemu"].wait()
        if "sim" not in self.processes:
            return 0
        for end in self.plug_socket, *self.qemu_ends:
            end.close()
        try:
            return self.processes["sim"].wait(30)
        except subprocess.TimeoutExpired:
            self.processes["sim"].kill()
            return self.processes["sim"].wait()
