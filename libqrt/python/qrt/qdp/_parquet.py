# SPDX-License-Identifier: MIT
"""Reads Parquet in bounded memory, however long its row groups and however many its columns."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from typing import Any

from qrt.qdp._checks import as_qdp_errors, need
from qrt.qdp._source import Choice, Source, listing
from qrt.qdp._tables import open_batches

#: A step decodes about this many values, through a buffer of this size for each column.
_STEP_VALUES = 1 << 19
_BUFFER = 1 << 16
#: A step has a cost for each column, so it takes at least this many rows of plain columns.
_LEAST_ROWS = 256
#: A column that is being read holds three buffers, which writers keep to about a page each.
_PAGE = 1 << 20
#: Columns that would together hold more than this are read a quarter of it at a time.
_BUDGET = 256 << 20


def _read_in_bands(parquet: Any, group: int, rows: int, schema: Any, width: int) -> Iterator[Any]:
    """Decodes `width` columns at a time to a temporary file, then joins those files' batches."""
    import pyarrow as pa

    with contextlib.ExitStack() as stack:
        bands = []
        for first in range(0, len(schema), width):
            band = pa.schema(map(schema.field, range(first, min(first + width, len(schema)))))
            file = stack.enter_context(tempfile.TemporaryFile())
            with pa.ipc.new_stream(file, band) as writer:
                for batch in parquet.iter_batches(rows, [group], band.names, use_threads=False):
                    writer.write_batch(batch.select(band.names))
            file.seek(0)
            bands.append(pa.ipc.open_stream(file))
        for parts in zip(*bands, strict=True):
            columns = [column for part in parts for column in part.columns]
            yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _read_groups(parquet: Any, schema: Any, names: list[str] | None) -> Iterator[Any]:
    # Bands are chosen by name, and only plain columns come in batches of equal length.
    plain = len(set(schema.names)) == len(schema) and not any(t.num_fields for t in schema.types)
    for group in range(parquet.num_row_groups):
        about = parquet.metadata.row_group(group)
        chunks = [about.column(i) for i in range(about.num_columns)]
        values = sum(chunk.num_values for chunk in chunks)
        rows = max(_STEP_VALUES * about.num_rows // max(values, 1), _LEAST_ROWS if plain else 1)
        held = 3 * min(about.total_byte_size // max(len(chunks), 1), _PAGE)

        if plain and held * len(schema) > _BUDGET:
            yield from _read_in_bands(parquet, group, rows, schema, max(_BUDGET // 4 // held, 1))
        elif about.num_rows:
            for batch in parquet.iter_batches(rows, [group], names, use_threads=False):
                yield batch.select(names) if names else batch


def _open(file: Any, choice: Choice) -> tuple[Any, int, Iterator[Any]]:
    """The schema, the number of rows, and the record batches."""
    parquet = need("pyarrow.parquet", "arrow", "reading Parquet").ParquetFile(
        file, pre_buffer=False, buffer_size=_BUFFER, page_checksum_verification=True
    )
    schema, names = parquet.schema_arrow, None
    wanted = [*(choice.columns or ()), *([] if choice.label is None else [choice.label])]
    # Read only what was chosen. To explain a wrong choice takes every name.
    if choice.columns and all(len(schema.get_all_field_indices(name)) == 1 for name in wanted):
        names = list(dict.fromkeys(wanted))
        schema = need("pyarrow", "arrow", "reading Parquet").schema(map(schema.field, names))
    return schema, parquet.metadata.num_rows, _read_groups(parquet, schema, names)


def open_parquet(file: Any, choice: Choice) -> Source:
    schema, rows, batches = _open(file, choice)
    source = open_batches(schema, batches, choice)
    source.rows = rows
    return source


def _list_parts(folder: str, filesystem: Any) -> list[str]:
    """In the order of their numbers. Writers keep their own records under "_" and "."."""
    selector = need("pyarrow.fs", "arrow", "reading Parquet").FileSelector(folder, recursive=True)
    root = filesystem.get_file_info(folder).path.rstrip("/")
    files = [info.path[len(root) :] for info in filesystem.get_file_info(selector) if info.is_file]
    parts = [part.lstrip("/") for part in files if not re.search("/[_.]", part)]
    return sorted(parts, key=lambda part: (re.sub(r"\d+", lambda n: n[0].zfill(20), part), part))


def _describe(schema: Any) -> list[str]:
    return [f"{field.name}: {field.type}" for field in schema]


def open_folder(folder: str, filesystem: Any, choice: Choice) -> Source:
    """The Parquet files in a folder and below it, as one table."""
    folder = folder.rstrip("/") or "/"
    parts = _list_parts(folder, filesystem)
    if not parts:
        raise ValueError("it is a directory with no Parquet files")

    def open_part(part: str) -> tuple[Any, int, Iterator[Any]]:
        return _open(filesystem.open_input_file(f"{folder}/{part}"), choice)

    schema, rows = None, 0
    for part in parts:
        try:
            own, own_rows, _ = open_part(part)
        except ValueError as error:
            raise ValueError(f"{part}: {error}") from None
        schema, rows = own if schema is None else schema, rows + own_rows
        if own_rows and (own.names, own.types) != (schema.names, schema.types):
            raise ValueError(
                f"{part} has the columns {listing(_describe(own))}, "
                f"but {parts[0]} has {listing(_describe(schema))}"
            )

    def batches() -> Iterator[Any]:
        for part in parts:
            with as_qdp_errors(f"{part}: "):
                yield from open_part(part)[2]

    source = open_batches(schema, batches(), choice)
    source.rows = rows
    return source
