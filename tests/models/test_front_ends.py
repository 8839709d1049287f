# SPDX-License-Identifier: MIT
"""Five models from the hub, as users of PyTorch and ONNX Runtime meet them."""

import logging
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from operator_runs import onnxruntime

import onnx_models
from qrt.onnxruntime import session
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


def test_the_backend_runs_it_as_one_model(case, caplog):
    model, inputs, want = case
    caplog.set_level(logging.INFO, "qrt.torch")
    before, got = jobs(), torch.compile(model, fullgraph=True, backend="qrt")(**inputs)[0]
    print(f"\n{model.name_or_path}: error {error(got, want):.2%}", *caplog.messages, sep="\n  ")
    assert error(got, want) < BOUND and jobs() > before
    assert sum(message.startswith("qrt takes") for message in caplog.messages) == 1


@pytest.mark.parametrize("name", ["minilm", "distilgpt2", "smollm2", "whisper-tiny", "resnet50"])
def test_the_provider_runs_it_with_no_help_from_the_cpu_provider(name):
    path, options = ZOO["get"](name), onnxruntime.SessionOptions()
    inputs = dict(np.load(path.with_name("inputs.npz")))
    want = onnxruntime.InferenceSession(path).run(None, inputs)[0]
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    found = onnx_models.error(session(path, options).run(None, inputs)[0], want)
    print(f"\n{name} through the provider: error {found:.2%}")
    assert 0 < found < BOUND
