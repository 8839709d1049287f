# SPDX-License-Identifier: MIT
"""Arrays on a GPU, and the products that follow them. The linalg suites run there as well."""

import numpy as np
import pytest

import qrt
from linalg_oracles import DTYPES, LAYOUTS, Form, assert_close, execution, laid_out, values, wide
from qrt import gpu, linalg, tensor
from qrt.linalg import ExecutionCPU, ExecutionCUDA, ExecutionOpenCL, matmul
from qrt.qdp import QdpEngine
from support import GPU, GPU_BACKEND, needs_gpu, run_python
from tool_support import tool

F32 = np.dtype("f4")


def test_a_missing_gpu_is_named():
    a = np.eye(2)
    for call, name in [
        (lambda: QdpEngine(99, backend="cuda"), "cuda99"),
        (lambda: QdpEngine(99, backend="amd"), "amd99"),
        (lambda: matmul(a, a, execution=ExecutionCUDA(99)), "cuda99"),
        (lambda: linalg.Matmul(a, a, execution=ExecutionOpenCL(99)), "opencl99"),
        (lambda: gpu.asarray(a, "opencl99"), "opencl99"),
    ]:
        with pytest.raises(RuntimeError, match=f"there is no {name}: .*(driver|CUDA)"):
            call()
    with pytest.raises(ValueError, match="'emu' is no GPU"):
        gpu.asarray(a, "emu")
    with pytest.raises(ValueError, match="device_id"):
        ExecutionCUDA(-1)


def test_no_driver_is_loaded_unasked():
    source = """
        import numpy as np, qrt
        qrt.devices(), qrt.qdp.QdpEngine().encode([1], 1), qrt.linalg.matmul(np.eye(2), np.eye(2))
        print([name in open("/proc/self/maps").read() for name in ("libcuda", "libOpenCL")])
    """
    assert run_python(source) == "[False, False]\n"


def test_a_producer_need_not_name_its_device():
    class Shy:
        __dlpack__ = np.eye(2).__dlpack__

        def __dlpack_device__(self):
            raise BufferError

    assert matmul(Shy(), Shy()).tolist() == [[1, 0], [0, 1]]


@needs_gpu
def test_it_is_listed_but_runs_no_layers():
    (info,) = (info for info in gpu.devices() if info.name == GPU)
    assert info.model and 0 < info.largest_tensor <= info.memory
    assert GPU in [row["name"] for row in tool("list", "--json").report()["gpus"]]
    with pytest.raises(ValueError, match="runs no commands"):
        qrt.config(device=GPU)
    with pytest.raises(ValueError, match="is on a GPU"):
        qrt.dtype.static_cast(gpu.asarray([1.0], GPU), "int8")


@needs_gpu
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8", "c16"])
def test_an_array_goes_there_and_back(rng, dtype):
    for shape in (), (0, 3), (7,), (3, 5, 4), (2,) * 18:
        x = rng.integers(100, size=shape).astype(dtype)
        for view in x, x.T, np.flip(x), np.broadcast_to(x, (2, *shape))[::-1]:
            there = gpu.asarray(view, GPU)
            assert (there.shape, there.dtype, there.device) == (np.shape(view), x.dtype, GPU)
            np.testing.assert_array_equal(np.asarray(there), view, strict=True)


@needs_gpu
def test_the_cpu_gets_only_copies():
    there = gpu.asarray([1.0, 2.0], GPU)
    assert np.from_dlpack(there, device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError, match="only through a copy"):
        np.from_dlpack(there, device="cpu", copy=False)
    with pytest.raises(ValueError, match="only through a copy"):
        np.asarray(there, copy=False)
    if GPU_BACKEND != "cuda":
        assert np.from_dlpack(there).tolist() == [1, 2]


@needs_gpu
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_the_space_and_the_result_follow_the_operands(rng, dtype):
    a, b = values(rng, (9, 20), dtype), values(rng, (20, 7), dtype)
    jobs = qrt._qrt.counters(0)["jobs"]
    for got in [
        matmul(gpu.asarray(a, GPU), gpu.asarray(b, GPU)),
        tensor.binary_contraction("ij,jk", a, gpu.asarray(b, GPU)),
        matmul(gpu.asarray(a, GPU), b, execution=ExecutionCPU()),
    ]:
        assert got.device == GPU
        assert_close(np.asarray(got), wide(a) @ wide(b), dtype)
    assert qrt._qrt.counters(0)["jobs"] == jobs


@needs_gpu
def test_out_may_be_anywhere(rng):
    a = values(rng, (8, 8), F32)
    there, want = gpu.asarray(a, GPU), wide(a) @ wide(a)
    for x, out in (a, gpu.asarray(a, GPU)), (there, laid_out(a, LAYOUTS[3])), (there, there):
        assert matmul(x, x, out=out) is out
        assert_close(np.asarray(out), want, F32)
    with pytest.raises(TypeError, match="out must be of dtype float32"):
        matmul(there, there, out=gpu.asarray(want, GPU))


@needs_gpu
def test_a_plan_sees_new_values_and_counts_its_copies(rng):
    a, b = values(rng, (8, 8), F32), values(rng, (8, 8), F32)
    there = gpu.asarray(a, GPU)
    lower = [Form("Triangular").record, Form("General").record]
    assert linalg.Matmul(there, b).plan().workspace_bytes == b.nbytes
    assert linalg.Matmul(there, there, qualifiers=lower).plan().workspace_bytes == a.nbytes
    with linalg.Matmul(there, there) as product:
        assert product.plan().workspace_bytes == 0
        matmul(b, np.eye(8, dtype=F32), out=there)
        assert_close(np.asarray(product.execute()), wide(b) @ wide(b), F32)
        product.reset_operands(a, a)
        assert_close(product.execute(), wide(a) @ wide(a), F32)


@needs_gpu
def test_a_contraction_may_have_more_axes_than_a_kernel(rng):
    letters = "abcdefghijklmnopqr"
    expr = f"{letters},rz->z{letters[-2::-1]}"
    a, b = values(rng, (2,) * 18, F32), values(rng, (2, 2), F32)
    got = tensor.binary_contraction(expr, a, b, execution=execution("gpu", F32))
    assert_close(got, np.einsum(expr, wide(a), wide(b)), F32)


@needs_gpu
def test_a_large_product_of_whole_tiles_honours_a_broadcast(rng):
    """CLBlast's kernel for large sizes would read past the one matrix."""
    a, b = values(rng, (2, 1024, 1024), F32), values(rng, (1024, 1024), F32)
    x = values(rng, 1024, F32)
    for right in b, b.T:
        got = matmul(a, np.broadcast_to(right, a.shape), execution=execution("gpu", F32))
        assert_close((wide(got) @ x).astype(F32), wide(a) @ (wide(right) @ x), F32)


@needs_gpu
def test_the_child_of_a_fork_is_told_why_it_has_no_gpu():
    source = f"""
        import os, numpy as np, qrt
        there = qrt.gpu.asarray([1.0], "{GPU}")
        if not os.fork():
            for call in lambda: np.asarray(there), lambda: qrt.gpu.asarray([1.0], "{GPU}"):
                try:
                    call()
                except RuntimeError as error:
                    print("spawn the process" in str(error), flush=True)
            del there
            os._exit(0)
        print(os.wait()[1], np.asarray(there))
    """
    assert run_python(source).splitlines() == ["True", "True", "0 [1.]"]
