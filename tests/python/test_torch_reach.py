# SPDX-License-Identifier: MIT
"""convert, on products that are written as functions. PyTorch gives the values and the counts."""

import copy
import gc
import inspect
import io
import weakref

import pytest

from support import ROOT

torch = pytest.importorskip("torch", reason="needs torch: make check TORCH=1")
nn, F = torch.nn, torch.nn.functional

from qrt.torch import KANLayer, convert  # noqa: E402
from torch_models import FAMILIES, Function, Gpt, error, jobs, multiply_adds  # noqa: E402

attention = F.scaled_dot_product_attention
#: The second query may see no key.
MASK = torch.tensor([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [1, 1, 1, 1, 1]]).bool()


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


#: A function, and the shapes of its input and its parameters.
PRODUCTS = [
    (F.linear, (2, 5, 7), (3, 7), (3,)),
    (F.linear, (5, 7), (3, 7), (5, 1)),
    (lambda x, w: F.linear(weight=w[1:], input=x, bias=None), (5, 7), (4, 7)),
    (lambda x, w: x @ w, (2, 5, 7), (7, 3)),
    (lambda x, w: x @ w.T, (7,), (3, 7)),
    (lambda x, w: w @ x, (2, 1, 7, 5), (3, 4, 7)),
    (lambda x, w: x.matmul(other=2 * w), (5, 7), (7, 3)),
    (torch.mm, (5, 7), (7, 3)),
    (torch.Tensor.bmm, (2, 5, 7), (2, 7, 3)),
    (lambda x, w, b: torch.addmm(b, x, w, beta=0.5, alpha=-2), (5, 7), (7, 3), (3,)),
    (lambda x, w: torch.baddbmm(torch.tensor(torch.nan), x, w, beta=0), (2, 5, 7), (2, 7, 3)),
    (lambda x, w: torch.einsum("bhqd, bhkd -> bhqk", x, w), (2, 3, 5, 7), (2, 3, 4, 7)),
    (lambda x, w: torch.einsum("...jk,ki", [x, w]), (2, 5, 7), (7, 3)),
    (lambda *t: torch.einsum("ab,bc,cd,de->ea", *t), (5, 7), (7, 3), (3, 4), (4, 2)),
    (attention, (2, 4, 3, 8), (2, 4, 5, 8), (2, 4, 5, 6)),
    (lambda *t: attention(*t, MASK, scale=0.2), (2, 3, 8), (2, 5, 8), (2, 5, 6)),
    (lambda *t: attention(*t), (2, 3, 8), (2, 5, 8), (2, 5, 6), (3, 5)),
    (lambda *t: attention(*t, is_causal=True, enable_gqa=True), (6, 3, 8), (2, 5, 8), (2, 5, 6)),
    (lambda *t: F.conv1d(*t, 2, 1, groups=2), (2, 4, 11), (6, 2, 3), (6,)),
    (lambda *t: F.conv1d(*t, padding="same", dilation=3), (4, 11), (6, 4, 2)),
    (lambda *t: F.conv_transpose1d(*t, 3, 1, 2), (2, 4, 11), (4, 3, 3), (3,)),
    (lambda *t: F.conv2d(*t, (2, 1), 1), (2, 4, 7, 9), (6, 4, 3, 2), (6,)),
    (lambda *t: F.conv_transpose2d(*t, stride=2), (2, 4, 9, 9), (4, 3, 3, 2)),
]


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("options", [{}, {"round_results": False}, {"reach": "layers"}], ids=str)
@pytest.mark.parametrize("case", PRODUCTS)
def test_a_product_is_reached_and_counted_however_it_is_written(case, options):
    function, shape, *shapes = case
    model, x = Function(function, *shapes).eval(), torch.randn(shape, requires_grad=True)
    want, count = model(x), multiply_adds(lambda: model(x))
    before, report = jobs(), convert(model, **options).qrt_report
    got = model(x)
    if "reach" in options:
        assert error(got, want) < 1e-6 and jobs() == before and report.device_share == 0
    else:
        assert 0 < error(got, want) < 0.01 and jobs() > before and report.device_share == 1
    assert report.multiply_adds == count

    sources, direction = [x, *model.parameters()], torch.randn_like(want)
    gradients = (torch.autograd.grad(y, sources, direction) for y in (got, want))
    for ours, theirs in zip(*gradients, strict=True):
        assert error(ours, theirs) < 0.02
    before = jobs()
    assert model.train()(x).equal(want) and jobs() == before


@pytest.mark.parametrize("case", [PRODUCTS[i] for i in (0, 3, 5, 9, 11, 18, 20, 21, 22)])
def test_results_can_stay_float32(case):
    function, shape, *shapes = case
    model, x = Function(function, *shapes).bfloat16().float().eval(), torch.randn(shape).bfloat16()
    want = model(x.float())
    assert error(convert(model, round_results=False)(x.float()), want) < 1e-6
    assert error(convert(model)(x.float()), want) > 5e-4


@pytest.mark.parametrize("family", FAMILIES)
def test_nearly_all_of_a_model_reaches_the_device(family):
    make, sample = FAMILIES[family]
    model, x = make().eval(), sample(9)
    want, count = model(x), multiply_adds(lambda: model(x))
    # A safetensors file may put its weights at any address.
    for p in model.parameters():
        data = bytearray(b"\0" + p.detach().numpy().tobytes())
        p.data = torch.frombuffer(data, dtype=p.dtype, offset=1).view(p.shape)

    report = convert(model).qrt_report
    with torch.inference_mode():
        assert error(model(x), want) < 0.01
    assert report.multiply_adds == count and report.device_share >= 0.98
    assert "Dropout" not in str(report)


def test_the_report_lists_what_the_host_multiplied():
    class Mixed(nn.Module):
        def __init__(self):
            super().__init__()
            self.gpt, self.rnn, self.volume = Gpt(), nn.LSTM(50, 5), nn.Conv3d(1, 2, 1)

        def forward(self, ids):
            return self.volume(self.rnn(self.gpt(ids))[0][None]).sum() + ids @ ids.T

    model = convert(Mixed()).eval()
    report = model.qrt_report
    assert report.device == ("gpt.head",) and {"gpt.qkv", "gpt.drop"} < set(report.host)
    assert str(report) == "1 layers will use the device; nothing has been multiplied yet"
    model(torch.ones(2, 3).long())
    device = 6 * 16 * (48 + 16 + 50 + 2 * 3)
    assert str(report).splitlines() == [
        f"63.3% of {device + 6 * 20 * 55 + 60 + 12} multiply-adds on the device",
        "  36.3% on the host in rnn: the device has no lstm",
        "   0.3% on the host in volume: the device has no conv3d",
        "   0.1% on the host in (model): it multiplies torch.int64",
    ]
    assert set(report.device) == {"gpt", "gpt.head", "gpt.qkv", "gpt.mlp"}
    assert "gpt.qkv" not in report.host and "gpt.drop" in report.host


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, w: torch.mm(x, w, out=torch.empty(4, 4)), "out="),
        (lambda x, w: x.to_sparse() @ w, "sparse"),
        (lambda x, w: x.cfloat() @ w.cfloat(), "complex64"),
        (lambda x, w: torch.vmap(lambda row: row @ w)(x), "transform"),
        (lambda x, w: torch.tensordot(x, w, 1), "no tensordot"),
        (lambda x, w: torch.einsum("ij,k->ijk", x, w[0]), "one term"),
        (lambda x, w: torch.rnn_tanh_cell(x, x, w, w), "no rnn_tanh_cell"),
    ],
)
def test_what_the_device_cannot_take_is_left_to_pytorch(function, reason):
    model, x = Function(function, (4, 4)).eval(), torch.randn(4, 4)
    with torch.no_grad():
        assert model(x).equal(convert(model)(x))
    assert reason in str(model.qrt_report) and model.qrt_report.device_share == 0


def test_a_layer_in_training_mode_stays_on_the_host_within_a_model_that_is_not():
    model, x = Function(lambda x: model.inner(x)), torch.randn(3, 4)
    model.inner = nn.Linear(4, 4)
    want = model(x)
    convert(model).eval().inner.train()
    assert model(x).equal(want)


def test_a_failure_leaves_pytorch_as_it_was():
    model, x = convert(Function(torch.matmul, (4, 4))).eval(), torch.randn(3, 3)
    with pytest.raises(ValueError, match=r"\(3, 3\)"):
        model(x)
    before = jobs()
    assert error(x @ x, (x.double() @ x.double()).float()) < 1e-6 and jobs() == before


def test_a_forward_keeps_its_signature_and_a_replaced_one_still_runs():
    model, x = Gpt(), torch.ones(1, 2).long()
    model.head.forward = lambda hidden: hidden @ hidden.mT
    convert(convert(model)).eval()
    assert list(inspect.signature(model.forward).parameters) == ["ids"]
    assert model(x).shape == (1, 2, 2) and "head" in model.qrt_report.device


def test_a_replaced_parameter_is_not_kept():
    layer = convert(nn.Linear(4, 4)).eval()
    with torch.no_grad():
        layer(torch.ones(4))
    memory = weakref.ref(layer.weight.untyped_storage())
    layer.weight = nn.Parameter(torch.ones(4, 4))
    assert memory() is None


def test_a_model_that_the_first_release_pickled():
    model, x, want = torch.load(ROOT / "tests/python/data/converted-0.1.0.pt", weights_only=False)
    before = jobs()
    assert error(model(x), want) < 0.008 and jobs() == before + 4
    assert model.qrt_report.device == ("0", "1", "2", "4") and list(model.qrt_report.host) == ["3"]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_converted_model_compiles_to_one_graph(family):
    make, sample = FAMILIES[family]
    model, x = convert(make()).eval(), sample(9)
    twin = copy.deepcopy(model)
    torch.compiler.reset()
    with torch.no_grad():
        got = torch.compile(twin, fullgraph=True, backend="eager")(x)
        assert got.equal(model(x))
    assert str(twin.qrt_report) == str(model.qrt_report)


def test_a_compiled_model_has_gradients_and_takes_any_length():
    model = nn.Sequential(Function(lambda x, w: x[..., :1] @ w[:1] @ w, (4, 4)), KANLayer(4, 3))
    convert(model).eval()
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend="aot_eager")
    for x in (torch.randn(5, 4), torch.randn(7, 4)):
        results = (run(x).sum() for run in (compiled, model))
        torch.testing.assert_close(*(torch.autograd.grad(y, model.parameters()) for y in results))


@pytest.mark.parametrize("rounds", [True, False])
def test_a_model_is_converted_and_then_exported(rounds):
    model, x = Gpt().eval(), torch.randint(50, (2, 5))
    program = torch.export.export(model, (x,))
    for exported in (program, program.module()):
        with pytest.raises(TypeError, match="convert the model first"):
            convert(exported)

    want, file = convert(model, round_results=rounds)(x), io.BytesIO()
    torch.export.save(torch.export.export(model, (x,)), file)
    del model
    gc.collect()
    before = jobs()
    assert torch.export.load(file).module()(x).equal(want) and jobs() == before + 5


@pytest.mark.filterwarnings("ignore:.*jit.script")
def test_torchscript_is_refused_in_either_order():
    with pytest.raises(TypeError, match="convert the model first"):
        convert(torch.jit.script(nn.Linear(2, 2)))
    with pytest.raises(RuntimeError, match="torch.export.export"):
        torch.jit.script(convert(nn.Sequential(nn.Linear(2, 2))))
