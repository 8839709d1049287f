# SPDX-License-Identifier: MIT
"""Measures a noisy card, trains a digit network for it, and runs the network on that card.

It needs PyTorch, matplotlib and scikit-learn. From a checkout, after `make all vm-needs`:

    python libqrt/examples/analog_training.py [PLOT.svg]
"""

import argparse
import copy
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from matplotlib import rc_context
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor, nn

import qrt
import qrt.torch

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("QRT_BUILD", ROOT / "build"))
#: Only the card is told this. Training knows what `qrt characterize` finds.
CARD = "qrt-analog-profile 1\ndac_bits 6\nadc_bits 8\nnoise 0.02\nfull_scale 4\nend\n"
#: The second is a control: it is trained as the third is, but sees no noise.
NETWORKS = ("plain", "tuned on the host", "tuned for the card")


def on_card(folder: Path, commands: list[str], simulated: bool) -> None:
    """Runs `qrt` with each of these arguments, in a guest that has the card or on the emulator."""
    profile = folder / "card.profile"
    profile.write_text(CARD)
    device = "-d npu0" if simulated else "-d emu --analog card.profile"
    tool = shlex.quote(str(BUILD / "bin/qrt"))
    lines = [f"cd {shlex.quote(str(folder))}", *(f"{tool} {words} {device}" for words in commands)]
    guest = [ROOT / "tools/vm/run", "--build", BUILD, "--analog", profile, "--share", folder, "--"]
    done = subprocess.run(
        [*map(str, guest * simulated), "sh", "-ec", "\n".join(lines)],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(done.stderr.strip())
    print(done.stdout, end="")


def train(model: nn.Sequential, x: Tensor, labels: Tensor) -> None:
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(30):
        for batch in torch.randperm(len(x)).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x[batch]), labels[batch]).backward()
            optimizer.step()


def train_all(x: Tensor, labels: Tensor, profile: Path) -> list[nn.Sequential]:
    plain = nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))
    train(plain, x, labels)
    control, tuned = copy.deepcopy(plain), copy.deepcopy(plain)
    train(control, x, labels)
    with qrt.config(device="emu", analog=profile):
        train(qrt.torch.convert(tuned, train_on_device=True), x, labels)
    return [plain, control, tuned]


def save(model: nn.Module, folder: Path, name: str) -> list[str]:
    """Writes the weights, and gives the commands that turn images.npy into NAME.npy."""
    for key, value in model.state_dict().items():
        np.save(folder / f"{name}.{key}.npy", value.numpy())
    hidden, output = (f"{name}.{i}.weight.npy {name}.{i}.bias.npy" for i in (0, 2))
    return [
        f"op linear images.npy {hidden} --activation relu -o hidden.npy",
        f"op linear hidden.npy {output} -o {name}.npy",
    ]


def draw(columns: dict[str, np.ndarray], path: str) -> None:
    figure = Figure(figsize=(7, 3.5), layout="constrained")
    axes = figure.add_subplot(ylabel="digits correct, %")
    for place, percent in enumerate(columns.values()):
        axes.bar_label(axes.bar(place, percent.mean()), fmt="%.1f", label_type="center")
        axes.plot(place + np.linspace(-0.2, 0.2, len(percent)), percent, "k.")
    axes.set_xticks(range(len(columns)), [name.replace(", ", ",\n") for name in columns])
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "qrt"}):
        figure.savefig(path, metadata={"Date": None} if path.endswith(".svg") else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("plot", nargs="?", default="analog_training.svg")
    parser.add_argument("--emulator", action="store_true", help="let it stand in for the card")
    options = parser.parse_args()
    pixels, digits = load_digits(return_X_y=True)
    parts = train_test_split(
        pixels.astype(np.float32) / 16, digits, test_size=360, stratify=digits, random_state=0
    )
    x, images, labels, answers = map(torch.from_numpy, parts)
    seeds, commands, digital = range(5), [], []

    def percent(scores: Tensor) -> float:
        return 100 * (scores.argmax(1) == answers).double().mean().item()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        on_card(folder, ["characterize -o found.profile"], not options.emulator)
        np.save(folder / "images.npy", images.numpy())
        for seed in seeds:
            torch.manual_seed(seed)
            models = train_all(x, labels, folder / "found.profile")
            digital.append(percent(models[0](images)))
            for i, model in enumerate(models):
                commands += save(model, folder, f"{seed}-{i}")
        on_card(folder, commands, not options.emulator)
        columns = {"plain, in float32": np.array(digital)}
        for i, network in enumerate(NETWORKS):
            scores = (torch.from_numpy(np.load(folder / f"{seed}-{i}.npy")) for seed in seeds)
            columns[f"{network}, on the card"] = np.array([*map(percent, scores)])

    print(f"\n{'seed':32}", *(f"{seed:5}" for seed in seeds), " mean")
    for title, column in columns.items():
        print(f"{title:32}", *(f"{value:5.1f}" for value in (*column, column.mean())))
    best, worst, _, tuned = (column.mean() for column in columns.values())
    print(f"training for the card wins back {(tuned - worst) / (best - worst):.0%} of the loss")
    draw(columns, options.plot)
    print(f"wrote {options.plot}")


if __name__ == "__main__":
    main()
