# SPDX-License-Identifier: MIT
"""Tables as people have them: CSV, Arrow's many types, labels among the features, and gaps."""

import decimal
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from qdp_support import assert_states, formula, gather, loader

from qrt.qdp import QdpEngine, QdpError
from support import run_python

pytestmark = pytest.mark.filterwarnings("error")

X = np.array([[1, 2, 2], [0.5, -3, 6], [4, 0, 1e3]])
CLEAN = "a,b,c\n1,2,2\n0.5,-3,6\n4,0,1e3\n"


def assert_holds(data, x, n=2, **options):
    assert_states(QdpEngine().encode(data, n, **options), formula(x, n, "amplitude"))


def saved(folder, text, name="x.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


SAME = {
    "clean": CLEAN,
    "no header": CLEAN[6:],
    "no last newline": CLEAN[:-1],
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "BOM": "\ufeff" + CLEAN,
    "BOM and no header": "\ufeff" + CLEAN[6:],
    "Windows": CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "last separator": CLEAN.replace("\n", ",\n"),
    "quotes": '"a;1","b,\n2",c\n"1","2",2\n' + CLEAN[12:],
    "years as names": CLEAN.replace("b,c", "2019,2020"),
    "row names": '"",a,b,c\nu,1,2,2\nv,0.5,-3,6\nw,4,0,1e3\n',
}


@pytest.mark.parametrize("name", SAME)
def test_csv_as_it_is_saved(tmp_path, name):
    assert_holds(saved(tmp_path, SAME[name]), X)


REFUSED = {
    "title": ("Results\n" + CLEAN, "'Results', which is a title"),
    "padded title": ("Results,,\n" + CLEAN, "'Results', which is a title"),
    "title with a comma": ("Results, final\n" + CLEAN, "has 3 cells, but the first has 2"),
    "short row": (CLEAN + "1,2\n", "'1,2' has 2 cells"),
    "decimal comma": (CLEAN.replace(",", ";").replace(".", ","), "row 1 has '0,5' .* a point"),
    "text": (CLEAN.replace("6", "six"), "row 1 has 'six' in column 'c'"),
    "only spaces": (CLEAN.replace(",", " "), "'4 0 1e3' has spaces between its numbers"),
    "UTF-16": (CLEAN.encode("utf-16"), "UTF-8"),
    "only a header": ("a,b,c\n", "no rows"),
    "only blanks": ("\n\n", "empty"),
    "late column": ("1,2,\n" * 30 + "1,2,3\n", "last column has no name"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_csv_is_explained(tmp_path, name):
    text, message = REFUSED[name]
    with pytest.raises(QdpError, match=rf"x\.csv: .*{message}"):
        QdpEngine().encode(saved(tmp_path, text), 2)


def test_a_csv_column_may_change_its_look_late(tmp_path):
    path = saved(tmp_path, "a,b,k\n" + "1,True,10000000000\n" * 60000 + "0.5,FALSE,2.5\n")
    ((states, labels),) = loader(1, 10**6).source_file(path).label("k")
    assert_states(states, formula([[1, 1]] * 60000 + [[0.5, 0]], 1, "amplitude"))
    assert labels[[0, -1]].tolist() == [1e10, 2.5]


def test_a_first_line_that_counts_is_pandas_header(tmp_path):
    with pytest.warns(UserWarning, match="taken for the columns' names"):
        assert_holds(saved(tmp_path, "0,1,2" + CLEAN[5:]), X)


def test_a_bad_cell_in_the_first_line_does_not_drop_it_in_silence(tmp_path):
    for cell in "#REF!", "about 14":
        with pytest.warns(UserWarning, match=f"'{cell}' among its numbers"):
            assert_holds(saved(tmp_path, f"{cell},7,8" + CLEAN[5:]), X)


@pytest.mark.parametrize("name", ["x.csv", "x.parquet", "x.feather"])
def test_a_label_or_a_gap_warns_once(tmp_path, name):
    path = tmp_path / name
    frame = pd.DataFrame({"a": [3, np.nan, np.nan], "b": [4, 1, 1], "Target": [0, 1, 2]})
    getattr(frame, f"to_{path.suffix[1:]}")(path)
    rows = loader(2, 1).source_file(path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            assert_states(gather(rows), formula(frame.fillna(0), 2, "amplitude"))
    label, gap = caught
    assert "'Target' looks like a label" in str(label.message)
    assert "features are 'a', 'b', 'Target'" in str(label.message)
    assert "'a' has missing values" in str(gap.message)
    assert label.filename.endswith("qdp_support.py")

    states = QdpEngine().encode(path, 1, columns=["Target", "b"])
    assert states.columns == ("Target", "b")
    assert_states(states, formula(frame[["Target", "b"]], 1, "amplitude"))


def test_coordinates_are_no_label():
    assert_holds(pd.DataFrame(X, columns=list("xyz")), X)


def test_masked_values_are_nulls():
    with pytest.warns(UserWarning, match="masked"):
        assert_holds(np.ma.masked_equal([[3.0, -9999, 4]], -9999), [[3, 0, 4]])
    with pytest.warns(UserWarning, match="masked"):
        assert_holds([np.ma.masked_invalid([3, np.nan]), [1, 1]], [[3, 0], [1, 1]])
    assert_holds(np.ma.masked_equal(X, -9999), X)


def test_data_frames():
    frame = pd.DataFrame({"a": [True, False], "b": pd.array([2, 3], "Int64"), "c": [0.5, 1]})
    assert_holds(frame, [[1, 2, 0.5], [0, 3, 1]])
    assert_holds(frame.assign(s="text"), [[0.5, 1], [1, 0]], columns=["c", "a"])
    assert_holds(pd.DataFrame(X, columns=list("aab")), X)
    assert_holds(pd.Series(X[0]), X[:1])
    assert QdpEngine().encode(pd.DataFrame(X[:0]), 2).shape == (0, 4)
    with pytest.raises(QdpError, match="row 1 has a null in column 'c'"):
        QdpEngine().encode(frame.assign(c=[1, np.nan]), 2)
    with pytest.raises(QdpError, match="no named columns"):
        QdpEngine().encode(X, 2, columns="a")


def test_polars_needs_no_pyarrow():
    source = """
        import sys
        sys.modules["pyarrow"] = None
        import polars
        from qrt.qdp import QdpEngine
        print(QdpEngine().encode(polars.DataFrame({"a": [0], "b": [2]}), 1).value.real)
    """
    assert run_python(source) == "[[0. 1.]]\n"


CUBES = np.arange(1.0, 73).reshape(3, 2, 3, 4)
FLAT = CUBES.reshape(3, -1)
ORDER = (2, 0, 1)
COLUMNS = {
    "dictionary": (pa.array([7.0, 2, 7]).dictionary_encode(), [7, 2, 7]),
    "decimal": (pa.array([decimal.Decimal(v) for v in ("1", "-2.5", "0.25")]), [1, -2.5, 0.25]),
    "runs": (pa.RunEndEncodedArray.from_arrays([2, 3], [5, 6]), [5, 5, 6]),
}
if hasattr(pa, "bool8"):
    COLUMNS["bool8"] = pa.array([0, 5, -1], pa.int8()).cast(pa.bool8()), [0, 1, 1]
LISTS = {
    "view": (pa.ListViewArray.from_arrays([48, 0, 24], [24] * 3, FLAT.ravel()), FLAT[[2, 0, 1]]),
    "large view": (pa.array(FLAT.tolist(), pa.large_list_view(pa.float32())), FLAT),
    "nested": (pa.array(CUBES.tolist()), FLAT),
    "of dictionary": (
        pa.FixedSizeListArray.from_arrays(pa.array(FLAT.ravel()).dictionary_encode(), 24),
        FLAT,
    ),
    "permuted": (
        pa.ExtensionArray.from_storage(
            pa.fixed_shape_tensor(pa.float64(), (2, 3, 4), permutation=ORDER),
            pa.FixedSizeListArray.from_arrays(FLAT.ravel(), 24),
        ),
        np.array([cube.transpose(ORDER).ravel() for cube in CUBES]),
    ),
}


@pytest.mark.parametrize("name", [*COLUMNS, *LISTS])
def test_arrow_types_are_read_as_they_are_meant(tmp_path, name):
    if name in COLUMNS:
        table, x = pa.table({"v": COLUMNS[name][0], "w": [1] * 3}), np.c_[COLUMNS[name][1], [1] * 3]
    else:
        table, x = pa.table({"v": LISTS[name][0]}), LISTS[name][1]
    feather.write_feather(table, tmp_path / "x.feather")
    assert_holds(tmp_path / "x.feather", x, 5)
    assert_holds(table.slice(1), x[1:], 5)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pa.array([[[1, 2], [3]]]), "differ in length"),
        (pa.array(["u"]).dictionary_encode(), "'v' holds strings"),
        (pa.array([1], pa.duration("s")), "dates or times"),
        (pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8())), "nested"),
    ],
)
def test_other_arrow_types_are_refused_by_name(column, message):
    with pytest.raises(QdpError, match=message):
        QdpEngine().encode(pa.table({"v": column}), 2)


def test_the_parts_in_a_folder_must_agree(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": [2]}), tmp_path / "0.parquet")
    pq.write_table(pa.table({"b": [3], "a": [4]}), tmp_path / "1.parquet")
    with pytest.raises(QdpError, match="1.parquet has the columns 'b: int64', 'a: int64'"):
        QdpEngine().encode(tmp_path, 1)
    assert_holds(tmp_path, [[1, 2], [4, 3]], columns=["a", "b"])
    (tmp_path / "notes.txt").write_text("These are not a part.")
    with pytest.raises(QdpError, match="notes.txt: "):
        QdpEngine().encode(tmp_path, 1, columns=["a", "b"])
