# SPDX-License-Identifier: MIT
"""From a labelled table to a classifier: labels, shuffling, scaling, length and the kernel."""

import collections
import pickle
import runpy

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from qdp_support import assert_states, formula, gather, loader

from qrt.qdp import QdpEngine, QdpError, _training, fidelity_kernel
from support import ROOT

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 53
X = np.random.default_rng(1).normal([1e6, 0, 5], [1, 30, 0], (ROWS, 3))
FRAME = pd.DataFrame(X, columns=list("abc")).assign(k=np.arange(ROWS))


@pytest.fixture(params=["csv", "parquet", "feather", "npz", "frame"])
def labelled(request, tmp_path):
    """A loader, in batches of 5, whose row r has the label r."""
    path, rows = tmp_path / f"x.{request.param}", loader(3, 5, "angle").label("k")
    if request.param == "frame":
        return rows.source_arrow(FRAME)
    if request.param == "npz":
        np.savez(path, x=X, k=FRAME.k)
    else:
        getattr(FRAME, f"to_{request.param}")(path)
    return rows.source_file(path)


def order(batches, x=X):
    """The labels, once it is checked that each is beside its own state."""
    states, labels = map(gather, zip(*batches, strict=True))
    assert_states(states, formula(x[labels], 3, "angle"), 1e-5)
    return labels.tolist()


def test_labels_stay_with_their_rows(labelled):
    assert order(labelled) == list(range(ROWS))
    assert order(labelled.batches(7, 5).shard(1, 3)) == [*range(5, 10), *range(20, 25)]


def test_a_shuffle_depends_on_the_seed_alone(labelled, monkeypatch):
    monkeypatch.setattr(_training, "_RUN_BYTES", 300)
    first = order(labelled.shuffle(0))
    assert first != sorted(first) == list(range(ROWS))
    assert [len(labels) for _, labels in labelled] == [5] * 10 + [3]
    assert order(pickle.loads(pickle.dumps(labelled)).batches(None, 11)) == first
    assert order(labelled.shard(1, 2)) == [r for i, r in enumerate(first) if i // 5 % 2]
    assert order(labelled.shard(0, 1).shuffle(1)) != first


def test_every_order_is_as_likely_across_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(_training, "_RUN_BYTES", 16)
    orders = collections.Counter(
        tuple(np.concatenate(list(_training._shuffled(iter([np.arange(4)]), seed))))
        for seed in range(720)
    )
    # Chi-squared with 23 degrees of freedom passes 50 once in a thousand.
    assert len(orders) == 24 and sum((n - 30) ** 2 / 30 for n in orders.values()) < 50


def test_labels_of_text(tmp_path):
    (tmp_path / "x.csv").write_text("3,4,né\n0,1,NA\n1,0,né\n", "utf-8")
    ((states, labels),) = loader(1).source_file(tmp_path / "x.csv").label(2).shuffle(3)
    got = sorted(zip(states.value.real[:, 0].round(3), labels, strict=True))
    assert got == [(0, "NA"), (np.float32(0.6), "né"), (1, "né")]


@pytest.mark.parametrize("kind", ["standard", "minmax"])
def test_scaling_is_fitted_on_one_source_and_used_on_another(labelled, kind):
    offset, scale = (X.mean(0), X.std(0)) if kind == "standard" else (X.min(0), np.ptp(X, 0))
    scale[2] = 1  # this column is constant
    assert order(labelled.scale(kind), (X - offset) / scale) == list(range(ROWS))
    fitted = pickle.loads(pickle.dumps(labelled.scaling()))
    other = loader(3, 4, "angle").source_arrow(FRAME[:9]).label("k").scale(fitted)
    assert order(other, (X - offset) / scale) == list(range(9))


def test_length_counts_batches(labelled):
    for total, shard in (None, (0, 1)), (None, (2, 4)), (7, (1, 2)), (99, (19, 20)):
        labelled.batches(total, 5).shard(*shard)
        assert len(labelled) == sum(1 for _ in labelled) and labelled
    assert (len(loader(1)), len(loader(1).batches(7).shard(0, 2))) == (100, 4)


def test_asking_the_length_uses_up_no_reader():
    rows = loader(2).source_arrow(pa.table(FRAME).to_reader())
    with pytest.raises(TypeError, match="does not tell its length"):
        len(rows)
    assert len(gather(list(rows))) == ROWS


def test_torch_gets_labels_too(labelled, torch, tmp_path):
    dataset = labelled.shuffle(4).as_torch_dataset()
    assert order(torch.utils.data.DataLoader(dataset, batch_size=None)) == order(labelled)
    torch.save((torch.from_numpy(X), torch.arange(ROWS)), tmp_path / "x.pt")
    pair = loader(3, 5, "angle").source_file(tmp_path / "x.pt").label(1).backend("pytorch")
    assert order(pair) == list(range(ROWS)) and next(iter(pair))[1].dtype == torch.int64


def test_mistakes_are_named(tmp_path):
    def table(frame=FRAME):
        return loader(2, 5).source_arrow(frame)

    np.savez(tmp_path / "x.npz", x=X, k=np.arange(3))
    fitted, zeros = table().label("k").scale("minmax").scaling(), FRAME.mul(FRAME.k != 31, axis=0)
    for rows, message in [
        (table().label("z"), "no column is called 'z'.* 'k'"),
        (table().label("k").columns(["a", "k"]), "both the label and a feature"),
        (table(FRAME.replace({"k": {7: None}})).label("k"), "row 7 has no label"),
        (table(zeros).shuffle(0), "the DataFrame: row 31 has zero norm"),
        (table().columns(list("cba")).scale(fitted), "fitted on 'a', 'b', 'c'"),
        (table(FRAME.replace({"k": {9: np.inf}})).scale("standard"), "row 9 has NaN or inf"),
        (table(pa.table(FRAME).to_reader()).scale("minmax"), "one pass"),
        (loader(2).source_file(tmp_path / "x.npz").label("k"), "53 rows have 3 labels"),
        (loader(2).label("k"), "no labels"),
    ]:
        with pytest.raises(QdpError, match=message):
            list(rows)
    with pytest.raises(QdpError, match="standard, minmax"):
        table().scale("robust")


@pytest.mark.parametrize(("precision", "bound"), [("float32", 1e-5), ("float64", 1e-13)])
def test_the_kernel_of_phases_is_a_product_of_cosines(rng, precision, bound):
    x = rng.uniform(-1, 1, (37, 5))
    want = np.prod(np.cos((x[:, None] - x) / 2) ** 2, axis=2)
    states = QdpEngine(precision=precision).encode(x, 5, "phase")
    assert fidelity_kernel(states).dtype == precision
    assert abs(fidelity_kernel(states) - want).max() < bound
    assert abs(fidelity_kernel(states, states.value[::-3]) - want[:, ::-3]).max() < bound
    assert fidelity_kernel(states.value[:0], states).shape == (0, 37)
    assert fidelity_kernel([[1, 0]], [[0.6, 0.8j]]) == pytest.approx(0.36)
    with pytest.raises(QdpError, match=r"\(37, 32\) and b has \(1, 2\)"):
        fidelity_kernel(states, [[1, 0]])


def test_the_wine_example(capsys):
    pytest.importorskip("sklearn", reason="needs scikit-learn")
    runpy.run_path(str(ROOT / "libqrt/examples/wine.py"), run_name="__main__")
    correct, total = map(int, capsys.readouterr().out.split()[1].split("/"))
    assert total == 60 and correct >= 0.95 * total
