# SPDX-License-Identifier: MIT
"""Tensors to and from other libraries. Those of PyTorch's and CuPy's on CUDA have never run."""

import ctypes
import weakref

import numpy as np
import pytest
from qdp_support import assert_states, formula

import qrt
from linalg_oracles import assert_close, values, wide
from qrt import gpu
from qrt.linalg import Matmul, matmul
from qrt.qdp import QdpEngine
from support import GPU, GPU_BACKEND, GPU_NUMBER, needs_gpu

pytestmark = needs_gpu
C64 = np.dtype("c8")
#: About a tenth of a second, in which work that did not wait for a stream would overtake it.
DELAY_CYCLES = 200_000_000
IS_COPIED = 2


@pytest.fixture
def engine():
    return QdpEngine(GPU_NUMBER, backend=GPU_BACKEND)


@pytest.fixture
def model():
    if GPU_BACKEND != "cuda":
        pytest.skip("needs CUDA")
    return gpu.devices()[GPU_NUMBER].model


@pytest.fixture
def real_cuda(model):
    if model == "a stand-in":
        pytest.skip("needs a real GPU")


class Foreign:
    """Another library's CUDA array, which notes the streams that it is asked for."""

    def __init__(self, array):
        self.array, self.streams = array, []
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, stream, **options):
        self.streams.append(stream)
        return self.array.__dlpack__(stream=stream, **options)

    from_dlpack = classmethod(lambda cls, array: cls(array))
    __array_namespace__ = classmethod(lambda cls: cls)


class Older(Foreign):
    def __dlpack__(self, stream):
        return super().__dlpack__(stream)


@pytest.mark.parametrize("kind", [Foreign, Older])
def test_a_producer_is_told_our_stream_for_every_run(rng, model, engine, kind):
    a = values(rng, (8, 8), C64)
    theirs = kind(gpu.asarray(a, GPU))
    assert theirs.__dlpack_device__() == (2, GPU_NUMBER)
    with Matmul(theirs, a) as product:
        before = len(theirs.streams)
        results = product.execute(), product.execute()
    assert theirs.streams[before:] == [1, 1] and type(results[0]) is kind
    assert_close(np.asarray(results[1].array), wide(a) @ wide(a), C64)
    assert matmul(a, np.eye(8, dtype=C64) * 2, out=theirs) is theirs
    assert_close(np.asarray(theirs.array), 2 * wide(a), C64)
    assert_states(engine.encode(kind(gpu.asarray([3.0, 4], GPU)), 1), [[0.6, 0.8]])
    with pytest.raises(ValueError, match="on a GPU"):
        qrt.from_dlpack(theirs.array.__dlpack__())


def test_shared_memory_outlives_its_first_owner_and_a_copy_is_apart(model):
    ours = gpu.asarray(np.eye(2), GPU)
    copy, shared = (qrt._qrt.gpu_import(ours.__dlpack__(copy=c), "x") for c in (True, None))
    matmul(np.eye(2), 3 * np.eye(2), out=ours)
    gone = weakref.ref(ours)
    del ours
    assert not gone()
    gpu.asarray(np.zeros((2, 2)), GPU)
    assert [qrt._qrt.gpu_move("host", x)[0, 0] for x in (copy, shared)] == [1, 3]


def test_a_copy_that_was_asked_for_is_marked_as_one():
    prototype = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p
    )
    words_of = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
    capsule = gpu.asarray([1.0], GPU).__dlpack__(max_version=(1, 0), copy=True)
    # The flags follow the version, the owner and the deleter.
    assert words_of(capsule, b"dltensor_versioned")[3] == IS_COPIED


def test_memory_that_comes_back_is_reused_only_after_all_work_has_ended(model, engine):
    if model != "a stand-in":
        pytest.skip("counts the stand-in's calls")
    count = ctypes.c_int.in_dll(ctypes.CDLL("libcuda.so.1"), "context_synchronisations")
    capsule = engine.encode([1], 1).__dlpack__(stream=7, max_version=(1, 0))
    before = count.value
    engine.encode([1], 1)
    assert count.value == before
    del capsule
    engine.encode([1], 1)
    assert count.value == before + 1


def test_states_reach_torch_through_a_copy_from_opencl(torch, engine):
    if GPU_BACKEND == "cuda":
        pytest.skip("needs OpenCL")
    states = engine.encode(torch.tensor([3.0, 4]), 1)
    for tensor in states.to_torch(), torch.from_dlpack(states):
        assert tensor.is_cpu
        assert_states(tensor.numpy(), [[0.6, 0.8]])


def test_torch_shares_states_and_operands(rng, real_cuda, engine):
    import torch

    x, a = rng.random((5, 8)), values(rng, (9, 9), C64)
    states = engine.encode(torch.from_numpy(x.T.copy()).cuda(GPU_NUMBER).T, 3)
    first, second = torch.from_dlpack(states), states.to_torch()
    assert first.is_cuda and first.data_ptr() == second.data_ptr()
    assert_states(first.cpu().numpy(), formula(x, 3, "amplitude"))
    theirs = torch.from_numpy(a).cuda(GPU_NUMBER).requires_grad_()
    got = matmul(theirs.mH, a)
    assert got.device == theirs.device
    assert_close(got.cpu().numpy(), wide(a).conj().T @ wide(a), C64)


def test_torchs_side_streams_are_waited_for(real_cuda, engine):
    import torch

    with torch.cuda.device(GPU_NUMBER), torch.cuda.stream(torch.cuda.Stream(GPU_NUMBER)):
        x = torch.zeros(2, device="cuda")
        torch.cuda._sleep(DELAY_CYCLES)
        x += 1
        states = engine.encode(x, 1).to_torch()
        torch.cuda._sleep(DELAY_CYCLES)
        late = states.clone()
        del states
        engine.encode([1, 0], 1)
        assert_states(late.cpu().numpy(), [[0.5**0.5] * 2])


def test_cupy_shares_states_and_operands(rng, real_cuda, engine):
    import cupy

    x, a = rng.random((5, 8)), values(rng, (9, 9), C64)
    with cupy.cuda.Device(GPU_NUMBER), cupy.cuda.Stream(non_blocking=True):
        states = engine.encode(cupy.asarray(x), 3)
        assert cupy.from_dlpack(states).data.ptr == cupy.from_dlpack(states).data.ptr
        assert_states(cupy.from_dlpack(states).get(), formula(x, 3, "amplitude"))
        got = matmul(cupy.asarray(a)[1:, ::2], a[:5])
        assert isinstance(got, cupy.ndarray)
        assert_close(got.get(), wide(a)[1:, ::2] @ wide(a)[:5], C64)
