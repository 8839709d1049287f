# SPDX-License-Identifier: MIT
"""Five models from the hub, as a user of PyTorch meets them. docs/torch.md has the figures."""

import runpy
from pathlib import Path

import pytest
import torch
import transformers

from qrt.torch import convert
from torch_models import error, jobs, multiply_adds

ZOO = runpy.run_path(str(Path(__file__).with_name("zoo.py")))
TEXT = " ".join(ZOO["SENTENCES"])


def tokens(name):
    return dict(transformers.AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt"))


def prompt(name):
    return tokens(name) | {"use_cache": False}


def sound(name):
    processor = transformers.AutoProcessor.from_pretrained(name)
    tone = torch.sin(600 * (torch.arange(80000) / 16000) ** 2).numpy()
    return {
        "input_features": processor(tone, sampling_rate=16000, return_tensors="pt").input_features,
        "decoder_input_ids": tokens(name)["input_ids"],
        "use_cache": False,
    }


def photo(name):
    return {"pixel_values": ZOO["photos"]("chelsea")}


MODELS = {
    "sentence-transformers/all-MiniLM-L6-v2": ("AutoModel", tokens),
    "distilbert/distilgpt2": ("AutoModelForCausalLM", prompt),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ("AutoModelForCausalLM", prompt),
    "openai/whisper-tiny": ("AutoModelForSpeechSeq2Seq", sound),
    "microsoft/resnet-50": ("AutoModelForImageClassification", photo),
}
#: Of the first output's relative RMS error, against float32.
BOUND = 0.03


@pytest.fixture(params=MODELS)
def case(request):
    """The model, its inputs, and its first output in float32."""
    kind, make_inputs = MODELS[request.param]
    model = getattr(transformers, kind).from_pretrained(request.param, dtype=torch.float32).eval()
    inputs = make_inputs(request.param)
    torch.compiler.reset()
    with torch.no_grad():
        yield model, inputs, model(**inputs)[0]


def test_convert_reaches_nearly_all_of_it_in_one_graph(case):
    model, inputs, want = case
    count = multiply_adds(lambda: model(**inputs))
    report = convert(model).qrt_report
    got = model(**inputs)[0]
    print(f"\n{model.name_or_path}: error {error(got, want):.2%}; {report}")
    assert error(got, want) < BOUND
    assert report.multiply_adds == count and report.device_share >= 0.98

    before = jobs()
    compiled = torch.compile(model, fullgraph=True, backend="eager")(**inputs)[0]
    assert error(compiled, want) < BOUND and jobs() > before
    assert report.device_share >= 0.98 and report.multiply_adds >= 2 * count
