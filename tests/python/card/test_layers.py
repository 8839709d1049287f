# SPDX-License-Identifier: MIT
"""The layers, handles and device information on the default device, a card in the guest."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import layer_oracles as oracle
import qrt
from qrt import _qrt, ai, generic, info, utils
from support import assert_same_bits, bf16, needs_card


def cost(call):
    before = _qrt.counters(0)
    call()
    return {name: count - before[name] for name, count in _qrt.counters(0).items()}


@pytest.fixture
def layers(rng):
    x, w = oracle.awkward(rng, (2, 6, 9, 11)), oracle.awkward(rng, (6, 3, 3, 3))
    vectors, kan = oracle.batchnorm_case(rng, 6), oracle.kan_case(rng, (5,), 7, 9, 3)
    fused = {"groups": 2, "bias": vectors[0], "activation": "sigmoid"}
    return [
        lambda: ai.linear_fprop(x, x[0, 0]),
        lambda: ai.conv_fprop(x, w, 1, 2, **fused),
        lambda: ai.conv_transpose_fprop(x, w, 1, 2, 1, 1, **fused),
        lambda: ai.batchnorm2d_fprop(x, *vectors),
        lambda: ai.calc_kan_layer_fprop(*kan),
    ]


@pytest.mark.parametrize("rounding", ["precise", "stepwise"])
def test_layers_run_on_the_device_and_give_the_emulators_bits(layers, rounding):
    qrt.config(rounding=rounding)
    for layer in layers:
        assert cost(layer)["jobs"] == 1
        with qrt.config(device="emu"):
            want = layer()
        assert_same_bits(layer(), want)


def test_activations_and_pools_stay_on_the_host():
    x = bf16(np.ones((2, 4, 4)))
    assert cost(lambda: ai.softmax_fprop(ai.maxpool2d_fprop(ai.relu_fprop(x), 2)))["jobs"] == 0


def test_a_hundred_threads_share_the_device(layers):
    wanted = [layer() for layer in layers]
    barrier = threading.Barrier(100)

    def work(n):
        barrier.wait()
        x = bf16(np.full((1, 3, 3), n))
        assert ai.conv_fprop(x, bf16([[[[1, 1]]]])).tolist() == [[[2 * n] * 2] * 3]
        assert_same_bits(layers[n % len(layers)](), wanted[n % len(layers)])

    with ThreadPoolExecutor(100) as pool:
        list(pool.map(work, range(100)))


def unaligned(array):
    memory = utils.align_ndarray_page_boundary(np.empty(array.size + 1, array.dtype))
    memory[1:] = array.ravel()
    return memory[1:].reshape(array.shape)


@pytest.mark.parametrize("array", [np.arange(12.0).reshape(3, 4), bf16(np.arange(3000))])
def test_alignment(array):
    aligned = utils.align_ndarray_page_boundary(unaligned(array).T)
    assert aligned.ctypes.data % 4096 == 0
    assert_same_bits(aligned, array.T)
    assert utils.align_ndarray_page_boundary(aligned) is aligned


@needs_card
def test_only_an_unaligned_input_is_copied(rng):
    x = unaligned(bf16(rng.normal(size=(4, 30, 40))))
    aligned = utils.align_ndarray_page_boundary(x)
    kernels = bf16(rng.normal(size=(4, 4, 3, 3)))
    for layer, handle in [
        (ai.linear_fprop_preloaded_weights, generic.upload(x[0])),
        (ai.conv_fprop_preloaded_weights, ai.upload_conv_weights(kernels)),
        (ai.conv_transpose_fprop_preloaded_weights, ai.upload_conv_transpose_weights(kernels)),
    ]:
        uploaded = generic.upload(x, generic.DataRole.Features)
        for features, pins, copies in [(x, 0, 1), (aligned, 1, 0), (uploaded, 0, 0)]:
            spent = cost(lambda: layer(features, handle))  # noqa: B023
            assert (spent["pins"], spent["copies"]) == (pins, copies)


def test_handles_keep_their_own_copy(rng):
    x, w = oracle.awkward(rng, (4, 5, 6)), bf16(rng.normal(size=(4, 4, 2, 3)))
    kept, want = w.copy(), [ai.conv_fprop(x, w, 1, 2, 1), ai.conv_transpose_fprop(x, w, 1, 2, 1, 1)]
    plain, transposed = ai.upload_conv_weights(w), ai.upload_conv_transpose_weights(w)
    w[...] = 0
    generic.download(plain)[...] = 0
    assert (plain.shape, plain.device) == (w.shape, _qrt.device_name(0))
    assert_same_bits(ai.conv_fprop_preloaded_weights(x, plain, 1, 2, 1), want[0])
    assert_same_bits(ai.conv_transpose_fprop_preloaded_weights(x, transposed, 1, 2, 1, 1), want[1])
    assert_same_bits(generic.download(transposed), kept)


def test_release_is_harmless():
    x = bf16([[2, 3]])
    generic.init_npu(0)
    handle, y = generic.upload(x, generic.DataRole.Weights), ai.linear_fprop(x, x)
    for id in (0, 0, 99, -1):
        generic.release_npu(id)
    assert _qrt.counters(0)["jobs"] == 0
    assert y.tolist() == ai.linear_fprop_preloaded_weights(x, handle).tolist() == [[13]]


def test_perf_counters_tell_busy_from_idle():
    x = bf16(np.ones((200, 200)))
    ai.linear_fprop(x, x)
    whole = info.get_perf_counter(0)
    info.reset_perf_counter(0)
    idle = info.get_perf_counter(0)
    ai.linear_fprop(x, x)
    busy = info.get_perf_counter(0)
    assert whole["timebased_counter"] > whole["stalling_counter"] > 0
    assert idle["timebased_counter"] == idle["stalling_counter"]
    assert busy["timebased_counter"] > busy["stalling_counter"] >= idle["stalling_counter"]


def test_the_emulator_describes_itself():
    qrt.config(device="emu")
    assert generic.get_available_npus() == {0: "cpu_backend"}
    assert info.get_driver_info().startswith(f"cpu-backend; qrt {qrt.__version__}")
    assert info.get_version_info(3) == {
        "fw_version": qrt.__version__,
        "board_serial_no": "cpu_backend",
    }
    assert info.get_sensor_info(0) == {}


@needs_card
def test_a_card_describes_itself():
    serials = generic.get_available_npus()
    assert list(serials) == [0, 1] and serials[0] != serials[1]
    assert info.get_version_info(1)["board_serial_no"] == serials[1]
    assert re.fullmatch(r"\d+\.\d+\.\d+", info.get_version_info(0)["fw_version"])
    assert "npu0 at 0000:01:00.0" in info.get_driver_info()
    sensors = info.get_sensor_info(0)
    assert 10 < sensors["temperature"] < 110 and 0.5 < sensors["voltage"] < 2
    assert 0 < sensors["current"] < 100
    with qrt.config(device="npu1"):
        assert generic.get_available_npus() == {0: serials[1]}
    with pytest.raises(RuntimeError, match="there is no npu2"):
        generic.init_npu(2)
