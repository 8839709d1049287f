# SPDX-License-Identifier: MIT
"""qrt.linalg, against numpy on the expanded matrices."""

import concurrent.futures
import glob
import itertools
import os
import runpy
import subprocess

import numpy as np
import pytest

import qrt
from linalg_oracles import (
    DTYPES,
    LAYOUTS,
    SPACES,
    Form,
    assert_close,
    execution,
    forms,
    laid_out,
    values,
    wide,
)
from qrt import _qrt, linalg
from qrt.linalg import ExecutionCPU, ExecutionNPU, matmul
from support import BUILD, ROOT, bf16, run_python

GENERAL, LOWER, DIAGONAL = Form("General"), Form("Triangular"), Form("Diagonal")
F32, C64 = np.dtype("f4"), np.dtype("c8")

every_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=str)
every_space = pytest.mark.parametrize("space", SPACES)


def check_product(rng, space, dtype, fa, fb, layouts, sizes, fc=None, batches=((), ())):
    """Draws the operands once, and multiplies them in each pair of layouts."""
    m, k, n = sizes
    m, n = (m if fa.kind == "General" else k), (n if fb.kind == "General" else k)
    a, dense_a = fa.draw(rng, (*batches[0], m, k), dtype)
    b, dense_b = fb.draw(rng, (*batches[1], k, n), dtype)
    alpha, beta = (0.5 - 1.5j, -2 + 0.25j) if dtype.kind == "c" else (-1.5, 0.25)
    # Not by numpy's BLAS, whose threads cost more than these small products.
    want, c, scalars = np.einsum("...ik,...kj", dense_a, dense_b, optimize=k > 100), None, {}
    if fc:
        c, dense_c = fc.draw(rng, want.shape, dtype)
        want, scalars = alpha * want + beta * dense_c, {"alpha": alpha, "beta": beta}
    options = {"qualifiers": [f.record for f in (fa, fb, fc) if f], **scalars}
    for la, lb in layouts:
        operands = laid_out(a, la), laid_out(b, lb), laid_out(c, lb) if fc else None
        got = matmul(*operands, execution=execution(space, dtype), **options)
        try:
            assert_close(got, want, dtype, space, scale=0.1)
        except AssertionError as error:
            raise AssertionError(f"{fa} in {la}, {fb} in {lb}, {fc}, {sizes}") from error


@every_space
@every_dtype
def test_every_pair_of_qualifiers_in_every_layout(rng, space, dtype):
    others = itertools.cycle(itertools.product(LAYOUTS, repeat=2))
    for fa, fb in itertools.product(forms({False, dtype.kind == "c"}), repeat=2):
        same = [(layout, layout) for layout in LAYOUTS]
        mixed = [("rows", "columns"), ("columns", "rows")]
        check_product(rng, space, dtype, fa, fb, same + mixed, (5, 7, 6))
        if "General" in (fa.kind, fb.kind):
            check_product(rng, space, dtype, fa, fb, same + mixed, (1, 7, 1), GENERAL)
        # This size takes two panels.
        check_product(rng, space, dtype, fa, fb, [next(others)], (9, 37, 11), GENERAL)


@every_space
@every_dtype
def test_drawn_sizes_batches_and_addends(rng, space, dtype):
    def pick(choices):
        return choices[rng.integers(len(choices))]

    choices = forms() + [GENERAL, Form("General", True)] * 6
    for _ in range(150):
        fa, fb, fc = pick(choices), pick(choices), pick([None] * 20 + choices)
        sizes = [pick([0, 1, 1, 2, 3, 17, 32, 33, 70]) for _ in range(3)]
        if fc and fc.kind != "General":
            sizes = sizes[:1] * 3
        batches = pick([((), ()), ((3,), ()), ((), (9,)), ((2, 1), (5,)), ((9,), (9,)), ((0,), ())])
        layouts = [(pick(LAYOUTS), pick(LAYOUTS))]
        check_product(rng, space, dtype, fa, fb, layouts, sizes, fc, batches)


@every_space
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("dtype", [DTYPES[0], F32, DTYPES[4]], ids=str)
def test_matrices_of_several_tiles(rng, space, dtype, threads):
    qrt.config(threads=threads)
    size = 230 if dtype.kind == "c" else 430
    for fa, fb, layouts in [
        (GENERAL, GENERAL, ("sparse", "reversed")),
        (Form("Triangular", True, True), GENERAL, ("columns", "sparse")),
        (GENERAL, Form("Hermitian"), ("rows", "padded")),
        (Form("Symmetric", upper=True), LOWER, ("reversed", "rows")),
    ]:
        check_product(rng, space, dtype, fa, fb, [layouts], (size + 1, size, size + 2), GENERAL)


@pytest.mark.parametrize(
    "form", [LOWER, Form("Triangular", upper=True), Form("Symmetric")], ids=str
)
def test_a_structured_routine_covers_one_block_of_a_large_matrix(rng, form):
    check_product(rng, "cpu", F32, form, GENERAL, [("rows", "rows")], (0, 2070, 3))
    qrt.config(threads=3)
    check_product(rng, "cpu", C64, form, GENERAL, [("columns", "rows")], (0, 500, 1), GENERAL)


@every_space
@pytest.mark.parametrize("dtype", [DTYPES[0], C64, DTYPES[2]], ids=str)
def test_each_instruction_set(rng, isa, space, dtype):
    layouts = [("rows", "columns")]
    check_product(rng, space, dtype, GENERAL, LOWER, layouts, (19, 37, 0), GENERAL)
    check_product(rng, space, dtype, GENERAL, GENERAL, layouts, (2, 3, 2), GENERAL, ((37,), (37,)))


@pytest.mark.parametrize("dtype", [np.dtype("float32"), np.dtype("float64")], ids=str)
def test_batches_of_small_matrices(rng, isa, dtype):
    layouts = [("rows", "rows"), ("columns", "rows")]
    for sizes in (8, 8, 8), (1, 24, 4), (15, 1, 17), (9, 9, 9), (24, 5, 24), (3, 7, 16):
        for addend in None, GENERAL:
            check_product(
                rng, "cpu", dtype, GENERAL, GENERAL, layouts, sizes, addend, ((71,), (71,))
            )


@every_space
@pytest.mark.parametrize(
    "shapes", [((5,), (5,)), ((5,), (5, 3)), ((4, 5), (5,)), ((5,), (2, 5, 3)), ((2, 4, 5), (5,))]
)
def test_vectors_follow_numpy(rng, space, shapes):
    a, b = (values(rng, shape, C64) for shape in shapes)
    assert_close(matmul(a, b, execution=execution(space, C64)), wide(a) @ wide(b), C64)


@every_space
def test_a_long_diagonal_is_never_made_dense(rng, space):
    d, x = values(rng, 100_000, F32), values(rng, 100_000, F32)
    qualifiers = [DIAGONAL.record, GENERAL.record]
    got = matmul(d, x, qualifiers=qualifiers, execution=execution(space, F32))
    assert_close(got, wide(d) * wide(x), F32)


@every_space
def test_the_triangular_case(rng, space):
    a, b = values(rng, (123, 789), F32), values(rng, (789, 789), F32)
    qualifiers = np.full(2, linalg.GeneralMatrixQualifier.create(), linalg.matrix_qualifiers_dtype)
    qualifiers[1] = linalg.TriangularMatrixQualifier.create(uplo=linalg.FillMode.LOWER)
    got = matmul(a, b, qualifiers=qualifiers, execution=execution(space, F32))
    assert_close(got, wide(a) @ np.tril(wide(b)), F32)


@every_space
def test_a_matrix_times_its_conjugated_transposed_view(space):
    a = np.array([[1, 2 + 3j], [2 + 3j, 1j]], C64)
    qualifiers = [GENERAL.record, Form("General", True).record]
    got = matmul(a, a.T, qualifiers=qualifiers, execution=execution(space, C64))
    assert got.tolist() == [[14, 5 - 5j], [5 + 5j, 14]]


@every_space
@every_dtype
def test_beta_0_hides_nan_but_alpha_0_does_not(space, dtype):
    a, b, nan = (np.array([[x]], dtype) for x in (2, 3, np.nan))
    where = execution(space, dtype)
    assert matmul(a, b, nan, beta=0, execution=where) == 6
    assert matmul(a, b, out=nan.copy(), execution=where) == 6
    assert matmul(a, b, b, alpha=0, beta=2, execution=where) == 6
    assert np.isnan(matmul(a, nan, alpha=0, execution=where))


@every_space
def test_out_may_overlap_or_be_strided(rng, space):
    a, b, c = (values(rng, (40, 40), F32) for _ in range(3))
    want = wide(a) @ wide(b) + 2 * wide(c)
    for choose in (
        lambda x: x[0],
        lambda x: x[1].T,
        lambda x: x[2],
        lambda _: laid_out(a, "sparse"),
    ):
        operands = a.copy(), b.copy(), c.copy()
        out = choose(operands)
        assert matmul(*operands, beta=2, out=out, execution=execution(space, F32)) is out
        assert_close(out, want, F32)


def test_the_addend_broadcasts(rng):
    a, b = values(rng, (2, 4, 5), F32), values(rng, (5, 3), F32)
    for shape in [(), (3,), (4, 1), (2, 1, 1)]:
        c = values(rng, shape, F32)
        assert_close(matmul(a, b, c, beta=3), wide(a) @ wide(b) + 3 * wide(c), F32)


def test_the_default_space_follows_the_operands():
    def commands(*operands, **options):
        before = _qrt.counters(0)["commands"]
        assert matmul(*operands, **options).tolist() == [[2, 2], [2, 2]]
        return _qrt.counters(0)["commands"] - before

    ones = np.ones((2, 2), F32)
    assert commands(ones, ones) == 0
    assert commands(ones, ones, execution=ExecutionNPU()) == 1
    assert commands(bf16(ones), bf16(ones)) == 1
    assert commands(bf16(ones), qrt.generic.upload(bf16(ones))) == 1
    assert commands(bf16(ones), bf16(ones), execution=ExecutionCPU()) == 0


def test_compute_type_bf16_rounds_the_factors(rng):
    a, b = values(rng, (9, 50), F32), values(rng, (50, 7), F32)
    got = matmul(a, b, execution=ExecutionNPU(compute_type="bf16"))
    assert_close(got, wide(bf16(a)) @ wide(bf16(b)), F32)


def test_torch_comes_back_as_torch_with_lazy_bits_honoured(rng, torch):
    a, b = values(rng, (3, 4), C64), values(rng, (4, 4), C64)
    ta, tb = torch.from_numpy(a), torch.from_numpy(b)
    conjugated = [Form("General", True).record, GENERAL.record]
    for got, want in [
        (matmul(ta.conj(), tb.mH), a.conj() @ b.conj().T),
        (matmul(ta.conj(), b, qualifiers=conjugated), a @ b),
        (matmul(a, tb, ta.conj(), beta=1), a @ b + a.conj()),
        (matmul(ta.conj().imag, tb.real), -a.imag @ b.real),
    ]:
        assert isinstance(got, torch.Tensor)
        assert_close(got.numpy(), wide(want), want.dtype)
    half = torch.ones(2, 2, dtype=torch.bfloat16)
    assert torch.equal(matmul(half, half), half * 2)
    with pytest.raises(ValueError, match="lazily conjugated"):
        matmul(ta, tb, out=ta.clone().conj())
    with linalg.Matmul(ta, tb) as product:
        product.reset_operands(ta.conj())
        assert_close(product.execute().numpy(), wide(a.conj() @ b), C64)


def test_another_library_gets_its_own_kind_back():
    class Foreign:
        def __init__(self, tensor):
            self.array = np.from_dlpack(tensor)
            self.__dlpack__ = self.array.__dlpack__

        from_dlpack = classmethod(lambda cls, tensor: cls(tensor))
        __array_namespace__ = classmethod(lambda cls: cls)

    assert matmul(Foreign(np.eye(2)), np.ones(2)).array.tolist() == [1, 1]


def ones(*shape, dtype=F32):
    return np.ones(shape, dtype)


SQUARE = ones(3, 3)


def qualified(*given):
    return {"qualifiers": [form.record for form in given]}


@pytest.mark.parametrize(
    ("operands", "options", "error", "message"),
    [
        (
            (ones(2, 3), ones(4, 2)),
            {},
            ValueError,
            r"a \(2, 3\) has 3 columns, but b .* has 4 rows",
        ),
        ((ones(2, 1), ones(4, 2)), {}, ValueError, "1 columns"),
        ((ones(), SQUARE), {}, ValueError, "a has no axes"),
        ((ones(2, 3, 3), ones(4, 3, 3)), {}, ValueError, "batches .* do not broadcast"),
        (
            (SQUARE, ones(3, 4)),
            qualified(GENERAL, LOWER),
            ValueError,
            "b is triangular, so .* square",
        ),
        ((ones(3), SQUARE), qualified(LOWER, GENERAL), ValueError, "a is triangular"),
        ((SQUARE, SQUARE), qualified(DIAGONAL, GENERAL), ValueError, "must be a vector"),
        ((SQUARE, SQUARE), qualified(GENERAL), ValueError, "needs 2 or 3 entries, but has 1"),
        ((SQUARE,) * 3, qualified(GENERAL, GENERAL), ValueError, "needs 3 entries"),
        ((SQUARE, SQUARE, ones(1, 1)), qualified(GENERAL, GENERAL, LOWER), ValueError, "matrices"),
        ((SQUARE, ones(3), ones(3)), qualified(GENERAL, GENERAL, DIAGONAL), ValueError, "general"),
        ((SQUARE, SQUARE), {"qualifiers": [0, 0]}, TypeError, r"create\(\)"),
        ((SQUARE, SQUARE), {"qualifiers": LOWER.record}, TypeError, "list or a 1-D array"),
        ((SQUARE, ones(3, 3, dtype="f8")), {}, TypeError, "a is float32 but b is float64"),
        ((ones(3, dtype="i4"),) * 2, {}, TypeError, "a is int32, but must be"),
        ((SQUARE, None), {}, TypeError, "b must be an array"),
        ((SQUARE,) * 3, {}, ValueError, "c needs beta"),
        ((SQUARE, SQUARE), {"beta": 1}, ValueError, "beta needs the addend c"),
        ((SQUARE, SQUARE, ones(2)), {"beta": 1}, ValueError, r"c has shape \(2,\), which does not"),
        ((SQUARE, SQUARE), {"alpha": 1j}, ValueError, "alpha is complex"),
        ((SQUARE, SQUARE), {"alpha": np.complex64(1j)}, ValueError, "alpha is complex"),
        ((SQUARE, SQUARE), {"alpha": "2"}, TypeError, "alpha must be a number"),
        ((SQUARE, SQUARE), {"out": ones(3)}, ValueError, "out has shape"),
        ((SQUARE, SQUARE), {"out": ones(3, 3, dtype="f8")}, TypeError, "out must be of dtype"),
        ((SQUARE, SQUARE), {"execution": "npu"}, TypeError, "execution must be"),
        (
            (ones(3, dtype="f8"),) * 2,
            {"execution": ExecutionNPU()},
            TypeError,
            "name a compute type",
        ),
    ],
)
def test_refusals(operands, options, error, message):
    with pytest.raises(error, match=message):
        matmul(*operands, **options)


def test_settings_are_checked_when_made():
    with pytest.raises(ValueError, match="num_threads"):
        ExecutionCPU(num_threads=0)
    with pytest.raises(ValueError, match="'tf32', not 'bf16' or 'bf16x3'"):
        ExecutionNPU(compute_type="tf32")
    with pytest.raises(TypeError, match="conjugate must be True or False"):
        linalg.TriangularMatrixQualifier.create(linalg.FillMode.UPPER)
    with pytest.raises(TypeError, match="uplo must be a FillMode"):
        linalg.TriangularMatrixQualifier.create(uplo=linalg.DiagType.UNIT)


@every_space
def test_a_plan_runs_again_on_new_operands(rng, space):
    a, b, c, other = (values(rng, (6, 6), F32) for _ in range(4))
    options = qualified(GENERAL, LOWER, GENERAL) | {"execution": execution(space, F32)}
    with linalg.Matmul(a, b, c, alpha=2, beta=1, **options) as product:
        product.plan()
        first = product.execute()
        with pytest.raises(ValueError, match=r"a has shape \(5, 6\), but the plan is for \(6, 6\)"):
            product.reset_operands(a[1:], other)
        product.reset_operands(a=other.T)
        second = product.execute(beta=0)
    assert_close(first, 2 * wide(a) @ np.tril(b) + c, F32)
    assert_close(second, 2 * wide(other.T) @ np.tril(b), F32)
    for use in (product.plan, product.execute, product.reset_operands, product.__enter__):
        with pytest.raises(RuntimeError, match="this Matmul was freed"):
            use()
    product.free()


def test_a_plan_takes_a_capsule_only_once():
    with linalg.Matmul(np.eye(2).__dlpack__(), [1.0, 2.0]) as product:
        assert product.execute().tolist() == [1, 2]
        product.reset_operands(b=[3.0, 4.0])
        assert product.execute().tolist() == [3, 4]


def test_a_plan_counts_only_what_the_structure_leaves(rng):
    for fa, fb in itertools.product(forms([False]), repeat=2):
        (a, dense_a), (b, dense_b) = (f.draw(rng, (2, 7, 7), F32) for f in (fa, fb))
        terms = ((dense_a != 0).astype(int) @ (dense_b != 0)).sum()
        assert linalg.Matmul(a, b, **qualified(fa, fb)).plan().flops == 2 * terms


def test_threads_share_a_plan(rng):
    a = values(rng, (200, 200), F32)
    with linalg.Matmul(a, a.T) as product, concurrent.futures.ThreadPoolExecutor(4) as pool:
        for got in pool.map(lambda _: product.execute(), range(16)):
            assert_close(got, wide(a) @ wide(a.T), F32)


PRELUDE = """
        import ctypes, os, numpy as np, qrt.linalg
        a = np.ones((300, 300))
        def threads():
            return len(os.listdir("/proc/self/task"))
"""


def test_blas_starts_no_threads_and_leaves_the_environment_alone(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    source = """
        getenv = ctypes.CDLL(None).getenv
        def settings():
            return getenv(b"OPENBLAS_CORETYPE"), getenv(b"OPENBLAS_NUM_THREADS")
        before, environment = threads(), settings()
        qrt.linalg.matmul(a, a, execution=qrt.linalg.ExecutionCPU(num_threads=1))
        print(threads() - before, settings() == environment)
        qrt.linalg.matmul(a, a)
        print(threads() - before)
        if not os.fork():
            os._exit(int(qrt.linalg.matmul(a, a).sum() != 300**3))
        print(os.wait()[1])
    """
    assert run_python(PRELUDE + source, QRT_NUM_THREADS="3").split() == ["0", "True", "2", "0"]


def test_the_application_keeps_its_blas_threads():
    source = """
        blas = ctypes.CDLL("libopenblas.so.0")
        blas.openblas_set_num_threads(2)
        print(qrt.linalg.matmul(a, a)[0, 0], blas.openblas_get_num_threads())
    """
    assert run_python(PRELUDE + source).split() == ["300.0", "2"]


def test_a_missing_blas_is_named_and_the_npu_needs_none():
    source = """
        try:
            qrt.linalg.matmul(a, a)
        except RuntimeError as error:
            print(error)
        print(qrt.linalg.matmul(a, a, execution=qrt.linalg.ExecutionNPU(0, "bf16"))[0, 0])
    """
    message, result = run_python(PRELUDE + source, QRT_BLAS="libabsent.so").splitlines()
    assert "install the package libopenblas0" in message
    assert "libabsent.so" in message
    assert result == "300.0"


def test_the_reference_blas_accepts_every_call():
    """It checks its arguments strictly, and has none of OpenBLAS's extensions."""
    libraries = glob.glob("/usr/lib/*/blas/libblas.so.3")
    if not libraries:
        pytest.skip("needs Debian's libblas3")
    source = """
        import numpy as np, test_linalg as t
        t.test_drawn_sizes_batches_and_addends(np.random.default_rng(1), "cpu", t.C64)
        print("done")
    """
    path = os.pathsep.join([os.path.dirname(__file__), os.environ.get("PYTHONPATH", "")])
    assert run_python(source, QRT_BLAS=libraries[0], PYTHONPATH=path) == "done\n"


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("triangular", "host: 4 9 16 25\nemu: 4 9 16 25\n"),
        ("contraction", "first a and b, 48 operations, 16 bytes\n<X> = 1.00\n<X> = 0.00\n"),
    ],
)
def test_the_examples(name, printed, capsys, monkeypatch):
    monkeypatch.setenv("QRT_DEVICE", "emu")
    assert subprocess.check_output([BUILD / "examples" / name], text=True) == printed
    runpy.run_path(str(ROOT / f"libqrt/examples/{name}.py"), run_name="__main__")
    assert capsys.readouterr().out == printed


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("depth", [1024, 4096, 32768])
def test_like_terms_stay_within_the_bound_of_bf16x3(depth, dtype):
    """Random terms' rounding errors cancel, but these add up."""
    values = np.linspace(1, 2, 20, endpoint=False) + 0.01
    values = (values * (1 + 1j) if dtype is np.complex64 else values).astype(dtype)
    a = np.repeat(values[:, None], depth, axis=1)
    got = linalg.matmul(a, a.T, execution=linalg.ExecutionNPU())
    wide = values.astype(np.complex128)
    np.testing.assert_allclose(got, depth * np.outer(wide, wide), rtol=1e-5)


@pytest.mark.parametrize("loaded", [False, True])
def test_a_product_that_is_short_of_address_space_ends(loaded):
    source = f"""
        import faulthandler, resource, numpy as np, qrt
        faulthandler.dump_traceback_later(120, exit=True)
        a = np.ones((600, 600))
        qrt.config(threads=4)
        if {loaded}:
            qrt.linalg.Matmul(a, a)
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        for spare in (20, 120 if {loaded} else 150, 370, 60):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (spare << 20), hard))
            try:
                print((qrt.linalg.matmul(a, a) == 600).all())
            except MemoryError:
                print("MemoryError")
    """
    # Otherwise each worker that has started by then maps 64 MiB of its own.
    printed = run_python(source, MALLOC_ARENA_MAX="1")
    assert printed.split() == ["MemoryError", "MemoryError", "True", "True"]


def test_ctrl_c_ends_a_large_host_product_between_its_pieces():
    source = """
        import signal, numpy as np, qrt
        a, out = np.ones((3000, 3000)), np.zeros((3000, 3000))

        def interrupt(*_):
            if out[0, 0]:
                signal.setitimer(signal.ITIMER_PROF, 0)
                raise KeyboardInterrupt

        qrt.config(threads=1)
        signal.signal(signal.SIGPROF, interrupt)
        signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
        try:
            qrt.linalg.matmul(a, a, out=out)
        except KeyboardInterrupt:
            print("unfinished" if out.min() < 3000 else "finished")
    """
    assert run_python(source) == "unfinished\n"


@every_space
def test_long_sums_of_bfloat16_keep_their_bound(space, rng):
    count, space = 4_000_000, execution(space, DTYPES[0])
    like = matmul(bf16(np.full((2, count), 1.1015625)), bf16(np.ones((count, 2))), execution=space)
    np.testing.assert_allclose(like.astype(float), count * 1.1015625, rtol=2**-8)
    a, b = bf16(rng.uniform(0, 1, (3, 2, 40_001))), bf16(rng.uniform(0, 1, (40_001, 5)))
    a[1] *= 4
    for right in (b, np.stack([b, -b, b])):
        got, want = matmul(a, right, alpha=3, execution=space), 3 * wide(a) @ wide(right)
        np.testing.assert_allclose(got.astype(float), want.real, rtol=2**-8 + 2**-10)
