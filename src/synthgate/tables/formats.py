"""Reads a user's file by what it holds, whatever its name."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from ..cards.models import DatasetCard
from ..errors import InputError, suggest
from . import grid, limits
from .decoding import decode, read_bytes
from .text_table import TextTable, clean, spell

# Each format's name, how its files start, and what reads it.
_FORMATS = [
    ("Parquet", rb"PAR1.*\0", "parquet"),
    ("Stata", rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0", "read_dta"),
    ("SAS", rb"\0{12}\xc2\xea\x81\x60", "read_sas7bdat"),
    ("SAS transport", rb"HEADER RECORD\*{7}LIB", "read_xport"),
    ("SPSS", rb"\$FL[23]", "read_sav"),
    ("OpenDocument", rb"PK\x03\x04.{26}mimetype", None),
    ("Excel", rb"PK\x03\x04", "workbook"),
    ("old or encrypted Excel", rb"\xd0\xcf\x11\xe0", None),
    ("Feather", rb"ARROW1\0|FEA1\0", None),
    ("HDF5", rb"\x89HDF", None),
    ("SQLite", rb"SQLite format 3", None),
    ("R data", rb"(RD[XA]\d\n)?X\n\0\0", None),
    ("pickle", rb"\x80[\x02-\x05]", None),
    ("ORC or Avro", rb"ORC[\0-\x1f]|Obj\x01", None),
    ("PDF", rb"%PDF-", None),
    ("zstd, 7z or tar", rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar[\0 ]", None),
    ("JSON", rb"(\xef\xbb\xbf)?\s*(\[\s*[{[]|\{\s*\n)", None),
    ("HTML or XML", rb"(\xef\xbb\xbf)?\s*<(\?xml|!DOCTYPE|html|table)", None),
]


def read_file(path: Path, card: DatasetCard) -> TextTable:
    content = read_bytes(path)
    matching = (each for each in _FORMATS if re.match(each[1], content, re.DOTALL))
    name, _, reader = next(matching, ("text", b"", "text"))
    if reader is None:
        raise InputError(f"{path} is in the {name} format. Save it as CSV, .xlsx or Parquet.")
    if reader == "text":
        return _read_text(path, content, card)
    try:
        with warnings.catch_warnings(action="ignore"):  # they may quote cells
            if reader == "workbook":
                return _read_workbook(path, content, card)
            if reader == "parquet":
                return _read_parquet(path, content)
            return _read_statistical(path, content, reader, card.encoding)
    except InputError:
        raise
    except Exception:  # each library fails in its own way
        raise InputError(f"{path} is a damaged {name} file. Copy or save it again.") from None


def _read_text(path: Path, content: bytes, card: DatasetCard) -> TextTable:
    text, notes = decode(path, content, card.encoding)
    if re.match(r'\s*\{\s*"', text):
        table = _read_json_lines(path, text)
    else:
        ways = grid.splittings(path, text)
        table = grid.table_in(path, ways, card.target or card.person, card.header)
    return replace(table, notes=(*notes, *table.notes))


def _read_json_lines(path: Path, text: str) -> TextTable:
    limits.require_shape(path, text.count("\n"), len(set(re.findall(r'"([^"\n]*)"\s*:', text))))
    as_written = {
        "dtype": False,
        "convert_axes": False,
        "convert_dates": False,
        "precise_float": True,
    }
    try:
        frame = import_module("pandas").read_json(io.StringIO(text), lines=True, **as_written)
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is not JSON Lines. Put one object on each line.") from None
    return TextTable.of_frame(path.name, frame)


def _read_parquet(path: Path, content: bytes) -> TextTable:
    parquet = import_module("pyarrow.parquet")
    about = parquet.read_metadata(io.BytesIO(content))
    groups = [about.row_group(index) for index in range(about.num_row_groups)]
    limits.require_bytes(path, sum(group.total_byte_size for group in groups))
    values = sum(g.column(index).num_values for g in groups for index in range(g.num_columns))
    limits.require_shape(path, values // about.num_columns, about.num_columns)
    # Each distinct text is held once, so that a small file cannot fill the memory.
    file = parquet.ParquetFile(io.BytesIO(content), read_dictionary=range(about.num_columns))
    table = TextTable.of_frame(path.name, file.read().to_pandas(integer_object_nulls=True))
    lengths = (own.per_row([*map(len, own.cells)], int).sum() for own in table.columns.values())
    limits.require_bytes(path, sum(lengths))
    return table


def _read_statistical(path: Path, content: bytes, reader: str, encoding: str | None) -> TextTable:
    read = getattr(import_module("pyreadstat"), reader)
    _, about = read(io.BytesIO(content), metadataonly=True, encoding=encoding)
    limits.require_shape(path, about.number_rows or 0, about.number_columns)
    limits.require_bytes(
        path, (about.number_rows or 0) * sum(about.variable_storage_width.values())
    )
    labelled = {"apply_value_formats": True} if about.variable_value_labels else {}
    return TextTable.of_frame(
        path.name, read(io.BytesIO(content), encoding=encoding, **labelled)[0]
    )


def _read_workbook(path: Path, content: bytes, card: DatasetCard) -> TextTable:
    file, target = io.BytesIO(content), card.target or card.person
    limits.require_bytes(path, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
    book = import_module("openpyxl").load_workbook(file, read_only=True, data_only=True)
    sheets = {sheet.title: partial(_rows, sheet) for sheet in book.worksheets}
    if card.sheet and card.sheet not in sheets:
        raise InputError(f"{path} has no sheet {card.sheet!r}. {suggest(card.sheet, sheets)}")
    likely = [card.sheet] if card.sheet else [t for t in sheets if _names(sheets[t], target)]
    if len(likely) > 1:
        widths = {title: [len(cells) for _, cells in sheets[title]() if cells] for title in likely}
        likely.sort(key=lambda title: -sum(widths[title]))
        listed = (f"{t!r} ({len(widths[t]):,} rows, {max(widths[t])} columns)" for t in likely)
        raise InputError(
            f"{path}: the table could be in {' or '.join(listed)}. Choose one with "
            f'sheet = "{likely[0]}" in the card.'
        )
    return grid.table_in(path, {grid.TYPED: sheets[[*likely, *sheets][0]]}, target, card.header)


def _names(rows: grid.Rows, target: str | None) -> bool:
    top = (cell for _, cells in islice(rows(), grid.HEADER_SEARCH_ROWS) for cell in cells)
    return any(target in (None, clean(spell(cell))) for cell in top)


def _rows(sheet: Any) -> Iterator[grid.Row]:
    sheet.reset_dimensions()  # some programs write them wrongly
    for line, row in enumerate(sheet.iter_rows(), start=1):
        filled = dropwhile(lambda cell: cell.value is None, reversed(row))
        yield line, [*map(_value, filled)][::-1]


def _value(cell: Any) -> object:
    """A number that is shown with leading zeros is a code."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value
