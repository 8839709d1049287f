# SPDX-License-Identifier: MIT
"""What QRT_TRACE records of the default device, which in the guest is a card."""

import os

from support import ON_CARD, encloses, read_trace, run_python


def test_an_op_holds_its_job_command_copies_and_wait(tmp_path):
    printed = run_python(
        """
        import ml_dtypes, numpy as np
        from qrt import _qrt, native
        odd = np.ones(101, ml_dtypes.bfloat16)[1:]
        native.linear_fprop(odd[:15].reshape(3, 5), odd[15:50].reshape(7, 5))
        print(_qrt.counters(0)["copies"])
        """,
        QRT_TRACE=str(tmp_path / "t.json"),
    )
    events = read_trace(tmp_path / "t.json")

    def named(name):
        return [event for event in events if event["name"] == name]

    (op,), (job,), (command,) = named("qrt_nn_linear"), named("run"), named("MATVEC")
    assert op["args"] == {"features": "bfloat16 (3, 5)", "weights": "bfloat16 (7, 5)"}
    assert job["args"] == {"device": os.environ.get("QRT_DEVICE", "emu"), "job": 1, "commands": 1}
    assert command["args"] == {"job": 1, "rows": 3, "cols": 7, "depth": 5}
    assert encloses(op, job) and encloses(job, command)

    copies = named("copy in")
    assert len(copies) == int(printed)
    assert [copy["args"]["bytes"] for copy in copies] == ([30, 70] if ON_CARD else [])
    assert all(encloses(op, copy) for copy in copies)
    if ON_CARD:
        (wait,) = named("wait")
        assert encloses(job, wait) and wait["args"]["engine_ns"] > 0
