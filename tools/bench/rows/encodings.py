# SPDX-License-Identifier: MIT
"""Quantum encodings on the host, from float32 rows to complex64. Each peer checks our result."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from harness import Case, row
from qrt.qdp import QdpEngine

Peers = dict[str, Callable[[], Any]]

ODD = {"qubits": 17, "batch": 33}
TENFOLD = {"batch": 640}


def features(batch: int, width: int) -> torch.Tensor:
    return torch.from_numpy(np.random.default_rng(0).random((batch, width), np.float32))


def encode(x: torch.Tensor, qubits: int, encoding: str, peers: Peers) -> Case:
    engine, data = QdpEngine(backend="host"), x.numpy()

    def check(states: Any) -> None:
        for name, peer in peers.items():
            distance = np.linalg.norm(states.value - np.asarray(peer()), axis=1).max()
            assert distance < 1e-3, f"{name} differs by {distance}"  # the peers sum in float32

    return Case(
        ours=lambda: engine.encode(data, qubits, encoding),
        peers=peers,
        check=check,
        bytes=data.nbytes + (8 * len(data) << qubits),
    )


def amplitude(qubits: int = 16, batch: int = 64, padding: int = 0) -> Case:
    x, zero = features(batch, (1 << qubits) - padding), torch.zeros(())

    def normalised() -> torch.Tensor:
        unit = x / torch.linalg.vector_norm(x, dim=1, keepdim=True)
        return torch.nn.functional.pad(unit, (0, padding)) if padding else unit

    peers: Peers = {
        "torch to": lambda: normalised().to(torch.complex64),
        "torch complex": lambda: torch.complex(normalised(), zero),
    }
    return encode(x, qubits, "amplitude", peers)


row("amplitude, 16 qubits × 64", 1.7, {"batch": 65, "padding": 15}, TENFOLD)(amplitude)
row("amplitude, 4 qubits × 200,000", 1.5, {"batch": 200_001, "padding": 1}, {"batch": 2_000_000})(
    functools.partial(amplitude, qubits=4, batch=200_000)
)


@row("amplitude, 16 qubits × 64, PennyLane")
def amplitude_beside_pennylane(qubits: int = 16, batch: int = 64) -> Case:
    import pennylane as qml

    x = features(batch, 1 << qubits)

    def embed() -> Any:
        """The operator's own state vector, with no device or circuit to slow it."""
        embedding = qml.AmplitudeEmbedding(x.numpy(), range(qubits), normalize=True)
        return embedding.state_vector().reshape(batch, -1).astype(np.complex64, copy=False)

    return encode(x, qubits, "amplitude", {"PennyLane": embed})


def outer(high: torch.Tensor, low: torch.Tensor) -> torch.Tensor:
    return (high[:, :, None] * low[:, None, :]).flatten(1)


def product(encoding: str, qubits: int = 16, batch: int = 64) -> Case:
    x = features(batch, qubits)

    def peer() -> torch.Tensor:
        e = torch.polar(torch.ones_like(x), x)
        if encoding == "angle":
            pairs = torch.view_as_real(e).to(torch.complex64)
        elif encoding == "phase":
            pairs = torch.stack([torch.ones_like(e), e], dim=2) * 0.5**0.5
        else:
            pairs = torch.stack([1 + e, 1 - e], dim=2) / 2
        halves = pairs.flip(1).tensor_split(2, dim=1)
        return outer(*(functools.reduce(outer, half.unbind(1)) for half in halves))

    return encode(x, qubits, encoding, {"torch": peer})


for name in "angle", "phase", "iqp-z":
    row(f"{name}, 16 qubits × 64", target=1.0, odd=ODD, tenfold=TENFOLD)(
        functools.partial(product, name)
    )


@row("basis, 16 qubits × 64", target=1.0, odd=ODD, tenfold=TENFOLD)
def basis(qubits: int = 16, batch: int = 64) -> Case:
    x = (features(batch, 1) * (1 << qubits)).long()

    def peer() -> torch.Tensor:
        return torch.zeros(batch, 1 << qubits, dtype=torch.complex64).scatter_(1, x, 1)

    return encode(x, qubits, "basis", {"torch": peer})


@row("iqp, 16 qubits × 64", target=20, odd=ODD, tenfold=TENFOLD)
def iqp(qubits: int = 16, batch: int = 64) -> Case:
    x = features(batch, qubits * (qubits + 1) // 2)
    bits = (torch.arange(1 << qubits) >> torch.arange(qubits)[:, None] & 1).float()
    terms = torch.stack([*bits, *(a * b for a, b in itertools.combinations(bits, 2))])

    def peer() -> torch.Tensor:
        state = torch.polar(torch.tensor(0.5**qubits), x @ terms)
        for k in range(qubits):
            a, b = state.view(batch, -1, 2, 1 << k).unbind(2)
            state = torch.stack([a + b, a - b], dim=2)
        return state.view(batch, -1)

    return encode(x, qubits, "iqp", {"torch": peer})
