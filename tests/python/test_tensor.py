# SPDX-License-Identifier: MIT
"""qrt.tensor, against numpy.einsum."""

import random
import re
import string

import numpy as np
import pytest

from linalg_oracles import DTYPES, LAYOUTS, SPACES, assert_close, execution, laid_out, values, wide
from qrt import _qrt, tensor
from qrt.tensor import Operator, binary_contraction, ternary_contraction
from support import bf16

F32, F64, C64 = np.dtype("f4"), np.dtype("f8"), np.dtype("c8")

every_space = pytest.mark.parametrize("space", SPACES)


def contract(expr, *inputs, addend=None, **options):
    if len(inputs) == 2:
        return binary_contraction(expr, *inputs, c=addend, **options)
    return ternary_contraction(expr, *inputs, d=addend, **options)


def plan(expr, *inputs, **options):
    kind = tensor.BinaryContraction if len(inputs) == 2 else tensor.TernaryContraction
    with kind(expr, *inputs, **options) as contraction:
        return contraction.plan()


def draw_problem(draw):
    """An expression and shapes. Most are valid; the rest have a slip of the kind users make."""
    letters = draw.sample("abcijAZ", draw.randint(1, 6))
    extent = {c: draw.choice([1, 2, 2, 3, 3, 4, 5]) for c in letters}
    extent[letters[0]] = draw.choice([0, 2, 3, 3, 9, 33, 70])
    batch = [draw.randint(1, 3) for _ in range(draw.choice([0, 0, 1, 2]))]
    terms, shapes = [], []
    for _ in range(draw.choice([2, 3])):
        term = draw.sample(letters, draw.randint(0, min(len(letters), 4)))
        if term and draw.random() < 0.15:
            term.insert(draw.randint(0, len(term)), draw.choice(term))
        shape = [extent[c] for c in term]
        if draw.random() < (0.7 if batch else 0.05):
            at = draw.randint(0, len(term))
            term.insert(at, "...")
            shape[at:at] = batch[draw.randint(0, len(batch)) :]
        terms.append("".join(term))
        shapes.append([draw.choices([n, 1, n + 1], [90, 8, 1])[0] for n in shape])
    expr = ",".join(terms)
    if draw.random() < 0.75:
        kept = [c for c in letters if c in expr and draw.random() < 0.6]
        kept += ["..."] * (draw.random() < (0.9 if batch else 0.1))
        expr += "->" + "".join(draw.sample(kept, len(kept)))
    if draw.random() < 0.2:
        at = draw.randint(0, len(expr))
        slip = draw.choice([" ", " ", "", ",", ".", "...", "-", ">", "->", "1", "\t", *letters])
        expr = expr[:at] + slip + expr[at + draw.randint(0, 1) :]
    return expr, shapes


def permuted(rng, x):
    order = rng.permutation(x.ndim)
    return laid_out(x.transpose(order), rng.choice(LAYOUTS)).transpose(np.argsort(order))


def check(rng, expr, inputs, space, addend_shape=None):
    dtype = inputs[0].dtype
    conjugated = rng.integers(2, size=len(inputs) + 1)
    meant = [
        wide(x).conj() if flag else wide(x) for x, flag in zip(inputs, conjugated, strict=False)
    ]
    want = np.einsum(expr, *meant, optimize=max(x.size for x in inputs) > 20_000)
    scale = np.einsum(expr, *(abs(x) ** 2 for x in meant), optimize=meant[0].size > 20_000)
    scale = np.sqrt(scale.max(initial=0))
    options = {"qualifiers": conjugated, "execution": execution(space, dtype)}
    if addend_shape is not None:
        addend = permuted(rng, values(rng, addend_shape, dtype))
        alpha = 0.5j if dtype.kind == "c" else -0.5
        options |= {"addend": addend, "alpha": alpha, "beta": 2}
        want = alpha * want + 2 * (wide(addend).conj() if conjugated[-1] else wide(addend))
    got = contract(expr, *inputs, **options)
    assert_close(got, want, dtype, space, scale, roundings=5 if space == "npu" else 1)


@every_space
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_drawn_expressions_agree_with_numpy(rng, space, dtype):
    draw, refused = random.Random(f"{space} {dtype}"), 0
    for _ in range(500):
        expr, shapes = draw_problem(draw)
        inputs = [permuted(rng, values(rng, shape, dtype)) for shape in shapes]
        try:
            try:
                shape = np.einsum(expr, *map(wide, inputs)).shape
            except ValueError:
                refused += 1
                with pytest.raises(ValueError, match="expr|extent"):
                    contract(expr, *inputs, execution=execution(space, dtype))
                continue
            check(rng, expr, inputs, space, draw.choice([None, None, shape, shape[1:]]))
        except BaseException as error:
            error.add_note(f"{expr!r} on {shapes}")
            raise
    assert 50 < refused < 200


LARGE = [
    ("iakb,bjal->lijk", {"i": 21, "a": 5, "k": 20, "b": 7, "j": 19, "l": 22}),
    ("bik,bkj->ibj", {"b": 3, "i": 70, "k": 40, "j": 65}),
    ("ikl,jlk->ji", {"i": 410, "k": 9, "l": 50, "j": 3}),
    ("aik,kj->aji", {"a": 3, "i": 90, "k": 11, "j": 420}),
    ("ij,ji->", {"i": 500, "j": 450}),
    ("ij,j->ji", {"i": 300, "j": 90}),
    ("bi,bi->b", {"b": 5000, "i": 3}),
    ("abi,bi->ba", {"a": 7, "b": 70, "i": 101}),
    ("ijb,jkb->ikb", {"i": 2, "j": 3, "k": 4, "b": 700}),
    ("aij,ij->aij", {"a": 2, "i": 3, "j": 3000}),
    ("ab,cd->acbd", {"a": 40, "b": 3, "c": 5, "d": 50}),
    ("isj,jk,kt->i", {"i": 30, "s": 50, "j": 40, "k": 33, "t": 60}),
    ("abcdefg,fbxy->axcdeyg", dict.fromkeys("abcdefgxy", 3)),
]


@every_space
@pytest.mark.parametrize("dtype", [DTYPES[0], C64, F64], ids=str)
@pytest.mark.parametrize(("expr", "extent"), LARGE, ids=[expr for expr, _ in LARGE])
def test_layouts_that_are_no_matrices(rng, space, dtype, expr, extent):
    terms, result = expr.split("->")
    inputs = [values(rng, [extent[c] for c in term], dtype) for term in terms.split(",")]
    check(rng, expr, inputs, space)
    check(rng, expr, [permuted(rng, x) for x in inputs], space, [extent[c] for c in result])


@every_space
def test_the_ternary_case(rng, space):
    a, b, c, d = (values(rng, (8, 8, 8, 8), C64) for _ in range(4))
    qualifiers = np.full(4, Operator.OP_IDENTITY, dtype=tensor.tensor_qualifiers_dtype)
    qualifiers[1] = Operator.OP_CONJ
    expr, where = "ijkl,klmn,mnpq->ijpq", execution(space, C64)
    got = ternary_contraction(expr, a, b, c, d=d, beta=1, qualifiers=qualifiers, execution=where)
    assert_close(got, np.einsum(expr, wide(a), wide(b).conj(), wide(c), optimize=True) + d, C64)


@every_space
def test_a_scalar_result_into_a_given_output(space):
    a, b, out = np.array([[1, 2], [3, 4]], F32), np.array([[5, 6], [7, 8]], F32), np.zeros((), F32)
    assert binary_contraction("ij,ij->", a, b, out=out, execution=execution(space, F32)) is out
    assert out == 70


def test_torch_with_a_lazy_conjugate(rng, torch):
    a, b = (torch.from_numpy(values(rng, (4, 4), C64)) for _ in range(2))
    got = binary_contraction("ij,kj", a, b.conj())
    assert isinstance(got, torch.Tensor)
    assert_close(got.numpy(), wide(a.numpy()) @ wide(b.numpy()).conj().T, C64)


def test_an_elementwise_product_is_one_command():
    x = bf16(np.arange(12).reshape(3, 4))
    before = _qrt.counters(0)["commands"]
    assert binary_contraction("ij,ij->ij", x, x).tolist() == (x * x).tolist()
    assert _qrt.counters(0)["commands"] == before + 1


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        ("ij,j$->i", "at index 4 (\"ij,j[$]->i\"): '$' is no label"),
        ("ij,jé", 'at index 4 ("ij,j[?]?"): byte 0xc3 is no label'),
        ("i..,jk", "at index 1 (\"i[.].,jk\"): '.' is not part of an ellipsis"),
        ("...i...,jk", 'at index 4 ("...i[.]..,jk"): a tensor has at most one ellipsis'),
        ("ij,jk- >i", "at index 5 (\"ij,jk[-] >i\"): '-' is not part of '->'"),
        ("ij", 'at index 2 ("ij[]"): there are 2 operands, but subscripts for fewer'),
        ("ij,jk,kl", 'at index 5 ("ij,jk[,]kl"): there are 2 operands, but subscripts for more'),
        ("ij,jkl", 'at index 5 ("ij,jk[l]"): b has shape (3, 4), but 3 labels'),
        ("ij,jk->iz", "at index 8 (\"ij,jk->i[z]\"): label 'z' is in no operand"),
        ("ij,jk->ii", "at index 8 (\"ij,jk->i[i]\"): label 'i' is in the result twice"),
        ("ij,jk->i,k", 'at index 8 ("ij,jk->i[,]k"): there is only one result'),
        ("...j,jk->k", "so the result needs one too"),
        ("ij,kj", "label 'j' has extent 3 in a but 4 in b"),
        ("ii,jk", "label 'i' has extent 2 in a but 3 in a"),
        ("...i,...k", "an axis of '...' has extent 2 in a but 3 in b"),
        (" " * 5000 + "ij,j!", "at index 5004"),
        ("ij,jk\0", "NUL"),
    ],
    ids=lambda text: repr(text[-12:]),
)
def test_a_fault_is_pointed_at(expr, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        binary_contraction(expr, np.ones((2, 3)), np.ones((3, 4)))


def test_other_refusals():
    x = np.ones(2)
    for error, message, options in [
        (ValueError, "the addend d needs beta", {"d": np.ones(())}),
        (ValueError, "beta needs the addend d", {"beta": 0}),
        (TypeError, "a is float64 but d is float32", {"d": np.ones((), F32), "beta": 1}),
        (ValueError, "needs 3 or 4 entries", {"qualifiers": [0, 0]}),
        (ValueError, "7 is not a valid Operator", {"qualifiers": [0, 0, 7]}),
        (TypeError, "must be an Operator", {"qualifiers": ["conj"] * 3}),
    ]:
        with pytest.raises(error, match=message):
            ternary_contraction("i,i,i", x, x, x, **options)
    with pytest.raises(TypeError, match="expr must be a str"):
        binary_contraction(None, x, x)
    many = np.ones([1] * 20)
    with pytest.raises(ValueError, match="the result would have 40 axes"):
        binary_contraction(
            f"{string.ascii_lowercase[:20]},{string.ascii_uppercase[:20]}", many, many
        )
    huge = np.broadcast_to(1.0, 1 << 40)
    with pytest.raises(ValueError, match="too large for any memory"):
        binary_contraction("i,j", huge, huge)


@pytest.mark.parametrize(
    ("expr", "shapes", "first"),
    [
        ("j,jk,kl->l", [(300,), (300, 300), (300, 300)], {0, 1}),
        ("ij,jk,k->i", [(300, 300), (300, 300), (300,)], {1, 2}),
        ("jk,ij,k->i", [(300, 300), (300, 300), (300,)], {0, 2}),
    ],
)
def test_the_cheapest_order_is_taken(rng, expr, shapes, first):
    """Two products with a vector. Either other order costs 150 times as much, or more."""
    inputs = [values(rng, shape, F32) for shape in shapes]
    info = plan(expr, *inputs)
    assert set(info.order[:2]) == first
    assert (info.flops, info.workspace_bytes) == (2 * 2 * 300 * 300, 300 * 4)
    check(rng, expr, inputs, "cpu")


def test_workspace_is_bounded_and_operands_that_fit_are_not_copied(rng):
    x = np.empty((24,) * 4, C64)
    chain = "ijkl,klmn,mnpq->ijpq"
    assert plan(chain, x, x, x, qualifiers=[1, 1, 1]).workspace_bytes == x.nbytes
    assert plan("ijkl,mnkl->mnij", x, x).workspace_bytes == 0
    assert plan("ikjl,kmln->imjn", x, x).workspace_bytes == 2 * x.nbytes
    assert plan("ij,kl->ikjl", x[0, 0], x[0, 0]).workspace_bytes == 0

    labels, copied = list("ijklmn"), 0
    for _ in range(300):
        terms = ["".join(rng.choice(labels, 4, replace=False)) for _ in range(3)]
        kept = "".join(rng.choice(sorted(set("".join(terms))), 4, replace=False))
        info = plan(f"{','.join(terms)}->{kept}", x, x.T, x)
        first, second, third = (set(terms[i]) for i in info.order)
        intermediate = x.itemsize * 24 ** len((first | second) & (third | set(kept)))
        assert info.workspace_bytes <= 3 * x.nbytes + intermediate
        copied += info.workspace_bytes > intermediate
    assert copied


@every_space
def test_a_plan_keeps_earlier_results_and_sees_new_values(rng, space):
    a, b, c, d = (values(rng, (5, 5), F32) for _ in range(4))
    old = wide(a) @ b @ c
    with tensor.TernaryContraction("ij,jk,kl", a, b, c, d=d, execution=execution(space, F32)) as t:
        first = t.execute(beta=0)
        a *= 2
        second = t.execute(alpha=3, beta=1)
        out = np.empty_like(a)
        t.reset_operands(c=d.T, out=out)
        assert t.execute(beta=0) is out
        with pytest.raises(TypeError, match="b must be of dtype float32 but is float64"):
            t.reset_operands(b=wide(b))
    assert_close(first, old, F32)
    assert_close(second, 6 * old + d, F32)
    assert_close(out, wide(a) @ b @ d.T, F32)
    with pytest.raises(RuntimeError, match="freed"):
        t.execute()
    with pytest.raises(ValueError, match="the plan was made without the addend c"):
        tensor.BinaryContraction("ij,jk", a, b).reset_operands(c=c)
