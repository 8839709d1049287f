# SPDX-License-Identifier: MIT
"""The examples that use PyTorch, run as written and with no download."""

import re
import runpy
import sys

import pytest
from PIL import Image

from qrt import ai, native
from support import ROOT

EXAMPLES = ROOT / "libqrt/examples"


@pytest.fixture
def run(torch, monkeypatch, capsys):
    def run(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def percentages(text):
    return [float(number) for number in re.findall(r"(\S+)%", text)]


def test_every_layer_beside_pytorch(run):
    rows = {line.split()[0]: percentages(line) for line in run("every_layer.py").splitlines()[1:]}
    assert {name for name in ai.__all__ + native.__all__ if name.endswith("_fprop")} < set(rows)
    for name, (precise, stepwise) in rows.items():
        assert precise < 0.4 and stepwise < 3, name


def test_the_kan_network_learns_and_survives_the_device(run):
    host, device, *_ = percentages(run("kan.py"))
    assert host < 2 and host != device < host + 1


def test_resnet18_from_a_folder(run, torch, rng, tmp_path):
    from safetensors.torch import save_file

    torch.manual_seed(0)
    model = runpy.run_path(str(EXAMPLES / "resnet18.py"))["ResNet18"]()
    for name, value in model.state_dict().items():
        if "bn" in name and value.ndim:
            value += torch.randn_like(value) / 10
    model.fc.weight.data *= 30
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    Image.fromarray(rng.integers(256, size=(30, 40, 3), dtype="u1")).save(tmp_path / "photo.png")

    printed = percentages(run("resnet18.py", "--weights", tmp_path, tmp_path / "photo.png"))
    assert printed[0] > 5
    assert printed[::2] == pytest.approx(printed[1::2], rel=0.1, abs=0.1)
    with pytest.raises(SystemExit, match="resnet18: .*absent.png"):
        run("resnet18.py", "--weights", tmp_path, tmp_path / "absent.png")
