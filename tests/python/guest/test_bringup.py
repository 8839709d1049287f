# SPDX-License-Identifier: MIT
"""Plug-ins under the real driver, and the evidence that a failing board leaves."""

import pytest

from tool_support import in_guest


@in_guest("qnpu-vm plug 2; run qrt selftest --json --reset -d npu1", machine="analog")
def test_a_plugin_as_the_whole_card_and_its_log(runs, files):
    passed = {row["stage"] for row in runs[0].report()["stages"] if row["result"] == "passed"}
    assert passed >= {"registers", "interrupt", "ring", "dma", "matvec", "sf16-div", "events"}
    first, *lines = (files / "bus.log").read_text().splitlines()
    rows = [row[2:] for row in map(str.split, lines) if row[1] == "2"]
    assert first == "qnpu-bus-log 1" and ["bar-read", "0x0", "0x55504e51", "ID"] in rows
    jobs = sum(row[0] == "bar-write" and row[-1] == "DOORBELL" for row in rows)
    assert jobs > 60 and sum(row[0] == "interrupt" for row in rows) == jobs + 4


@in_guest(
    """
    limits() {
        for name in reset boot job; do
            echo $1 >$PARAMETERS/${name}_timeout_ms
            shift
        done
        run sh -c 'qrt reset --reload -d npu1 >/dev/null && qrt bench -t 0 -d npu1 latency'
    }
    qnpu-vm plug 3
    limits 50 4000 10000
    limits 2000 50 10000
    limits 2000 4000 50
    limits 2000 4000 10000
    """,
    machine="analog",
)
def test_each_time_limit_must_suit_a_slow_card(runs):
    reset, boot, job, patient = runs
    reset.refused("did not finish its reset")
    boot.refused("the firmware did not start")
    job.refused("it hung")
    assert "latency" in patient.text()


@in_guest("""
    run qrt regs --json 0x2000 0x2004 msix_data MSIX_CONTROL 0x3000
    unbind
    run qrt regs --json MSIX_CONTROL
""")
def test_the_msix_table(runs):
    bound, unbound = ({r["name"]: r["value"] for r in run.report()["registers"]} for run in runs)
    assert bound.pop("MSIX_ADDRESS_LO") >> 20 == 0xFEE and bound.pop("MSIX_DATA") >= 0x20
    assert bound == {"MSIX_ADDRESS_HI": 0, "MSIX_CONTROL": 0, "MSIX_PENDING": 0}
    assert unbound == {"MSIX_CONTROL": 1}


@in_guest("""
    cp $FILES/crashing.bin $FIRMWARE
    run qrt reset --reload
    await -e $CARD/devcoredump
    run qrt dump --json
""")
def test_a_crash_at_boot_leaves_its_place_and_its_log(runs):
    reload, dump = runs[0], runs[1].report()
    reload.refused("the firmware crashed", f"at pc {dump['registers']['CRASH_PC']:#x}")
    assert (dump["reason"], dump["crash_cause"]) == ("boot", "exception")
    assert dump["registers"]["CRASH_PC"] > 0 and dump["log"][0].startswith("qnpu firmware ")


def times_out(fault, reason, words):
    script = f"""
        echo 300 >$JOB_TIMEOUT
        fault {fault}; run qrt bench latency
        await -e $CARD/devcoredump
        run qrt dump --json
        run as plain qrt status --json
    """
    return pytest.param(reason, words, marks=in_guest(script), id=reason)


@pytest.mark.parametrize(
    "reason, words",
    [
        times_out("hang=1", "hang", "it hung"),
        times_out("lose-completion=1", "lost_completion", "no completion came"),
        times_out("false-offset=4 false-value=0xbad false-completion=1", "wrong_tag", "wrong tag"),
    ],
)
def test_a_timeout_has_three_causes(runs, reason, words):
    bench, dump, status = runs[0], runs[1].report(), runs[2].report()["cards"][0]
    bench.refused(words)
    assert dump["reason"] == status["last_reset"] == reason
    job = dump["running"]
    raw = [int(word, 16) for line in job["raw_completion"] for word in line.split()[1:]]
    assert (job["command"], len(raw)) == ("qrt", 32)
    if reason == "wrong_tag":
        assert (raw[0], raw[1], raw[31]) == (job["tag"] % 2**32, 0xBAD, job["sequence"])
    else:
        assert raw[31] != job["sequence"]
