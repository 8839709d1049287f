# SPDX-License-Identifier: MIT
"""The node cases of the onnx package: each gives the right values, or is refused by name."""

import collections
import re
import warnings

import numpy as np
import onnx
import pytest
from ml_dtypes import bfloat16
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

import qrt
from operator_table import OPERATORS, markdown
from support import ROOT

# These round their factors to bfloat16. An error may be this share of the largest expected value.
PRODUCTS = {"Attention", "Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"}
PRODUCT_TOLERANCE = 0.02
# What onnx's own runner allows a bfloat16 output.
BFLOAT16_TOLERANCE = 2**-6
# A refusal names a node's operator, an opset, or a type that the file has.
REFUSAL = re.compile(r"node '.*' \([\w.]+\): |\(opset \d+\)|type .* not supported")
# These spell LogSoftmax as log(sum(exp(x))), which rounds a tiny result to 0, yet they expect its
# digits. onnx's own evaluator fails them too, so what it computes is expected of them instead.
UNREACHABLE = re.compile(r"test_logsoftmax_small_log_probability_float(32|64).*_expanded")
# This one's sums cancel, so that rounding the factors moves them by more than the tolerance. It is
# held to onnx's evaluator on rounded factors instead.
CANCELLING = "test_matmul_1d_3d"


def types_in(case):
    return {f"{node.domain}.{node.op_type}".lstrip(".") for node in case.model.graph.node}


def array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def compare(case, got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(got, expected)
        return
    rtol = BFLOAT16_TOLERANCE if expected.dtype == bfloat16 else case.rtol
    got, expected, atol = got.astype(np.float64), expected.astype(np.float64), case.atol
    if types_in(case) & PRODUCTS:
        atol = PRODUCT_TOLERANCE * np.abs(expected[np.abs(expected) < 1e30]).max(initial=0)
    np.testing.assert_allclose(got, expected, rtol=rtol, atol=atol)


def check(case):
    model = qrt.Model(case.model.SerializeToString())
    for inputs, outputs in case.data_sets:
        ports = case.model.graph.input
        feeds = {port.name: np.asarray(array(x)) for port, x in zip(ports, inputs, strict=True)}
        results = model.run(feeds)
        if case.name == CANCELLING:
            feeds = {name: x.astype(bfloat16).astype(x.dtype) for name, x in feeds.items()}
        if case.name == CANCELLING or UNREACHABLE.match(case.name):
            outputs = ReferenceEvaluator(case.model).run(None, feeds)
        for port, expected in zip(case.model.graph.output, outputs, strict=True):
            compare(case, np.asarray(results[port.name]), np.asarray(array(expected)))


@pytest.fixture(scope="module")
def outcomes():
    """The cases that "pass", are "refused" and "fail", each with its message."""
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    found = collections.defaultdict(list)
    for case in cases:
        if not types_in(case) <= OPERATORS.keys():
            continue
        try:
            check(case)
            found["pass"].append((case, ""))
        except Exception as error:
            refused = type(error) is RuntimeError and REFUSAL.search(str(error))
            found["refused" if refused else "fail"].append((case, str(error)))
    return found


def test_no_case_gives_a_wrong_value_or_a_vague_error(outcomes):
    report = "\n".join(f"{case.name}: {message}" for case, message in outcomes["fail"])
    assert not outcomes["fail"], report


def test_at_least_600_cases_pass(outcomes):
    print({outcome: len(cases) for outcome, cases in outcomes.items()})
    assert len(outcomes["pass"]) >= 600


def test_every_standard_operator_passes_a_case_of_its_own(outcomes):
    alone = [case for case, _ in outcomes["pass"] if len(case.model.graph.node) == 1]
    standard = {name for name in OPERATORS if onnx.defs.has(name)}
    assert standard - set().union(*map(types_in, alone)) == set()


def test_every_operator_is_taken_from_opset_11_or_its_first_on():
    for name, (first, _) in OPERATORS.items():
        # Before opset 21, GroupNormalization had a scale for each group, not each channel.
        if first > 11 and name != "GroupNormalization":
            assert not onnx.defs.has(name, first - 1), name


def test_the_table_is_sorted_for_its_binary_search():
    assert list(OPERATORS) == sorted(OPERATORS)


def test_the_page_lists_the_operators():
    page = (ROOT / "docs/operators.md").read_text()
    assert f"\n\n{markdown()}\n" in page, "paste in what tests/python/operator_table.py prints"
