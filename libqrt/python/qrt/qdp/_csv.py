# SPDX-License-Identifier: MIT
"""CSV and TSV. pyarrow splits the file into cells, and the first lines say what they mean."""

import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qrt.qdp._checks import need
from qrt.qdp._source import Choice, Source, find
from qrt.qdp._tables import open_batches

_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 20
_MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)|true|false")
#: What pandas and R call a first column of row names.
_INDEX_NAMES = ("", "Unnamed: 0")

Opener = Callable[[], Any]


@dataclasses.dataclass
class _Layout:
    separator: str
    names: list[str]
    has_header: bool
    line_size: int
    #: The columns of row names, and those that a separator at the end of each line makes.
    indexes: list[int]
    padding: list[int]


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.lower()))


def _is_word(cell: str) -> bool:
    return cell.lower() not in _MISSING and not _is_number(cell)


def _is_numbering(row: list[str]) -> bool:
    """Whether `row` is 0, 1, 2 and so on, as pandas writes for columns that have no names."""
    cells = row[1:] if row[0] == "" else row
    return len(row) > 1 and cells == [str(i) for i in range(len(cells))]


def _has_header(rows: list[list[str]]) -> bool:
    first, rest = rows[0], rows[1:]
    if _is_numbering(first) or (any(map(_is_word, first)) and not any(map(_is_number, first))):
        return True
    return any(
        _is_word(cell) and any(_is_number(row[i]) for row in rest) for i, cell in enumerate(first)
    )


def _doubt(names: list[str]) -> str | None:
    """Why a line that is taken for the columns' names might be data, if it might."""
    if names[0] and _is_numbering(names):
        return "counts from 0"
    # A name starts with a letter, and seldom has a digit if those beside it are numbers.
    odd = [name for name in filter(_is_word, names) if re.search(r"^\W|\d", name)]
    if odd and any(map(_is_number, names)):
        return f"has {odd[0][:60]!r} among its numbers"
    return None


def _read_sample(opener: Opener) -> list[str]:
    try:
        with io.TextIOWrapper(opener(), "utf-8-sig", newline="") as text:
            lines = (line for line in text if line.strip(_SEPARATORS + " \r\n"))
            return list(itertools.islice(lines, _SAMPLE_LINES))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text; save it as UTF-8") from None


def _find_layout(opener: Opener) -> _Layout:
    lines = _read_sample(opener)
    try:
        tries = {each: list(csv.reader(lines, delimiter=each)) for each in _SEPARATORS}
    except csv.Error as error:
        raise ValueError(f"its first lines are not a table: {error}") from None
    separator = max(tries, key=lambda each: sum(len(row) > 1 for row in tries[each]))
    if all(len(row) == 1 for row in tries[separator]):
        separator = ","
    rows = [[cell.strip() for cell in row] for row in tries[separator] if "".join(row).strip()]
    if not rows:
        raise ValueError("the file is empty")
    words = rows[-1][0].split()
    if len(rows[-1]) == 1 and len(words) > 1 and all(map(_is_number, words)):
        raise ValueError(
            f"the line {rows[-1][0][:60]!r} has spaces between its numbers; "
            "separate the cells with commas, semicolons or tabs"
        )

    first = rows[0]
    filled = [cell for cell in first if cell]
    if len(filled) == 1 and _is_word(filled[0]) and any(any(row[1:]) for row in rows[1:]):
        raise ValueError(
            f"it starts with {filled[0]!r}, which is a title or a comment, and not a name for "
            "each column; remove the lines above the table"
        )
    rows = [row for row in rows if len(row) == len(first)]
    has_header = _has_header(rows)
    names = first if has_header else [str(i) for i in range(len(first))]
    last = max(i for row in rows for i, cell in enumerate(row) if cell)
    indexes = [0] if has_header and names[0] in _INDEX_NAMES else []
    padding = list(range(last + 1, len(names)))
    return _Layout(separator, names, has_header, max(map(len, lines)), indexes, padding)


def _read_cells(opener: Opener, layout: _Layout) -> Iterator[tuple[Any, Any]]:
    """Pieces of the table: its cells as trimmed text, and a (columns, rows) array of their places.

    Cells are split as text, because pyarrow would fix each column's type from the first piece.
    All the columns share one array, so that a wide table takes no more calls than a narrow one.
    """
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    faults = []

    def skip_if_blank(row: Any) -> str:
        if row.text.strip(layout.separator + " \t"):
            faults.append(row)
        return "error" if faults else "skip"

    keys = [str(i) for i in range(len(layout.names))]
    block_size = min(max(1 << 20, 64 * layout.line_size), 1 << 30)
    options = (
        pa.csv.ReadOptions(column_names=keys, block_size=block_size, use_threads=False),
        pa.csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        ),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
    )
    header = int(layout.has_header)
    try:
        for batch in pa.csv.open_csv(opener(), *options):
            cells = pc.utf8_trim_whitespace(pa.concat_arrays(batch.columns))
            places = np.arange(len(cells)).reshape(len(keys), -1)
            filled = pc.binary_length(cells).to_numpy()[places] > 0
            if filled[layout.padding].any():
                raise ValueError("its last column has no name, and is empty in the first rows only")
            # In a single column, an empty cell that is not a blank line is a missing value.
            places = places[:, filled.any(axis=0) | (len(keys) == 1)]
            if places.size:
                yield cells, places[:, header:]
                header = 0
    except pa.ArrowInvalid:
        if not faults:
            raise
        raise ValueError(
            f"the line {faults[0].text[:60]!r} has {faults[0].actual_columns} cells, but the "
            f"first has {len(keys)}; the file must hold one table, with no title or notes"
        ) from None


def _first_failure(cells: Any) -> int:
    """The place of the first cell that pyarrow does not take for a number."""
    import pyarrow as pa

    start, end = 0, len(cells)
    while end - start > 1:
        middle = (start + end) // 2
        try:
            cells[start:middle].cast(pa.float64())
            start = middle
        except pa.ArrowInvalid:
            end = middle
    return start


def _numbers(cells: Any, names: list[str], first_row: int) -> list[Any]:
    """An array for each of `names`, from the cells of one column after another."""
    import pyarrow as pa
    import pyarrow.compute as pc

    rows = len(cells) // len(names)
    words = pc.index_in(pc.ascii_lower(cells), pa.array(["0", "1", "false", "true", *_MISSING]))
    meanings = pa.array(["0", "1", "0", "1", *[None] * len(_MISSING)])
    cells = pc.if_else(words.is_null(), cells, meanings.take(words))
    try:
        values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        place = _first_failure(cells)
        text = cells[place].as_py()
        fix = "correct it, or choose the features with .columns"
        if re.fullmatch(r"\W*\d[\d\W]*", text):
            fix = "write it plainly, with a point for decimals and no thousands separator"
        raise ValueError(
            f"row {first_row + place % rows} has {text[:60]!r} in column "
            f"{names[place // rows]!r}, which is not a number; {fix}"
        ) from None
    return [values.slice(i * rows, rows) for i in range(len(names))]


def _label_cells(cells: Any, places: Any) -> Any:
    import pyarrow.compute as pc

    labels = cells.take(places)
    return pc.if_else(pc.equal(labels, ""), None, labels)


def _label_type(opener: Opener, layout: _Layout, label: int) -> Any:
    """The narrowest type that holds every label, which takes a pass over the file."""
    import pyarrow as pa

    kinds = [pa.int64(), pa.float64(), pa.string()]
    for cells, places in _read_cells(opener, layout):
        while len(kinds) > 1:
            try:
                _label_cells(cells, places[label]).cast(kinds[0])
                break
            except pa.ArrowInvalid:
                del kinds[0]
        if len(kinds) == 1:
            break
    return kinds[0]


def open_csv(opener: Opener, choice: Choice) -> Source:
    """`opener` gives a new binary stream from the start of the file."""
    pa = need("pyarrow", "arrow", "reading CSV")
    layout = _find_layout(opener)
    names = layout.names
    label = None if choice.label is None else find(names, choice.label)
    if choice.columns:
        wanted = set(choice.columns)
        for name in wanted.difference(names):
            find(names, name)
        used = [i for i, name in enumerate(names) if name in wanted]
    else:
        others = {label, *layout.indexes, *layout.padding}
        used = [i for i in range(len(names)) if i not in others]
    fields = [(names[i], pa.float64()) for i in used]
    if label is not None:
        fields.append((names[label], _label_type(opener, layout, label)))
    schema = pa.schema(fields)

    def batches() -> Iterator[Any]:
        row = 0
        for cells, places in _read_cells(opener, layout):
            arrays = _numbers(cells.take(places[used].ravel()), [names[i] for i in used], row)
            if label is not None:
                arrays.append(_label_cells(cells, places[label]).cast(fields[-1][1]))
            row += places.shape[1]
            yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    source = open_batches(schema, batches(), choice)
    if layout.has_header and (doubt := _doubt(names)):
        source.warnings["header"] = (
            f"the first line {doubt}, so it is taken for the columns' names; "
            "if it is data, add a line of names above it"
        )
    return source
