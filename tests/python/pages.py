# SPDX-License-Identifier: MIT
"""Finds the fenced examples of the README and of docs/, and runs them as a reader would.

sh        each command, one to a line, must succeed
console   the same for each `$ command`, which must print what follows it; `...` is any text
python    continues the page's earlier blocks, after all its other examples have run
pycon     the same, as a doctest
c         is compiled and run
text      right after a python or c block, what that prints; elsewhere it is not an example

A c, cmake or python block whose first line is a comment with a file's name is saved under that
name, for later commands. A command that cannot run here ends with `# needs WHAT`, or is in EXEMPT.
"""

import dataclasses
import os
import re
import subprocess
import sys
import textwrap

from support import BUILD, ROOT

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]

# Commands that are run, as they are written, by something else.
RUN_ELSEWHERE = {
    r"make (demo|lint|check|check-threads|check-arm|fuzz|check-debug)$": ".ci/run",
    r"make( all| firmware| python| module| vm-needs)*$": "make check, before its tests",
    r"(\S*python3? -m )?pip install \.$": "tests/python/install.py",
    r"python3 -m venv ~/qrt-env |PYTHONPATH=build/python build/venv/": "make check-fresh",
}
# Commands that are not run, and why. Each is reported as a skip.
EXEMPT = {
    r"tools/setup |.*\bsudo ": "needs root",
    r"qrt regs(?! --list)": "needs root and a card",
    r"podman ": "needs a container engine and a card",
    r"(\S*python3? -m )?(pip|venv) ": "needs a package index",
    r"make (?!(un)?install |help$)": "is a build or a test run that is too long for here",
    r"(?!tools/vm/run -- build/).*tools/vm/run ": "needs a guest of its own",
}
# A block with such a command runs in the guest; see card/test_pages.py.
NEEDS_CARD = re.compile(r"tools/vm/run -- build/|qrt .*\bnpu\d")

FENCE = re.compile(
    r"^( *)(```+|~~~+)([^\n]*)\n(.*?)^\1\2\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL
)
LOOKS_LIKE_CODE = re.compile(r"^(#include |import \w|from \S+ import |>>> |\$ \w)", re.MULTILINE)
BOUNDARY = "-- the next block --"
DOCTEST = """
import doctest as _doctest
_test = _doctest.DocTestParser().get_doctest({!r}, {{}}, "the block", None, 0)
_test.globs = globals()
_runner = _doctest.DocTestRunner(verbose=False, optionflags=_doctest.ELLIPSIS)
_outcome = _runner.run(_test, clear_globs=False)
assert _outcome.attempted and not _outcome.failed
"""


@dataclasses.dataclass
class Command:
    line: str
    expected: str = ""

    @property
    def bare(self):
        return re.sub(r"(^|\s)#.*", "", self.line).strip()

    @property
    def run_elsewhere(self):
        return any(re.match(pattern, self.bare) for pattern in RUN_ELSEWHERE)

    @property
    def exemption(self):
        """Why it is not run here, or None."""
        if stated := re.search(r"\s# (?:.*; )?(needs .*)", self.line):
            return stated[1]
        return next((why for pattern, why in EXEMPT.items() if re.match(pattern, self.bare)), None)


@dataclasses.dataclass
class Block:
    language: str
    text: str
    expected: str

    @property
    def file_name(self):
        named = re.match(r"(?://|#) (\S+\.\w+)\n", self.text)
        return named[1] if named and self.language in ("c", "cmake", "python") else None

    @property
    def commands(self):
        text = self.text.replace("\\\n", "")
        if self.language == "console":
            before, *steps = re.split(r"^\$ ", text, flags=re.MULTILINE)
            assert not before, f"a console block must start with '$ ':\n{text}"
            return [Command(*step.split("\n", 1)) for step in steps]
        return [Command(line) for line in text.splitlines()] if self.language == "sh" else []

    @property
    def runnable(self):
        return [c for c in self.commands if c.bare and not c.run_elsewhere and not c.exemption]

    @property
    def needs_card(self):
        return any(NEEDS_CARD.search(command.bare) for command in self.runnable)

    @property
    def needs_torch(self):
        return self.language in ("python", "pycon") and bool(re.search(r"\btorch\b", self.text))


def blocks(page):
    found = FENCE.findall(page + "\n")
    return [Block(name, textwrap.dedent(text), expected) for _, _, name, text, expected in found]


def read(name):
    return blocks((ROOT / name).read_text(encoding="utf-8"))


def check_output(printed, expected):
    pattern = re.escape(expected.strip() or "...").replace(r"\.\.\.", ".*")
    assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"{printed}\nis not\n{expected}"


class Reader:
    """Follows a page in a folder that looks like a built checkout, with qrt installed in prefix."""

    def __init__(self, folder, prefix, device):
        self.folder, self.python = folder, []
        for real, mirror in (BUILD, folder / "build"), (ROOT, folder):
            mirror.mkdir(exist_ok=True)
            for path in real.iterdir():
                if path.name != "build" and (path.is_dir() or real == ROOT):
                    (mirror / path.name).symlink_to(path)
        self.environment = {
            "HOME": str(folder / "home"),
            "PATH": f"{prefix}/bin:{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
            "PYTHONPATH": str(BUILD / "python"),
            "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
            "LD_LIBRARY_PATH": f"{prefix}/lib",
            "QRT_DEVICE": device,
        }

    def run(self, *command):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
        return done.stdout

    def shell(self, line, expected=""):
        check_output(self.run("bash", "-eo", "pipefail", "-c", line), expected)

    def save(self, block):
        (self.folder / block.file_name).write_text(block.text)

    def block(self, block):
        if block.file_name:
            self.save(block)
            if block.language == "c":
                self.shell(
                    f"cc -Wall -Werror -c {block.file_name} $(pkg-config --cflags qrt libdrm)"
                )
            elif block.language == "python":
                compile(block.text, block.file_name, "exec")
        elif block.language == "c":
            (self.folder / "example.c").write_text(block.text)
            self.shell("cc -Wall -Werror example.c $(pkg-config --cflags --libs qrt) -lm")
            self.shell("./a.out", block.expected)
        elif block.language == "python":
            self.python.append((block.text, block.expected))
        elif block.language == "pycon":
            self.python.append((DOCTEST.format(block.text), ""))
        elif block.language in ("sh", "console"):
            for command in block.runnable:
                self.shell(command.line, command.expected)
        else:
            assert block.language in ("text", ""), f"no rule for a block of '{block.language}'"
            assert not LOOKS_LIKE_CODE.search(block.text), f"name its language:\n{block.text}"

    def follow(self, page):
        for block in page:
            self.block(block)
        if self.python:
            source = f"\nprint({BOUNDARY!r})\n".join(text for text, _ in self.python)
            printed = self.run(sys.executable, "-c", source).split(BOUNDARY)
            for part, (_, expected) in zip(printed, self.python, strict=True):
                check_output(part, expected)
