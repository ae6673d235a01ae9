"""Delimited text to columns of strings. Messages give lines and names, never a cell."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .._errors import InputError, suggest

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 30
_OTHER_FORMATS = {b"PK\x03\x04": "a workbook or zip file", b"PAR1": "a Parquet file"}


@dataclass(frozen=True)
class TextTable:
    file_name: str
    separator: str
    columns: dict[str, list[str]]
    lines: list[int]  # each row's line in the file
    notes: tuple[str, ...] = ()


def read_text_table(path: Path, target: str) -> TextTable:
    """The header is the first line that names the target, so titles above it do no harm."""
    text = _decode(path)
    separator, header_line, header = _find_header(path, text, target)
    rows, lines = [], []
    for line, cells in _records(path, text, separator, skip=header_line):
        if cells == header:
            raise InputError(f"{path}, line {line} repeats the header. Remove that line.")
        rows.append(cells)
        lines.append(line)
    if not rows:
        raise InputError(f"{path} has a header and no rows.")
    if all(len(cells) == len(header) + 1 for cells in rows) and any(cells[-1] for cells in rows):
        header = ["", *header]  # R leaves out the header of its row names
    named_width = max(index for index, name in enumerate(header) if name) + 1
    for line, cells in zip(lines, rows, strict=True):
        if len(cells) < named_width or any(cells[named_width:]):
            raise InputError(
                f"{path}, line {line} has {len(cells)} fields, and the header names {named_width}. "
                f"Quote values that contain {separator!r}, and remove notes below the table."
            )
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    columns, notes = {}, []
    for index, name in enumerate(header[:named_width]):
        cells = [row[index] for row in rows]
        if name:
            columns[name] = cells
        elif any(cells):
            notes.append(f"Column {index + 1} has no name and is left out.")
    return TextTable(path.name, separator, columns, lines, tuple(notes))


def _decode(path: Path) -> str:
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is a damaged gzip file. Copy or compress it again.") from None
    except OSError as error:
        raise InputError(
            f"{path} cannot be read: {error.strerror}. The card's path is relative to the card."
        ) from None
    if other := _OTHER_FORMATS.get(content[:4]):
        raise InputError(f"{path} is {other}. Save the table as CSV.")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    else:
        encodings = ["utf-8-sig", "cp1252"]
    for encoding in encodings:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return unicodedata.normalize("NFC", text)
    raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8 CSV.")


def _split_line(line: str, separator: str) -> list[str]:
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [field.strip() for field in fields]


def _find_header(path: Path, text: str, target: str) -> tuple[str, int, list[str]]:
    opening = islice(io.StringIO(text, newline=""), _HEADER_SEARCH_LINES)
    candidates = [
        (separator, number, _split_line(line, separator))
        for number, line in enumerate(opening, start=1)
        for separator in _SEPARATORS
    ]
    candidates = [found for found in candidates if sum(map(bool, found[2])) > 1]
    if not candidates:
        raise InputError(
            f"{path} does not start with a table. It needs a header and at least two columns, "
            "separated by commas, semicolons, tabs or bars."
        )
    if naming_target := [found for found in candidates if target in found[2]]:
        separator, number, header = min(naming_target, key=lambda found: (found[1], -len(found[2])))
        for other_separator, other_number, cells in candidates:
            above = other_separator == separator and other_number < number
            if above and len(cells) == len(header) and all(cells):
                # Taking a row for the header would put its values in the report.
                raise InputError(
                    f"{path}: line {other_number} looks like the header, but only line {number} "
                    f"holds {target!r}. Correct the card's target, or remove the lines above."
                )
        return separator, number, header
    # Without a header the first line is a real row, so only a near miss may be shown.
    widest = max(candidates, key=lambda found: len(found[2]))[2]
    hint = suggest(target, widest)
    if not hint.startswith("Did you mean"):
        hint = "Check the card's target, and that the file has a header line."
    raise InputError(f"{path} has no column {target!r}. {hint}")


def _records(path: Path, text: str, separator: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    body = islice(io.StringIO(text, newline=""), skip, None)
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            # A stray quote swallows the lines after it into one cell.
            if reader.line_num + skip > line and _holds_rows(cells, separator):
                raise csv.Error
            if any(cells):
                yield line, cells
            line = reader.line_num + skip + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line} opens a quote that it does not close. Close or remove it."
        ) from None


def _holds_rows(cells: list[str], separator: str) -> bool:
    return any("\n" in cell and cell.count(separator) >= max(len(cells) - 1, 1) for cell in cells)
