"""Finds the table in lines of text or a sheet's rows. Messages give places, never a cell."""

from __future__ import annotations

import contextlib
import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count, dropwhile, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, suggest
from . import limits
from .text_table import TextColumn, TextTable, clean, spell

Row = tuple[int, Sequence[Any]]  # its line, and its cells
Rows = Callable[[], Iterator[Row]]
Header = bool | Sequence[str]  # for a file that has none, False or the columns' names
TYPED = ""  # in place of a separator, where the cells come with their types
HEADER_SEARCH_ROWS = 30
_CHUNK_ROWS = 512  # few enough to stay in the processor's cache while they are transposed


class _Top(NamedTuple):
    separator: str
    line: int
    cells: list[str]


def splittings(path: Path, text: str) -> dict[str, Rows]:
    return {separator: partial(_split, path, text, separator) for separator in ",;\t|"}


def _split(path: Path, text: str, separator: str) -> Iterator[Row]:
    lines = (found[0] for found in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    with contextlib.suppress(csv.Error):
        for cells in reader:
            wrapped = (cell for cell in cells if "\n" in cell) if reader.line_num > line else ()
            if any(cell.count(separator) >= max(len(cells) - 1, 1) for cell in wrapped):
                break  # a stray quote has swallowed the rows after it
            yield line, cells
            line = reader.line_num + 1
        else:
            return
    raise InputError(f"{path}, line {line} opens a quote that it does not close. Remove it.")


def table_in(path: Path, ways: Mapping[str, Rows], target: str | None, header: Header) -> TextTable:
    """`ways` gives the rows by each separator. Titles above the header do no harm."""
    tops = []
    for separator, rows in ways.items():
        with contextlib.suppress(InputError):
            for line, cells in islice(rows(), HEADER_SEARCH_ROWS):
                tops.append(_Top(separator, line, [clean(spell(cell)) for cell in cells]))
    if not (tops := [top for top in tops if sum(map(bool, top.cells)) > 1]):
        raise InputError(
            f"{path} does not start with a table. It needs a header and at least two "
            "columns, separated by commas, semicolons, tabs or bars."
        )
    if header is True:
        top = _naming(path, tops, target) if target else _first_full(path, tops)
    else:
        top = max(tops, key=lambda top: len(top.cells))
        names = header or (f"column_{n + 1}" for n in range(len(top.cells)))
        top = _Top(top.separator, 0, list(names))
    body = dropwhile(lambda row: row[0] <= top.line, ways[top.separator]())
    return _table_of(path, top.separator, top.cells, body)


def _table_of(path: Path, separator: str, header: list[str], body: Iterator[Row]) -> TextTable:
    width = len(header) + 1  # room for row names, which R gives no header
    seen = [defaultdict[Any, int](count().__next__) for _ in range(width)]
    codes, shapes = [], list[tuple[int, int, bool]]()
    filled = (row for row in body if any(spell(cell).strip() for cell in row[1]))
    while chunk := list(islice(filled, _CHUNK_ROWS)):
        shapes += [(n, len(own), any(map(spell, own[width:]))) for n, own in chunk]
        limits.require_shape(path, len(shapes), len(header))
        transposed = zip_longest(*(cells[:width] for _, cells in chunk), [""] * width, fillvalue="")
        both = zip(seen, transposed, strict=True)
        codes.append(np.array([[*map(s.__getitem__, own[:-1])] for s, own in both], np.int32))
    if not shapes:
        raise InputError(f"{path} has a header and no rows.")
    lines, lengths, is_wrong = np.array(shapes).T
    build = TextColumn.typed if separator == TYPED else TextColumn
    columns = [build(list(s), c).map(clean) for s, c in zip(seen, np.hstack(codes), strict=True)]
    repeats = np.all([c.where(name.__eq__) for name, c in zip(header, columns, strict=False)], 0)
    if repeats.any():
        raise InputError(f"{path}, line {lines[repeats][0]} repeats the header. Remove that line.")
    if (lengths == width).all() and any(columns[-1].cells) and separator != TYPED:
        header = ["", *header]
    named = max(index for index, name in enumerate(header) if name) + 1
    is_short = (lengths < named) & (separator != TYPED)  # a sheet stores no empty cells
    if (wrong := np.any([is_wrong, is_short, *(c.where(bool) for c in columns[named:])], 0)).any():
        raise InputError(
            f"{path}, line {lines[wrong][0]} has {lengths[wrong][0]} fields, and the header names "
            f"{named}. Quote values that contain the separator, and remove notes around the table."
        )
    return TextTable.of(path.name, separator, zip(header, columns, strict=False), lines)


def _first_full(path: Path, tops: list[_Top]) -> _Top:
    shapes = Counter((top.separator, len(top.cells)) for top in tops)
    separator, width = max(shapes, key=lambda shape: (shapes[shape], shape[1]))
    # R leaves out the name of its first column, and a spreadsheet pads its titles.
    full = [t for t in tops if t.separator == separator and sum(map(bool, t.cells)) >= width - 1]
    if not full or any(re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+", cell) for cell in full[0].cells):
        # Taking a row for the header would put its values in the report.
        raise InputError(
            f"{path} does not seem to start with a header. If it has none, set header = false in "
            "the card. If it has one, name a column of it with target."
        )
    return full[0]


def _naming(path: Path, tops: list[_Top], target: str) -> _Top:
    if naming_target := [top for top in tops if target in top.cells]:
        found = min(naming_target, key=lambda top: (top.line, -len(top.cells)))
        for top in tops:
            is_above = top.separator == found.separator and top.line < found.line
            if is_above and len(top.cells) == len(found.cells) and all(top.cells):
                raise InputError(
                    f"{path}: line {top.line} looks like the header, but only line {found.line} "
                    f"holds {target!r}. Correct the target, or remove the lines above."
                )
        return found
    # Without a header the first line is a real row, so only a near miss may be shown.
    hint = suggest(target, max(tops, key=lambda top: len(top.cells)).cells)
    if not hint.startswith("Did you mean"):
        hint = (
            "Check the target, and that the file has a header line. If it has none, set "
            "header = false in the card, or give advise --no-header."
        )
    raise InputError(f"{path} has no column {target!r}. {hint}")
