# SPDX-License-Identifier: MIT
"""The pages that repeat what the code says must go on agreeing with it."""

import re

import qrt
from support import ROOT


def read(path):
    return (ROOT / path).read_text()


def test_the_card_page_has_every_register_and_opcode():
    page = read("docs/card.md")
    registers = re.findall(r"X\((\w+),\s+(0x\w+), (\w+),", read("uapi/qnpu_hw.h"))
    opcodes = re.findall(r"QNPU_OP_(\w+) = (0x\w+)", read("uapi/qnpu_cmd.h"))
    assert registers and opcodes
    for name, offset, access in registers:
        assert f"| `{offset}` | `{name}` | {access} |" in page
    for name, opcode in opcodes:
        assert f"| `{opcode}` | `{name}` |" in page


def test_every_control_and_setting_is_described():
    controls = re.findall(r'\tX\(\w+, "([a-z-]+)",', read("tools/sim/control.h"))
    assert controls
    for page, names in ("simulator.md", controls), ("python.md", qrt.config()):
        assert set(names) <= set(re.findall(r"`([\w-]+)[`=]", read(f"docs/{page}")))
