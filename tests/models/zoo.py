# SPDX-License-Identifier: MIT
"""Real models as ONNX files, each made once and kept in qrt's cache.

Usage: zoo.py [NAME...] makes those that are missing, and prints their paths. Beside each model.onnx
lies inputs.npz, which holds sample inputs.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

CACHE = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "qrt")
FOLDER = Path(os.getenv("QRT_CACHE") or CACHE, "models")
MINILM = "Xenova/all-MiniLM-L6-v2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
SENTENCES = [
    "A river runs through the old town, and a stone bridge crosses it near the market.",
    "The card multiplies matrices.",
    "Water boils at a lower temperature on a high mountain, because the air is thinner there.",
]

Inputs = dict[str, np.ndarray]


def photos(*names: str) -> Any:
    """Photographs from scikit-image's wheel, prepared as for ImageNet."""
    import skimage.data
    import torch
    from skimage.transform import resize

    pixels = np.stack([resize(getattr(skimage.data, name)(), (224, 224)) for name in names])
    pixels = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return torch.tensor(pixels.transpose(0, 3, 1, 2), dtype=torch.float32).contiguous()


def export(
    folder: Path, model: Any, forward: Callable[..., Any], inputs: dict[str, Any], **options: Any
) -> Inputs:
    """Exports `forward`, a function of `inputs` that uses the weights of `model`."""
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *arguments: Any) -> Any:
            return forward(*arguments)

    with torch.no_grad():
        torch.onnx.export(
            Wrapper().eval(),
            tuple(inputs.values()),
            folder / "model.onnx",
            input_names=list(inputs),
            verbose=False,
            **options,
        )
    return {name: x.numpy() for name, x in inputs.items()}


def classifier(folder: Path, model: Any) -> Inputs:
    """Through the TorchScript exporter, which keeps the weights in the one file."""
    return export(
        folder,
        model,
        lambda x: model(x).logits,
        {"image": photos("chelsea")},
        output_names=["logits"],
        dynamic_axes={"image": {0: "batch"}, "logits": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


def pretrained(name: str, folder: Path) -> Inputs:
    from transformers import AutoModelForImageClassification

    return classifier(folder, AutoModelForImageClassification.from_pretrained(name))


def seeded(kind: str, settings: dict[str, Any], folder: Path) -> Inputs:
    """With random weights, and batchnorm that is calibrated on photographs."""
    import torch
    from transformers import AutoConfig, AutoModelForImageClassification

    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, num_labels=1000, **settings)
    model = AutoModelForImageClassification.from_config(config).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear | torch.nn.BatchNorm2d):
            layer.reset_parameters()
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            layer.train()
    # With default values, MobileNetV2's logits move by 9% if its weights are merely rounded to
    # bfloat16. It is steadier with most of its ReLUs on, and with small residual branches.
    for name, layer in model.named_modules():
        if name.endswith(("expand_1x1.normalization", "conv_3x3.normalization")):
            torch.nn.init.constant_(layer.bias, 1.5)
        if getattr(layer, "use_residual", False):
            torch.nn.init.constant_(layer.reduce_1x1.normalization.weight, 0.25)
    if kind == "efficientnet":
        # Its own pool has a window far larger than the image, which OpenVINO refuses.
        model.efficientnet.pooler = torch.nn.AdaptiveAvgPool2d(1)
    with torch.no_grad():
        model(photos("astronaut", "chelsea", "coffee", "rocket"))
    return classifier(folder, model.eval())


def minilm(file: str, folder: Path) -> Inputs:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    shutil.copyfile(hf_hub_download(MINILM, f"onnx/{file}"), folder / "model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.enable_padding()
    texts = tokenizer.encode_batch(SENTENCES)
    return {
        "input_ids": np.array([text.ids for text in texts]),
        "attention_mask": np.array([text.attention_mask for text in texts]),
        "token_type_ids": np.array([text.type_ids for text in texts]),
    }


def prompt(name: str, config: Any) -> Inputs:
    """The inputs of a language model for a first run, with an empty past."""
    from transformers import AutoTokenizer

    ids = np.array([AutoTokenizer.from_pretrained(name)(" ".join(SENTENCES)).input_ids])
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    empty = np.zeros((1, heads, 0, config.hidden_size // config.num_attention_heads), np.float32)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)} | {
        f"past_key_values.{layer}.{kind}": empty
        for layer in range(config.num_hidden_layers)
        for kind in ("key", "value")
    }


def language_model(name: str, folder: Path) -> Inputs:
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def forward(ids: Any, mask: Any, *past: Any) -> Any:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = model(ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    first = prompt(name, model.config)
    names = list(first)[2:]
    _, heads, _, width = first[names[0]].shape
    # The exporter fixes any axis whose length here is 0 or 1.
    example = {"input_ids": torch.ones(2, 3).long(), "attention_mask": torch.ones(2, 8).long()}
    example |= {name: torch.zeros(2, heads, 5, width) for name in names}
    axes = [
        {0: "batch", 1: "new"},
        {0: "batch", 1: "total"},
        *[{0: "batch", 2: "past"}] * len(names),
    ]
    outputs = ["logits", *(name.replace("past_key_values", "present") for name in names)]
    export(folder, model, forward, example, output_names=outputs, dynamic_shapes=(tuple(axes),))
    return first


def int4(name: str, folder: Path) -> Inputs:
    from huggingface_hub import snapshot_download
    from transformers import AutoConfig

    source = snapshot_download(
        name, allow_patterns=["*.json", "*.txt", "model.safetensors"], ignore_patterns="*/*"
    )
    # PyTorch comes first, because it needs a newer libstdc++ than the builder would load.
    start = "import runpy, sys, torch; runpy.run_module(sys.argv.pop(1), run_name='__main__')"
    builder = [sys.executable, "-c", start, "onnxruntime_genai.models.builder"]
    options = [
        "-p",
        "int4",
        "-e",
        "cpu",
        "-i",
        source,
        "-o",
        str(folder),
        "-c",
        str(folder / "cache"),
    ]
    subprocess.run([*builder, *options, "--extra_options", "hf_token=false"], check=True, stdout=2)
    return prompt(name, AutoConfig.from_pretrained(name))


def whisper(name: str, folder: Path) -> Inputs:
    """The encoder and the decoder in one graph. The sound is a rising tone in noise."""
    from transformers import AutoProcessor, WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained(name)
    processor = AutoProcessor.from_pretrained(name)
    time = np.arange(80000) / 16000
    sound = np.sin(600 * time**2) + np.random.default_rng(0).normal(0, 0.1, time.size)
    inputs = {
        "input_features": processor(sound, sampling_rate=16000, return_tensors="pt").input_features,
        "decoder_input_ids": processor.tokenizer(SENTENCES[0], return_tensors="pt").input_ids,
    }
    return export(
        folder,
        model,
        lambda x, ids: model(x, decoder_input_ids=ids, use_cache=False).logits,
        inputs,
        output_names=["logits"],
    )


B0 = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280, "image_size": 224}
MAKERS: dict[str, Callable[[Path], Inputs]] = {
    "resnet18": partial(pretrained, "microsoft/resnet-18"),
    "resnet50": partial(pretrained, "microsoft/resnet-50"),
    "mobilenet-v2": partial(seeded, "mobilenet_v2", {"tf_padding": False}),
    "efficientnet-b0": partial(seeded, "efficientnet", B0),
    "convnext-tiny": partial(seeded, "convnext", {"layer_scale_init_value": 0.5}),
    "vit-b16": partial(pretrained, "google/vit-base-patch16-224"),
    "minilm": partial(minilm, "model.onnx"),
    "minilm-int8": partial(minilm, "model_quantized.onnx"),
    "distilgpt2": partial(language_model, "distilbert/distilgpt2"),
    "whisper-tiny": partial(whisper, "openai/whisper-tiny"),
    "smollm2": partial(language_model, SMOLLM2),
    "smollm2-int4": partial(int4, SMOLLM2),
}


def get(name: str) -> Path:
    """The model's file, which is made first if it is not in the cache."""
    folder = FOLDER / name
    if not folder.exists():
        unfinished = FOLDER / f"{name}.part"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        np.savez(unfinished / "inputs.npz", **MAKERS[name](unfinished))
        unfinished.rename(folder)
    return folder / "model.onnx"


if __name__ == "__main__":
    for wanted in sys.argv[1:] or MAKERS:
        print(get(wanted), flush=True)
