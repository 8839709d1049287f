# SPDX-License-Identifier: MIT
"""The expectation <state|X|state> of a qubit, planned once and run on two states."""

import numpy as np

from qrt.tensor import Operator, TernaryContraction


def main() -> None:
    x = np.array([[0, 1], [1, 0]], np.complex64)
    states = np.array([[1, 1], [1, 1j]], np.complex64) / 2**0.5
    qualifiers = [Operator.OP_CONJ, Operator.OP_IDENTITY, Operator.OP_IDENTITY]

    with TernaryContraction("i,ij,j->", states[0], x, states[0], qualifiers=qualifiers) as mean:
        info = mean.plan()
        first = " and ".join("abc"[i] for i in info.order[:2])
        print(f"first {first}, {info.flops} operations, {info.workspace_bytes} bytes")
        for state in states:
            mean.reset_operands(a=state, c=state)
            print(f"<X> = {mean.execute().real:.2f}")


if __name__ == "__main__":
    main()
