"""Reads text that is separated by commas, semicolons, tabs or bars."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import re
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..cards.models import DatasetCard
from ..errors import InputError
from ..model.text import TextColumn, TextTable
from . import limits
from .grid import HEADER_SEARCH_ROWS, Grid, Row, find_header, table_below

_SEPARATORS = ",;\t|"
_SAMPLE_CHARACTERS = 100_000
_WORD_COMMA = re.compile(r",(?![0-9])|(?<![0-9]),")  # one that is no decimal mark
_OPEN_QUOTE = (
    "opens a quote that runs into a line which could be another row. Remove the quote if it is "
    "stray. Otherwise take the line breaks out of that cell, or save the table as Parquet."
)
_LINE_BREAK = re.compile(r"\r\n?|\n")


def read_table(path: Path, text: str, card: DatasetCard) -> TextTable:
    """Finds the separator and the header in the first rows, and then reads all of them."""
    content, separators = text.encode(), card.separator or _SEPARATORS
    if card.header is not True and not card.separator:
        separators = _separator_of_rows(path, text)
    first_rows = {separator: _first_rows(content, separator) for separator in separators}
    header = find_header(path, first_rows, card.known_column, card.header)
    separator = header.separator
    limits.require_shape(path, text.rstrip().count("\n"), len(header.names))
    if ' "' in text:
        content = _without_spaces_before_quotes(content, separator)
    usual_width = mode(len(cells) for _, cells in first_rows[separator] if cells)
    grid = _split(path, content, separator, usual_width)
    named = len(header.names) - next(n for n, name in enumerate(reversed(header.names)) if name)
    _refuse_swallowed_rows(path, grid, separator, min(named, usual_width))
    if grid.lines[-1] > len(grid.lines):  # some cell spans lines
        _refuse_misplaced_quotes(path, content, separator)
    table = table_below(path, header, grid, card.skip_lines)
    first_end = _LINE_BREAK.search(text) if header.line else None
    layout = replace(table.layout, line_end=first_end[0] if first_end else "\n")
    line_ends = Counter(_LINE_BREAK.findall(text, 0, _SAMPLE_CHARACTERS))
    return replace(table, layout=layout, line_ends=line_ends)


def _separator_of_rows(path: Path, text: str) -> str:
    """Picks the separator of a file with no header: the last of `_SEPARATORS` that most rows have.

    One row cannot change that to another one, since the others would not fit it and be refused.
    """
    rows = max(text.count("\n"), text.count("\r"), 1)
    *others, separator = [each for each in _SEPARATORS if text.count(each) > rows / 2] or [","]
    if others and (others != [","] or len(_WORD_COMMA.findall(text)) > rows / 2):
        raise InputError(
            f"{path} has no header, and its rows have more than one separator. Set separator = "
            f"{json.dumps(separator)} or separator = {json.dumps(others[0])} in the card."
        )
    return separator


def require_few_cells(path: Path, content: bytes) -> None:
    """Refuses a file that is over the limit before it is decoded, which takes far more memory."""
    if len(content) > limits.MAX_CELLS:
        separators = max(content.count(separator.encode()) for separator in _SEPARATORS)
        limits.require_shape(path, separators + content.count(b"\n"), 1)


def _first_rows(content: bytes, separator: str) -> list[Row]:
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    line = 1
    with contextlib.suppress(csv.Error):  # under a wrong separator, a quote may never close
        for cells in islice(reader, HEADER_SEARCH_ROWS):
            rows.append((line, cells))
            line = reader.line_num + 1
    return rows


def _without_spaces_before_quotes(content: bytes, separator: str) -> bytes:
    """Turns `a, "b"` into `a,"b"`, since pyarrow sees a quote only at the very start of a cell."""
    start_of_cell = rf"(?<![^{separator}\r\n])"
    quoted_cell = r'(?:"[^"]*"?)+'
    return re.sub(f"{start_of_cell} *({quoted_cell})".encode(), rb"\1", content)


def _split(path: Path, content: bytes, separator: str, usual_width: int) -> Grid:
    """Splits every row into cells.

    pyarrow reads rows of one width at a time. So titles and other rows of an unusual width are
    read apart, and then put back in their places.
    """
    usual, unusual = _parse(content, separator, usual_width)
    widths = np.full(len(usual) + len(unusual), usual_width)
    texts_by_width = defaultdict(list)
    for row in unusual:
        widths[row.number - 1] = row.actual_columns
        texts_by_width[row.actual_columns].append(row.text)
    limits.require_shape(path, 0, widths.max())

    parts, places = [usual], [np.flatnonzero(widths == usual_width)]
    for width, texts in texts_by_width.items():
        part, _ = _parse("\n".join(texts).encode(), separator, width)
        parts.append(part)
        places.append(np.flatnonzero(widths == width))
    table = pa.concat_tables(parts, promote_options="default")
    file_order = np.argsort(np.concatenate(places))
    columns = [_text_column(column.take(file_order)) for column in table.columns]

    heights = np.ones(len(widths), np.intp)  # in lines, since a quoted cell may span several
    for column in columns:
        if _LINE_BREAK.search("".join(column.cells)):
            heights += column.per_row([len(_LINE_BREAK.findall(c)) for c in column.cells], int)
    return Grid(columns, lines=heights.cumsum() - heights + 1, widths=widths)


def _parse(content: bytes, separator: str, width: int) -> tuple[pa.Table, list[pa.csv.InvalidRow]]:
    """Returns the rows that have `width` cells or none, as text, and the other rows unsplit."""
    others = []

    def set_aside(row: pa.csv.InvalidRow) -> str:
        others.append(row)
        return "skip"

    names = [str(number) for number in range(width)]
    table = pa.csv.read_csv(
        io.BytesIO(content),
        # Only one thread numbers the rows, and only one block holds all after an open quote.
        pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
        pa.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return table, others


def _text_column(cells: pa.ChunkedArray) -> TextColumn:
    encoded = cells.fill_null("").combine_chunks().dictionary_encode()
    return TextColumn(
        encoded.dictionary.to_numpy(zero_copy_only=False).tolist(), encoded.indices.to_numpy()
    )


def _refuse_swallowed_rows(path: Path, grid: Grid, separator: str, width: int) -> None:
    """Refuses a quoted cell if one of its later lines could be somebody's row of `width` cells."""
    needed, is_suspect = max(width - 1, 1), np.zeros(len(grid.lines), bool)
    for place, column in enumerate(grid.columns):
        later = {c: _LINE_BREAK.split(c)[1:] for c in column.cells if "\n" in c or "\r" in c}
        if not later:
            continue
        counts = [[line.count(separator) for line in later.get(c, [""])] for c in column.cells]
        is_suspect |= column.per_row([max(each) for each in counts], int) >= needed
        on_last_line = column.per_row([each[-1] for each in counts], int)
        is_suspect |= (on_last_line > 0) & (on_last_line + grid.widths - 1 - place >= needed)
    if is_suspect.any():
        raise InputError(f"{path}, line {grid.lines[is_suspect][0]} {_OPEN_QUOTE}")


def _refuse_misplaced_quotes(path: Path, content: bytes, separator: str) -> None:
    """Refuses a cell of several lines that goes on after its quote: it ends within another row."""
    quoted_cell = rf'(?<![^{separator}\r\n])"(?:[^"]++|"")*+" *([^{separator}\r\n ]?)'
    for found in re.finditer(quoted_cell.encode(), content):
        if found[1] and re.search(rb"[\r\n]", found[0]):
            line = len(_LINE_BREAK.findall(content[: found.start()].decode())) + 1
            raise InputError(f"{path}, line {line} {_OPEN_QUOTE}")
