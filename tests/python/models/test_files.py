# SPDX-License-Identifier: MIT
"""The ONNX reader: each way to store a tensor, and files that are damaged or hostile."""

import gzip
import os
import pickle

import ml_dtypes
import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

import qrt
from onnx_models import Graph
from support import assert_same_bits

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


def holding(tensor):
    """A graph whose output is `tensor`, which is called w."""
    g = Graph(opset=21)
    g.constants.append(tensor)
    g.outputs.append(helper.make_tensor_value_info(g.Identity("w"), tensor.data_type, None))
    return g


def output(file):
    (only,) = qrt.Model(file).run({}).values()
    return only


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def with_graph(graph):
    return field(7, graph) + field(8, helper.make_opsetid("", 21).SerializeToString())


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("kind", [*"?bhiqBHIQefd", ml_dtypes.bfloat16])
def test_each_type_raw_and_as_a_list(kind, raw):
    want = np.array([[0, 1, -2], [100, -128, -30208]]).astype(kind)
    number = helper.np_dtype_to_tensor_dtype(want.dtype)
    tensor = helper.make_tensor("w", number, want.shape, want.tobytes() if raw else want, raw)
    assert_same_bits(output(holding(tensor).file()), want)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "kind, want", [(TensorProto.INT4, [-8, 7, -1, 0, 3]), (TensorProto.UINT4, [8, 7, 15, 0, 3])]
)
def test_four_bit_values(kind, want, raw):
    packed, g = b"\x78\x0f\x03", Graph(opset=21)
    data = {"raw_data": packed} if raw else {"int32_data": list(packed)}
    g.constants.append(TensorProto(name="w", data_type=kind, dims=[5], **data))
    assert output(g.output("y", g.DequantizeLinear("w", 1.0)).file()).tolist() == want


def test_lists_may_be_packed_or_not_or_both():
    g = holding(TensorProto(name="w", data_type=1))
    tensor = g.constants.pop().SerializeToString() + b"\x08\x02" + field(1, b"\x03")
    tensor += b"\x25" + VALUES.tobytes()[:4] + field(4, b"") + field(4, VALUES.tobytes()[4:])
    file = with_graph(g.proto().graph.SerializeToString() + field(5, tensor))
    assert_same_bits(output(file), VALUES)


def test_an_input_with_an_initializer_is_a_constant():
    g = holding(numpy_helper.from_array(VALUES, "w"))
    g.input("w", VALUES, VALUES.shape)
    assert qrt.Model(g.file()).inputs == ()
    assert_same_bits(output(memoryview(g.file())), VALUES)


def test_many_nodes_in_any_order():
    g = Graph()
    x = g.input("x", VALUES, None)
    for _ in range(20001):
        x = g.Neg(x)
    g.outputs.append(helper.make_tensor_value_info(x, TensorProto.FLOAT, None))
    g.nodes.reverse()
    assert_same_bits(qrt.Model(g.file()).run(g.sample)[x], -VALUES)


def test_every_cut_is_refused():
    file = holding(numpy_helper.from_array(VALUES, "w")).file()
    for size in range(len(file)):
        with pytest.raises(ValueError, match="cut short" if size else "empty"):
            qrt.Model(file[:size])


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"dims": [2**40], "raw_data": b"1234"}, "takes 4398046511104 bytes, but the file holds 4"),
        ({"dims": [2], "float_data": [1, 2, 3]}, "takes 8 bytes, but the file holds 12"),
        ({"dims": [2], "int64_data": [1, 2]}, "takes 8 bytes, but the file holds 0"),
        ({"dims": [2**62, 2**62]}, "fits no file"),
        ({"dims": [-1, -1], "raw_data": b"1234"}, "fits no file"),
        ({"dims": [1] * 33, "raw_data": b"1234"}, "33 axes; the limit is 32"),
    ],
)
def test_a_size_that_the_file_does_not_hold(fields, message):
    with pytest.raises(ValueError, match=f"tensor 'w': .*{message}"):
        qrt.Model(holding(TensorProto(name="w", data_type=1, **fields)).file())


def test_types_are_refused_by_name():
    with pytest.raises(RuntimeError, match="tensor 'w'.* string"):
        qrt.Model(holding(helper.make_tensor("w", TensorProto.STRING, [1], [b"a"])).file())
    g = Graph()
    g.inputs.append(helper.make_tensor_sequence_value_info("x", TensorProto.FLOAT, None))
    with pytest.raises(RuntimeError, match="input 'x'.* sequence"):
        qrt.Model(g.output("y", g.Identity("x")).file())


def test_all_missing_operators_are_named_at_once():
    g = Graph()
    x = g.Det(g.Relu(g.Det(g.input("x", VALUES, None))))
    with pytest.raises(RuntimeError) as caught:
        qrt.Model(g.output("y", g.Hardmax(g.Secret(x, domain="org.example"))).file())
    counts = [str(caught.value).count(n) for n in ("Det", "Hardmax", "org.example.Secret", "Relu")]
    assert counts == [1, 1, 1, 0]


@pytest.mark.parametrize(
    "nodes, message",
    [
        ([("b", "y"), ("y", "b")], "cycle"),
        ([("y", "y")], "cycle"),
        ([("absent", "y")], "'absent'"),
        ([("x", "y"), ("x", "y")], "'y'"),
        ([("x", "x"), ("x", "y")], "'x'"),
        ([("x", "z")], "'y'"),
    ],
)
def test_a_graph_that_is_wrongly_wired(nodes, message):
    g = Graph()
    g.input("x", VALUES, None)
    g.nodes += [helper.make_node("Relu", [source], [result]) for source, result in nodes]
    with pytest.raises(ValueError, match=message):
        qrt.Model(g.output("y", "y").file())


@pytest.mark.parametrize("kind, message", [("If", "lacks.* If"), ("Identity", "nested graph")])
def test_deep_nesting(kind, message):
    """Each level is a node's attribute that holds a graph. The headers are made from the inside."""
    levels = [(6, b"\xa0\x01\x05" + field(1, b"body")), (5, field(4, kind.encode())), (1, b"")]
    headers, size = [], 0
    for number, rest in levels * 20000:
        headers.append(rest + varint(number << 3 | 2) + varint(size))
        size += len(headers[-1])
    g = holding(numpy_helper.from_array(VALUES, "w"))
    with pytest.raises((RuntimeError, ValueError), match=message):
        qrt.Model(with_graph(g.proto().graph.SerializeToString() + b"".join(reversed(headers))))


@pytest.mark.parametrize(
    "contents, message",
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (safetensors.numpy.save({"w": VALUES}), "safetensors"),
        (b"PK\3\4" + bytes(30), "PyTorch checkpoint"),
        (pickle.dumps({"w": 1}, 2), "pickle"),
        (gzip.compress(b"model", mtime=0), "gzip"),
        (b"<!DOCTYPE html>", "web page"),
        (numpy_helper.from_array(VALUES, "w").SerializeToString(), "not ONNX"),
    ],
    ids=range(7),
)
def test_another_kind_of_file_is_named(contents, message, tmp_path):
    (tmp_path / "other.onnx").write_bytes(contents)
    with pytest.raises(ValueError, match=f"other.onnx: .*{message}"):
        qrt.Model(tmp_path / "other.onnx")


@pytest.fixture
def external(tmp_path):
    """Writes model/model.onnx, with its values at a location. Some lie in `data` and ../secret."""
    (tmp_path / "model").mkdir()
    (tmp_path / "model-2").mkdir()
    for name in "model/data", "model-2/data", "secret":
        (tmp_path / name).write_bytes(VALUES.tobytes())

    def write(location, **entries):
        tensor = TensorProto(name="w", data_type=1, dims=VALUES.shape, data_location=1)
        for key, value in {"location": location, **entries}.items():
            tensor.external_data.add(key=key, value=str(value))
        (tmp_path / "model/model.onnx").write_bytes(holding(tensor).file())
        return tmp_path / "model/model.onnx"

    return write


def test_external_data_as_onnx_saves_it(tmp_path, monkeypatch):
    g = Graph()
    g.output("y", g.Sub(VALUES, g.Constant(value=numpy_helper.from_array(3 * VALUES))))
    settings = {"save_as_external_data": True, "size_threshold": 0, "convert_attribute": True}
    onnx.save(g.proto(), tmp_path / "m.onnx", location="m..data", **settings)
    monkeypatch.chdir(tmp_path)
    model = qrt.Model("m.onnx")
    with pytest.raises(ValueError, match="m..data.* by its path"):
        qrt.Model((tmp_path / "m.onnx").read_bytes())
    for name in "m.onnx", "m..data":
        os.truncate(name, 0)
    np.testing.assert_array_equal(model.run({})["y"], -2 * VALUES)


def test_external_data_stays_in_the_folder(external, tmp_path):
    (tmp_path / "model/link").symlink_to("../secret")
    (tmp_path / "model/up").symlink_to("..")
    (tmp_path / "model/near").symlink_to("../model-2/data")
    for location in "../secret", "a/../../secret", tmp_path / "secret", "link", "up/secret", "near":
        with pytest.raises(ValueError, match="outside the model's folder"):
            qrt.Model(external(location))
    for location in "./data", "up/model/data":
        assert_same_bits(output(external(location)), VALUES)


def test_external_data_in_the_hub_cache(external, tmp_path):
    """There, both files are links into a folder of blobs."""
    snapshot = tmp_path / "snapshots/revision"
    snapshot.mkdir(parents=True)
    (snapshot / "linked.onnx").symlink_to(external("weights"))
    (snapshot / "weights").symlink_to("../../model/data")
    assert_same_bits(output(snapshot / "linked.onnx"), VALUES)
    (snapshot / "weights").unlink()
    (snapshot / "weights").symlink_to("../../secret")
    with pytest.raises(ValueError, match="outside the model's folder"):
        qrt.Model(snapshot / "linked.onnx")


def test_external_data_that_is_wrong(external, tmp_path):
    os.mkfifo(tmp_path / "model/pipe")
    with pytest.raises(OSError, match="'absent': No such file"):
        qrt.Model(external("absent"))
    for location, entries, message in [
        ("pipe", {}, "not a regular file"),
        ("data", {"offset": 1}, "cut short at 24"),
        ("data", {"offset": 2**64 - 1}, "cut short at 24"),
        ("data", {"offset": -1}, "the offset '-1'"),
        ("data", {"length": 20}, "takes 24 bytes, but the file holds 20"),
    ]:
        with pytest.raises(ValueError, match=message):
            qrt.Model(external(location, **entries))
