#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Takes the digit network to sf16: shows where it saturates, rescales it, and runs it cleanly.

    PYTHONPATH=build/python python3 libqrt/examples/digits_sf16.py

sf16 holds only -1 to just under 1. Dividing a layer's weights and bias by a positive number
divides its output by the same, which changes neither ReLU's choices nor the winning class.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

import qrt.fixed as sf

DEVICE = sf.config()["device"]


def load(name: str) -> np.ndarray:
    return np.load(Path(__file__).with_name("digits") / f"{name}.npy").astype(np.float64)


def layer(x: sf.SFArray, name: str, x_scale: float, y_scale: float) -> sf.SFArray:
    """Takes the layer's input divided by `x_scale`, and gives its output divided by `y_scale`."""
    weights = sf.asarray(load(f"{name}_weights") * x_scale / y_scale, device=x.device)
    bias = sf.asarray(load(f"{name}_bias") / y_scale, device=x.device)
    return sf.addmm(bias, x, weights.T)


def find_scale(name: str, attempt: Callable[[int], sf.SFArray]) -> tuple[sf.SFArray, int]:
    """Doubles a scale until nothing saturates. On the host, every count is exact."""
    scale = 1
    while True:
        try:
            return attempt(scale), scale
        except sf.SFOverflowError as error:
            print(f"  {name} / {scale:<4} {str(error).partition(' (')[0]}")
            scale *= 2


def calibrate(images: np.ndarray) -> list[int]:
    """The scale of the images, and that of each layer's output."""
    x, first = find_scale("images", lambda scale: sf.asarray(images / scale))
    y, second = find_scale("hidden", lambda scale: layer(x, "hidden", first, scale))
    _, third = find_scale("output", lambda scale: layer(sf.maximum(y, 0), "output", second, scale))
    return [first, second, third]


def classify(images: np.ndarray, scales: list[int]) -> np.ndarray:
    x = sf.asarray(images / scales[0], device=DEVICE)
    hidden = layer(x, "hidden", scales[0], scales[1])
    scores = layer(sf.maximum(hidden, 0), "output", scales[1], scales[2])
    print(f"  hidden: {hidden.status}\n  output: {scores.status}")
    return scores.raw().argmax(axis=1)


def main() -> None:
    images, labels = load("images"), load("labels")

    print("As it was trained, with saturation ignored:")
    with sf.config(over="ignore"):
        correct = np.sum(classify(images, [1, 1, 1]) == labels)
    print(f"  correct {correct}/{len(labels)}")

    # A real network would be calibrated on other inputs than those that it is judged on.
    print("Where it saturates:")
    scales = calibrate(images)

    print(f"With the images, the hidden layer and the output divided by {scales}:")
    correct = np.sum(classify(images, scales) == labels)
    hidden = np.maximum(images @ load("hidden_weights").T + load("hidden_bias"), 0)
    exact = hidden @ load("output_weights").T + load("output_bias")
    print(
        f"correct {correct}/{len(labels)} in sf16, "
        f"and {np.sum(exact.argmax(axis=1) == labels)}/{len(labels)} in float64"
    )


if __name__ == "__main__":
    main()
