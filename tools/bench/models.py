# SPDX-License-Identifier: MIT
"""Times whole models beside onnxruntime and OpenVINO. `make bench-models` supplies the environment.

A ratio is the peer's time over ours. The exit status is 1 if a result is wrong.
"""

import argparse
import itertools
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import bench
import limits
import model_sides
import qrt
from harness import best_times
from model_sides import LOADERS, Inputs, is_language_model, sample

REPORT_VERSION = 1
ZOO = Path(__file__).resolve().parents[2] / "tests" / "models" / "zoo.py"
MODELS = [
    *("resnet18", "resnet50", "mobilenet-v2", "efficientnet-b0", "convnext-tiny", "vit-b16"),
    *("minilm", "smollm2", "smollm2-int4"),
]
#: Relative RMS distance from onnxruntime, which rounds a quantised file's activations to 8 bits.
BOUND, QUANTISED_BOUND, PEER_BOUND = 0.02, 0.1, 0.1
STARTS = 3

Result = dict[str, Any]


def check(path: str, got: np.ndarray, want: np.ndarray, bound: float = BOUND) -> None:
    error = np.linalg.norm(got - want) / np.linalg.norm(want)
    bound = QUANTISED_BOUND if "int4" in Path(path).parent.name else bound
    assert error < bound, f"the relative RMS error is {error:.2%}"


def token_calls(model: qrt.Model, path: str) -> dict[str, Callable[[], Any]]:
    """One token after the prompt. Our past then grows with each call; the peer's stays as short."""
    peer, prompt, state = LOADERS["onnxruntime"]()(path), sample(path), model.state()
    ids, length = prompt["input_ids"][:, :1], itertools.count(prompt["input_ids"].shape[1] + 1)

    def token(count: int) -> Inputs:
        return {"input_ids": ids, "attention_mask": np.ones((1, count), np.int64)}

    model.run({name: prompt[name] for name in token(0)}, state)
    names = [port.name.replace("present", "past_key_values") for port in model.outputs]
    past = dict(zip(names[1:], peer(prompt)[1:], strict=True))
    return {
        "qrt": lambda: list(model.run(token(next(length)), state).values()),
        "onnxruntime": partial(peer, past | token(prompt["input_ids"].shape[1] + 1)),
    }


def measure(path: str, threads: int) -> Result:
    model, inputs = qrt.Model(path), sample(path)
    if is_language_model(inputs):
        calls = token_calls(model, path)
    else:
        calls = {"qrt": lambda: list(model.run(inputs).values())}
        calls |= {peer: partial(LOADERS[peer]()(path), inputs) for peer in list(LOADERS)[1:]}
    want = calls["onnxruntime"]()[0]
    check(path, calls["qrt"]()[0], want)
    if "OpenVINO" in calls:
        check(path, calls["OpenVINO"]()[0], want, PEER_BOUND)
    seconds = dict(zip(calls, best_times(list(calls.values()), threads), strict=True))
    flops = 2 * model.report().multiply_adds
    if not is_language_model(inputs):
        share = flops / seconds["qrt"] / limits.fma_rate(threads)
        return {"seconds": seconds, "limit": "FMA", "share": share}
    # A token reads each weight once: in bfloat16, or as 4 bits and a 32nd of a float32 scale.
    size = int(flops / 2 * (0.625 if "int4" in Path(path).parent.name else 2))
    share = size / seconds["qrt"] / limits.bandwidth(size, threads)
    return {"seconds": seconds, "limit": "memory", "share": share}


def other_sizes(path: str) -> Result:
    """The time for each multiply-add at other sizes, over that at the usual one."""
    usual, file = sample(path), onnx.load(path)
    sizes = {"batch 8": {name: np.repeat(x, 8, 0) for name, x in usual.items()}}
    for more in (-1, 1):
        if "image" not in usual:
            sizes[f"{more:+}"] = sample(path, model_sides.TOKENS + more)
        elif "vit" not in Path(path).parent.name:  # its positions fix the size
            side = usual["image"].shape[-1] + more
            sizes[f"{more:+}"] = {"image": np.resize(usual["image"], (1, 3, side, side))}
    for port in file.graph.input:
        port.type.tensor_type.ClearField("shape")
    model, peer = qrt.Model(file.SerializeToString()), LOADERS["onnxruntime"]()
    reference, work = peer(file.SerializeToString()), []
    for inputs in (usual, *sizes.values()):
        check(path, next(iter(model.run(inputs).values())), reference(inputs)[0])
        work.append(model.report().multiply_adds)
    times = best_times([partial(model.run, x) for x in (usual, *sizes.values())], 1)
    first, *others = np.divide(times, work)
    return {"sizes": {size: cost / first for size, cost in zip(sizes, others, strict=True)}}


def run_program(threads: int, *words: str, warm: bool = True) -> Result:
    env = bench.environment(threads)
    if not warm:
        del env["GLIBC_TUNABLES"]
    output = subprocess.check_output([sys.executable, *words], env=env, text=True)
    return dict(json.loads(output.splitlines()[-1]))


def time_starts(path: str, sides: list[str]) -> Result:
    """The best of a few new processes for each side, with the usual allocator."""
    start = partial(run_program, 1, model_sides.__file__, warm=False)
    runs = [{side: start(side, path) for side in sides} for _ in range(STARTS)]
    return {
        figure: {side: min(run[side][figure] for run in runs) for side in sides}
        for figure in runs[0]["qrt"]
    }


def describe(row: Result) -> str:
    def each(key: str, scale: float, unit: str) -> str:
        return " / ".join(f"{value * scale:.4g}" for value in row[key].values()) + f" {unit}"

    text = f"{row['name']}, {row['threads']} thread(s): "
    if "sizes" in row:
        return text + ", ".join(f"{size}: {cost:.2f}" for size, cost in row["sizes"].items())
    ours, *peers = row["seconds"].values()
    text += f"{each('seconds', 1e3, 'ms')}; ratio {' / '.join(f'{t / ours:.2f}' for t in peers)}"
    text += f"; {row['share']:.0%} of the {row['limit']} limit"
    if "load" in row:
        text += f"\n    load {each('load', 1e3, 'ms')}; first run {each('first_run', 1e3, 'ms')}"
        text += f"; peak {each('peak', 2**-20, 'MiB')}"
    return text


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=f"of {', '.join(MODELS)}")
    parser.add_argument("--threads", type=int, action="append", help="repeatable; default: 1 and 2")
    parser.add_argument("--scaling", action="store_true", help=other_sizes.__doc__)
    parser.add_argument("--no-start", action="store_true", help="leave out loading and memory")
    parser.add_argument("--output", type=Path, help="a folder for the JSON")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        threads = model_sides.threads()
        print(
            json.dumps(
                (other_sizes if args.scaling else partial(measure, threads=threads))(args.worker)
            )
        )
        return 0
    if unknown := set(args.models) - set(MODELS):
        parser.error(f"there is no model {min(unknown)}")

    paths = [subprocess.check_output([sys.executable, ZOO, m], text=True) for m in args.models]
    machine, rows, failed = bench.describe_machine("openvino"), [], False
    print(", ".join(f"{key} {value}" for key, value in machine.items()))
    print(f"Figures are for {' / '.join(LOADERS)}.")
    for name, path in zip(args.models, (text.splitlines()[-1] for text in paths), strict=True):
        if args.scaling and is_language_model(sample(path)):
            continue
        for threads in (1,) if args.scaling else args.threads or (1, 2):
            row: Result = {"name": name, "threads": threads}
            try:
                row |= run_program(threads, __file__, "--worker", path, *sys.argv[1:])
            except subprocess.CalledProcessError:
                print(f"{name}, {threads} thread(s): FAILED", flush=True)
                failed = True
                continue
            if threads == 1 and not args.scaling and not args.no_start:
                row |= time_starts(path, list(row["seconds"]))
            rows.append(row)
            print(describe(row), flush=True)
    if args.output:
        file = args.output / f"bench-models{'-scaling' * args.scaling}-{machine['isa']}.json"
        whole = {"version": REPORT_VERSION, "machine": machine, "rows": rows}
        file.write_text(json.dumps(whole, indent=1) + "\n")
    return failed


if __name__ == "__main__":
    sys.exit(main())
