# SPDX-License-Identifier: MIT
"""Fixtures for all the Python tests, and the closing line that tests/tally reads."""

import os
import platform

import numpy as np
import pytest

import qrt
from qrt import _config, _qrt
from support import GPU, ON_CARD, make

# These boot guests, so they run only when they are named.
collect_ignore = ["guest"]

ISAS = {"x86_64": ["avx2", "avx512", "avx512bf16"], "aarch64": ["neon"]}
assert set(_qrt.isas()[1:]) <= set(ISAS.get(platform.machine(), [])), "ISAS lacks a new one"


@pytest.fixture(params=["ref", *ISAS.get(platform.machine(), [])])
def isa(request):
    """Runs the test on each instruction set, and skips those that this CPU lacks."""
    if request.param not in _qrt.isas():
        pytest.skip(f"this CPU lacks {request.param}")
    _qrt.set_isa(request.param)
    yield request.param
    _qrt.set_isa(None)


@pytest.fixture
def rng():
    return np.random.default_rng(20240229)


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="needs torch: make check TORCH=1")


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """A folder outside the checkout, in which the library and the tools are installed."""
    folder = tmp_path_factory.mktemp("prefix")
    done = make("install", f"PREFIX={folder}", "PARTS=library tools")
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(autouse=True)
def default_settings():
    yield
    qrt.config(**dict.fromkeys(_config.KEYS))


def pytest_runtest_setup(item):
    if item.get_closest_marker("card") and not ON_CARD:
        pytest.skip("runs on a card, in the guest")
    if item.get_closest_marker("gpu") and not GPU:
        pytest.skip("runs in make check-opencl and make check-gpu")


def pytest_collection_modifyitems(config, items):
    """A test needs PyTorch if it takes the fixture, or its file has a variable of that name."""
    if config.getoption("--only-torch"):
        items[:] = [i for i in items if "torch" in i.fixturenames or hasattr(i.module, "torch")]


def pytest_addoption(parser):
    parser.addoption("--only-torch", action="store_true", help="run just the tests of PyTorch")
    parser.addoption("--after-fork", action="store_true", help="run in the child of a busy parent")


def pytest_configure(config):
    if not config.getoption("--after-fork"):
        return
    x = np.ones((300, 300), np.float32)
    with qrt.config(threads=3):
        qrt.linalg.matmul(x, x)
        qrt.linalg.matmul(x, x, execution=qrt.linalg.ExecutionNPU())
    child = os.fork()
    if child:
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats

    def count(*outcomes):
        return sum(len(stats.get(outcome, ())) for outcome in outcomes)

    skipped = f", {count('skipped', 'xfailed')} skipped" if count("skipped", "xfailed") else ""
    print(f"{count('passed')} passed, {count('failed', 'error')} failed{skipped}")
