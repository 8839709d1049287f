# SPDX-License-Identifier: MIT
"""`qrt op` as a user runs it. The layers' own tests vouch for the Python beside it."""

import re
import subprocess

import numpy as np
import pytest

import qrt
from qrt import ai, native
from support import BUILD, assert_same_bits, bf16

IMAGES, KERNELS, VECTOR = (2, 4, 7, 9), (4, 2, 3, 2), (4,)
WINDOW = "--padding 1,2 --stride 2 --dilation 2,1 --groups 2 --activation sigmoid"
FUSED = {"groups": 2, "activation": "sigmoid"}
#: The words, the operands' shapes, and the same call in Python.
LAYERS = [
    ("mul", [IMAGES] * 2, native.mul_elementwise),
    ("periodic", [IMAGES] * 2, native.calc_scaled_periodic_nl_fprop),
    ("linear", [IMAGES, (4, 9)], ai.linear_fprop),
    (
        "linear --activation relu",
        [IMAGES, (4, 9), VECTOR],
        lambda x, w, b: ai.linear_fprop(x, w, bias=b, activation="relu"),
    ),
    ("conv", [IMAGES[1:], (3, 4, 2, 2)], ai.conv_fprop),
    (
        f"conv {WINDOW}",
        [IMAGES, KERNELS, VECTOR],
        lambda x, w, b: ai.conv_fprop(x, w, (1, 2), 2, (2, 1), bias=b, **FUSED),
    ),
    (
        f"conv_transpose {WINDOW} --output-padding 0,1",
        [IMAGES, KERNELS, VECTOR],
        lambda x, w, b: ai.conv_transpose_fprop(x, w, (1, 2), 2, (2, 1), (0, 1), bias=b, **FUSED),
    ),
    ("batchnorm2d", [IMAGES, *[VECTOR] * 4], ai.batchnorm2d_fprop),
    ("batchnorm2d --eps 0.5", [IMAGES, *[VECTOR] * 4], lambda *a: ai.batchnorm2d_fprop(*a, 0.5)),
    ("kan", [IMAGES, (5, 9, 4), (5, 9, 4), VECTOR], ai.calc_kan_layer_fprop),
    ("add", [IMAGES] * 2, ai.add_fprop),
    ("add_bias", [IMAGES, VECTOR], ai.add_bias_fprop),
    ("relu", [IMAGES], ai.relu_fprop),
    ("sigmoid", [IMAGES], ai.sigmoid_fprop),
    ("softmax", [IMAGES], ai.softmax_fprop),
    ("maxpool2d --kernel-size 3,2", [IMAGES], lambda x: ai.maxpool2d_fprop(x, (3, 2))),
    (
        "avgpool2d --kernel-size 3 --stride 1,2 --padding 1",
        [IMAGES],
        lambda x: ai.avgpool2d_fprop(x, 3, (1, 2), 1),
    ),
    (
        "avgpool2d --kernel-size 3 --padding 1 --skip-padding",
        [IMAGES],
        lambda x: ai.avgpool2d_fprop(x, 3, 3, 1, False),
    ),
    ("adaptive_maxpool2d --size 2,4", [IMAGES], lambda x: ai.adaptive_maxpool2d_fprop(x, (2, 4))),
    ("adaptive_avgpool2d --size 3", [IMAGES], lambda x: ai.adaptive_avgpool2d_fprop(x, 3)),
]


@pytest.fixture
def op(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(words, *arrays):
        files = [f"{i}.npy" for i in range(len(arrays))]
        for file, array in zip(files, arrays, strict=True):
            np.save(file, array)
        command = [BUILD / "bin/qrt", "op", *words.split(), *files, "-o", "out.npy"]
        return subprocess.run(command, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("rounding", ["precise", "stepwise"])
@pytest.mark.parametrize(("words", "shapes", "layer"), LAYERS, ids=[case[0] for case in LAYERS])
def test_a_layer_gives_what_python_gives(op, rng, words, shapes, layer, rounding):
    arrays = [rng.uniform(0.1 if shape == VECTOR else -2, 2, shape) for shape in shapes]
    done = op(f"{words} --rounding {rounding}", *arrays)
    assert (done.returncode, done.stderr) == (0, "")
    qrt.config(rounding=rounding)
    assert_same_bits(np.load("out.npy"), layer(*map(bf16, arrays)).astype(np.float32))


def test_no_layer_is_left_untested(op):
    listed = re.findall(r"^  (\w+)  ", op("--help").stdout, re.MULTILINE)
    tested = {words.split()[0] for words, _, _ in LAYERS}
    assert set(listed) == tested | {"mul_f32", "mul_i16", "cast"}


def test_typed_products_keep_their_types(op):
    assert op("mul_i16", np.int16([500, -2000]), np.int16([500, 1500])).returncode == 0
    assert_same_bits(np.load("out.npy"), np.int16([250, -3000]))
    assert op("mul_f32", np.float32([257, 0.5]), np.float32([1, 3])).returncode == 0
    assert_same_bits(np.load("out.npy"), np.float32([256, 1.5]))
    assert "int16" in op("mul_i16", np.ones(2), np.ones(2)).stderr


def test_an_analog_profile_is_followed(op, tmp_path):
    (tmp_path / "card").write_text("qrt-analog-profile 1\ndac_bits 2\nfull_scale 1\nend\n")
    done = op("mul --analog card", [0.4, 0.6, 3], [1.0, 1, 1])
    assert (done.returncode, done.stderr) == (0, "qrt: warning: emu clipped 1 values\n")
    assert np.load("out.npy").tolist() == [0, 1, 1]


def test_nan_and_infinity_are_written_with_a_warning(op):
    done = op("mul", [np.inf, 1e30, 1e30], [0, 1e30, -1e30])
    assert (done.returncode, done.stderr.count("1 NaN and 2 infinite")) == (0, 1)
    np.testing.assert_array_equal(np.load("out.npy"), [np.nan, np.inf, -np.inf])


@pytest.mark.parametrize(
    ("words", "operands", "nans", "infinities"),
    [
        ("add", [[3e38, 1], [3e38, 1]], 0, 1),
        ("add_bias", [[-3e38, np.inf], [-3e38, -np.inf]], 1, 1),
        ("relu", [[1e39, -1e39]], 0, 1),
        ("softmax --rounding stepwise", [[100.0, 1]], 1, 0),
        ("maxpool2d --kernel-size 1", [[[[np.nan, 1]]]], 1, 0),
        ("mul_f32", [np.float32([3e38])] * 2, 0, 1),
    ],
)
def test_every_layer_gives_that_warning(op, words, operands, nans, infinities):
    done = op(words, *operands)
    warning = f"qrt: warning: emu gave {nans} NaN and {infinities} infinite results\n"
    assert (done.returncode, done.stderr) == (0, warning)


@pytest.mark.parametrize(
    ("words", "operands", "status", "text"),
    [
        *(
            (f"conv --stride {size}", 2, 2, f"--stride is '{size}'; it must be N or H,W")
            for size in ["0", "1,0", "1,", ",1", "1,2,3", "2x2", "1.5", "9" * 30]
        ),
        ("conv --padding -1", 2, 2, "--padding is '-1'"),
        ("conv --groups 0", 2, 2, "--groups is '0'"),
        ("conv --groups 3", 2, 1, "(2, 4, 7, 9), but with groups=3"),
        ("conv --output-padding 1", 2, 2, "unknown option '--output-padding'"),
        ("conv --activation tanh", 2, 2, "--activation is 'tanh'"),
        ("conv", 1, 2, "takes FEATURES KERNELS [BIAS], but got 1 operand"),
        ("batchnorm2d --eps small", 5, 2, "--eps is 'small'"),
        ("batchnorm2d", 5, 1, "means has shape (2, 4, 7, 9), but features has 4 channels"),
        ("maxpool2d", 1, 2, "add --kernel-size"),
        ("maxpool2d --kernel-size 8", 1, 1, "(8, 8), but the padded image only (7, 9)"),
        ("adaptive_avgpool2d", 1, 2, "add --size"),
        ("relu --rounding up", 1, 2, "--rounding is 'up'"),
        ("mul --analog missing", 2, 1, "missing"),
        ("mul absent.npy", 1, 1, "absent.npy"),
    ],
)
def test_a_mistake_is_named_and_leaves_the_output_alone(
    op, tmp_path, words, operands, status, text
):
    (tmp_path / "out.npy").write_text("precious")
    done = op(words, *[np.ones(IMAGES)] * operands)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert text in done.stderr
    assert (tmp_path / "out.npy").read_text() == "precious"
