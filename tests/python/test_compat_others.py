# SPDX-License-Identifier: MIT
"""Mahout's QDP and nvmath under qrt.compat, from their manuals: their own tests were not run."""

import types

import numpy as np
import pytest

from qrt.compat import _nvmath
from support import run_python

linalg, tensor = (
    types.SimpleNamespace(**_nvmath.MODULES[f"nvmath.{n}"]) for n in ("linalg", "tensor")
)

INSTALL = """
        import numpy as np, pytest, qrt.compat
        qrt.compat.install()
        import qumat_qdp as q
"""


def test_qdps_modules_and_names(tmp_path):
    # A TensorProto of float64, with the shape (1, 2) and its contents as bytes.
    proto = (
        b"\x08\x02\x12\x08\x12\x02\x08\x01\x12\x02\x08\x02\x22\x10" + np.array([3.0, 4]).tobytes()
    )
    (tmp_path / "rows.pb").write_bytes(proto)
    source = f"""
        import _qdp, qumat_qdp.torch_ref
        from qumat_qdp.api import LatencyResult, QdpBenchmark, ThroughputResult
        from qumat_qdp.backend import QdpEngine
        from qumat_qdp._backend import Backend, force_backend, get_backend, require_backend
        from qumat_qdp.loader import QuantumDataLoader
        from qumat_qdp.triton_amd import TritonAmdEngine

        assert q.BACKEND is get_backend() is Backend.RUST_CUDA
        force_backend(Backend.NONE)
        pytest.raises(RuntimeError, require_backend)
        force_backend(Backend.RUST_CUDA)
        assert require_backend() is Backend.RUST_CUDA

        engine = QdpEngine(device_id=0, backend="cuda")
        states = engine.encode([3.0, 4.0], 1)
        assert isinstance(states, q.QdpTensor) and isinstance(states, _qdp.QuantumTensor)
        from_file = _qdp.QdpEngine(0).encode_from_tensorflow("{tmp_path}/rows.pb", 1, "amplitude")
        np.testing.assert_allclose([states, from_file], [[[0.6, 0.8]]] * 2, rtol=1e-6)
        seconds, rate, milliseconds = q.run_throughput_pipeline_py(0, 2, 4, 3)
        assert seconds * rate == pytest.approx(12) and rate * milliseconds == pytest.approx(1000)

        assert np.from_dlpack(q.QdpTensor(np.arange(2), "x")).tolist() == [0, 1]
        for method in "__dlpack__", "__dlpack_device__":
            pytest.raises(RuntimeError, getattr(q.QdpTensor(object(), "x"), method)).match(method)

        from qumat_qdp.estimate import MemoryEstimate
        assert q.estimate_memory(16, 64, dtype="f32") == MemoryEstimate(2**28, 2**26, 320 << 20)
        for method, row in ("angle", 12), ("basis", 4), ("phase", 24), ("IQP", 48), ("iqp-z", 24):
            assert q.estimate_memory(3, 5, method, "f32", 2).cpu_prefetch_bytes == 10 * row
        for args in (63, 1), (64, 0), (2, -1), (2, 1, "other"), (2, 1, "angle", "f16"):
            pytest.raises(ValueError, q.estimate_memory, *args)

        pytest.raises(ValueError, TritonAmdEngine, 0, "float16").match("precision")
        if not q.is_triton_amd_available():
            amd = TritonAmdEngine(0, "float32")
            pytest.raises(RuntimeError, amd.check_runtime).match("(?i)amd|opencl")
            for name in "", "_amplitude", "_angle", "_basis", "_phase", "_iqp":
                pytest.raises(RuntimeError, getattr(amd, "encode" + name), [1.0], 1)
            assert engine.backend == ("cuda" if q.is_cuda_available() else "host")
    """
    run_python(INSTALL + source)


def test_qdp_with_torch(torch):
    source = """
        import torch
        from qumat_qdp.torch_ref import amplitude_encode, encode, iqp_encode

        assert q.QdpTensor(torch.ones(2), "x").to_torch().tolist() == [1, 1]
        x = torch.tensor([[3.0, 4.0]])
        torch.testing.assert_close(amplitude_encode(x, 1), torch.tensor([[0.6 + 0j, 0.8]]))
        assert encode(x.double(), 2, "angle", device="cpu").dtype == torch.complex128
        want = q.QdpEngine(backend="host").encode(x, 2, "iqp-z").to_torch()
        torch.testing.assert_close(iqp_encode(x, 2, enable_zz=False), want)

        import nvmath
        y = nvmath.tensor.binary_contraction("ij,ij->i", x.half(), x.half())
        assert (y.dtype, y.tolist()) == (torch.float16, [25])
    """
    run_python(INSTALL + source)


@pytest.mark.parametrize("real", [False, True])
def test_nvmath_is_supplied_only_where_it_is_absent(tmp_path, real):
    if real:
        (tmp_path / "nvmath.py").write_text("")
    source = f"""
        import sys, qrt.compat
        sys.path.append("{tmp_path}")
        qrt.compat.install()
        import nvmath
        print(hasattr(nvmath, "linalg") and nvmath.linalg.matmul([[2.0]], [[3.0]]).item())
    """
    assert run_python(source) == ("False\n" if real else "6.0\n")


def test_nvmaths_products(rng):
    a, b, c = rng.normal(size=(3, 5, 5))
    options = linalg.MatmulOptions(blocking=True)
    got = linalg.matmul(a, b, execution="cpu", options=options, stream=None)
    np.testing.assert_allclose(got, a @ b, atol=1e-13)
    with linalg.Matmul(a, b, alpha=2, execution={"name": "cpu", "num_threads": 1}) as product:
        product.plan()
        product.reset_operands(b=c, alpha=3)
        np.testing.assert_allclose(product.execute(stream=None), 3 * a @ c, atol=1e-13)
    with pytest.raises(RuntimeError, match="freed"):
        product.execute()

    want = a @ b + 2 * c
    assert linalg.matmul(a, b, c, beta=2, options={"inplace": True}) is c
    np.testing.assert_allclose(c, want, atol=1e-13)
    for error, keywords in [
        (ValueError, {"stream": 1}),
        (ValueError, {"execution": "tpu"}),
        (ValueError, {"options": {"inplace": True}}),
        (TypeError, {"options": tensor.ContractionOptions()}),
    ]:
        with pytest.raises(error, match="stream|execution|inplace|options"):
            linalg.matmul(a, b, **keywords)


def test_nvmaths_contractions_of_float16(rng):
    a, b, c = rng.integers(-9, 10, (3, 7, 7)).astype(np.float16)

    def check(got, *factors):
        assert got.dtype == np.float16
        want = np.linalg.multi_dot([x.astype(float) for x in factors])
        np.testing.assert_array_equal(got, want.astype(np.float16))

    options = tensor.ContractionOptions(memory_limit="1GiB")
    check(tensor.ternary_contraction("ij,jk,kl->il", a, b, c, options=options), a, b, c)
    out = np.empty_like(a)
    with tensor.BinaryContraction("ij,jk->ik", a, b, out=out, stream=None) as contraction:
        a[0] = 3
        assert contraction.execute(release_workspace=True) is out
        check(out, a, b)
        contraction.reset_operands(b=c)
        check(contraction.execute(), a, c)
        with pytest.raises(TypeError, match="b must be float16"):
            contraction.reset_operands(b=c.astype(np.float32))
    with pytest.raises(RuntimeError, match="freed"):
        contraction.execute()
