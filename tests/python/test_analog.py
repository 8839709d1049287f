# SPDX-License-Identifier: MIT
"""The analog model, against its formula in numpy."""

import math
import re
import runpy
import threading

import numpy as np
import pytest

import qrt
from qrt import _qrt, ai, native
from support import ROOT, assert_same_bits, bf16

PROFILE = ROOT / "tests/python/data/analog-v1.profile"
NOISY = {"dac_bits": 7, "adc_bits": 9, "noise": 0.01, "seed": 5}


def quantize(x, bits):
    x = np.clip(x, -1, 1)
    levels = np.float32(2 ** (bits - 1) - 1) if bits else None
    return np.rint(x * levels) / levels if bits else x


def products(u, v, dac_bits=None, adc_bits=None, full_scale=None):
    u, v = u.astype(np.float32), v.astype(np.float32)
    su, sv = (np.float32(full_scale or np.abs(x).max()) for x in (u, v))
    return quantize(quantize(u / su, dac_bits) * quantize(v / sv, dac_bits), adc_bits) * su * sv


def clipped():
    return qrt.info.get_sticky_status(clear=True)["clipped"]


@pytest.mark.parametrize("rounding", ["precise", "stepwise"])
@pytest.mark.parametrize(
    "model",
    [{"dac_bits": 2}, {"adc_bits": 5}, {"dac_bits": 8, "adc_bits": 24, "full_scale": 1.5}],
)
def test_products_follow_the_formula(isa, rng, model, rounding):
    x, w = bf16(rng.normal(size=(201, 7))), bf16(rng.normal(size=(7, 530))).T
    terms = products(x[:, None], w[None], **model)
    if rounding == "stepwise":
        terms = bf16(terms).astype(np.float32)
    with qrt.config(analog=model, rounding=rounding):
        assert_same_bits(native.linear_fprop(x, w), bf16(sum(terms.transpose(2, 0, 1))))
        assert_same_bits(native.mul_elementwise(w, w[::-1]), bf16(products(w, w[::-1], **model)))


def test_each_clipped_value_counts_once(isa, rng):
    x, w = bf16(rng.normal(size=(201, 40))), bf16(rng.normal(size=(1100, 40)))
    clipped()
    with qrt.config(analog={"full_scale": 2}, threads=3):
        native.linear_fprop(x, w)
    assert clipped() == sum(np.sum(np.abs(a.astype(np.float32)) > 2) for a in (x, w))

    ones = bf16(np.ones(40_000))
    with qrt.config(analog={"noise": 0.1}):
        assert native.mul_elementwise(ones, ones).max() == 1
    assert qrt.info.get_sticky_status()["clipped"] == pytest.approx(20_000, abs=500)
    assert clipped() > 0
    assert clipped() == 0


def noise_of(call):
    with qrt.config(analog={"noise": 0.125, "full_scale": 1}):
        return call().astype(np.float64) * 8


@pytest.mark.parametrize("op", [native.mul_elementwise, native.linear_fprop])
def test_noise_is_standard_normal_and_independent(op):
    zeros = bf16(np.zeros((700, 700 if op is native.mul_elementwise else 1)))
    g = noise_of(lambda: op(zeros, zeros))
    bound = 4.5 / math.sqrt(g.size)
    assert abs(g.mean()) < bound
    assert abs(g.std() - 1) < bound
    for z in (0.51, 1.01, 2.01, 3.01):
        assert abs(np.mean(np.abs(g) < z) - math.erf(z / math.sqrt(2))) < 0.004
    assert np.abs(g).max() > 4
    for shift in ((0, 1), (1, 0), (1, 1), (0, 256)):
        assert abs(np.mean(g * np.roll(g, shift, (0, 1)))) < bound


def test_noise_adds_up_over_the_terms_of_a_sum():
    zeros = bf16(np.zeros((100, 400)))
    assert noise_of(lambda: native.linear_fprop(zeros, zeros)).std() == pytest.approx(20, rel=0.03)


def network(seed):
    rng = np.random.default_rng(seed)
    x, k = bf16(rng.normal(size=(3, 8, 30, 31))), bf16(rng.normal(size=(9, 8, 3, 3)))
    phis, ampls = bf16(rng.normal(size=(2, 5, 31, 3)))
    x = ai.calc_kan_layer_fprop(ai.conv_fprop(x, k, 1, 1, 1), phis, ampls, bf16([1, 2, 3]))
    return native.calc_scaled_periodic_nl_fprop(x, x)


@pytest.mark.parametrize("table", [None, [1, 0, -1, 0.5]])
def test_bits_depend_on_neither_threads_nor_instruction_set(isa, table):
    with qrt.config(analog=NOISY | {"tcos": table}, threads=3):
        got = network(0)
    _qrt.set_isa("ref")
    with qrt.config(analog=NOISY | {"tcos": table}, threads=1):
        assert_same_bits(network(0), got)


def test_seed_and_command_number_choose_the_noise(rng):
    x = bf16(rng.normal(size=1000))

    def twice(seed):
        with qrt.config(analog=NOISY | {"seed": seed}):
            return [native.mul_elementwise(x, x).tobytes() for _ in range(2)]

    assert twice(1) == twice(1)
    assert len({*twice(1), *twice(2)}) == 4


def test_tcos_table_replaces_the_cosine(rng):
    table = rng.uniform(-2, 2, 7)
    u = bf16(np.concatenate([rng.uniform(-50, 50, 999), [0, 1e6]]))
    grid = np.arange(7) * 2 * np.pi / 7
    with qrt.config(analog={"tcos": table}):
        got = native.calc_scaled_periodic_nl_fprop(u, bf16(np.full(u.shape, 3)))
        # The angle-sum identity would give the cosine's answer.
        kan = ai.calc_kan_layer_fprop(bf16([1]), bf16([[[0.5]]]), bf16([[[1]]]), bf16([2]))
    want = 3 * np.interp(u.astype(np.float64), grid, table, period=2 * np.pi)
    np.testing.assert_allclose(got.astype(np.float64), want, rtol=2**-8, atol=1e-6)
    assert float(kan[0]) == pytest.approx(np.interp(2.5, grid, table), rel=2**-7)


def test_zeros_nans_and_infinities(isa):
    clipped()
    with qrt.config(analog=NOISY):
        assert not native.mul_elementwise(bf16([0, 0]), bf16([1, 2])).any()
    with qrt.config(analog={}):
        got = native.mul_elementwise(bf16([np.nan, -np.inf, 2]), bf16([1, 1, 1]))
    np.testing.assert_array_equal(got.astype(np.float32), [np.nan, -2, 2])
    status = qrt.info.get_sticky_status(clear=True)
    assert status["clipped"] == 1


def test_the_model_belongs_to_its_thread_and_block():
    x, results = bf16([1, 0.25]), []
    with qrt.config(analog={"dac_bits": 2}) as settings:
        assert settings["analog"]["dac_bits"] == 2
        thread = threading.Thread(target=lambda: results.append(native.mul_elementwise(x, x)[1]))
        thread.start()
        thread.join()
        results.append(native.mul_elementwise(x, x)[1])
    results.append(native.mul_elementwise(x, x)[1])
    assert results == [0.0625, 0, 0.0625]


@pytest.mark.parametrize(
    ("model", "error", "text"),
    [
        (8, TypeError, "a dict or a path"),
        ({"bits": 8}, ValueError, "the keys are dac_bits"),
        ({"dac_bits": 1}, ValueError, "dac_bits is 1"),
        ({"dac_bits": 0}, ValueError, "dac_bits is 0"),
        ({"adc_bits": 25}, ValueError, "adc_bits is 25"),
        ({"adc_bits": 2.5}, TypeError, "adc_bits"),
        ({"noise": -1}, ValueError, "noise is -1"),
        ({"noise": math.nan}, ValueError, "noise is nan"),
        ({"full_scale": -2}, ValueError, "full_scale is -2"),
        ({"seed": -1}, ValueError, "seed is -1"),
        ({"tcos": []}, ValueError, "tcos has 0 values"),
        ({"tcos": [[1, 2]]}, ValueError, "one axis"),
        ({"tcos": [1, math.inf]}, ValueError, r"tcos\[1\] is inf"),
        ({"scaling": "tile"}, ValueError, "one of command, row"),
        ({"tile": 0}, ValueError, "tile is 0"),
        ({"tile": -4}, ValueError, "tile is -4"),
        ({"tile": 1.5}, TypeError, "tile must be an integer"),
        ({"sum_adc_bits": 1}, ValueError, "sum_adc_bits is 1"),
        ({"sum_noise": math.inf}, ValueError, "sum_noise is inf"),
        ({"sum_range": -1}, ValueError, "sum_range is -1"),
        ({"input_range": 0}, ValueError, "input_range is 0"),
        ({"weight_noise": "much"}, TypeError, "weight_noise"),
        ({"drift": 0.05}, ValueError, "drift needs drift_time"),
        ({"drift_spread": -1, "drift_time": 2}, ValueError, "drift_spread is -1"),
        ({"drift": 0.05, "drift_time": 0.5}, ValueError, "drift_time is 0.5"),
        ("/nonexistent", OSError, "/nonexistent"),
    ],
)
def test_a_bad_model_changes_nothing(model, error, text):
    with pytest.raises(error, match=text):
        qrt.config(analog=model)
    assert qrt.config()["analog"] is None


@pytest.mark.parametrize(
    "retype",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\t").replace("\n", " # µ\r\r"),
    ],
)
def test_a_version_1_profile_loads(tmp_path, retype):
    (tmp_path / "p").write_bytes(retype(PROFILE.read_text()).encode())
    model = dict(qrt.config(analog=tmp_path / "p")["analog"])
    assert model.pop("tcos").tolist() == [1, 0.25, -0.75]
    assert model == dict(dac_bits=6, adc_bits=8, noise=0.015, full_scale=2.5, seed=2**64 - 1)


@pytest.mark.parametrize(
    ("old", "new", "text"),
    [
        ("profile 1", "profile 3", "line 1: the version is 3"),
        ("profile 1", "profile 0", "line 1: the version is 0"),
        ("noise", "sum_noise", "line 6: sum_noise needs a first line of 'qrt-analog-profile 2'"),
        ("profile 1", "profile 2\nscaling 1", "line 2: scaling is '1', not command or row"),
        ("qrt-analog", "other", "line 1: a profile begins with"),
        ("0.015", "0,015", "line 6: noise is '0,015'"),
        ("0.015", "-1", "noise is -1"),
        ("0.015", "1 2", "line 6: it holds more"),
        ("0.015", "", "line 6: noise has no value"),
        ("0.015", "1\0", "line 6: it is not ASCII"),
        ("0.015", "1" * 300, "line 6: it is too long"),
        ("615", "616", "line 5: seed is"),
        ("adc", "dac", "line 4: dac_bits is given twice"),
        ("noise", "hiss", "the key 'hiss' is unknown"),
        ("end", "end\ntcos 1", "line 12: it comes after 'end'"),
        ("tcos 1", "tcos 1\n" * 65535, "over 65536 values"),
    ],
    ids=lambda value: value[:12].replace("\0", ""),
)
def test_a_damaged_profile_is_refused(tmp_path, old, new, text):
    (tmp_path / "p").write_text(PROFILE.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"{tmp_path}/p.*{re.escape(text)}"):
        qrt.config(analog=tmp_path / "p")


def test_a_profile_cut_at_any_byte_is_refused(tmp_path):
    whole = PROFILE.read_text().rstrip()
    for length in range(len(whole)):
        (tmp_path / "p").write_text(whole[:length])
        with pytest.raises(ValueError, match="line"):
            qrt.config(analog=tmp_path / "p")


def test_the_example_shows_accuracy_falling_with_bits_and_noise(tmp_path, capsys):
    example = runpy.run_path(str(ROOT / "libqrt/examples/digits_analog.py"))
    example["main"](str(tmp_path / "plot.svg"))
    rows = [line.split()[2:] for line in capsys.readouterr().out.splitlines()[2:-1]]
    percent = np.array(rows, float)
    assert percent[0, -1] > 92
    assert max(percent[0, 0], percent[-1, -1]) < 85
    assert "noise 0.03" in (tmp_path / "plot.svg").read_text()
