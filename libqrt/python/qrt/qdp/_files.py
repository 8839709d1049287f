# SPDX-License-Identifier: MIT
"""Opens a path or a URL as something that libqrt's loader reads."""

import contextlib
import os
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from typing import Any

from qrt.qdp import _parquet
from qrt.qdp._checks import QdpError, as_qdp_errors, need

_ARROW = (".parquet", ".arrow", ".feather", ".ipc")
_TORCH = (".pt", ".pth")
_EXTENSIONS = (".npy", ".pb", *_ARROW, *_TORCH)

Columns = tuple[str, ...] | None


def _split_url(path: str) -> tuple[str | None, str]:
    """The scheme, if there is one, and the rest."""
    found = re.fullmatch(r"([A-Za-z][A-Za-z0-9+.-]*)://(.*)", path, re.DOTALL)
    return (found[1].lower(), found[2]) if found else (None, path)


def check_path(path: Any) -> str:
    """The path as text. Looks at no file."""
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
    if not text.lower().endswith(_EXTENSIONS):
        raise QdpError(f"{text}: unsupported extension; it must be {', '.join(_EXTENSIONS)}")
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


def _validated(batch: Any) -> Any:
    """Arrow's C interface has no buffer sizes, so libqrt cannot check them itself."""
    batch.validate()
    return batch


def _open_arrow(path: str, filesystem: Any, columns: Columns) -> Any:
    pyarrow = need("pyarrow", "arrow", f"reading {path}")
    file = filesystem.open_input_file(path) if filesystem else pyarrow.OSFile(os.fsencode(path))
    if not file.size():
        raise ValueError("the file is empty")
    is_parquet = path.lower().endswith(".parquet")
    schema, batches = _parquet.read(file, columns) if is_parquet else _read_ipc(file)
    reader = pyarrow.RecordBatchReader.from_batches(schema, map(_validated, batches))
    return reader.__arrow_c_stream__()


def _load_torch(path: str) -> Any:
    torch = need("torch", "torch", f"reading {path}")
    if not os.path.getsize(path):
        raise ValueError("the file is empty")
    try:
        value = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except Exception as error:  # an unpickler can raise anything
        cause = str(error).partition(". ")[0] or type(error).__name__
        raise ValueError(f"it is damaged, or holds more than a tensor: {cause}") from error
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"it holds a {type(value).__name__}, not one tensor")
    return value


@contextlib.contextmanager
def _local_file(path: str, filesystem: Any) -> Iterator[str]:
    """What is mapped within the block stays readable after it."""
    if not filesystem:
        os.stat(path)
        yield path
        return
    with (
        filesystem.open_input_stream(path, compression=None) as remote,
        tempfile.NamedTemporaryFile(suffix=path[path.rindex(".") :]) as local,
    ):
        shutil.copyfileobj(remote, local, 8 << 20)
        local.flush()
        yield local.name


def open_file(url: str, filesystem: Any, columns: Columns, stack: contextlib.ExitStack) -> Any:
    """A source for `_qrt.qdp_open`, which must be called before `stack` is closed."""
    scheme, path = _split_url(url)
    with as_qdp_errors(f"{url}: "):
        if scheme and not filesystem:
            filesystem = _default_filesystem(scheme, path.partition("/")[0])
        if path.lower().endswith(_ARROW):
            return _open_arrow(path, filesystem, columns)
        local = stack.enter_context(_local_file(path, filesystem))
        return _load_torch(local) if path.lower().endswith(_TORCH) else os.fsencode(local)
