# SPDX-License-Identifier: MIT
"""Classifies photographs with a pretrained ResNet-18, on the device and in float32 PyTorch.

Needs: pip install huggingface_hub pillow safetensors scikit-image
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from qrt import ai, dtype, generic

WEIGHTS = "timm/resnet18.a1_in1k"
#: The weights come without the names of ImageNet's classes, which this model's settings hold.
CLASS_NAMES = "microsoft/resnet-50"

Layer = Callable[[np.ndarray], np.ndarray]


class Block(nn.Module):
    def __init__(self, c_in: int, c_out: int) -> None:
        super().__init__()
        stride = c_out // c_in
        self.conv1 = nn.Conv2d(c_in, c_out, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(c_out)
        self.conv2 = nn.Conv2d(c_out, c_out, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(c_out)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample += nn.Sequential(
                nn.Conv2d(c_in, c_out, 1, stride, bias=False), nn.BatchNorm2d(c_out)
            )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn1(self.conv1(x)).relu()
        return (self.bn2(self.conv2(y)) + self.downsample(x)).relu()


class ResNet18(nn.Module):
    """In PyTorch, with the names that the weights' file uses."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512), Block(512, 512))
        self.fc = nn.Linear(512, 1000)

    def blocks(self) -> list[Block]:
        return [*self.layer1, *self.layer2, *self.layer3, *self.layer4]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        for block in self.blocks():
            x = block(x)
        return self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def bf16(values: Any) -> np.ndarray:
    return dtype.static_cast(values, dtype.bfloat16)


def upload_conv(conv: nn.Conv2d, norm: nn.BatchNorm2d, activation: str | None = None) -> Layer:
    """A convolution, the batchnorm after it and an activation, as one layer on the device."""
    folded = fuse_conv_bn_eval(conv, norm)
    return partial(
        ai.conv_fprop_preloaded_weights,
        handle=ai.upload_conv_weights(bf16(folded.weight)),
        padding=conv.padding,
        stride=conv.stride,
        bias=generic.upload(bf16(folded.bias)),
        activation=activation,
    )


def upload_block(block: Block) -> Layer:
    first, second = upload_conv(block.conv1, block.bn1, "relu"), upload_conv(block.conv2, block.bn2)
    shortcut = upload_conv(*block.downsample) if block.downsample else lambda x: x
    return lambda x: ai.relu_fprop(ai.add_fprop(second(first(x)), shortcut(x)))


def upload(model: ResNet18) -> Layer:
    """The same network in qrt's layers alone, from bfloat16 images (N, 3, H, W) to logits."""
    stem = upload_conv(model.conv1, model.bn1, "relu")
    blocks = [upload_block(block) for block in model.blocks()]
    weights, bias = generic.upload(bf16(model.fc.weight)), generic.upload(bf16(model.fc.bias))

    def forward(x: np.ndarray) -> np.ndarray:
        x = ai.maxpool2d_fprop(stem(x), 3, 2, 1)
        for block in blocks:
            x = block(x)
        x = ai.adaptive_avgpool2d_fprop(x, 1)[:, :, 0, 0]
        return ai.linear_fprop_preloaded_weights(x, weights, bias=bias)

    return forward


def load(weights: str) -> tuple[ResNet18, dict[str, str]]:
    """The model from a folder or from the hub, and in the second case the names of its classes."""
    file, names = Path(weights, "model.safetensors"), {}
    if not Path(weights).exists():
        from huggingface_hub import hf_hub_download

        file = Path(hf_hub_download(weights, file.name))
        settings = Path(hf_hub_download(CLASS_NAMES, "config.json"))
        names = json.loads(settings.read_text())["id2label"]
    model = ResNet18()
    model.load_state_dict(load_file(file))
    return model.eval(), names


def prepare(photo: Image.Image) -> torch.Tensor:
    """The middle of the photograph at 224 by 224, in the units of the training."""
    square = ImageOps.fit(photo.convert("RGB"), (224, 224), Image.Resampling.BICUBIC, bleed=0.025)
    pixels = (np.asarray(square) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.tensor(pixels.transpose(2, 0, 1)[None], dtype=torch.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="*", help="default: scikit-image's cat")
    parser.add_argument(
        "--weights",
        default=WEIGHTS,
        help="a model on the hub, or a folder that holds model.safetensors (default: %(default)s)",
    )
    args = parser.parse_args()

    try:
        images = {path: prepare(Image.open(path)) for path in args.photos}
        model, names = load(args.weights)
    except (OSError, ValueError) as error:
        sys.exit(f"resnet18: {error}")
    if not images:
        import skimage.data

        images["chelsea"] = prepare(Image.fromarray(skimage.data.chelsea()))

    network = upload(model)
    for name, image in images.items():
        with torch.no_grad():
            theirs = model(image).softmax(-1).numpy()[0]
        ours = ai.softmax_fprop(network(bf16(image))).astype(np.float32)[0]
        print(f"{name}\n  {'qrt':>6} {'PyTorch':>8}  class")
        for k in np.argsort(-ours, kind="stable")[:3]:
            print(f"  {ours[k]:6.1%} {theirs[k]:8.1%}  {k} {names.get(str(k), '')}")


if __name__ == "__main__":
    main()
