"""Splits the lines below a header into columns of cells."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .decoding import TextFile
from .text_table import TextColumn

_CHUNK_ROWS = 512  # few enough to stay in the processor's cache while they are transposed
_ARROW_PAYS_FROM = 4 << 20  # bytes; below this, importing it takes longer than it saves


@dataclass(frozen=True, eq=False)
class Body:
    """Blank rows included. A short row is filled up with empty cells."""

    columns: list[TextColumn]
    lines: NDArray[np.intp]
    lengths: NDArray[np.intp]


def regular_body(file: TextFile, separator: str, skip: int, width: int) -> Body | None:
    """Several times faster than `any_body`, but only for full rows with no quotes."""
    if len(file.content) < _ARROW_PAYS_FROM or b'"' in file.content:
        return None
    import pyarrow as pa
    import pyarrow.csv

    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(file.content),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, encoding=file.encoding),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
            ),
        )
    except pa.ArrowInvalid:
        return None
    arrays = (column.combine_chunks() for column in table.columns)
    columns = [TextColumn(a.dictionary.to_pylist(), a.indices.to_numpy()) for a in arrays]
    return Body(columns, np.arange(len(table)) + skip + 1, np.full(len(table), width))


def any_body(file: TextFile, separator: str, skip: int, header: list[str]) -> Body:
    width = len(header) + 1  # room for row names, which may have no header
    seen = [defaultdict[str, int](count().__next__) for _ in range(width)]
    codes = [[np.empty(0, np.int32)] for _ in range(width)]
    lines, lengths = [], []
    records = _records(file, separator, skip)
    while chunk := list(islice(records, _CHUNK_ROWS)):
        for line, cells in chunk:
            if any(map(str.strip, cells[width:])):
                raise wrong_width(file.path, separator, line, len(cells), len(header))
            lines.append(line)
            lengths.append(len(cells))
        transposed = zip_longest(*(cells for _, cells in chunk), fillvalue="")
        for distinct, parts in zip(seen, codes, strict=True):
            column = next(transposed, None) or [""] * len(chunk)
            parts.append(np.fromiter(map(distinct.__getitem__, column), np.int32, len(chunk)))
    columns = [TextColumn(list(s), np.concatenate(c)) for s, c in zip(seen, codes, strict=True)]
    return Body(columns, np.array(lines, dtype=np.intp), np.array(lengths, dtype=np.intp))


def wrong_width(path: Path, separator: str, line: int, fields: int, width: int) -> InputError:
    return InputError(
        f"{path}, line {line} has {fields} fields, and the header names {width}. "
        f"Quote values that contain {separator!r}, and remove notes below the table."
    )


def _records(file: TextFile, separator: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    body = islice(file.lines(), skip, None)
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for cells in reader:
            # A stray quote swallows the lines after it into one cell.
            if reader.line_num + skip > line and _holds_rows(cells, separator):
                raise csv.Error
            yield line, cells
            line = reader.line_num + skip + 1
    except csv.Error:
        raise InputError(
            f"{file.path}, line {line} opens a quote that it does not close. Close or remove it."
        ) from None


def _holds_rows(cells: list[str], separator: str) -> bool:
    return any("\n" in cell and cell.count(separator) >= max(len(cells) - 1, 1) for cell in cells)
