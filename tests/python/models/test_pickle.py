# SPDX-License-Identifier: MIT
"""A model pickles by its source."""

import os
import pickle

import numpy as np
import pytest

import qrt
from onnx_models import resnet


@pytest.fixture
def path(tmp_path):
    (tmp_path / "model.onnx").write_bytes(resnet().file())
    return tmp_path / "model.onnx"


def test_a_path_is_pickled_whole_and_without_the_weights(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    model, inputs = qrt.Model(path.name), resnet().sample
    monkeypatch.chdir("/")
    pickled = pickle.dumps(model)
    assert len(pickled) < 500 < path.stat().st_size
    np.testing.assert_equal(pickle.loads(pickled).run(inputs), model.run(inputs))


def test_bytes_are_pickled_as_they_were_when_loaded():
    file, inputs = bytearray(resnet().file()), resnet().sample
    model = qrt.Model(file)
    file[:] = bytes(len(file))
    np.testing.assert_equal(pickle.loads(pickle.dumps(model)).run(inputs), model.run(inputs))


def test_a_file_that_has_changed_is_refused(path):
    model = qrt.Model(path)
    pickled = pickle.dumps(model)
    os.utime(path, (1, 1))
    with pytest.raises(pickle.PicklingError, match="model.onnx no longer holds"):
        pickle.dumps(model)
    assert pickle.loads(pickled).inputs == model.inputs

    path.write_bytes(b"other")
    with pytest.raises(pickle.UnpicklingError, match="model.onnx has 5 bytes"):
        pickle.loads(pickled)
