# SPDX-License-Identifier: MIT
"""The encodings on a GPU, to the host's bounds. test_qdp_engine.py runs its own cases there too."""

import concurrent.futures
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from qdp_support import BOUNDS, ENCODINGS, assert_states, draw, formula, gather, loader

from qrt import gpu, qdp
from qrt.qdp import QdpEngine, QdpError
from support import BUILD, GPU, GPU_BACKEND, GPU_NUMBER, needs_gpu

pytestmark = needs_gpu
every_encoding = pytest.mark.parametrize("encoding", ENCODINGS)
every_precision = pytest.mark.parametrize("precision", ["float32", "float64"])


def engine(precision="float32"):
    return QdpEngine(GPU_NUMBER, precision, GPU_BACKEND)


def gpu_loader(n, size, encoding="amplitude"):
    return qdp.QuantumDataLoader(GPU_NUMBER, n, size, None, encoding).backend(GPU_BACKEND)


@every_encoding
@every_precision
def test_states_match_their_formulas(rng, encoding, precision):
    for n, rows in [*((n, 3) for n in range(1, 16)), (3, 777), (17, 1)]:
        x = draw(rng, encoding, n, rows)
        states = engine(precision).encode(x, n, encoding)
        assert states.dtype == ("complex64" if precision == "float32" else "complex128")
        assert (states.value.device, states.backend) == (GPU, GPU_BACKEND)
        assert_states(states, formula(x, n, encoding), BOUNDS["host", precision])


@every_encoding
@every_precision
def test_large_states_match_the_hosts(rng, encoding, precision):
    """From 21 qubits on, iqp takes a third pass."""
    n = 24 if GPU_BACKEND == "cuda" else 21
    x = draw(rng, encoding, n, 1)
    want = QdpEngine(0, "float64", "host").encode(x, n, encoding).value
    assert_states(engine(precision).encode(x, n, encoding), want, BOUNDS["host", precision])


@pytest.mark.parametrize("width", [1, 9, 50, 2049, 16385, 40000])
def test_amplitudes_of_any_magnitude_and_width(rng, width):
    for dtype, powers in ("f8", [-1074, -560, -450, 450, 530, 1021]), ("f4", [-126, -99, 70, 125]):
        x = rng.integers(1, 5, (len(powers), width)) * rng.choice([-1.0, 1.0], width)
        scaled = np.ldexp(x, np.array(powers)[:, None]).astype(dtype)
        assert_states(engine("f64").encode(scaled, 16), formula(x, 16, "amplitude"), 1e-13)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u1"])
def test_features_may_be_on_the_gpu(rng, dtype):
    images = rng.integers(1, 100, (5, 3, 2)).astype(dtype)
    for x in gpu.asarray(images, GPU), images.swapaxes(1, 2).copy().swapaxes(1, 2):
        assert_states(engine().encode(x, 3), formula(images.reshape(5, 6), 3, "amplitude"))
    indices = gpu.asarray(np.array([3, 0, 1], dtype), GPU)
    assert_states(engine().encode(indices, 2, "basis"), np.eye(4)[[3, 0, 1]])


@pytest.mark.parametrize(
    ("encoding", "value"),
    [("amplitude", v) for v in (0, np.nan, -np.inf)]
    + [("angle", np.nan), ("phase", np.inf), ("iqp-z", np.nan), ("iqp", np.inf)]
    + [("basis", v) for v in (0.5, 2, -1, 1e300, np.nan)],
)
def test_a_bad_row_gives_the_hosts_error(encoding, value):
    x, messages = np.ones((900, 1)), set()
    x[300] = x[600:] = value
    for by, data in (QdpEngine(backend="host"), x), (engine(), x), (engine(), gpu.asarray(x, GPU)):
        with pytest.raises(QdpError, match="row 300 ") as caught:
            by.encode(data, 1, encoding)
        messages.add(str(caught.value))
    assert len(messages) == 1


def test_a_state_too_large_is_refused():
    with pytest.raises(MemoryError, match=rf"shape \(4096, 1073741824\), and a tensor on {GPU} "):
        engine().encode(np.ones((4096, 1)), 30)


def test_threads_share_a_gpu(rng):
    inputs = [(encoding, draw(rng, encoding, 7, 5)) for encoding in ENCODINGS * 5]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda case: engine().encode(case[1], 7, case[0]), inputs)
    for (encoding, x), states in zip(inputs, results, strict=True):
        assert_states(states, formula(x, 7, encoding))


def test_the_fidelity_kernel_takes_states_where_they_are(rng):
    x = draw(rng, "phase", 5, 9)
    states, want = engine().encode(x, 5, "phase"), formula(x, 5, "phase")
    want = abs(want @ want.conj().T) ** 2
    np.testing.assert_allclose(qdp.fidelity_kernel(states), want, atol=1e-5)
    np.testing.assert_allclose(qdp.fidelity_kernel(np.asarray(states), states), want, atol=1e-5)


@every_encoding
def test_the_loader_gives_every_row_in_order(rng, tmp_path, encoding):
    x, path = draw(rng, encoding, 4, 47), tmp_path / "x.npy"
    np.save(path, x)
    batches = list(gpu_loader(4, 5, encoding).source_file(path))
    assert {batch.value.device for batch in batches} == {GPU}
    assert_states(gather(batches), formula(x, 4, encoding))
    synthetic = gather(gpu_loader(4, 5, encoding).source_synthetic(3))
    assert_states(synthetic, gather(loader(4, 5, encoding).source_synthetic(3)), 2e-6)


def test_the_loader_names_a_bad_row_after_the_batches_before_it(rng):
    x = rng.random((40, 2))
    x[32] = 0
    table = pa.table({"a": x[:, 0], "b": x[:, 1]})
    batches = iter(gpu_loader(1, 5).source_arrow(table).shard(0, 2))
    for first in 0, 10, 20:
        assert_states(next(batches), formula(x[first : first + 5], 1, "amplitude"))
    for _ in range(2):
        with pytest.raises(QdpError, match="the Table: row 32 has zero norm"):
            next(batches)


def test_the_loader_passes_on_the_readers_failure_and_its_labels():
    table = pa.table({"a": [1.0, 2, None], "y": [7, 8, 9]})
    batches = iter(gpu_loader(1, 2).source_arrow(table).columns("a").null_handling("reject"))
    assert_states(next(batches), [[1, 0], [1, 0]])
    with pytest.raises(QdpError, match="row 2.* null"):
        next(batches)
    ((states, labels),) = gpu_loader(1, 2).source_arrow(table[:2]).label("y")
    assert (states.value.device, labels.tolist()) == (GPU, [7, 8])


@pytest.mark.parametrize("prefetch", [0, 2])
def test_the_benchmark_runs(prefetch):
    bench = qdp.QdpBenchmark(GPU_NUMBER).backend(GPU_BACKEND).qubits(6).batches(4, 8)
    result = bench.prefetch(prefetch).run_throughput()
    assert result.vectors_per_sec * result.duration_sec == pytest.approx(32)


@pytest.mark.parametrize(
    "command", [[BUILD / "bin/qrt", "encode"], [sys.executable, "-m", "qrt.qdp"]], ids=["c", "py"]
)
def test_the_command_takes_a_gpu(rng, tmp_path, command):
    x = draw(rng, "angle", 4, 7)
    np.save(tmp_path / "x.npy", x)
    for choice in ["--backend", GPU_BACKEND], ["--device", GPU]:
        words = ["x.npy", "-o", "y.npy", "-n", "4", "-m", "angle", *choice]
        subprocess.run([*command, *words], check=True, cwd=tmp_path)
        assert_states(np.load(tmp_path / "y.npy"), formula(x, 4, "angle"))
        (tmp_path / "y.npy").unlink()
