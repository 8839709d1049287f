# SPDX-License-Identifier: MIT
"""Every table passes through here, from a file or from memory, on its way to libqrt.

This takes out the label, turns Arrow's other layouts into the few that libqrt reads, and notes
what deserves a warning. libqrt refuses whatever still holds no numbers.
"""

import collections
import contextlib
import importlib.util
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from qrt._interop import Array
from qrt.qdp._checks import need
from qrt.qdp._source import Choice, Source, find, listing

_LIKELY_LABEL = re.compile(
    r"(.*[ _.-])?(label|target|class)(e?s)?([ _.-]?(id|name))?|y|category|species|outcome"
    r"|id|index|unnamed: 0",
    re.IGNORECASE,
)


def is_column(value: Any) -> bool:
    """Whether Arrow data is one column, as a Series or a ChunkedArray is, and not a table."""
    return hasattr(type(value), "dtype") or hasattr(type(value), "type")


def _is_list(kind: Any) -> bool:
    return str(kind).startswith(("list", "large_list", "fixed_size_list"))


def _offsets(lists: Any) -> Array:
    """Where each list starts in `lists.flatten()`, and where the last one ends."""
    return np.r_[0, np.cumsum(lists.value_lengths().fill_null(0).to_numpy(), dtype=np.int64)]


def _plain_lists(array: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_primitive(array.type.value_type) and "list_view<" not in str(array.type):
        return array
    values, offsets = _plain(array.flatten()), _offsets(array)
    if _is_list(values.type):  # an image, as a list of its lines
        lines = _offsets(values)
        if values.null_count or np.diff(lines, 2).any():
            raise ValueError("a column holds lists of lists that differ in length")
        values, offsets = values.flatten(), lines[offsets]
    return pa.LargeListArray.from_arrays(offsets, values, mask=array.is_null())


def _plain_tensors(array: Any) -> Any:
    """Puts each tensor's values in the order of its logical axes."""
    import pyarrow as pa

    kind, lists = array.type, array.storage
    if not kind.permutation:
        return lists
    size = lists.type.list_size
    order = np.arange(size).reshape(kind.shape).transpose(kind.permutation).ravel()
    places = (lists.offset + np.arange(len(lists)))[:, None] * size + order
    values = lists.values.take(places.ravel())
    return pa.FixedSizeListArray.from_arrays(values, size, mask=lists.is_null())


def _plain(array: Any) -> Any:
    """The same values as numbers or as lists of numbers, if that is what they are."""
    import pyarrow as pa

    kind = array.type
    if pa.types.is_primitive(kind):
        return array
    if pa.types.is_dictionary(kind):
        return _plain(array.dictionary_decode())
    if pa.types.is_run_end_encoded(kind):
        return _plain(importlib.import_module("pyarrow.compute").run_end_decode(array))
    if pa.types.is_decimal(kind):
        return array.cast(pa.float64())
    extension = getattr(kind, "extension_name", None)
    if extension == "arrow.bool8":
        return array.storage.cast(pa.bool_())
    if extension == "arrow.fixed_shape_tensor":
        return _plain(_plain_tensors(array))
    return _plain_lists(array) if _is_list(kind) else array


def _plain_field(field: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_primitive(field.type):
        return field
    kind = _plain(pa.nulls(0, field.type)).type
    return field if kind == field.type else pa.field(field.name, kind)


def _has_nulls(array: Any) -> bool:
    if array.null_count or not array.type.num_fields:
        return bool(array.null_count)
    return _is_list(array.type) and bool(array.flatten().null_count)


def _labels(array: Any, name: str, first_row: int) -> Array:
    array = _plain(array)
    if array.type.num_fields:
        raise ValueError(f"column {name!r} holds {array.type}, but a label is one value")
    if array.null_count:
        row = first_row + array.is_null().index(True).as_py()
        raise ValueError(f"row {row} has no label in column {name!r}")
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _default_features(schema: Any, label: str | None) -> list[int]:
    """Every column but the label and a pandas index."""
    others = {label}
    with contextlib.suppress(TypeError, KeyError, ValueError):  # there may be no such metadata
        others.update(i for i in schema.pandas_metadata["index_columns"] if isinstance(i, str))
    return [
        place
        for place, name in enumerate(schema.names)
        if name not in others and not re.fullmatch(r"__index_level_\d+__", name)
    ]


def _warn_of_labels(source: Source, names: list[str]) -> None:
    likely = [name for name in names if _LIKELY_LABEL.fullmatch(name)]
    if {"x", "X"} & set(names):  # then y is a coordinate
        likely = [name for name in likely if name.lower() != "y"]
    if likely and len(names) > 1:
        source.warnings["label"] = (
            f"column {likely[0]!r} looks like a label or a row number, but is encoded as a "
            f"feature. The features are {listing(names)}; choose them with .columns"
        )


def open_batches(schema: Any, batches: Iterable[Any], choice: Choice) -> Source:
    """A source for pyarrow's record batches."""
    import pyarrow as pa

    names, source = schema.names, Source(None, choose=choice.columns)
    label = None if choice.label is None else find(names, choice.label)
    if choice.columns:
        counts, places = collections.Counter(names), {name: i for i, name in enumerate(names)}
        used = [
            places[name] if counts[name] == 1 else find(names, name)
            for name in dict.fromkeys(choice.columns)
        ]
    else:
        used = _default_features(schema, choice.label)
        _warn_of_labels(source, [names[i] for i in used])
    source.columns = choice.columns or tuple(names[i] for i in used)
    features = pa.schema([_plain_field(schema.field(i)) for i in used])

    # The stream must not refer to `source`, which refers to the stream: neither would be freed.
    labels, warnings = source.labels, source.warnings

    def convert() -> Iterator[Any]:
        row = 0
        for batch in batches:
            # Arrow's C interface has no buffer sizes, so libqrt cannot check them itself.
            batch.validate()
            if label is not None:
                labels.put(_labels(batch.column(label), names[label], row))
            arrays = [_plain(batch.column(i)) for i in used]
            nulls = (names[i] for i, array in zip(used, arrays, strict=True) if _has_nulls(array))
            if "null" not in warnings and (name := next(nulls, None)) is not None:
                warnings["null"] = (
                    f"column {name!r} has missing values (null, or NaN saved by pandas), which "
                    f"are read as 0. The features are {listing(features.names)}"
                )
            row += batch.num_rows
            yield pa.RecordBatch.from_arrays(arrays, schema=features)

    source.handle = pa.RecordBatchReader.from_batches(features, convert()).__arrow_c_stream__()
    return source


def open_object(table: Any, choice: Choice) -> Source:
    """A source for anything that offers Arrow data."""
    is_stream = hasattr(table, "__arrow_c_stream__")
    if is_stream and choice.label is None and not importlib.util.find_spec("pyarrow"):
        return Source(table.__arrow_c_stream__(), choose=choice.columns)

    pa = need("pyarrow", "arrow", f"reading a {type(table).__name__}")
    if is_stream and not is_column(table):
        reader = pa.RecordBatchReader.from_stream(table)
        return open_batches(reader.schema, reader, choice)
    column = pa.chunked_array(table if is_stream else [pa.array(table)])
    if pa.types.is_struct(column.type):
        table = pa.table(column.flatten(), [field.name for field in column.type])
    else:
        table = pa.table([column], [""])
    return open_batches(table.schema, table.to_batches(), choice)
