"""Which cells are numbers, and which decimal mark the file uses."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from ..errors import InputError
from .text_table import TYPED, TextTable

# Missing only among numbers: among labels, "NA" may be a country.
MISSING_NUMBER = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "\\n", "?", "-", "."}

_GROUPING = {".": ",", ",": "."}
_LEDGER_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_SIGNS = re.compile(r"(?:^|(?<=^[-+−]))[$€£¥]\s?|\s?[$€£¥%]$")
_SPACES = " '\u00a0\u202f"


def _number_pattern(mark: str) -> re.Pattern[str]:
    # A leading zero marks a code, such as 00123, and not a number.
    whole = rf"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{_GROUPING[mark]}{_SPACES}][0-9]{{3}})+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?")


_PATTERN = {mark: _number_pattern(mark) for mark in _GROUPING}
_TO_PLAIN = {
    mark: str.maketrans(mark + "−", ".-", grouping + _SPACES)
    for mark, grouping in _GROUPING.items()
}


def to_number(cell: str, mark: str) -> float | None:
    """Returns the cell's value, NaN if it is missing, or None if it is no finite number."""
    if cell.lower() in MISSING_NUMBER:
        return math.nan
    if negative := _LEDGER_NEGATIVE.fullmatch(cell):
        cell = "-" + (negative[1] or negative[2])
    cell = _SIGNS.sub("", cell, count=1)
    if not _PATTERN[mark].fullmatch(cell):
        return None
    number = float(cell.translate(_TO_PLAIN[mark]))
    return number if math.isfinite(number) else None


def sign_of(cell: str) -> str:
    """Returns the cell's currency or percent sign, which `to_number` drops."""
    found = _SIGNS.search(cell.strip("()"))
    return found[0].strip() if found else ""


def decimal_mark(text: TextTable, names: Iterable[str]) -> tuple[str, list[str]]:
    """Finds the one mark under which the named columns read as numbers, and notes any doubt."""
    proven: dict[str, str] = {}  # for each mark, a column that reads with no other
    ambiguous, notes = None, []
    fix = 'Set decimal = "." or decimal = "," in the card.'
    for name in names:
        if text.columns[name].stored_as not in (None, "text"):
            continue
        cells = set(text.columns[name].cells)
        if not any("." in cell or "," in cell for cell in cells - MISSING_NUMBER):
            continue
        fitting = [
            mark for mark in _GROUPING if all(to_number(cell, mark) is not None for cell in cells)
        ]
        if len(fitting) == 1:
            proven[fitting[0]] = name
        elif fitting:
            ambiguous = name
            if any("," in cell for cell in cells):
                notes.append(f"In column {name!r}, a comma is read as a thousands mark. {fix}")
    if len(proven) > 1:
        raise InputError(
            f"{text.file_name}: column {proven['.']!r} has decimal points and column "
            f"{proven[',']!r} has decimal commas. {fix}"
        )
    if ambiguous and not proven and text.separator not in (",", TYPED):
        raise InputError(
            f"{text.file_name}: in column {ambiguous!r} the mark could separate decimals or "
            f"thousands. {fix}"
        )
    if "," in proven:
        return ",", []
    return ".", notes
