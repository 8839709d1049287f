# SPDX-License-Identifier: MIT
"""The extension as a citizen of the interpreter: errors, the GIL, signals, memory."""

import inspect

import numpy as np
import pytest

import qrt
from qrt import native
from support import bf16, run_python

#: Hours of work, in a few kilobytes.
ENDLESS = """
    import numpy as np, qrt
    one = np.ones((), qrt.dtype.bfloat16)
    def endless():
        x = np.broadcast_to(one, (8192, 1 << 20))
        qrt.native.linear_fprop(x, x)
"""


def test_errors_name_the_argument_and_the_values():
    with pytest.raises(TypeError) as caught:
        native.linear_fprop(np.ones(2, np.float32), bf16([[1, 2]]))
    assert (
        str(caught.value) == "features must be of dtype <class 'ml_dtypes.bfloat16'> but is float32"
    )
    with pytest.raises(ValueError, match=r"us has shape \(2,\), but vs has shape \(3,\)"):
        native.mul_elementwise(bf16([1, 2]), bf16([1, 2, 3]))
    with pytest.raises(ValueError, match="activation is 'tanh'"):
        native.linear_fprop(bf16([1]), bf16([[1]]), activation="tanh")


@pytest.mark.parametrize("module", [qrt, qrt.dtype, native], ids=lambda module: module.__name__)
def test_public_functions_are_documented_and_typed(module):
    functions = list(filter(inspect.isfunction, (getattr(module, name) for name in module.__all__)))
    assert functions
    for function in functions:
        assert function.__doc__
        assert set(function.__annotations__) == {*inspect.signature(function).parameters, "return"}


def test_submodules_load_on_first_use_and_torch_never_does():
    printed = run_python("""
        import sys, qrt
        print("qrt.native" in sys.modules, "native" in dir(qrt), qrt.native.__name__)
        qrt.dtype.static_cast([1], "int8")
        print("torch" in sys.modules, hasattr(qrt, "nothing"))
    """)
    assert printed.split() == ["False", "True", "qrt.native", "False", "False"]


@pytest.mark.parametrize("threads", ["1", "2"])
def test_other_threads_run_and_ctrl_c_ends_long_work(threads):
    printed = run_python(ENDLESS + """
    import faulthandler, os, signal, threading, time
    faulthandler.dump_traceback_later(120, exit=True)
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt():
        # Only the long call uses this much CPU, and this thread needs the GIL to see it.
        start = time.process_time()
        while time.process_time() < start + 0.3:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt).start()
    try:
        endless()
    except KeyboardInterrupt:
        print("interrupted, then", qrt.native.mul_elementwise(one, one))
    """, QRT_NUM_THREADS=threads, QRT_DEVICE="emu")  # fmt: skip
    assert printed == "interrupted, then 1\n"


def test_a_signal_handler_may_call_the_package():
    printed = run_python(ENDLESS + """
    import faulthandler, signal
    faulthandler.dump_traceback_later(120, exit=True)

    def handler(*_):
        raise TimeoutError(qrt.native.mul_elementwise(one, one))

    signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.3)
    try:
        endless()
    except TimeoutError as error:
        print(error)
    """, QRT_DEVICE="emu")  # fmt: skip
    assert printed == "1\n"


def test_the_interpreter_exits_while_a_daemon_thread_works():
    printed = run_python(ENDLESS + """
    import threading, time
    start = time.process_time()
    threading.Thread(target=endless, daemon=True).start()
    while time.process_time() < start + 0.2:
        time.sleep(0.01)
    print("done")
    """, QRT_DEVICE="emu")  # fmt: skip
    assert printed == "done\n"


def test_a_million_calls_leak_nothing():
    printed = run_python("""
        import contextlib, sys, numpy as np, qrt
        from qrt import dtype, native

        x, wide = np.ones((2, 4), dtype.bfloat16), np.ones(4, ">f4")

        def ten_calls():
            native.mul_elementwise(x, x)
            native.linear_fprop(x, x, bias=x[0, :2])
            dtype.static_cast(wide, np.float16)
            dtype.dequantize_mx(*dtype.quantize_mx(x, "float8_e5m2_x4"))
            qrt.from_dlpack(qrt.to_dlpack(x))
            qrt.to_dlpack(x).__dlpack__()
            with contextlib.suppress(ValueError):
                native.mul_elementwise(x, x.T)
            with contextlib.suppress(TypeError):
                native.linear_fprop(x, wide)

        def usage(rounds):
            for _ in range(rounds):
                ten_calls()
            references = sum(map(sys.getrefcount, (x, wide, x.dtype, dtype.float32)))
            with open("/proc/self/statm") as statm:
                return np.array([int(statm.read().split()[1]), sys.getrefcount(None), references])

        before = usage(2000)
        print(*usage(100_000) - before)
    """)
    pages, nones, references = map(int, printed.split())
    # The smallest leak in any one of the calls would take 390 pages.
    assert pages < 100 and abs(nones) < 100 and references == 0


def test_an_idle_emulator_never_wakes():
    run_python("""
        import time, numpy as np, qrt
        from pathlib import Path

        def workers():
            texts = [path.read_text() for path in Path("/proc/self/task").glob("*/status")]
            wanted = ("State", "voluntary", "nonvoluntary")
            return [
                [line for line in text.splitlines() if line.startswith(wanted)]
                for text in texts
                if "qrt-" in text
            ]

        x = qrt.dtype.static_cast(np.ones((500, 500)), "bfloat16")
        qrt.native.linear_fprop(x, x)
        for _ in range(1000):
            time.sleep(0.01)
            asleep = workers()
            if all("sleeping" in state for state, *_ in asleep):
                break
        time.sleep(0.3)
        assert len(asleep) == 2 and workers() == asleep, (asleep, workers())
        assert all("sleeping" in state for state, *_ in asleep)
    """, QRT_NUM_THREADS="3")  # fmt: skip
