# SPDX-License-Identifier: MIT
"""Training, calibrating and comparing PyTorch models under the analog model."""

import copy
import pickle
import warnings
import xml.etree.ElementTree as ElementTree

import pytest

import qrt

torch = pytest.importorskip("torch", reason="needs torch: make check TORCH=1")
nn = torch.nn

from qrt.torch import KANLayer, calibrate, compare, convert, set_analog  # noqa: E402
from torch_models import error  # noqa: E402

COARSE = {"dac_bits": 3}
TILED = {"dac_bits": 5, "tile": 32, "sum_adc_bits": 5}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def under(analog, model, x):
    with qrt.config(analog=analog), torch.no_grad():
        return model(x)


def two_layers():
    return nn.Sequential(nn.Linear(64, 48), nn.Tanh(), nn.Linear(48, 40)).eval()


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Linear(9, 5), (4, 9)),
        (lambda: nn.Conv2d(2, 3, 3), (2, 2, 6, 6)),
        (lambda: KANLayer(9, 5, 3), (4, 9)),
    ],
)
def test_training_sees_the_device_and_gets_pytorchs_gradient(make, shape):
    plain, x = make(), torch.randn(shape, requires_grad=True)
    layer = convert(copy.deepcopy(plain), train_on_device=True)
    with qrt.config(analog=COARSE), warnings.catch_warnings(action="error"):
        got = layer(x)
    want = plain(x)
    assert error(got, want) > 0.05
    assert got.equal(under(COARSE, convert(copy.deepcopy(plain)).eval(), x))
    gradient = torch.randn_like(want)
    torch.testing.assert_close(
        torch.autograd.grad(got, [x, *layer.parameters()], gradient),
        torch.autograd.grad(want, [x, *plain.parameters()], gradient),
    )


def test_training_on_the_device_learns_to_undo_drift():
    """Each step must upload new weights, and the loss must see what the device made of them."""
    x, drift = torch.randn(64, 8), {"drift": 0.5, "drift_time": 4}
    layer = convert(nn.Linear(8, 8, bias=False), train_on_device=True)
    optimizer = torch.optim.SGD(layer.parameters(), 2)
    with qrt.config(analog=drift):
        for _ in range(60):
            optimizer.zero_grad()
            nn.functional.mse_loss(layer(x), x).backward()
            optimizer.step()
    assert error(layer.weight, 2 * torch.eye(8)) < 0.02


def test_training_on_the_host_under_a_model_warns_once():
    model, x = convert(two_layers()).train(), torch.randn(3, 64)
    with warnings.catch_warnings(record=True, action="always") as caught:
        want = model(x)
        under(COARSE, model.eval(), x)
        assert not caught
        assert all(under(COARSE, model.train(), x).equal(want) for _ in range(2))
    assert len(caught) == 1 and "train_on_device=True" in str(caught[0].message)


def test_each_layer_can_have_settings_of_its_own():
    model, x = convert(two_layers()), torch.randn(5, 64)
    coarse, digital = under(COARSE, model, x), under(None, model, x)
    want = under({"dac_bits": 6, "tile": 7}, model[1:], under(None, model[0], x))
    set_analog(model[0], None)
    set_analog(model[2], {"dac_bits": 6, "tile": 7})
    for twin in model, convert(copy.deepcopy(model)), pickle.loads(pickle.dumps(model)):
        assert under(COARSE, twin, x).equal(want)
    assert under(COARSE, torch.compile(model, backend="eager", fullgraph=True), x).equal(want)
    assert under(None, model, x).equal(digital)
    with qrt.config(analog=COARSE):
        table = compare(model, x)
    assert table["0"].alone < 0.01 < table["2"].alone < 0.05

    set_analog(model, {"dac_bits": None})
    assert error(under(COARSE, model, x), digital) < 0.01
    set_analog(model, {})
    assert under(COARSE, model, x).equal(coarse)


def test_layers_with_settings_have_fresh_noise_that_can_be_repeated():
    layer, x = nn.Linear(16, 300), torch.randn(4, 16)
    layers = [convert(copy.deepcopy(layer)).eval() for _ in range(3)]
    for amended in layers[1:]:
        set_analog(amended, {"seed": 0})

    def run():
        with qrt.config(analog={"sum_noise": 0.1}), torch.no_grad():
            return torch.stack([(each(x) - layer(x)).flatten() for each in layers * 2])

    noise = run()
    assert noise.equal(run())
    assert (noise.corrcoef() - torch.eye(6)).abs().max() < 0.15


def test_bad_settings_change_nothing():
    model, x = convert(two_layers()), torch.randn(5, 64)
    want = under(COARSE, model, x)
    for call, kind, text in [
        (lambda: set_analog(model, {"bits": 3}), ValueError, "has no key 'bits'"),
        (lambda: set_analog(model, 8), TypeError, "a dict or None"),
        (lambda: set_analog(model[1], {}), ValueError, "Tanh has no layer"),
        (lambda: calibrate(two_layers(), [x]), ValueError, "convert first"),
        (lambda: calibrate(model, []), ValueError, "batches is empty"),
        (lambda: calibrate(model, [x, x[:, :3]]), (ValueError, RuntimeError), "3"),
    ]:
        with pytest.raises(kind, match=text):
            call()
        assert under(COARSE, model, x).equal(want)


def test_calibration_lowers_the_error_on_other_data():
    model, (*batches, x) = two_layers(), torch.randn(4, 100, 64)
    want = model(x)
    before = error(under(TILED, convert(model), x), want)
    model[2].train()
    with qrt.config(analog=TILED):
        ranges = calibrate(model, iter(batches))
        assert calibrate(model, [2 * b for b in batches]) != ranges == calibrate(model, batches)
    assert [layer.training for layer in model] == [False, False, True]
    assert 2 < ranges["0"]["input_range"] < 3.5 and 0.7 < ranges["2"]["input_range"] <= 1
    got = under(TILED, model.eval(), x)
    assert error(got, want) < 0.8 * before
    assert under(TILED, model, torch.cat([x, 100 * x]))[:100].equal(got)

    # Ranges that belong to another kind of scale are not used.
    by_rows = under(TILED | {"scaling": "row"}, model, x)
    for name, found in ranges.items():
        set_analog(model.get_submodule(name), found)
    assert under(TILED, model, x).equal(got)
    set_analog(model, {})
    assert under(TILED | {"scaling": "row"}, model, x).equal(by_rows)


def test_calibration_leaves_products_of_two_results_alone():
    class Scores(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.eye(8) * 50)

        def forward(self, x):
            y = x @ self.weight
            return y @ y.T

    model, x = Scores().eval(), torch.rand(30, 8)
    want = model(x)
    assert calibrate(convert(model), x) == {"": {"input_range": 1}}
    assert error(under({"dac_bits": 10}, model, x), want) < 0.01


def test_a_comparison_draws_its_table_with_names_as_text(tmp_path):
    model = nn.Sequential()
    model.add_module("<a>&$x_$", nn.Linear(4, 4))
    model.add_module("b\0", nn.Linear(4, 4))
    with qrt.config(analog=COARSE):
        table = compare(model, torch.randn(3, 4))
    table.draw(tmp_path / "chart.svg")
    texts = {text.text for text in ElementTree.parse(tmp_path / "chart.svg").iterfind(".//{*}text")}
    assert texts > {"<a>&$x_$", r"'b\x00'", "alone", "accumulated"}
    with pytest.raises(ValueError, match="doc"):
        table.draw(tmp_path / "chart.doc")
    assert len(list(tmp_path.iterdir())) == 1
