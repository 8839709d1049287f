# SPDX-License-Identifier: MIT
"""qrt.fixed: arrays, policies and refusals. card/test_fixed_ops.py checks the arithmetic."""

import copy
import operator
import pickle
import re
import runpy
import warnings
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from fixed_oracle import EDGES, IGNORE, ONE, OPS, REDUCTIONS, check, draw, expect, from_codes, rnd

import qrt
import qrt.fixed as sf
from qrt import _qrt
from support import ROOT, run_python

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=["host", "emu", "emu-noflags"])
def device(request):
    return request.param


def test_each_instruction_set(isa, rng):
    a, b, c = (draw(rng, (37, 37), "emu") for _ in range(3))
    for name in OPS:
        check(name, *(a, b, c)[: {"sqrt": 1, "sum": 1, "fma": 3, "addmm": 3}.get(name, 2)])


@pytest.mark.parametrize("source", [np.float64, np.float32, np.float16, ml_dtypes.bfloat16])
def test_conversion_rounds_to_even_and_counts(source, rng):
    halves = np.arange(-9, 10) / (2 * ONE)
    edges = [-1, 1, -1 - 0.5 / ONE, -1 - 0.75 / ONE, 1 - 0.5 / ONE, 1 - 0.75 / ONE, 999]
    values = np.concatenate([halves, edges, rng.uniform(-1.1, 1.1, 99)]).astype(source)
    nearest = np.array([round(float(value) * ONE) for value in values])
    want = nearest.clip(-ONE, ONE - 1)
    with pytest.raises(sf.SFOverflowError) as caught:
        sf.asarray(values)
    assert caught.value.status == sf.SFStatus(np.sum(want != nearest), 0, 0, True)
    with sf.config(over="ignore"):
        x = sf.asarray(values, dtype=sf.sf16, device="emu")
    assert x.raw().tolist() == want.tolist()
    assert (x.numpy().dtype, x.numpy().tolist()) == (np.float32, (want / ONE).tolist())


def test_nan_and_infinity():
    with pytest.raises(sf.SFInvalidError, match="conversion to sf16 on host: 1 element of 3"):
        sf.asarray([np.inf, np.nan, -np.inf])
    with sf.config(invalid="warn", over="warn"), pytest.warns(sf.SFWarning) as caught:
        x = sf.asarray([np.inf, np.nan, -np.inf], device="emu")
    assert x.raw().tolist() == [ONE - 1, 0, -ONE]
    assert [str(w.message).split()[-1] for w in caught] == ["invalid", "saturated"]


def test_torch_tensors_are_taken(torch):
    assert sf.asarray(torch.tensor([0.5, -1])).raw().tolist() == [ONE // 2, -ONE]


def test_an_array_cannot_change(device):
    source = np.array([1, 2], np.int16)
    x = sf.asarray(source.view(sf.sf16), device=device)
    source[0] = 9
    x.numpy()[0] = 0.5
    for raw in (x.raw(), x[::-1].raw(), (x + x).raw(), x.raw().base):
        with pytest.raises(ValueError, match="WRITEABLE"):
            raw.flags.writeable = True
    with pytest.raises(sf.SFTypeError, match="never changes"):
        x[0] = 0.5
    y = x
    y += x
    assert (x.raw().tolist(), y.raw().tolist()) == ([1, 2], [2, 4])


def test_placement():
    x = sf.asarray([0.25])
    on_emu = x.to("emu")
    assert (x.device, on_emu.device, on_emu.to("host").device) == ("host", "emu", "host")
    assert sf.asarray(on_emu) is on_emu is on_emu.to("emu")
    assert sf.asarray(on_emu, device="emu-noflags").device == "emu-noflags"
    assert x.to("auto").device == "emu"
    assert (sf.devices, sf.config) == (qrt.devices, qrt.config)
    with pytest.raises(RuntimeError, match="npu7"):
        x.to("npu7")


def test_it_behaves_as_python_objects_do(device):
    x = sf.asarray([[0.25, -0.5]], device=device) * 0.5
    assert (x.shape, x.ndim, x.size, len(x), x.dtype) == ((1, 2), 2, 2, 1, sf.sf16)
    assert [float(v) for v in x[0]] == np.asarray(x)[0].tolist() == [0.125, -0.25]
    assert x[0, 0] and not x[0, 0] * 0
    assert repr(x) == f"SFArray([[ 0.125, -0.25 ]], device='{device}')"
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert (twin.device, twin.status, (twin == x).all()) == (device, x.status, True)
    assert x != "text"
    for misuse in (hash, lambda x: list(x[0, 0]), lambda x: x + None, lambda x: sf.SFArray(x)):
        with pytest.raises(TypeError):
            misuse(x)


def test_scalars_follow_the_policies(device):
    x = sf.asarray([0.25, -0.5], device=device)
    assert (0.5 - x * np.float32(0.5)).numpy().tolist() == [0.375, 0.75]
    assert (np.float64(0.125) / -x).numpy().tolist() == [-0.5, 0.25]
    for scalar in (2, 1.0, -(10**400)):
        with pytest.raises(sf.SFOverflowError, match=f"div on {device}: a scalar is not an sf16"):
            x / scalar
    with pytest.raises(sf.SFInvalidError):
        x * float("nan")
    with sf.config(over="ignore"):
        assert (x * 2).raw().tolist() == [ONE // 2, -ONE]


@pytest.mark.parametrize(
    "number", [1, 2, -3, 1.1, -1.1, 1.5, np.float32(1.7), 1e-5 + 1, -(10**400)]
)
def test_a_number_beyond_the_range_is_applied_exactly(device, number, rng):
    x = from_codes([*EDGES, *range(-45, 45), *rng.integers(-ONE, ONE, 98)], device).reshape(2, -1).T
    a, exact = (
        x.raw().astype(object),
        Fraction(number if isinstance(number, int) else float(number)),
    )
    code, by_zero = round(exact * ONE), int(np.sum(a == 0))
    over_x = rnd(exact * ONE * ONE, np.where(a == 0, Fraction(1, 2), a))
    sf.config(over="ignore", divide="ignore")
    for got, wide, div0 in [
        (x * number, rnd(a * exact, 1), 0),
        (number * x, rnd(a * exact, 1), 0),
        (x / number, rnd(a, exact), 0),
        (number / x, over_x, by_zero),
        (x + number, a + code, 0),
        (number - x, code - a, 0),
        (sf.fma(x, number, -0.5), rnd(a * exact, 1) - ONE // 2, 0),
        (sf.fma(x, x, number), rnd(a * a) + code, 0),
    ]:
        want = wide.clip(-ONE, ONE - 1)
        assert (got.device, got.raw().tolist()) == (device, want.tolist())
        truth = sf.SFStatus(np.sum(want != wide) - div0, div0, 0, True)
        assert got.status == (None if device == "host" else truth)
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        compare = getattr(operator, name)
        assert compare(x, number).tolist() == compare(a, exact * ONE).tolist()


def test_such_a_number_warns_only_of_results(device):
    x = sf.asarray([0.25, 0], device=device)
    sf.config(over="warn")
    assert (x * 2).numpy().tolist() == [0.5, 0] and not (x / np.inf).raw().any()
    with pytest.warns(sf.SFWarning, match=f"mul on {device}: 1 element of 2 saturated"):
        x * 4
    with pytest.raises(sf.SFInvalidError):
        x * np.inf
    with pytest.raises(sf.SFZeroDivisionError):
        2 / x


def test_indexing_and_reshaping_follow_numpy(device, rng):
    x = draw(rng, (4, 5, 6), device)
    for change in [
        lambda a: a[1, 2, 3],
        lambda a: a[-1, ::-2, None],
        lambda a: a[..., 2:2],
        lambda a: a[[0, 3], :, [5, 1]],
        lambda a: a[a > 0],
        lambda a: a[:, ::2][::-1][1:, 1].T,
        lambda a: a.reshape(-1, 6)[3:],
        lambda a: a.transpose(1, 0, 2).reshape((20, 6)),
    ]:
        got, want = change(x), change(x.raw())
        assert (got.device, got.status, got.shape) == (device, None, want.shape)
        np.testing.assert_array_equal(got.raw(), want)
        check("add", got, got)
    assert np.shares_memory(x[1:, ::2].raw(), x.raw())
    with pytest.raises(IndexError):
        x[4]
    with pytest.raises(ValueError, match="reshape"):
        x.reshape(7)


def test_any_view_sums_over_any_axes(rng):
    for _ in range(300):
        x = draw(rng, rng.integers(0, 5, 4), "emu", top=5000).transpose(rng.permutation(4))
        x = x[tuple(slice(None, None, step) for step in rng.choice([1, 1, 1, -1, 2], 4))]
        check("sum", x, axis=tuple(np.flatnonzero(rng.random(4) < 0.6).tolist()))


def test_host_side_ops(device):
    a = from_codes(EDGES, device) * 0.999
    b, before = a[:, None], _qrt.counters(0)["jobs"]
    p, q = a.raw(), b.raw()
    for got, want in [
        (sf.maximum(a, b), np.maximum(p, q)),
        (sf.minimum(0, b), np.minimum(0, q)),
        (sf.clip(a, -0.25, b), np.clip(p, -ONE // 4, q)),
        (sf.clip(a), p),
        (sf.where(a < b, a, -1), np.where(p < q, p, -ONE)),
        (sf.cast(a, sf.sf16), p),
    ]:
        assert (got.device, got.status) == (device, None)
        np.testing.assert_array_equal(got.raw(), want, strict=True)
    results = [(sf.cast(a, "float64"), p / ONE), (0.25 < a, p > ONE // 4)]  # noqa: SIM300
    for name in ("lt", "le", "gt", "ge", "eq", "ne"):
        results.append((getattr(operator, name)(a, b), getattr(operator, name)(p, q)))
    for got, want in results:
        assert got.status is None and got.sum() == want.sum()
        np.testing.assert_array_equal(got.numpy(), want, strict=True)
    assert _qrt.counters(0)["jobs"] == before


def test_clip_takes_limits_that_no_value_passes(device):
    x = from_codes(EDGES, device)
    for low, high in [(-1, 1), (-2.5, np.float32(7)), (-np.inf, np.inf), (0, 1), (-9, 0.5)]:
        want = np.clip(EDGES, low * ONE, high * ONE)
        assert sf.clip(x, low, high).raw().tolist() == want.tolist()
    for low, high in [(1, 2), (-3, -2)]:
        with pytest.raises(sf.SFOverflowError):
            sf.clip(x, low, high)


def test_no_counters_give_a_bound_and_a_warning():
    a = sf.asarray([0.6, 0.1, 0.6, 0.2], device="emu-noflags")
    with pytest.warns(sf.SFDeviceOverflowWarning, match="add on emu-noflags: up to 2") as caught:
        y = a + a
    assert caught[0].filename == __file__
    assert (
        y.numpy().tolist() == np.float32([0.99996948, 0.20001221, 0.99996948, 0.40002441]).tolist()
    )
    assert repr(y.status) == "SFStatus(saturated<=2, div0=0, invalid=0, exact=False)"
    assert repr(a.sum().status) == "SFStatus(saturated=None, div0=0, invalid=0, exact=False)"
    with sf.config(preflight="off"):
        assert (a * a).status == sf.SFStatus(0, None, None, False)


def test_no_counters_are_needed_for_what_is_proved_safe(rng):
    h = sf.asarray(rng.uniform(-0.3, 0.3, (8, 16)), device="emu-noflags")
    w = sf.asarray(rng.uniform(-0.1, 0.1, (16, 4)), device="emu-noflags")
    assert repr((h @ w).status) == "SFStatus(saturated=0, div0=0, invalid=0, exact=True)"


@pytest.mark.parametrize("name", ["add", "sub", "div", "fma", *REDUCTIONS])
def test_the_range_bound_is_never_wrong(name, rng):
    def operand():
        centre, reach = rng.integers(-ONE, ONE), 1 << rng.integers(16)
        codes = centre + rng.integers(-reach, reach, (2, 2))
        return from_codes(codes.clip(-ONE, ONE - 1), "emu-noflags")

    verdicts = set()
    sf.config(invalid="ignore", divide="ignore")
    warnings.simplefilter("ignore", sf.SFDeviceOverflowWarning)
    for _ in range(200):
        operands = [operand() for _ in range({"sum": 1, "fma": 3, "addmm": 3}.get(name, 2))]
        codes, truth = expect(name, *operands)
        try:
            status = OPS[name][0](*operands).status
        except sf.SFOverflowError:
            assert truth.saturated == codes.size
            verdicts.add("all")
            continue
        assert status.saturated is None or status.saturated >= truth.saturated
        assert not status.exact or status == truth
        verdicts.add("safe" if status.exact else "undecided")
    assert verdicts == {"all", "safe", "undecided"}


@pytest.mark.parametrize(
    ("place", "preflight"), [("host", "raise"), ("emu", "raise"), ("emu", "off")]
)
def test_the_policies_apply_in_order(place, preflight):
    n = sf.asarray([0, 0.5, 0.5, 0.5, 0.5, 0.5, 0.1], device=place)
    d = sf.asarray([0, 0, 0, 0.1, 0.1, 0.1, 0.5], device=place)
    sf.config(preflight=preflight)
    for count, (key, ours, builtin) in enumerate(
        [
            ("invalid", sf.SFInvalidError, ValueError),
            ("divide", sf.SFZeroDivisionError, ZeroDivisionError),
            ("over", sf.SFOverflowError, OverflowError),
        ],
        start=1,
    ):
        text = f"div on {place}: {count} elements? of 7"
        with pytest.raises(ours, match=f"{text}.*'{key}'") as caught:
            n / d
        assert isinstance(caught.value, builtin) and isinstance(caught.value, sf.SFError)
        assert pickle.loads(pickle.dumps(caught.value)).status == caught.value.status
        with sf.config(**IGNORE | {key: "warn"}), pytest.warns(sf.SFWarning, match=text) as warned:
            n / d
        assert len(warned) == 1
        sf.config(**{key: "ignore"})
    assert (n / d).status == (None if place == "host" else sf.SFStatus(3, 2, 1, True))


@pytest.mark.parametrize("place", ["emu", "emu-noflags"])
def test_a_gate_that_warns_launches_and_nothing_is_raised_again(place):
    a = sf.asarray([0.6] * 4, device=place)
    with sf.config(preflight="warn"), pytest.warns(sf.SFWarning) as caught:
        assert (a + a).status.saturated == (a / 0).status.div0 == 4
    assert "every element" in str(caught[0].message)
    assert "would divide by zero" in str(caught[1].message)


def test_policies_belong_to_a_thread_and_bad_ones_are_refused():
    a = sf.asarray([0.6, 0])
    with sf.config(over="ignore"), ThreadPoolExecutor(1) as other:
        a + a
        assert isinstance(other.submit(operator.add, a, a).exception(), sf.SFOverflowError)
    for bad in ({"over": "off"}, {"preflight": "ignore"}, {"offload_threshold": -1}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            sf.config(divide="warn", **bad)
    settings = sf.config()
    assert {settings[key] for key in ("preflight", "invalid", "divide", "over")} == {"raise"}
    assert settings["offload_threshold"] is None


@pytest.mark.parametrize("place", ["host", "emu"])
def test_a_monitor_adds_up_a_block(place):
    a = sf.asarray([0.6, 0, -0.6], device=place)
    with sf.config(**IGNORE), sf.monitor() as outer:
        with sf.monitor() as inner:
            sf.maximum((a + a) * 0.5, a)[1:].numpy()
        a / 0
        sf.asarray([7, np.nan])
        with ThreadPoolExecutor(1, initializer=lambda: sf.config(**IGNORE)) as other:
            other.submit(operator.add, a, a).result()
        with sf.config(over="raise"), pytest.raises(sf.SFOverflowError):
            a + a
    a.to("emu-noflags").sum()
    assert (inner.status, outer.status) == (sf.SFStatus(2, 0, 0, True), sf.SFStatus(3, 2, 2, True))


def test_a_monitor_claims_no_more_than_its_parts():
    a = sf.asarray([0.6, 0, -0.6], device="emu-noflags")
    with sf.config(over="ignore"), sf.monitor() as block:
        (a + a) * 0.5
        assert block.status == sf.SFStatus(2, 0, 0, False)
        a.sum() * 0.5
    assert block.status == sf.SFStatus(None, 0, 0, False)


def test_small_host_work_needs_no_device():
    source = """
        import qrt.fixed as sf
        sf.config(offload_threshold=2)
        x = sf.asarray([0.1, 0.2, 0.3])
        print((x[:2] + x[:2]).device)
        try:
            x + x
        except RuntimeError as error:
            print(error)
    """
    assert re.match("host\n.*npu7", run_python(source, QRT_DEVICE="npu7"))


@pytest.mark.parametrize(
    ("misuse", "error", "advice"),
    [
        (lambda x: x + x.to("host"), sf.SFTypeError, r"on emu and on host.*\.to\(\.\.\.\)"),
        (lambda x: x < x.to("emu-noflags"), sf.SFTypeError, r"\.to\(\.\.\.\)"),
        (lambda x: sf.fma(0.5, x.to("host"), x), sf.SFTypeError, r"\.to\(\.\.\.\)"),
        (lambda x: x * x.numpy(), sf.SFTypeError, r"float32.*asarray\(..., device='emu'\)"),
        (lambda x: x.numpy() @ x, sf.SFTypeError, "asarray"),
        (lambda x: x == [0, 0, 0], sf.SFTypeError, "not list.*asarray"),
        (lambda x: sf.sum([0.5]), sf.SFTypeError, "asarray"),
        (lambda x: x * 1j, sf.SFTypeError, "complex"),
        (lambda x: sf.asarray(x, np.float32, "emu"), sf.SFTypeError, "only sf16.*cast"),
        (lambda x: sf.asarray(x, "sf8"), sf.SFTypeError, "sf8"),
        (lambda x: sf.asarray(["a"]), sf.SFTypeError, "real numbers"),
        (lambda x: x.to(0), sf.SFTypeError, r"qrt.devices\(\)"),
        (lambda x: sf.where(x.raw(), x, x), sf.SFTypeError, "condition.*bool"),
        (lambda x: x + x.T, ValueError, r"\(2, 3\) and \(3, 2\).*equal or 1"),
        (lambda x: x @ x, ValueError, r"\(2, 3\) and \(2, 3\).*must be"),
        (lambda x: x @ 0.5, ValueError, "multiply"),
        (lambda x: sf.addmm(x, x, x.T), ValueError, "addend.*must broadcast"),
        (lambda x: x.sum(2), ValueError, "axis 2"),
        (lambda x: x.sum((0, -2)), ValueError, "repeated"),
        (lambda x: x.reshape([6] + [1] * 40), ValueError, "rank|axes"),
    ],
)
def test_misuse_says_what_to_do_and_changes_nothing(misuse, error, advice):
    x, before = from_codes([[1, 2, 3], [4, 5, 6]], "emu"), _qrt.counters(0)["jobs"]
    with pytest.raises(error, match=advice):
        misuse(x)
    assert (x.raw().tolist(), x.device) == ([[1, 2, 3], [4, 5, 6]], "emu")
    assert _qrt.counters(0)["jobs"] == before


def test_the_example_ends_clean_and_as_right_as_float64(capsys):
    runpy.run_path(str(ROOT / "libqrt/examples/digits_sf16.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search(r"addmm on host: \d+ elements of 11520 saturated", printed)
    rescaled = printed.partition("divided by")[2]
    assert rescaled.count("SFStatus(saturated=0, div0=0, invalid=0, exact=True)") == 2
    assert printed.endswith("correct 351/360 in sf16, and 351/360 in float64\n")
