# SPDX-License-Identifier: MIT
"""The command line."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from . import RunError

TOOLS = Path(__file__).resolve().parents[1]
MAX_CARDS = 8  # SIM_MAX_CARDS

# What each mode adds to the kernel's command line.
IOMMU_MODES = {
    "strict": "intel_iommu=on iommu.strict=1",
    "lazy": "intel_iommu=on iommu.strict=0",
    "off": "",
    "swiotlb": "swiotlb=131072,force",
}

EPILOG = """\
The exit status is the command's; or 124 if time ran out; or 125 if the guest could not run, its
kernel reported trouble, or a card made a stray DMA access.

examples:
  tools/vm/run -- build/bin/qrt list
  tools/vm/run --cards 2 --set 1:hang=1 --user render -- build/bin/qrt selftest
"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RunError(message)


def number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text) or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"'{text}' is not a number from {low} to {high}")
        return int(text)

    return parse


def variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name, value


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{text}': {error}") from None


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"'{text}' does not exist")
    return Path(text).absolute()


def directory(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"'{text}' is not a directory")
    return Path(text).resolve()


def make_parser() -> Parser:
    parser = Parser(
        prog="tools/vm/run",
        usage="%(prog)s [options] -- COMMAND...",
        description="Runs a host command in a guest that has the qnpu module and simulated cards.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )

    def one(name: str, value: str, text: str, kind: Callable[[str], object], default: str) -> None:
        text += f" (default: {default})" if default else ""
        parser.add_argument(name, metavar=value, help=text, type=kind, default=default or None)

    def many(name: str, value: str, text: str, kind: Callable[[str], object]) -> None:
        parser.add_argument(name, metavar=value, help=text, type=kind, action="append", default=[])

    one("--cards", "N", "simulated cards", number(0, MAX_CARDS), "1")
    many("--set", "[CARD:]NAME=VALUE", "a fault or other control; see qnpu-sim --help", str)
    many("--plugin", "[CARD:]FILE[,ARGUMENT]", "a library that stands in for a unit or a card", str)
    one("--bus-log", "FILE", "save a log of the cards' register accesses and DMA", Path, "")
    one("--analog", "PROFILE", "an analog model for the cards to follow", existing, "")
    one(
        "--memory", "MIB", "RAM, of which half or more lies above 4 GiB", number(256, 2**20), "1024"
    )
    one("--cpus", "N", "processors, which take turns on one host thread", number(1, 8), "1")
    parser.add_argument("--iommu", choices=IOMMU_MODES, default="strict", help="(default: strict)")
    one("--kernel", "KERNEL", "a flavour of tools/vm/kernel, or an image file", str, "amd64")
    one("--modules", "DIR", "the lib/modules/RELEASE of an image file", directory, "")
    many("--append", "ARGS", "more kernel arguments", str)
    one("--build", "DIR", "where make put its output, if not in build/", directory, "")
    one("--module", "FILE", "the driver, if not kmod/qnpu.ko there", existing, "")
    many("--param", "NAME=VALUE", "a parameter of the driver, such as a time limit", variable)
    parser.add_argument("--no-load", action="store_true", help="leave the driver unloaded")
    parser.add_argument(
        "--user",
        choices=("root", "render", "plain"),
        default="root",
        help="root (the default), or an ordinary user in or out of the render group",
    )
    many("--env", "NAME=VALUE", "a variable for the command", variable)
    many("--share", "DIR", "a host directory that the guest may really write to", directory)
    parser.add_argument(
        "--standalone",
        action="store_true",
        help="show the guest only copies of COMMAND and its libraries; it can then suspend",
    )
    many("--copy", "PATH", "with --standalone, another program, file or directory", existing)
    one("--timeout", "SECONDS", "time limit, boot included", number(1, 10**7), "600")
    many("--allow-log", "REGEX", "kernel messages that are expected", pattern)
    one("--log", "FILE", "save the kernel's log", Path, "")
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def parse() -> argparse.Namespace:
    options = make_parser().parse_args()
    if options.command[:1] == ["--"]:
        del options.command[0]
    if not options.command:
        raise RunError("no command; see --help")
    if options.standalone and options.share:
        raise RunError("--standalone cannot --share a directory")
    if options.kernel == "debug" and not options.standalone:
        raise RunError("the debug kernel cannot see the host's files; it needs --standalone")
    if options.copy and not options.standalone:
        raise RunError("--copy needs --standalone")
    if options.param and options.no_load:
        raise RunError("--param is for a driver that is loaded, so cannot go with --no-load")
    for name in "set", "plugin":
        for text in getattr(options, name):
            card = re.match("([0-9]+):", text)
            if card and int(card[1]) >= options.cards:
                raise RunError(f"--{name} {text}: there is no card {card[1]}")

    options.build = options.build or TOOLS.parents[1] / "build"
    options.module = options.module or options.build / "kmod/qnpu.ko"
    options.has_iommu = "intel_iommu" in IOMMU_MODES[options.iommu]
    options.env = dict(options.env)
    return options


def built(path: Path) -> Path:
    if not path.is_file():
        raise RunError(f"{path} is missing; `make vm-needs` builds it")
    return path
