# SPDX-License-Identifier: MIT
"""QuantumDataLoader's batches, shards and threads, and the benchmark over it."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from qdp_support import ENCODINGS, assert_states, formula, gather, loader, tensor_proto, width

from qrt.qdp import QdpBenchmark, QdpError, QdpTensor, QuantumDataLoader
from support import run_python

ROWS = 53


@pytest.fixture(params=[".npy", ".pb", ".parquet"])
def numbered(request, tmp_path):
    """A loader, in batches of 5, whose row r has the basis index r."""
    path, index = tmp_path / f"rows{request.param}", np.arange(ROWS, dtype=np.float32)
    if request.param == ".npy":
        np.save(path, index)
    elif request.param == ".pb":
        path.write_bytes(tensor_proto(index, "single"))
    else:
        pq.write_table(pa.table({"index": index}), path, row_group_size=7)
    return loader(6, 5, "basis").source_file(path)


def numbers(batches):
    return [row for batch in batches for row in np.asarray(batch).real.argmax(axis=1).tolist()]


def test_rows_come_in_order_each_time(numbered):
    batches = list(numbered)
    assert [batch.shape[0] for batch in batches] == [5] * 10 + [3]
    assert {(type(batch), batch.dtype.name) for batch in batches} == {(QdpTensor, "complex64")}
    assert numbers(batches) == numbers(numbered) == list(range(ROWS))
    assert numbers(pickle.loads(pickle.dumps(numbered))) == list(range(ROWS))
    assert next(iter(numbered.dtype("float64"))).dtype == np.complex128


def test_iterators_are_independent(numbered):
    first, second = iter(numbered), iter(numbered)
    assert numbers([next(first), next(second), next(first)]) == [*range(5), *range(10)]


def test_only_a_total_that_was_set_caps_a_file(tmp_path):
    np.save(tmp_path / "x.npy", np.ones((150, 2)))
    rows = loader(1, 1).source_file(tmp_path / "x.npy")
    assert (len(list(rows)), len(list(loader(1, 1).source_synthetic()))) == (150, 100)
    assert [len(gather(rows.batches(total, 4))) for total in (3, 1000)] == [12, 150]


@pytest.mark.parametrize(("total", "end"), [(None, ROWS), (7, 35)])
def test_ranks_see_each_row_once(numbered, total, end):
    for count in 2, 3, 20:
        for rank in range(count):
            got = numbers(numbered.batches(total, 5).shard(rank, count))
            assert got == [row for row in range(end) if row // 5 % count == rank]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_workers_see_each_row_once(numbered, torch):
    def read():
        dataset = pickle.loads(pickle.dumps(numbered.as_torch_dataset()))
        batches = list(torch.utils.data.DataLoader(dataset, batch_size=None, num_workers=2))
        assert all(batch.dtype == torch.complex64 for batch in batches)
        return numbers(batches)

    running = iter(numbered)  # its thread is alive across the forks
    assert read() == list(range(ROWS))
    ranks = [numbered.shard(rank, 2) and read() for rank in range(2)]
    assert all(ranks) and sorted(sum(ranks, [])) == numbers(running) == list(range(ROWS))


@pytest.mark.parametrize("seed", [None, 5, 2**64 - 1])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_synthetic_rows(encoding, seed):
    size = 8 if encoding == "basis" else width(encoding, 3)
    unit = {"amplitude": 1 / 8, "basis": 1}.get(encoding, 2 * np.pi / size)
    columns = range(width(encoding, 3))
    x = [[(i + r + (seed or 0)) % size * unit for i in columns] for r in range(21)]
    rows = loader(3, 7, encoding).seed(seed).dtype("f64").source_synthetic(3)
    assert_states(gather(rows), formula(x, 3, encoding), 1e-13)


def test_synthetic_indices_count_up():
    assert numbers(QuantumDataLoader(0, 2, 4, 1, "basis")) == [0, 1, 2, 3]


@pytest.mark.parametrize("backend", ["host", "npu", "pytorch"])
def test_a_bad_row_is_numbered_in_its_file_and_spoils_no_other_batch(request, tmp_path, backend):
    kind = request.getfixturevalue("torch").Tensor if backend == "pytorch" else QdpTensor
    x = np.arange(60.0).reshape(30, 2)
    x[22, 1] = np.nan
    np.save(tmp_path / "x.npy", x)
    batches = iter(loader(1, 4).backend(backend).shard(1, 2).source_file(tmp_path / "x.npy"))
    good = [next(batches), next(batches)]
    for _ in range(2):
        with pytest.raises(QdpError, match=r"x\.npy: row 22 has NaN"):
            next(batches)
    del batches
    assert isinstance(good[0], kind)
    assert_states(gather(good), formula(x[np.r_[4:8, 12:16]], 1, "amplitude"), 1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda q: q.qubits(31), "num_qubits"),
        (lambda q: q.encoding("zz"), "unknown encoding"),
        (lambda q: q.batches(0), "total_batches"),
        (lambda q: q.batches(1, 0), "batch_size"),
        (lambda q: q.seed(-1), "seed"),
        (lambda q: q.seed(2**64), "seed"),
        (lambda q: q.dtype("int8"), "dtype"),
        (lambda q: q.null_handling("drop"), "fill_zero or reject"),
        (lambda q: q.backend("tpu"), "host, npu"),
        (lambda q: q.shard(2, 2), "shard index"),
        (lambda q: q.columns([]), "at least one"),
        (lambda q: q.source_file(""), "empty"),
        (lambda q: q.source_file("x.xls"), r"x\.xls.*\.parquet"),
        (lambda q: q.source_arrow([1]), "__arrow_c_stream__"),
        (lambda q: list(q.columns("a")), "no named columns"),
        (lambda q: list(q.qubits(20).batches(1, 2**24)), "bytes"),
    ],
)
def test_wrong_settings_are_named(change, message):
    with pytest.raises(QdpError, match=message):
        change(loader(2))


def test_two_sources_are_an_error_when_iteration_starts():
    both = loader(2).source_synthetic().source_file("x.npy")
    with pytest.raises(QdpError, match="source_file and source_synthetic"):
        iter(both)


def test_the_next_batch_is_read_ahead_and_exit_does_not_hang():
    source = """
        import itertools, threading
        import pyarrow as pa
        from qrt.qdp import QuantumDataLoader

        batch, second = pa.record_batch({"x": [1.0]}), threading.Event()
        def endless():
            for number in itertools.count(1):
                if number == 2:
                    second.set()
                yield batch
        reader = pa.RecordBatchReader.from_batches(batch.schema, endless())
        batches = iter(QuantumDataLoader(0, 1, 1).source_arrow(reader))
        next(batches)
        print(second.wait(60))
    """
    assert run_python(source) == "True\n"


@pytest.mark.parametrize("backend", ["host", "npu", "pytorch"])
def test_the_benchmark_counts_the_vectors_that_it_timed(request, backend):
    if backend == "pytorch":
        request.getfixturevalue("torch")
    bench = QdpBenchmark().qubits(4).encoding("iqp").batches(3, 5).backend(backend)
    throughput = bench.warmup(2).run_throughput()
    assert throughput.duration_sec * throughput.vectors_per_sec == pytest.approx(15)
    latency = bench.prefetch(0).dtype("f32").run_latency()
    assert 1000 * latency.duration_sec / latency.latency_ms_per_vector == pytest.approx(15)


def test_the_benchmark_needs_qubits_and_batches():
    for bench in QdpBenchmark().qubits(2), QdpBenchmark().batches(1):
        with pytest.raises(ValueError, match="set qubits and batches"):
            bench.run_throughput()
