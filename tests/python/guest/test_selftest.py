# SPDX-License-Identifier: MIT
"""Each fault of the simulated card must stop the self-test at its own stage."""

import pytest

from tool_support import in_guest

CARD_STAGES = ["registers", "firmware", "interrupt", "ring", "dma"]
SELFTEST = "run qrt selftest --json"
# Jobs of the ring and DMA stages.
BEFORE_COMMANDS = 33 + 6
IMPATIENT = "echo 200 >$JOB_TIMEOUT"


def results(run, status=0):
    return {row["stage"]: row["result"] for row in run.report(status)["stages"]}


def stops(name, stage, words, script=None):
    script = script or f"fault {name}; {SELFTEST}"
    return pytest.param(stage, words, marks=in_guest(script), id=name)


def with_false(offset, value, fault):
    return f"false-offset={offset} false-value={value} {fault}=always"


def at_probe(fault):
    return f"unbind; fault {fault}=1; rebind; {SELFTEST}"


def never_ends(fault):
    return stops(fault, "ring", "it hung", f"{IMPATIENT}; fault {fault}; {SELFTEST}")


@pytest.mark.parametrize(
    "stage, words",
    [
        stops("ones-from=1", "registers", "all ones"),
        stops("ones-from=40", "registers", "all ones"),
        stops("power-off", "registers", "all ones", f"fault power-off=1; {SELFTEST}; replug"),
        stops(with_false(0, 7, "false-register"), "registers", "ID (0x000) reads 0x00000007"),
        stops(with_false(4, 0x20000, "false-register"), "registers", "HW_VERSION"),
        stops(with_false(0xC, 1, "false-register"), "registers", "0x00000001, not 0x00000002"),
        stops(with_false(0x24, 9, "false-register"), "registers", "no state"),
        stops(with_false(0xF0, 1, "false-register"), "registers", "unused offset (0x0f0)"),
        stops("no driver", "firmware", "not bound", f"unbind; {SELFTEST}"),
        stops("no image", "firmware", "firmware-missing", f"rm $FIRMWARE; rebind; {SELFTEST}"),
        stops("fail-reset", "firmware", "did not finish its reset", at_probe("fail-reset")),
        stops("hang-boot", "firmware", "did not start", at_probe("hang-boot")),
        stops("fail-boot", "firmware", "crashed", f"fault fail-boot=2; {SELFTEST} --reset"),
        stops(with_false(0x64, 0x90807, "false-register"), "firmware", "FW_VERSION reads 9.8.7"),
        stops("lose-irq=1", "interrupt", "no interrupt"),
        never_ends("hang=1"),
        never_ends("hold=1"),
        never_ends("lose-completion=1"),
        never_ends(with_false(0, 0, "false-completion")),
        stops("skip=20 crash=1", "ring", "job 21 of 33: a job failed on npu0: the card crashed"),
        stops("repeat-completion=1", "ring", "holds the completion of job"),
        stops("invent-completion=1", "ring", "never submitted"),
        stops(with_false(8, 2, "false-completion"), "ring", "the card refused it"),
        stops(with_false(100, 1, "false-completion"), "ring", "stray bits"),
        stops("bus-error=always", "dma", "could not reach"),
        stops("wrong-result=always", "dma", "one word: the word at 0xc is"),
        stops(f"skip={BEFORE_COMMANDS - 1} wrong-result=1", "dma", "pinned memory"),
        stops(f"skip={BEFORE_COMMANDS} wrong-result=1", "fill", "element [0][0]"),
        stops(f"skip={BEFORE_COMMANDS + 5} wrong-result=1", "matvec", "element [0][0]"),
        stops("wrong-events=always", "events", "3 NaNs and 4 infinities, not 2 and 3"),
        stops("bus-error=1", "faults", "a job of an earlier stage failed"),
    ],
)
def test_fault(runs, stage, words):
    *before, last = runs[0].report(status=1)["stages"]
    assert (last["stage"], last["result"]) == (stage, "failed"), last
    assert words in last["detail"]
    assert all(row["result"] == "passed" for row in before)


# The interface allows an interrupt with nothing new, and a card without counters.
@in_guest(f"""
    fault crash-now=1 send-irq=1 repeat-irq=always no-events=1
    {SELFTEST} --reset
    qnpu-simctl 0 no-events=0
    echo 1 >$CARD/reset_card
""")
def test_what_is_no_fault(runs):
    found = results(runs[0])
    assert list(found)[:5] == CARD_STAGES
    assert [stage for stage in found if found[stage] != "passed"] == ["events", "sf16-events"]


@in_guest("""
    run as render qrt selftest --json
    fault lose-irq=always
    run as render qrt selftest --json
    run as plain qrt selftest --json
""")
def test_ordinary_user(runs):
    healthy, no_interrupts, outsider = runs
    found = results(healthy)
    assert [stage for stage in found if found[stage] != "passed"] == ["registers", "interrupt"]
    assert healthy.report()["stages"][0]["detail"] == "it needs root"
    assert "sent no interrupt" in no_interrupts.report(status=1)["stages"][-1]["detail"]
    assert results(outsider, 1) == {"registers": "skipped", "firmware": "failed"}


@in_guest(SELFTEST, machine="analog")
def test_an_analog_card_misses_the_reference(runs):
    assert list(results(runs[0], 1).items())[-2:] == [("window", "passed"), ("mul", "failed")]
