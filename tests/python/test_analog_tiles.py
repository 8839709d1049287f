# SPDX-License-Identifier: MIT
"""The analog model's keys of version 2, against their formulas in float64."""

import math

import numpy as np
import pytest

import qrt
from qrt import _analog, _qrt, ai, native
from support import ROOT, assert_same_bits, bf16, run_python
from tool_support import profile_text, tool

DATA = ROOT / "tests/python/data"
EVERYTHING = dict(scaling="row", tile=50, dac_bits=8, sum_adc_bits=9, sum_noise=0.01, seed=3)
EVERYTHING |= dict(weight_noise=0.02, drift=0.05, drift_spread=0.01, drift_time=1000)


def f64(values):
    return values.astype(np.float64)


def under(model, op, *arguments, **settings):
    with qrt.config(analog=model, **settings):
        return op(*arguments)


def linear(model, x, w, **settings):
    return f64(under(model, native.linear_fprop, bf16(x), bf16(w), **settings))


def error(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def quantize(x, bits):
    levels = np.float32(2 ** (bits - 1) - 1) if bits else None
    return np.rint(np.clip(x, -1, 1) * levels) / f64(levels) if bits else np.clip(x, -1, 1)


def formula(x, w, model):
    """The result, and the largest step of the converter that reads its partial sums."""
    get, total, step = model.get, 0, 0
    x, w = x.astype(np.float32), w.astype(np.float32)
    tile = min(get("tile", math.inf), x.shape[1])
    for k in range(0, x.shape[1], tile):
        u, v = x[:, k : k + tile], w[:, k : k + tile]
        su, sv = np.abs(x).max(), np.abs(w).max()
        if get("scaling") == "row":
            su, sv = (np.abs(a).max(1, keepdims=True) for a in (u, v))
        su = np.float32(get("input_range", su))
        terms = quantize(u / su, get("dac_bits"))[:, None] * quantize(v / sv, get("dac_bits"))
        sums = quantize(terms, get("adc_bits")).sum(2) * get("drift_time", 1) ** -get("drift", 0)
        if bits := get("sum_adc_bits"):
            doublings = np.maximum(np.frexp(sums / math.sqrt(tile))[1], 0)
            reach = get("sum_range", math.sqrt(tile) * 2.0**doublings)
            sums = quantize(sums / reach, bits) * reach
            step = np.maximum(step, reach * su * sv.T / (2 ** (bits - 1) - 1))
        total = total + sums * su * sv.T
    return total, step


@pytest.mark.parametrize(
    "model",
    [
        {"scaling": "row", "dac_bits": 4},
        {"scaling": "row", "tile": 7, "dac_bits": 3, "adc_bits": 4},
        {"scaling": "row", "tile": 150, "sum_adc_bits": 6},
        {"tile": 64, "sum_adc_bits": 5, "sum_range": 0.7, "dac_bits": 6, "input_range": 2},
        {"tile": 1000, "drift": 0.07, "drift_time": 1e5},
    ],
    ids=str,
)
def test_products_follow_the_formula(isa, rng, model):
    for rows, cols, depth in (1, 1, 1), (9, 261, 157), (197, 5, 300):
        x = bf16(rng.normal(size=(rows, depth)) * rng.uniform(0.1, 3, (rows, 1)))
        w = bf16(rng.normal(size=(depth, cols))).T
        w[0] = x[0]  # a sum that leaves the first range
        want, step = formula(x, w, model)
        miss = np.abs(linear(model, x, w) - want) - np.abs(want) * 2**-8 - 1e-3
        # In float32, a sum on the edge between two steps can fall on either.
        assert (miss <= step).all() and np.mean(miss > 0) < 0.01


@pytest.mark.parametrize("extra", [{}, {"noise": 0.01}])
def test_bits_depend_on_neither_threads_nor_instruction_set(isa, rng, extra):
    x, w = rng.normal(size=(41, 170)), rng.normal(size=(300, 170))
    got = linear(EVERYTHING | extra, x, w, threads=7)
    _qrt.set_isa("ref")
    assert_same_bits(linear(EVERYTHING | extra, x, np.asfortranarray(w), threads=1), got)


@pytest.mark.parametrize(
    "model",
    [{"scaling": "row"}, {"scaling": "row", "dac_bits": 5}, {"full_scale": 3.3, "tile": 192}],
    ids=str,
)
def test_a_single_row_gives_the_same_bits_and_clips_as_much(isa, rng, model):
    x, w = rng.normal(size=(2, 397)) * [[1], [0]], rng.normal(size=(131, 397))
    w[3], w[70, 9], w[9, 200], x[0, 5] = 0, -math.inf, math.nan, 4
    results, counts = [], []
    for rows, instructions in (x[:1], isa), (x, isa), (x, "ref"):
        _qrt.set_isa(instructions)
        qrt.info.get_sticky_status(clear=True)
        results.append(linear(model, rows, w)[0])
        counts.append(qrt.info.get_sticky_status(clear=True)["clipped"])
    np.testing.assert_array_equal(results[:2], [results[2]] * 2)
    assert counts[0] == counts[1] == counts[2] > 0


@pytest.mark.parametrize("terms", [18, 64, 66, 126, 130, 398])
@pytest.mark.parametrize("tile", [1000, 200])
def test_every_path_adds_in_the_same_order(isa, rng, terms, tile):
    # The large terms cancel, so the float32 roundings of the sum show in a bfloat16 result.
    x, w = np.tile(rng.normal(size=(9, terms // 2)), 2), rng.normal(size=(83, terms))
    large = rng.normal(size=(83, terms // 2)) * 2**22 * (rng.random((83, terms // 2)) < 0.5)
    w = np.where(np.tile(large, 2) != 0, np.hstack([large, -large]), w)
    model, order = {"scaling": "row", "tile": tile}, rng.permutation(terms)
    got = [linear(model, x[:rows], w)[0] for rows in (1, 2, 9)]
    assert (linear(model, x[:1, order], w[:, order])[0] != got[0]).any()
    _qrt.set_isa("ref")
    got.append(linear(model, x[:1], w)[0])
    for each in got:
        assert_same_bits(each, linear(model, x, np.asfortranarray(w))[0])


@pytest.mark.parametrize("step", [1, 2, -1])
def test_views_give_the_bits_of_their_copies(rng, step):
    x, w = bf16(rng.normal(size=(1, 300))), bf16(rng.normal(size=(70, 200)))
    w[:, 150:] = 1000  # between the rows of the view, where the scale must not see it
    views = x[:, ::step][:, :150], w[:, :150]
    got, want = (
        under({"sum_noise": 0.01}, native.linear_fprop, *factors)
        for factors in (views, map(np.ascontiguousarray, views))
    )
    assert_same_bits(got, want)


def test_a_row_does_not_depend_on_its_batch(rng):
    x, w = rng.normal(size=(2, 384)) * [[1], [30]], rng.normal(size=(100, 384))
    want, bits = f64(bf16(x[0])) @ f64(bf16(w)).T, {"dac_bits": 8, "adc_bits": 8}
    assert error(linear(bits, x, w)[0], want) > 0.2
    for model in bits | {"scaling": "row"}, EVERYTHING | {"sum_noise": 0}:
        assert_same_bits(linear(model, x[::-1], w)[1], linear(model, x[0], w))
    assert error(linear(bits | {"scaling": "row"}, x, w)[0], want) < 0.05


def test_nor_does_an_image_or_an_element(rng):
    images = bf16(rng.normal(size=(2, 4, 6, 6)) * np.reshape([30, 1], (2, 1, 1, 1)))
    kernels, model = bf16(rng.normal(size=(5, 4, 3, 3))), EVERYTHING | {"sum_noise": 0}
    for op in lambda x: ai.conv_fprop(x, kernels, 1, 1, 1), lambda x: native.mul_elementwise(x, x):
        got = under(model, op, images)[1]
        assert_same_bits(got, under(model, op, images[1]))
    assert 1e-3 < error(f64(got), f64(images[1]) ** 2) < 0.02
    odd = bf16([0, np.nan, -np.inf, 3e38, 1e-40])
    got = under({"scaling": "row"}, native.mul_elementwise, odd, bf16(np.ones(5)))
    np.testing.assert_array_equal(f64(got), f64(odd))


def assert_standard_normal(g):
    bound = 4.5 / math.sqrt(g.size)
    assert abs(g.mean()) < bound and abs(g.std() - 1) < bound
    assert abs(np.mean(np.abs(g) < 1.01) - math.erf(1.01 / math.sqrt(2))) < 0.01
    for shift in (0, 1), (1, 0), (0, 256):
        assert abs(np.mean(g * np.roll(g, shift, (0, 1)))) < bound


@pytest.mark.parametrize(("extra", "reach"), [({}, 4), ({"sum_range": 3}, 3)])
def test_each_partial_sum_has_noise_of_its_own(extra, reach):
    zeros, model = np.zeros((300, 144)), {"tile": 16, "sum_noise": 0.05, "full_scale": 2} | extra
    with qrt.config(analog=model):
        first, second = (f64(native.linear_fprop(bf16(zeros), bf16(zeros))) for _ in range(2))
    sigma = 0.05 * reach * 2 * 2 * math.sqrt(144 / 16)
    assert_standard_normal(first / sigma)
    assert_standard_normal((first - second) / sigma / math.sqrt(2))


def test_only_a_fixed_range_clips_sums():
    ones = np.ones((3, 64))
    qrt.info.get_sticky_status(clear=True)
    assert linear({"sum_adc_bits": 12}, ones, ones) == pytest.approx(64, rel=0.01)
    assert qrt.info.get_sticky_status()["clipped"] == 0
    assert (linear({"tile": 32, "sum_range": 10}, ones, ones) == 20).all()
    assert qrt.info.get_sticky_status(clear=True)["clipped"] == 18


def test_weights_keep_their_noise_until_they_change(rng):
    w, eye = f64(bf16(rng.uniform(-2, 2, (300, 200)))), np.eye(200)
    model = {"weight_noise": 0.1, "full_scale": 2}
    with qrt.config(analog=model):
        first, second = (f64(native.linear_fprop(bf16(eye), bf16(w))) for _ in range(2))
    assert_same_bits(first, second)
    assert_same_bits(linear(model, eye[5:9], w[270:]), first[5:9, 270:])
    assert_standard_normal((first - w.T) / 0.2)
    for other in linear(model | {"seed": 1}, eye, w), linear(model, eye, w / 2) + w.T / 2:
        assert_standard_normal((other - first) / 0.2 / math.sqrt(2))


@pytest.mark.parametrize("op", [ai.conv_fprop, lambda *a: ai.conv_transpose_fprop(*a, 0)])
def test_a_convolution_disturbs_its_filters_and_not_its_image(rng, op):
    images, kernels = bf16(rng.normal(size=(2, 3, 9, 9))), bf16(rng.normal(size=(3, 3, 3, 3)))
    a, b, total = (
        f64(under({"weight_noise": 0.2}, op, x, kernels, 1, 1, 1))
        for x in (*images, bf16(f64(images).sum(0)))
    )
    assert error(a + b, total) < 0.01 < 0.2 < error(a, f64(op(images[0], kernels, 1, 1, 1)))
    bias = bf16([1, 2, 3])
    got = under({"tile": 5}, lambda: ai.conv_fprop(images, kernels, 1, 1, 1, bias=bias))
    assert error(f64(got), f64(ai.conv_fprop(images, kernels, 1, 1, 1, bias=bias))) < 2**-8


def test_each_weight_drifts_with_an_exponent_of_its_own(rng):
    w, eye = f64(bf16(rng.uniform(1, 2, (300, 200)))), np.eye(200)

    def exponents(time, drift=0.3):
        got = linear({"drift": drift, "drift_spread": 0.05, "drift_time": time}, eye, w)
        return -np.log(got / w.T) / math.log(time)

    assert_standard_normal((exponents(1e6) - 0.3) / 0.05)
    np.testing.assert_allclose(exponents(1e3), exponents(1e6), atol=1e-3)
    assert exponents(1e6, drift=0).min() == 0


def calibrated(model, x, w):
    observer = _analog.Observer(_analog.Analog("analog", model))
    _analog.apply(observer)
    got = f64(native.linear_fprop(bf16(x), bf16(w)))
    _analog.apply(None)
    return got, observer.ranges()


def test_calibration_finds_the_best_ranges(rng):
    x, w = f64(bf16(rng.laplace(size=(200, 256)))), f64(bf16(rng.uniform(-1, 1, (100, 256))))
    model = {"dac_bits": 5, "tile": 64, "sum_adc_bits": 5}
    seen, ranges = calibrated(model, x, w)
    assert error(seen, x @ w.T) < 2**-8
    best = error(linear(model | ranges, x, w), x @ w.T)
    assert best < 0.8 * error(linear(model, x, w), x @ w.T)
    for inputs, sums in (0.6, 1 / 0.6), (1.5, 1 / 1.5), (1, 0.6), (1, 1.5):
        near = dict(
            input_range=ranges["input_range"] * inputs, sum_range=ranges["sum_range"] * sums
        )
        assert best < error(linear(model | near, x, w), x @ w.T)

    assert list(calibrated(model | {"scaling": "row"}, x, w)[1]) == ["sum_range"]
    assert list(calibrated(model | {"sum_range": 2}, x, w)[1]) == ["input_range"]
    assert 1 <= calibrated({}, x, w)[1]["input_range"] / np.abs(x).max() <= 9 / 8
    assert calibrated(model, 0 * x, w)[1] == {}


def test_a_version_2_profile_means_what_its_dict_does(tmp_path, rng):
    profile = DATA / "analog-v2.profile"
    x, w = rng.normal(size=(3, 70)), rng.normal(size=(5, 70))
    model = EVERYTHING | {"input_range": 2.5, "sum_range": 4}
    assert qrt.config(analog=profile)["analog"] == qrt.config(analog=model)["analog"]
    for name, values in ("x", x), ("w", w):
        np.save(tmp_path / name, bf16(values).astype(np.float32))
    files = [tmp_path / f"{name}.npy" for name in "xwy"]
    run = tool("op", "linear", *files[:2], "-o", files[2], "--analog", profile)
    assert run.status == 0 and "clipped" in run.err
    np.testing.assert_array_equal(np.load(files[2]), linear(model, x, w))


def test_a_whole_model_follows_a_version_2_profile(tmp_path):
    digits, model = ROOT / "libqrt/examples/digits", EVERYTHING | {"sum_noise": 0}
    images, network = np.load(digits / "images.npy").astype("f4"), digits / "digits.onnx"
    (tmp_path / "p").write_text(profile_text(version=2, **model))
    np.save(tmp_path / "x", images)
    files = (network, tmp_path / "x.npy", "-o", tmp_path / "y.npy")
    assert tool("run", *files, "--analog", tmp_path / "p").status == 0
    got, run = np.load(tmp_path / "y.npy"), qrt.Model(network).run
    assert_same_bits(under(model, run, {"images": images[7:8]})["probabilities"], got[7:8])
    assert error(got, run({"images": images})["probabilities"]) > 0.05
    assert np.mean(got.argmax(1) == np.load(digits / "labels.npy")) > 0.9


def test_a_profile_from_the_first_release_gives_that_release_s_bits(isa):
    """Its `qrt characterize` wrote the profile, and its `qrt op` the results."""
    with np.load(DATA / "analog-3389bd0.npz") as file:
        a = {name: bf16(file[name]) for name in file}
    for op, want, *arguments in [
        (native.linear_fprop, "linear", a["x"], a["w"]),
        (native.calc_scaled_periodic_nl_fprop, "periodic", a["x"], a["x"]),
        (ai.conv_fprop, "conv", a["image"], a["kernels"], 0, 1, 1),
    ]:
        assert_same_bits(under(DATA / "analog-3389bd0.profile", op, *arguments), a[want])


def test_the_self_test_refuses_ranges_that_its_vectors_cannot_fit(tmp_path):
    (tmp_path / "p").write_text(profile_text(version=2, **EVERYTHING))
    options = ("selftest", "-d", "emu", "--stage", "matvec", "--tolerance")
    assert tool(*options, tmp_path / "p").status == 0
    tool(*options, DATA / "analog-v2.profile").refused("input_range")


def test_a_long_kan_sum_keeps_its_bound():
    terms = 4_000_000
    zeros, ampls = bf16(np.zeros((1, terms, 1))), bf16(np.full((1, terms, 1), 1.1015625))
    model = {"tcos": [1, 0, -1, 0]}
    got = under(model, ai.calc_kan_layer_fprop, zeros[0, :, 0], zeros, ampls, bf16([1]))
    assert float(got[0]) == pytest.approx(terms * 1.1015625, rel=0.008)


@pytest.mark.parametrize("model", [{}, {"scaling": "row"}])
def test_a_long_linear_sum_keeps_its_bound(model):
    terms = 2_000_003
    got = linear(model | {"full_scale": 1}, np.full(terms, 0.55078125), np.ones((2, terms)))
    assert got == pytest.approx(terms * 0.55078125, rel=2**-8 + (16384 + 62) * 2**-24)


def test_ctrl_c_ends_any_shape_of_layer_within_half_a_second():
    """The time is the process's own, so a busy machine adds nothing to it."""
    printed = run_python("""
        import signal, time
        import numpy as np
        import qrt

        one = qrt.dtype.static_cast(np.ones(1), "bfloat16")
        signal.signal(signal.SIGPROF, signal.default_int_handler)
        for model in {"noise": 0.01}, {"tile": 1, "sum_noise": 0.01, "scaling": "row"}:
            for rows, depth in (4096, 4096), (128, 100_000), (1, 500_000_000):
                x = np.broadcast_to(one, (rows, depth))
                qrt.config(device="emu", analog=model, threads=1)
                signal.setitimer(signal.ITIMER_PROF, 0.1)
                start = time.process_time()
                try:
                    qrt.native.linear_fprop(x, x)
                except KeyboardInterrupt:
                    print(time.process_time() - start - 0.1)
    """)
    assert len(printed.split()) == 6 and max(map(float, printed.split())) < 0.5
