# SPDX-License-Identifier: MIT
"""What the layers refuse, and how much memory they take."""

import inspect
import re

import numpy as np
import pytest

from qrt import _qrt, ai, generic, native
from support import bf16, run_python


def ones(*shape):
    return np.broadcast_to(bf16(1), shape)


IMAGE, KERNELS, VECTOR = ones(4, 5, 6), ones(4, 4, 3, 3), ones(4)
WINDOW = {"padding": 0, "stride": 1, "dilation": 1}
POOL = {"features": IMAGE, "kernel_size": 2, "stride": 2, "padding": 0}
#: A right call of each layer, in the order of its parameters.
CALLS = {
    native.mul_elementwise: {"us": VECTOR, "vs": VECTOR},
    native.calc_scaled_periodic_nl_fprop: {"features": VECTOR, "weights": VECTOR},
    ai.linear_fprop: {"features": VECTOR, "weights": ones(3, 4)},
    ai.conv_fprop: {"features": IMAGE, "kernels": KERNELS} | WINDOW,
    ai.conv_transpose_fprop: {"features": IMAGE, "kernels": KERNELS}
    | WINDOW
    | {"output_padding": 0},
    ai.batchnorm2d_fprop: {"features": IMAGE}
    | dict.fromkeys(["means", "variances", "weights", "bias"], VECTOR)
    | {"eps": 1e-5},
    ai.calc_kan_layer_fprop: {"features": VECTOR}
    | {"phis": ones(3, 4, 2), "ampls": ones(3, 4, 2), "ks": ones(2)},
    ai.add_bias_fprop: {"features": IMAGE, "bias": VECTOR},
    ai.add_fprop: {"features": IMAGE, "others": IMAGE},
    ai.relu_fprop: {"features": IMAGE},
    ai.sigmoid_fprop: {"features": IMAGE},
    ai.softmax_fprop: {"features": IMAGE},
    ai.maxpool2d_fprop: POOL,
    ai.avgpool2d_fprop: POOL | {"count_include_pad": True},
    ai.adaptive_maxpool2d_fprop: {"features": IMAGE, "output_size": 2},
    ai.adaptive_avgpool2d_fprop: {"features": IMAGE, "output_size": 2},
}


def assert_refused(layer, changes, error, text):
    before = _qrt.counters(0)["jobs"]
    with pytest.raises(error, match=re.escape(text).replace(r"\*", ".*")):
        layer(**CALLS[layer] | changes)
    assert _qrt.counters(0)["jobs"] == before


@pytest.mark.parametrize("layer", CALLS)
def test_arguments_are_positional_or_named_and_end_with_the_device(layer):
    parameters = inspect.signature(layer).parameters.values()
    positional = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert positional == [*CALLS[layer], "device_id"]
    result = layer(*CALLS[layer].values(), 7)
    assert result.flags.writeable
    np.testing.assert_array_equal(result, layer(**CALLS[layer]))


@pytest.mark.parametrize("layer", CALLS)
@pytest.mark.parametrize("wrong", ["float32", "float16", "int8", "object"])
def test_a_wrong_dtype_is_a_type_error(layer, wrong):
    for name, value in CALLS[layer].items():
        if isinstance(value, np.ndarray):
            text = f"{name} must be of dtype <class 'ml_dtypes.bfloat16'> but is {wrong}"
            assert_refused(layer, {name: np.ones(value.shape, wrong)}, TypeError, text)


@pytest.mark.parametrize(
    ("layer", "changes", "text"),
    [
        (native.mul_elementwise, {"vs": ones(5)}, "us has shape (4,), but vs has shape (5,)"),
        (ai.linear_fprop, {"weights": ones(3, 5)}, "(4,) and weights (3, 5)"),
        (ai.linear_fprop, {"features": ones()}, "() and weights (3, 4)"),
        (ai.linear_fprop, {"bias": VECTOR}, "bias has shape (4,), but the layer has 3"),
        (ai.linear_fprop, {"activation": "tanh"}, "activation is 'tanh'"),
        (ai.conv_fprop, {"features": ones(5, 6)}, "features has shape (5, 6)"),
        (ai.conv_fprop, {"kernels": ones(4, 3, 3)}, "(4, 5, 6) and kernels (4, 3, 3)"),
        (ai.conv_fprop, {"kernels": ones(4, 3, 3, 3)}, "(4, 5, 6) and kernels (4, 3, 3, 3)"),
        (ai.conv_fprop, {"kernels": ones(3, 2, 3, 3), "groups": 2}, "groups=2"),
        (ai.conv_fprop, {"kernels": ones(4, 4, 0, 3)}, "size of the kernels is (0, 3)"),
        (ai.conv_fprop, {"kernels": ones(4, 4, 8, 3), "padding": 1}, "(8, 3)*only (7, 8)"),
        (ai.conv_fprop, {"dilation": 3, "stride": 9}, "span (7, 7)*only (5, 6)"),
        (ai.conv_fprop, {"stride": 0}, "stride is 0"),
        (ai.conv_fprop, {"stride": (1, 2, 3)}, "stride is (1, 2, 3)"),
        (ai.conv_fprop, {"dilation": (1, 0)}, "dilation is 0"),
        (ai.conv_fprop, {"padding": "full"}, "padding is 'full'*'same' or 'valid'"),
        (ai.conv_fprop, {"padding": "same", "stride": 2}, "needs a stride of 1"),
        (ai.conv_fprop, {"padding": -1}, "padding is -1"),
        (ai.conv_fprop, {"padding": 2**70}, f"padding is {2**70}"),
        (ai.conv_fprop, {"padding": 2**30}, "at most 2^30 pixels a side"),
        (ai.conv_fprop, {"groups": 0}, "groups is 0"),
        (ai.conv_fprop, {"bias": ones(3)}, "bias has shape (3,), but the layer has 4"),
        (ai.conv_transpose_fprop, {"kernels": ones(3, 4, 3, 3)}, "kernels (3, 4, 3, 3)"),
        (ai.conv_transpose_fprop, {"output_padding": 1}, "output_padding is (1, 1)*stride (1, 1)"),
        (ai.conv_transpose_fprop, {"padding": 4}, "(5, 6) with padding (4, 4)*(-1, 0)"),
        (ai.batchnorm2d_fprop, {"variances": ones(5)}, "variances has shape (5,)*4 channels"),
        (ai.batchnorm2d_fprop, {"features": VECTOR}, "features has shape (4,)"),
        (ai.batchnorm2d_fprop, {"eps": -1}, "eps is -1"),
        (ai.batchnorm2d_fprop, {"eps": np.nan}, "eps is nan"),
        (ai.calc_kan_layer_fprop, {"ampls": ones(3, 4, 1)}, "(3, 4, 2), but ampls*(3, 4, 1)"),
        (ai.calc_kan_layer_fprop, {"ks": ones(3)}, "phis (3, 4, 2) and ks (3,)"),
        (ai.calc_kan_layer_fprop, {"features": ones(5)}, "(5,), phis (3, 4, 2)"),
        (ai.add_bias_fprop, {"bias": ones(6)}, "(4, 5, 6) and bias (6,)"),
        (ai.add_fprop, {"others": VECTOR}, "(4, 5, 6), but others has shape (4,)"),
        (ai.maxpool2d_fprop, {"kernel_size": 6}, "(6, 6), but the padded image only (5, 6)"),
        (ai.maxpool2d_fprop, {"padding": 2}, "padding is (2, 2)*kernel_size (2, 2)"),
        (ai.maxpool2d_fprop, {"stride": 0}, "stride is 0"),
        (ai.avgpool2d_fprop, {"kernel_size": 0}, "kernel_size is 0"),
        (ai.adaptive_avgpool2d_fprop, {"features": ones(1, 0, 2)}, "(1, 0, 2)"),
        (ai.adaptive_maxpool2d_fprop, {"output_size": -1}, "output_size is -1"),
    ],
)
def test_a_wrong_size_or_value_is_a_value_error(layer, changes, text):
    assert_refused(layer, changes, ValueError, text)


@pytest.mark.parametrize("stride", [1.5, None, "same", (1, "2")])
def test_a_size_must_be_whole_numbers(stride):
    assert_refused(ai.conv_fprop, {"stride": stride}, TypeError, "stride")


def test_a_handle_must_suit_its_layer():
    plain, transposed = ai.upload_conv_weights(KERNELS), ai.upload_conv_transpose_weights(KERNELS)
    with pytest.raises(ValueError, match="must not come from upload_conv_transpose_weights"):
        ai.conv_fprop_preloaded_weights(IMAGE, transposed)
    with pytest.raises(ValueError, match="must come from upload_conv_transpose_weights"):
        ai.conv_transpose_fprop_preloaded_weights(IMAGE, plain)
    with pytest.raises(ValueError, match="uploaded as Features"):
        features = generic.upload(ones(3, 4), generic.DataRole.Features)
        ai.linear_fprop_preloaded_weights(VECTOR, features)
    with pytest.raises(TypeError, match="handle must come from an upload, but is ndarray"):
        ai.linear_fprop_preloaded_weights(VECTOR, ones(3, 4))
    with pytest.raises(ValueError, match=r"weights has shape \(4, 5, 6\)"):
        ai.upload_conv_weights(IMAGE)
    with pytest.raises(TypeError, match="data must be of dtype .* but is float64"):
        generic.upload(np.ones(3))
    with pytest.raises(TypeError, match="role must be"):
        generic.upload(VECTOR, "weights")


@pytest.mark.parametrize("rounding", ["precise", "stepwise"])
@pytest.mark.parametrize(
    "call",
    [
        "ai.conv_fprop(ones(30, 64, 56, 56), ones(64, 64, 3, 3), 1)",
        "ai.conv_transpose_fprop(ones(10, 64, 56, 56), ones(64, 8, 4, 4), 1, 2)",
        "ai.calc_kan_layer_fprop(ones(2560, 64), ones(64, 64, 8), ones(64, 64, 8), ones(8))",
    ],
)
def test_scratch_memory_is_bounded(call, rounding):
    """Untiled, each of these would need over 100 MiB."""
    source = f"""
        import re, ml_dtypes, numpy as np
        from qrt import ai

        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

        arrays = []
        def ones(*shape):
            arrays.append(np.ones(shape, ml_dtypes.bfloat16))
            return arrays[-1]

        before = peak()
        arrays.append({call})
        print(peak() - before - sum(array.nbytes for array in arrays))
    """
    assert int(run_python(source, QRT_ROUNDING=rounding, QRT_NUM_THREADS="2")) < 64 << 20
