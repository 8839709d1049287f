# SPDX-License-Identifier: MIT
"""Reads libqrt's table of operators. Run as a script, it prints the table for docs/operators.md."""

import re
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2] / "libqrt/graph/operators/table.c"


def read_operators():
    """Each operator that a file may name, with its first and last opset."""
    text = SOURCE.read_text()
    newest = re.search(r"#define NOW (\d+)", text)[1]
    rows = re.findall(r'\{ "([\w.]+)",\s+\w+,\s+(\d+),\s+(\w+),', text)
    assert len(rows) == text.count('{ "')
    return {
        name: (int(first), int(last.replace("NOW", newest)))
        for name, first, last in rows
        if not name.startswith("qrt.")
    }


OPERATORS = read_operators()


def markdown():
    by_opsets = {}
    for name, opsets in OPERATORS.items():
        domain, _, short = name.rpartition(".")
        by_opsets.setdefault((domain, *opsets), []).append(short)
    lines = ["| Opsets | Operators |", "|---|---|"]
    for (domain, first, last), names in sorted(by_opsets.items()):
        opsets = f"{first} to {last}" if last > first else first
        lines.append(f"| {f'`{domain}` ' if domain else ''}{opsets} | {', '.join(names)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(markdown(), end="")
