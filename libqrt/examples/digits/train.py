#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Train the digit network, and write it and the held-out images beside this script.

Needs onnx, and scikit-learn, which ships the data.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

HIDDEN_UNITS = 32
HELD_OUT = 360
BRIGHTEST = 16


def save_onnx(folder: Path) -> None:
    """Writes the network in the folder's .npy files as digits.onnx."""
    names = ["hidden_weights", "hidden_bias", "output_weights", "output_bias"]
    graph = helper.make_graph(
        [
            helper.make_node("Gemm", ["images", *names[:2]], ["hidden"], transB=1),
            helper.make_node("Relu", ["hidden"], ["active"]),
            helper.make_node("Gemm", ["active", *names[2:]], ["logits"], transB=1),
            helper.make_node("Softmax", ["logits"], ["probabilities"]),
        ],
        "digits",
        [helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, ["batch", 64])],
        [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["batch", 10])],
        [numpy_helper.from_array(np.load(folder / f"{name}.npy"), name) for name in names],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, folder / "digits.onnx")


def main() -> None:
    pixels, labels = load_digits(return_X_y=True)
    train_pixels, test_pixels, train_labels, test_labels = train_test_split(
        pixels, labels, test_size=HELD_OUT, stratify=labels, random_state=0
    )
    network = MLPClassifier((HIDDEN_UNITS,), alpha=0.1, max_iter=1000, random_state=0)
    network.fit(train_pixels / BRIGHTEST, train_labels)

    # The first layer takes over the scaling, so that the network reads pixels as they are stored.
    arrays = {
        "hidden_weights": (network.coefs_[0].T / BRIGHTEST).astype(np.float32),
        "hidden_bias": network.intercepts_[0].astype(np.float32),
        "output_weights": network.coefs_[1].T.astype(np.float32),
        "output_bias": network.intercepts_[1].astype(np.float32),
        "images": test_pixels.astype(np.uint8),
        "labels": test_labels.astype(np.uint8),
    }
    for name, array in arrays.items():
        np.save(Path(__file__).with_name(f"{name}.npy"), np.ascontiguousarray(array))
    save_onnx(Path(__file__).parent)

    correct = np.sum(network.predict(test_pixels / BRIGHTEST) == test_labels)
    print(f"correct {correct}/{HELD_OUT} in float64")


if __name__ == "__main__":
    main()
