# SPDX-License-Identifier: MIT
"""QdpEngine, its tensors and its backends."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from qdp_support import BOUNDS, ENCODINGS, assert_states, draw, formula

import qrt
from qrt import qdp
from qrt.qdp import Backend, QdpEngine, QdpError
from support import GPU_BACKEND, GPU_NUMBER, ROOT, assert_same_bits, needs_gpu, run_python


@pytest.fixture(params=["host", "npu", "pytorch", pytest.param("gpu", marks=needs_gpu)])
def engine(request):
    if request.param == "gpu":
        return QdpEngine(GPU_NUMBER, backend=GPU_BACKEND)
    if request.param == "pytorch":
        request.getfixturevalue("torch")
    return QdpEngine(backend=request.param)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_states_match_their_formulas(rng, isa, encoding):
    for n in range(1, 13):
        x = draw(rng, encoding, n, 3)
        want = formula(x, n, encoding)
        for (backend, precision), bound in BOUNDS.items():
            states = QdpEngine(0, precision, backend).encode(x, n, encoding)
            assert states.dtype == ("complex64" if precision == "float32" else "complex128")
            assert_states(states, want, bound)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_many_small_states(rng, isa, precision):
    engine = QdpEngine(0, precision, "host")
    for n, width in (3, 8), (3, 1), (4, 15), (5, 17), (6, 64):
        for dtype in np.float32, np.float64:
            x = rng.normal(size=(1091, width)).astype(dtype)
            want = formula(x, n, "amplitude")
            if dtype is np.float64:  # the squares of these rows leave its range
                x[[0, 700]] *= [[2.0**600], [2.0**-600]]
            states = engine.encode(x, n, "amplitude")
            assert_states(states, want, BOUNDS["host", precision])
            one_by_one = engine.encode(np.asfortranarray(x), n, "amplitude")
            assert states.value.tobytes() == one_by_one.value.tobytes()
    x[1030] = 0
    with pytest.raises(QdpError, match="row 1030 has zero norm"):
        engine.encode(x, n, "amplitude")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_pytorch_reference_matches_them(rng, torch, encoding):
    for n in 1, 2, 7:
        x = draw(rng, encoding, n, 3)
        states = QdpEngine(0, "f64", "pytorch").encode(torch.from_numpy(x), n, encoding)
        assert_states(states, formula(x, n, encoding), 1e-13)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_norms_hold_at_24_qubits(rng, encoding):
    x = rng.random(2**24, np.float32) if encoding == "amplitude" else draw(rng, encoding, 24, 1)
    parts = QdpEngine().encode(x, 24, encoding).value.view(np.float32).reshape(256, -1)
    assert abs(np.sqrt(sum(np.square(part, dtype=float).sum() for part in parts)) - 1) < 1e-6


def test_iqp_without_couplings_is_iqp_z_at_20_qubits(rng):
    """Only past 19 qubits does the transform take two passes across a state's parts."""
    x, engine = draw(rng, "iqp-z", 20, 2), QdpEngine(precision="f64")
    padded = np.pad(x, [(0, 0), (0, 190)])
    assert_states(engine.encode_iqp(padded, 20), engine.encode_iqp(x, 20, False).value, 1e-13)


@pytest.mark.parametrize("n", [17, 19])
def test_a_large_iqp_state_is_the_same_alone_and_in_a_batch(rng, n):
    x, engine = draw(rng, "iqp", n, 8), QdpEngine()
    alone = np.concatenate([engine.encode_iqp(row, n).value for row in x])
    assert np.array_equal(engine.encode_iqp(x, n).value, alone)


IQP = [
    0.7259140632 + 0.4431101830j,
    0.2128772178 - 0.2033974137j,
    0.2517541814 - 0.2953500796j,
    -0.1905454623 + 0.0556373103j,
]
CASES = [
    ("angle", [0.3, 0.5], 2, [[0.8383866436, 0.2593433801, 0.4580127108, 0.1416799342]]),
    ("iqp", [0.3, 0.5, 0.7], 2, [IQP]),
    ("iqp", np.eye(10)[6] * np.pi, 4, [[0.5, 0.5, *[0] * 6, 0.5, -0.5, *[0] * 6]]),
    ("amplitude", [[1, 2, 2], [2, 3, 6]], 2, [[1 / 3, 2 / 3, 2 / 3, 0], [2 / 7, 3 / 7, 6 / 7, 0]]),
    ("amplitude", np.float32([3e20, 4e20]), 1, [[0.6, 0.8]]),
    ("amplitude", np.uint8([120, 160]), 1, [[0.6, 0.8]]),
    ("amplitude", [3e-310, -4e-310], 1, [[0.6, -0.8]]),
    ("basis", [3, 0, 1], 2, np.eye(4)[[3, 0, 1]]),
    ("phase", [np.pi, 0], 2, [[0.5, -0.5, 0.5, -0.5]]),
]


@pytest.mark.parametrize(("encoding", "data", "n", "want"), CASES)
def test_known_states(engine, encoding, data, n, want):
    states = getattr(engine, f"encode_{encoding}")(data, n)
    assert states.backend == engine.backend
    assert_states(states, want)


@pytest.mark.parametrize("encoding", ["amplitude", "angle"])
@pytest.mark.parametrize(
    "dtype", [*"?bBhHiIqQefdg", ">f8", ">i2", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn]
)
def test_any_real_type_and_any_strides(rng, engine, dtype, encoding):
    x = rng.integers(1, 100, (12, 12)).astype(dtype)
    for view in x[:, :4].copy(), x.T[:, :4], x[::-2, ::-3], np.broadcast_to(x[0, :4], (3, 4)):
        assert_states(engine.encode(view, 4, encoding), formula(view, 4, encoding), 1e-5)


@pytest.mark.parametrize("x", [[1e17, 1.0, 0.5], [1e308, 1e308, 1e308]])
def test_huge_angles(engine, x):
    p, q, w = np.exp(1j * np.array(x))
    assert_states(engine.encode_phase(x[:2], 2), [np.array([1, p, q, p * q]) / 2], 1e-5)
    hadamard = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]])
    assert_states(engine.encode_iqp(x, 2), [hadamard @ [1, p, q, p * q * w] / 4], 1e-5)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_threads_do_not_change_the_bits(rng, encoding):
    for n, rows in (18, 1), (4, 1001):
        x, results = draw(rng, encoding, n, rows), []
        for threads in 1, 3:
            qrt.config(threads=threads)
            results.append(QdpEngine().encode(x, n, encoding).value.view(np.float32))
        assert_same_bits(*results)


@pytest.mark.parametrize(
    ("data", "n", "encoding", "message"),
    [
        ([[1, 2], [np.nan, 1]], 1, "amplitude", "row 1 has NaN"),
        ([[1], [2], [-np.inf]], 1, "angle", "row 2 has .*infinity"),
        ([[1, 2], [0, -0.0]], 1, "amplitude", "row 1 has zero norm"),
        ([1, 2, 3], 1, "amplitude", "row 0 has 3 values.* 1 to 2"),
        ([1, 2], 2, "iqp", "row 0 has 2 values.* takes 3"),
        ([0, 1.5], 2, "basis", "row 1 .* not an integer"),
        ([0, 4], 2, "basis", "row 1 .* out of range"),
        (np.uint64([2**64 - 1]), 2, "basis", "row 0 .* out of range"),
        ([], 1, "amplitude", "empty|0 values"),
        ([[1, 2], [3]], 1, "amplitude", "not an array"),
        (np.ones((1, 2, 2)), 1, "amplitude", "row 0 has 4 values"),
        ([1j, 1], 1, "amplitude", "complex"),
        (["a", "b"], 1, "amplitude", "data"),
        (None, 1, "amplitude", "NoneType"),
        ([1], 0, "amplitude", "num_qubits is 0"),
        ([1], 31, "amplitude", "num_qubits is 31"),
        ([1], 64, "amplitude", "num_qubits is 64"),
        ([1], 1.5, "amplitude", "num_qubits"),
        ([1], 1, "zz", "iqp-z"),
        (np.ones((2**16, 1)), 30, "amplitude", "bytes"),
    ],
)
def test_bad_input_is_named(engine, data, n, encoding, message):
    with pytest.raises(ValueError, match=message) as caught:
        engine.encode(data, n, encoding)
    assert isinstance(caught.value, RuntimeError)


def test_a_batch_may_have_no_rows(engine):
    assert engine.encode(np.ones((0, 3)), 2).shape == (0, 4)


def test_a_tensor_is_shared_and_not_copied():
    states = QdpEngine().encode([3, 4], 1)
    assert qdp.QuantumTensor is type(states) and states.__dlpack_device__() == (1, 0)
    for array in np.asarray(states), np.from_dlpack(states), np.from_dlpack(states):
        assert np.shares_memory(array, states.value) and array.shape == (1, 2)
    assert not np.shares_memory(np.array(states), states.value)


def test_torch_tensors_go_in_and_come_out(torch):
    x = torch.tensor([[3.0, 0], [4, 1]], dtype=torch.bfloat16, requires_grad=True)
    states = QdpEngine().encode(x.T, 1)
    assert_states(states, [[0.6, 0.8], [0, 1]])
    for tensor in states.to_torch(), torch.from_dlpack(states):
        assert (tensor.dtype, tensor.data_ptr()) == (torch.complex64, states.value.ctypes.data)
    assert qdp.get_torch() is torch


def test_settings_are_checked():
    for names, dtype in ("float32 f32 float", "c8"), ("float64 F64 double", "c16"):
        assert all(QdpEngine(0, name).encode([1], 1).dtype == dtype for name in names.split())
    for settings, message in [
        ({"backend": "tpu"}, "'tpu'.* auto, host, npu, pytorch, cuda"),
        ({"backend": "cuda", "device_id": 99}, "there is no cuda99"),
        ({"backend": "rust"}, "unknown backend"),
        ({"precision": "half"}, "float32"),
        ({"backend": "npu", "precision": "f64"}, "only complex64"),
        ({"device_id": -1}, "device_id"),
    ]:
        with pytest.raises(QdpError, match=message):
            QdpEngine(**settings)


def test_a_forced_backend_decides_only_what_auto_means():
    try:
        qdp.force_backend(Backend.NPU)
        assert (qdp.get_backend(), QdpEngine().backend) == (Backend.NPU, "npu")
        assert QdpEngine(backend="host").backend == "host"
        qdp.force_backend(Backend.NONE)
        for call in qdp.require_backend, QdpEngine:
            with pytest.raises(RuntimeError, match="no backend"):
                call()
    finally:
        qdp.force_backend(None)
    assert qdp.require_backend() is Backend.HOST


def test_a_missing_extra_names_its_install():
    source = """
        import sys
        sys.modules.update(torch=None, pyarrow=None)
        from qrt import qdp
        engine = qdp.QdpEngine()
        print(qdp.get_torch())
        for call in lambda: engine.encode("x.parquet", 1), engine.encode([1], 1).to_torch:
            try:
                call()
            except ImportError as error:
                print(str(error).partition(": ")[2])
    """
    lines = ["None", "pip install 'qrt[arrow]'", "pip install 'qrt[torch]'"]
    assert run_python(source).splitlines() == lines


def test_compat_offers_qumat_qdp():
    source = """
        import qrt.compat
        qrt.compat.install()
        import qumat_qdp as q
        from qumat_qdp import QdpEngine, QuantumDataLoader
        print(q.get_qdp() is qrt.qdp, q.is_cuda_available(), q.is_triton_amd_available())
        print(QdpEngine(0, backend="rust").backend)
        batch, = QuantumDataLoader(0, 2, 4, 1, "basis").backend("rust").source_synthetic()
        print(*batch.value.argmax(axis=1))
    """
    assert run_python(source).splitlines() == ["True False False", "host", "0 1 2 3"]


def test_the_example_classifies_the_digits():
    examples = ROOT / "libqrt/examples"
    x, labels = (np.load(examples / f"digits/{name}.npy") for name in ("images", "labels"))
    states = formula(x, 6, "amplitude")
    fidelity = (states @ states.T) ** 2 - np.eye(len(x))
    correct = np.sum(labels[fidelity.argmax(axis=1)] == labels)
    printed = subprocess.check_output([sys.executable, examples / "fidelity.py"], text=True)
    assert f"correct {correct}/360" in printed and correct > 340
