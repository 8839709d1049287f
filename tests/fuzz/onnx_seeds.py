# SPDX-License-Identifier: MIT
"""Writes the seeds of the ONNX fuzzer into finds/onnx. Each is a model that loads and runs."""

from pathlib import Path

import onnx.parser

SEEDS = {
    "cnn": """(float[n, 1, 4, 4] x) => (float[n, 2] y)
        <float[2, 1, 2, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}, float[2] b = {1, 2},
         float[2, 2] m = {1, 2, 3, 4}> {
        c = Conv <pads = [1, 1, 0, 0], strides = [1, 1], group = 1> (x, w, b)
        d = BatchNormalization (c, b, b, b, b)
        r = Relu (d)
        p = MaxPool <kernel_shape = [2, 2], auto_pad = "SAME_UPPER"> (r)
        s = Add (p, r)
        g = GlobalAveragePool (s)
        f = Flatten (g)
        y = Gemm <transB = 1, alpha = 0.5> (f, m, b)
    }""",
    "decoder": """(int64[n, t] i, float[n, p, 2] past_k)
        => (float[n, t, 2] y, float[n, a, 2] present_k)
        <float16[2, 2] h = {1, 2, 3, 4}, float[2] b = {1, 2}> {
        w = Cast <to = 1> (h)
        e = Gather (w, i)
        x = LayerNormalization <axis = -1> (e, b, b)
        q = MatMul (x, w)
        present_k = Concat <axis = 1> (past_k, q)
        k = Transpose <perm = [0, 2, 1]> (present_k)
        s = MatMul (q, k)
        m = Softmax (s)
        y = Einsum <equation = "bij,bjk->bik"> (m, present_k)
    }""",
    "shapes": """(float[n, 3] x) => (float[m] y, int64[k] z)
        <int64[1] a = {0}, int64[1] b = {-1}, int64[4] d = {1, 0, 2, 1}> {
        s = Shape (x)
        c = ConstantOfShape <value = float[1] {2}> (s)
        e = Expand (c, s)
        l = Less (x, e)
        w = Where (l, x, e)
        p = Pad <mode = "edge"> (w, d)
        t = Slice (p, a, b, b)
        u, v = Split <num_outputs = 2> (t)
        y = Reshape (u, b)
        z = ArgMax <keepdims = 0> (v)
    }""",
    "quantised": """(float[n, 2] x) => (int32[n, 2] y, float[2, 4] z)
        <int8[2, 2] w = {1, -2, 3, 4}, int8 o = {1}, float[2] f = {1, 2}> {
        q, s, p = DynamicQuantizeLinear (x)
        y = MatMulInteger (q, w, p, o)
        d = DequantizeLinear <axis = 0> (w, f)
        z = Resize <mode = "linear"> (d, , f)
    }""",
}

if __name__ == "__main__":
    folder = Path(__file__).with_name("finds") / "onnx"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in SEEDS.items():
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {text}')
        onnx.save(model, folder / f"seed-{name}.onnx")
