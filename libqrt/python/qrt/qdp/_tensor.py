# SPDX-License-Identifier: MIT
"""The result of an encoding, and how alike two results are."""

from typing import Any

import numpy as np

from qrt import _qrt, gpu
from qrt._interop import Array, ArrayLike, to_dlpack
from qrt.qdp._checks import as_qdp_errors, need


class QdpTensor:
    """A (batch, 2**qubits) array of states, which numpy, torch and others can take with no copy."""

    def __init__(self, value: Any, backend: str, columns: tuple[str, ...] | None = None) -> None:
        #: The numpy array, or from a GPU's backend a qrt.gpu.GpuArray.
        self.value = value
        #: The name of the backend that computed it.
        self.backend = backend
        #: The names of the features, if they came from a table.
        self.columns = columns

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.value.dtype

    @property
    def _gpu_tensor(self) -> Any:
        return self.value._gpu_tensor

    def _producer(self) -> Any:
        return self.value if gpu._holds(self.value) else to_dlpack(self.value)

    def __dlpack__(self, stream: Any = None, **options: Any) -> Any:
        return self._producer().__dlpack__(stream=stream, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._producer().__dlpack_device__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.value, dtype=dtype, copy=copy)

    def to_torch(self) -> Any:
        torch = need("torch", "torch", "to_torch()")
        return self.value.to_torch() if gpu._holds(self.value) else torch.from_numpy(self.value)

    def __repr__(self) -> str:
        return f"QdpTensor(shape={self.shape}, dtype={self.dtype}, backend={self.backend!r})"


def fidelity_kernel(a: ArrayLike, b: ArrayLike | None = None) -> Array:
    """The matrix of |<a_i|b_j>|**2, for rows of states. Without `b`, that of `a` with itself.

    It is computed on the host, in float32 unless either holds wider numbers. States on a GPU are
    multiplied there, and must share one complex type.
    """
    with as_qdp_errors():
        if gpu._holds(a) or gpu._holds(b):
            left = gpu._native(a, "a")
            return _qrt.qdp_fidelity_kernel(left, left if b is None else gpu._native(b, "b"))
        left = _qrt.as_array(a, "a")
        right = left if b is None else _qrt.as_array(b, "b")
        dtype = np.result_type(left, right, np.complex64)
        return _qrt.qdp_fidelity_kernel(np.asarray(left, dtype), np.asarray(right, dtype))
