# SPDX-License-Identifier: MIT
"""Running the qrt command as a user does, on the host or in a guest."""

import json
import os
import pty
import re
import struct
import subprocess
import textwrap
import zlib
from dataclasses import dataclass

import numpy as np
import pytest

from support import BUILD

QRT = BUILD / "bin/qrt"

# A periodic function that is neither even nor odd, and does not peak at 1.
ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)
CURVE = 0.8 * np.cos(ANGLES) + 0.2 * np.sin(2 * ANGLES) - 0.1 * np.cos(3 * ANGLES) + 0.05
ANALOG_CARD = {"noise": 0.01, "dac_bits": 9, "adc_bits": 11, "full_scale": 2, "tcos": CURVE}


@dataclass
class Run:
    status: int
    out: str
    err: str

    def report(self, status=0):
        """The JSON that it printed, which must be strict and printable ASCII."""
        assert self.status == status, self
        assert self.out.isascii() and self.out.replace("\n", "").isprintable()
        return json.loads(self.out, parse_constant=pytest.fail)

    def text(self):
        assert (self.status, self.err) == (0, "")
        return self.out

    def refused(self, *words, status=1):
        """It printed nothing but a one-line error with all these words."""
        assert (self.status, self.out) == (status, ""), self
        assert self.err.startswith("qrt: ") and self.err.endswith("\n")
        assert self.err[:-1].isprintable()
        for word in words:
            assert word in self.err


def environment(changes):
    return {k: v for k, v in os.environ.items() if not k.startswith(("QRT_", "NO_COLOR"))} | changes


def tool(*words, **variables):
    done = subprocess.run(
        [QRT, *map(str, words)], env=environment(variables), capture_output=True, timeout=120
    )
    return Run(done.returncode, done.stdout.decode(), done.stderr.decode())


def tool_on_terminal(*words, **variables):
    """What a terminal receives, which must be little enough for its buffer."""
    ours, theirs = pty.openpty()
    subprocess.run([QRT, *words], env=environment({"TERM": "xterm"} | variables), stdout=theirs)
    os.write(theirs, b"\0")
    received = b""
    while not received.endswith(b"\0"):
        received += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return received[:-1].decode()


def firmware_image(
    payload=b"\x73\x00\x50\x10", form=1, hardware=1, interface=0x10000, version=0x10203
):
    """An image, by default of release 1.2.3, laid out as uapi/qnpu_fw.h says."""
    rest = struct.pack("<4I32x", len(payload), hardware, interface, version) + payload
    return b"QNPU-FW\n" + struct.pack("<2I", form, zlib.crc32(rest)) + rest


def profile_text(tcos=(), version=1, **settings):
    lines = [f"{key} {value}" for key, value in settings.items()] + [f"tcos {y}" for y in tcos]
    return "\n".join([f"qrt-analog-profile {version}", *lines, "end\n"])


def curve_in(profile):
    return np.array(re.findall(r"^tcos (.*)", profile, re.MULTILINE), float)


def in_guest(script, machine="plain", order=0):
    """Gives the test `runs`: a Run for each `run` in the script. See guest/conftest.py."""
    return pytest.mark.guest(textwrap.dedent(script), machine, order)
