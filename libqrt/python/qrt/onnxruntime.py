# SPDX-License-Identifier: MIT
"""Sessions of ONNX Runtime that use the device, through the provider in libqrt_ort.so."""

import importlib.util
import os
import sys
import threading
from pathlib import Path
from typing import Any

from qrt import _config, _qrt

__all__ = ["PROVIDER", "session"]

PROVIDER = "QrtExecutionProvider"
_LIBRARY = "libqrt_ort.so"
_registering = threading.Lock()


def _find_library() -> str:
    if named := os.getenv("QRT_ORT_LIBRARY"):
        return os.path.abspath(named)
    checkout = str(Path(__file__).parents[2] / "lib")
    searched = [folder for folder in os.getenv("LD_LIBRARY_PATH", "").split(":") if folder]
    for folder in (checkout, *searched, f"{sys.prefix}/lib", "/usr/local/lib", "/usr/lib"):
        if (path := Path(folder, _LIBRARY)).exists():
            return str(path.absolute())
    raise FileNotFoundError(
        f"{_LIBRARY} is not installed: build it with `make ort-plugin`, "
        "and put its path in $QRT_ORT_LIBRARY"
    )


def _devices(runtime: Any) -> list[Any]:
    def ours() -> list[Any]:
        return [device for device in runtime.get_ep_devices() if device.ep_name == PROVIDER]

    with _registering:
        if not ours():
            runtime.register_execution_provider_library(PROVIDER, _find_library())
        return ours()[:1]


def session(path_or_bytes: str | os.PathLike[str] | bytes, options: Any = None) -> Any:
    """An `onnxruntime.InferenceSession` on the thread's device. The CPU runs what qrt lacks.

    `options` is an `onnxruntime.SessionOptions`, to which the provider is added. The session keeps
    the `device` and `threads` that `qrt.config` has now.
    """
    if importlib.util.find_spec("onnxruntime") is None:
        raise ModuleNotFoundError(
            "qrt.onnxruntime needs ONNX Runtime: pip install 'qrt[onnxruntime]'", name="onnxruntime"
        )
    import onnxruntime

    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 23):
        raise ImportError(f"qrt needs ONNX Runtime 1.23 or later, not {onnxruntime.__version__}")
    if _config.setting("analog") is not None:
        raise ValueError("the provider cannot follow an analog model; use qrt.Model")
    options = onnxruntime.SessionOptions() if options is None else options
    settings = {"device": _qrt.device_name(0), "threads": str(_config.setting("threads"))}
    options.add_provider_for_devices(_devices(onnxruntime), settings)
    # With its fallback, the runtime would answer any failure by moving the whole model to the CPU.
    return onnxruntime.InferenceSession(path_or_bytes, options, enable_fallback=0)
