"""Cells that can be read in two ways, such as 1,234 and 01/02/2020.

Where the card is silent, the kernel reads such a cell by a fixed rule. This module looks at all the
rows, and refuses a file that does not bear that rule out. The error gives the line to add.
"""

from __future__ import annotations

import re
from collections import defaultdict

from ..cards.models import ColumnCard, DatasetCard
from ..errors import InputError
from ..model.text import TYPED, TextColumn, TextTable
from ..privacy.cells import (
    MISSING_WORDS,
    UNIT_SIGN,
    iso_days,
    readings,
    to_days,
    to_number,
    usual_formats,
)
from ..privacy.columns import declared_missing
from .tally import Tally

_MARKS, _UNSURE = ".,", "?"
_TWO_WAY = re.compile(r"[^0-9.,]*[1-9][0-9]{0,2}([.,])[0-9]{3}[^0-9.,]*")
_PLAINLY_A_POINT = re.compile(r"-?(?:0|[1-9][0-9]{0,99}+)\.(?:[0-9]{4,}+|[0-9]{1,2})")
_PLAIN_OR_DOLLARS = re.compile(r"-?[1-9][0-9]{0,2}|.*[$£].*")
_ANY_UNIT = re.compile("[$€£¥%]")
_EITHER_LINE = 'Set decimal = "." or decimal = "," in the card.'


class Marks:
    """What a file's columns of numbers show of its decimal mark."""

    def __init__(self, text: TextTable, card: DatasetCard, names: list[str], tally: Tally) -> None:
        self._text, self._card, self._tally = text, card, tally
        self._proven: dict[str, list[str]] = defaultdict(list)  # the columns that need each mark
        self._two_way: dict[str, str] = {}  # by column, the signs in its cells like 1,234
        for name in names:
            declared = card.columns.get(name) or ColumnCard.model_construct()
            if _may_hold_numbers(declared):
                self._survey(name, declared)

    def of_the_file(self) -> str | None:
        """Returns the mark that the file shows, or None if no cell has one that tells."""
        shown = {mark: names[0] for mark, names in self._proven.items()}
        if len(shown) > 1 and self._text.layout.separator != TYPED:
            raise InputError(
                f"{self._text.file_name}: column {shown['.']!r} has decimal points and column "
                f"{shown[',']!r} has decimal commas. {_EITHER_LINE}"
            )
        needed = shown or [self.of_column(name) for name in self._two_way]
        return max(filter(None, needed), default=None)

    def of_column(self, name: str, presumed: str | None = None) -> str | None:
        """Returns the mark that the column's two-way cells need, or None if it has no such cell."""
        if name not in self._two_way:
            return None
        if not (mark := self._shown_for(name) or presumed):
            raise InputError(
                f"{self._text.file_name}: in column {name!r} the mark could separate decimals or "
                f"thousands. {_EITHER_LINE}"
            )
        return mark

    def require_read_by(self, name: str, marks: str) -> None:
        """Refuses the column if `marks` would misread its two-way cells."""
        mark = self.of_column(name)
        examples = [f"1{sign}234" for sign in self._two_way.get(name, "")]
        if mark and any(to_number(each, marks) != to_number(each, mark) for each in examples):
            raise InputError(
                f"{self._text.file_name}: in column {name!r} the mark could separate decimals or "
                f'thousands. It seems to need decimal = "{mark}" in the card.'
            )

    def _shown_for(self, name: str) -> str | None:
        separator, signs = self._text.layout.separator, self._two_way[name]
        own = [mark for mark, names in self._proven.items() if name in names]
        if len(shown := own or list(self._proven)) > 1:
            return None
        if separator == ";" and "." in signs and shown == ["."] and not own:
            return None  # those who separate by semicolons write 47.000 for thousands
        if shown or separator not in (",", TYPED):
            return next(iter(shown), None)
        has_hint = self._tally.some(self._text.columns[name].where(_PLAIN_OR_DOLLARS.fullmatch))
        return "." if signs == "." or has_hint else None

    def _survey(self, name: str, declared: ColumnCard) -> None:
        column = self._text.columns[name]
        stored = column.stored_numbers or ()
        shown = ["" if cell in stored else _shown_by(cell) for cell in column.cells]
        if not any(shown) or not (
            declared.declares_domain or self._holds_numbers(column, shown, declared)
        ):
            return
        by_row = column.per_row(shown, str)
        for mark in _MARKS:
            if self._tally.some(by_row == mark):
                self._proven[mark].append(name)
            if self._tally.some(by_row == mark + _UNSURE):
                self._two_way[name] = self._two_way.get(name, "") + mark

    def _holds_numbers(self, column: TextColumn, shown: list[str], declared: ColumnCard) -> bool:
        is_missing = declared_missing(declared, self._card, _MARKS)
        is_word = [
            mark not in (".", ",") and to_number(cell, _MARKS) is None and not is_missing(cell)
            for cell, mark in zip(column.cells, shown, strict=True)
        ]
        return not self._tally.some(column.per_row(is_word, bool))


def _may_hold_numbers(card: ColumnCard) -> bool:
    has_only_text = card.labels and all(isinstance(label, str) for label in card.labels)
    return not (has_only_text or card.is_date or card.kind == "time")


def _shown_by(cell: str) -> str:
    """Returns the decimal mark that the cell proves, or "" if it has no point and no comma.

    Any other cell gives `_UNSURE`, after its sign if it can be read in two ways.
    """
    if _PLAINLY_A_POINT.fullmatch(cell):  # as below, but faster
        return "."
    if "." not in cell and "," not in cell:
        return ""
    if found := _TWO_WAY.fullmatch(cell):
        return found[1] + _UNSURE
    if cell not in MISSING_WORDS:
        for mark in _MARKS:
            if to_number(cell, mark) is not None:
                return mark
    return _UNSURE


def date_format_of(name: str, column: TextColumn, tally: Tally) -> str | None:
    """Returns the usual format that reads the column's dates, or None for ISO 8601."""
    fits: dict[str, dict[str, float]] = defaultdict(dict)  # by format, each cell's day
    for cell in column.cells:
        if iso_days(cell) is None:
            for date_format, days in readings(cell, usual_formats(cell)):
                fits[date_format][cell] = days
    rows = {each: column.where(days.__contains__) for each, days in fits.items()}
    common = [each for each in rows if not each.startswith("%Y-") and each != "%Y"]
    if not (common := [each for each in common if tally.some(rows[each])]):
        return None
    best = max(common, key=lambda each: tally.count(rows[each]))
    for rival in common:
        differs = any(fits[best].get(cell, day) != day for cell, day in fits[rival].items())
        is_refuted = tally.some(rows[best] & ~rows[rival]) and not tally.some(
            rows[rival] & ~rows[best]
        )
        if differs and not is_refuted:
            raise InputError(
                f"the dates in column {name!r} could be read in two ways. Give the column "
                f'date_format = "{best}" or date_format = "{rival}" in the card.'
            )
    return best


def require_plain_dates(name: str, column: TextColumn) -> None:
    """Refuses a column with no `date_format` whose dates the fixed rule would misread."""
    if not (date_format := date_format_of(name, column, Tally())):
        return
    for cell in column.cells:
        if to_days(cell, date_format) not in (None, to_days(cell, None)):
            raise InputError(
                f"some dates in column {name!r} could be read in two ways. It seems to need "
                f'date_format = "{date_format}" in the card.'
            )


def require_one_unit(name: str, column: TextColumn, tally: Tally) -> None:
    """Refuses numbers with different currency or percent signs, which reading drops."""
    if not _ANY_UNIT.search("".join(column.cells)):
        return
    signs = column.map(_unit_of)
    found = {s for s in signs.cells if s != "none" and tally.some(signs.equals(s))}
    if len(found - {""}) > 1 or {"%", ""} <= found:
        raise InputError(f"column {name!r} mixes units. Give all its numbers in one.")


def _unit_of(cell: str) -> str:
    if not cell.strip("0.,-%$€£¥() ") or not any(map(str.isdigit, cell)):
        return "none"  # zero is zero in any unit
    found = not cell.isdigit() and UNIT_SIGN.search(cell.strip("()"))
    return found[0].strip() if found else ""
