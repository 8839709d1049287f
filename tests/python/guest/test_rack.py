# SPDX-License-Identifier: MIT
"""What an administrator does: naming cards, updating firmware under tenants, and monitoring."""

import json
import re
import shutil
import subprocess
import time

import pytest

from tool_support import in_guest

SECOND, SERIAL = "0000:02:00.0", "514e505500000002"


@in_guest(
    f"""
    qnpu-vm plug 1
    run qrt doctor --json --expect 2
    run qrt cdi
    qnpu-vm yank 0
    rm -f $TMPDIR/undo
    run qrt doctor --json --expect 2
    run qrt cdi
    run qrt info -d $ADDRESS
    run env QRT_DEVICE=514e505500000001 qrt info
    run env QRT_DEVICE={SERIAL} qrt doctor --json
    for name in {SECOND} 02:00.0 {SERIAL} {SERIAL.upper()}; do
        run env QRT_DEVICE=$name qrt info --json
        run qrt status --json -d $name
    done
    for command in 'selftest -s dma' 'bench -t 0 latency' doctor pci 'top -i 10' metrics \\
            'regs ID' 'fw log' reset; do
        run qrt $command -d {SERIAL}
    done
    """,
    machine="analog",
)
def test_a_card_keeps_its_names_when_another_is_lost(runs):
    whole, spec_before, short, spec_after, by_address, by_serial, chosen, *rest = runs
    assert whole.report()["checks"][0]["detail"] == f"2 on the bus: 0000:01:00.0, {SECOND}"
    (count,) = [row for row in short.report(status=1)["checks"] if row["result"] == "failed"]
    assert (count["cause"], count["detail"]) == (
        "card-count",
        f"2 expected, but 1 on the bus: {SECOND}",
    )
    before, after = (
        {device["name"]: device["containerEdits"] for device in run.report()["devices"]}
        for run in (spec_before, spec_after)
    )
    assert before[SERIAL] == after[SERIAL] and before[SECOND] == after[SECOND]
    assert list(after) == ["all", "npu0", SECOND, SERIAL]
    by_address.refused("there is no card at 0000:01:00.0")
    by_serial.refused("no card has the serial 514e505500000001")
    assert chosen.report()["checks"][-1]["result"] == "passed"
    for info, status in zip(rest[0:8:2], rest[1:8:2], strict=True):
        assert info.report()["pci_address"] == status.report()["cards"][0]["pci_address"] == SECOND
    assert [(run.status, run.err) for run in rest[8:]] == [(0, "")] * 9


@in_guest(
    f"""
    qnpu-vm plug 1
    qnpu-simctl 0 serial=0x{SERIAL}; rebind
    run qrt info -d {SERIAL}
    run qrt reset -d {SERIAL}
    run qrt cdi
    qnpu-simctl 0 serial=0x514e505500000001; rebind
    """,
    machine="analog",
)
def test_a_shared_serial_names_no_card(runs):
    info, reset, spec = runs
    info.refused("several cards have the serial")
    reset.refused("several cards have the serial")
    assert SERIAL not in spec.text()


@in_guest("""
    hold_a_job
    run echo $tenant
    fault resets=0
    cp $FILES/corrupt.bin $FIRMWARE; run qrt reset --reload
    rm $FIRMWARE; run qrt reset --reload
    cp /.vm/qnpu.bin $FIRMWARE
    run qrt reset --reload --if-idle
    run qrt reset --if-idle
    run unshare --pid --fork --mount-proc qrt reset --reload --if-idle
    run qnpu-simctl 0 resets stalled
    run qrt reset --reload --json
    let_go
    run qrt reset --reload --if-idle --json
    qnpu-vm permit
""")
def test_reload_under_a_tenant(runs):
    pid, corrupt, missing, busy, plain, hidden, untouched, forced, idle = runs
    tenant = f"qrt (pid {int(pid.text())}, user render)"
    corrupt.refused("npu0 is left as it is", "checksum mismatch")
    missing.refused("npu0 is left as it is", "not under /lib/firmware")
    busy.refused(f"in use by {tenant}\n")
    plain.refused(f"in use by {tenant}\n")
    hidden.refused("in use by processes hidden from here (contexts: 1)")
    assert untouched.text() == "0\n1\n"
    assert forced.report()["cut_off"] == [{"pid": int(pid.out), "command": "qrt", "user": "render"}]
    assert forced.err == f"qrt: cut off from npu0: {tenant}\n"
    assert (idle.report()["state"], idle.report()["cut_off"], idle.err) == ("running", [], "")


def series(text):
    rows = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name.replace('pci_address="0000:01:00.0"', ""): float(value) for name, value in rows}


@in_guest("""
    rebind
    fault bus-error=1; qrt bench latency || true
    hold_a_job
    run as plain qrt metrics
    run qrt metrics --json --interval 50 --count 2
    run qrt top --json-lines --interval 50 --count 2
    run cat /sys/kernel/debug/accel/$ADDRESS/buffers
    let_go
    unbind
    qrt metrics -o $TMPDIR/qnpu.prom
    run cat $TMPDIR/qnpu.prom
""")
def test_monitoring(runs):
    text, lines, top, buffers, down = (run.text() for run in runs)
    memory = int(re.search(r"(\d+) bytes", buffers)[1])
    found = series(text)
    assert abs(found.pop("qnpu_sample_timestamp_seconds") - time.time()) < 3600
    assert found.items() >= {
        ("qnpu_cards", 1),
        ("qnpu_up{}", 1),
        ('qnpu_jobs_total{,result="dma_error"}', 1),
        ("qnpu_memory_bytes{}", memory),
        ("qnpu_queued_jobs{}", 1),
        ("qnpu_users{}", 1),
        ("qnpu_temperature_celsius{}", 58),
        ("qnpu_supply_volts{}", 0.835),
    }
    assert 0 < found["qnpu_idle_seconds_total{}"] < 3600 and 'serial="514e505500000001"' in text
    assert {k: v for k, v in series(down).items() if k.endswith("{}")} == {"qnpu_up{}": 0}

    for printed in lines, top:
        first, second = map(json.loads, printed.splitlines())
        assert second["time_ms"] - first["time_ms"] >= 50
        assert first["time"] == time.strftime("%FT%TZ", time.gmtime(first["time_ms"] // 1000))
        usage = [first["cards"][0][key] for key in ("memory_bytes", "queued_jobs", "users")]
        assert usage == [memory, 1, 1] and memory > 0
    assert first["processes"][0]["user"] == "render"


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool: make check-metrics")
@in_guest("run qrt metrics; unbind; run qrt metrics")
def test_promtool_accepts_the_metrics(runs):
    def accepts(text):
        return not subprocess.run(["promtool", "check", "metrics"], input=text.encode()).returncode

    assert all(accepts(run.text()) for run in runs)
    assert not accepts(runs[0].out.replace("resets_total", "resets"))
