#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Classifies handwritten digits with a fidelity kernel.

Each image's 64 pixels become the amplitudes of six qubits. The kernel of two images is the
fidelity of their states, and an image gets the label of the other image for which it is highest.
"""

from pathlib import Path

import numpy as np

from qrt.qdp import QdpEngine, QuantumDataLoader, fidelity_kernel

DIGITS = Path(__file__).with_name("digits")
QUBITS = 6


def main() -> None:
    labels = np.load(DIGITS / "labels.npy")
    known = QdpEngine().encode(DIGITS / "images.npy", QUBITS, "amplitude")

    guesses: list[int] = []
    for batch in QuantumDataLoader(num_qubits=QUBITS).source_file(DIGITS / "images.npy"):
        fidelity = fidelity_kernel(batch, known)
        np.fill_diagonal(fidelity[:, len(guesses) :], 0)  # an image may not vote for itself
        guesses.extend(labels[fidelity.argmax(axis=1)])

    print(f"correct {np.sum(labels == guesses)}/{len(labels)} on the {known.backend} backend")


if __name__ == "__main__":
    main()
