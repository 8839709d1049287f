# SPDX-License-Identifier: MIT
"""Times ResNet-50 and MiniLM through qrt.Model, torch.compile and the provider for ONNX Runtime.

`make bench-front-ends` runs it. The first run downloads the models.
"""

import argparse
import runpy
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import qrt
from qrt.onnxruntime import session

ZOO = runpy.run_path(str(Path(__file__).parents[2] / "tests/models/zoo.py"))
#: By its name in the zoo, the class and the hub's name of the same model in PyTorch.
MODELS = {
    "resnet50": ("AutoModelForImageClassification", "microsoft/resnet-50"),
    "minilm": ("AutoModel", "sentence-transformers/all-MiniLM-L6-v2"),
}
#: The ways differ by less than a shared machine drifts, so they take many short turns.
ROUNDS = 100
CALLS = 7


def bare_backend(run: Callable[[], Any]) -> Callable[..., Any]:
    """Calls `run` and returns old results. So it shows what Dynamo costs any backend."""

    def backend(graph: Any, examples: list[Any]) -> Callable[..., Any]:
        results = graph(*examples)
        return lambda *_: (run(), results)[1]

    return backend


def ways(name: str, tokens: int) -> dict[str, Callable[[], Any]]:
    """Each gives the model's first output."""
    path, (kind, source) = ZOO["get"](name), MODELS[name]
    inputs = dict(np.load(path.with_name("inputs.npz")))
    if name == "minilm":
        ids = np.resize(inputs["input_ids"][0, :16], (1, tokens))
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    tensors = [torch.from_numpy(array) for array in inputs.values()]

    model, provider = qrt.Model(path), session(path)
    module = getattr(transformers, kind).from_pretrained(source).eval()
    compiled = torch.compile(module, backend="qrt", fullgraph=True)
    bare = torch.compile(module, backend=bare_backend(lambda: model.run(inputs)), fullgraph=True)
    return {
        "qrt.Model": lambda: next(iter(model.run(inputs).values())),
        "torch.compile": lambda: compiled(*tensors)[0],
        "Dynamo alone": lambda: bare(*tensors)[0],
        "provider": lambda: provider.run(None, inputs)[0],
    }


def take_turns(calls: list[Callable[[], Any]]) -> np.ndarray:
    """Each one's best time in each round. The order varies, since one may slow the next."""
    rng, times = np.random.default_rng(0), np.empty((len(calls), ROUNDS))
    for turn in range(ROUNDS):
        for i in rng.permutation(len(calls)):
            times[i, turn] = min(timeit.repeat(calls[i], repeat=CALLS, number=1))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=" or ".join(MODELS))
    parser.add_argument("--threads", type=int, default=qrt.config()["threads"])
    parser.add_argument("--tokens", type=int, default=128, help="in MiniLM's one text")
    args = parser.parse_args()

    qrt.config(threads=args.threads)
    print(f"{'model':10} {'through':14} {'ms':>9}  speed (quartiles)   on {args.threads} threads")
    for name in args.models:
        calls = ways(name, args.tokens)
        with torch.inference_mode():
            want, *others = (np.asarray(call()) for call in calls.values())
            if any(np.linalg.norm(got - want) > 0.03 * np.linalg.norm(want) for got in others):
                raise SystemExit(f"{name}: the results differ")
            times = take_turns(list(calls.values()))
        for way, seconds in zip(calls, times, strict=True):
            low, speed, high = np.percentile(times[0] / seconds, [25, 50, 75])
            print(
                f"{name:10} {way:14} {np.median(seconds) * 1e3:9.2f} {speed:6.2f}"
                f" ({low:.2f} to {high:.2f})"
            )


if __name__ == "__main__":
    main()
