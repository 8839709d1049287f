# SPDX-License-Identifier: MIT
"""torch.compile(model, backend="qrt"), against the model as PyTorch runs it."""

import copy
import gc
import itertools
import logging
import weakref
from unittest import mock

import pages
import pytest

import qrt
from qrt import _qrt

torch = pytest.importorskip("torch", reason="needs torch: make check TORCH=1")
nn, F = torch.nn, torch.nn.functional

from qrt.torch import convert, set_analog  # noqa: E402
from torch_models import FAMILIES, Function, error, jobs  # noqa: E402


@pytest.fixture(autouse=True)
def fresh(caplog):
    torch.manual_seed(0)
    torch.compiler.reset()
    caplog.set_level(logging.INFO, "qrt.torch")
    with torch.no_grad():
        yield


@pytest.fixture
def loads(monkeypatch):
    """How many weights each model is loaded with."""
    counts, load = [], _qrt.model_load_bound
    monkeypatch.setattr(_qrt, "model_load_bound", lambda f, w: counts.append(len(w)) or load(f, w))
    return counts


def compiled(model, **options):
    return torch.compile(model, backend="qrt", fullgraph=True, **options)


def check(run, model, *inputs):
    """Within bfloat16's error, and not within float32's: the device did the products."""
    before, got = jobs(), run(*inputs)
    assert 1e-5 < error(got, model(*inputs)) < 0.02 and jobs() > before


def logged(caplog, verb):
    return [m.split()[2].rstrip(":") for m in caplog.messages if m.startswith(f"qrt {verb} ")]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_whole_model_is_one_group(family, caplog):
    make, sample = FAMILIES[family]
    model = make().eval()
    check(compiled(model), model, sample(9))
    assert len(logged(caplog, "takes")) == 1 and not logged(caplog, "leaves")


def test_pytorchs_fused_transformer_layers_are_written_out(caplog):
    class Both(nn.Module):
        def __init__(self):
            super().__init__()
            options = {"activation": "gelu", "batch_first": True, "norm_first": True}
            self.layer = nn.TransformerEncoderLayer(8, 2, 8, **options)

        def forward(self, x, padding):
            x = self.layer(x, src_key_padding_mask=padding)
            later = torch.ones(5, 5).triu(1).bool()
            return torch.cat(self.layer.self_attn(x, x, x, attn_mask=later), -1)

    model = Both().eval()
    check(compiled(model), model, torch.randn(2, 5, 8), torch.arange(5) > torch.tensor([[1], [3]]))
    assert len(logged(caplog, "takes")) == 1


def test_new_shapes_share_one_graph(caplog):
    make, sample = FAMILIES["gpt"]
    model = make().eval()
    run = compiled(model)
    for length in (9, 5, 17, 2, 9):
        check(run, model, sample(length))
    assert len(logged(caplog, "takes")) == 2 and not logged(caplog, "leaves")


def test_changed_weights_and_another_instance(loads):
    def make():
        return nn.Sequential(nn.Linear(100, 64), nn.BatchNorm1d(64)).eval()

    def fused_step():
        model[0].weight.grad = torch.zeros(64, 100)
        model[0].weight.grad[3, 7] = 1
        torch.optim.SGD([model[0].weight], 50, fused=True).step()

    model, other, x = make(), make(), torch.randn(4, 100)
    run, run_other = compiled(model), compiled(other)
    check(run, model, x)
    for change in (
        lambda: model[0].weight[7, 9].add_(50),
        lambda: model[0].weight.data.neg_(),
        lambda: model[0].bias.data[5].add_(50),
        lambda: model[1].running_mean.add_(3),
        lambda: model.load_state_dict(make().state_dict()),
        lambda: setattr(model[0], "weight", nn.Parameter(torch.randn(64, 100))),
        fused_step,
    ):
        check(run_other, other, x)
        loads.clear()
        change()
        for _ in range(2):
            check(run, model, x)
            check(run_other, other, x)
        assert loads == [6]

    with qrt.config(device="emu-noflags"):
        check(run, model, x)
    weight = weakref.ref(other[0].weight)
    del other, run_other
    gc.collect()
    assert weight() is None


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("inference", [False, True])
def test_a_write_to_any_of_many_weights_is_noticed(loads, threads, inference):
    with torch.inference_mode(inference), torch.no_grad(), qrt.config(threads=threads):
        model, x = nn.Sequential(*(nn.Linear(3, 3) for _ in range(19))), torch.randn(2, 3)
        run = compiled(model)
        run(x)
        for weight in model.parameters():
            loads.clear()
            weight.detach().numpy().flat[-1] += 1
            assert run(x).equal(run(x)) and loads == [38]


def test_two_changes_of_sign_do_not_cancel(loads):
    model, x = nn.Sequential(*(nn.Linear(4, 4) for _ in range(17))), torch.randn(2, 4)
    run = compiled(model)
    run(x)
    for first, second in itertools.combinations(model, 2):
        loads.clear()
        first.bias.data[-1] *= -1
        second.bias.data[-1] *= -1
        run(x)
        assert loads == [34]


@pytest.mark.parametrize("inference", [False, True])
def test_new_memory_makes_an_unseen_write_count(inference):
    with torch.inference_mode(inference), torch.no_grad():
        model, x = nn.Linear(256, 256), torch.randn(2, 256)
        run = compiled(model)
        run(x)
        model.weight.data[3, 5] += 100
        model.weight.data = model.weight.data.clone()
        check(run, model, x)


def test_a_weight_whose_memory_was_freed_is_refused():
    model, x = nn.Linear(8, 8), torch.randn(5, 8)
    run = compiled(model)
    run(x)
    model.weight.untyped_storage().resize_(0)
    with pytest.raises(TypeError, match="no memory behind it"):
        run(x)


def test_what_libqrt_lacks_stays_in_pytorch(caplog):
    def function(x, first, second):
        hidden = (x @ first).T
        # The view needs the strides that PyTorch would have given.
        middle = torch.fft.fft(hidden).real * hidden.atan().T.view(-1).sum()
        return (middle.T.double() @ second.double()).float() @ second

    model = Function(function, (8, 6), (6, 6))
    check(compiled(model), model, torch.randn(5, 8))
    assert len(logged(caplog, "takes")) == 2
    assert {"aten.atan.default", "aten.matmul.default"} < set(logged(caplog, "leaves"))


def test_an_option_that_is_lost_in_onnx_stays_in_pytorch():
    def function(x, weight):
        y = x @ weight
        sums = F.avg_pool2d(y, 2, divisor_override=1)
        return sums, F.scaled_dot_product_attention(y, y, y, scale=0.0)

    model, x = Function(function, (8, 8)), torch.randn(1, 2, 6, 8)
    for got, want in zip(compiled(model)(x), model(x), strict=True):
        assert 0 < error(got, want) < 0.02


def test_compiling_does_not_change_the_noise():
    run, x, results = compiled(nn.Linear(8, 8)), torch.randn(5, 8), []
    for _ in range(2):
        with qrt.config(device="emu", analog={"sum_noise": 0.1}):
            results.append(run(x))
    assert results[0].equal(results[1]) and error(results[0], run(x)) > 0.05


def test_a_graph_that_writes_to_a_buffer_and_to_its_input(loads):
    class Running(nn.Linear):
        def __init__(self):
            super().__init__(8, 8)
            self.total = nn.Buffer(torch.zeros(8))

        def forward(self, x):
            before = self.total + 1
            self.total.add_(super().forward(x.mul_(2)).sum(0))
            return self.total * before

    model, x = Running(), torch.randn(3, 8)
    twin, y = copy.deepcopy(model), x.clone()
    run = compiled(model)
    for _ in range(3):
        assert 0 < error(run(x), twin(y)) < 0.02 and x.equal(y)
    assert [count for count in loads if count] == [2]


@pytest.mark.parametrize("kind", [nn.BatchNorm1d, nn.InstanceNorm1d])
def test_a_norm_follows_the_mode_and_updates_its_statistics_once(kind):
    model = nn.Sequential(nn.Linear(8, 8), kind(4, track_running_stats=True), nn.Linear(8, 8))
    twin, run, x = copy.deepcopy(model), compiled(model), torch.randn(5, 4, 8) * 3
    for training, gradients in (False, False), (True, False), (True, True), (False, False):
        model.train(training), twin.train(training)
        with torch.set_grad_enabled(gradients):
            got, want = run(x), twin(x)
        if gradients:
            got.backward(x), want.backward(x)
        assert error(got, want) < 0.02
        torch.testing.assert_close(model.state_dict(), twin.state_dict(), atol=0.01, rtol=0)


def test_outputs_share_memory_as_pytorchs_do():
    def function(x, weight):
        y = x @ weight
        return y, y.T[1:], x[0]

    x = torch.randn(5, 8)
    y, part, row = compiled(Function(function, (8, 3)))(x)
    part.zero_(), row.zero_()
    assert y[:, 0].all() and not y[:, 1:].any() and not x[0].any()


def test_gradients_are_those_of_pytorch():
    def function(x, weight):
        with torch.no_grad():
            scale = weight.sum()
        return F.linear(x, weight).tanh() * scale, scale

    model, x = Function(function, (3, 8)), torch.randn(5, 8)
    with torch.enable_grad():
        (got, scale), (want, _) = compiled(model)(x.requires_grad_()), model(x)
        assert 0 < error(got, want) < 0.02 and not scale.requires_grad
        sources = [x, *model.parameters()]
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), sources) for y in (got, want)))


def test_training_with_dropout_stays_in_pytorch(caplog):
    model, x, results = nn.Sequential(nn.Linear(8, 8), nn.Dropout()), torch.randn(5, 8), []
    for run in (compiled(model), model):
        torch.manual_seed(1)
        with torch.enable_grad():
            results.append(torch.autograd.grad(run(x).sum(), model.parameters()))
    torch.testing.assert_close(*results)
    assert "leaves a whole graph" in caplog.text


def test_a_converted_model_keeps_its_own_ops():
    model, x = convert(nn.Sequential(nn.Linear(8, 8), nn.ReLU())).eval(), torch.randn(5, 8)
    assert compiled(model)(x).equal(model(x)) and model.qrt_report.multiply_adds == 2 * 5 * 64


def test_only_a_converted_model_takes_analog_settings_for_a_layer():
    model, x = nn.Sequential(nn.Linear(8, 8)).eval(), torch.randn(5, 8)
    with pytest.raises(ValueError, match="convert first"):
        set_analog(compiled(model), None)
    run = compiled(convert(model))
    digital = run(x)
    with qrt.config(device="emu", analog={"dac_bits": 8}):
        set_analog(run, {"dac_bits": 2})
        assert run(x).equal(model(x)) and error(run(x), digital) > 0.1
        set_analog(run, None)
        assert run(x).equal(digital)


def test_the_example_in_the_docs(capsys):
    (block,) = (block for block in pages.read("docs/torch.md") if block.file_name == "compiled.py")
    before = jobs()
    exec(block.text, {})
    assert capsys.readouterr().out == "torch.Size([5, 4])\n" and jobs() > before


def test_a_device_that_fails_is_an_error(monkeypatch):
    monkeypatch.setattr(_qrt, "multiply", mock.Mock(side_effect=RuntimeError("the card is gone")))
    with pytest.raises(Exception, match="the card is gone"):
        compiled(nn.Linear(2, 2))(torch.ones(2))
