# SPDX-License-Identifier: MIT
"""`qrt run`, and the example that `make demo` runs."""

import subprocess

import ml_dtypes
import numpy as np
import pytest

import onnx_models as models
import qrt
from support import BUILD, ROOT, assert_same_bits
from tool_support import profile_text, tool

DIGITS = ROOT / "libqrt/examples/digits"


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes m.onnx and a NAME.npy for each input, and gives the outputs that Python gets."""
    monkeypatch.chdir(tmp_path)

    def save(g):
        (tmp_path / "m.onnx").write_bytes(g.file())
        for name, x in g.sample.items():
            np.save(f"{name}.npy", np.asfortranarray(x))
        return qrt.Model("m.onnx").run(g.sample)

    return save


@pytest.mark.parametrize(
    "inputs",
    [
        ["input_ids.npy", "attention_mask.npy"],
        ["attention_mask=attention_mask.npy", "input_ids=input_ids.npy"],
        ["attention_mask.npy", "input_ids=input_ids.npy"],
    ],
)
def test_inputs_by_order_and_by_name(save, inputs):
    want = save(models.bert())
    assert tool("run", "m.onnx", *inputs, "-o", "y.npy").text() == ""
    assert_same_bits(np.load("y.npy"), *want.values())


def test_a_language_model_starts_with_an_empty_past(save):
    want = save(models.gpt())
    tool("run", "m.onnx", "input_ids.npy", "attention_mask.npy", "-o", "y.npy").text()
    assert models.error(np.load("y.npy"), want["logits"]) < 0.01


def test_several_outputs_go_into_a_folder_and_stay_there(save, tmp_path):
    g = models.Graph()
    x = g.input("x", g.normal(3), None)
    g.output("../up", g.Neg(x)).output("a/b", g.Abs(x)).output("a:b", g.Relu(x))
    want = save(g.output("narrow.0", g.Cast(x, to=16), dtype=ml_dtypes.bfloat16))
    tool("run", "m.onnx", "x.npy", "-o", "y.npy").refused("4 outputs", "folder", status=2)
    rows = tool("run", "m.onnx", "x.npy", "-o", "out", "--json").report()["outputs"]
    names = ["_._up", "a_b", "a_b+2", "narrow.0"]
    assert [row["file"] for row in rows] == [f"out/{name}.npy" for name in names]
    for row in rows:
        assert_same_bits(np.load(row["file"]), want[row["name"]].astype(np.float32))


def test_the_report_and_repeats(save):
    g = models.resnet()
    g.nodes[0].name = "stem\x1b[2J"
    save(g)
    model = qrt.Model("m.onnx")
    model.run(g.sample)
    want = model.report()
    got = tool("run", "m.onnx", "image.npy", "--report", "--repeat", 3, "--json").report()
    assert (got["device"], got["device_share"], got["runs"]) == ("emu", 1, 3)
    assert (got["jobs"], got["multiply_adds"]) == (want.jobs, want.multiply_adds)
    assert got["first_ms"] > 0 < got["median_ms"]
    rows = [(row["type"], row["place"], row["multiply_adds"]) for row in got["nodes"]]
    assert rows == [(node.type, node.place, node.multiply_adds) for node in want.nodes]
    text = tool("run", "m.onnx", "image.npy", "--report").text()
    assert "stem" in text and "\x1b" not in text and "Gemm" in text


def test_rounding_and_the_analog_model(save, tmp_path):
    g = models.resnet()
    plain = save(g)["logits"]
    tool("run", "m.onnx", "image.npy", "-o", "y.npy", "--rounding", "stepwise").text()
    with qrt.config(rounding="stepwise"):
        assert_same_bits(np.load("y.npy"), save(g)["logits"])
    (tmp_path / "profile").write_text(profile_text(noise=0.01))
    tool("run", "m.onnx", "image.npy", "-o", "y.npy", "--analog", "profile").text()
    assert 1e-4 < models.error(np.load("y.npy"), plain) < 0.5


def test_mistakes_write_nothing(save, tmp_path):
    save(models.bert())
    np.save("row.npy", [1, 2])
    ids, mask, takes = "input_ids.npy", "attention_mask.npy", "takes input_ids, attention_mask"
    for words, message, status in [
        (["m.onnx", ids], f"input 'attention_mask'; the model {takes}", 2),
        (["m.onnx", ids, mask, ids], takes, 2),
        (["m.onnx", f"ids={ids}", mask], takes, 2),
        (["m.onnx", f"input_ids={ids}", f"input_ids={ids}"], "twice", 2),
        (["m.onnx", ids, mask, "--repeat", 0], "--repeat", 2),
        (["m.onnx", ids, "absent.npy"], "absent.npy", 1),
        (["m.onnx", ids, "row.npy"], "input 'attention_mask': it has shape (2,)", 1),
        ([ids, "m.onnx"], "not ONNX, but a .npy file", 1),
    ]:
        tool("run", *words, "-o", "y.npy").refused(message, status=status)
    tool("run", "m.onnx", ids, mask).refused("-o", status=2)
    assert not (tmp_path / "y.npy").exists()


def test_the_demo_agrees_with_the_network_in_numpy():
    a = {path.stem: np.load(path) for path in DIGITS.glob("*.npy")}
    hidden = np.maximum(a["images"] @ a["hidden_weights"].T + a["hidden_bias"], 0)
    want = (hidden @ a["output_weights"].T + a["output_bias"]).argmax(1)
    last = f"correct {sum(want == a['labels'])}/360 on emu"

    def lines(name, *paths):
        return subprocess.check_output([BUILD / "examples" / name, *paths], text=True).splitlines()

    files = DIGITS / "digits.onnx", DIGITS / "images.npy"
    assert [int(line.split()[4]) for line in lines("classify", *files)] == want.tolist()
    assert lines("classify", *files, DIGITS / "labels.npy")[-1] == last
    assert lines("digits", DIGITS)[-1] == last
