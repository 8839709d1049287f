# SPDX-License-Identifier: MIT
"""Q.ANT's toolkit in Python, from descriptions of its versions: its own tests were not run."""

import types

import ml_dtypes
import numpy as np
import pytest

import qrt
from qrt.compat import _toolkit23, _toolkit25
from support import assert_same_bits, bf16, run_python

pytestmark = pytest.mark.filterwarnings("ignore:mul_i16 is deprecated")


def package(source):
    parts = {name.split(".")[-1]: types.SimpleNamespace(**m) for name, m in source.MODULES.items()}
    return types.SimpleNamespace(**parts)


OLD, NEW = package(_toolkit23), package(_toolkit25)
ABLE, ROLE = NEW.generic.QantDeviceCapability, NEW.generic.DataRole


@pytest.mark.parametrize("toolkit", [OLD, NEW], ids=["2.3", "2.5"])
def test_what_the_versions_share(toolkit):
    info = toolkit.info
    assert info.get_driver_info(0) == info.get_driver_info() == "cpu-backend;commit:none;"
    sensors = info.get_sensor_info(device_id=0)
    assert len(sensors) == 17
    assert [sensors[key] for key in ("temp_dac_2", "voltage_n12v5", "current_12v")] == [
        35,
        -12.5,
        8,
    ]
    assert set(info.get_version_info(device_id=0)) == {
        "fw_version",
        "zephyr_version",
        "board_serial_no",
    }
    info.reset_perf_counter(device_id=0)
    assert set(info.get_perf_counter(device_id=0)) == {"timebased_counter", "stalling_counter"}
    assert hasattr(info, "get_capabilities") == (toolkit is NEW)
    with pytest.raises(RuntimeError, match=r"bias \(3,\)"):
        toolkit.ai.add_bias_fprop(bf16([[1, 2]]), bf16([1, 2, 3]))


def test_the_version_is_chosen_and_logging_starts_once(tmp_path):
    source = f"""
        import qrt.compat
        for version in None, "2.5", None:
            qrt.compat.install(version)
            import qant_native_computing_toolkit as toolkit
            print(toolkit.__version__, hasattr(toolkit.native, "mul_i16"))
        for level in 5, 2, 2:
            try:
                print(toolkit.info.setup_logging("{tmp_path}/logs", level))
            except RuntimeError as error:
                print(error)
    """
    assert run_python(source).splitlines() == [
        *("2.3.1 True", "2.5.0 False", "2.5.0 False"),
        *("loglevel is 5, but must be from 0 to 4", "None", "logging has been set up already"),
    ]
    assert len(list(tmp_path.glob("logs/qant_driver_log*.txt"))) == 1
    with pytest.raises(ValueError, match="'2.4'"):
        qrt.compat.install("2.4")


def test_mul_i16_rounds_before_it_truncates(rng):
    us, vs = np.int16([-931]), np.int16([622])
    assert (OLD.native.mul_i16(us, vs), qrt.native.mul_i16(us, vs)) == (-580, -578)
    us, vs = rng.integers(-9000, 9000, (2, 37, 27), np.int16)
    product = bf16(us.T / np.float32(1000)) * bf16(vs.T / np.float32(1000))
    want = np.clip(np.trunc(bf16(product.astype(float) * 1000).astype(float)), -32768, 32767)
    assert_same_bits(OLD.native.mul_i16(us.T, vs.T), want.astype(np.int16))


def test_ids_and_capabilities():
    generic, x = NEW.generic, bf16([1, -2])
    assert [npu_id for npu_id, _ in generic.get_available_npus()] == [0, 1, 2, 10, 11, 12]
    assert generic.get_available_npus([ABLE.Dft])[0] == (10, "cpu_backend_gen2p_10")
    assert generic.get_available_npus([ABLE.Dft, ABLE.Mul]) == []
    assert [int(able) for able in NEW.info.get_capabilities()] == [0, 1, 3]
    assert NEW.info.get_capabilities(device_id=12) == [ABLE.Dft]
    assert NEW.ai.relu_fprop(x, 2).tolist() == [1, 0]
    generic.release_npu(11)
    for error, call in [
        (TypeError, lambda: generic.get_available_npus([0])),
        (ValueError, lambda: generic.init_npu(-2)),
        (ValueError, lambda: NEW.native.mul_elementwise(x, x, device_id=-2)),
        (RuntimeError, lambda: NEW.ai.relu_fprop(x, 10)),
        (RuntimeError, lambda: NEW.info.get_sensor_info(3)),
    ]:
        with pytest.raises(error):
            call()


def test_matrices_on_a_device(rng):
    generic, multiply = NEW.generic, NEW.ai.linear_fprop_preloaded
    x, w = (bf16(rng.integers(-4, 5, shape)) for shape in ((2, 5), (3, 5)))
    want = bf16(x.astype(float) @ w.astype(float).T + 0.0)
    assert (int(ROLE.Weights), int(ROLE.Features)) == (0, 1)
    weights = generic.upload(w, data_role=ROLE.Weights, device_id=1)
    features, result = (generic.allocate(2, cols, ROLE.Features, 1) for cols in (5, 3))
    assert (weights.rows, weights.cols, weights.shape, weights.npu_id) == (3, 5, (3, 5), 1)
    assert not generic.download(result).any()
    generic.upload_into(x, features)
    assert multiply(features, weights, result) is result
    assert_same_bits(generic.download(result), want)
    assert_same_bits(generic.download(multiply(features, weights)), want)
    assert_same_bits(NEW.native.linear_fprop_preloaded_weights(x, weights_handle=weights), want)
    for cause, call in [
        ("role is Weights", lambda: generic.download(weights)),
        ("role is Weights", lambda: multiply(weights, weights)),
        ("role is Features", lambda: multiply(features, features)),
        ("shape", lambda: generic.upload_into(w, features)),
        ("shape", lambda: multiply(result, weights)),
        ("shape", lambda: multiply(features, weights, features)),
        ("one device", lambda: multiply(generic.upload(x, ROLE.Features), weights)),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            call()


@pytest.mark.parametrize(
    ("name", "more"), [("conv", {}), ("conv_transpose", {"output_padding": 1})]
)
def test_convolutions_take_the_new_keywords(rng, name, more):
    x, w = bf16(rng.normal(size=(2, 5, 6))), bf16(rng.normal(size=(2, 2, 3, 2)))
    window = {"padding": 1, "stride": 2, "dilation": 1} | more
    want = getattr(qrt.ai, f"{name}_fprop")(x, w, **window)
    assert_same_bits(getattr(NEW.ai, f"{name}_fprop")(x, weights=w, **window), want)
    handle = getattr(NEW.ai, f"upload_{name}_weights")(w, device_id=2)
    assert (handle.shape, handle.npu_id) == (w.shape, 2)
    preloaded = getattr(NEW.ai, f"{name}_fprop_preloaded_weights")
    assert_same_bits(preloaded(x, weights_handle=handle, **window), want)


@pytest.mark.skipif(not hasattr(ml_dtypes, "bcomplex32"), reason="needs ml_dtypes 0.6")
def test_dft(rng):
    for shape in (1,), (2, 3, 37), (2048,):
        x = rng.normal(size=(*shape, 2)).view(complex)[..., 0].astype(ml_dtypes.bcomplex32)
        got, want = NEW.native.dft(x), np.fft.fft(x.astype(complex))
        assert (got.dtype, got.shape) == (x.dtype, shape)
        assert np.linalg.norm(got.astype(complex) - want) <= 2**-8 * np.linalg.norm(want)
    assert NEW.native.dft(x[:0]).shape == (0,)
    for error, *args in (TypeError, want), (ValueError, x[0, ...]), (RuntimeError, x, 0):
        with pytest.raises(error):
            NEW.native.dft(*args)
