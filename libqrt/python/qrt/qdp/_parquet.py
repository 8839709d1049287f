# SPDX-License-Identifier: MIT
"""Reads Parquet in bounded memory, however long its row groups and however many its columns."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import Any

from qrt.qdp._checks import need

#: A step decodes about this many values, through a buffer of this size for each column.
_STEP_VALUES = 1 << 19
_BUFFER = 1 << 16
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
        rows = max(_STEP_VALUES * about.num_rows // max(values, 1), 1)
        held = 3 * min(about.total_byte_size // max(len(chunks), 1), _PAGE)

        if plain and held * len(schema) > _BUDGET:
            yield from _read_in_bands(parquet, group, rows, schema, max(_BUDGET // 4 // held, 1))
        elif about.num_rows:
            for batch in parquet.iter_batches(rows, [group], names, use_threads=False):
                yield batch.select(names) if names else batch


def read(file: Any, columns: tuple[str, ...] | None) -> tuple[Any, Iterator[Any]]:
    """The schema, and the record batches."""
    parquet = need("pyarrow.parquet", "arrow", "reading Parquet").ParquetFile(
        file, pre_buffer=False, buffer_size=_BUFFER, page_checksum_verification=True
    )
    schema, names = parquet.schema_arrow, None
    # Read only what was chosen. libqrt explains a wrong choice, for which it needs every name.
    if columns and all(len(schema.get_all_field_indices(name)) == 1 for name in columns):
        names = list(dict.fromkeys(columns))
        schema = schema.empty_table().select(names).schema
    return schema, _read_groups(parquet, schema, names)
