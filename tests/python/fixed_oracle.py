# SPDX-License-Identifier: MIT
"""sf16 in Python's integers, which cannot overflow, and helpers to compare qrt.fixed with it."""

import math
import operator
from collections import Counter

import numpy as np

import qrt.fixed as sf

ONE = 1 << 15
EDGES = [-ONE, 1 - ONE, -ONE // 2, -3, -1, 0, 1, 2, ONE // 4, ONE // 2, ONE - 2, ONE - 1]
IGNORE = {"invalid": "ignore", "divide": "ignore", "over": "ignore"}


def rnd(above, below=ONE):
    return (2 * above + below) // (2 * below)


def divide(events, a, b):
    if b:
        return rnd(a * ONE, b)
    events["div0" if a else "invalid"] += 1
    return 0 if not a else ONE - 1 if a > 0 else -ONE


def dot(a, b):
    """np.dot, which since numpy 2.6 deprecates a stack of matrices on the right."""
    return np.tensordot(a, b, (-1, -2)) if np.ndim(a) and np.ndim(b) > 2 else np.dot(a, b)


def root(events, a):
    events["invalid"] += a < 0
    return (math.isqrt(4 * max(a, 0) * ONE) + 1) // 2


def each(formula):
    def unclamped(events, *operands):
        return np.frompyfunc(lambda *xs: formula(events, *xs), len(operands), 1)(*operands)

    return unclamped


#: By name: ours, and the oracle's results before they are clamped.
OPS = {
    "add": (operator.add, lambda _, a, b: a + b),
    "sub": (operator.sub, lambda _, a, b: a - b),
    "mul": (operator.mul, lambda _, a, b: rnd(a * b)),
    "div": (operator.truediv, each(divide)),
    "fma": (sf.fma, lambda _, a, b, c: rnd(a * b) + c),
    "sqrt": (sf.sqrt, each(root)),
    "sum": (sf.sum, lambda _, a, **options: a.sum(**options)),
    "dot": (sf.dot, lambda _, a, b: rnd(dot(a, b))),
    "matmul": (operator.matmul, lambda _, a, b: rnd(a @ b)),
    "addmm": (sf.addmm, lambda _, c, a, b: rnd(a @ b) + c),
}
REDUCTIONS = ("sum", "dot", "matmul", "addmm")


def from_codes(codes, device="host"):
    return sf.asarray(np.asarray(codes, np.int16).view(sf.sf16), device=device)


def draw(rng, shape, device="host", top=ONE):
    return from_codes(rng.integers(-top, top, shape), device)


def expect(name, *operands, **options):
    """The right codes, and the exact status."""
    events = Counter()
    wide = np.array(OPS[name][1](events, *(x.raw().astype(object) for x in operands), **options))
    wide = wide.astype(np.int64)
    codes = wide.clip(-ONE, ONE - 1)
    return codes, sf.SFStatus(int(np.sum(codes != wide)), events["div0"], events["invalid"], True)


def check(name, *operands, **options):
    """Runs an op, and checks its values and all that its status claims. Gives the result."""
    with sf.config(**IGNORE):
        got = OPS[name][0](*operands, **options)
    codes, truth = expect(name, *operands, **options)
    assert (got.device, got.shape) == (operands[0].device, codes.shape)
    np.testing.assert_array_equal(got.raw(), codes)
    if got.device == "host":
        assert got.status is None
    elif got.device != "emu-noflags" or got.status.exact:
        assert got.status == truth
    else:
        at_limits = int(np.sum((codes == -ONE) | (codes == ONE - 1)))
        bound = None if name in REDUCTIONS else at_limits
        assert got.status == sf.SFStatus(bound, truth.div0, truth.invalid, False)
        assert at_limits >= truth.saturated
    return got
