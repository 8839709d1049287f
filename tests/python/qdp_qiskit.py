# SPDX-License-Identifier: MIT
"""The encodings beside Qiskit's simulation of their gates: make check-qiskit."""

import itertools

import numpy as np
import pytest
from qdp_support import BOUNDS, ENCODINGS, assert_states, draw
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qrt.qdp import QdpEngine


def circuit(x, n, encoding):
    gates = QuantumCircuit(n)
    if encoding == "amplitude":
        gates.initialize(x, normalize=True)
    elif encoding == "basis":
        for k in range(n):
            if x[0] >> k & 1:
                gates.x(k)
    elif encoding == "angle":
        for k in range(n):
            gates.ry(2 * x[k], k)
    else:
        gates.h(range(n))
        for k in range(n):
            gates.p(x[k], k)
        for w, pair in zip(x[n:], itertools.combinations(range(n), 2), strict=encoding == "iqp"):
            gates.cp(w, *pair)
        if encoding != "phase":
            gates.h(range(n))
    return gates


@pytest.mark.parametrize("n", range(1, 13))
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_states_are_those_of_the_gates(rng, encoding, n):
    x = draw(rng, encoding, n, 2)
    want = np.array([Statevector(circuit(row, n, encoding)).data for row in x])
    for (backend, precision), bound in BOUNDS.items():
        assert_states(QdpEngine(0, precision, backend).encode(x, n, encoding), want, bound)
