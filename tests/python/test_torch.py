# SPDX-License-Identifier: MIT
"""qrt.torch, against PyTorch's own layers."""

import copy
import math
import pickle

import pytest

import qrt
from qrt import _qrt

torch = pytest.importorskip("torch", reason="needs torch: make check TORCH=1")
nn = torch.nn

from qrt.torch import KANLayer, compare, convert  # noqa: E402
from torch_models import error, jobs  # noqa: E402


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def uploads(monkeypatch):
    """The shape of each array that is uploaded."""
    shapes, upload = [], _qrt.upload
    monkeypatch.setattr(_qrt, "upload", lambda a, *rest: shapes.append(a.shape) or upload(a, *rest))
    return shapes


def network():
    return nn.Sequential(
        nn.Conv2d(3, 4, 3),
        nn.ReLU(inplace=True),
        nn.ConvTranspose2d(4, 2, 2, 2),
        nn.Sequential(nn.Flatten(), nn.Linear(128, 9)),
        KANLayer(9, 5, 3),
    )


def images():
    return torch.randn(7, 3, 6, 6)


LAYERS = [
    lambda: nn.Linear(11, 5),
    lambda: nn.Linear(11, 5, bias=False),
    lambda: nn.LazyLinear(5),
    lambda: nn.utils.parametrizations.weight_norm(nn.Linear(11, 5)),
    lambda: nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 2), (1, 2), groups=2),
    lambda: nn.Conv2d(4, 6, 3, padding="valid", bias=False),
    lambda: nn.Conv2d(4, 6, (3, 4), padding="same", dilation=(2, 1)),
    lambda: nn.Conv2d(4, 6, 3, padding=(1, 2), padding_mode="reflect"),
    lambda: nn.Conv2d(4, 6, 2, padding="same", padding_mode="circular"),
    lambda: nn.Conv2d(4, 6, 3).to(memory_format=torch.channels_last),
    lambda: nn.ConvTranspose2d(4, 6, (3, 2), (2, 3), (1, 0), (1, 2), groups=2, dilation=(1, 2)),
    lambda: nn.Conv2d(4, 6, 3, (2,), (1,), (2,)),
    lambda: nn.ConvTranspose2d(4, 6, 3, (2,), (1,), (1,)),
    lambda: KANLayer(11, 5, [0.5, 1, 2]),
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("shape", [(4, 9, 11), (2, 4, 9, 11)])
@pytest.mark.parametrize("make", LAYERS)
def test_a_layer_uses_pytorch_to_train_and_the_device_to_evaluate(make, shape):
    layer, x = convert(make()), torch.randn(shape, requires_grad=True)
    before = jobs()
    want = layer(x)
    assert want.equal(type(layer).forward(layer, x)) and jobs() == before

    got = layer.eval()(x)
    assert jobs() == before + 1
    assert 0 < error(got, want) < 0.008
    with torch.inference_mode():
        assert layer(x).equal(got)

    sources, direction = [x, *layer.parameters()], torch.randn_like(want)
    torch.testing.assert_close(*(torch.autograd.grad(y, sources, direction) for y in (got, want)))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_the_result_has_the_type_of_the_input(dtype):
    model, x = convert(network()).to(dtype), images().to(dtype)
    assert error(model.eval()(x), model.train()(x)) < 0.02
    assert model.eval()(x[:0]).shape == (0, 5)


def test_float8_weights():
    layer, x = nn.Linear(4, 3).to(torch.float8_e4m3fn), torch.randn(2, 4)
    want = copy.deepcopy(layer).float()(x)
    convert(layer).eval()
    assert error(layer(x), want) < 0.008 and layer(x).equal(layer(x))


def test_a_gradient_under_autocast():
    model, x = nn.Sequential(nn.Conv1d(2, 2, 1), nn.Linear(4, 3)), torch.randn(2, 4)
    with torch.autocast("cpu"):
        want, got = model(x), convert(model, reach="layers").eval()(x)
    gradients = (torch.autograd.grad(y.sum(), list(model.parameters())) for y in (got, want))
    torch.testing.assert_close(*gradients)


def test_another_default_device():
    model, x = convert(network()).eval(), images()
    with torch.device("meta"):
        assert model(x).equal(model(x))
        assert all(t.is_meta for t in KANLayer(3, 2).state_dict().values())


def test_a_transposed_convolution_takes_an_output_size():
    layer, x = convert(nn.ConvTranspose2d(3, 2, 3, 2)), images()
    want = layer(x, output_size=[14, 13])
    assert error(layer.eval()(x, output_size=[14, 13]), want) < 0.008


def test_a_layer_that_is_used_twice_gets_its_gradient_once_from_each():
    layer, x = convert(nn.Linear(4, 4)), torch.randn(3, 4)
    want = torch.autograd.grad(layer(layer(x)).sum(), layer.weight)[0]
    assert error(torch.autograd.grad(layer.eval()(layer(x)).sum(), layer.weight)[0], want) < 0.01


def test_the_kan_layer_follows_its_formula():
    layer, x = KANLayer(3, 2, 4).double(), torch.randn(5, 3).double()
    assert layer.ks.tolist() == [1, 2, 3, 4]
    assert [name for name, _ in layer.named_parameters()] == ["phis", "ampls"]
    terms = torch.cos(layer.ks * x[:, None, :, None] + layer.phis) * layer.ampls
    torch.testing.assert_close(layer(x), terms.sum((2, 3)))


def step(layer):
    layer(torch.ones(200)).sum().backward()
    torch.optim.SGD(layer.parameters(), 1).step()


def fused_step_of_one_weight(layer):
    layer(torch.eye(200)[1])[0].backward()
    torch.optim.SGD([layer.weight], 50, fused=True).step()


@pytest.mark.parametrize(
    "change",
    [
        step,
        fused_step_of_one_weight,
        lambda layer: layer.load_state_dict(nn.Linear(200, 300).state_dict()),
        lambda layer: layer.weight.detach()[7, 9].add_(50),
        lambda layer: layer.weight.data.neg_(),
        lambda layer: layer.weight.data[123].add_(1),
        lambda layer: layer.weight.detach().numpy().fill(1),
        lambda layer: layer.bias.data[5].add_(50),
        lambda layer: setattr(layer.weight, "data", torch.ones(300, 200)),
        lambda layer: setattr(layer, "weight", nn.Parameter(torch.ones(300, 200))),
        lambda layer: convert(layer).weight.data[0, 1].add_(50),
    ],
)
def test_weights_are_uploaded_once_and_again_when_they_change(uploads, change):
    layer, x = convert(nn.Linear(200, 300)).eval(), torch.randn(4, 200)
    old = layer(x)
    assert layer(x).equal(old) and uploads == [(300, 200), (300,)]

    change(layer)
    want = nn.Linear.forward(layer, x)
    assert error(layer(x), want) < 0.008 < error(old, want)
    uploads.clear()
    layer(x)
    assert not uploads


def test_weights_follow_the_device(uploads):
    layer = KANLayer(3, 2).eval()
    for device in ("emu", "emu", "emu-noflags"):
        with qrt.config(device=device):
            layer(torch.ones(3))
    assert len(uploads) == 6


def test_weights_that_were_made_for_inference_only():
    with torch.inference_mode():
        layer = convert(nn.Linear(2, 1, bias=False)).eval()
        for value in (1, 2):
            layer.weight.fill_(value)
            assert layer(torch.ones(2)).item() == 2 * value


def test_a_converted_model_is_still_the_same_model():
    model, x = network().eval(), images()
    parameters, keys, seen = list(model.parameters()), list(model.state_dict()), []
    hook = model[0].register_forward_hook(lambda *_: seen.append(jobs()))
    assert convert(model) is model
    before, want = jobs(), model(x)
    assert seen == [before + 1] and list(model.state_dict()) == keys
    assert all(a is b for a, b in zip(model.parameters(), parameters, strict=True))

    hook.remove()
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert twin(x).equal(want)
        nn.init.zeros_(twin[0].weight)
        assert not twin(x).equal(want) and model(x).equal(want)


def test_the_report_names_what_stays_on_the_host():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    model = network().append(Doubled(5, 5)).append(nn.Linear(5, 5, dtype=torch.complex64))
    report = convert(model, reach="layers").qrt_report
    assert report.device == ("0", "2", "3.1", "4")
    assert report.host == {
        "1": "ReLU is not a layer that qrt converts",
        "3.0": "Flatten is not a layer that qrt converts",
        "5": "Doubled has a forward of its own",
        "6": "Linear has weights of torch.complex64",
    }
    before = jobs()
    model[:6].eval()(images())
    assert jobs() == before + 4


def test_sparse_weights_stay_on_the_host():
    layer = nn.Linear(4, 3)
    layer.weight = nn.Parameter(layer.weight.detach().to_sparse())
    assert convert(layer).qrt_report.host == {"": "Linear has sparse weights"}


def test_a_transformer_does_not_slip_past_the_device():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True), 2)
    x, padding = torch.randn(2, 5, 8), torch.arange(5) > torch.tensor([[2], [4]])
    want = model(x, src_key_padding_mask=padding)
    report = convert(model, reach="layers").qrt_report
    before = jobs()
    with torch.no_grad():
        assert error(model.eval()(x, src_key_padding_mask=padding), want) < 0.008
    assert jobs() - before == len(report.device) == 4
    assert "never called" in report.host["layers.0.self_attn.out_proj"]


def test_compare_gives_the_errors_that_a_run_shows():
    model, x = network(), images()
    errors = compare(model, x)
    assert model.training and not hasattr(model, "qrt_report")
    assert list(errors) == ["0", "2", "3.1", "4"]

    hidden, want = model[:2](x), model[:3](x)
    convert(model).eval()
    assert errors["2"].alone == pytest.approx(error(model[2](hidden), want), 1e-4)
    assert errors["2"].largest == pytest.approx((model[2](hidden) - want).abs().max().item())
    assert errors["2"].accumulated == pytest.approx(error(model[:3](x), want), 1e-4)
    assert errors["0"].alone == errors["0"].accumulated
    assert compare(model, (x,)) == compare(model, {"input": x.double()}) == errors
    assert f"{errors['3.1'].alone:.3%}" in str(errors).splitlines()[3]


def test_compare_with_a_subclass_that_changes_nested_inputs():
    class Doubled(KANLayer):
        def forward(self, batch):
            return super().forward(batch["x"][0].mul_(2))

    layer, x = KANLayer(4, 3), torch.randn(5, 4)
    twin, kept = Doubled(4, 3), x.clone()
    twin.load_state_dict(layer.state_dict())
    assert compare(twin, ({"x": [x]},)) == compare(layer, 2 * kept)
    assert x.equal(kept)


def test_compare_follows_the_settings():
    model, x = nn.Sequential(nn.Linear(64, 64), KANLayer(64, 64)), torch.randn(32, 64)
    precise = compare(model, x)
    with qrt.config(rounding="stepwise"):
        assert compare(model, x)["1"].alone > 2 * precise["1"].alone
    with qrt.config(analog={"dac_bits": 4}):
        assert compare(model, x)["0"].alone > 10 * precise["0"].alone


def test_compare_when_the_device_changes_the_models_path():
    class Forked(nn.Linear):
        def __call__(self, x):
            return self.forward(x) if self.forward(x).item() == 1 else None

    layer = Forked(1, 1, bias=False)
    nn.init.ones_(layer.weight)
    errors = compare(layer, torch.tensor([1.001]))[""]
    assert errors.alone == pytest.approx(0.001, 0.01) and math.isnan(errors.accumulated)


@pytest.mark.filterwarnings("ignore:.*jit.trace")
@pytest.mark.parametrize(
    ("call", "kind", "text"),
    [
        (lambda layer: convert(layer.weight), TypeError, "must be a torch.nn.Module"),
        (lambda layer: convert(layer, -1), ValueError, "device_id is -1"),
        (lambda layer: layer(torch.ones(3, dtype=torch.int32)), TypeError, "input .* torch.int32"),
        (lambda layer: layer(torch.ones(3, device="meta")), ValueError, "input is on .* meta"),
        (lambda layer: layer(torch.ones(4)), ValueError, r"\(4,\) and weights \(2, 3\)"),
        (lambda layer: torch.jit.trace(layer, torch.ones(3)), RuntimeError, "a trace cannot"),
        (lambda _: KANLayer(3, 2, 0), ValueError, "got 3, 2 and 0"),
        (lambda _: KANLayer(3, 2, 2.5), TypeError, "integer"),
        (lambda _: KANLayer(3, 2)(torch.ones(4)), ValueError, r"\(4,\), but must be \(..., 3\)"),
    ],
)
def test_mistakes_are_named(call, kind, text):
    with pytest.raises(kind, match=text):
        call(convert(nn.Linear(3, 2)).eval())
