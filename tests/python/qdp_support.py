# SPDX-License-Identifier: MIT
"""The encodings' formulas as they are written, and what the tests of qrt.qdp share."""

import itertools

import numpy as np

from qrt.qdp import QuantumDataLoader

ENCODINGS = ("amplitude", "angle", "basis", "phase", "iqp-z", "iqp")
#: By backend and precision.
BOUNDS = {("host", "float32"): 1e-6, ("host", "float64"): 1e-13, ("npu", "float32"): 1e-5}


def width(encoding, n):
    return {"amplitude": 2**n, "basis": 1, "iqp": n * (n + 1) // 2}.get(encoding, n)


def draw(rng, encoding, n, rows):
    if encoding == "basis":
        return rng.integers(2**n, size=(rows, 1))
    return rng.uniform(-np.pi, np.pi, (rows, width(encoding, n)))


def _signs(n):
    index = np.arange(2**n)
    return 1.0 - 2 * (np.bitwise_count(index[:, None] & index) % 2)


def formula(x, n, encoding):
    x = np.asarray(x, np.float64)
    if encoding == "amplitude":
        return np.pad(x / np.linalg.norm(x, axis=1)[:, None], [(0, 0), (0, 2**n - x.shape[1])])
    if encoding == "basis":
        return (np.arange(2**n) == x).astype(float)
    bits = np.arange(2**n)[:, None] >> np.arange(n) & 1
    if encoding == "angle":
        return np.where(bits, np.sin(x[:, None]), np.cos(x[:, None])).prod(axis=2)
    terms = [*bits.T]
    if encoding == "iqp":
        terms += [bits[:, i] * bits[:, j] for i, j in itertools.combinations(range(n), 2)]
    phases = np.exp(1j * (x @ np.array(terms)))
    if encoding == "phase":
        return phases / 2 ** (n / 2)
    # The sign of y & b is that of the high bits times that of the low.
    high, low = n // 2, n - n // 2
    return (_signs(high) @ phases.reshape(-1, 2**high, 2**low) @ _signs(low)).reshape(
        -1, 2**n
    ) / 2**n


def assert_states(got, want, bound=1e-6):
    got = np.asarray(got)
    assert got.shape == np.shape(want)
    assert np.linalg.norm(got - want, axis=1).max() <= bound


def loader(n, size=64, encoding="amplitude"):
    return QuantumDataLoader(num_qubits=n, batch_size=size, encoding_method=encoding)


def gather(batches):
    return np.concatenate([np.asarray(batch) for batch in batches])


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def tensor_proto(x, style="raw", shape=None, dtype=None):
    """`style` is "raw" bytes, "packed" values, or "single" values in a field each."""
    wide = x.dtype == np.float64
    dims = b"".join(field(2, b"\x08" + varint(size)) for size in shape or x.shape)
    values = {
        "raw": lambda: field(4, x.tobytes()),
        "packed": lambda: field(5 + wide, x.tobytes()),
        "single": lambda: b"".join((b"\x31" if wide else b"\x2d") + v.tobytes() for v in x.flat),
    }[style]()
    return b"\x08" + varint(dtype or 1 + wide) + field(2, dims) + values
