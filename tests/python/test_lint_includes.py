# SPDX-License-Identifier: MIT
"""tools/lint-includes, on a small tree that is in order until a fault is planted in it."""

import subprocess

import pytest

from support import ROOT

TREE = {
    "uapi/qnpu_cmd.h": "#include <linux/types.h>",
    "libqrt/include/qrt/tensor.h": "#include <qnpu_cmd.h>",
    "libqrt/core/error.h": "#ifndef ERROR_H\n#define ERROR_H",
    "libqrt/core/error.c": '#include "core/error.h"',
    "libqrt/core/pool.h": '#include "core/error.h"',
    "libqrt/core/tensor.h": "#include <qrt/tensor.h>",
    "libqrt/core/tensor.c": '#include "core/tensor.h"\n#include "pool.h"',
    "libqrt/device/context.h": '#include "core/tensor.h"',
    "libqrt/ops/nn/layer.h": '#include "device/context.h"',
    "libqrt/io/file.h": '#include "ops/nn/layer.h"',
    "libqrt/private.h": "#include <qrt/tensor.h>",
    "libqrt/python/qpy.h": '#include "private.h"',
    "tools/qrt/common/cli.h": '#include "private.h"\n#include <qnpu_cmd.h>',
    "tests/unit/rig.h": '#include "core/pool.h"',
}


def lint(folder, planted):
    for name in TREE | planted:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{planted.get(name, '')}\n{TREE.get(name, '')}\n")
    done = subprocess.run(ROOT / "tools/lint-includes", cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stderr


def test_a_tree_in_order_passes(tmp_path):
    assert lint(tmp_path, {}) == (0, "")


@pytest.mark.parametrize(
    "path, include, header",
    [
        ("libqrt/device/new.c", '"ops/nn/layer.h"', "libqrt/ops/nn/layer.h"),
        ("libqrt/kernels/new.c", "<device/context.h>", "libqrt/device/context.h"),
        ("libqrt/ops/nn/new.c", '"../../io/file.h"', "libqrt/io/file.h"),
        ("libqrt/include/qrt/new.h", '"core/error.h"', "libqrt/core/error.h"),
        ("libqrt/io/new.c", '"python/qpy.h"', "libqrt/python/qpy.h"),
        ("uapi/new.h", "<qrt/tensor.h>", "libqrt/include/qrt/tensor.h"),
        ("uapi/new.c", '"../tests/unit/rig.h"', "tests/unit/rig.h"),
        ("libqrt/python/new.c", '"core/error.h"', "libqrt/core/error.h"),
        ("tools/qrt/compute/new.c", '"io/file.h"', "libqrt/io/file.h"),
    ],
)
def test_an_include_that_goes_the_wrong_way(tmp_path, path, include, header):
    status, said = lint(tmp_path, {path: f"/* new */\n#include {include}"})
    assert status == 1
    assert said.startswith(f"{path}:2: ") and said.endswith(f" may not include {header}\n")


@pytest.mark.parametrize(
    "path, text, words",
    [
        ("libqrt/core/error.c", '#include "core/tensor.h"', "core/tensor -> libqrt/core/pool"),
        ("tests/card/rig.h", "#ifndef ERROR_H\n#define ERROR_H", "guard of libqrt/core/error.h"),
        ("libqrt/extras/new.c", "", "is in no layer"),
    ],
)
def test_a_cycle_a_shared_guard_and_an_unknown_folder(tmp_path, path, text, words):
    status, said = lint(tmp_path, {path: text})
    assert status == 1 and words in said and said.count("\n") == 1
