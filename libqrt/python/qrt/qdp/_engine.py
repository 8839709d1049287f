# SPDX-License-Identifier: MIT
"""Encodes one array or one whole file."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from qrt._interop import ArrayLike, split_mask
from qrt.qdp import _backend, _checks, _files, _tables
from qrt.qdp._reading import Batches, Plan, encode_array
from qrt.qdp._tensor import QdpTensor


def _is_table(data: Any) -> bool:
    """Whether `data` is a table that Arrow can carry. Any other may still make an array."""
    if not hasattr(data, "__arrow_c_stream__") or _tables.is_column(data):
        return False
    if not hasattr(data, "head"):
        return True
    try:  # pandas needs pyarrow for this, and names that differ
        data.head(1).__arrow_c_stream__()
    except (ImportError, TypeError, ValueError):
        return False
    return len(data) > 0


class QdpEngine:
    """Turns rows of real features into states.

    precision: "float32" for complex64 states, or "float64" for complex128.
    backend: "host"; "npu", for commands on the default device; "pytorch", a plain reference;
    "cuda", "amd" or "opencl", for that kind's GPU number `device_id`, where the states stay; or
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
        self._warned: set[str] = set()

    def encode(
        self,
        data: ArrayLike,
        num_qubits: int,
        encoding_method: str = "amplitude",
        *,
        columns: str | Iterable[str] | None = None,
    ) -> QdpTensor:
        """The (batch, 2**num_qubits) states of a list, an array, a tensor, a table or a file.

        encoding_method: "amplitude", "angle", "basis", "phase", "iqp-z" or "iqp". A vector is one
        sample, except for "basis", where it holds one index for each sample.
        columns: those of a table that hold the features, in order.
        """
        qubits, encoding = _checks.qubits(num_qubits), _checks.encoding(encoding_method)
        plan = Plan(qubits, encoding, self.precision, self.backend, self.device_id)
        plan.batch_size, plan.prefetch, plan.warned = _checks.MAX_COUNT, 0, self._warned
        plan.columns = None if columns is None else _checks.columns(columns)
        if isinstance(data, str | os.PathLike):
            plan.path = _files.check_path(data)
        elif _is_table(data) or (plan.columns and hasattr(data, "__arrow_c_stream__")):
            # pandas hands over NaN as null, and NaN in memory is an error.
            plan.arrow, plan.reject_nulls = data, True
        elif plan.columns:
            raise _checks.QdpTypeError(f"a {type(data).__name__} has no named columns to choose")
        else:
            return self._encode_array(data, plan)
        (states,) = Batches(plan)
        return states

    def _encode_array(self, data: ArrayLike, plan: Plan) -> QdpTensor:
        with _checks.as_qdp_errors():
            data, mask = split_mask(data)
            if mask is not None:
                _checks.warn("data has masked values, which are read as 0")
                data = np.ma.array(data, mask=mask).filled(0)
        if isinstance(data, np.ndarray) and data.dtype.char == "g":  # libqrt has no long double
            data = data.astype(np.float64)
        return encode_array(data, plan)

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
