# SPDX-License-Identifier: MIT
"""Every format, as other libraries write it; and the same files when they are damaged."""

import io
import os
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from qdp_support import assert_states, field, formula, gather, loader, tensor_proto

from qrt.qdp import QdpEngine, QdpError, _parquet
from support import run_python

#: Small integers, which every type holds.
X = np.random.default_rng(0).integers(1, 100, (1100, 3)).astype(np.float64)
NAMES = ["a", "b", "c"]


def lists(rows=X, kind=None):
    return pa.table({"x": pa.array(list(rows), kind)})


def columns(x=X):
    return pa.table(dict(zip(NAMES, x.T, strict=True)))


def npy(x, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, x, version)
    return file.getvalue()


def ipc(new):
    def write(path):
        with new(path, lists().schema) as writer:
            writer.write_table(lists(), max_chunksize=33)

    return write


def holding(content):
    return lambda path: path.write_bytes(content)


def parquet(table, **options):
    return lambda path: pq.write_table(table, path, **options)


def indexed(name=None):
    return pd.DataFrame(X, columns=NAMES, index=pd.Index(np.arange(len(X)) ** 2, name=name))


def parts(path):
    (path / "year=1").mkdir(parents=True)
    for i in range(11):
        pq.write_table(columns(X[100 * i : 100 * i + 100]), path / f"year=1/part-{i}.parquet")
    for name in "_SUCCESS", "year=1/.part-0.parquet.crc":
        (path / name).write_text("")


WRITERS = {
    "numpy.npy": lambda path: np.save(path, X),
    "version2.NPY": holding(npy(X.astype("f2"), (2, 0))),
    "version3.npy": holding(npy(X.astype("u1"), (3, 0))),
    "swapped.npy": holding(npy(X.astype(">i4"))),
    "fortran.npy": holding(npy(np.asfortranarray(X, ">f4"))),
    "one.npz": lambda path: np.savez(path, X),
    "labelled.npz": lambda path: np.savez_compressed(path, y=X[:, 0], x=np.asfortranarray(X)),
    "pandas.csv": lambda path: indexed().to_csv(path),
    "pandas.tsv.gz": lambda path: indexed().to_csv(path, sep="\t", index=False),
    "pandas-unnamed.csv": lambda path: pd.DataFrame(X).to_csv(path),
    "polars.CSV": lambda path: pl.DataFrame(X).write_csv(path),
    "numpy.csv": lambda path: np.savetxt(path, X, delimiter=","),
    "short.pq": parquet(columns()),
    "pandas.parquet.gzip": parquet(columns(), compression="gzip"),
    "folder": parts,
    "letter.npy": holding(npy(X.astype("<f4")).replace(b"'<f4'", b"'<f' ")),
    "swapped-letter.npy": holding(npy(X.astype(">u2")).replace(b"'>u2'", b"'>H' ")),
    "named.npy": holding(npy(X).replace(b"'<f8', ", b"'float64',").replace(b"   \n", b"\n")),
    **{
        f"{style}-{t}.pb": holding(tensor_proto(X.astype(t), style))
        for style in ("raw", "packed", "single")
        for t in ("f4", "f8")
    },
    "pieces.pb": holding(
        tensor_proto(X.ravel()[:7], "packed", X.shape)
        + field(99, b"unknown")
        + field(6, X.ravel()[7:].tobytes())
    ),
    "list.parquet": parquet(lists()),
    "large.Parquet": parquet(lists(X, pa.large_list(pa.float32())), row_group_size=99),
    "fixed.parquet": parquet(lists(X, pa.list_(pa.float64(), 3))),
    **{
        f"{codec}.parquet": parquet(columns(), compression=codec)
        for codec in ("none", "gzip", "brotli", "lz4", "zstd")
    },
    "pyarrow.feather": lambda path: feather.write_feather(lists(), path),
    "zstd.feather": lambda path: feather.write_feather(columns(), path, compression="zstd"),
    "file.arrow": ipc(pa.ipc.new_file),
    "stream.ipc": ipc(pa.ipc.new_stream),
    "pandas.parquet": lambda path: pd.DataFrame(X, columns=NAMES).to_parquet(path),
    "pandas-lists.parquet": lambda path: pd.DataFrame({"x": list(X)}).to_parquet(path),
    "pandas-index.parquet": lambda path: indexed().to_parquet(path),
    "pandas-named-index.parquet": lambda path: indexed('né "𝑥"]').to_parquet(path),
    "pandas.feather": lambda path: indexed().to_feather(path),
    "pandas-polars.parquet": lambda path: pl.from_arrow(pa.table(indexed())).write_parquet(path),
    "polars.parquet": lambda path: pl.DataFrame(X).write_parquet(path),
    "polars-lists.parquet": lambda path: pl.DataFrame({"x": X.tolist()}).write_parquet(path),
    "polars-arrays.arrow": lambda path: pl.DataFrame({"x": X}).write_ipc(path),
    "polars.ipc": lambda path: pl.DataFrame(X).write_ipc_stream(path),
}


def assert_rows(choose, x=X):
    """The batches of the source that `choose` sets have the very bits that the array gives."""
    for n, encoding in (2, "amplitude"), (3, "angle"):
        batches = list(choose(loader(n, 600, encoding)))
        assert [len(batch.value) for batch in batches[:-1]] == [600] * ((len(x) - 1) // 600)
        assert_states(gather(batches), formula(x, n, encoding))
        np.testing.assert_array_equal(gather(batches), QdpEngine().encode(x, n, encoding).value)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_batches(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_rows(lambda q: q.source_file(tmp_path / name))
    assert_states(QdpEngine().encode(str(tmp_path / name), 2), formula(X, 2, "amplitude"))


NULLS = pytest.mark.filterwarnings("ignore:.* has missing values")


@NULLS
@pytest.mark.parametrize("budget", [1, 10000])
def test_parquet_in_bands_of_columns(tmp_path, monkeypatch, budget):
    """As a file with hundreds of large columns is read."""
    monkeypatch.setattr(_parquet, "_BUDGET", budget)
    monkeypatch.setattr(_parquet, "_PAGE", 400)
    monkeypatch.setattr(_parquet, "_STEP_VALUES", 1000)
    path, x = tmp_path / "x.parquet", np.where(X == 7, 0, X)
    table = indexed().replace(7, np.nan).assign(**{f"a.{i}": 1 for i in range(7)})
    table.to_parquet(path, row_group_size=700)
    assert_rows(lambda q: q.source_file(path).columns(["c", "a", "b"]), x[:, [2, 0, 1]])
    want = formula(np.pad(x, [(0, 0), (0, 7)], constant_values=1), 4, "amplitude")
    assert_states(gather(loader(4).source_file(path)), want)


def test_torch_files(tmp_path, torch):
    path = tmp_path / "x.pt"
    for tensor in (
        torch.from_numpy(X),
        torch.from_numpy(np.pad(X, 2).T.copy()).bfloat16().T[2:-2, 2:-2],
        torch.nn.Parameter(torch.from_numpy(X).float()),
    ):
        torch.save(tensor, path)
        assert_rows(lambda q: q.source_file(path))
    for bundle in {"x": tensor, "y": tensor[:, 0], "epoch": 3}, (tensor, tensor[:, 0]), [tensor]:
        torch.save(bundle, path)
        assert_rows(lambda q: q.source_file(path))
    torch.save(tensor, tmp_path / "old.PTH", _use_new_zipfile_serialization=False)
    assert_rows(lambda q: q.source_file(tmp_path / "old.PTH"))


def test_bad_torch_files(tmp_path, torch):
    class Code:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    path = tmp_path / "x.pt"
    for value, message in [
        ({"x": torch.ones(2), "z": torch.ones(2)}, "arrays are 'x', 'z'"),
        (3, "arrays are none"),
        (Code(), "more than tensors"),
        (torch.ones(2, dtype=torch.complex64), "complex64"),
        (torch.eye(2).to_sparse(), "dense"),
        (torch.ones(0, 2), "empty"),
    ]:
        torch.save(value, path)
        assert_refused(path, message)
    assert not (tmp_path / "ran").exists()
    path.write_bytes(path.read_bytes()[:-40])
    assert_refused(path, "damaged")


MIXED = pa.table({"a": X[:, 0].astype("i1"), "b": X[:, 1].astype("f2"), "c": X[:, 2].astype("u8")})
OBJECTS = {
    "table": (columns(), X),
    "mixed types": (MIXED, X),
    "booleans": (columns(X > 1).slice(3), X[3:] > 1),
    "sliced columns": (columns().slice(13, 700), X[13:713]),
    "sliced lists": (lists().slice(13), X[13:]),
    "sliced fixed lists": (lists(X, pa.list_(pa.float32(), 3)).slice(13), X[13:]),
    "sliced values": (pa.FixedSizeListArray.from_arrays(pa.array(X.ravel())[6:], 3), X[2:]),
    "sliced structs": (columns().to_struct_array().slice(9), X[9:]),
    "chunks": (pa.chunked_array([list(X[:5]), [], list(X[5:])]), X),
    "record batch": (lists().to_batches()[0], X),
    "tensors": (pa.FixedShapeTensorArray.from_numpy_ndarray(X), X),
    "pandas": (indexed("id"), X),
    "polars": (pl.DataFrame(X)[7:], X[7:]),
    "polars series": (pl.Series(X), X),
}


@pytest.mark.parametrize("name", OBJECTS)
def test_arrow_objects(name):
    table, x = OBJECTS[name]
    assert_rows(lambda q: q.source_arrow(table), x)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 2, 3), (41, 3, 5), (7, 2, 3, 2), (5000, 2, 2)])
def test_each_image_of_a_stack_is_a_row(tmp_path, rng, shape, order):
    images = np.asarray(rng.random(shape), order=order)
    want = formula(images.reshape(len(images), -1), 4, "amplitude")
    np.save(tmp_path / "x.npy", images)
    assert_states(QdpEngine().encode(images, 4), want)
    assert_states(gather(loader(4, 30).source_file(tmp_path / "x.npy")), want)


@pytest.mark.parametrize(("rows", "n"), [(70, 15), (2100, 10)])
def test_fortran_order_in_several_bands(tmp_path, rng, rows, n):
    x = rng.random((2**n, rows)).T
    np.save(tmp_path / "x.npy", x)
    got = gather(loader(n, 3).shard(1, 2).source_file(tmp_path / "x.npy"))
    assert_states(got, formula(x[np.arange(rows) // 3 % 2 == 1], n, "amplitude"))


def test_a_file_that_is_cut_short_in_a_batch_is_an_error(tmp_path):
    source = f"""
        import os, threading
        import numpy as np
        from qrt.qdp import QdpEngine, QdpError

        path, x = {str(tmp_path / "x.npy")!r}, np.ones((4096, 1024), "f4")
        for delay in 0, 0.001, 0.002, 0.004, 0.008:
            np.save(path, x)
            cutter = threading.Timer(delay, os.truncate, (path, 4096))
            cutter.start()
            try:
                assert (QdpEngine().encode(path, 10).value == 1 / 32).all()
            except QdpError as error:
                assert "shrank" in str(error) or "truncated" in str(error)
            cutter.join()
        print("alive")
    """
    assert run_python(source) == "alive\n"


@pytest.mark.parametrize("style", ["raw", "packed", "single"])
def test_a_tensor_proto_that_is_cut_short_is_an_error(tmp_path, rng, style):
    """With a field for each value, the file is larger than the reader's window on it."""
    x, path = rng.random((1000, 1024)), tmp_path / "x.pb"
    content = tensor_proto(x[:0], "raw", x.shape)[:-2]
    if style == "single":
        fields = np.empty(x.size, [("tag", "u1"), ("value", "<f8")])
        fields["tag"], fields["value"] = 6 << 3 | 1, x.ravel()
        path.write_bytes(content + fields.tobytes())
    else:
        path.write_bytes(tensor_proto(x, style))
    batches = iter(loader(10, 100).source_file(path))
    assert_states(next(batches).value, formula(x[:100], 10, "amplitude"))
    os.truncate(path, 20000)
    with pytest.raises(QdpError, match="shrank"):
        list(batches)


def test_a_vector_is_one_sample_or_one_index_each(tmp_path):
    np.save(tmp_path / "x.npy", [0, 1, 1])
    assert_states(QdpEngine().encode(tmp_path / "x.npy", 2), [[0, 0.5**0.5, 0.5**0.5, 0]])
    assert_states(QdpEngine().encode(tmp_path / "x.npy", 1, "basis"), np.eye(2)[[0, 1, 1]])


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_columns_can_be_chosen(tmp_path, write):
    path = tmp_path / ("x.parquet" if write is pq.write_table else "x.feather")
    write(columns().append_column("x", lists()["x"]).append_column("s", [["?"] * len(X)]), path)
    assert_rows(lambda q: q.source_file(path).columns("x"))
    assert_rows(lambda q: q.source_file(path).columns(["c", "a", "c"]), X[:, [2, 0, 2]])
    assert_refused(path, r"ambiguous.* 'a', 'b', 'c', 'x', 's'.* \.columns")
    for names, message in ("z", "no column is called 'z'.* 'a'"), ("s", "'s' holds strings"):
        with pytest.raises(QdpError, match=message):
            list(loader(2).source_file(path).columns(names))


@NULLS
@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("kind", [pa.list_(pa.float64()), pa.list_(pa.int8(), 4), "columns"])
def test_null_values(tmp_path, kind, streaming):
    rows = [[1, 0, 0, 0]] * 9 + [[3, None, 4, 0]]
    table = pa.table(list(zip(*rows, strict=True)), list("wxyz"))
    pq.write_table(table if kind == "columns" else lists(rows, kind), tmp_path / "x.parquet")
    source = loader(2, 4).source_file(tmp_path / "x.parquet", streaming)
    assert_states(gather(source), [*rows[:9], [0.6, 0, 0.8, 0]])
    with pytest.raises(QdpError, match=r"x\.parquet: row 9 has a null in column 'x'"):
        list(source.null_handling("reject"))


@NULLS
@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize("kind", [pa.large_list(pa.float32()), pa.list_(pa.float64(), 2)])
def test_a_null_row_is_zeros_and_is_never_dropped(kind, at):
    x = np.where(np.arange(3)[:, None] == at, 0, X[:3, :2])
    table = lists([None, *(None if i == at else row for i, row in enumerate(x))], kind).slice(1)
    assert_states(gather(loader(2, 2, "angle").source_arrow(table)), formula(x, 2, "angle"))
    with pytest.raises(QdpError, match=f"row {at} .*zero norm"):
        list(loader(2).source_arrow(table))
    with pytest.raises(QdpError, match=f"row {at} has a null"):
        list(loader(2, 2, "angle").source_arrow(table).null_handling("reject"))


def assert_refused(path, message=""):
    for read in lambda: list(loader(2).source_file(path)), lambda: QdpEngine().encode(path, 2):
        with pytest.raises(QdpError, match=f"(?s){re.escape(str(path))}.*{message}"):
            read()


@pytest.mark.parametrize(
    "name",
    [
        "numpy.npy",
        "raw-f4.pb",
        "single-f8.pb",
        "list.parquet",
        "pyarrow.feather",
        "stream.ipc",
        "one.npz",
        "pandas.tsv.gz",
    ],
)
def test_missing_empty_and_truncated_files(tmp_path, name):
    path = tmp_path / name
    assert_refused(path, "No such file")
    WRITERS[name](path)
    whole = path.read_bytes()
    for size in 0, 3, 40, len(whole) // 2 + 1, len(whole) - 9:
        path.write_bytes(whole[:size])
        assert_refused(path, "" if size else "empty")
    path.unlink()
    path.mkdir()
    assert_refused(path, "directory")


HUGE = npy(X).replace(b"(1100, 3), }" + b" " * 12, b"(1100000000000000, 3), }")
BAD = {
    "ragged.parquet": (parquet(lists([[1, 2]] * 70 + [[1]])), "row 70 has 1 value.* column 'x'"),
    "long.parquet": (parquet(lists([[1] * 5])), "row 0 has 5 values"),
    "no-rows.parquet": (parquet(lists().slice(0, 0)), "empty"),
    "no-columns.parquet": (parquet(pa.table({})), "no column"),
    "text.parquet": (parquet(lists([["a"]])), "column 'x' holds lists of strings"),
    "nested.parquet": (parquet(lists([[{"a": 1.0}]])), "column 'x' holds lists of nested"),
    "dates.parquet": (parquet(lists([1], pa.date32())), "column 'x' holds dates"),
    "periods.parquet": (
        lambda path: pd.DataFrame({"x": pd.period_range("2020", periods=2)}).to_parquet(path),
        "column 'x' holds pandas.period",
    ),
    "other.parquet": (holding(npy(X)), "Parquet"),
    "huge.npy": (holding(HUGE), "truncated.* 26400000000000000 bytes"),
    "no-rows.npy": (holding(npy(X[:0])), "empty"),
    "cube.npy": (holding(npy(X[None])), "row 0 has 3300 values"),
    "complex.npy": (holding(npy(X + 1j)), "complex128"),
    "text.npy": (holding(npy(np.array(["a"]))), "<U1"),
    "objects.npy": (holding(npy(np.array([[1], [1, 2]], object))), r"\|O"),
    "huge.pb": (holding(tensor_proto(X, shape=(2**40, 3))), "but it holds 26400"),
    "overflow.pb": (holding(tensor_proto(X, shape=(2**62, 4))), "fits no file"),
    "integers.pb": (holding(tensor_proto(X, dtype=3)), "dtype 3"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name):
    write, message = BAD[name]
    write(tmp_path / name)
    assert_refused(tmp_path / name, message)


def test_batches_before_the_damage_stay_valid(tmp_path):
    path, batches = tmp_path / "x.ipc", []
    WRITERS["stream.ipc"](path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(QdpError, match=r"x\.ipc: cannot read row 1089: "):
        batches.extend(loader(2, 100).source_file(path))
    assert_states(gather(batches), formula(X[:1000], 2, "amplitude"))


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda whole: whole[:-8], "truncated"), (lambda whole: whole * 2, "more bytes follow")],
)
def test_a_stream_must_end_at_its_marker(tmp_path, change, message):
    path = tmp_path / "x.ipc"
    WRITERS["stream.ipc"](path)
    path.write_bytes(change(path.read_bytes()))
    assert_refused(path, f"row 1100: .*{message}")
