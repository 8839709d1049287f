# SPDX-License-Identifier: MIT
"""What the package takes as an array, and DLPack in both directions."""

import ctypes
import gc
import weakref

import numpy as np
import pytest

import qrt
import qrt.fixed as sf
from qrt import _interop, _qrt, dtype, linalg, native, utils
from qrt.dtype import static_cast
from support import assert_same_bits, bf16, codes, run_python

NUMPY_TYPES = ["bool", "int8", "uint16", "int64", "float16", "float32", "float64", "complex64"]
TORCH_TYPES = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "float16", "int32"]


class Producer:
    """Offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def edited_capsule(array, offset, value):
    """A versioned capsule with the bytes of `value` written into its struct."""
    capsule = array.__dlpack__(max_version=(1, 0))
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(
        capsule, b"dltensor_versioned"
    )
    ctypes.memmove(address + offset, value.tobytes(), value.nbytes)
    return capsule


@pytest.mark.parametrize("producer", [Producer, OldProducer])
@pytest.mark.parametrize("name", NUMPY_TYPES)
def test_strided_tensors_go_in_and_out_with_no_copy(producer, name):
    view = np.arange(120).astype(name).reshape(4, 5, 6)[::-1, 1:, ::2].transpose(2, 0, 1)
    for shared in (qrt.from_dlpack(producer(view)), np.from_dlpack(producer(qrt.to_dlpack(view)))):
        assert (shared.dtype, shared.shape) == (view.dtype, view.shape)
        assert (shared.ctypes.data, shared.strides) == (view.ctypes.data, view.strides)


@pytest.mark.parametrize(
    "t", [t for t in dtype.float_dtypes if isinstance(t, np.dtype)], ids=dtype.dtype2str
)
def test_every_float_type_survives_a_round_trip(t):
    x = static_cast(np.arange(1, 17).reshape(2, 8), t)
    assert_same_bits(qrt.from_dlpack(qrt.to_dlpack(x)), x)


def test_read_only_is_honoured_both_ways():
    x = np.arange(4.0)
    assert qrt.from_dlpack(Producer(x)).flags.writeable
    x.flags.writeable = False
    shared = qrt.from_dlpack(Producer(x))
    with pytest.raises(ValueError, match="WRITEABLE"):
        shared.flags.writeable = True
    assert not np.from_dlpack(qrt.to_dlpack(x)).flags.writeable
    with pytest.raises(BufferError, match="cannot mark a tensor as read-only"):
        qrt.to_dlpack(x).__dlpack__()


@pytest.mark.parametrize(
    "share",
    [
        lambda x: qrt.from_dlpack(Producer(x))[1:],
        lambda x: qrt.from_dlpack(OldProducer(x)),
        lambda x: np.from_dlpack(qrt.to_dlpack(x)),
        lambda x: qrt.to_dlpack(x).__dlpack__(),
        lambda x: qrt.to_dlpack(x).__dlpack__(max_version=(1, 1)),
    ],
)
def test_memory_lives_exactly_as_long_as_its_last_user(share):
    x = np.arange(4.0)
    alive, user = weakref.ref(x), share(x)
    del x
    gc.collect()
    assert alive() is not None
    del user
    assert alive() is None


def test_a_capsule_is_taken_only_once():
    capsule = np.arange(3.0).__dlpack__()
    assert static_cast(capsule, "int8").tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="used_dltensor"):
        static_cast(capsule, "int8")


def test_byte_offset_is_honoured():
    capsule = edited_capsule(np.arange(5.0)[:3], 72, np.uint64(16))
    assert qrt.from_dlpack(capsule).tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("offset", "value", "error", "words"),
    [
        (0, np.uint32(2), RuntimeError, "DLPack 2"),
        (40, np.int32(2), ValueError, "array: the tensor is on a GPU"),
        (52, np.uint8(99), TypeError, "code 99"),
    ],
)
def test_a_tensor_that_cannot_be_used_is_named_and_let_go(offset, value, error, words):
    x = np.arange(3.0)
    alive, capsule = weakref.ref(x), edited_capsule(x, offset, value)
    with pytest.raises(error, match=words):
        static_cast(capsule, "int8")
    del x, capsule
    assert alive() is None


def test_the_exporters_keywords():
    x = np.arange(3.0)
    copy = np.from_dlpack(qrt.to_dlpack(x), copy=True)
    assert copy.tolist() == [0, 1, 2] and not np.shares_memory(copy, x)
    with pytest.raises(BufferError, match="on the CPU"):
        qrt.to_dlpack(x).__dlpack__(dl_device=(2, 0))
    with pytest.raises(TypeError, match="max_version"):
        qrt.to_dlpack(x).__dlpack__(max_version=1)


@pytest.mark.parametrize("name", ["int16", "uint64", "float16", "float32", "float64", "bfloat16"])
@pytest.mark.parametrize("shape", [(), (3, 4)])
def test_the_other_byte_order_gives_the_right_values(rng, name, shape):
    x = np.asarray(rng.integers(1, 100, shape)).astype(name)
    swapped = codes(x).byteswap().view(x.dtype.newbyteorder())
    assert_same_bits(static_cast(swapped.T, "float32"), x.T.astype(np.float32))
    with pytest.raises(ValueError, match="byte order"):
        qrt.to_dlpack(swapped)


def test_misaligned_arrays_give_the_right_values():
    records = np.zeros(5, [("tag", "u1"), ("value", "f4")])
    records["value"] = range(5)
    assert static_cast(records["value"], "int8").tolist() == [0, 1, 2, 3, 4]
    shifted = np.frombuffer(b"x" + np.float64([1, 2]).tobytes(), np.float64, offset=1)
    assert static_cast(shifted, "int8").tolist() == [1, 2]


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        (None, TypeError, "array must be an array, not NoneType"),
        ("1", TypeError, "array must be an array, not str"),
        ([[1], [2, 3]], ValueError, "array is not an array"),
        (np.array([1], object), TypeError, "array has dtype object"),
        (np.zeros(1, "M8[s]"), TypeError, "datetime64"),
        (np.zeros(1, [("sf16", ">i2")]), TypeError, ">i2"),
        (np.zeros((1,) * 33), ValueError, "array: rank is 33"),
        (np.broadcast_to(np.int8(0), (2**45,)), MemoryError, "out of memory"),
        (
            type("Liar", (), {"__dlpack__": lambda self, **_: 7})(),
            ValueError,
            "not a DLPack capsule",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_array_is_named(value, error, words):
    with pytest.raises(error, match=words):
        static_cast(value, "float32")


@pytest.mark.parametrize(
    "use",
    [
        lambda x: static_cast(x, "int8"),
        lambda x: static_cast([[x[0]], [x[0].data]], "int8"),
        lambda x: static_cast(type("Variable", (), {"__array__": lambda *_, **__: x})(), "int8"),
        lambda x: native.mul_f32(x.data, x),
        lambda x: linalg.matmul(x, x.data.T),
        lambda x: linalg.matmul(x.data[:, :1], x.data, out=x),
        lambda x: linalg.Matmul(x, x.data.T).execute(),
        lambda x: sf.asarray(x),
        lambda x: sf.asarray(np.ma.array(static_cast(x.data, "sf16"), mask=x.mask)),
        lambda x: qrt.config(analog={"tcos": x[0]}),
        qrt.from_dlpack,
        qrt.to_dlpack,
        utils.align_ndarray_page_boundary,
    ],
)
def test_masked_elements_are_refused(use):
    x = np.float32([[0.25, 0.5, 0.75]])
    with pytest.raises(ValueError, match=r"has masked elements \(1 of [36]\).*filled"):
        use(np.ma.masked_equal(x, 0.5))
    use(np.ma.array(x, mask=False))


def test_a_mask_is_found_inside_lists():
    row = np.ma.masked_equal([3, -9, 4], -9)
    values, mask = _interop.split_mask([[1, 2, 3], row, (np.ma.masked, 5, 6)])
    assert mask.tolist() == [[0, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert type(values) is np.ndarray and values[~mask].tolist() == [1, 2, 3, 3, 4, 5, 6]
    assert static_cast(row[::2], "int8").tolist() == [3, 4]


def test_results_are_page_aligned_writable_and_reuse_the_pool():
    x = np.ones(100_000, np.float32)
    y = static_cast(x, "bfloat16")
    address = y.ctypes.data
    assert type(y) is np.ndarray and y.flags.c_contiguous and address % 4096 == 0
    y.flags.writeable = False
    y.flags.writeable = True
    part = y[5:]
    del y
    assert static_cast(x * 2, "bfloat16").ctypes.data != address and part[0] == 1
    del part
    assert static_cast(x, "bfloat16").ctypes.data == address


@pytest.mark.parametrize("name", TORCH_TYPES)
def test_torch_tensors_go_in_and_out_with_no_copy(torch, name):
    tensor = (2.0 ** torch.arange(8)).reshape(2, 4).to(getattr(torch, name))[:, 1:].T
    array = qrt.from_dlpack(tensor)
    assert (array.dtype, array.ctypes.data) == (np.dtype(name), tensor.data_ptr())
    assert static_cast(tensor, "int32").tolist() == [[2, 32], [4, 64], [8, 128]]
    back = torch.from_dlpack(qrt.to_dlpack(array))
    assert (back.dtype, back.stride(), back.data_ptr()) == (tensor.dtype, (1, 4), tensor.data_ptr())


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_torch_gets_a_copy_of_a_reversed_view(torch, name):
    x = np.arange(6).astype(name).reshape(2, 3)
    for view in (x[::-1], x[:, ::-2].T, x[:1][::-1], x[::-1, :0]):
        for offer in (qrt.to_dlpack(view), Producer(qrt.to_dlpack(view))):
            assert torch.from_dlpack(offer).tolist() == view.tolist()
    with pytest.raises(BufferError, match="only through a copy"):
        torch.from_dlpack(qrt.to_dlpack(x[::-1]), copy=False)


def test_torchs_float4_pairs_go_in_and_out(torch, rng):
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    table = np.concatenate([magnitudes, -magnitudes])
    data = torch.from_numpy(rng.integers(0, 256, (3, 6), np.uint8))
    for part in (data, data[:, :3], data[:, 1:5], data[::2, ::2], data.T, data[:0]):
        want = np.empty((len(part), 2 * part.shape[1]))
        want[:, ::2], want[:, 1::2] = table[part.numpy() % 16], table[part.numpy() // 16]
        assert_same_bits(static_cast(part.view(torch.float4_e2m1fn_x2), "float64"), want)
        packed = ["float4_e2m1fn_x4", torch.float4_e2m1fn_x2] * (want.shape[1] % 4 == 0)
        for name in ["float4_e2m1fn", *packed]:
            back = torch.from_dlpack(qrt.to_dlpack(static_cast(want, name)[::-1]))
            assert back.dtype == torch.float4_e2m1fn_x2
            assert back.view(torch.uint8).equal(part.flip(0))
    shared = qrt.from_dlpack(data.view(torch.float4_e2m1fn_x2))
    assert (shared.dtype, shared.shape) == (dtype.float4_e2m1fn_x4, (3, 3))
    assert torch.from_dlpack(qrt.to_dlpack(shared)).data_ptr() == data.data_ptr()
    with pytest.raises(ValueError, match="even length"):
        qrt.from_dlpack(data[:, :3].view(torch.float4_e2m1fn_x2))
    with pytest.raises(BufferError, match="in pairs"):
        torch.from_dlpack(qrt.to_dlpack(static_cast([1, 2, 3], "float4_e2m1fn")))


def test_torch_parameters_lazy_views_and_empty_tensors(torch):
    weights = torch.nn.Parameter(torch.ones(3, 2, dtype=torch.bfloat16))
    assert native.linear_fprop(bf16([1, 2]), weights).tolist() == [3, 3, 3]
    negated = torch.tensor([1 + 2j]).conj().imag
    assert negated.is_neg() and static_cast(negated, "int8").tolist() == [-2]
    with pytest.raises(ValueError, match="lazily conjugated"):
        qrt.from_dlpack(torch.tensor([1j]).conj())
    assert qrt.from_dlpack(torch.empty(0, 3)).shape == (0, 3)


@pytest.mark.parametrize("name", ["float16", "float32", "int64", "complex64"])
def test_a_misaligned_torch_tensor_is_copied(torch, name):
    data = bytearray(b"x" + np.arange(1, 40).astype(name).tobytes())
    tensor = torch.frombuffer(data, dtype=getattr(torch, name), offset=1)
    assert _qrt.as_array(tensor[::2], "x").tolist() == list(range(1, 40, 2))
    with pytest.raises(ValueError, match="alignment"):
        qrt.from_dlpack(tensor)


def test_torch_tensors_that_cannot_be_used_are_named(torch):
    with pytest.raises(ValueError, match="array is on the device meta"):
        static_cast(torch.ones(2, device="meta"), "int8")
    with pytest.raises(TypeError, match="dense"):
        static_cast(torch.eye(2).to_sparse(), "int8")
    with pytest.raises(TypeError, match="us must be of dtype .*bfloat16.* but is float32"):
        native.mul_elementwise(torch.ones(2), bf16([1, 2]))


def test_torchs_lazy_zeros_are_read_as_zeros(torch):
    x = torch.ones(5, requires_grad=True)
    (gradient,) = torch.autograd.grad(torch.sgn(x).sum(), x)
    assert gradient._is_zerotensor()
    for zeros in (gradient, gradient[2:]):
        assert static_cast(zeros, "int8").tolist() == [0] * len(zeros)
        assert linalg.matmul(zeros, torch.ones(len(zeros))).item() == 0
        with pytest.raises(ValueError, match="zero, so it cannot be shared"):
            qrt.from_dlpack(zeros)


@pytest.mark.parametrize("use", [lambda x: static_cast(x, "int8"), qrt.from_dlpack])
def test_torch_tensors_with_no_memory_are_refused(torch, use):
    fake = torch._subclasses.FakeTensorMode().from_tensor(torch.ones(5))
    freed, cut, strided = torch.ones(5)[2:], torch.ones(5)[2:], torch.ones(5)[::2]
    for tensor, size in ((freed, 0), (cut, 16), (strided, 16)):
        tensor.untyped_storage().resize_(size)
    for tensor in (fake, fake[2:], freed, cut, strided):
        with pytest.raises(TypeError, match="no memory behind it"):
            use(tensor)
    with pytest.raises(TypeError, match="no memory behind it"):
        torch.vmap(use)(torch.ones(2, 3))


@pytest.mark.parametrize(
    "write",
    [
        lambda a, out: linalg.matmul(a, a, out=out),
        lambda a, out: linalg.matmul(a, a, out=out.detach()),
        lambda a, out: linalg.Matmul(a, a, out=out.T).execute(),
        lambda a, out: qrt.tensor.binary_contraction("ij,jk", a, a, out=out),
    ],
)
def test_autograd_learns_that_out_was_overwritten(torch, write):
    x = torch.ones(2, 2, requires_grad=True)
    saved = x.exp()
    write(np.ones((2, 2), np.float32), saved)
    assert saved.tolist() == [[2, 2], [2, 2]]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


def test_no_gradient_passes_through_what_out_replaced(torch):
    x, a = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
    y = x + x
    linalg.matmul(a, a[0], out=y[0])
    y.sum().backward()
    assert x.grad.tolist() == [[0, 0], [2, 2]]
    assert linalg.matmul(a, a, out=x) is x and x.is_leaf
    with torch.inference_mode():
        assert linalg.matmul(a, a, out=torch.empty(2, 2)).tolist() == [[2, 2], [2, 2]]


def test_the_interpreter_exits_cleanly_with_results_and_capsules_alive():
    assert "[1. 1.]" in run_python("""
        import numpy as np, qrt
        y = qrt.dtype.static_cast(np.ones(2), "float32")
        kept = [y, qrt.to_dlpack(y).__dlpack__(), np.from_dlpack(qrt.to_dlpack(np.ones(2)))]
        kept.append(kept)
        print(y)
    """)


def test_a_data_frame_may_mix_its_kinds_of_numbers():
    import pandas as pd

    frame = pd.DataFrame({"a": [True, False], "b": pd.array([2, 2**53 + 1], "Int64")})
    assert static_cast(frame, "int64").tolist() == [[1, 2], [0, 2**53 + 1]]
    frame["b"] = pd.array([0.5, -1], "Float64")
    assert qrt.linalg.matmul(frame, np.eye(2)).tolist() == [[1, 0.5], [0, -1]]
    assert qrt.fixed.asarray(frame[1:]).numpy().tolist() == [[0, -1]]
    with pytest.raises(TypeError, match="dtype object"):
        static_cast(frame.assign(c="text"), "float32")
