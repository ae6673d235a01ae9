"""Reads a user's file by what it holds, whatever its name.

Each reader imports its library only when it runs, since they are slow to load.
"""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..cards.models import DatasetCard
from ..errors import InputError
from . import limits
from .decoding import ENCODING_FIX, WINDOWS_1252, decode, read_bytes
from .text_table import TextTable

Reader = Callable[[Path, bytes, DatasetCard], TextTable]


def read_file(path: Path, card: DatasetCard) -> TextTable:
    content = read_bytes(path)
    name, reader = _format_of(content)
    if reader is None:
        raise InputError(f"{path} is in the {name} format. Save it as CSV, .xlsx or Parquet.")
    if reader is _read_text:
        return _read_text(path, content, card)
    try:
        with warnings.catch_warnings(action="ignore"):  # they may quote cells
            return reader(path, content, card)
    except InputError:
        raise
    except Exception:  # each library fails in its own way, and may quote cells
        raise InputError(f"{path} is a damaged {name} file. Copy or save it again.") from None


def assumes_windows_1252(path: Path) -> bool:
    """Tells whether the file is text that is read as Windows-1252 by default."""
    content = read_bytes(path)
    _, reader = _format_of(content)
    return reader is _read_text and decode(path, content, None)[1] == WINDOWS_1252


def _format_of(content: bytes) -> tuple[str, Reader | None]:
    for name, start, reader in _FORMATS:
        if re.match(start, content, re.DOTALL):
            return name, reader
    return "text", _read_text


def _read_text(path: Path, content: bytes, card: DatasetCard) -> TextTable:
    from . import delimited

    text, encoding = decode(path, content, card.encoding)
    if re.match(r'\s*\{\s*"', text):
        table = _read_json_lines(path, text)
    else:
        table = delimited.read_table(path, text, card.target or card.person, card.header)
    if card.encoding or encoding != WINDOWS_1252:
        return table
    note = f"{path.name} is not UTF-8, so Windows-1252 is assumed. Labels may be garbled."
    return replace(table, notes=(f"{note} {ENCODING_FIX}", *table.notes))


def _read_json_lines(path: Path, text: str) -> TextTable:
    import pandas as pd
    from pandas.io.json import ujson_loads  # type: ignore[attr-defined]

    keys = set(re.findall(r'"([^"\n]*)"\s*:', text))
    limits.require_shape(path, text.count("\n"), len(keys))
    lines = [line for line in text.split("\n") if line.strip()]
    try:
        records = [ujson_loads(line, precise_float=True) for line in lines]
        # As objects, so that a gap does not turn long whole numbers into floats.
        frame = pd.DataFrame(records, dtype=object)
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{path} is not JSON Lines. Put one object on each line.") from None
    return TextTable.of_frame(path.name, frame)


def _read_parquet(path: Path, content: bytes, card: DatasetCard) -> TextTable:
    from pyarrow import parquet

    about = parquet.read_metadata(io.BytesIO(content))
    size = values = 0
    for group in map(about.row_group, range(about.num_row_groups)):
        size += group.total_byte_size
        values += sum(group.column(index).num_values for index in range(group.num_columns))
    limits.require_bytes(path, size)
    limits.require_shape(path, values // about.num_columns, about.num_columns)
    # Each distinct text is held once, so that a small file cannot fill the memory.
    file = parquet.ParquetFile(io.BytesIO(content), read_dictionary=range(about.num_columns))
    table = TextTable.of_frame(path.name, file.read().to_pandas(integer_object_nulls=True))
    characters = 0
    for column in table.columns.values():
        characters += column.per_row([len(cell) for cell in column.cells], int).sum()
    limits.require_bytes(path, characters)
    return table


def _read_statistical(function: str, path: Path, content: bytes, card: DatasetCard) -> TextTable:
    import pyreadstat

    read = partial(getattr(pyreadstat, function), encoding=card.encoding)
    _, about = read(io.BytesIO(content), metadataonly=True)
    rows = about.number_rows or 0
    limits.require_shape(path, rows, about.number_columns)
    limits.require_bytes(path, rows * sum(about.variable_storage_width.values()))
    labelled = {"apply_value_formats": True} if about.variable_value_labels else {}
    frame, _ = read(io.BytesIO(content), **labelled)
    return TextTable.of_frame(path.name, frame)


def _read_workbook(path: Path, content: bytes, card: DatasetCard) -> TextTable:
    from . import workbook

    return workbook.read_table(path, content, card)


# Each format's name, how its files start, and what reads it.
_FORMATS: list[tuple[str, bytes, Reader | None]] = [
    ("Parquet", rb"PAR1.*\0", _read_parquet),
    ("Stata", rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0", partial(_read_statistical, "read_dta")),
    ("SAS", rb"\0{12}\xc2\xea\x81\x60", partial(_read_statistical, "read_sas7bdat")),
    ("SAS transport", rb"HEADER RECORD\*{7}LIB", partial(_read_statistical, "read_xport")),
    ("SPSS", rb"\$FL[23]", partial(_read_statistical, "read_sav")),
    ("OpenDocument", rb"PK\x03\x04.{26}mimetype", None),
    ("Excel", rb"PK\x03\x04", _read_workbook),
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
