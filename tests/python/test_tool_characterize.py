# SPDX-License-Identifier: MIT
"""qrt characterize must find what the emulator's analog model was given."""

import re
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest

import qrt
from support import bf16
from tool_support import ANGLES, CURVE, curve_in, profile_text, tool


def characterize(tmp_path, *options, name="given", **settings):
    (tmp_path / name).write_text(profile_text(**settings))
    return tool("characterize", "-d", "emu", "--analog", tmp_path / name, "--json", *options)


def test_an_exact_device_has_a_profile_of_nothing(tmp_path):
    report = tool("characterize", "-d", "emu", "--json", "-o", tmp_path / "found").report()
    assert (report["noise"], report["product_error"]) == (0, {"rms": 0, "max": 0})
    assert report["dac_bits"] is report["adc_bits"] is report["full_scale"] is None
    assert report["tcos"]["is_cosine"] and report["tcos"]["max_deviation"] < 2**-9
    assert curve_in((tmp_path / "found").read_text()).size == 0


@pytest.mark.parametrize(
    "given",
    [
        {"noise": 0.02},
        {"noise": 0.0001, "seed": 5},
        {"noise": 0.15, "adc_bits": 12},
        {"dac_bits": 3},
        {"dac_bits": 12, "adc_bits": 16},
        {"adc_bits": 4},
        {"full_scale": 0.3},
        {"noise": 0.01, "dac_bits": 8, "adc_bits": 10, "full_scale": 2.5},
        # Noise far below the converter's step, which a plain variance would overstate twofold.
        {"noise": 0.002, "adc_bits": 6, "full_scale": 1000},
    ],
    ids=str,
)
def test_settings_are_recovered(tmp_path, given):
    run = characterize(tmp_path, **given)
    report = run.report()
    assert not run.err
    assert report["noise"] == pytest.approx(given.get("noise", 0), rel=0.08)
    for key in "dac_bits", "adc_bits", "full_scale":
        assert report[key] == given.get(key)
    assert report["tcos"]["is_cosine"]


@pytest.mark.parametrize(
    "given",
    [
        {"scaling": "row", "dac_bits": 6},
        {"weight_noise": 0.05},
        {"drift": 0.05, "drift_time": 1000, "noise": 0.001},
    ],
    ids=str,
)
def test_what_the_fit_leaves_out_is_a_warning(tmp_path, given):
    run = characterize(tmp_path, version=2, **given)
    assert run.status == 0 and "the fit does not explain the device" in run.err


def test_noise_on_partial_sums_is_replayed_as_noise_on_products(tmp_path):
    errors = characterize(tmp_path, version=2, tile=16, sum_noise=0.02).report()["sum_error"]
    assert list(errors.values()) == pytest.approx([0.02 * 128**0.5] * 2, rel=0.1)


def test_product_error_is_that_of_rounding(tmp_path):
    error, step = characterize(tmp_path, adc_bits=8).report()["product_error"], 1 / 127
    assert error["rms"] == pytest.approx(step / 12**0.5, rel=0.03)
    assert error["max"] == pytest.approx(step / 2, rel=0.01)


def test_the_profile_replays_the_device(tmp_path):
    found = tmp_path / "found"
    report = characterize(tmp_path, "-o", found, noise=0.01, adc_bits=10, tcos=CURVE).report()
    assert not report["tcos"]["is_cosine"]
    np.testing.assert_allclose(curve_in(found.read_text()), CURVE, atol=0.005)

    with qrt.config(device="emu", analog=found):
        results = qrt.native.calc_scaled_periodic_nl_fprop(
            bf16(np.full(4000, 1.5)), bf16(np.ones(4000))
        )
    results = results.astype(np.float64)
    assert results.mean() == pytest.approx(np.interp(1.5, ANGLES, CURVE), abs=0.005)
    assert results.std() == pytest.approx(0.01 * abs(CURVE).max(), rel=0.1)


def test_the_drawing_shows_the_curve_and_survives_any_title(tmp_path):
    svg = tmp_path / "card.svg"
    characterize(tmp_path, "--svg", svg, name="<b>&'\x1b\u00e9]]>", noise=0.01, tcos=CURVE).report()
    root = ElementTree.parse(svg).getroot()
    assert root.find("{*}text").text.endswith("/<b>&'???]]>")
    assert [chart.get("id") for chart in root.findall("{*}g")] == ["tcos", "error", "noise"]
    path = root.find("{*}g/{*}path[@class='measured']").get("d")
    heights = np.array(re.findall(r" ([-\d.]+)", path), float)
    assert np.corrcoef(heights[:-1], CURVE)[0, 1] < -0.9999


@pytest.mark.parametrize("settings", [{}, {"noise": 0.05}, {"dac_bits": 4}], ids=str)
def test_every_point_is_inside_its_chart(tmp_path, settings):
    characterize(tmp_path, "--svg", tmp_path / "card.svg", **settings).report()
    paths = ElementTree.parse(tmp_path / "card.svg").iterfind(".//{*}path")
    pairs = [pair for path in paths for pair in re.findall(r"[ML](\S+) ([^A-Zh]+)", path.get("d"))]
    points = np.array(pairs, float)
    assert len(points) > 2000 and (points >= 0).all() and (points <= (300, 220)).all()


@pytest.mark.parametrize("option", ["--svg", "--output", "--analog"])
def test_a_path_that_fails_is_named(tmp_path, option):
    tool("characterize", "-d", "emu", option, tmp_path / "no/file").refused("no/file", "No such")
