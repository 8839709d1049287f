# SPDX-License-Identifier: MIT
"""The encodings as commands on the default device, which in the guest is a card."""

import subprocess

import numpy as np
import pytest
from qdp_support import ENCODINGS, assert_states, draw, formula, gather, loader

import qrt
from qrt import _qrt, qdp
from support import BUILD, ON_CARD

AUTO = "npu" if ON_CARD else "host"


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_states_match_their_formulas_whatever_the_rounding(rng, encoding):
    for n, rounding in (2, "precise"), (9, "stepwise"):
        qrt.config(rounding=rounding)
        x, jobs = draw(rng, encoding, n, 3), _qrt.counters(0)["jobs"]
        states = qdp.QdpEngine(backend="npu").encode(x, n, encoding)
        assert states.backend == "npu" and _qrt.counters(0)["jobs"] > jobs
        assert_states(states, formula(x, n, encoding), 1e-5)


def test_auto_takes_a_card_if_the_precision_allows():
    assert qdp.get_backend().value == qdp.QdpEngine().backend == AUTO
    assert qdp.QdpEngine(precision="f64").encode([3, 4], 1).backend == "host"


def test_the_loader_and_the_tool_use_the_device(rng, tmp_path):
    x, path, output = draw(rng, "iqp", 4, 7), tmp_path / "x.npy", tmp_path / "states.npy"
    np.save(path, x)
    jobs = _qrt.counters(0)["jobs"]
    states = gather(loader(4, 3, "iqp").backend("npu").source_file(path))
    assert _qrt.counters(0)["jobs"] >= jobs + 3
    assert_states(states, formula(x, 4, "iqp"), 1e-5)

    options = ["-o", output, "-n", "4", "-m", "iqp", "--backend", "npu"]
    subprocess.run([BUILD / "bin/qrt", "encode", path, *options], check=True)
    assert_states(np.load(output), formula(x, 4, "iqp"), 1e-5)
