# SPDX-License-Identifier: MIT
"""Encodes one array or one whole file."""

import os
from typing import Any

import numpy as np

from qrt import _qrt
from qrt._interop import ArrayLike
from qrt.qdp import _backend, _checks, _files
from qrt.qdp._reading import Batches, Plan
from qrt.qdp._tensor import QdpTensor


class QdpEngine:
    """Turns rows of real features into states.

    precision: "float32" for complex64 states, or "float64" for complex128.
    backend: "host"; "npu", for commands on the default device; "pytorch", a plain reference; or
    "auto", which takes a card if there is one and the precision allows, and otherwise the host.
    """

    def __init__(
        self,
        device_id: int = 0,
        precision: str = "float32",
        backend: str | _backend.Backend = "auto",
    ) -> None:
        self.device_id = _checks.integer("device_id", device_id, 0)
        self.precision = _checks.precision("precision", precision)
        #: The name of the backend that runs; never "auto".
        self.backend = _backend.resolve(_backend.parse(backend), self.device_id, self.precision)

    def encode(
        self, data: ArrayLike, num_qubits: int, encoding_method: str = "amplitude"
    ) -> QdpTensor:
        """The (batch, 2**num_qubits) states of a list, an array, a DLPack tensor or a file.

        encoding_method: "amplitude", "angle", "basis", "phase", "iqp-z" or "iqp". A vector is one
        sample, except for "basis", where it holds one index for each sample.
        """
        qubits, encoding = _checks.qubits(num_qubits), _checks.encoding(encoding_method)
        if isinstance(data, str | os.PathLike):
            return self._encode_file(data, qubits, encoding)

        if isinstance(data, np.ndarray) and data.dtype.char == "g":  # libqrt has no long double
            data = data.astype(np.float64)
        dtype = _checks.complex_type(self.precision)
        with _checks.as_qdp_errors():
            if self.backend == "pytorch":
                from qrt.qdp import _reference

                states = _reference.encode(_qrt.as_array(data, "data"), qubits, encoding, dtype)
            else:
                device = _backend.device(self.backend, self.device_id)
                states = _qrt.qdp_encode(device, data, qubits, encoding, dtype)
        return QdpTensor(states, self.backend)

    def _encode_file(self, path: Any, qubits: int, encoding: str) -> QdpTensor:
        plan = Plan(qubits, encoding, self.precision, self.backend, self.device_id, prefetch=0)
        plan.path, plan.batch_size = _files.check_path(path), _checks.MAX_COUNT
        (states,) = Batches(plan)
        return states

    def encode_amplitude(self, data: ArrayLike, num_qubits: int) -> QdpTensor:
        return self.encode(data, num_qubits, "amplitude")

    def encode_angle(self, data: ArrayLike, num_qubits: int) -> QdpTensor:
        return self.encode(data, num_qubits, "angle")

    def encode_basis(self, data: ArrayLike, num_qubits: int) -> QdpTensor:
        return self.encode(data, num_qubits, "basis")

    def encode_phase(self, data: ArrayLike, num_qubits: int) -> QdpTensor:
        return self.encode(data, num_qubits, "phase")

    def encode_iqp(self, data: ArrayLike, num_qubits: int, enable_zz: bool = True) -> QdpTensor:
        return self.encode(data, num_qubits, "iqp" if enable_zz else "iqp-z")
