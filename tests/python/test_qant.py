# SPDX-License-Identifier: MIT
"""qant0 on our own driver library, and the toolkit's library. tests/qant has the tests in C."""

import ctypes
import os
import subprocess

import ml_dtypes
import numpy as np
import pytest

import layer_oracles as oracle
import qrt
from qrt import ai, native
from support import BUILD, ROOT, assert_same_bits, bf16, make, run_python
from tool_support import ANALOG_CARD, CURVE, curve_in, profile_text, tool

LIBRARY = f"{BUILD.resolve()}/lib/qrt-qant/libqant_native_computing_{{}}.so"
OURS = {"QRT_QANT_LIBRARY": LIBRARY.format("driver"), "QRT_QANT_BACKEND": "emu"}
DIGITS = ROOT / "libqrt/examples/digits"

BOTH = """init_npu release_npu setup_logging get_version get_device_info get_available_npus
    reset_perf_counter get_perf_counter get_device_capabilities"""
SYMBOLS = {
    "driver": (
        "qant_driver_",
        f"""{BOTH} mul_npu scaled_periodic_nl_npu mul_matrix_vec_batched allocate free upload
        download mul_matrix_vec_batched_mem""",
    ),
    "driver_gen2plus": ("qant_gen2p_driver_", f"{BOTH} dft_batched"),
    "toolkit": (
        "",
        """init_npu release_npu get_available_npus npu_allocate npu_upload npu_upload_into npu_free
        npu_download mul_npu calc_scaled_periodic_nl_fprop linear_fprop linear_fprop_preloaded
        linear_fprop_preloaded_weights dft add_bias_fprop add_bias_for_conv2d_fprop relu_fprop
        sigmoid_fprop softmax_fprop conv_fprop upload_conv_weights conv_weights_free
        conv_fprop_preloaded_weights conv_transpose_fprop upload_conv_transpose_weights
        conv_transpose_weights_free conv_transpose_fprop_preloaded_weights batchnorm2d_fprop
        maxpool2d_fprop avgpool2d_fprop adaptive_maxpool2d_fprop adaptive_avgpool2d_fprop
        calc_kan_layer_fprop setup_logging get_driver_info get_sensor_info get_version_info
        get_capabilities reset_perf_counter get_perf_counter""",
    ),
}


@pytest.mark.parametrize("name", SYMBOLS)
def test_each_library_has_the_vendors_symbols_and_no_others(name):
    prefix, symbols = SYMBOLS[name]
    listed = subprocess.check_output(
        ["nm", "-Dj", "--defined-only", LIBRARY.format(name)], text=True
    )
    assert set(listed.split()) == {prefix + symbol for symbol in symbols.split()}


def test_the_command_lists_tests_and_times_the_card():
    def report(*words):
        return tool(*words, "--json", **OURS).report()

    assert [d["name"] for d in report("list")["devices"] if d["usable"]][-5:-2] == [
        f"qant{n}" for n in range(3)
    ]
    assert report("info", "-d", "qant0")["capabilities"] == ["bf16_rounded"]
    stages = report("selftest", "-d", "qant0")["stages"]
    ran = [stage["stage"] for stage in stages if stage["result"] != "skipped"]
    assert ran == ["mul", "periodic", "matvec", "faults"]
    (row,) = report("bench", "-d", "qant0", "-t", 0, "mul")["workloads"]
    assert row["rate"] > 0


def test_a_broken_driver_is_listed_with_its_problem():
    devices = tool("list", "--json", QRT_QANT_LIBRARY=BUILD / "lib/libqrt.so.1").report()["devices"]
    (card,) = [device for device in devices if device["name"].startswith("qant")]
    assert not card["usable"] and "lacks qant_driver_init_npu" in card["problem"]


def test_characterize_finds_the_analog_model_behind_the_library(tmp_path):
    (tmp_path / "true").write_text(profile_text(**ANALOG_CARD))
    analog = OURS | {"QRT_QANT_ANALOG": str(tmp_path / "true")}
    found = tool(
        "characterize", "-d", "qant0", "-o", tmp_path / "found", "--json", **analog
    ).report()
    assert found["noise"] == pytest.approx(ANALOG_CARD["noise"], rel=0.1)
    assert (found["adc_bits"], found["full_scale"]) == (ANALOG_CARD["adc_bits"], 2)
    np.testing.assert_allclose(curve_in((tmp_path / "found").read_text()), CURVE, atol=0.02)
    assert tool("selftest", "-d", "qant0", **analog).status == 1
    assert tool("selftest", "-d", "qant0", "-t", tmp_path / "found", **analog).status == 0


@pytest.mark.parametrize("errors", [ANALOG_CARD, {"full_scale": 2}], ids=["noisy", "exact"])
def test_the_self_test_holds_the_periodic_function_to_the_profile(tmp_path, errors):
    for name, curve in ("true", CURVE), ("mirrored", CURVE[::-1]):
        (tmp_path / name).write_text(profile_text(**errors | {"tcos": curve}))
    analog = OURS | {"QRT_QANT_ANALOG": str(tmp_path / "true")}
    tool("characterize", "-d", "qant0", "-o", tmp_path / "found", "--json", **analog).report()

    def result(*words, status):
        run = tool("selftest", "-s", "periodic", "--json", *words, **analog)
        return run.report(status)["stages"][0]["result"]

    assert result("-d", "qant0", "-t", tmp_path / "found", status=0) == "passed"
    assert result("-d", "qant0", "-t", tmp_path / "mirrored", status=1) == "failed"
    assert result("-d", "qant0", status=1) == "failed"
    assert result("-d", "emu", "-t", tmp_path / "mirrored", status=0) == "passed"


@pytest.mark.parametrize(("fault", "result"), [("", "passed"), ("no non_lin", "skipped")])
def test_the_self_test_on_another_driver(fault, result):
    other = {"QRT_QANT_LIBRARY": BUILD / "tests/faulty/25.so", "FAULT": fault}
    stages = tool("selftest", "-d", "qant0", "--json", **other).report()["stages"]
    assert {stage["stage"]: stage["result"] for stage in stages}["periodic"] == result


@pytest.mark.parametrize("suffix", ["", ".2"])
def test_the_loader_finds_the_driver_by_either_name(tmp_path, suffix):
    search = {"QRT_QANT_LIBRARY": "", "LD_LIBRARY_PATH": tmp_path}
    tool("info", "-d", "qant0", **search).refused("Q.ANT's driver cannot be loaded")
    link = tmp_path / f"libqant_native_computing_driver.so{suffix}"
    link.symlink_to(BUILD.resolve() / "tests/faulty/25.so")
    assert tool("info", "-d", "qant0", "--json", **search).report()["serial"].startswith("aaa")


def test_the_card_runs_models_and_loses_no_precision_unasked(tmp_path):
    from onnx import TensorProto, helper

    values = [helper.make_tensor_value_info(name, TensorProto.UINT8, (9, 9)) for name in "ab"]
    result = helper.make_tensor_value_info("y", TensorProto.INT32, (9, 9))
    graph = helper.make_graph([helper.make_node("MatMulInteger", "ab", "y")], "g", values, [result])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (tmp_path / "exact.onnx").write_bytes(model.SerializeToString())
    source = f"""
        import sys, numpy as np, qrt
        print(qrt.generic.get_available_npus()[2], qrt.info.get_driver_info()[:5])
        model = qrt.Model("{DIGITS}/digits.onnx")
        for _ in range(3):
            (scores,) = model.run({{"images": np.load("{DIGITS}/images.npy")}}).values()
            print(np.sum(scores.argmax(1) == np.load("{DIGITS}/labels.npy")) >= 349, end=" ")
        print(model.report().device_share)

        sys.path.append("{ROOT}/tests/python")
        import onnx_models
        for family in "resnet", "mobilenet", "bert":
            g = getattr(onnx_models, family)()
            card = qrt.Model(g.file())
            with qrt.config(device="emu"):
                (want,) = qrt.Model(g.file()).run(g.sample).values()
            (got,), (again,) = (card.run(g.sample).values() for _ in range(2))
            assert np.linalg.norm(got - want) < 0.03 * np.linalg.norm(want), family
            assert np.array_equal(got, again) and card.report().device_share == 1, family

        a = np.arange(150, 231, dtype=np.uint8).reshape(9, 9)
        y = qrt.Model("{tmp_path}/exact.onnx").run({{"a": a, "b": a}})["y"]
        print(np.array_equal(y, a.astype(int) @ a))

        # More sums than may wait for the host at once.
        rng = np.random.default_rng(1)
        x, w = qrt.dtype.static_cast(rng.normal(size=(2, 2101, 3)), "bfloat16")
        fused = dict(bias=w[:, 0], activation="relu")
        with qrt.config(device="emu", rounding="stepwise"):
            want = qrt.ai.linear_fprop(x, w, **fused)
        print(qrt.ai.linear_fprop(x, w, **fused).tobytes() == want.tobytes())

        x, npu = np.ones((2, 2), np.float32), qrt.linalg.ExecutionNPU()
        for call in (
            lambda: qrt.linalg.matmul(x, x, execution=npu),
            lambda: qrt.fft.fft(x),
            lambda: qrt.qdp.QdpEngine(backend="npu").encode(x, 2, "angle"),
        ):
            try:
                call()
            except (RuntimeError, ValueError) as error:
                print("qant0 rounds each sum to bfloat16" in str(error))
    """
    assert run_python(source, QRT_DEVICE="qant0", **OURS).splitlines() == [
        "cpu_backend_2 qant;",
        "True True True 1.0",
        *["True"] * 5,
    ]


def test_every_operator_with_a_product_is_near_onnxruntimes_on_the_card():
    """Their own tests ask for exact sums. Here each product and each sum has lost a few bits."""
    source = f"""
        import sys, numpy as np
        sys.path += ["{ROOT}/tests/python", "{ROOT}/tests/python/models"]
        from test_products import MAKERS, OPSET, build, drawn, oracle, ours

        for operator in MAKERS:
            for node, ways, types in drawn(operator, 20):
                want = oracle(*build(operator, node, OPSET, ways[-1] if len(ways) < 3 else "dense"))
                for way in ways:
                    got = ours(*build(operator, node, OPSET, way, types))
                    for y, z in zip(got, want, strict=True):
                        slack = 2**-6 * np.abs(z).max(initial=0) * (z.dtype.kind == "f")
                        np.testing.assert_allclose(y, z, 0, slack, err_msg=operator, strict=True)
    """
    run_python(source, QRT_DEVICE="qant0", **OURS)


def test_the_cpp_example_builds_against_what_is_installed(prefix, tmp_path):
    done = make("install", f"PREFIX={prefix}", "PARTS=qant")
    assert done.returncode == 0, done.stderr
    assert not [*prefix.glob("lib/libqant*"), *prefix.glob("include/qant*")]
    command = f"""
        ${{CXX:-c++}} -Wall -Wextra -Wpedantic -Werror {ROOT}/libqrt/examples/toolkit.cpp \
            $(pkg-config --cflags --libs qrt-qant) && ./a.out"""
    environment = os.environ | OURS | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    printed = subprocess.check_output(command, shell=True, cwd=tmp_path, env=environment, text=True)
    assert printed == "cpu-backend;commit:none; 4 -4.5\n"


_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
VERSIONED = b"dltensor_versioned"
DTYPE_CODE = 52  # its offset in a DLManagedTensorVersioned


def call(name, *args, gives=ctypes.c_void_p, code=None):
    """One of the toolkit's C functions. An array is lent through DLPack, with the type `code`."""
    function, capsules = ctypes.CDLL(LIBRARY.format("toolkit"))[name], []

    def convert(arg):
        if isinstance(arg, np.ndarray):
            capsules.append(qrt.to_dlpack(arg).__dlpack__(max_version=(1, 0)))
            address = _pointer(capsules[-1], VERSIONED)
            if code:
                ctypes.c_uint8.from_address(address + DTYPE_CODE).value = code
            return ctypes.c_void_p(address)
        return ctypes.c_int64(arg) if isinstance(arg, int) else arg

    function.restype = gives
    return function(*map(convert, args))


def status(name, *args):
    return call(name, *args, gives=ctypes.c_int)


def array(address):
    assert address
    return qrt.from_dlpack(_capsule(address, VERSIONED, None))


def test_the_toolkits_layers_take_their_arguments_in_its_order(rng):
    qrt.config(rounding="stepwise")
    x, w = bf16(rng.normal(size=(2, 3, 7, 8))), bf16(rng.normal(size=(3, 3, 2, 3)))
    m, u, v, norm = x[0, 0], x[0, 0, :, 0], x[1, 1, :, 1], oracle.batchnorm_case(rng, 3)
    kan = oracle.kan_case(rng, (5,), 7, 4, 3)
    kept, filters, transposed = (
        call(name, 1, *args, gives=ctypes.POINTER(ctypes.c_char))
        for name, *args in [
            ("npu_upload", m, 0),
            ("upload_conv_weights", w),
            ("upload_conv_transpose_weights", w),
        ]
    )
    conv, spread = ai.conv_fprop(x, w, 1, 2, 3), ai.conv_transpose_fprop(x, w, 2, 3, 4, 1)
    for want, *words in [
        (native.mul_elementwise(u, v), "mul_npu", -1, u, v),
        (native.calc_scaled_periodic_nl_fprop(u, v), "calc_scaled_periodic_nl_fprop", 0, u, v),
        (ai.linear_fprop(m[:2], m), "linear_fprop", 2, m[:2], m),
        (ai.linear_fprop(m[:2], m), "linear_fprop_preloaded_weights", m[:2], kept),
        (ai.add_bias_fprop(m, m[0]), "add_bias_fprop", -1, m, m[0]),
        (ai.add_bias_fprop(x, u[:3]), "add_bias_for_conv2d_fprop", -1, x, u[:3]),
        (ai.relu_fprop(u), "relu_fprop", -1, u),
        (ai.sigmoid_fprop(u), "sigmoid_fprop", -1, u),
        (ai.softmax_fprop(m), "softmax_fprop", -1, m),
        (conv, "conv_fprop", -1, x, w, 1, 2, 3),
        (conv, "conv_fprop_preloaded_weights", x, filters, 1, 2, 3),
        (spread, "conv_transpose_fprop", -1, x, w, 2, 3, 4, 1),
        (spread, "conv_transpose_fprop_preloaded_weights", x, transposed, 2, 3, 4, 1),
        (
            ai.batchnorm2d_fprop(x, *norm, 0.5),
            "batchnorm2d_fprop",
            -1,
            x,
            *norm,
            ctypes.c_float(0.5),
        ),
        (ai.maxpool2d_fprop(x, (3, 4), 2, 1), "maxpool2d_fprop", -1, x, 3, 4, 1, 2),
        (ai.avgpool2d_fprop(x, (3, 4), 2, 1, False), "avgpool2d_fprop", -1, x, 3, 4, 1, 2, 0),
        (ai.adaptive_maxpool2d_fprop(x, (2, 3)), "adaptive_maxpool2d_fprop", -1, x, 2, 3),
        (ai.adaptive_avgpool2d_fprop(x, (2, 3)), "adaptive_avgpool2d_fprop", -1, x, 2, 3),
        (ai.calc_kan_layer_fprop(*kan), "calc_kan_layer_fprop", -1, *kan),
    ]:
        assert_same_bits(array(call(*words)), want)

    features, result = (ctypes.c_void_p(call("npu_allocate", 1, 2, n, 1)) for n in (8, 7))
    assert status("npu_upload_into", features, m[:2]) == 0
    assert status("linear_fprop_preloaded", features, kept, result) == 0
    assert_same_bits(array(call("npu_download", result)), ai.linear_fprop(m[:2], m))
    assert not call("npu_download", kept) and status("npu_upload_into", kept, m[:2]) == -1
    assert not any(status("npu_free", handle) for handle in (kept, features, result))
    assert (
        status("conv_weights_free", filters)
        == status("conv_transpose_weights_free", transposed)
        == 0
    )


def test_the_toolkits_transform(rng):
    pairs = bf16(rng.normal(size=(13, 3, 2)))
    address = call("dft", -1, pairs.view(np.float32)[..., 0].T, code=18)
    code = ctypes.c_uint8.from_address(address + DTYPE_CODE)
    assert code.value == 18
    code.value = 2
    got = array(address).view(ml_dtypes.bfloat16).astype(float).view(complex)
    want = np.fft.fft(pairs.astype(float).view(complex)[..., 0].T)
    assert np.linalg.norm(got - want) < 2**-8 * np.linalg.norm(want)


def test_the_toolkit_describes_its_devices():
    ids, count = (ctypes.c_uint32 * 6)(), ctypes.c_size_t()
    texts, numbers = (ctypes.c_char * 1024 * 6)(), (ctypes.c_double * 17)()
    dft = (ctypes.c_int * 1)(2)
    assert status("get_available_npus", None, 0, ids, texts, 6, ctypes.byref(count)) == 0
    assert list(ids) == [0, 1, 2, 10, 11, 12] and texts[3].value == b"cpu_backend_gen2p_10"
    assert status("get_available_npus", dft, 1, ids, texts, 1, ctypes.byref(count)) == -1
    assert (count.value, ids[0], ids[1]) == (3, 10, 1)
    assert status("get_capabilities", -1, ids, 6, ctypes.byref(count)) == 0
    assert ids[: count.value] == [0, 1, 3]
    assert status("get_sensor_info", 11, numbers) == status("get_version_info", 2, texts) == 0
    assert (numbers[0], numbers[13], texts[2].value) == (35, 12, b"cpu_backend_2")
    for name in ("init_npu", "reset_perf_counter", "release_npu"):
        assert status(name, 1) == 0
    assert status("get_perf_counter", 1, numbers) == 0 and 0 <= numbers[1] <= numbers[0] < 35


def test_the_toolkit_explains_its_refusals(capfd):
    u, x = bf16([1, 2]), bf16(np.ones((1, 1, 2, 2)))
    for cause, *words in [
        ("id is -2", "relu_fprop", -2, u),
        ("id 10 is no device that can do this", "relu_fprop", 10, u),
        ("x is NULL", "relu_fprop", 0, None),
        ("v must be bfloat16", "mul_npu", 0, u, np.ones(2, np.float32)),
        ("x has 4 axes, but must have 1", "relu_fprop", 0, x),
        ("us has shape (2,), but vs has shape (1,)", "mul_npu", 0, u, u[:1]),
        ("stride is 0", "conv_fprop", 0, x, x, 0, 0, 1),
        ("w is NULL", "conv_fprop_preloaded_weights", x, None, 0, 1, 1),
        ("rows must be bcomplex32", "dft", -1, x[0, 0]),
    ]:
        assert not call(*words)
        assert capfd.readouterr().err.startswith(f"{words[0]}: {cause}")
