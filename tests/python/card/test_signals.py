# SPDX-License-Identifier: MIT
"""qrt.fft beside numpy in double precision, and sf16's signals beside integer arithmetic."""

import ml_dtypes
import numpy as np
import pytest
from fixed_oracle import ONE

import qrt
import qrt.fixed as sf
from qrt import _qrt
from support import ON_CARD

NAMES = ["fft", "ifft", "rfft", "irfft"]
# One stage, several, the largest radix, and primes that take the chirp.
LENGTHS = [1, 2, 7, 60, 257] if ON_CARD else [*range(1, 20), 64, 251, 257, 514, 1000, 4096, 10007]
BF16 = qrt.fft.ExecutionNPU(compute_type="bf16")


@pytest.fixture(params=["npu0"] if ON_CARD else ["emu", "emu-noflags", "host"])
def device(request):
    return request.param


def signal(rng, name, shape):
    real = rng.standard_normal(shape, np.float32)
    return real if name == "rfft" else real + 1j * rng.standard_normal(shape, np.float32)


def error(name, x, *args, execution=None, **options):
    got = getattr(qrt.fft, name)(x, *args, execution=execution, **options)
    wide = np.asarray(x).astype(complex if np.iscomplexobj(x) else float)
    want = getattr(np.fft, name)(wide, *args, **options)
    assert (got.shape, got.dtype) == (want.shape, np.float32 if name == "irfft" else np.complex64)
    return np.abs(got - want).max() / np.abs(want).max()


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_length(name, rng):
    for n in LENGTHS:
        x = signal(rng, name, (3, n))
        assert error(name, x, n) < 1e-5, n
        assert error(name, x, n, execution=BF16) < 2e-2, n


def test_each_instruction_set(isa, rng):
    assert error("fft", signal(rng, "fft", (2, 263))) < 1e-5


@pytest.mark.parametrize("name", NAMES)
def test_numpys_arguments_on_a_strided_array(name, rng):
    x = signal(rng, name, (6, 5, 18))[::-2, :, ::2].transpose(1, 2, 0)
    for axis, n, norm in [
        (0, None, "ortho"),
        (1, 4, "forward"),
        (-1, 11, "backward"),
        (-2, 30, None),
    ]:
        assert error(name, x, n, axis, norm) < 1e-5


@pytest.mark.skipif(ON_CARD, reason="too slow in a guest")
def test_long_rows_many_rows_and_any_magnitude(rng):
    assert error("fft", signal(rng, "fft", 131101)) < 1e-5
    assert error("irfft", signal(rng, "irfft", (3000, 51))) < 1e-5
    assert error("fft", np.full(65537, 1.1015625, np.float32)) < 1e-5
    for scale in 1e-36, 1e33:
        assert error("ifft", signal(rng, "ifft", 257) * np.float32(scale)) < 1e-5


def test_types_out_and_empty_batches(rng):
    for dtype in bool, np.int16, np.float16, np.float64, np.complex128:
        assert error("fft", rng.integers(0, 9, 12).astype(dtype)) < 1e-5
    assert error("rfft", [1, 2, 3]) < 1e-5
    x = rng.standard_normal(48).astype(ml_dtypes.bfloat16)
    np.testing.assert_array_equal(qrt.fft.fft(x), qrt.fft.fft(x.astype("f4"), execution=BF16))
    x = signal(rng, "fft", (4, 6)).T
    want = qrt.fft.fft(x)
    assert qrt.fft.fft(x, out=x) is x
    np.testing.assert_array_equal(x, want)
    assert qrt.fft.rfft(np.ones((0, 8))).shape == (0, 5)
    assert not qrt.fft.fft(np.ones((2, 0)), 3).any()


def test_the_device_does_the_products_and_a_nan_stays_in_its_row():
    x, before = np.ones((3, 64), np.float32), _qrt.counters(0)["jobs"]
    x[1, 5] = np.nan
    got = qrt.fft.fft(x)
    assert _qrt.counters(0)["jobs"] > before
    assert np.isnan(got[1]).all()
    np.testing.assert_allclose(got[::2], np.fft.fft(x[::2]), atol=64e-5)


def test_a_torch_tensor_gives_one(torch):
    x = torch.arange(10.0)
    torch.testing.assert_close(qrt.fft.rfft(x), torch.fft.rfft(x), atol=45e-5, rtol=0)


def test_transforms_refuse_what_they_cannot_do():
    for call, kind, text in [
        (lambda: qrt.fft.fft([]), ValueError, "length is 0"),
        (lambda: qrt.fft.irfft([1]), ValueError, "length is 0"),
        (lambda: qrt.fft.fft([1], 0), ValueError, "n "),
        (lambda: qrt.fft.fft([1], 1 << 40), ValueError, "n "),
        (lambda: qrt.fft.fft([1], axis=1), ValueError, "no axis 1"),
        (lambda: qrt.fft.fft([1], norm="none"), ValueError, "norm is 'none'"),
        (lambda: qrt.fft.fft([1e300]), ValueError, "too large for float32"),
        (lambda: qrt.fft.rfft([1j]), TypeError, "must be real"),
        (lambda: qrt.fft.fft([1], execution="bf16"), TypeError, "ExecutionNPU"),
        (lambda: qrt.fft.fft(np.ma.masked_equal([1, 2], 2)), ValueError, "mask"),
    ]:
        with pytest.raises(kind, match=text):
            call()


def fixed(codes, device):
    return sf.asarray(np.asarray(codes, np.int16).view(sf.sf16), device=device)


def check_codes(got, wide, block):
    np.testing.assert_array_equal(got.raw(), wide.clip(-ONE, ONE - 1))
    saturated = int(np.sum((wide < -ONE) | (wide >= ONE)))
    assert block.status.saturated == (saturated if block.status.exact else None)
    assert block.status.exact or got.device == "emu-noflags"


def test_shifts_of_every_code(device):
    codes = np.arange(-ONE, ONE)[:: 257 if ON_CARD else 1]
    x = fixed(codes, device)
    for bits in 0, 1, 7, 15, 16, 40:
        with sf.config(over="ignore"), sf.monitor() as block:
            check_codes(x << bits, codes << bits, block)
        assert block.status.exact
        np.testing.assert_array_equal((x[::-3] >> bits).raw(), codes[::-3] >> bits)
    with pytest.raises(sf.SFOverflowError, match="shift on"):
        x << 1
    with pytest.raises(ValueError, match="negative"):
        x >> -1
    with pytest.raises(TypeError):
        x << 0.5


def test_concatenate(device, rng):
    codes = [rng.integers(-ONE, ONE, (2, n, 3)) for n in (4, 0, 1)]
    parts = [fixed(c.T.copy(), device).T for c in codes]
    for axis in 1, -2, None:
        got = sf.concatenate(parts, axis)
        assert (got.device, got.status) == (device, None)
        np.testing.assert_array_equal(got.raw(), np.concatenate(codes, axis))
    with pytest.raises(ValueError, match="equal but for axis 0"):
        sf.concatenate(parts)
    with pytest.raises(ValueError, match="at least one"):
        sf.concatenate([])
    with pytest.raises(sf.SFTypeError, match="one device"):
        sf.concatenate([parts[0], parts[0].to("host" if device != "host" else "emu")])


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolve_is_exact(device, mode, rng):
    sizes = [(1, 1), (5, 2), (4, 9), (6, 6), (97, 4), (200, 33)]
    for n, m in sizes if ON_CARD else [*sizes, (192, 1), (300, 700), (20011, 8), (9999, 130)]:
        a, v = rng.integers(-ONE, ONE, 2 * n), rng.integers(-ONE, ONE, m) >> rng.integers(6)
        wide = (np.convolve(a[::-2], v, mode) + ONE // 2) >> 15
        with sf.config(over="ignore"), sf.monitor() as block:
            check_codes(sf.convolve(fixed(a, device)[::-2], fixed(v, device), mode), wide, block)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_a_long_dense_signal_is_filtered_where_it_lies(device, mode, rng):
    a = rng.integers(-ONE, ONE, 17001)
    for m in (4,) if ON_CARD else (1, 2, 3, 32, 131):
        v = rng.integers(-ONE, ONE, m)
        wide = (np.convolve(a[3:], v, mode) + ONE // 2) >> 15
        with sf.config(over="ignore"), sf.monitor() as block:
            check_codes(sf.convolve(fixed(v, device), fixed(a, device)[3:], mode), wide, block)


def test_the_gate_knows_that_a_convolution_has_short_sums_at_its_ends():
    x = sf.asarray([0.75] * 4, device="npu0" if ON_CARD else "emu")
    with pytest.raises(sf.SFOverflowError, match="5 elements of 7 saturated"):
        sf.convolve(x, x)
    with pytest.raises(sf.SFOverflowError, match="nothing was launched"):
        sf.convolve(x, x, "valid")
    for bad in x[:0], x.reshape(2, 2):
        with pytest.raises(ValueError, match="one axis and some values"):
            sf.convolve(x, bad)


def complex_codes(parts):
    return parts[0].raw() + 1j * parts[1].raw()


def test_the_fixed_transform_is_divided_by_its_length(device, rng):
    for n in [1, 6, 64] if ON_CARD else [1, 2, 3, 8, 12, 61, 64, 100, 1024, 4096]:
        re, im = rng.integers(-23000, 23000, (2, 2, 3, n))
        for inverse, oracle in enumerate([np.fft.fft(re + 1j * im) / n, np.fft.ifft(re + 1j * im)]):
            parts = sf.fft(fixed(re, device), fixed(im, device), inverse=inverse)
            assert np.abs(complex_codes(parts) - oracle).max() < (8 if n == 61 else 4), n
            assert device == "host" or parts[1].status == sf.SFStatus(0, 0, 0, True)
            same = sf.fft(fixed(re, "host"), fixed(im, "host"), inverse=inverse)
            np.testing.assert_array_equal(complex_codes(parts), complex_codes(same))


def test_the_unscaled_inverse_undoes_it(device, rng):
    codes = rng.integers(-20000, 20000, (60, 2))
    back = sf.fft(*sf.fft(fixed(codes, device).T), inverse=True, scaled=False)
    assert np.abs(complex_codes(back) - codes.T).max() < 4 * 60**0.5
    impulse = sf.fft(fixed([ONE - 1, 0, 0, 0, 0, 0, 0, 0], device), scaled=False)
    np.testing.assert_array_equal(complex_codes(impulse), np.full(8, ONE - 1))


def test_the_fixed_transform_reports_saturation_and_its_limits():
    x = sf.asarray([0.5] * 16, device="npu0" if ON_CARD else "emu")
    with pytest.raises(sf.SFOverflowError, match="fft on"):
        sf.fft(x, scaled=False)
    assert sf.fft(x.reshape(2, 8)[:0])[1].shape == (0, 8)
    for n, text in (257, "prime factor"), (1 << 17, "up to 65536"), (0, "values along"):
        with pytest.raises(ValueError, match=text):
            sf.fft(sf.asarray(np.zeros(n)))
    with pytest.raises(ValueError, match="differ"):
        sf.fft(x, x[1:])
