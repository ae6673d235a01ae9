"""One column, read by its card: its schema, and each row's value.

The schema is a function of the card. A value is a function of the card and one cell. So one person
can change their own rows' values, and nothing else.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..cards.models import ColumnCard, DatasetCard
from ..model.table import ColumnSchema, Label
from ..model.text import TYPED, Mask, TextColumn
from .cells import ALWAYS_MISSING, MISSING_WORDS, USUALLY_MISSING, to_days, to_number, to_seconds

Values = NDArray[np.float64]
Parser = Callable[[str], float | None]

UNREADABLE = math.inf  # in place of a value. NaN is a missing value
_SINGLE_PRECISION = 2e-7  # the error of a value that a file stored in 32 bits


def decimal_marks(card: DatasetCard, separator: str) -> str:
    """Returns the `marks` with which `to_number` reads a file that has this separator."""
    return card.decimal or (".," if separator in (",", TYPED) else ",.")


def schema_of(column: ColumnCard) -> ColumnSchema:
    """Returns the column's domain. The order of its keys is part of a table's hash."""
    if column.span is None:
        schema = ColumnSchema(kind="categorical", categories=categories_of(column))
    else:
        schema = ColumnSchema(kind="numeric", bounds=list(map(float, column.span)))
    if column.span and column.integer:
        schema |= {"bounds": list(map(int, column.span)), "integer": True}
    if column.gaps:
        schema["missing"] = True
    if column.is_date:
        schema["date"] = True
    if column.kind == "time":
        schema["time"] = True
    if column.edges:
        schema["edges"] = column.edges
    if column.step:
        schema["step"] = column.step
    return schema


def categories_of(column: ColumnCard) -> list[Label]:
    if column.cuts:
        cuts = [f"{cut:.15g}" for cut in column.cuts]
        return [f"<{cuts[0]}", *(f"[{a}, {b})" for a, b in pairwise(cuts)), f">={cuts[-1]}"]
    return [*(column.labels or ()), *([column.other] if column.other else [])]


def parse_column(cells: TextColumn, column: ColumnCard, card: DatasetCard, marks: str) -> Values:
    """Returns each row's number, or the index of its category. Nothing is clipped yet."""
    parse = _parser(column, marks, guesses_missing=column.missing is card.missing is None)
    is_missing = declared_missing(column, card, marks)
    empty = column.blank or ""
    parsed = (parse(empty if not cell or is_missing(cell) else cell) for cell in cells.cells)
    return cells.per_row([UNREADABLE if value is None else value for value in parsed], float)


def declared_missing(column: ColumnCard, card: DatasetCard, marks: str) -> Callable[[str], bool]:
    """Returns a test for the cells that the card lists as missing."""
    if column.missing is None:
        return set(card.missing or ()).difference(column.labels or ()).__contains__
    codes = set(column.missing)
    has_numbers = not all(isinstance(code, str) for code in codes)
    return lambda cell: cell in codes or (has_numbers and to_number(cell, marks) in codes)


def off_step(values: Values, step: float) -> Mask:
    """Finds the values that are no multiple of `step`."""
    in_steps = np.nan_to_num(values, posinf=0) / step
    allowed = np.minimum(1e-6 + _SINGLE_PRECISION * abs(in_steps), 0.01)
    is_off: Mask = abs(in_steps - in_steps.round()) > allowed
    return is_off


def _parser(column: ColumnCard, marks: str, *, guesses_missing: bool) -> Parser:
    if column.labels:
        return _category_parser(column, marks, guesses_missing=guesses_missing)
    if not (column.is_date or column.kind == "time" or column.cuts):
        return lambda cell: to_number(cell, marks)  # as below, but faster

    def parse(cell: str) -> float | None:
        if cell.lower() in MISSING_WORDS:
            return math.nan
        if column.is_date:
            return to_days(cell, column.date_format)
        number = to_seconds(cell) if column.kind == "time" else to_number(cell, marks)
        return bisect_right(column.cuts, number) if column.cuts and number is not None else number

    return parse


def _category_parser(column: ColumnCard, marks: str, *, guesses_missing: bool) -> Parser:
    labels = column.labels or []
    by_value = {label: code for code, label in enumerate(labels) if not isinstance(label, str)}
    # Numbers are also found by their digits, since a float cannot hold a long code.
    by_text = {str(label): code for label, code in by_value.items()}
    by_text |= {label: code for code, label in enumerate(labels) if isinstance(label, str)}
    missing_words = {""}
    if len(by_value) == len(labels):
        missing_words = MISSING_WORDS
    elif guesses_missing:
        without_gaps = ALWAYS_MISSING if column.other else USUALLY_MISSING
        missing_words = MISSING_WORDS if column.gaps else without_gaps

    def listed(cell: str) -> int | None:
        if column.groups:
            return _group_of(cell, column.groups) if cell else None
        if cell in by_text or not by_value:
            return by_text.get(cell)
        value = {"true": True, "false": False}.get(cell.lower(), to_number(cell, marks))
        return None if value is None else by_value.get(value)

    def parse(cell: str) -> float | None:
        if (code := listed(cell)) is not None:
            return code
        if cell.lower() in missing_words:
            return math.nan
        return len(labels) if column.other else None

    return parse


def _group_of(cell: str, groups: Mapping[str, Sequence[Label]]) -> int | None:
    number = to_number(cell.lstrip("0") or "0", ",.")
    for code, entries in enumerate(groups.values()):
        if any(_covers(entry, cell, number) for entry in entries):
            return code
    return None


def _covers(entry: Label, cell: str, number: float | None) -> bool:
    """An entry is a code, a start such as "V*", or a range such as "390..459" or "I00..I99"."""
    if not isinstance(entry, str):
        return number == entry
    if entry.endswith("*"):
        return cell.startswith(entry[:-1])
    first, is_range, last = entry.partition("..")
    if not is_range:
        return cell == entry
    if first.isdigit() and last.isdigit():  # 459.9 is still within 459
        return number is not None and int(first) <= number < int(last) + 1
    return first <= cell and cell[: len(last)] <= last and cell.lower() not in MISSING_WORDS
