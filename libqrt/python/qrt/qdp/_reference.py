# SPDX-License-Identifier: MIT
"""The encodings in plain PyTorch, in float64. It shares no arithmetic with libqrt."""

import itertools
import math
import os

import numpy as np
import torch

from qrt._interop import Array
from qrt.qdp._checks import QdpError, QdpMemoryError, QdpTypeError


def _amplitude(x: torch.Tensor, n: int) -> torch.Tensor:
    x = x / x.abs().amax(dim=1, keepdim=True)
    return torch.nn.functional.pad(x / x.norm(dim=1, keepdim=True), (0, 2**n - x.shape[1]))


def _angle(x: torch.Tensor, n: int) -> torch.Tensor:
    state = x.new_ones(len(x), 1)
    for k in range(n):
        state = torch.cat([state * x[:, k, None].cos(), state * x[:, k, None].sin()], dim=1)
    return state


def _basis(x: torch.Tensor, n: int) -> torch.Tensor:
    return x.new_zeros(len(x), 2**n).scatter_(1, x.long(), 1.0)


def _subset_sums(x: torch.Tensor) -> torch.Tensor:
    """For each index, the sum of the columns that its bits select."""
    sums = x.new_zeros(len(x), 1)
    for k in range(x.shape[1]):
        sums = torch.cat([sums, sums + x[:, k, None]], dim=1)
    return sums


def _wrapped(x: torch.Tensor) -> torch.Tensor:
    """The same angles within pi of 0, so that their sums neither overflow nor lose a small one."""
    return torch.atan2(x.sin(), x.cos())


def _phase(x: torch.Tensor, n: int) -> torch.Tensor:
    return torch.exp(1j * _subset_sums(_wrapped(x))) / math.sqrt(2**n)


def _iqp(x: torch.Tensor, n: int) -> torch.Tensor:
    """With only n columns, this is iqp-z."""
    x = _wrapped(x)
    angles = _subset_sums(x[:, :n])
    for w, (i, j) in zip(x.T[n:], itertools.combinations(range(n), 2), strict=False):
        by_bits = angles.view(len(x), 2 ** (n - j - 1), 2, 2 ** (j - i - 1), 2, 2**i)
        by_bits[:, :, 1, :, 1] += w[:, None, None, None]
    state = torch.exp(1j * angles) / 2**n
    for k in range(n):
        a, b = state.view(len(x), 2 ** (n - k - 1), 2, 2**k).unbind(dim=2)
        state = torch.stack([a + b, a - b], dim=2)
    return state.view(len(x), 2**n)


_FORMULAS = {
    "amplitude": _amplitude,
    "angle": _angle,
    "basis": _basis,
    "phase": _phase,
    "iqp-z": _iqp,
    "iqp": _iqp,
}


def _as_rows(features: Array, n: int, encoding: str, first_row: int) -> torch.Tensor:
    if features.dtype.kind == "c" or features.dtype.names:
        raise QdpTypeError(f"the pytorch backend takes real numbers, not {features.dtype}")
    if not (features.ndim or encoding == "basis"):
        raise QdpError("the features have shape (), but must have an axis")
    if features.ndim > 2:
        features = features.reshape(len(features), math.prod(features.shape[1:]))
    if features.ndim < 2:
        features = features.reshape((-1, 1) if encoding == "basis" and features.size else (1, -1))

    most = {"amplitude": 2**n, "basis": 1, "iqp": n * (n + 1) // 2}.get(encoding, n)
    least = 1 if encoding == "amplitude" else most
    if not least <= features.shape[1] <= most:
        raise QdpError(
            f"row {first_row} has {features.shape[1]} values, but the {encoding} encoding of "
            f"{n} qubits takes {most if least == most else f'1 to {most}'}"
        )
    # A few complex128 copies of the result are alive at once.
    needed = 4 * 16 * len(features) << n
    if needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise QdpMemoryError(f"out of memory: the pytorch backend would need {needed} bytes")
    return torch.from_numpy(features.astype(np.float64, order="C"))


def _check_values(x: torch.Tensor, n: int, encoding: str, first_row: int) -> None:
    faults = {"has NaN or infinity; values must be finite": ~x.isfinite().all(dim=1)}
    if encoding == "amplitude":
        faults["has zero norm"] = ~x.any(dim=1)
    if encoding == "basis":
        faults["has a basis index that is out of range"] = (x[:, 0] < 0) | (x[:, 0] >= 2**n)
        faults["has a basis index that is not an integer"] = x[:, 0] != x[:, 0].floor()
    found = [(int(rows.nonzero()[0]), text) for text, rows in faults.items() if rows.any()]
    if found:
        row, text = min(found, key=lambda fault: fault[0])
        raise QdpError(f"row {first_row + row} {text}")


def encode(features: Array, n: int, encoding: str, dtype: str, first_row: int = 0) -> Array:
    x = _as_rows(features, n, encoding, first_row)
    _check_values(x, n, encoding, first_row)
    return _FORMULAS[encoding](x, n).to(getattr(torch, dtype)).numpy()
