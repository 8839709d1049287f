# SPDX-License-Identifier: MIT
"""Usage: record.py LIBRARY BASELINE

Writes down what libqrt and the uAPI promise, as the assertions that tests/abi/check.c compiles.
clang lists the declarations, and a program built from that list prints their numbers.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
OURS = re.compile(r"(qrt|qnpu|QRT|QNPU|DRM_QNPU|DRM_IOCTL_QNPU)_")
# A later version may give these fields a name and a meaning.
SPARE = re.compile(r"(pad|reserved)\d*")
HEADING = """\
/* SPDX-License-Identifier: MIT */
/* Written by `make abi-baseline`. Adding lines is safe; changing one breaks somebody's program. */
FORMAT(1);
"""
PROBE = r"""
#include <stdio.h>
#include "headers.h"
#define SHOW(name, value) printf(_Generic((value), \
    float: "VALUE(%s, %af)\n", double: "VALUE(%s, %a)\n", \
    int: "VALUE(%s, %d)\n", long: "VALUE(%s, %ld)\n", long long: "VALUE(%s, %lld)\n", \
    unsigned: "VALUE(%s, %#x)\n", unsigned long: "VALUE(%s, %#lx)\n", \
    unsigned long long: "VALUE(%s, %#llx)\n"), name, value)
"""


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def clang(*arguments):
    folders = [f"-I{folder}" for folder in (ROOT / "libqrt/include", ROOT / "uapi", HERE)]
    return output(
        "clang", *folders, *output("pkg-config", "--cflags", "libdrm").split(), *arguments
    )


def printed(line, *values):
    return f'printf("{line}\\n"{"".join(f", {value}" for value in values)});'


def constant(name, body=""):
    if body.startswith('"'):
        return printed(f"TEXT({name}, %s)", json.dumps(body))
    if name.startswith("DRM_IOCTL_"):
        return printed(f"IOCTL({name}, %#lx)", f"(unsigned long){name}")
    if name.endswith("_MINOR"):
        return printed(f"AT_LEAST({name}, %d)", name)
    return f'SHOW("{name}", {name});'


def fields(record):
    """The members, and those of its anonymous members."""
    for node in record.get("inner", []):
        if node["kind"] == "RecordDecl" and not node.get("name"):
            yield from fields(node)
        elif node["kind"] == "FieldDecl" and node.get("name"):
            yield node["name"], node["type"]["qualType"]


def describe_record(node):
    name = f"{node['tagUsed']} {node['name']}"
    members = list(fields(node))
    # These pass with their size: in their first field, in the ioctl's number, or as a stride.
    ioctls = (ROOT / "uapi/qnpu_accel.h").read_text()
    grows = members[0] == ("size", "size_t") or f"{name} {{" in ioctls
    yield printed(f"{'SIZE_AT_LEAST' if grows else 'SIZE'}({name}, %zu)", f"sizeof({name})")
    for member, kind in members:
        if not SPARE.fullmatch(member):
            yield printed(f"FIELD({name}, {member}, %zu, {kind})", f"offsetof({name}, {member})")


def statements(versions):
    tree = json.loads(clang("-fsyntax-only", "-Xclang", "-ast-dump=json", HERE / "headers.h"))
    for node in tree["inner"]:
        name = node.get("name", "")
        if node["kind"] == "EnumDecl":
            names = (value.get("name", "") for value in node.get("inner", []))
            yield from map(constant, filter(OURS.match, names))
        elif node["kind"] == "RecordDecl" and OURS.match(name) and "completeDefinition" in node:
            yield from describe_record(node)
        elif node["kind"] == "FunctionDecl" and name in versions:
            yield printed(f"FUNCTION({name}, {node['type']['qualType']})")
            yield printed(f"SYMBOL({name}, {versions[name]})")

    macros = re.findall(
        r"^#define (\w+) (.+)", clang("-dM", "-E", HERE / "headers.h"), re.MULTILINE
    )
    for name, body in sorted(macros):
        if OURS.match(name) and name != "QRT_API":
            yield constant(name, body)


def main(library, baseline):
    versions = dict(re.findall(r"(\w+)@@(\w+)", output("nm", "-D", "--defined-only", library)))
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "probe.c"), Path(folder, "probe")
        source.write_text("\n".join([PROBE, "int main(void) {", *statements(versions), "}"]))
        clang(source, "-o", program)
        lines = output(program).replace("_Bool", "bool")
    Path(baseline).write_text(HEADING + lines.replace(")\n", ");\n"))


if __name__ == "__main__":
    main(*sys.argv[1:])
