# SPDX-License-Identifier: MIT
"""Large weights stay in their file until a pass needs them."""

import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import qrt
from onnx_models import Graph, batchnorm, conv, error, reference
from support import run_python


def save(g, folder, external):
    onnx.save(g.proto(), folder / "m.onnx", save_as_external_data=external, location="m.data")
    return folder / "m.onnx"


def every_use():
    """Large constants that are converted, shared, viewed, folded, fused, widened and given out."""
    g = Graph()
    table = g.constant(g.normal(300, 256))
    x = g.Gather(table, g.input("ids", np.array([5, 299, 0]), [3]))
    x = g.MatMul(x, g.Add(g.normal(256, 256), g.normal(256, 256)))
    x = g.MatMul(x, g.Cast(g.normal(256, 1100).astype(np.float16), to=TensorProto.FLOAT))
    g.constants.append(helper.make_tensor("listed", 1, (1100, 256), g.normal(1100 * 256)))
    g.output("logits", g.MatMul(g.MatMul(x, "listed"), g.Transpose(table)))
    image = g.input("image", g.normal(1, 96, 4, 4), None)
    g.output("features", batchnorm(g, conv(g, image, 96, 96, 3), 96))
    g.output("rows", g.Slice(g.normal(300, 256), [7], [9]))
    return g.output("whole", g.Identity(g.normal(600, 512)))


@pytest.mark.parametrize("source", ["bytes", "file", "external"])
def test_every_use_of_a_large_constant(tmp_path, source):
    g = every_use()
    model = qrt.Model(g.file() if source == "bytes" else save(g, tmp_path, source == "external"))
    for path in tmp_path.iterdir():
        os.truncate(path, 0)
    got = model.run(g.sample)
    for name, want in reference(g.file(), g.sample).items():
        assert error(got[name], want) <= (0 if name in ("rows", "whole") else 0.01), name


def chain(layers):
    g = Graph()
    x, weights = g.input("x", g.normal(1, 1024), None), g.normal(1024, 1024)
    for _ in range(layers):
        x = g.MatMul(x, weights)
    return g.output("y", x)


def test_loading_never_holds_the_files_weights(tmp_path):
    source = f"""
        import qrt

        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])

        before = peak()
        qrt.Model({str(save(chain(24), tmp_path, False))!r})
        print((peak() - before) >> 10)
    """
    # The file has 96 MiB of weights, which are 48 on the device.
    assert int(run_python(source)) < 48 + 24


def test_external_data_that_is_cut_short_in_mid_load_is_an_error(tmp_path):
    path = save(chain(1), tmp_path, True)
    model = onnx.load(path, load_external_data=False)
    # The same bytes are the weights of many layers, so the load is long but the files are small.
    for i in range(500):
        model.graph.initializer.add().CopyFrom(model.graph.initializer[0])
        model.graph.initializer[-1].name = f"w{i}"
        model.graph.node.append(helper.make_node("MatMul", ["x", f"w{i}"], [f"y{i}"]))
        model.graph.output.append(helper.make_tensor_value_info(f"y{i}", TensorProto.FLOAT, None))
    path.write_bytes(model.SerializeToString())
    source = f"""
        import os, signal, qrt

        def bytes_read():
            return int(open("/proc/self/io").read().split()[1])

        def cut(*_):
            if bytes_read() > before + (8 << 20):
                os.truncate({str(tmp_path / "m.data")!r}, 1000)

        load, before = qrt.Model, bytes_read()
        signal.signal(signal.SIGPROF, cut)
        signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
        try:
            load({str(path)!r})
        except (OSError, ValueError) as error:
            print(error)
        signal.setitimer(signal.ITIMER_PROF, 0)
    """
    assert "external data 'm.data': it shrank" in run_python(source)
