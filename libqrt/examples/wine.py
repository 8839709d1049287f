#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""From CSV files with a label column to a quantum-kernel classifier.

Each wine's 13 measurements are scaled, and become the angles of 13 qubits. Every third wine is
held out. The data is Wine, by S. Aeberhard and M. Forina, from the UCI Machine Learning Repository
(CC BY 4.0), as scikit-learn ships it. The example needs pyarrow and scikit-learn.
"""

import csv
import tempfile
from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.svm import SVC

from qrt.qdp import QuantumDataLoader, fidelity_kernel


def write_files(folder: Path) -> None:
    wine = load_wine()
    rows = [[*x, wine.target_names[y]] for x, y in zip(wine.data, wine.target, strict=True)]
    for name, part in ("train.csv", rows[1::3] + rows[2::3]), ("test.csv", rows[::3]):
        with open(folder / name, "w", newline="") as file:
            csv.writer(file).writerows([[*wine.feature_names, "cultivar"], *part])


def loader(path: Path) -> QuantumDataLoader:
    """One batch holds a whole file."""
    rows = QuantumDataLoader(num_qubits=13, batch_size=1000, encoding_method="angle")
    return rows.source_file(path).label("cultivar")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder))
        train = loader(Path(folder, "train.csv")).scale("minmax")
        test = loader(Path(folder, "test.csv")).scale(train.scaling())
        ((known, known_labels),) = train
        ((unseen, labels),) = test

    model = SVC(kernel="precomputed").fit(fidelity_kernel(known), known_labels)
    guesses = model.predict(fidelity_kernel(unseen, known))
    print(f"correct {sum(guesses == labels)}/{len(labels)}")


if __name__ == "__main__":
    main()
