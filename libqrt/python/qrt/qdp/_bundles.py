# SPDX-License-Identifier: MIT
"""Files that may hold several arrays: numpy's .npz, and PyTorch's."""

import contextlib
import os
import shutil
import tempfile
import zipfile
import zlib
from typing import IO, Any

import numpy as np

from qrt import _qrt
from qrt.qdp._checks import need
from qrt.qdp._source import Choice, Source, find, listing


def private_copy(stream: IO[bytes], ending: str, stack: contextlib.ExitStack) -> str:
    """The name of a copy that lasts as long as `stack`, or as any descriptor or mapping of it."""
    copy = stack.enter_context(tempfile.NamedTemporaryFile(suffix=ending))  # noqa: SIM115
    shutil.copyfileobj(stream, copy, 8 << 20)
    copy.flush()
    return copy.name


def _choose(ranks: dict[str, int], choice: Choice) -> str:
    """The array that is named, or else the only one, or else the only one that is not a vector."""
    for name in filter(None, [choice.label, *(choice.columns or ())]):
        find(list(ranks), name, "array")
    names = list(choice.columns or [name for name in ranks if name != choice.label])
    if len(names) > 1 and not choice.columns:
        names = [name for name in names if ranks[name] > 1]
    if len(names) != 1:
        raise ValueError(
            f"one array must hold the features. The arrays are {listing(ranks) or 'none'}; "
            "choose one with .columns"
        )
    return names[0]


def _rank(archive: zipfile.ZipFile, member: str) -> int:
    npy = np.lib.format
    with archive.open(member) as file:
        is_first = npy.read_magic(file) == (1, 0)
        return len((npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(file)[0])


def open_npz(file: Any, choice: Choice, stack: contextlib.ExitStack) -> Source:
    try:
        with zipfile.ZipFile(file) as archive:
            members = {name[:-4]: name for name in archive.namelist() if name.endswith(".npy")}
            name = _choose({key: _rank(archive, members[key]) for key in members}, choice)
            with archive.open(members[name]) as features:
                source = Source(os.fsencode(private_copy(features, ".npy", stack)))
            if choice.label is not None:
                with archive.open(members[choice.label]) as labels:
                    source.labels.put(np.atleast_1d(np.lib.format.read_array(labels)))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"it is empty, damaged, or not a .npz file: {error}") from None
    return source


def open_torch(file: Any, choice: Choice, stack: contextlib.ExitStack) -> Source:
    torch = need("torch", "torch", "reading a PyTorch file")
    # PyTorch maps the file, and would crash if another program cut the original short.
    path = private_copy(file, ".pt", stack)
    if not os.path.getsize(path):
        raise ValueError("the file is empty")
    try:
        value = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # an unpickler can raise anything
        cause = str(error).partition(". ")[0] or type(error).__name__
        raise ValueError(f"it is damaged, or holds more than tensors: {cause}") from error

    if not isinstance(value, dict):
        value = dict(enumerate(value if isinstance(value, tuple | list) else [value]))
    tensors = {str(key): item for key, item in value.items() if isinstance(item, torch.Tensor)}
    source = Source(tensors[_choose({key: t.ndim for key, t in tensors.items()}, choice)])
    if choice.label is not None:
        source.labels.put(np.atleast_1d(_qrt.as_array(tensors[choice.label], "the labels")))
    return source
