# SPDX-License-Identifier: MIT
"""The qrt command on files, good and bad: arrays, firmware images and dumps."""

import io
import struct
import zlib

import numpy as np
import pytest

from support import ROOT
from tool_support import firmware_image, tool

VALUES = np.arange(-6, 6, dtype=np.float32).reshape(3, 4)


def npy(array, **options):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, **options)
    return stream.getvalue()


def relu(tmp_path, contents):
    (tmp_path / "in.npy").write_bytes(contents)
    return tool("op", "relu", "-d", "emu", tmp_path / "in.npy", "-o", tmp_path / "out.npy")


@pytest.mark.parametrize(
    "contents",
    [
        npy(VALUES),
        npy(VALUES.astype(">f8")),
        npy(np.asfortranarray(VALUES)),
        npy(VALUES.astype(np.float16), version=(2, 0)),
        npy(VALUES.astype(np.int8), version=(3, 0)),
    ],
    ids=["plain", "big-endian", "fortran", "version 2", "version 3"],
)
def test_odd_but_valid_npy(tmp_path, contents):
    assert relu(tmp_path, contents).text() == ""
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), VALUES.clip(0), strict=True)


BAD_NPY = {
    "the file is empty": b"",
    "it ends in its header": npy(VALUES)[:40],
    "truncated: float32 (3, 4) takes 48 bytes, but it holds 47": npy(VALUES)[:-1],
    "more than one array": npy(VALUES) * 2,
    "not a .npy file": b"1,2,3\n4,5,6\n",
    "zip archive": b"PK\3\4" + bytes(60),
    "version 9": npy(VALUES).replace(b"NUMPY\1", b"NUMPY\x09"),
    "damaged .npy header": npy(VALUES).replace(b"(3, 4)", b"(3,-4)"),
    "too large for any file": npy(VALUES).replace(
        b"(3, 4), }" + b" " * 18, b"(3, 4" + b"0" * 18 + b"), }"
    ),
    "it holds records": npy(np.zeros(2, "f4,i4")),
    "its data type is '<U1'": npy(np.array(["a"])),
    "its data type is '|O'": npy(np.array([None])),
    "its data type is '?[m'": npy(VALUES).replace(b"<f4", b"\x1b[m"),
    "save it as float32": npy(np.zeros(2, "V2")),
}


@pytest.mark.parametrize("words", BAD_NPY)
def test_bad_npy_is_named_and_loses_nothing(tmp_path, words):
    (tmp_path / "out.npy").write_bytes(b"precious")
    relu(tmp_path, BAD_NPY[words]).refused("in.npy: ", words)
    assert (tmp_path / "out.npy").read_bytes() == b"precious"
    assert relu(tmp_path, npy(VALUES)).status == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.npy", "out.npy"]


def test_op_linear(tmp_path):
    arrays = {"x": VALUES, "w": VALUES[:2] / 2, "b": np.float32([1, -40])}
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    x, w, b, y = (tmp_path / f"{name}.npy" for name in "xwby")
    tool("op", "linear", x, w, b, "--activation", "relu", "-o", y, QRT_DEVICE="emu").text()
    np.testing.assert_array_equal(np.load(y), (VALUES @ arrays["w"].T + arrays["b"]).clip(0))
    tool("op", "mul", x, w, "-o", y, QRT_DEVICE="emu").refused("(3, 4)", "(2, 4)")
    tool("op", "relu", tmp_path / "none.npy", "-o", y, "-d", "emu").refused("none.npy", "No such")
    tool("op", "relu", x).refused("add -o FILE", status=2)


def inspect(tmp_path, command, contents, *options):
    (tmp_path / "file").write_bytes(contents)
    return tool(*command.split(), tmp_path / "file", *options)


def test_firmware_header(tmp_path):
    image = firmware_image(bytes(100), interface=0x10007)
    assert inspect(tmp_path, "fw info", image, "--json").report() == {
        "file": str(tmp_path / "file"),
        "size": 164,
        "format": 1,
        "version": "1.2.3",
        "interface": "1.7",
        "hardware_major": 1,
        "payload_size": 100,
        "checksum": zlib.crc32(image[16:]),
        "usable": True,
        "problem": None,
    }


BAD_FIRMWARE = {
    "too short": b"",
    "not a qnpu firmware": b"\x7fELF" * 20,
    "format version": firmware_image(form=2),
    "truncated": firmware_image()[:-1],
    "checksum mismatch": firmware_image()[:-1] + b"\xff",
    "version of the hardware": firmware_image(hardware=2),
    "version of the firmware interface": firmware_image(interface=0x20000),
}


@pytest.mark.parametrize("words", BAD_FIRMWARE)
def test_bad_firmware(tmp_path, words):
    report = inspect(tmp_path, "fw info", BAD_FIRMWARE[words], "--json").report(status=1)
    assert not report["usable"] and words in report["problem"]


def dump(log=b"", head=None, version=1):
    """A crash in job 17, a MATVEC; laid out as uapi/qnpu_dump.h says."""
    registers = bytearray(256)
    struct.pack_into("<3I", registers, 0x24, 5, 0, 17)
    struct.pack_into("<2I", registers, 0x50, 3, 0x1234)
    shared = bytearray(8192)
    for entry in 0, 1:
        struct.pack_into("<3Q2I", shared, 64 * entry, 100 + entry, 0x1000, 0x2000, 1, 1 + entry)
    struct.pack_into("<Q4IQ", shared, 1024, 100, 4, 0, 0, 0, 999)
    struct.pack_into("<I", shared, 3076, len(log) if head is None else head)
    shared[4096 : 4096 + len(log)] = log
    slot = struct.pack("<2Q2I8x", 0xABC000, 8192, 1, 1)
    command = struct.pack("<2H3I16x2H4xQ2q192x", 0x12, 0, 3, 5, 7, 0, 2, 64, -5, 1)

    header = b"QNPUDUMP" + struct.pack("<2I3Q", version, 2, 86400 * 10**9, 42, 9)
    body = b""
    for part in registers, shared, slot, command:
        header += struct.pack("<2I", 72 + len(body), len(part))
        body += part
    return header + body


def test_dump_is_decoded_and_copied(tmp_path):
    contents = dump(b"one\ntwo\n")
    report = inspect(tmp_path, "dump", contents, "--json", "-o", tmp_path / "copy").report()
    assert (tmp_path / "copy").read_bytes() == contents
    assert report.pop("registers")["CRASH_PC"] == 0x1234
    assert report == {
        "reason": "crash",
        "time": "1970-01-02T00:00:00Z",
        "state": "crashed",
        "crash_cause": "exception",
        "client": 42,
        "job": 9,
        "commands": [
            {"command": 0, "name": "MATVEC", "flags": 0, "rows": 3, "cols": 5, "depth": 7}
            | {"out": "f32@0+64[-5,1]", "in0": None, "in1": None, "in2": None}
        ],
        "slots": [{"slot": 0, "size": 8192, "writable": True, "levels": 1, "root": 0xABC000}],
        "ring": [
            {"entry": 0, "commands": 1, "completion": "bus_error", "engine_ns": 999},
            {"entry": 1, "commands": 2, "completion": None, "engine_ns": 0},
        ],
        "log": ["one", "two"],
    }


def test_a_dump_of_the_first_release():
    report = tool("dump", "--json", ROOT / "tests/kmod/dump-3389bd0.bin").report()
    assert (report["reason"], report["job"], report["commands"][0]["name"]) == ("hang", 1, "FILL")
    assert "running" not in report


def test_a_log_that_has_wrapped_starts_at_its_oldest_byte(tmp_path):
    contents = dump(b"new\n" + b"o" * 4087 + b"\nthe ", head=3 * 4096 + 4)
    assert inspect(tmp_path, "dump", contents, "--json").report()["log"] == ["o" * 4087, "the new"]


def test_a_hostile_log_breaks_neither_json_nor_terminal(tmp_path):
    contents = dump(b'"\\}\x1b]0;title\x07\x00\r\xc2\x9b\xff\n')
    tamed = '"\\}?]0;title??????'
    assert inspect(tmp_path, "dump", contents, "--json").report()["log"] == [tamed]
    assert inspect(tmp_path, "dump", contents).text().endswith(f"log\n  {tamed}\n")


def test_a_dump_of_noise_is_shown_safely(tmp_path, rng):
    good = dump()
    for body in b"\xff" * (len(good) - 72), *(rng.bytes(len(good) - 72) for _ in range(5)):
        contents = good[:12] + body[:28] + good[40:72] + body
        assert inspect(tmp_path, "dump", contents, "--json").report()["reason"] == "unknown"
        assert inspect(tmp_path, "dump", contents).text().replace("\n", "").isprintable()


BAD_DUMPS = {
    "not a qnpu dump": b"",
    "ends in its header": dump()[:71],
    "ends before its shared area": dump()[:4000],
    "ends before its commands": dump()[:-1],
    "ends before its registers": dump()[:40] + b"\xff" * 8 + dump()[48:],
    "too few bytes for its registers": dump()[:44] + bytes(4) + dump()[48:],
    "version 2": dump(version=2),
}


@pytest.mark.parametrize("words", BAD_DUMPS)
def test_bad_dump(tmp_path, words):
    inspect(tmp_path, "dump", BAD_DUMPS[words]).refused(words)
