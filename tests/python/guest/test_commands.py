# SPDX-License-Identifier: MIT
"""The other commands on a card, and the digits example."""

import json
import re
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

from tool_support import ANALOG_CARD, CURVE, curve_in, in_guest

ID = 0x55504E51


def values(run, status=0):
    return [(row["name"], row["value"]) for row in run.report(status)["registers"]]


@in_guest("""
    run as render env QRT_DEVICE=emu $BUILD/examples/digits libqrt/examples/digits
    run as render $BUILD/examples/digits libqrt/examples/digits
""")
def test_digits_on_the_card_as_on_the_emulator(runs):
    emulator, card = (run.text() for run in runs)
    correct, total = map(int, re.search(r"correct (\d+)/(\d+) on npu0\n\Z", card).groups())
    assert total >= 300 and correct >= 0.92 * total
    assert emulator == card.replace(" on npu0", " on emu")


@in_guest("""
    run qrt pci --json --hex
    run od -An -v -tx1 $CARD/config
    run head -n 1 $CARD/resource
    run as plain qrt pci --json
    unbind
    run qrt pci -d 01:00.0
""")
def test_pci(runs):
    root, config, resource, user, unbound = runs
    (card,) = root.report()["cards"]
    assert (card["vendor"], card["device"], card["class"]) == (0x1234, 0x4E50, 0x120000)
    assert card["driver"] == "qnpu" and {"memory", "bus_master"} <= set(card["command"])
    start = int(resource.text().split()[0], 16)
    assert card["bars"] == [
        {"bar": 0, "type": "memory64", "prefetchable": False, "address": start, "size": 0x4000}
    ]
    assert [byte for line in card["config"] for byte in line.split()[1:]] == config.text().split()

    power, msix, express, vendor = card["capabilities"]
    assert (power["state"], vendor["name"], vendor["offset"]) == ("D0", "vendor_specific", 0xE0)
    assert (msix["enabled"], msix["vectors"], msix["table_offset"]) == (True, 1, 0x2000)
    assert express["link_status"] == express["link_capability"] == {"gigatransfers": 8, "lanes": 4}
    assert express["function_reset"]

    (seen,) = user.report()["cards"]
    assert (seen["bars"], seen["capabilities"]) == (card["bars"], None)
    assert re.search(r"^driver +-\nvendor +0x1234$", unbound.text(), re.MULTILINE)
    assert re.search(r"^ +name +msix\n.*\n.*\n +enabled +no$", unbound.out, re.MULTILINE)


@in_guest("""
    run qrt regs --json --force SCRATCH=0xcafe scratch 0xf0
    run qrt regs SCRATCH=1
    run qrt regs --force SCRATCH=2 NOSUCH
    run qrt regs --json
    run as render qrt regs
    fault ones-from=1
    run qrt regs --json ID
""")
def test_regs_with_the_driver(runs):
    forced, unforced, mistyped, everything, user, dead = runs
    assert values(forced) == [("SCRATCH", 0xCAFE), (None, 0)]
    unforced.refused("needs --force")
    mistyped.refused("NOSUCH", status=2)
    found = dict(values(everything))
    assert (found["ID"], found["STATE"], found["SCRATCH"]) == (ID, 4, 0xCAFE)
    assert "CONTROL" not in found
    user.refused("needs root")
    assert values(dead, 1) == [("ID", 0xFFFFFFFF)] and "does not answer" in dead.err


# A card that no driver has ever enabled.
@in_guest("""
    rmmod qnpu
    replug
    run qrt regs --json ID STATE SCRATCH=0xffffffff SCRATCH
    run qrt regs CONTROL=1
    run qrt regs STATE STATE SCRATCH
    run cat $CARD/enable
    run qrt reset
    run qrt reset --pci --json
    run qrt fw log
    run qrt status --json
    run qrt top -i 10 --json
""")
def test_without_the_driver(runs):
    first, control, after, enabled, reset, pci_reset, log, status, top = runs
    assert values(first) == [("ID", ID), ("STATE", 2), ("SCRATCH", 0xFFFFFFFF)]
    assert control.text() == ""
    rows = [line.split() for line in after.text().splitlines()[1:]]
    assert [int(row[3], 16) for row in rows] == [1, 2, 0]
    assert enabled.text() == "0\n"
    reset.refused("module is not loaded")
    assert pci_reset.report()["state"] == "no_driver"
    log.refused("without the driver")
    assert status.report(status=1)["cards"][0]["state"] == "no_driver"
    assert top.report()["cards"][0]["celsius"] is None


@in_guest("""
    echo 0 >$CARD/power/autosuspend_delay_ms
    echo auto >$CARD/power/control
    until grep -q suspended $CARD/power/runtime_status; do usleep 20000; done
    fault boots=0
    run qrt status --json
    run qrt top -i 10 --json
    run qnpu-simctl 0 boots
    echo 60000 >$CARD/power/autosuspend_delay_ms
    run qrt regs --json ID
""")
def test_a_suspended_card_wakes_only_for_its_registers(runs):
    status, top, boots, regs = runs
    assert status.report()["cards"][0]["state"] == top.report()["cards"][0]["state"] == "suspended"
    assert boots.text() == "0\n"
    assert values(regs) == [("ID", ID)]


@in_guest("""
    fault serial=0xfeedc0ffee flrs=0
    rebind
    fault wrong-events=2 skip=1; qrt bench -t 0 latency
    fault bus-error=1; run qrt bench latency
    run qrt reset --json
    run qrt reset --pci --json
    run qnpu-simctl 0 flrs
    run as render qrt reset
    run as plain qrt status --json
""")
def test_status_counts_jobs_events_and_resets(runs):
    bench, reset, pci_reset, flrs, user, status = runs
    bench.refused("latency: a job failed on npu0")
    assert reset.report()["state"] == pci_reset.report()["state"] == "running"
    assert flrs.text() == "1\n"
    user.refused("needs root")
    (card,) = status.report()["cards"]
    assert (card["serial"], card["reset_count"], card["dump"]) == ("000000feedc0ffee", 2, None)
    assert {name: count for name, count in card["jobs"].items() if count} == {
        "ok": 4,
        "dma_error": 1,
    }
    assert card["events"] == dict.fromkeys(
        ["clipped", "div0", "invalid", "overflow", "saturated"], 2
    )


@in_guest("""
    run qrt dump
    echo 200 >$JOB_TIMEOUT
    fault hang=1; run qrt bench dma-copy-small
    await -e $CARD/devcoredump
    run qrt status --json
    run as render qrt dump
    run qrt dump --json --discard -o $TMPDIR/saved
    await ! -e $CARD/devcoredump
    run qrt dump --json $TMPDIR/saved
""")
def test_dump_of_a_hang(runs):
    nothing, bench, status, user, live, saved = runs
    nothing.refused("no dump of npu0")
    bench.refused("it hung")
    assert status.report()["cards"][0]["dump"].endswith("/devcoredump/data")
    user.refused("needs root")
    dump = live.report()
    assert dump == saved.report()
    assert (dump["reason"], dump["state"], dump["registers"]["ID"]) == ("hang", "running", ID)
    (command,) = dump["commands"]
    assert (command["name"], command["rows"], command["in0"]) == ("COPY", 32, "bf16@1+0[1024,1]")
    assert [slot["writable"] for slot in dump["slots"]] == [True, False]
    assert dump["ring"][-1]["completion"] is None
    assert dump["log"][0].startswith("qnpu firmware ")


# The poke puts ESC, a quote, 0xff and NUL at the start of the log.
@in_guest("""
    rebind
    run qrt fw info --json
    run cat $CARD/firmware_version
    fault bus-error=1; qrt bench latency || true
    fault false-offset=4096 false-value=0x00ff221b poke=1
    run qrt fw log --json
    run qrt fw log
    run as render qrt fw log
    rm $FIRMWARE
    run qrt fw info
    rm $TMPDIR/undo
    qnpu-simctl 0 false-offset=0 false-value=0
""")
def test_firmware_and_its_log(runs):
    info, version, log, text, user, missing = runs
    assert info.report()["file"] == "/lib/firmware/qnpu/qnpu.bin"
    assert info.report()["version"] == version.text().strip()
    greeting, fault = log.report()["log"]
    assert greeting.startswith(f'?"?? firmware {version.out.strip()}')
    assert fault == "job 1: command 0: bus error"
    assert text.text().endswith(f"log\n  {greeting}\n  {fault}\n")
    user.refused("needs root")
    missing.refused("not installed")


@in_guest("""
    name=$(printf 'a\\033[2Jb')
    ln -s $BUILD/bin/qrt "$TMPDIR/$name"
    fault jobs=0
    "$TMPDIR/$name" bench --time 60000 matmul &
    until [ "$(qnpu-simctl 0 jobs)" -gt 0 ]; do usleep 50000; done
    run echo $!
    run qrt top --json --interval 300 --count 2
    fault hold=1
    until [ "$(qnpu-simctl 0 stalled)" = 1 ]; do usleep 20000; done
    run qrt top -i 10
    qnpu-simctl 0 hold=0
    kill $!
    wait
""")
def test_top(runs):
    pid, busy, held = runs
    samples = [json.loads(text) for text in busy.text().split("\n\n")]
    assert len(samples) == 2
    for sample in samples:
        (card,), (process,) = sample["cards"], sample["processes"]
        assert 0 < card["load_percent"] <= 100 and card["jobs_per_s"] > 0
        assert (process["pid"], process["command"]) == (int(pid.text()), "a?[2Jb")
        assert 0 < process["load_percent"] <= 100 and process["memory_kib"] >= 3 * 512
    # The simulated card's readings under load.
    assert held.text().splitlines()[1].split()[-4:] == ["58", "0.835", "14", "11.7"]
    assert "a?[2Jb" in held.out and "\x1b" not in held.out


@in_guest(
    """
    qnpu-vm plug 1
    run qrt list --json
    run qrt reset
    run qrt reset -d 0000:02:00.0 --json
    run qrt status --json -d npu1
    run qrt bench --json -t 0 -d npu1 latency dma-copy-small sf16-mul
    echo 0000:02:00.0 >$DRIVER/unbind
    run qrt doctor --json
""",
    machine="analog",
)
def test_two_cards(runs):
    listed, ambiguous, reset, status, bench, doctor = runs
    assert [row["name"] for row in listed.report()["devices"] if row["usable"]] == [
        "npu0",
        "npu1",
        "emu",
        "emu-noflags",
    ]
    ambiguous.refused("choose one with --device", status=2)
    assert reset.report()["name"] == bench.report()["device"] == "npu1"
    assert [(card["name"], card["reset_count"]) for card in status.report()["cards"]] == [
        ("npu1", 1)
    ]
    assert len(bench.report()["workloads"]) == 3
    troubles = [row for row in doctor.report(status=1)["checks"] if row["result"] == "failed"]
    assert [(row["device"], row["cause"]) for row in troubles] == [("npu1", "unbound")]


@in_guest(
    """
    run as render qrt characterize --json -o $TMPDIR/found --svg $TMPDIR/card.svg
    run cat $TMPDIR/found
    run cat $TMPDIR/card.svg
    run qrt characterize --analog $TMPDIR/found
    """,
    machine="analog",
)
def test_characterize_recovers_what_the_card_was_given(runs):
    measured, profile, drawing, on_card = runs
    report = measured.report()
    assert report["device"] == "npu0" and not report["tcos"]["is_cosine"]
    assert report["noise"] == pytest.approx(ANALOG_CARD["noise"], rel=0.03)
    for key in "dac_bits", "adc_bits", "full_scale":
        assert report[key] == ANALOG_CARD[key]
    np.testing.assert_allclose(curve_in(profile.text()), CURVE, atol=0.005)
    assert ElementTree.fromstring(drawing.text()).find("{*}text").text == f"npu0 {report['serial']}"
    on_card.refused("the analog model needs the emulator")


@in_guest(
    """
    for op in conv 'conv_transpose --stride 2'; do
        set -- $op $FILES/images.npy $FILES/filters.npy
        qrt op "$@" -o $TMPDIR/card.npy
        qrt op "$@" -o $TMPDIR/digital.npy -d emu
        qrt op "$@" -o $TMPDIR/analog.npy -d emu --analog $FILES/tiles.profile
        run cmp -s $TMPDIR/card.npy $TMPDIR/analog.npy
        run cmp -s $TMPDIR/card.npy $TMPDIR/digital.npy
    done
    """,
    machine="tiles",
)
def test_a_card_with_a_version_2_profile_disturbs_the_filters_as_the_emulator_does(runs):
    assert [run.status for run in runs] == [0, 1, 0, 1]
