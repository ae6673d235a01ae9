"""Reads a user's file by what it holds, whatever its name."""

from __future__ import annotations

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from .._cards.models import DatasetCard
from .._errors import InputError, suggest
from . import limits
from .decoding import TextFile, read_bytes
from .delimited import HEADER_SEARCH_LINES, split_text
from .text_table import TextTable, clean, spell

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def read_file(path: Path, card: DatasetCard) -> TextTable:
    content = read_bytes(path)
    if content.startswith(b"PAR1") and b"\0" in content:
        return _read_parquet(path, content)
    if content.startswith(_OLD_WORKBOOK):
        raise InputError(f"{path} is an old or encrypted workbook. Save it as .xlsx or CSV.")
    if content.startswith(b"PK\x03\x04"):
        content = _sheet_as_csv(path, content, card)
    return split_text(TextFile.decode(path, content), card.target or card.person, card.header)


def _read_parquet(path: Path, content: bytes) -> TextTable:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        about = file.metadata
        limits.require_shape(path, about.num_rows, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        limits.require_bytes(path, sum(group.total_byte_size for group in groups))
        frame = file.read().to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, OSError, ValueError):
        raise InputError(f"{path} is a damaged Parquet file. Copy or write it again.") from None
    return TextTable.of_frame(path.name, frame)


def _sheet_as_csv(path: Path, content: bytes, card: DatasetCard) -> bytes:
    """So that titles, blank rows and text that means a number are read as in any other file."""
    import openpyxl

    text = io.StringIO()
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        limits.require_bytes(path, sum(member.file_size for member in members))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            writer, width = csv.writer(text), 0
            for cells in _rows(_choose_sheet(path, book, card)):
                width = max(width, len(cells))
                writer.writerow(cells + [""] * (width - len(cells)))
                limits.require_bytes(path, text.tell())
    except InputError:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl each fail in their own way
        raise InputError(
            f"{path} is a zip file or a damaged workbook. Save the table as CSV or .xlsx."
        ) from None
    return text.getvalue().encode()


def _choose_sheet(path: Path, book: Any, card: DatasetCard) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if card.sheet:
        if card.sheet not in sheets:
            raise InputError(f"{path} has no sheet {card.sheet!r}. {suggest(card.sheet, sheets)}")
        return sheets[card.sheet]
    with_target = [
        title
        for title, sheet in sheets.items()
        if any(
            (card.target or card.person) in cells
            for cells in islice(_rows(sheet), HEADER_SEARCH_LINES)
        )
    ]
    if len(with_target) > 1:
        raise InputError(
            f"{path}: {len(with_target)} sheets name {card.target!r}. Choose one with "
            f'sheet = "{with_target[0]}" in the card.'
        )
    return sheets[next(iter(with_target or sheets))]


def _rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some programs write them wrongly
    for row in sheet.iter_rows():
        yield list(map(_shown, row))


def _shown(cell: Any) -> str:
    """A number that is shown with leading zeros is a code."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return clean(spell(cell.value))
