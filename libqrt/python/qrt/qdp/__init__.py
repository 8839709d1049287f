# SPDX-License-Identifier: MIT
"""Rows of features as quantum state vectors: from arrays, or in batches from files.

Names and conventions follow Apache Mahout's QDP. Qubit 0 is the least significant bit of an index.
"""

from qrt.qdp._backend import Backend, force_backend, get_backend, get_torch, require_backend
from qrt.qdp._benchmark import LatencyResult, QdpBenchmark, ThroughputResult
from qrt.qdp._checks import QdpError
from qrt.qdp._engine import QdpEngine
from qrt.qdp._loader import QuantumDataLoader
from qrt.qdp._tensor import QdpTensor, fidelity_kernel
from qrt.qdp._training import Scaling

QuantumTensor = QdpTensor

__all__ = [
    "Backend",
    "LatencyResult",
    "QdpBenchmark",
    "QdpEngine",
    "QdpError",
    "QdpTensor",
    "QuantumDataLoader",
    "QuantumTensor",
    "Scaling",
    "ThroughputResult",
    "fidelity_kernel",
    "force_backend",
    "get_backend",
    "get_torch",
    "require_backend",
]
