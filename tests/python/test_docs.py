# SPDX-License-Identifier: MIT
"""Runs the fenced examples of each page in order, in a folder that looks like a built checkout.

sh        each command must succeed
console   the same for each `$ command`, which must print what follows it; `...` is any text
python    continues the page's earlier blocks
c, cmake  saved under the name in a first-line comment; C without one is compiled and run
text      right after a python or c block, what that prints; elsewhere it is not an example
"""

import os
import re
import subprocess
import sys

import pytest

from support import BUILD, ROOT

PAGES = ["README.md", "docs/install.md", "docs/c-interface.md"]

# The only commands that are not run, and why. Their make targets must still exist.
NOT_RUN = {
    r"make (demo|vm-demo|check\S*|lint|fuzz|bench\S*|deb|module|vm-needs)\b": "too slow for here",
    r"make( all| firmware| python)*$": "the test's own prerequisite",
    r"tools/setup |.*\bsudo ": "changes the machine",
    r"tools/vm/run ": "boots a guest",
    r"(\S*python3? -m )?pip install ": "tests/python/install.py does this",
    r"podman run ": "needs a container engine and a card",
}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
BOUNDARY = "-- the next block --"


def check_output(printed, expected):
    pattern = re.escape(expected.strip()).replace(r"\.\.\.", ".*")
    assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"{printed}\nis not\n{expected}"


class Reader:
    """Someone who follows a page from top to bottom."""

    def __init__(self, folder, prefix):
        self.folder, self.python, self.ran = folder, [], 0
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
            "QRT_DEVICE": "emu",
        }

    def run(self, *command):
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout}{done.stderr}"
        self.ran += 1
        return done.stdout

    def shell(self, command, expected=""):
        bare = re.sub(r"(^|\s)#.*", "", command).strip()
        if any(re.match(pattern, bare) for pattern in NOT_RUN):
            makefiles = (ROOT / "Makefile", *ROOT.glob("tools/mk/*.mk"))
            rules = "".join(path.read_text() for path in makefiles)
            for target in re.findall(r"\bmake ([a-z-]+)", bare):
                assert f"\n{target}:" in rules, f"no such target: {bare}"
        elif bare:
            check_output(self.run("bash", "-eo", "pipefail", "-c", command), expected or "...")

    def block(self, language, text, expected):
        named = re.match(r"(?://|#) (\S+\.\w+)\n", text)
        if language == "sh":
            for command in text.replace("\\\n", "").splitlines():
                self.shell(command)
        elif language == "console":
            for step in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                self.shell(*step.split("\n", 1))
        elif language == "python":
            self.python.append((text, expected))
        elif language in ("c", "cmake") and named:
            (self.folder / named[1]).write_text(text)
            if language == "c":
                self.shell(f"cc -Wall -Werror -c {named[1]} $(pkg-config --cflags qrt)")
        elif language == "c":
            (self.folder / "example.c").write_text(text)
            self.shell("cc -Wall -Werror example.c $(pkg-config --cflags --libs qrt) -lm")
            self.shell("./a.out", expected)
        else:
            assert language == "text", f"no rule for a block of '{language}':\n{text}"

    def follow(self, page):
        for language, text, expected in FENCE.findall(page):
            self.block(language, text, expected)
        if self.python:
            source = f"\nprint({BOUNDARY!r})\n".join(text for text, _ in self.python)
            printed = self.run(sys.executable, "-c", source).split(BOUNDARY)
            for part, (_, expected) in zip(printed, self.python, strict=True):
                check_output(part, expected or "...")


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path, prefix):
    reader = Reader(tmp_path, prefix)
    reader.follow((ROOT / page).read_text())
    assert reader.ran


@pytest.mark.parametrize(
    "page",
    [
        "```sh\ntrue\nqrt no-such-command\n```\n",
        "```sh\nmake check-nothing\n```\n",
        "```console\n$ echo 1\n2\n```\n",
        "```python\nprint(1)\n```\n\n```text\n2\n```\n",
        "```c\nint main(void) { return 1; }\n```\n",
        "```bash\ntrue\n```\n",
    ],
)
def test_a_wrong_example_fails(page, tmp_path, prefix):
    with pytest.raises(AssertionError):
        Reader(tmp_path, prefix).follow(page)
