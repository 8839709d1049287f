# SPDX-License-Identifier: MIT
"""`qrt vectors`, against a testbench that knows only docs/rtl.md."""

import re
import shutil
import struct

import numpy as np
import pytest

from support import ROOT
from tool_support import tool

BF16, F32, SF16 = 1, 2, 3


def words(path):
    return [int(word, 16) for word in re.sub("//.*", "", path.read_text()).split()]


def hex_text(values):
    return "".join(f"{value:02x}\n" for value in values)


class Vector:
    def __init__(self, folder, number):
        self.folder, self.number = folder, number
        self.command = bytes(self["command"])
        self.opcode, _, self.rows, self.cols, self.depth = struct.unpack_from("<2H3I", self.command)

    def path(self, part):
        return self.folder / f"{self.number:04}.{part}.hex"

    def __getitem__(self, part):
        return words(self.path(part))

    def addresses(self, operand, rows, cols):
        slot, dtype, offset, *strides = struct.unpack_from(
            "<2H4xQ2q", self.command, 32 + 32 * operand
        )
        elements = np.add.outer(np.arange(rows) * strides[0], np.arange(cols) * strides[1])
        return self["slots"][3 * slot] + offset + elements * (4 if dtype == F32 else 2)

    def codes(self, part, operand, rows, cols):
        return np.frombuffer(bytes(self[part]), "<u2")[self.addresses(operand, rows, cols) // 2]

    def store(self, address, bits):
        memory = bytearray(self["after"])
        memory[address : address + 2] = int(bits).to_bytes(2, "little")
        self.path("got-memory").write_text(hex_text(memory))


def floats(codes):
    return (np.asarray(codes, np.uint32) << 16).view(np.float32).astype(float)


def write(folder, *options):
    rows = tool("vectors", "write", "--json", *options, folder).report()["vectors"]
    return {row["name"]: Vector(folder, row["number"]) for row in rows}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write(tmp_path_factory.mktemp("vectors"))


@pytest.fixture
def vectors(original, tmp_path):
    """With the results of a perfect design."""
    shutil.copytree(original["fill"].folder, tmp_path, dirs_exist_ok=True)
    copies = {name: Vector(tmp_path, vector.number) for name, vector in original.items()}
    for vector in copies.values():
        shutil.copy(vector.path("after"), vector.path("got-memory"))
        shutil.copy(vector.path("events"), vector.path("got-events"))
    return copies


def verdict(vector, *options):
    """What the checker says of the one vector that may be wrong; None if it passed."""
    run = tool("vectors", "check", "--json", *options, vector.folder)
    rows = run.report(run.status)["vectors"]
    row = rows.pop(vector.number)
    assert all(other["result"] == "passed" for other in rows)
    assert (run.status, row["result"]) == ((1, "failed") if row["detail"] else (0, "passed"))
    return row["detail"]


def test_every_command_and_event_has_vectors(original):
    header = (ROOT / "uapi/qnpu_cmd.h").read_text()
    opcodes = {int(code, 16) for code in re.findall(r"\tQNPU_OP_\w+ = (\w+),", header)}
    assert {vector.opcode for vector in original.values()} == opcodes
    assert np.sum([vector["events"] for vector in original.values()], axis=0)[:4].all()
    index = words(original["fill"].folder / "index.hex")
    assert index == [int.from_bytes(b"QNPUVECS", "big"), 1, len(original), 1]
    for vector in original.values():
        sizes = [len(vector[part]) for part in ("command", "slots", "after", "tolerance", "events")]
        assert list(vector["head"][1:] * np.array([1, 3, 1, 4, 1])) == sizes


def test_the_seed_alone_chooses_the_inputs(original, tmp_path):
    same = write(tmp_path / "same", "--unit", "sf16")
    other = write(tmp_path / "other", "--unit", "SF16", "--seed", 2)
    assert list(same) == list(other) == [name for name in original if name.startswith("sf16")]
    for name, vector in same.items():
        assert vector["before"] == original[name]["before"] != other[name]["before"]


def test_a_product_is_exact_and_meets_ties(original):
    v = original["sf16-mul-edges"]
    a, b = (v.codes("before", i, v.rows, v.cols).view(np.int16).astype(int) for i in (1, 2))
    want = (a * b + 2**14) >> 15
    assert (a * b % 2**15 == 2**14).any()
    assert (v.codes("after", 0, v.rows, v.cols).view(np.int16) == want.clip(max=32767)).all()
    assert (v["events"][0], v["tolerance"]) == ((want > 32767).sum(), [])


def test_a_sum_is_allowed_one_step_at_most(original):
    v = original["matvec"]
    x, w = (
        floats(v.codes("before", 1, v.rows, v.depth)),
        floats(v.codes("before", 2, v.cols, v.depth)),
    )
    want = x @ w.T + floats(v.codes("before", 3, v.rows, v.cols))
    np.testing.assert_allclose(floats(v.codes("after", 0, v.rows, v.cols)), want, rtol=2**-8)
    _, dtype, low, high = np.reshape(v["tolerance"], (-1, 4)).T
    assert (dtype == BF16).all() and np.median(abs(high - low)) == 1


def test_a_tolerance_holds_to_its_ends(vectors):
    v = vectors["matvec"]
    address, _, *ends = v["tolerance"][:4]
    for bits in ends:
        v.store(address, bits)
        assert verdict(v) is None
    for bits in min(ends) - 1, max(ends) + 1, 0x7FC0:
        v.store(address, bits)
        assert re.search(r"nor within .*; in0 = .* and 89 more; in1 = .*; in2 = ", verdict(v))


def test_a_wrong_element_is_shown_with_its_inputs(vectors):
    v = vectors["sf16-sub"]
    out, a, b = (v.codes("after", i, v.rows, v.cols)[3, 5] for i in range(3))
    v.store(v.addresses(0, v.rows, v.cols)[3, 5], out ^ 1)
    shown = [f"{np.int16(code) / 2**15:.9g} (0x{code:04x})" for code in (out ^ 1, out, a, b)]
    assert verdict(v) == "element [3][5] is {}, not {}; in0 = {}; in1 = {}; 1 of 2345 wrong".format(
        *shown
    )


def test_a_stray_write_and_a_wrong_count_are_found(vectors):
    v = vectors["sf16-div-edges"]
    v.path("got-events").write_text(hex_text([v["events"][0], 0, *v["events"][2:]]))
    assert verdict(v) == f"the count of event 1 (div0) is 0, not {v['events'][1]}"
    assert verdict(v, "--no-events") is None
    v.store(0, v["after"][0] ^ 1)
    assert "the byte at 0x0, outside the output," in verdict(v)


def test_results_as_simulators_write_them(vectors):
    v = vectors["fill"]
    lines = [f"@{n:x} {byte:_X} // {n}\r\n" for n, byte in enumerate(v["after"])]
    v.path("got-memory").write_text("/* memory\ndata */" + "".join(lines) + "xx\n" * 9)
    assert verdict(v) is None


@pytest.mark.parametrize(
    "part, text, message",
    [
        ("got-memory", None, "got-memory.hex: No such file"),
        ("got-memory", "", "has 0 words, not 4800"),
        ("got-memory", "00\n// c\n0x", "line 3: word 0x1 has unknown bits"),
        ("got-memory", "00, 01", "line 1: word 0x0 is not a hexadecimal number"),
        ("got-memory", "0100", "is wider than a byte"),
        ("got-memory", "00 @7 00", "does not come next"),
        ("got-events", "1" * 17, "is wider than 64 bits"),
        ("head", "1 100 1 ffffffffffff 0 8", "its head is damaged"),
        ("slots", "8 12c0 1", "outside its memory"),
    ],
)
def test_a_bad_file_fails_its_vector(vectors, part, text, message):
    v = vectors["fill"]
    v.path(part).unlink()
    if text is not None:
        v.path(part).write_text(text)
    assert message in verdict(v)


def test_a_later_command_is_still_checked(vectors):
    v = vectors["mul"]
    v.path("command").write_text(hex_text(b"\x7f" + v.command[1:]))
    assert verdict(v) is None
    v.store(40, v["after"][40] ^ 1)
    assert verdict(v).startswith("the byte at 0x28 is")


@pytest.mark.parametrize(
    "index, message",
    [
        ("1 1 1 1", "not an index"),
        ("514e505556454353 2 1 1", "version 2"),
        ("514e505556454353 1 0 1", "counts 0 vectors"),
    ],
)
def test_a_bad_index(tmp_path, index, message):
    tool("vectors", "check", tmp_path).refused("index.hex", "No such file")
    (tmp_path / "index.hex").write_text(index)
    tool("vectors", "check", tmp_path).refused(message)


def test_old_results_do_not_pass_for_new_ones(vectors, tmp_path):
    write(tmp_path, "--unit", "dma")
    rows = tool("vectors", "check", "--json", tmp_path).report(status=1)["vectors"]
    assert {row["result"] for row in rows} == {"failed"}
    tool("vectors", "write", tmp_path / "no/such").refused("cannot make the folder")
