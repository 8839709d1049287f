# SPDX-License-Identifier: MIT
"""Each fault is staged for real; doctor must name it, and libqrt must not fall back silently."""

import pytest

from tool_support import in_guest

CHAIN = ["bus", "bar", "link", "iommu", "module", "firmware", "driver"]
CHAIN += ["thermal", "node", "memlock", "job"]
DOCTOR = "run qrt doctor --json"


def findings(run, status):
    return [row for row in run.report(status)["checks"] if row["result"] != "passed"]


def assert_broken(run, check, cause, *words):
    """The walk ended at that link."""
    rows = run.report(status=1)["checks"]
    assert [row["check"] for row in rows] == CHAIN[: CHAIN.index(check) + 1]
    assert (rows[-1]["result"], rows[-1]["cause"]) == ("failed", cause)
    assert rows[-1]["remedy"]
    for word in words:
        assert word in f"{rows[-1]['detail']} {rows[-1]['remedy']}"


def assert_warned(run, cause, *words):
    (row,) = findings(run, 0)
    assert (row["result"], row["cause"]) == ("warning", cause) and row["remedy"]
    for word in words:
        assert word in f"{row['detail']} {row['remedy']}"


@in_guest("run qrt doctor --strict --json; run as render qrt doctor --strict")
def test_healthy(runs):
    root, user = runs
    assert [(r["check"], r["result"]) for r in root.report()["checks"]] == [
        (check, "passed") for check in CHAIN
    ]
    assert [line.split()[:3] for line in user.text().splitlines()] == [
        ["npu0", check, "passed"] for check in CHAIN
    ]


@in_guest(f"qnpu-vm unplug 0; {DOCTOR}; run qrt info --json; run qrt info -d npu0")
def test_no_card(runs):
    doctor, auto, named = runs
    assert_broken(doctor, "bus", "no-card")
    assert auto.report()["name"] == "emu"
    named.refused("there is no npu0")


@in_guest(f"fault power-off=1; {DOCTOR}; run qrt pci --json; replug")
def test_card_without_power(runs):
    doctor, pci = runs
    assert_broken(doctor, "bus", "no-response")
    assert pci.status == 1 and "all ones" in pci.err


# No window can give the BAR such an alignment.
@in_guest(f"""
    echo 45@$ADDRESS >/sys/bus/pci/resource_alignment
    echo 1 >$CARD/remove
    echo 1 >/sys/bus/pci/rescan
    {DOCTOR}
    run qrt regs
    echo >/sys/bus/pci/resource_alignment
    replug
""")
def test_bar_unassigned(runs):
    doctor, regs = runs
    assert_broken(doctor, "bar", "bar-unassigned", "pci=realloc")
    regs.refused("its BAR has no address")


@in_guest(f"fault slow-link=1; {DOCTOR}; run qrt doctor --strict; run qrt pci --json")
def test_slow_link(runs):
    doctor, strict, pci = runs
    assert_warned(doctor, "link-slow", "2.5 GT/s x1", "8 GT/s x4", "reseat")
    assert strict.status == 1 and "[link-slow]" in strict.out and "remedy" in strict.out
    express = pci.report()["cards"][0]["capabilities"][2]
    assert express["link_status"] == {"gigatransfers": 2.5, "lanes": 1}


@in_guest(DOCTOR, machine="analog")
def test_no_iommu(runs):
    assert_warned(runs[0], "iommu-off", "intel_iommu=on")


@in_guest(f"""
    unbind
    echo identity >$CARD/iommu_group/type
    {DOCTOR}
    echo DMA >$CARD/iommu_group/type
""")
def test_iommu_passthrough(runs):
    assert [row["cause"] for row in findings(runs[0], 1)] == ["iommu-passthrough", "unbound"]


@in_guest(f"""
    rmmod qnpu
    {DOCTOR}
    install_module $QNPU_MODULE 6.1.0-old; {DOCTOR}
    install_module $FILES/foreign.ko; {DOCTOR}
    echo junk >$MODULES/updates/qnpu.ko; {DOCTOR}
    install_module $QNPU_MODULE; {DOCTOR}
    echo blacklist qnpu >/etc/modprobe.d/no.conf; {DOCTOR}
    run qrt info
    insmod $QNPU_MODULE
    run qrt info --json
""")
def test_module_not_loaded(runs):
    missing, elsewhere, foreign, damaged, installed, blacklisted, refused, cured = runs
    assert_broken(missing, "module", "module-missing", "qnpu-dkms")
    assert_broken(elsewhere, "module", "module-other-kernel", "6.1.0-old", "dkms autoinstall")
    assert_broken(foreign, "module", "module-other-kernel", "was built for Linux 5.")
    assert_broken(damaged, "module", "module-damaged")
    assert_broken(installed, "module", "module-not-loaded", "modprobe qnpu")
    assert_broken(blacklisted, "module", "module-blacklisted")
    refused.refused("npu0", "module is not loaded", "QRT_DEVICE=emu")
    assert cured.report()["name"] == "npu0"


# Lockdown is what Secure Boot turns on, and it cannot be turned off again.
@in_guest(
    f"""
    mount -t securityfs security /sys/kernel/security
    echo integrity >/sys/kernel/security/lockdown
    run qrt regs
    rmmod qnpu
    run qrt regs
    run insmod $QNPU_MODULE
    install_module $QNPU_MODULE; {DOCTOR}
    install_module $FILES/untrusted.ko; {DOCTOR}
    install_module $FILES/signed.ko.xz; {DOCTOR}
    umount /sys/kernel/security
    echo 1 >/sys/module/module/parameters/sig_enforce
    install_module $QNPU_MODULE; {DOCTOR}
    """,
    machine="analog",
    order=1,
)
def test_secure_boot(runs):
    bound, unbound, insmod, unsigned, untrusted, trusted, enforced = runs
    bound.refused("lockdown")
    unbound.refused("lockdown")
    assert insmod.status != 0
    assert_broken(unsigned, "module", "module-unsigned", "mokutil")
    assert_broken(untrusted, "module", "module-untrusted", "Nobody knows this signer")
    assert_broken(trusted, "module", "module-not-loaded")
    assert_broken(enforced, "module", "module-unsigned")


def staged(script, *values):
    script = f"""
        {script}
        rebind
        {DOCTOR}
        run qrt info
        cp /.vm/qnpu.bin $FIRMWARE
        run qrt reset --reload --json
        run qrt info --json
    """
    return pytest.param(*values, marks=in_guest(script), id=values[1])


@pytest.mark.parametrize(
    "check, cause, words",
    [
        staged("rm $FIRMWARE", "firmware", "firmware-missing", "cannot load qnpu/qnpu.bin"),
        staged("cp $FILES/corrupt.bin $FIRMWARE", "firmware", "firmware-invalid", "is corrupt"),
        staged("cp $FILES/newer.bin $FIRMWARE", "firmware", "firmware-incompatible", "major"),
        staged("fault fail-boot=1", "driver", "boot-failed", "the firmware crashed"),
        staged("fault false-register=1", "driver", "bar-decoding", "identity 0x0"),
        staged("fault false-value=7 false-register=1", "driver", "card-unsupported", "ty 0x7"),
    ],
)
def test_probe_fails(runs, check, cause, words):
    doctor, refused, reloaded, cured = runs
    assert_broken(doctor, check, cause, "qrt reset --reload")
    refused.refused("cannot use npu0", words, "QRT_DEVICE=emu")
    assert reloaded.report()["state"] == "running"
    assert cured.report()["name"] == "npu0"


@in_guest(f"""
    rm $FIRMWARE; {DOCTOR}
    rebind
    cp /.vm/qnpu.bin $FIRMWARE; {DOCTOR}
    mkdir -p /lib/firmware/updates/qnpu
    cp $FILES/corrupt.bin /lib/firmware/updates/qnpu/qnpu.bin; {DOCTOR}
    run qrt reset --reload
""")
def test_firmware_changes_under_the_driver(runs):
    running, late, shadowed, reset = runs
    assert_warned(running, "firmware-missing", "before the next boot")
    assert_broken(late, "driver", "firmware-not-loaded", "initramfs")
    assert_broken(shadowed, "firmware", "firmware-invalid", "/lib/firmware/updates/")
    reset.refused("is left as it is", "/lib/firmware/updates/", "corrupt")


@in_guest(f"""
    cp $FILES/later.bin $FIRMWARE; {DOCTOR}; run qrt doctor --strict
    cp $FILES/earlier.bin $FIRMWARE; {DOCTOR}
""")
def test_other_firmware_on_disk(runs):
    newer, strict, older = runs
    assert_warned(newer, "firmware-newer", "is 1.2.3, but the card still runs 0.", "--reload")
    assert strict.status == 1
    assert_warned(older, "firmware-older", "only 0.0.1")


@in_guest(f"""
    fault temperature=150000; {DOCTOR}
    fault temperature=85000; {DOCTOR}
    fault temperature=84999; {DOCTOR} --strict
""")
def test_temperature(runs):
    hot, warm, cool = runs
    assert_broken(hot, "thermal", "too-hot", "150 C")
    assert_warned(warm, "warm", "85 C")
    assert not findings(cool, 0)


@in_guest(f"""
    unbind
    {DOCTOR}
    run qrt info
    insmod $FILES/pci-stub.ko
    echo pci-stub >$CARD/driver_override
    echo $ADDRESS >/sys/bus/pci/drivers_probe
    {DOCTOR}
    run qrt info
    run qrt reset --pci
    rmmod pci_stub
    echo >$CARD/driver_override
""")
def test_not_bound(runs):
    unbound, no_driver, other, other_driver, reset = runs
    assert_broken(unbound, "driver", "unbound")
    no_driver.refused("driver is not bound")
    assert_broken(other, "driver", "other-driver", "pci-stub")
    other_driver.refused("bound to the driver pci-stub")
    reset.refused("bound to the driver pci-stub")


@in_guest(f"""
    fault fail-boot=2
    run qrt reset
    {DOCTOR}
    run qrt info
    run qrt status --json
    run qrt reset --json
""")
def test_card_given_up(runs):
    failed, doctor, info, status, cured = runs
    failed.refused("did not come back", "the firmware crashed")
    assert_broken(doctor, "driver", "boot-failed", "given the card up")
    info.refused("a reset did not cure it", "the firmware crashed")
    (card,) = status.report(status=1)["cards"]
    assert card["state"] == "failed" and card["failure"].startswith("boot: ")
    assert cured.report()["state"] == "running"


@in_guest(f"""
    run as plain qrt doctor --json
    run as plain qrt info
    run as plain qrt list --json
    run as plain QRT_DEVICE=emu qrt info --json
    run as render qrt info --json
    chown 0:0 /dev/accel/accel0
    run as render qrt doctor --json
    rm /dev/accel/accel0
    {DOCTOR}
    run qrt info
    unbind
""")
def test_node(runs):
    outsider, refused, listed, emulated, member, no_rule, no_node, absent = runs
    assert_broken(outsider, "node", "no-permission", "usermod -aG render")
    refused.refused("no permission to open /dev/accel/accel0", "render", "QRT_DEVICE=emu")
    card = listed.report()["devices"][0]
    assert (card["name"], card["usable"]) == ("npu0", False) and "permission" in card["problem"]
    assert (emulated.report()["name"], member.report()["name"]) == ("emu", "npu0")
    assert_broken(no_rule, "node", "no-permission", "udev rule")
    assert_broken(no_node, "node", "no-node", "container")
    absent.refused("cannot open /dev/accel/accel0")


@in_guest(f"""
    run as render 'ulimit -l 64; qrt doctor --json'
    run env QRT_DEVICE=emu qrt doctor --json
    run env QRT_ISA=mmx qrt doctor --json
    fault wrong-result=1; {DOCTOR}
    fault crash=1; {DOCTOR}
    await -e $CARD/devcoredump; {DOCTOR}
""")
def test_last_links(runs):
    memlock, emulated, setting, wrong, crashed, recovered = runs
    assert_warned(memlock, "memlock-low", "64 KiB")
    assert_warned(emulated, "card-not-chosen")
    assert_broken(setting, "job", "runtime", "QRT_ISA")
    assert_broken(wrong, "job", "job-failed", "wrong result")
    assert_broken(crashed, "job", "job-failed", "crashed")
    assert_warned(recovered, "recent-fault", "qrt dump")


@in_guest("""
    run unshare -m sh -c 'mount -t tmpfs none /sys; qrt info'
    run unshare -m sh -c 'mount -t tmpfs -o mode=0 none /sys/bus/pci; su -p render -c "qrt info"'
""")
def test_auto_does_not_take_blindness_for_absence(runs):
    no_sysfs, forbidden = runs
    no_sysfs.refused("cannot look for cards", "No such file", "QRT_DEVICE=emu")
    forbidden.refused("cannot look for cards", "Permission denied")
