# SPDX-License-Identifier: MIT
"""qrt.fixed beside big-integer arithmetic: on a card in the guest, or else on the other devices."""

import os
import subprocess
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fixed_oracle import EDGES, ONE, check, draw, from_codes

import qrt.fixed as sf
from qrt import _qrt
from support import ON_CARD, needs_card

COUNTING = "npu0" if ON_CARD else "emu"


@pytest.fixture(params=["npu0"] if ON_CARD else ["emu", "emu-noflags", "host"])
def device(request):
    return request.param


def jobs():
    return _qrt.counters(0)["jobs"]


def start_child(work):
    child = os.fork()
    if child == 0:
        try:
            work()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    return child


def test_sqrt(device):
    # The oracle is slow in the guest, where the C suite takes every code.
    check("sqrt", from_codes(np.arange(-ONE, ONE, 51 if ON_CARD else 1), device))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div", "fma"])
def test_edges_and_random_codes(device, rng, name):
    count = 3 if name == "fma" else 2
    edges = from_codes(EDGES, device)
    check(name, *(edges.reshape(-1, *[1] * axis) for axis in range(count)))
    check(name, *(draw(rng, 2003, device) for _ in range(count)))


def test_broadcasting_and_views(device, rng):
    a = draw(rng, (3, 5, 34), device)
    for b in (a[0, 0, 0], a[1, :, 7:8], a[::-1, ::-1], a[:, None, :1], a.T[:, 0, 0]):
        check("sub", a, b)
    check("div", a[:, :0], a[0, 0])


@pytest.mark.parametrize("top", [300, ONE])
def test_products(device, rng, top):
    for left, right in [
        ((70,), (70,)),
        ((7, 33), (33,)),
        ((33,), (2, 33, 5)),
        ((13, 9), (9, 35)),
        ((2, 1, 3, 4), (3, 4, 2)),
        ((2, 0), (0, 3)),
        ((0, 2), (2, 3)),
    ]:
        a, b = draw(rng, left, device, top), draw(rng, right, device)
        check("dot", a, b)
        product = check("matmul", a, b)
        check("addmm", draw(rng, product.shape[-1:], device), a, b)
    check("matmul", draw(rng, (9, 7), device, top).T, draw(rng, (5, 18), device).T[::-2])


def test_sums(device, rng):
    a = draw(rng, (4, 3, 37), device, top=9000)
    for axis in (None, 0, -1, (0, 2), (1, 0), ()):
        check("sum", a, axis=axis)
    check("sum", a.T[::-2], axis=(0, 2), keepdims=True)
    check("sum", a[:, :0], axis=1)
    check("sum", a[0, 0, 0])


def test_sums_leave_32_bits_and_come_back(device):
    there_and_back = from_codes(np.repeat([ONE - 1, 1 - ONE, 5], [66000, 66000, 1]), device)
    assert check("sum", there_and_back).raw() == 5
    a = there_and_back[65700:66301]
    assert check("dot", a, from_codes(np.full(601, -ONE), device)).raw() == ONE - 1


def test_minus_one_squared_saturates(device):
    x = sf.asarray([-1, -1], device=device)
    assert check("mul", x, x).raw().tolist() == [ONE - 1] * 2
    assert check("dot", x, x).raw() == ONE - 1


def test_the_gate_stops_an_op_before_any_job():
    n, d = (sf.asarray(v, device=COUNTING) for v in ([0.1, 0.2, 0.3], [0.5, 0, 0.5]))
    big, before = sf.asarray([0.6] * 4, device=COUNTING), jobs()
    with pytest.raises(sf.SFZeroDivisionError, match=f"div on {COUNTING}: 1 element of 3 "):
        n / d
    with pytest.raises(sf.SFOverflowError, match="every element would .* nothing was launched"):
        big + big
    with pytest.raises(sf.SFInvalidError, match=r"sqrt .* first at index \(\)"):
        sf.sqrt(sf.asarray(-0.5, device=COUNTING))
    assert jobs() == before
    n + n
    assert jobs() == before + 1


def test_a_device_that_counts_raises_afterwards():
    a = sf.asarray([0.6, 0.1, 0.6, 0.2], device=COUNTING)
    with pytest.raises(sf.SFOverflowError, match=f"add on {COUNTING}: 2 elements of 4") as caught:
        a + a
    with sf.config(over="ignore"):
        assert (a + a).status == caught.value.status == sf.SFStatus(2, 0, 0, True)


def see_only(count):
    a = sf.asarray([0.6] * count + [0.1] * 9, device=COUNTING)
    with sf.config(over="ignore"):
        assert {(a + a).status.saturated for _ in range(30)} == {count}


def test_threads_see_only_their_own_counts():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(see_only, [3, 50]))


def test_processes_see_only_their_own_counts():
    child = start_child(lambda: see_only(50))
    see_only(3)
    assert os.waitpid(child, 0)[1] == 0


@needs_card
def test_a_cards_arrays_stay_on_it_and_in_their_process():
    x = sf.asarray([0.25, 0.125], device="npu0")
    on_host, before = x.to("host"), _qrt.counters(0)
    assert (sf.maximum(x + x, 0.3)[::-1] * 0.5).device == "npu0"
    after = _qrt.counters(0)
    assert (after["pins"], after["copies"]) == (before["pins"], before["copies"])
    with pytest.raises(sf.SFTypeError, match=r"on npu0 and on npu1.*\.to\("):
        x + x.to("npu1")

    def use():
        for touch in (lambda: x + x, x.numpy, x.raw, lambda: x.to("host"), lambda: x[0]):
            with pytest.raises(sf.SFDeviceError, match="the parent process's"):
                touch()
        check("add", on_host.to("npu0"), on_host.to("npu0"))

    assert os.waitpid(start_child(use), 0)[1] == 0


def test_large_host_operands_move_to_the_default_device(rng):
    a = draw(rng, (6, 5), top=999)
    with sf.config(offload_threshold=30):
        assert ((a + a).device, (a + a).status) == ("host", None)
    with sf.config(offload_threshold=29):
        moved = a[0] @ a.T
        assert sf.maximum(a, a).device == "host"
    assert (moved.device, moved.status) == (COUNTING, sf.SFStatus(0, 0, 0, True))
    np.testing.assert_array_equal(moved.raw(), check("matmul", a[0], a.T).raw())


@needs_card
def test_the_probe_catches_a_card_that_computes_wrongly():
    def first_use():
        x = sf.asarray([0.25, 0.5], device="npu0")
        subprocess.run(["qnpu-simctl", "0", "wrong-result=1"], check=True)
        with pytest.raises(sf.SFDeviceError, match="mul on npu0: the golden-vector probe failed"):
            x * x
        assert jobs() == 0
        check("mul", x, x)

    assert os.waitpid(start_child(first_use), 0)[1] == 0
