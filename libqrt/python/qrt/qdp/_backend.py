# SPDX-License-Identifier: MIT
"""Where encodings run."""

import enum
from typing import Any

from qrt import _qrt
from qrt.qdp._checks import QdpError, need


class Backend(enum.Enum):
    HOST = "host"
    NPU = "npu"
    PYTORCH = "pytorch"
    NONE = "none"
    CUDA = "cuda"
    AMD = "amd"
    OPENCL = "opencl"


GPUS = ("cuda", "amd", "opencl")
NAMES = ("auto", "host", "npu", "pytorch", *GPUS)
#: Other packages' names for our backends, which qrt.compat adds.
ALIASES: dict[str, str] = {}

_forced: Backend | None = None


def parse(backend: str | Backend) -> str:
    """One of NAMES."""
    name = backend.value if isinstance(backend, Backend) else str(backend).lower()
    name = ALIASES.get(name, name)
    if name not in NAMES:
        raise QdpError(f"unknown backend {backend!r}; choose one of {', '.join(NAMES)}")
    return name


def _detect(device_id: int) -> Backend:
    return Backend.NPU if _qrt.device_info(device_id)["pci_address"] else Backend.HOST


def resolve(name: str, device_id: int, precision: str) -> str:
    """The backend that runs when one of NAMES is asked for."""
    if name == "auto" and _forced:
        name = require_backend().value
    elif name == "auto":
        name = "host" if precision == "float64" else _detect(device_id).value

    if name == "npu" and precision == "float64":
        raise QdpError("the npu backend gives only complex64; use the host backend for float64")
    if name == "npu":
        _qrt.device_name(device_id)  # fails now if there is no such card
    if name in GPUS:
        try:
            _qrt.gpu_open(device(name, device_id))
        except RuntimeError as error:
            raise QdpError(*error.args) from None
    if name == "pytorch":
        need("torch", "torch", "the pytorch backend")
    return name


def device(backend: str, device_id: int) -> str | int:
    """What the extension calls the device of a backend that has been resolved."""
    if backend in GPUS:
        return f"{backend}{device_id}"
    return device_id if backend == "npu" else "host"


def get_backend() -> Backend:
    """What "auto" means for float32: NPU if the default device is a card, and otherwise HOST."""
    return _forced or _detect(0)


def force_backend(backend: Backend | str | None) -> None:
    """Decides what "auto" means from now on, in the whole process. None restores detection."""
    global _forced
    if backend is None or isinstance(backend, Backend):
        _forced = backend
    else:
        name = parse(backend)
        _forced = None if name == "auto" else Backend(name)


def require_backend() -> Backend:
    """As `get_backend()`, but raises in place of giving NONE."""
    backend = get_backend()
    if backend is Backend.NONE:
        raise QdpError("no backend is available: it was forced to NONE; call force_backend(None)")
    return backend


def get_torch() -> Any:
    """The module torch, or None if it is not installed."""
    try:
        import torch
    except ImportError:
        return None
    return torch
