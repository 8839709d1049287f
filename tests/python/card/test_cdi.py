# SPDX-License-Identifier: MIT
"""`qrt cdi`: on the host there is no card to describe, and in the guest there are two."""

import json
import os
import stat
import subprocess
from pathlib import Path

from support import BUILD, ON_CARD

# What a container runtime does with one device's edits, as far as /dev and the environment go.
CONTAINER = """
    mount -t tmpfs none /dev && mkdir /dev/accel && mknod "$1" c "$2" "$3" && exec "$0" info --json
"""


def qrt(*words):
    return subprocess.run([BUILD / "bin/qrt", *words], capture_output=True, text=True)


def check_cards(done):
    cards = [row for row in json.loads(qrt("list", "--json").stdout)["devices"] if row["node"]]
    spec = json.loads(done.stdout)
    assert (spec["cdiVersion"], spec["kind"]) == ("0.5.0", "qnpu/accel")
    edits = {device["name"]: device["containerEdits"] for device in spec["devices"]}
    nodes = {c[key]: [c["node"]] for c in cards for key in ("name", "pci_address", "serial")}
    assert all(edits[name]["env"] == [f"QRT_DEVICE={name}"] for name in nodes)
    nodes["all"] = [card["node"] for card in cards]
    assert {name: [n["path"] for n in edits[name]["deviceNodes"]] for name in edits} == nodes
    assert edits["all"]["env"] == [f"QRT_DEVICE={cards[0]['name']}"]
    return edits


def check_container(edits, name):
    path = edits["deviceNodes"][0]["path"]
    node = os.stat(path)
    assert stat.S_ISCHR(node.st_mode)
    numbers = str(os.major(node.st_rdev)), str(os.minor(node.st_rdev))
    printed = subprocess.check_output(
        ["unshare", "--mount", "sh", "-c", CONTAINER, BUILD / "bin/qrt", path, *numbers],
        env={"PATH": os.environ["PATH"]} | dict(text.split("=") for text in edits["env"]),
    )
    assert json.loads(printed)["name"] == name


def test_the_spec_describes_the_cards_that_there_are():
    done = qrt("cdi")
    if not ON_CARD and not list(Path("/sys/bus/pci/drivers/qnpu").glob("*:*")):
        assert (done.returncode, done.stdout) == (1, "")
        assert "there is no card" in done.stderr
        return
    assert (done.returncode, done.stderr) == (0, "")
    edits = check_cards(done)
    if ON_CARD:
        for name in list(edits)[-3:]:
            check_container(edits[name], "npu1")
