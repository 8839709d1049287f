# SPDX-License-Identifier: MIT
"""The three primitives on the default device, which in the guest is a card."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qrt
from qrt import _qrt, native
from support import assert_same_bits, bf16, needs_card


def product(us, vs):
    return bf16(us.astype(np.float32) * vs.astype(np.float32))


def test_work_reaches_the_device_that_was_named():
    assert _qrt.device_name(0) == os.environ.get("QRT_DEVICE", "emu")
    assert _qrt.device_name(0) in qrt.devices()
    before = _qrt.counters(0)["jobs"]
    native.mul_elementwise(bf16([1, 2]), bf16([3, 4]))
    assert _qrt.counters(0)["jobs"] == before + 1


@pytest.mark.parametrize("shape", [(), (0,), (1,), (3, 0, 2), (7, 33), (5001,)])
def test_mul(rng, shape):
    us, vs = bf16(rng.normal(size=shape)), bf16(rng.normal(size=shape))
    assert_same_bits(native.mul_elementwise(us, vs), product(us, vs))


def test_periodic(rng):
    u, v = bf16(rng.uniform(-9, 9, (13, 37))), bf16(rng.normal(size=(13, 37)))
    got = native.calc_scaled_periodic_nl_fprop(features=u, weights=v).astype(float)
    np.testing.assert_allclose(got, np.cos(u.astype(float)) * v.astype(float), 2**-7, 1e-5)


@pytest.mark.parametrize("lead", [(), (5,), (2, 3), (0,)])
def test_linear(rng, lead):
    x, w, b = (bf16(rng.integers(-3, 4, shape)) for shape in [(*lead, 19), (7, 19), (7,)])
    exact = x.astype(float) @ w.astype(float).T
    assert_same_bits(native.linear_fprop(x, w), bf16(exact))
    fused = native.linear_fprop(x, w, 0, bias=b, activation="relu")
    np.testing.assert_array_equal(fused.astype(float), np.maximum(exact + b.astype(float), 0))


def test_any_strides_are_taken(rng):
    base = bf16(rng.normal(size=(12, 12)))
    for view in (base.T, base[::-1, ::-1], np.broadcast_to(base[3], (12, 12))):
        assert_same_bits(native.mul_elementwise(view, base), product(view, base))
        assert_same_bits(native.linear_fprop(base, view), native.linear_fprop(base, view.copy()))


def test_results_are_aligned_and_writable_and_go_back_with_no_copy():
    y = native.mul_elementwise(bf16(np.full(3000, 2)), bf16(np.full(3000, 3)))
    assert y.ctypes.data % 4096 == 0
    y[0] = 1
    before = _qrt.counters(0)
    z = native.mul_elementwise(y, y)
    after = _qrt.counters(0)
    assert z[:2].tolist() == [1, 36]
    assert (after["pins"], after["copies"]) == (before["pins"], before["copies"])


def test_threads_share_the_device():
    def square(k):
        return native.mul_elementwise(bf16([k] * 99), bf16([k] * 99))[98]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(square, range(16))) == [k * k for k in range(16)]


def test_the_child_of_a_fork_opens_its_own_context():
    x = bf16([2, 3])
    kept = native.mul_elementwise(x, x)
    child = os.fork()
    if child == 0:
        try:
            right = native.mul_elementwise(kept, x).tolist() == [8, 27]
            os._exit(0 if right and _qrt.counters(0)["jobs"] == 1 else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert native.mul_elementwise(kept, kept).tolist() == [16, 81]


@needs_card
def test_device_id_counts_cards_from_the_default():
    x = bf16([2, 3])
    assert qrt.devices()[:2] == ("npu0", "npu1")
    assert _qrt.device_name(1) == "npu1"
    assert native.mul_elementwise(x, x, device_id=1).tolist() == [4, 9]
    with qrt.config(device="npu1"):
        assert _qrt.counters(0)["jobs"] == 1
        with pytest.raises(RuntimeError, match="there is no npu2"):
            native.mul_elementwise(x, x, 1)
    with pytest.raises(ValueError, match="device_id is -1"):
        native.mul_elementwise(x, x, -1)
