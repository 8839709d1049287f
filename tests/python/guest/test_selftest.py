# SPDX-License-Identifier: MIT
"""Each fault of the simulated card must stop the self-test at its own stage."""

import re

import pytest

from tool_support import in_guest

CARD_STAGES = ["registers", "firmware", "interrupt", "ring", "dma"]
SELFTEST = "run qrt selftest --json"
# Jobs of the ring and DMA stages.
BEFORE_COMMANDS = 33 + 6
IMPATIENT = "echo 200 >$JOB_TIMEOUT"
BOOT_FAULTS = {
    "fail-reset": "reset: ",
    "fail-boot": "boot: the firmware crashed",
    "hang-boot": "boot: the firmware did not start",
}


def results(run, status=0):
    return {row["stage"]: row["result"] for row in run.report(status)["stages"]}


def stops(name, stage, words, script=None):
    script = script or f"fault {name}; {SELFTEST}"
    return pytest.param(stage, words, marks=in_guest(script), id=name)


def with_false(offset, value, fault):
    return f"false-offset={offset} false-value={value} {fault}=always"


def at_probe(fault):
    return f"unbind; fault {fault}=1; rebind; {SELFTEST}"


def retried(fault, words):
    """The driver's second attempt works. The short limits are for the first."""
    limits = "echo {} >$PARAMETERS/reset_timeout_ms; echo {} >$PARAMETERS/boot_timeout_ms"
    script = f"fault {fault}=1; {SELFTEST} --reset"
    script = f"{limits.format(300, 1000)}; {script}; {limits.format(2000, 4000)}"
    return stops(f"{fault} once", "firmware", f"the driver tried again: {words}", script)


def wrong_result(skip, stage, words):
    return stops(f"skip={skip} wrong-result=1", stage, words)


def never_ends(fault, words="it hung"):
    return stops(fault, "ring", words, f"{IMPATIENT}; fault {fault}; {SELFTEST}")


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
        *(retried(fault, words) for fault, words in BOOT_FAULTS.items()),
        stops(with_false(0x64, 0x90807, "false-register"), "firmware", "FW_VERSION reads 9.8.7"),
        stops("lose-irq=1", "interrupt", "no interrupt"),
        never_ends("hang=1"),
        never_ends("hold=1"),
        never_ends("lose-completion=1", "no completion came"),
        never_ends(with_false(0, 0, "false-completion"), "the wrong tag"),
        stops("skip=20 crash=1", "ring", "job 21 of 33: a job failed on npu0: the card crashed"),
        stops("repeat-completion=1", "ring", "holds the completion of job"),
        stops("invent-completion=1", "ring", "never submitted"),
        stops(with_false(8, 2, "false-completion"), "ring", "the card refused it"),
        stops(with_false(100, 1, "false-completion"), "ring", "stray bits"),
        stops(with_false(28, 9, "false-completion"), "ring", "more than it took"),
        stops("bus-error=1", "ring", "job 1 of 33: a job failed on npu0: the card could not"),
        stops("skip=33 bus-error=1", "dma", "one word: a job failed"),
        stops(
            "skip=7 wrong-events=1", "ring", "job 8 of 33: the count of event 0 (saturated) is 1"
        ),
        *(wrong_result(n, "ring", f"job {n + 1} of 33: it stored 0x1aa5") for n in (0, 16, 32)),
        wrong_result(33, "dma", "one word: the word at 0xc is"),
        wrong_result(BEFORE_COMMANDS - 1, "dma", "pinned memory"),
        wrong_result(BEFORE_COMMANDS, "fill", "element [0][0]"),
        *(wrong_result(n, "matvec", "; in0 = ") for n in (51, 53, 54)),
        wrong_result(55, "sf16-add", "; in0 = "),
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


# The second job of the stage copy, and the first of sf16-events.
@in_guest(f"""
    fault skip=3 wrong-result=1; {SELFTEST} --stage sf16-add,copy,fill --keep-going
    fault wrong-events=1; {SELFTEST} --stage sf16-events,faults
    fault boots=0; {SELFTEST} --stage dma --reset
    run qnpu-simctl 0 boots
""")
def test_chosen_stages(runs):
    going_on, stopping, reset, boots = runs
    assert list(results(going_on, 1).items()) == [
        ("fill", "passed"),
        ("copy", "failed"),
        ("sf16-add", "passed"),
    ]
    assert results(stopping, 1) == {"sf16-events": "failed"}
    assert (results(reset), boots.text()) == ({"firmware": "passed", "dma": "passed"}, "1\n")


@in_guest(
    f"""
    {SELFTEST}
    {SELFTEST} --tolerance $FILES/card.profile
    sed 's/^noise.*/noise 0.002/' $FILES/card.profile >$TMPDIR/better
    {SELFTEST} --tolerance $TMPDIR/better --stage mul
    fault wrong-result=always; {SELFTEST} --tolerance $FILES/card.profile -k -s mul,matvec
    """,
    machine="analog",
)
def test_an_analog_card_is_held_to_its_profile(runs):
    exact, allowed, too_good, faulty = runs
    assert list(results(exact, 1).items())[-2:] == [("window", "passed"), ("mul", "failed")]
    detail = exact.report(status=1)["stages"][-1]["detail"]
    want, u, v = map(float, re.search(r"not (\S+) .*in0 = (\S+) .*in1 = (\S+) ", detail).groups())
    assert want == pytest.approx(u * v, rel=2**-8)
    found = results(allowed)
    skipped = [stage for stage in found if found[stage] != "passed"]
    assert skipped == ["periodic", "linear", "events"]
    assert results(too_good, 1) == {"mul": "failed"}
    assert results(faulty, 1) == {"mul": "failed", "matvec": "failed"}


DIGITS = "libqrt/examples/digits"


def older(name, change):
    networks = "env QRT_TEST_DEVICE=npu0 CK_INCLUDE_TAGS=device CK_RUN_SUITE={} $BUILD/tests/unit"
    script = f"""
        {change}; rebind
        {SELFTEST}
        run $BUILD/examples/classify {DIGITS}/digits.onnx {DIGITS}/images.npy {DIGITS}/labels.npy
        run {networks.format("net_products")}
        run {networks.format("net_vector")}
        qnpu-simctl 0 no-caps=0; cp /.vm/qnpu.bin $FIRMWARE; rebind
    """
    return pytest.param(name, marks=in_guest(script), id=name)


@pytest.mark.parametrize(
    "name",
    [
        older("1.0 card", "qnpu-simctl 0 no-caps=0x1e0"),
        older("1.0 firmware", "cp tests/kmod/firmware-3389bd0.bin $FIRMWARE"),
    ],
)
def test_an_older_card(runs, name):
    selftest, model, *suites = runs
    assert model.out.endswith("correct 351/360 on npu0\n"), model
    found = results(selftest)
    skipped = [stage for stage in found if found[stage] != "passed"]
    assert skipped == ["batch", "linear", "conv", "map", "rows", "pool"]
    for suite in suites:
        assert re.search(r"^[1-9]\d* passed, 0 failed$", suite.out, re.M), (name, suite)
