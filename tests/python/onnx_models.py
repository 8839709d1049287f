# SPDX-License-Identifier: MIT
"""Small seeded models of each family, spelt as their exporters spell them, with sample inputs."""

import os

import numpy as np
from onnx import helper, numpy_helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

WIDTH, HEADS, HEAD, WORDS, LAYERS = 64, 4, 16, 101, 2
MASKED = np.finfo(np.float32).min


class Graph:
    """`g.Relu(x)` adds a node, and gives its output's name. Numbers become constants."""

    def __init__(self, opset=17):
        self.opset, self.rng = opset, np.random.default_rng(7)
        self.nodes, self.constants, self.inputs, self.outputs, self.sample = [], [], [], [], {}

    def __getattr__(self, kind):
        def add(*inputs, outputs=1, **attributes):
            names = [f"{kind}_{len(self.nodes)}_{i}" for i in range(outputs)]
            inputs = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            self.nodes.append(helper.make_node(kind, inputs, names, names[0][:-2], **attributes))
            return names[0] if outputs == 1 else names

        return add

    def constant(self, value):
        value = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def normal(self, *shape, scale=1.0, mean=0.0):
        return self.rng.normal(mean, scale, shape).astype(np.float32)

    def input(self, name, sample, shape):
        kind = helper.np_dtype_to_tensor_dtype(sample.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        self.sample[name] = sample
        return name

    def output(self, name, value, shape=None, dtype=np.float32):
        for node in self.nodes:
            for names in node.input, node.output:
                names[:] = [name if old == value else old for old in names]
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.outputs.append(helper.make_tensor_value_info(name, kind, shape))
        return self

    def proto(self):
        graph = helper.make_graph(self.nodes, "test", self.inputs, self.outputs, self.constants)
        domains = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        imports = [helper.make_opsetid(*entry) for entry in domains.items()]
        return helper.make_model(graph, ir_version=10, opset_imports=imports)

    def file(self):
        return self.proto().SerializeToString()


def reference(file, inputs):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(file, options)
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def error(got, want):
    """The relative RMS error."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    return np.linalg.norm(got.astype(float) - want) / np.linalg.norm(want.astype(float))


def image(g):
    return g.input("image", g.normal(2, 3, 29, 33), ["batch", 3, "height", "width"])


def conv(g, x, c_in, c_out, size=1, stride=1, group=1, axes=2):
    shape = (c_out, c_in // group, *[size] * axes)
    weights = g.normal(*shape, scale=np.prod(shape[1:]) ** -0.5)
    steps = {"strides": [stride] * axes, "pads": [(size - 1) // 2] * 2 * axes}
    return g.Conv(x, weights, g.normal(c_out, scale=0.1), group=group, **steps)


def batchnorm(g, x, channels):
    spread = [g.normal(channels, scale=0.1, mean=mean) for mean in (1, 0, 0, 1)]
    return g.BatchNormalization(x, *spread)


def head(g, x, channels):
    x = g.Flatten(g.GlobalAveragePool(x))
    logits = g.Gemm(x, g.normal(10, channels), g.normal(10, scale=0.1), transB=1)
    return g.output("logits", logits, ["batch", 10])


def resnet():
    g = Graph()
    x = g.Relu(batchnorm(g, conv(g, image(g), 3, 16, 7, 2), 16))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for channels, stride in (16, 1), (32, 2):
        y = g.Relu(batchnorm(g, conv(g, x, 16, channels, 3, stride), channels))
        y = batchnorm(g, conv(g, y, channels, channels, 3), channels)
        x = g.Relu(g.Add(y, x if stride == 1 else conv(g, x, 16, channels, 1, stride)))
    return head(g, x, 32)


def mobilenet():
    g = Graph()
    x = g.Clip(conv(g, image(g), 3, 12, 3, 2), 0.0, 6.0)
    for stride in 2, 1:
        y = g.Clip(conv(g, x, 12, 72), 0.0, 6.0)
        y = conv(g, g.Clip(conv(g, y, 72, 72, 3, stride, 72), 0.0, 6.0), 72, 12)
        x = g.Add(x, y) if stride == 1 else y
    return head(g, x, 12)


def silu(g, x):
    return g.Mul(x, g.Sigmoid(x))


def efficientnet():
    g = Graph()
    x = silu(g, conv(g, image(g), 3, 12, 3, 2))
    y = silu(g, conv(g, silu(g, conv(g, x, 12, 48)), 48, 48, 5, 1, 48))
    gate = g.Sigmoid(conv(g, silu(g, conv(g, g.GlobalAveragePool(y), 48, 3)), 3, 48))
    return head(g, g.Add(x, conv(g, g.Mul(gate, y), 48, 12)), 12)


def linear(g, x, n_in=WIDTH, n_out=WIDTH):
    return g.Add(g.normal(n_out, scale=0.1), g.MatMul(x, g.normal(n_in, n_out, scale=n_in**-0.5)))


def layernorm(g, x):
    scale, bias = g.normal(WIDTH, scale=0.1, mean=1), g.normal(WIDTH, scale=0.1)
    if g.opset >= 17:
        return g.LayerNormalization(x, scale, bias)
    x = g.Sub(x, g.ReduceMean(x, axes=[-1]))
    spread = g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), axes=[-1]), 1e-12))
    return g.Add(g.Mul(g.Div(x, spread), scale), bias)


def gelu(g, x):
    if g.opset >= 20:
        return g.Gelu(x)
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)


def mlp(g, x):
    return linear(g, gelu(g, linear(g, x, WIDTH, 2 * WIDTH)), 2 * WIDTH)


def convnext():
    g = Graph()
    x = conv(g, image(g), 3, WIDTH, 2, 2)
    y = g.Transpose(conv(g, x, WIDTH, WIDTH, 7, 1, WIDTH), perm=[0, 2, 3, 1])
    y = g.Transpose(mlp(g, layernorm(g, y)), perm=[0, 3, 1, 2])
    return head(g, g.Add(x, g.Mul(g.normal(WIDTH, 1, 1), y)), WIDTH)


def length(g, x, axis):
    return g.Gather(g.Shape(x), [axis])


def split_heads(g, x):
    shape = g.Concat(length(g, x, 0), length(g, x, 1), [-1, HEAD], axis=0)
    return g.Transpose(g.Reshape(x, shape), perm=[0, 2, 1, 3])


def attend(g, q, k, v, mask=None):
    scores = g.Div(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), HEAD**0.5)
    weights = g.Softmax(g.Add(scores, mask) if mask else scores, axis=3)
    return linear(g, g.Reshape(g.Transpose(g.MatMul(weights, v), perm=[0, 2, 1, 3]), [0, 0, -1]))


def attention(g, x, memory=None, mask=None):
    q, k, v = (split_heads(g, linear(g, source)) for source in (x, memory or x, memory or x))
    return attend(g, q, k, v, mask)


def block(g, x, memory=None):
    x = g.Add(x, attention(g, layernorm(g, x), memory))
    return g.Add(x, mlp(g, layernorm(g, x)))


def vit():
    g = Graph()
    x = g.input("image", g.normal(2, 3, 10, 10), ["batch", 3, 10, 10])
    token = g.Expand(g.normal(1, 1, WIDTH), g.Concat(length(g, x, 0), [1, 1], axis=0))
    x = g.Transpose(g.Reshape(conv(g, x, 3, WIDTH, 2, 2), [0, WIDTH, -1]), perm=[0, 2, 1])
    x = block(g, g.Add(g.Concat(token, x, axis=1), g.normal(1, 26, WIDTH)))
    first = g.Gather(layernorm(g, x), 0, axis=1)
    return g.output("logits", g.Gemm(first, g.normal(10, WIDTH), transB=1), ["batch", 10])


def tokens(g, batch):
    return g.input("input_ids", g.rng.integers(WORDS, size=(batch, 13)), ["batch", "new"])


def bert():
    g = Graph(opset=11)
    ids = tokens(g, 3)
    mask = g.input("attention_mask", (np.arange(13) < [[13], [5], [1]]) * 1, ["batch", "new"])
    mask = g.Mul(g.Sub(1.0, g.Cast(g.Unsqueeze(mask, axes=[1, 2]), to=1)), MASKED)
    places = g.Slice(g.normal(1, 40, WIDTH), [0], length(g, ids, 1), [1])
    x = layernorm(g, g.Add(g.Gather(g.normal(WORDS, WIDTH), ids), places))
    for _ in range(LAYERS):
        x = layernorm(g, g.Add(attention(g, x, mask=mask), x))
        x = layernorm(g, g.Add(mlp(g, x), x))
    return g.output("last_hidden_state", x, ["batch", "new", WIDTH])


def language_head(g, x):
    return g.output("logits", g.MatMul(x, g.normal(WIDTH, WORDS)), ["batch", "new", WORDS])


def whisper():
    g = Graph(opset=20)
    x = g.input("features", g.normal(1, 20, 37), ["batch", 20, "frames"])
    x = gelu(g, conv(g, gelu(g, conv(g, x, 20, WIDTH, 3, axes=1)), WIDTH, WIDTH, 3, 2, axes=1))
    memory = layernorm(g, block(g, g.Transpose(x, perm=[0, 2, 1])))
    x = block(g, g.Gather(g.normal(WORDS, WIDTH), tokens(g, 1)), memory)
    return language_head(g, layernorm(g, x))


def pasts(g, layer, heads):
    empty, shape = np.zeros((1, heads, 0, HEAD), np.float32), ["batch", heads, "past", HEAD]
    return [g.input(f"past_key_values.{layer}.{kind}", empty, shape) for kind in ("key", "value")]


def presents(g, layer, heads, pair):
    for kind, value in zip(("key", "value"), pair, strict=True):
        g.output(f"present.{layer}.{kind}", value, ["batch", heads, "total", HEAD])
    return f"present.{layer}.key", f"present.{layer}.value"


def decoder_inputs(g):
    ids = tokens(g, 1)
    return ids, g.input("attention_mask", np.ones((1, 13), np.int64), ["batch", "total"])


def causal(g, ids, mask):
    """The new tokens' positions, and what to add to their scores."""
    total = g.Gather(g.Shape(mask), 1)
    places = g.Range(g.Sub(total, g.Gather(g.Shape(ids), 1)), total, 1)
    earlier = g.LessOrEqual(g.Range(0, total, 1), g.Unsqueeze(places, [1]))
    seen = g.And(earlier, g.Unsqueeze(g.Cast(mask, to=9), [1, 2]))
    return places, g.Where(seen, 0.0, MASKED)


def remember(g, layer, heads, pair):
    joined = zip(pasts(g, layer, heads), pair, strict=True)
    return presents(g, layer, heads, [g.Concat(old, new, axis=2) for old, new in joined])


def gpt():
    g = Graph(opset=20)
    ids, mask = decoder_inputs(g)
    places, mask = causal(g, ids, mask)
    x = g.Add(g.Gather(g.normal(WORDS, WIDTH), ids), g.Gather(g.normal(200, WIDTH), places))
    for layer in range(LAYERS):
        joint = linear(g, layernorm(g, x), WIDTH, 3 * WIDTH)
        q, *new = (split_heads(g, y) for y in g.Split(joint, axis=2, num_outputs=3, outputs=3))
        x = g.Add(x, attend(g, q, *remember(g, layer, HEADS, new), mask))
        x = g.Add(x, mlp(g, layernorm(g, x)))
    return language_head(g, layernorm(g, x))


ANGLES = np.outer(np.arange(200), 1e4 ** -(np.arange(0, HEAD, 2) / HEAD)).astype(np.float32)


def llama():
    g = Graph(opset=20)
    ids, mask = decoder_inputs(g)
    places, mask = causal(g, ids, mask)
    angles = g.Gather(np.tile(ANGLES, 2), places)
    cos, sin = g.Cos(angles), g.Sin(angles)

    def norm(x):
        spread = g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), [-1]), 1e-5))
        return g.Mul(g.normal(WIDTH, scale=0.1, mean=1), g.Mul(x, g.Reciprocal(spread)))

    def rotate(x):
        low, high = (g.Slice(x, [start], [start + HEAD // 2], [3]) for start in (0, HEAD // 2))
        return g.Add(g.Mul(x, cos), g.Mul(g.Concat(g.Neg(high), low, axis=-1), sin))

    def share(x):
        return g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [1, 1, 2, 1, 1]), [0, HEADS, -1, HEAD])

    x = g.Gather(g.normal(WORDS, WIDTH), ids)
    for layer in range(LAYERS):
        y = norm(x)
        q, k, v = (split_heads(g, linear(g, y, WIDTH, heads * HEAD)) for heads in (HEADS, 2, 2))
        x = g.Add(x, attend(g, rotate(q), *map(share, remember(g, layer, 2, [rotate(k), v])), mask))
        y = norm(x)
        x = g.Add(x, linear(g, g.Mul(silu(g, linear(g, y)), linear(g, y))))
    return language_head(g, norm(x))


def llama_int4(quantised=True):
    """As onnxruntime-genai's builder writes it. The float model has the weights before rounding."""
    g, microsoft = Graph(opset=21), {"domain": "com.microsoft"}

    def product(x, n=WIDTH):
        blocks = g.normal(n, WIDTH // 32, 32, scale=WIDTH**-0.5)
        if not quantised:
            return g.MatMul(x, blocks.reshape(n, WIDTH).T)
        scales = abs(blocks).max(2) / 7
        codes = (np.rint(blocks / scales[..., None]) + 8).astype(np.uint8)
        packed = codes[..., ::2] | codes[..., 1::2] << 4
        sizes = {"K": WIDTH, "N": n, "bits": 4, "block_size": 32}
        return g.MatMulNBits(x, packed, scales, **sizes, **microsoft)

    def add_and_norm(x, y):
        scale = g.normal(WIDTH, scale=0.1, mean=1)
        names = g.SkipSimplifiedLayerNormalization(
            x, y, scale, epsilon=1e-5, outputs=4, **microsoft
        )
        g.nodes[-1].output[1:3] = "", ""
        return names[3], names[0]

    ids, mask = decoder_inputs(g)
    last = g.Cast(g.Sub(g.ReduceSum(mask, [1], keepdims=0), 1), to=6)
    total = g.Cast(g.Gather(g.Shape(mask), 1), to=6)
    x = g.Gather(g.normal(WORDS, WIDTH), ids)
    y = g.SimplifiedLayerNormalization(x, g.normal(WIDTH, scale=0.1, mean=1), epsilon=1e-5)
    for layer in range(LAYERS):
        known = *pasts(g, layer, 2), last, total, np.cos(ANGLES), np.sin(ANGLES)
        heads = {"num_heads": HEADS, "kv_num_heads": 2, "do_rotary": 1, "outputs": 3}
        y, *pair = g.GroupQueryAttention(product(y, 8 * HEAD), "", "", *known, **heads, **microsoft)
        presents(g, layer, 2, pair)
        x, y = add_and_norm(x, product(y))
        x, y = add_and_norm(x, product(g.Mul(silu(g, product(y)), product(y))))
    return g.output("logits", product(y, WORDS), ["batch", "new", WORDS])


FLOAT_FAMILIES = resnet, mobilenet, efficientnet, convnext, vit, bert, whisper, gpt, llama
DECODERS = gpt, llama, llama_int4


def feed(model, state, ids, start, stop):
    """The logits of a decoder for tokens `start` to `stop`, after those that `state` has seen."""
    inputs = {"input_ids": ids[:, start:stop], "attention_mask": np.ones_like(ids[:, :stop])}
    return model.run(inputs, state=state)["logits"]
