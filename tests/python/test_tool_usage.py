# SPDX-License-Identifier: MIT
"""The qrt command's help, its errors, and the reports that need no card."""

import re
import subprocess
from pathlib import Path

import pytest

from support import BUILD, ROOT
from tool_support import QRT, tool, tool_on_terminal

HAS_CARD = any(
    "v00001234d00004E50" in path.read_text()
    for path in Path("/sys/bus/pci/devices").glob("*/modalias")
)
without_card = pytest.mark.skipif(HAS_CARD, reason="this machine has a card")
CARD_COMMANDS = ["status", "top", "pci", "regs", "reset", "dump", "fw log"]


def commands(*path):
    """Each command's words and its help, found as a user would find them."""
    text = tool(*path, "--help").text()
    yield path, text
    listed = re.search(r"^Commands:\n(.*?)\n\n", text, re.S | re.M)
    for line in listed[1].splitlines() if listed else ():
        yield from commands(*path, line.split()[0])


def test_every_command_has_help_and_refuses_an_unknown_option():
    found = dict(commands())
    assert {("doctor",), ("fw", "log"), ("op", "linear")} <= set(found)
    for path, text in found.items():
        assert text.startswith(" ".join(["Usage: qrt", *path]))
        if len(path) == 1:
            assert re.search(rf"^Examples?\b.*^  qrt {path[0]}\b", text, re.M | re.S), path
        tool(*path, "--frobnicate").refused("unknown option '--frobnicate'", status=2)


@pytest.mark.parametrize(
    "line, words",
    [
        ("", "a command is needed"),
        ("frob", "unknown command 'frob'"),
        ("fw", "'qrt fw --help' lists them"),
        ("info -q", "unknown option '-q'"),
        ("info --device", "--device needs a value"),
        ("list extra", "takes no operands, but got 1"),
        ("top --count 0", "--count is '0'"),
        ("top -i 1s", "--interval is '1s'"),
        ("bench --time 99999999999999999999", "from 0 to 60000"),
        ("bench warp", "unknown workload 'warp'"),
        ("selftest -d emu --reset", "--reset needs a card"),
        ("selftest -d emu --stage mul,", "there is no stage ''; the stages are registers firm"),
        ("selftest -d emu --stage sf16", "there is no stage 'sf16'"),
        ("selftest -d emu --stage ring", "the stage ring needs a card"),
        ("vectors write --unit gpu folder", "there is no unit 'gpu'"),
        ("doctor --expect 0", "--expect is '0'"),
        ("metrics --count 2", "needs --json or --output"),
        ("regs 0x2000=1", "MSIX_ADDRESS_LO is read-only"),
        ("regs 0x2010", "nor in the MSI-X table"),
        ("reset --pci --reload", "exclude each other"),
        ("dump --discard file", "do not go with a FILE"),
        ("regs NOSUCH", "unknown register 'NOSUCH'"),
        ("regs ID=1", "ID is read-only"),
        ("regs control", "CONTROL is write-only"),
        ("regs SCRATCH=0x100000000", "not from 0 to 0xffffffff"),
        ("regs SCRATCH=", "the value '' for SCRATCH"),
        ("regs 0x2", "not a multiple of 4"),
        ("regs 0x100", "below 0x100"),
        ("regs --list ID", "takes no registers"),
    ],
)
def test_wrong_command_line(line, words):
    tool(*line.split()).refused(words, status=2)


@pytest.mark.parametrize(
    "command", ["info", "selftest", "bench", "characterize", "doctor", "metrics", *CARD_COMMANDS]
)
@pytest.mark.parametrize("device", ["gpu7", "npu63", "fffe:01:00.0", "0123456789abcdef"])
def test_unknown_device(command, device):
    tool(*command.split(), "-d", device).refused(device)


@pytest.mark.parametrize("command", ["selftest", "bench", "characterize"])
def test_host_runs_no_commands(command):
    tool(command, "-d", "host").refused("host runs no commands")


@pytest.mark.parametrize(
    "name, value",
    [
        ("QRT_DEVICE", "gpu"),
        ("QRT_DEVICE", "npu00"),
        ("QRT_DEVICE", "host"),
        ("QRT_NUM_THREADS", "0"),
        ("QRT_NUM_THREADS", "two"),
        ("QRT_ISA", "mmx"),
        ("QRT_ROUNDING", "up"),
        ("QRT_LOG", "loud"),
    ],
)
def test_bad_environment_variable(name, value):
    tool("info", **{name: value}).refused(name, f"'{value}'")


def test_an_error_cannot_reach_the_terminal():
    tool("info", "-d", "a\x1b[2J\n\u009b1m\u00e9").refused("'a?[2J??1m\u00e9'")


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        done = subprocess.run([QRT, "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "cannot write the output" in done.stderr


@without_card
def test_machine_without_a_card():
    assert [row["name"] for row in tool("list", "--json").report()["devices"]] == [
        "emu",
        "emu-noflags",
    ]
    assert tool("info", "--json").report()["name"] == "emu"
    (check,) = tool("doctor", "--json").report(status=1)["checks"]
    assert (check["check"], check["result"], check["cause"]) == ("bus", "failed", "no-card")
    assert "\nqnpu_cards 0\n" in tool("metrics").text()
    for command in CARD_COMMANDS:
        tool(*command.split()).refused("no card")


def test_info_shows_the_settings_in_force():
    info = tool("info", "--json", QRT_DEVICE="emu-noflags", QRT_ISA="ref", QRT_NUM_THREADS="3")
    report = info.report()
    assert " ".join(report["capabilities"]) == "dma bf16 sf16 exact_cos batch conv vector narrow"
    assert (report["runtime"]["isa"], report["runtime"]["threads"]) == ("ref", 3)
    assert tool("--version").text() == f"qrt {report['runtime']['version']}\n"


def test_register_names_are_those_of_the_header():
    header = (ROOT / "uapi/qnpu_hw.h").read_text()
    rows = re.findall(r'X\((\w+),\s+(0x\w+), (\w\w), "(.*)"\)', header)
    assert len(rows) > 30
    assert [tuple(row.values()) for row in tool("regs", "-l", "--json").report()["registers"]] == [
        (name, int(offset, 16), access.lower(), text) for name, offset, access, text in rows
    ]


@pytest.mark.parametrize(
    "device, skipped", [("emu", []), ("emu-noflags", ["events", "sf16-events"])]
)
def test_selftest_on_the_emulator(device, skipped):
    stages = tool("selftest", "-d", device, "--json").report()["stages"]
    results = {row["stage"]: row["result"] for row in stages}
    assert {"dma", "matvec", "sf16-div", "events"} <= set(results)
    assert {k: v for k, v in results.items() if v != "passed"} == dict.fromkeys(skipped, "skipped")


def test_selftest_needs_a_good_profile(tmp_path):
    (tmp_path / "profile").write_text("noise 0.1\n")
    tool("selftest", "-d", "emu", "--tolerance", tmp_path / "profile").refused("profile")


def test_colour_only_on_a_terminal():
    plain = tool("selftest", "-d", "emu").text()
    coloured = tool_on_terminal("selftest", "-d", "emu")
    assert "\x1b" not in plain and "\x1b[32mpassed\x1b[m" in coloured
    assert re.sub(r"\x1b\[\d*m|\r", "", coloured) == plain
    assert "\x1b" not in tool_on_terminal("selftest", "-d", "emu", NO_COLOR="1")
    assert "\x1b" not in tool_on_terminal("selftest", "-d", "emu", "--json")


def test_bench_reports_rates_that_follow_from_its_times():
    rows = tool("bench", "-d", "emu", "--time", "0", "--json").report()["workloads"]
    help_text = tool("bench", "--help").text()
    for row in rows:
        assert row["name"] in help_text and row["runs"] == 3
        assert 0 < row["best_us"] <= row["median_us"] <= row["p99_us"]
    amounts = {row["name"]: row["rate"] * row["median_us"] / 1e6 for row in rows}
    for name, amount in ("latency", 1), ("dma-copy", 2**23 / 1e9), ("matmul", 2 * 512**3 / 1e9):
        assert amounts[name] == pytest.approx(amount, rel=1e-4)
    chosen = tool("bench", "-d", "emu", "-t", "0", "--json", "mul").report()["workloads"]
    assert [row["name"] for row in chosen] == ["mul"]


def test_digits_example():
    done = subprocess.run(
        [BUILD / "examples/digits", ROOT / "libqrt/examples/digits"],
        env={"QRT_DEVICE": "emu"},
        capture_output=True,
        text=True,
        check=True,
    )
    correct, total = map(int, re.search(r"correct (\d+)/(\d+) on emu\n\Z", done.stdout).groups())
    assert total >= 300 and correct >= 0.92 * total


def test_the_manual_explains_every_cause_that_doctor_names():
    sources = "".join(path.read_text() for path in (ROOT / "tools/qrt").rglob("doctor_*.c"))
    causes = set(re.findall(r'(?:\(f,|\{ "[\w-]*",)\s+"([a-z-]+)",', sources))
    manual = (ROOT / "docs/troubleshooting.md").read_text()
    assert len(causes) > 25
    assert {cause for cause in causes if f"`{cause}`" not in manual} == set()


def test_the_manual_quotes_only_real_messages():
    folders = (ROOT / name for name in ("kmod", "libqrt", "tools/qrt"))
    sources = "".join(path.read_text() for folder in folders for path in folder.rglob("*.c"))
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    quoted = re.findall("`(.*?)`", " ".join(cells))
    assert len(quoted) > 30
    assert [words for words in quoted if words not in sources] == []
