# SPDX-License-Identifier: MIT
"""The installed manual pages and completions, against what `qrt --help` says."""

import os
import re
import shlex
import subprocess

import pytest

from support import BUILD, ROOT

# Each prints what its shell offers for the last of "$@". zsh's own two functions need a terminal.
COMPLETE = {
    "bash": """
        source "$0/share/bash-completion/completions/qrt"
        for line; do
            eval "COMP_WORDS=($line)"
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            read -r _ _ function _ < <(complete -p qrt)
            $function
            echo "${COMPREPLY[@]}"
        done""",
    "zsh": """
        fpath=("$0/share/zsh/site-functions")
        autoload _qrt
        compadd() { shift; print -r -- ${(M)@:#$words[-1]*} }
        _files() { print -r -- $words[-1]* }
        for line; do
            eval "words=($line)"
            CURRENT=$#words
            _qrt
        done""",
}


def helps(*words):
    """(words, subcommands, options) for each command at or below these words."""
    text = subprocess.check_output([BUILD / "bin/qrt", *words, "--help"], text=True)
    sections = dict(re.findall(r"^(Commands|Options):\n((?: .*\n)+)", text, re.MULTILINE))
    below = re.findall(r"^  (\S+)", sections.get("Commands", ""), re.MULTILINE)
    options = re.findall(r"^ +(?:-\w, )?(--\S+)", sections["Options"], re.MULTILINE)
    yield ("qrt", *words), below, options
    for name in below:
        yield from helps(*words, name)


@pytest.fixture(scope="module")
def commands():
    found = list(helps())
    assert ("qrt", "op", "linear") in [words for words, _, _ in found]
    return found


def render(page):
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def test_the_manual_has_every_command_and_option(prefix, commands):
    sections = re.split(r"^   (?=qrt )", render(prefix / "share/man/man1/qrt.1"), flags=re.M)
    for (words, _, options), section in zip(commands, sections, strict=True):
        assert section.lower().startswith(" ".join(words))
        assert {option for option in options if option not in section} <= {"--help"}


@pytest.mark.parametrize(
    "page, sources, pattern",
    [
        ("libqrt.3", "libqrt/**/*.c", r'(?:getenv\(|\t\{ )"(QRT_\w+)"'),
        ("qnpu.4", "kmod/*.c", r"MODULE_PARM_DESC\((\w+)"),
    ],
)
def test_the_pages_name_every_variable_and_parameter(page, sources, pattern):
    names = {name for path in ROOT.glob(sources) for name in re.findall(pattern, path.read_text())}
    assert names and names <= set(render(ROOT / "docs/man" / page).split())


@pytest.mark.parametrize("shell", COMPLETE)
def test_completion(prefix, commands, tmp_path, shell):
    (tmp_path / "weights.npy").touch()
    expected = {
        ("qrt", "op", "linear", "w"): ["weights.npy"],
        ("qrt", "op", "linear", "x.npy", "-o", ""): ["weights.npy"],
        ("qrt", "op", "linear", "x.npy", "--ac"): ["--activation"],
        ("qrt", "info", "--device", "em"): ["emu", "emu-noflags"],
        ("qrt", "self"): ["selftest"],
    }
    if shell == "bash":
        expected["qrt", "info", "--device", "=", "em"] = ["emu", "emu-noflags"]
    for words, below, options in commands:
        expected[*words, "--"] = options
        if below:
            expected[*words, ""] = below

    offered = subprocess.check_output(
        [shell, "-fc" if shell == "zsh" else "-c", COMPLETE[shell], prefix]
        + [shlex.join(words) for words in expected],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"},
        text=True,
    )
    for (words, want), line in zip(expected.items(), offered.splitlines(), strict=True):
        assert sorted(line.split()) == sorted(want), words
