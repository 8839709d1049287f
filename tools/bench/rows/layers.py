# SPDX-License-Identifier: MIT
"""The layers. Each side gets the same values in its own type, and float32 PyTorch checks ours."""

import io
import runpy
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

import qrt
from harness import Case, row
from qrt import ai, dtype, generic, native

EXAMPLES = Path(__file__).resolve().parents[3] / "libqrt" / "examples"


def normal(*shape: int) -> torch.Tensor:
    """float32 values that bfloat16 holds."""
    return torch.randn(shape).bfloat16().float()


def bf16(values: torch.Tensor) -> np.ndarray:
    return dtype.static_cast(values, dtype.bfloat16)


def near(want: torch.Tensor, relative_rms: float = 0.004) -> Callable[[np.ndarray], None]:
    def check(got: np.ndarray) -> None:
        assert got.shape == want.shape
        error = (torch.from_numpy(got.astype(np.float32)) - want).norm() / want.norm()
        assert error < relative_rms, f"the relative RMS error is {error:.2%}"

    return check


def onnx_peer(model: torch.nn.Module, x: torch.Tensor) -> Callable[[], Any]:
    """onnxruntime, which packs the weights beforehand and folds each batchnorm."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (x,), file, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = qrt.config()["threads"]
    session = onnxruntime.InferenceSession(file.getvalue(), options, ["CPUExecutionProvider"])
    return partial(session.run, None, {"x": x.numpy()})


def linear(
    batch: int = 1,
    n_in: int = 4096,
    n_out: int = 4096,
    uploaded: bool = False,
    only_torch: bool = False,
) -> Case:
    torch.manual_seed(0)
    x, w = normal(batch, n_in), normal(n_out, n_in)
    peers: dict[str, Callable[[], Any]] = {"torch": partial(F.linear, x, w)}
    if not only_torch:
        layer = torch.nn.Linear(n_in, n_out, bias=False)
        layer.weight.data = w
        peers["numpy"] = partial(np.matmul, x.numpy(), w.numpy().T)
        peers["onnxruntime"] = onnx_peer(layer, x)
    if uploaded:
        ours = partial(native.linear_fprop_preloaded_weights, bf16(x), generic.upload(bf16(w)))
    else:
        ours = partial(native.linear_fprop, bf16(x), bf16(w))
    if batch == 1:
        return Case(ours, peers, near(F.linear(x, w)), bytes=2 * w.numel())
    return Case(ours, peers, near(F.linear(x, w)), flops=2 * batch * w.numel())


def linear_row(name: str, target: float, tenfold: str, *size: int, **options: bool) -> None:
    """`tenfold` names the size that grows."""
    sizes: dict[str, Any] = dict(zip(("batch", "n_in", "n_out"), size, strict=True))
    odd = {axis: max(extent - 1, 1) for axis, extent in sizes.items()}
    row(name, target, odd, {tenfold: 10 * sizes[tenfold]})(partial(linear, **sizes, **options))


linear_row("linear 1×4096×4096", 1.8, "n_out", 1, 4096, 4096)
linear_row("linear 128×32×64", 0.9, "batch", 128, 32, 64, only_torch=True)
linear_row("linear 64×1024×1024, uploaded", 0.9, "batch", 64, 1024, 1024, uploaded=True)
linear_row("linear 1024³", 0.9, "batch", 1024, 1024, 1024)


@row("linear 1×4096×4096, FP8 weights", 3, {"n_in": 4095, "n_out": 4095}, {"n_out": 40960})
def linear_fp8(n_in: int = 4096, n_out: int = 4096) -> Case:
    torch.manual_seed(0)
    x, narrow = normal(1, n_in), dtype.static_cast(normal(n_out, n_in), dtype.float8_e4m3fn)
    w = narrow.astype(np.float32)
    return Case(
        ours=partial(native.linear_fprop, bf16(x), narrow),
        peers={"numpy": partial(np.matmul, x.numpy(), w.T)},
        check=near(F.linear(x, torch.from_numpy(w))),
        bytes=w.size,
    )


@row("conv 64→64, 56×56, 3×3", 0.8, {"c_in": 63, "c_out": 65, "size": 55}, {"batch": 10})
def conv(
    batch: int = 1,
    c_in: int = 64,
    c_out: int = 64,
    size: int = 56,
    kernel: int = 3,
    stride: int = 1,
    groups: int = 1,
    transposed: bool = False,
) -> Case:
    torch.manual_seed(0)
    kind = torch.nn.ConvTranspose2d if transposed else torch.nn.Conv2d
    padding = (kernel - 1) // 2
    layer = kind(c_in, c_out, kernel, stride, padding, groups=groups, bias=False)
    x, w = normal(batch, c_in, size, size), normal(*layer.weight.shape)
    layer.requires_grad_(False).weight.data = w
    want, ours = layer(x), ai.conv_transpose_fprop if transposed else ai.conv_fprop
    return Case(
        ours=partial(ours, bf16(x), bf16(w), padding, stride, groups=groups),
        peers={"torch": partial(layer, x), "onnxruntime": onnx_peer(layer, x)},
        check=near(want),
        flops=2 * w.numel() * (x if transposed else want)[:, 0].numel(),
    )


@row("ResNet-18, batch 1, uploaded", 0.7, {"size": 225}, {"batch": 10})
def resnet18(batch: int = 1, size: int = 224) -> Case:
    """With random weights, which take as long as trained ones."""
    torch.manual_seed(0)
    example = runpy.run_path(str(EXAMPLES / "resnet18.py"))
    model, x = example["ResNet18"]().eval().requires_grad_(False), normal(batch, 3, size, size)
    with FlopCounterMode(display=False) as counter:
        want = model(x)
    return Case(
        ours=partial(example["upload"](model), bf16(x)),
        peers={"onnxruntime": onnx_peer(model, x)},
        check=near(want, 0.02),
        flops=counter.get_total_flops(),
    )


@row("cos(u)·v, 4M", 2.5, {"count": (1 << 22) - 37}, {"count": 10 << 22})
def periodic(count: int = 1 << 22) -> Case:
    torch.manual_seed(0)
    u, v = (3 * normal(count)).bfloat16(), normal(count).bfloat16()
    return Case(
        ours=partial(native.calc_scaled_periodic_nl_fprop, bf16(u), bf16(v)),
        peers={"torch": lambda: torch.cos(u) * v},
        check=near(torch.cos(u.float()) * v.float()),
        bytes=6 * count,
    )


@row(
    "KAN, batch 256, 64→64, 8 frequencies",
    10,
    {"batch": 255, "n_in": 65, "n_out": 63, "frequencies": 7},
    {"batch": 2560},
)
def kan(batch: int = 256, n_in: int = 64, n_out: int = 64, frequencies: int = 8) -> Case:
    torch.manual_seed(0)
    x, ks = normal(batch, n_in), torch.arange(1.0, frequencies + 1)
    phis, ampls = normal(2, n_out, n_in, frequencies)

    def formula() -> torch.Tensor:
        return (torch.cos(x[:, None, :, None] * ks + phis) * ampls).sum((2, 3))

    return Case(
        ours=partial(ai.calc_kan_layer_fprop, *map(bf16, (x, phis, ampls, ks))),
        peers={"torch": formula},
        check=near(formula(), 0.008),
        flops=4 * batch * phis.numel(),  # as two products
    )
