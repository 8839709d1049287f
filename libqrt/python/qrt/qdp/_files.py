# SPDX-License-Identifier: MIT
"""Opens a path or a URL as something that libqrt's loader reads."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from qrt.qdp import _bundles, _csv, _parquet, _tables
from qrt.qdp._checks import QdpError, as_qdp_errors, need
from qrt.qdp._source import Choice, Source

_NATIVE = (".npy", ".pb")
_TORCH = (".pt", ".pth")
_CSV = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_IPC = (".arrow", ".arrows", ".feather", ".ipc")
#: The second ending names the compression of the file's pages, and is there for people only.
_CODECS = ("", ".gzip", ".gz", ".snappy", ".zstd", ".zst", ".brotli", ".lz4")
_PARQUET = (".pq", ".parq", *(f".parquet{codec}" for codec in _CODECS))
_EXTENSIONS = (*_NATIVE, ".npz", *_TORCH, *_CSV, *_IPC, *_PARQUET)


def _split_url(path: str) -> tuple[str | None, str]:
    """The scheme, if there is one, and the rest."""
    found = re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]*)://(.*)", path, re.DOTALL)
    return (found[1].lower(), found[2]) if found else (None, path)


def _is_folder(path: str) -> bool:
    return path.endswith("/") or os.path.isdir(path)


def check_path(path: Any) -> str:
    """The path as text. Opens no file."""
    with as_qdp_errors():
        text = os.fsdecode(path)
    scheme, rest = _split_url(text)
    if not text:
        raise QdpError("the path is empty")
    if scheme not in (None, "s3", "gs"):
        raise QdpError(f"{scheme}:// is not supported; only s3:// and gs:// are")
    if scheme and re.match("[^/]*[@:]", rest):
        raise QdpError(f"a {scheme}:// URL cannot hold credentials or a port; use the environment")
    if scheme and re.search("[?#]", rest):
        # A query may hold a secret, so it is not repeated.
        raise QdpError(f"{re.split('[?#]', text)[0]}: a URL cannot have a query or a fragment")
    if scheme and not re.fullmatch("[^/]+/.+", rest):
        raise QdpError(f"{text}: a URL must name one object, as {scheme}://bucket/key")
    if not text.lower().endswith(_EXTENSIONS) and not _is_folder(text):
        raise QdpError(
            f"{text}: unsupported extension; it must be .npy, .npz, .pb, .pt, .csv, .tsv, "
            ".parquet, .arrow or .feather, or name a folder of Parquet files"
        )
    return text


def _setting(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _default_filesystem(scheme: str, bucket: str) -> Any:
    fs = need("pyarrow.fs", "arrow", f"reading {scheme}://")
    if scheme == "gs":
        return fs.GcsFileSystem()
    endpoint = _setting("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
    if endpoint:
        region = _setting("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
        return fs.S3FileSystem(endpoint_override=endpoint, region=region)
    return fs.S3FileSystem(region=fs.resolve_s3_region(bucket))


def _to_end_marker(file: Any, reader: Any) -> Iterator[Any]:
    """A stream's batches. pyarrow stops in silence where one is cut short, or another follows."""
    end = file.tell()
    for batch in reader:
        end = file.tell()
        yield batch
    if file.tell() == end:
        raise ValueError("it is truncated, or its writer was not closed: there is no end marker")
    if file.tell() < file.size():
        raise ValueError(f"{file.size() - file.tell()} more bytes follow the end of the stream")


def _read_ipc(file: Any) -> tuple[Any, Iterator[Any]]:
    ipc = need("pyarrow.ipc", "arrow", "reading Arrow")
    magic = file.read(6)
    file.seek(0)
    if magic.startswith(b"FEA1"):
        raise ValueError("it is Feather version 1; write it as version 2")
    if magic == b"ARROW1":
        reader = ipc.open_file(file)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    reader = ipc.open_stream(file)
    return reader.schema, _to_end_marker(file, reader)


def _open_table(path: str, filesystem: Any, choice: Choice) -> Source:
    pyarrow, name = need("pyarrow", "arrow", f"reading {path}"), path.lower()

    def open_bytes() -> Any:
        file = filesystem.open_input_file(path) if filesystem else pyarrow.OSFile(os.fsencode(path))
        if not file.size():
            raise ValueError("the file is empty")
        return file

    if name.endswith(_CSV):
        codec = "gzip" if name.endswith(".gz") else None
        return _csv.open_csv(lambda: pyarrow.input_stream(open_bytes(), codec), choice)
    if name.endswith(_PARQUET):
        return _parquet.open_parquet(open_bytes(), choice)
    return _tables.open_batches(*_read_ipc(open_bytes()), choice)


def _open_arrays(path: str, filesystem: Any, choice: Choice, stack: contextlib.ExitStack) -> Source:
    name = path.lower()
    if name.endswith(_NATIVE) and choice.label is not None:
        raise ValueError("it holds one array, so no label; save both arrays in a .npz file")
    if name.endswith(_NATIVE) and not filesystem:
        os.stat(path)
        return Source(os.fsencode(path), choose=choice.columns)

    with filesystem.open_input_file(path) if filesystem else open(path, "rb") as file:
        if name.endswith(".npz"):
            return _bundles.open_npz(file, choice, stack)
        if name.endswith(_TORCH):
            return _bundles.open_torch(file, choice, stack)
        copy = _bundles.private_copy(file, name[name.rindex(".") :], stack)
        return Source(os.fsencode(copy), choose=choice.columns)


def open_file(url: str, filesystem: Any, choice: Choice, stack: contextlib.ExitStack) -> Source:
    """`_qrt.qdp_open` must take the source before `stack` is closed."""
    scheme, path = _split_url(url)
    with as_qdp_errors(f"{url}: "):
        if scheme and not filesystem:
            filesystem = _default_filesystem(scheme, path.partition("/")[0])
        if filesystem and path.endswith("/"):
            return _parquet.open_folder(path, filesystem, choice)
        if not filesystem and _is_folder(path):
            local = need("pyarrow.fs", "arrow", f"reading {path}").LocalFileSystem()
            return _parquet.open_folder(os.path.abspath(path), local, choice)
        if path.lower().endswith((*_NATIVE, ".npz", *_TORCH)):
            return _open_arrays(path, filesystem, choice, stack)
        return _open_table(path, filesystem, choice)


def is_cheap_to_count(url: str, filesystem: Any) -> bool:
    """Whether counting its rows neither downloads the file nor drains a pipe."""
    if filesystem or _split_url(url)[0]:
        return url.lower().endswith((*_PARQUET, "/"))
    return os.path.isfile(url) or os.path.isdir(url)
