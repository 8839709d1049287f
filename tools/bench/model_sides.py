# SPDX-License-Identifier: MIT
"""One model in qrt and in each peer. Run as a program, it times a side's start in a new process."""

import functools
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Inputs = dict[str, np.ndarray]
#: Takes the inputs, and gives the outputs in the file's order.
Runner = Callable[[Inputs], list[np.ndarray]]
Loader = Callable[[str], Runner]

TOKENS = 128


def threads() -> int:
    return int(os.environ["QRT_NUM_THREADS"])


def qrt_loader() -> Loader:
    import qrt

    def load(path: str) -> Runner:
        model = qrt.Model(path)
        return lambda inputs: list(model.run(inputs).values())

    return load


def onnxruntime_loader() -> Loader:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads()

    def load(path: str) -> Runner:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        return functools.partial(session.run, None)

    return load


def openvino_loader() -> Loader:
    """It chooses bfloat16 where the CPU has that, unless QRT_ISA keeps qrt from doing the same."""
    import openvino

    core = openvino.Core()
    settings: dict[str, Any] = {"INFERENCE_NUM_THREADS": threads(), "ENABLE_CPU_PINNING": False}
    if not os.environ.get("QRT_ISA", "bf16").endswith("bf16"):
        settings["INFERENCE_PRECISION_HINT"] = "f32"

    def load(path: str) -> Runner:
        model = core.read_model(path)
        # It is fastest when it knows the shapes beforehand.
        model.reshape({name: x.shape for name, x in sample(path).items()})
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda inputs: list(request.infer(inputs, share_inputs=True).values())

    return load


LOADERS = {"qrt": qrt_loader, "onnxruntime": onnxruntime_loader, "OpenVINO": openvino_loader}


def is_language_model(inputs: Inputs) -> bool:
    return any(name.startswith("past") for name in inputs)


def sample(path: str, tokens: int = TOKENS) -> Inputs:
    """The inputs that lie beside the file: one image, a prompt, or one text of so many tokens."""
    inputs = dict(np.load(Path(path).with_name("inputs.npz")))
    if "token_type_ids" not in inputs:
        return inputs
    words = inputs["attention_mask"] > 0
    return {name: np.resize(x[words], (1, tokens)) for name, x in inputs.items()}


def memory(field: str) -> int:
    """A field of /proc/self/status, in bytes."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def time_start(side: str, path: str) -> dict[str, float]:
    load, inputs = LOADERS[side](), sample(path)
    before, start = memory("VmRSS"), time.perf_counter()
    run = load(path)
    loaded = time.perf_counter()
    run(inputs)
    first = time.perf_counter() - loaded
    return {"load": loaded - start, "first_run": first, "peak": memory("VmHWM") - before}


if __name__ == "__main__":
    print(json.dumps(time_start(*sys.argv[1:])))
