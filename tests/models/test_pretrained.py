# SPDX-License-Identifier: MIT
"""Real models with their pretrained weights, from the model hub. docs/torch.md has the figures."""

import contextlib
import copy
import runpy

import numpy as np
import pytest
import skimage.data
import torch
import transformers
from PIL import Image
from sklearn.datasets import load_sample_images

import qrt
from qrt import _qrt
from qrt.torch import convert
from support import ROOT

RESNET = runpy.run_path(str(ROOT / "libqrt/examples/resnet18.py"))
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
#: The photographs of scenes and things that come inside scikit-image's wheel.
PHOTOS = ("astronaut", "camera", "chelsea", "clock", "coffee", "coins", "rocket")
#: Two logits this close are a tie, which any rounding to bfloat16 may break either way.
TIE = 0.1


@pytest.fixture(autouse=True, params=["precise", "stepwise"])
def rounding(request):
    with qrt.config(rounding=request.param), torch.no_grad():
        yield request.param


def test_resnet18_gives_float32s_top_class(rounding):
    photos = [getattr(skimage.data, name)() for name in PHOTOS]
    photos += [skimage.data.stereo_motorcycle()[0], *load_sample_images().images]
    x = torch.cat([RESNET["prepare"](Image.fromarray(photo)) for photo in photos])
    model, names = RESNET["load"](RESNET["WEIGHTS"])
    want = model(x)
    assert "cat" in names[str(want[PHOTOS.index("chelsea")].argmax().item())]
    tied = want.topk(2).values.diff()[:, 0] > -TIE
    assert tied.nonzero().tolist() == [[PHOTOS.index("coins")]]

    results = {
        "qrt.ai": torch.tensor(RESNET["upload"](model)(RESNET["bf16"](x)).astype(np.float32)),
        "qrt.torch": convert(copy.deepcopy(model))(x),
    }
    for way, got in results.items():
        # How far float32 ranks our choice below its own.
        behind = want.amax(1) - want.take_along_dim(got.argmax(1, keepdim=True), 1)[:, 0]
        print(
            f"\nResNet-18, {way}, {rounding}: the same top class for {(behind == 0).sum()} "
            f"of {len(x)}; the logits' relative RMS error is {got.dist(want) / want.norm():.2%}"
        )
        assert (behind[~tied] == 0).all() and (behind < TIE).all()
        assert got.dist(want) < 0.01 * want.norm()


def test_minilm_gives_float32s_embeddings(rounding):
    with contextlib.redirect_stdout(None):
        import this

    sentences = "".join(this.d.get(c, c) for c in this.s).splitlines()[2:]
    sentences.append(" ".join(sentences))
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    tokens = tokenizer(sentences, padding=True, return_tensors="pt")
    model = transformers.AutoModel.from_pretrained(MINILM).eval()

    def embed():
        return (model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]).sum(1)

    want, before = embed(), _qrt.counters(0)["jobs"]
    layers = len(convert(model).qrt_report.device)
    similarity = torch.cosine_similarity(embed().double(), want.double())
    print(
        f"\nMiniLM, {rounding}: {layers} layers on the device; the least cosine similarity "
        f"of {len(sentences)} texts is {similarity.min():.6f}"
    )
    assert _qrt.counters(0)["jobs"] >= before + layers > before
    assert similarity.min() > 0.999
