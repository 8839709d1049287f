# SPDX-License-Identifier: MIT
"""Memory follows the batch, not the file. `make check-streaming` uses ten times the size."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from qdp_support import field, varint

from support import run_python

MB = 1 << 20
SIZE = int(os.environ.get("QRT_TEST_MEGABYTES", 205)) * MB
#: A file repeats these rows, too far apart for compression to notice.
BLOCK = np.random.default_rng(0).random((16411, 256), np.float32)
REPEATS = SIZE // BLOCK.nbytes + 1

READER = """
    import re
    from pathlib import Path
    import numpy as np, pyarrow.parquet
    from qrt.qdp import QuantumDataLoader

    def peak():
        return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) << 10

    want = np.load({want!r})
    before, rows = peak(), 0
    for batch in QuantumDataLoader(0, 8, 256).source_file({path!r}).shuffle({seed}):
        index = np.arange(rows, rows + batch.shape[0]) % len(want)
        in_order = abs(batch.value[:, -1] - want[index]).max() < 1e-6
        assert in_order == ({seed} is None)
        rows += batch.shape[0]
    print(rows, before, peak())
"""


def table():
    offsets = np.arange(0, BLOCK.size + 1, BLOCK.shape[1], np.int32)
    return pa.table(
        {"x": pa.chunked_array([pa.ListArray.from_arrays(offsets, BLOCK.ravel())] * REPEATS)}
    )


def write_columns(path):
    """A column for each feature, whose values are too many for a dictionary to shorten."""
    rows, width = REPEATS * len(BLOCK), BLOCK.shape[1]
    values = np.random.default_rng(0).random(rows + width - 1, np.float32)
    pq.write_table(pa.table({str(i): values[i : i + rows] for i in range(width)}), path)
    return values[width - 1 :] / np.convolve(values**2, np.ones(width), "valid") ** 0.5


def write_arrow(path):
    with pa.ipc.new_file(path, table().schema) as writer:
        writer.write_table(table(), max_chunksize=4096)


def write_blocks(file):
    for _ in range(REPEATS):
        BLOCK.tofile(file)


def write_npy(path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (REPEATS * len(BLOCK), 256)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        write_blocks(file)


def write_fortran(path):
    header = {"descr": "<f4", "fortran_order": True, "shape": (REPEATS * len(BLOCK), 256)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for column in BLOCK.T:
            np.tile(column, REPEATS).tofile(file)


def write_pb(path):
    dims = b"".join(field(2, b"\x08" + varint(size)) for size in (REPEATS * len(BLOCK), 256))
    with path.open("wb") as file:
        file.write(b"\x08\x01" + field(2, dims) + b"\x22" + varint(REPEATS * BLOCK.nbytes))
        write_blocks(file)


#: One that does not repeat BLOCK gives the last amplitude of each state.
WRITERS = {
    "columns.parquet": write_columns,
    "lists.parquet": lambda path: pq.write_table(table(), path),
    "x.arrow": write_arrow,
    "x.npy": write_npy,
    "fortran.npy": write_fortran,
    "shuffled.npy": write_npy,
    "x.pb": write_pb,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_streams(tmp_path, name):
    path, want = tmp_path / name, tmp_path / "want.npy"
    try:
        last = WRITERS[name](path)
        np.save(want, BLOCK[:, -1] / np.linalg.norm(BLOCK, axis=1) if last is None else last)
        size = path.stat().st_size
        seed = 0 if name == "shuffled.npy" else None
        printed = run_python(READER.format(path=str(path), want=str(want), seed=seed))
    finally:
        path.unlink(missing_ok=True)
    rows, before, peak = map(int, printed.split())
    print(f"\n{name}: {size // MB} MiB; peak memory {peak // MB} MiB, from {before // MB} MiB")
    assert rows == REPEATS * len(BLOCK) and size >= SIZE
    # The second bound is the one that a small file, if it were read whole, would break.
    assert peak < 500e6 and peak - before < 128 * MB
