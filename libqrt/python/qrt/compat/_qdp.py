# SPDX-License-Identifier: MIT
"""Apache Mahout's `qumat_qdp` and its extension `_qdp`, over qrt.qdp."""

import dataclasses
import enum
import functools
import os
from typing import Any

from qrt import qdp
from qrt._interop import ArrayLike
from qrt.compat._names import named, public
from qrt.qdp import _backend, _checks

_backend.ALIASES.update(rust="auto", rust_cuda="auto")


class _Named(enum.Enum):
    def __str__(self) -> str:
        return str(self.value)


#: qrt's backends, and RUST_CUDA, which stands for "auto".
Backend: Any = _Named(  # type: ignore[call-arg]
    "Backend", {"RUST_CUDA": "rust_cuda"} | {b.name: b.value for b in qdp.Backend}, module=__name__
)


def get_backend() -> Any:
    """The backend that was forced, or else RUST_CUDA."""
    return Backend(_backend._forced.value) if _backend._forced else Backend.RUST_CUDA


def force_backend(backend: Any) -> None:
    """Decides what "auto" means. RUST_CUDA and None restore detection."""
    qdp.force_backend(qdp.Backend.NONE if backend is Backend.NONE else backend)


def require_backend() -> Any:
    """As `get_backend()`, but raises in place of giving NONE."""
    qdp.require_backend()
    return get_backend()


def get_qdp() -> Any:
    return qdp


@functools.cache
def _has_gpu(backend: str) -> bool:
    try:
        qdp.QdpEngine(backend=backend)
    except RuntimeError:
        return False
    return True


def is_cuda_available() -> bool:
    return _has_gpu("cuda")


def is_triton_amd_available() -> bool:
    return _has_gpu("amd")


class QdpEngine(qdp.QdpEngine):
    """qrt's engine. Here "cuda" is any GPU that there is, or else "auto"."""

    def __init__(
        self, device_id: int = 0, precision: str = "float32", backend: Any = "cuda"
    ) -> None:
        if str(backend).lower() == "cuda":
            gpus = () if _backend._forced else filter(_has_gpu, ("cuda", "amd"))
            backend = next(iter(gpus), "auto")
        super().__init__(device_id, precision, backend)

    def encode_from_tensorflow(
        self, path: str | os.PathLike[str], num_qubits: int, encoding_method: str = "amplitude"
    ) -> qdp.QdpTensor:
        """The states of the rows of a .pb file that holds a TensorProto."""
        return self.encode(os.fspath(path), num_qubits, encoding_method)


class _OrOurs(type):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, qdp.QdpTensor)


class QdpTensor(qdp.QdpTensor, metaclass=_OrOurs):
    """Passes on any value that has DLPack. The engine's results count as instances."""

    def _method(self, method: str) -> Any:
        if not hasattr(self.value, method):
            raise RuntimeError(
                f"the {self.backend} value, of type {type(self.value).__name__}, "
                f"does not implement {method}"
            )
        return getattr(self.value, method)

    def __dlpack__(self, stream: Any = None, **options: Any) -> Any:
        if stream is not None:
            options["stream"] = stream
        return self._method("__dlpack__")(**options)

    def __dlpack_device__(self) -> Any:
        return self._method("__dlpack_device__")()

    def to_torch(self) -> Any:
        return _checks.need("torch", "torch", "to_torch()").from_dlpack(self)

    def __repr__(self) -> str:
        return f"QdpTensor({self.value!r}, {self.backend!r})"


@dataclasses.dataclass
class TritonAmdEngine:
    """The "amd" backend, with torch tensors as results. With no AMD GPU, each method raises."""

    device_id: int = 0
    precision: str = "float32"

    def __post_init__(self) -> None:
        self.precision = _checks.precision("precision", self.precision)

    def _engine(self) -> qdp.QdpEngine:
        return qdp.QdpEngine(self.device_id, self.precision, "amd")

    def check_runtime(self) -> None:
        self._engine()

    def encode(self, data: ArrayLike, num_qubits: int, encoding_method: str = "amplitude") -> Any:
        return self._engine().encode(data, num_qubits, encoding_method).to_torch()

    def encode_amplitude(self, data: ArrayLike, num_qubits: int) -> Any:
        return self.encode(data, num_qubits, "amplitude")

    def encode_angle(self, data: ArrayLike, num_qubits: int) -> Any:
        return self.encode(data, num_qubits, "angle")

    def encode_basis(self, data: ArrayLike, num_qubits: int) -> Any:
        return self.encode(data, num_qubits, "basis")

    def encode_phase(self, data: ArrayLike, num_qubits: int) -> Any:
        return self.encode(data, num_qubits, "phase")

    def encode_iqp(self, data: ArrayLike, num_qubits: int, enable_zz: bool = True) -> Any:
        return self.encode(data, num_qubits, "iqp" if enable_zz else "iqp-z")


def encode(
    data: Any,
    num_qubits: int,
    encoding_method: str = "amplitude",
    *,
    device: Any = None,
    enable_zz: bool = True,
) -> Any:
    """qrt's PyTorch reference. float64 gives complex128, on `device` or else where `data` is."""
    torch = _checks.need("torch", "torch", "qumat_qdp.torch_ref")
    rows = torch.as_tensor(data)
    precision = "float64" if rows.dtype == torch.float64 else "float32"
    if encoding_method == "iqp" and not enable_zz:
        encoding_method = "iqp-z"
    engine = qdp.QdpEngine(0, precision, "pytorch")
    states = engine.encode(rows.detach().cpu(), num_qubits, encoding_method).to_torch()
    return states.to(rows.device if device is None else device)


def run_throughput_pipeline_py(
    device_id: int = 0,
    num_qubits: int = 16,
    batch_size: int = 64,
    total_batches: int = 100,
    encoding_method: str = "amplitude",
    warmup_batches: int = 0,
    seed: int | None = None,
    dtype: str = "f64",
) -> tuple[float, float, float]:
    """The seconds, the vectors a second and the milliseconds a vector of one QdpBenchmark."""
    benchmark = qdp.QdpBenchmark(device_id).qubits(num_qubits).encoding(encoding_method)
    benchmark.batches(total_batches, batch_size).warmup(warmup_batches).dtype(dtype)
    result = benchmark.run_throughput()
    return result.duration_sec, result.vectors_per_sec, 1000 / result.vectors_per_sec


@dataclasses.dataclass(frozen=True)
class MemoryEstimate:
    cpu_prefetch_bytes: int
    gpu_state_bytes: int
    total_bytes: int


def estimate_memory(
    num_qubits: int,
    batch_size: int,
    encoding_method: str = "amplitude",
    dtype: str = "f64",
    prefetch_depth: int = 16,
) -> MemoryEstimate:
    """What Mahout's own loader would need for its waiting rows, and for two batches of states."""
    n = _checks.integer("num_qubits", num_qubits, 0, 63)
    rows = _checks.integer("batch_size", batch_size, 0)
    waiting = _checks.integer("prefetch_depth", prefetch_depth, 0)
    method = _checks.encoding(encoding_method)
    single = _checks.precision("dtype", dtype) == "float32"
    real = 4 if single and method in ("amplitude", "angle", "basis") else 8
    features = {"amplitude": 2**n, "basis": 1, "iqp": n * (n + 1) // 2}.get(method, n)
    host, states = waiting * rows * features * real, 2 * rows * 2**n * 2 * real
    if host + states >= 2**64:
        raise ValueError(f"{rows} rows of {n} qubits need more bytes than 64 bits can count")
    return MemoryEstimate(host, states, host + states)


_ESTIMATE = named(MemoryEstimate, estimate_memory)
_SELECTION = named(Backend, force_backend, get_backend, get_qdp, qdp.get_torch, require_backend)
_AMD = named(TritonAmdEngine, is_triton_amd_available)
_TENSORS = {"QdpTensor": QdpTensor, "QuantumTensor": QdpTensor}

MODULES: dict[str, dict[str, Any]] = {
    "qumat_qdp": public(qdp)
    | _SELECTION
    | _AMD
    | _ESTIMATE
    | _TENSORS
    | named(QdpEngine, is_cuda_available, run_throughput_pipeline_py)
    | {"BACKEND": get_backend(), "NativeQuantumTensor": qdp.QdpTensor, "RustQdpEngine": QdpEngine},
    "qumat_qdp._backend": _SELECTION,
    "qumat_qdp.api": named(qdp.LatencyResult, qdp.QdpBenchmark, qdp.ThroughputResult),
    "qumat_qdp.backend": named(QdpEngine) | _TENSORS,
    "qumat_qdp.estimate": _ESTIMATE,
    "qumat_qdp.loader": named(qdp.QuantumDataLoader),
    "qumat_qdp.tensor": _TENSORS,
    "qumat_qdp.torch_ref": named(encode)
    | {
        f"{method}_encode": functools.partial(encode, encoding_method=method)
        for method in ("amplitude", "angle", "basis", "phase", "iqp")
    },
    "qumat_qdp.triton_amd": _AMD,
    "_qdp": named(QdpEngine, run_throughput_pipeline_py)
    | {"QuantumTensor": qdp.QdpTensor, "cuda_available": is_cuda_available},
}
