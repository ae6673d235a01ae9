"""Reads delimited text. Messages give lines and names, never a cell."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from .._errors import InputError, suggest
from . import limits
from .decoding import TextFile, read_bytes
from .records import Body, any_body, regular_body, wrong_width
from .text_table import TextTable, clean

_SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 30


def read_delimited(
    path: Path, target: str | None, header: bool | Sequence[str] = True
) -> TextTable:
    return split_text(TextFile.decode(path, read_bytes(path)), target, header)


def split_text(file: TextFile, target: str | None, header: bool | Sequence[str]) -> TextTable:
    """The header is the first line that names the target, so titles above it do no harm. With no
    target, it is the first line that is as wide as most.

    For a file that has none, `header` is False or the columns' names.
    """
    path, candidates = file.path, _first_lines(file)
    if header is True and target:
        separator, skip, names = _find_header(path, candidates, target)
    elif header is True:
        separator, skip, names = _first_full_line(path, candidates)
    else:
        separator, _, first = max(candidates, key=lambda found: len(found[2]))
        skip, names = 0, list(header or (f"column_{n + 1}" for n in range(len(first))))
    limits.require_shape(path, file.content.count(b"\n"), len(names))
    body = regular_body(file, separator, skip, len(names)) or any_body(file, separator, skip, names)
    return _table(path, separator, names, body, may_have_row_names=header is True)


def _table(
    path: Path, separator: str, header: list[str], body: Body, *, may_have_row_names: bool
) -> TextTable:
    columns = [column.map(clean) for column in body.columns]
    filled = np.logical_or.reduce([column.where(bool) for column in columns])
    if not filled.any():
        raise InputError(f"{path} has a header and no rows.")
    lines, lengths = body.lines[filled], body.lengths[filled]
    if not filled.all():
        columns = [column.take(filled) for column in columns]
    named = list(zip(header, columns, strict=False))
    repeats = np.logical_and.reduce([column.where(name.__eq__) for name, column in named])
    if repeats.any():
        raise InputError(f"{path}, line {lines[repeats][0]} repeats the header. Remove that line.")
    if may_have_row_names and (lengths == len(header) + 1).all() and any(columns[-1].cells):
        header = ["", *header]  # R leaves out the header of its row names
        named = list(zip(header, columns, strict=True))
    width = max(index for index, name in enumerate(header) if name) + 1
    wrong = np.logical_or.reduce([lengths < width, *(c.where(bool) for c in columns[width:])])
    if wrong.any():
        raise wrong_width(path, separator, lines[wrong][0], lengths[wrong][0], width)
    if repeated := [name for name, times in Counter(header).items() if name and times > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    notes = tuple(
        f"Column {number} has no name and is left out."
        for number, (name, column) in enumerate(named, start=1)
        if not name and any(column.cells)
    )
    return TextTable(path.name, separator, {n: c for n, c in named if n}, lines, notes)


def _split_line(line: str, separator: str) -> list[str]:
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return list(map(clean, fields))


def _first_lines(file: TextFile) -> list[tuple[str, int, list[str]]]:
    """Each way in which one of them splits into cells: the separator, its number and the cells."""
    candidates = [
        (separator, number, _split_line(line, separator))
        for number, line in enumerate(islice(file.lines(), HEADER_SEARCH_LINES), start=1)
        for separator in _SEPARATORS
    ]
    candidates = [found for found in candidates if sum(map(bool, found[2])) > 1]
    if not candidates:
        raise InputError(
            f"{file.path} does not start with a table. It needs a header and at least two "
            "columns, separated by commas, semicolons, tabs or bars."
        )
    return candidates


def _first_full_line(
    path: Path, candidates: list[tuple[str, int, list[str]]]
) -> tuple[str, int, list[str]]:
    shapes = Counter((separator, len(cells)) for separator, _, cells in candidates)
    separator, width = max(shapes, key=lambda shape: (shapes[shape], shape[1]))
    # R leaves out the name of its first column, and a spreadsheet pads its titles.
    full = (c for c in candidates if c[0] == separator and sum(map(bool, c[2])) >= width - 1)
    found = next(full, None)
    if found is None or any(re.fullmatch(r"[-+]?[0-9]*[.,]?[0-9]+", cell) for cell in found[2]):
        # Taking a row for the header would put its values in the report.
        raise InputError(
            f"{path} does not seem to start with a header. If it has none, set header = false in "
            "the card. If it has one, name a column of it with target."
        )
    return found


def _find_header(
    path: Path, candidates: list[tuple[str, int, list[str]]], target: str
) -> tuple[str, int, list[str]]:
    if naming_target := [found for found in candidates if target in found[2]]:
        separator, number, header = min(naming_target, key=lambda found: (found[1], -len(found[2])))
        for other_separator, other_number, cells in candidates:
            above = other_separator == separator and other_number < number
            if above and len(cells) == len(header) and all(cells):
                # Taking a row for the header would put its values in the report.
                raise InputError(
                    f"{path}: line {other_number} looks like the header, but only line {number} "
                    f"holds {target!r}. Correct the target, or remove the lines above."
                )
        return separator, number, header
    # Without a header the first line is a real row, so only a near miss may be shown.
    widest = max(candidates, key=lambda found: len(found[2]))[2]
    hint = suggest(target, widest)
    if not hint.startswith("Did you mean"):
        hint = (
            "Check the target, and that the file has a header line. If it has none, set "
            "header = false in the card, or give advise --no-header."
        )
    raise InputError(f"{path} has no column {target!r}. {hint}")
