# SPDX-License-Identifier: MIT
"""qrt.config, qrt.devices and the choice of a device."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import qrt
from qrt import _qrt, native
from support import bf16, run_python


def rounding_in_force():
    """Told from a result: each product here rounds down, so only their exact sum reaches 2^-14."""
    x = bf16([1 + 2**-7, -(1 + 2**-6)])
    return "precise" if native.linear_fprop(x, bf16([[1 + 2**-7, 1]]))[0] else "stepwise"


def test_devices_is_a_tuple_of_names():
    assert qrt.devices()[-3:] == ("emu", "emu-noflags", "host")


def test_a_call_lasts_and_none_restores_the_default():
    qrt.config(rounding="stepwise", device="emu-noflags", threads=3)
    assert (rounding_in_force(), _qrt.device_name(0), _qrt.get_threads()) == (
        "stepwise",
        "emu-noflags",
        3,
    )
    qrt.config(rounding=None)
    assert (rounding_in_force(), qrt.config()["threads"]) == ("precise", 3)


def test_blocks_nest_and_undo_only_their_own_keys_even_on_an_exception():
    with qrt.config(rounding="stepwise") as outer:
        assert outer["rounding"] == "stepwise"
        with pytest.raises(ZeroDivisionError), qrt.config(rounding="precise"):
            assert rounding_in_force() == "precise"
            qrt.config(threads=5)
            raise ZeroDivisionError
        assert rounding_in_force() == "stepwise"
    assert (rounding_in_force(), qrt.config()["threads"]) == ("precise", 5)


def test_each_thread_has_its_own_settings():
    qrt.config(rounding="stepwise", device="emu-noflags")
    with ThreadPoolExecutor(1) as other:
        assert other.submit(rounding_in_force).result() == "precise"
        assert other.submit(_qrt.device_name, 0).result() != "emu-noflags"
        other.submit(qrt.config, rounding="precise").result()
    assert rounding_in_force() == qrt.config()["rounding"] == "stepwise"


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"thread": 1}, TypeError, "no key 'thread'; the keys are device, threads, rounding"),
        ({"threads": 0}, ValueError, "threads is 0; it must be from 1 to 256"),
        ({"threads": 1.0}, TypeError, "threads must be an integer"),
        ({"device": 0}, TypeError, "device must be a str"),
        ({"device": "cuda"}, RuntimeError, "'cuda', which is no device"),
        ({"device": "emu\0x"}, ValueError, "NUL"),
        ({"device": "npu99"}, RuntimeError, "there is no npu99"),
        ({"device": "host"}, ValueError, "cannot be the default"),
    ],
)
def test_a_wrong_setting_is_named_and_changes_nothing(settings, error, words):
    before = dict(qrt.config())
    with pytest.raises(error, match=words):
        qrt.config(rounding="stepwise", **settings)
    assert dict(qrt.config()) == before
    assert rounding_in_force() == "precise"


def test_the_emulator_ignores_device_id():
    x = bf16([3])
    with qrt.config(device="emu"):
        assert [native.mul_elementwise(x, x, k)[0] for k in (7, -1, 2**40)] == [9] * 3
        with pytest.raises(TypeError, match="device_id must be an integer, not str"):
            native.mul_elementwise(x, x, "0")


def test_the_environment_gives_the_defaults():
    printed = run_python(
        """
        import qrt
        print(*map(qrt.config().get, ("device", "threads", "rounding")), qrt._qrt.device_name(0))
        qrt.config(device="emu")
        print(qrt._qrt.device_name(0))
        """,
        QRT_DEVICE="emu-noflags",
        QRT_NUM_THREADS="7",
        QRT_ROUNDING="stepwise",
    )
    assert printed.split() == ["emu-noflags", "7", "stepwise", "emu-noflags", "emu"]


@pytest.mark.parametrize(("name", "value"), [("QRT_DEVICE", "host"), ("QRT_NUM_THREADS", "many")])
def test_a_wrong_variable_is_named_by_the_first_call(name, value):
    source = """
        import qrt
        x = qrt.dtype.bfloat16.type(1)
        try:
            qrt.native.mul_elementwise(x, x)
        except ValueError as error:
            print(error)
    """
    assert f"{name} is '{value}'" in run_python(source, **{name: value})
