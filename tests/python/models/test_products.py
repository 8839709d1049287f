# SPDX-License-Identifier: MIT
"""The operators with a product, beside onnxruntime. Their factors are small integers, which
bfloat16 holds, so only a softmax's weights are rounded."""

import zlib

import numpy as np
import pytest
from operator_runs import build, check, damage, oracle, ours, run

from operator_cases import Draw, Node

F32 = np.float32
OPSET = 23
GROUP_ATTENTION = "com.microsoft.GroupQueryAttention"


def small(rng, *shape):
    return rng.integers(-15, 16, shape).astype(F32)


def sizes(rng, count, most=5):
    return rng.integers(1, most + 1, count).tolist()


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def matmul(rng):
    b, m, k, n = sizes(rng, 4, 19)
    left = pick(rng, [k], [m, k], [b, m, k], [2, 1, m, k])
    return Node([small(rng, *left), small(rng, *pick(rng, [k], [k, n], [b, k, n]))], {}, 1)


def gemm(rng):
    (m, k, n), (turn_a, turn_b) = sizes(rng, 3, 19), rng.integers(0, 2, 2).tolist()
    a, b = small(rng, m, k), small(rng, k, n)
    c = small(rng, *pick(rng, [], [n], [m, 1], [m, n]))
    scales = {"alpha": pick(rng, 1.0, 0.5), "beta": pick(rng, 1.0, 0.0, -2.0)}
    inputs = [a.T.copy() if turn_a else a, b.T.copy() if turn_b else b, c]
    return Node(inputs, {"transA": turn_a, "transB": turn_b, **scales}, 1)


def conv(rng, transposed=False):
    axes, (groups, channels, filters) = pick(rng, 1, 2), sizes(rng, 3, 3)
    attributes = {"group": groups, "strides": sizes(rng, axes, 3)}
    if pick(rng, True, True, False):
        attributes["dilations"] = sizes(rng, axes, 2)
        attributes["pads"] = rng.integers(0, 3, 2 * axes).tolist()
    elif not transposed:
        attributes["auto_pad"] = pick(rng, "SAME_UPPER", "SAME_LOWER", "VALID")
    if transposed:
        attributes["output_padding"] = [int(rng.integers(s)) for s in attributes["strides"]]
    x = small(rng, pick(rng, 1, 2), groups * channels, *rng.integers(5, 10, axes))
    shape = (groups * channels, filters) if transposed else (groups * filters, channels)
    bias = pick(rng, [], [small(rng, groups * filters)])
    return Node([x, small(rng, *shape, *sizes(rng, axes, 3)), *bias], attributes, 1)


def einsum(rng):
    equation = pick(rng, "ij,jk", "bij,bkj->bki", "i,j->ij", "iij->j", "ij->", "ijk->ki", "i,ij->")
    size = dict(zip("bijk", sizes(rng, 4, 9), strict=True))
    terms = equation.partition("->")[0].split(",")
    return Node([small(rng, *map(size.get, term)) for term in terms], {"equation": equation}, 1)


def matmul_integer(rng):
    m, k, n = sizes(rng, 3, 19)
    shapes = (2, m, k), (k, n), (), pick(rng, (), (n,))
    inputs = [rng.integers(0, 256, shape).astype(np.uint8) for shape in shapes]
    return Node(inputs[: pick(rng, 2, 3, 4)], {}, 1)


def matmul_nbits(rng):
    (m, n), k, block = sizes(rng, 2, 9), pick(rng, 16, 40, 96), pick(rng, 16, 32)
    blocks = -(-k // block)
    codes = rng.integers(0, 256, (n, blocks, block // 2), np.uint8)
    scales = rng.choice([0.25, -0.5, 2], n * blocks).astype(F32)
    zeros = pick(rng, None, rng.integers(0, 256, n * -(-blocks // 2), np.uint8))
    inputs = [small(rng, m, k), codes, scales, zeros, None, small(rng, n)]
    return Node(inputs, {"K": k, "N": n, "bits": 4, "block_size": block}, 1)


def attention(rng):
    batch, shared, group, queries, keys = sizes(rng, 5, 3)
    q = small(rng, batch, shared * group, queries, 8) / 16
    k, v = (small(rng, batch, shared, keys, 8) / 16 for _ in range(2))
    mask = pick(rng, [], [small(rng, queries, keys) / 4])
    return Node([q, k, v, *mask], {"is_causal": pick(rng, 0, 1) if queries == keys else 0}, 1)


def group_attention(rng):
    batch, shared, group = sizes(rng, 3, 3)
    past, tokens = pick(rng, (0, 6), (7, 1))
    new = [small(rng, batch, tokens, shared * heads * 16) / 16 for heads in (group, 1, 1)]
    old = [small(rng, batch, shared, past, 16) / 16 for _ in range(2)]
    lengths = [np.full(batch, past + tokens - 1, np.int32), np.array(past + tokens, np.int32)]
    attributes = {"num_heads": shared * group, "kv_num_heads": shared}
    return Node([*new, *old, *lengths], attributes | {"local_window_size": pick(rng, -1, 3)}, 3)


MAKERS = {
    "Attention": attention,
    "Conv": conv,
    "ConvTranspose": lambda rng: conv(rng, transposed=True),
    "Einsum": einsum,
    "Gemm": gemm,
    "MatMul": matmul,
    "MatMulInteger": matmul_integer,
    GROUP_ATTENTION: group_attention,
    "com.microsoft.MatMulNBits": matmul_nbits,
}


def drawn(operator, count):
    """Nodes, each with the ways in which it may get its inputs, and its outputs' types."""
    rng = np.random.default_rng(zlib.crc32(operator.encode()))
    ways = ["weights", "constant"] + ["dense", "strided"] * ("NBits" not in operator)
    dtype = np.dtype(np.int32 if "Integer" in operator else F32)
    for _ in range(count):
        node = MAKERS[operator](rng)
        yield node, ways, [dtype] * node.outputs


@pytest.mark.parametrize("operator", MAKERS)
def test_values(operator):
    for node, ways, types in drawn(operator, 20):
        expected = oracle(*build(operator, node, OPSET, ways[-1] if len(ways) < 3 else "dense"))
        for way in ways:
            got, note = ours(*build(operator, node, OPSET, way, types)), f"{way} {node.attributes}"
            if "Attention" in operator:
                # The values are below 1, and their weights add up to 1.
                np.testing.assert_allclose(got[0], expected[0], 0, 2**-8, err_msg=note)
                check(got[1:], expected[1:], note)
            else:
                check(got, expected, note)


@pytest.mark.parametrize("operator", MAKERS)
def test_a_damaged_node_runs_or_is_named_in_an_error(operator, rng):
    for node, ways, types in drawn(operator, 100):
        damage(node, Draw(rng, OPSET))
        try:
            ours(*build(operator, node, OPSET, rng.choice(ways[:3]), types))
        except (ValueError, TypeError, RuntimeError, MemoryError) as error:
            assert f"'tested' ({operator}" in str(error) or "output 'y" in str(error)


def test_an_einsum_with_no_product_keeps_float32():
    x = np.array([[257, 1], [1025, 2]], F32)
    np.testing.assert_array_equal(run("Einsum", x, equation="ij->i"), [258, 1027])


def test_the_lengths_of_sequences_may_be_a_row():
    x, past = np.ones((2, 1, 16), F32), np.ones((2, 1, 3, 16), F32)
    inputs = x, x, x, past, past, np.array([[3, 3]], np.int32), np.int32(4)
    np.testing.assert_array_equal(run(GROUP_ATTENTION, *inputs, num_heads=1, kv_num_heads=1), x)


@pytest.mark.parametrize("shape", [(), (131,), (523, 1), (523, 131), (2, 1, 1, 131), (3, 523, 131)])
@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("way", ["dense", "strided"])
def test_a_mask_of_bools_is_one_of_zeros_and_infinities(shape, causal, way, rng):
    q, k, v = (small(rng, 2, 3, tokens, 8) / 16 for tokens in (523, 131, 131))
    mask = rng.random(shape) < rng.choice([0, 0.02, 0.9], (*shape[:-1], 1)[: len(shape)])
    masks = np.asarray(mask), np.where(mask, 0, -np.inf).astype(F32)
    got, want = (run("Attention", q, k, v, m, is_causal=causal, way=way) for m in masks)
    assert np.isfinite(got).all()
    np.testing.assert_array_equal(got, want)


def test_shown_scores_have_a_mask_of_bools_as_it_was_given(rng):
    x, mask = small(rng, 1, 1, 3, 4), np.tri(3, k=-1, dtype=bool)
    node = Node([x, x, x, mask], {"qk_matmul_output_mode": 2}, 4)
    *_, scores = ours(*build("Attention", node, OPSET, "dense", [np.dtype(F32)] * 4))
    np.testing.assert_array_equal(scores, np.where(mask, x @ x.swapaxes(2, 3) / 2, -np.inf))


@pytest.mark.parametrize("keys", [3, 8, 37])
@pytest.mark.parametrize("merged", [False, True])
def test_a_query_that_sees_no_key_gives_zeros(keys, merged, rng):
    q, k, v = (small(rng, 2, 3, tokens, 8) / 16 for tokens in (5, keys, keys))
    mask = rng.random((2, 1, 5, keys)) < 0.7
    mask[0, 0, 1] = mask[1, 0, 4] = False
    weights = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(8)) * mask
    want, heads = weights @ v / np.maximum(weights.sum(3, keepdims=True), 1e-30), {}
    if merged:
        q, k, v, want = (x.swapaxes(1, 2).reshape(2, -1, 24) for x in (q, k, v, want))
        heads = {"q_num_heads": 3, "kv_num_heads": 3}
    np.testing.assert_allclose(run("Attention", q, k, v, mask, **heads), want, 0, 2**-8)
