# SPDX-License-Identifier: MIT
"""Running sums, as a product with a lower triangle of ones: on the host, then the NPU."""

import numpy as np

import qrt
from qrt import linalg


def main() -> None:
    ones = np.ones((4, 4), np.float32)  # those above the diagonal are never used
    terms = np.array([4, 5, 7, 9], np.float32)
    qualifiers = [
        linalg.TriangularMatrixQualifier.create(uplo=linalg.FillMode.LOWER),
        linalg.GeneralMatrixQualifier.create(),
    ]
    on_host = linalg.matmul(ones, terms, qualifiers=qualifiers)
    print("host:", *(f"{x:g}" for x in on_host))
    on_npu = linalg.matmul(ones, terms, qualifiers=qualifiers, execution=linalg.ExecutionNPU())
    print(f"{qrt.config()['device']}:", *(f"{x:g}" for x in on_npu))


if __name__ == "__main__":
    main()
