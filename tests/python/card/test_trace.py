# SPDX-License-Identifier: MIT
"""What QRT_TRACE records of the default device, which in the guest is a card."""

import os

from support import BUILD, ON_CARD, encloses, read_trace, run_python

# These call the C library: Python has no command lists, and numpy is slow to load in a guest.
PRELUDE = f"""
import ctypes as c, struct
lib = c.CDLL({str(BUILD / "lib/libqrt.so.1")!r})
context = c.c_void_p()
assert not lib.qrt_context_open(None, None, c.byref(context))
memory = (c.c_uint64 * 4097)()
unaligned = c.c_void_p(c.addressof(memory) | 8)
"""
LINEAR = """
x, w, y = (c.c_void_p() for _ in range(3))
for tensor, rows in (x, 3), (w, 7):
    shape = (c.c_int64 * 2)(rows, 5)
    assert not lib.qrt_tensor_wrap(unaligned, 15, c.c_size_t(2), shape, None, c.byref(tensor))
assert not lib.qrt_nn_linear(context, x, w, None, c.byref(y))
"""
# Prints whether each wait timed out.
SUBMIT = """
buffer, commands, job = (c.c_void_p() for _ in range(3))
matrix = struct.pack("<HHIQqq", 0, 1, 0, 0, 128, 1)
square = struct.pack("<HHIII16x", 0x10, 0, 128, 128, 0) + 3 * matrix + bytes(128)
assert not lib.qrt_buffer_register(context, unaligned, c.c_size_t(32768), 0, c.byref(buffer))
assert not lib.qrt_cmdlist_create(context, c.byref(commands))
assert not lib.qrt_cmdlist_bind(commands, buffer, c.byref(c.c_uint16()))
assert not lib.qrt_cmdlist_append(commands, square)
for _ in range({jobs}):
    assert not lib.qrt_cmdlist_submit(commands, c.byref(job))
    print(int(lib.qrt_job_wait(job, c.c_int64(0), None) != 0))
    lib.qrt_job_release(job)
"""


def run_c(source, trace):
    return run_python(PRELUDE + source, QRT_TRACE=str(trace))


def test_an_op_holds_its_job_command_copies_and_wait(tmp_path):
    run_c(LINEAR, tmp_path / "t.json")
    events = read_trace(tmp_path / "t.json")

    def named(name):
        return [event for event in events if event["name"] == name]

    (op,), (job,), (command,) = named("qrt_nn_linear"), named("run"), named("MATVEC")
    assert op["args"] == {"features": "bfloat16 (3, 5)", "weights": "bfloat16 (7, 5)"}
    assert job["args"] == {"device": os.environ.get("QRT_DEVICE", "emu"), "job": 1, "commands": 1}
    assert command["args"] == {"job": 1, "rows": 3, "cols": 7, "depth": 5}
    assert encloses(op, job) and encloses(job, command)

    copies = named("copy in")
    assert [copy["args"]["bytes"] for copy in copies] == ([30, 70] if ON_CARD else [])
    assert all(encloses(op, copy) for copy in copies)
    if ON_CARD:
        (wait,) = named("wait")
        assert encloses(job, wait) and wait["args"]["engine_ns"] > 0


def test_submitted_jobs_can_be_followed_by_their_numbers(tmp_path):
    jobs = range(1, 4 if ON_CARD else 100)
    timed_out = run_c(SUBMIT.format(jobs=len(jobs)), tmp_path / "t.json").split()
    events = read_trace(tmp_path / "t.json")

    def values(name, key):
        return [event["args"][key] for event in events if event["name"] == name]

    assert values("submit", "job") == values("MUL", "job") == list(jobs)
    assert {job for job in jobs if timed_out[job - 1] == "1"} <= set(values("wait", "job"))
    if ON_CARD:
        assert values("wait", "job") == list(jobs)
        assert values("copy in", "bytes") == values("copy out", "bytes") == [32768] * len(jobs)
    else:
        (queue,) = (e["tid"] for e in events if e["args"].get("name") == "qrt-emu")
        assert {event["tid"] for event in events if event["name"] == "MUL"} == {queue}
