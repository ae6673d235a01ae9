"""One column of text to its schema entry and values, as declared or as inferred."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._cards.models import ColumnCard, Label
from .._errors import InputError
from .numbers import to_number
from .text_table import TextTable

MAX_INTEGER_LABELS = 10  # whole numbers with no more distinct values than this are codes
MAX_CLASSES = 50
_MOSTLY_NUMBERS = 0.9
_IDENTIFIER_MIN_LABELS = 50
_ZERO_PADDED = re.compile(r"0[0-9]+")


@dataclass(frozen=True)
class Column:
    schema: dict[str, Any]
    values: NDArray[np.float64]
    note: str = ""


class ColumnReader:
    def __init__(self, text: TextTable, name: str, mark: str) -> None:
        self._text = text
        self._name = name
        self._cells = text.columns[name]
        self._numbers = {cell: to_number(cell, mark) for cell in set(self._cells)}

    def declared(self, card: ColumnCard) -> Column:
        if card.categories is not None:
            return self._declared_labels(card.categories)
        assert card.bounds
        self._require_numbers("Correct it, or leave the cell empty.")
        values = self._lookup(self._numbers)
        low, high = card.bounds
        outside = int(((values < low) | (values > high)).sum())
        note = f"{outside:,} values of {self._name!r} are clipped to its bounds." if outside else ""
        return Column(_numeric_schema(values, low, high), values.clip(low, high), note)

    def inferred(self, *, is_target: bool) -> Column | str:
        """The column, or why it is left out."""
        numbers = sorted({n for n in self._numbers.values() if n is not None and not math.isnan(n)})
        if self._holds_labels(numbers):
            labels: list[Label] = [*sorted(self._numbers.keys() - {""})]
            if not labels:
                return "it is empty"
            if is_target:
                self._require_classes(len(labels) <= MAX_CLASSES)
            elif len(labels) > max(_IDENTIFIER_MIN_LABELS, len(self._cells) / 2):
                return "most rows have their own label, as with identifiers, dates and free text"
            return replace(self._declared_labels(labels), note=self._doubt(labels))

        self._require_numbers("Correct it, or declare the column's categories in the card.")
        whole = all(number.is_integer() for number in numbers)
        if is_target:
            self._require_classes(len(numbers) <= (MAX_CLASSES if whole else MAX_INTEGER_LABELS))
        if is_target or (whole and len(numbers) <= MAX_INTEGER_LABELS):
            return self._declared_labels([int(n) if whole else n for n in numbers])
        if whole and len(numbers) == len(self._cells) == numbers[-1] - numbers[0] + 1:
            return "it numbers the rows"
        values = self._lookup(self._numbers)
        return Column(_numeric_schema(values, numbers[0], numbers[-1]), values)

    def _holds_labels(self, numbers: Sequence[float]) -> bool:
        if not numbers or any(map(_ZERO_PADDED.fullmatch, self._numbers)):
            return True
        values = [self._numbers[cell] for cell in self._cells]
        present = [value for value in values if value is None or not math.isnan(value)]
        if None in present and len(self._numbers) <= MAX_INTEGER_LABELS:
            return True  # such as 0, 1, 2, "3+"
        return present.count(None) > (1 - _MOSTLY_NUMBERS) * len(present)

    def _doubt(self, labels: list[Label]) -> str:
        """A warning where the labels may not be what the user thinks."""
        folded = {unicodedata.normalize("NFKC", str(x)).casefold().rstrip(".") for x in labels}
        if len(folded) < len(labels):
            return (
                f"Column {self._name!r} has labels that differ only in case, width or a final "
                "dot. They count as different labels."
            )
        with_digits = sum(any(map(str.isdigit, label)) for label in folded)
        if with_digits > max(MAX_INTEGER_LABELS, len(labels) / 2):
            return (
                f"Column {self._name!r} is read as {len(labels):,} labels. If it holds quantities, "
                "remove their units and signs."
            )
        return ""

    def _declared_labels(self, labels: list[Label]) -> Column:
        by_text = {label: code for code, label in enumerate(labels) if isinstance(label, str)}
        by_value = {label: code for code, label in enumerate(labels) if not isinstance(label, str)}
        codes: dict[str, float | None] = {}
        for cell, number in self._numbers.items():
            value = {"true": True, "false": False}.get(cell.lower(), number)
            if cell in by_text:
                codes[cell] = by_text[cell]
            elif not cell or (not by_text and value is not None and math.isnan(value)):
                codes[cell] = math.nan
            else:
                codes[cell] = None if value is None else by_value.get(value)
        self._refuse_unread(codes, "is not among its categories", "Add the label to the card.")
        values = self._lookup(codes)
        return Column({"kind": "categorical", "categories": labels} | _gaps(values), values)

    def _require_classes(self, few_enough: bool) -> None:
        if not few_enough:
            raise InputError(
                f"{self._text.file_name}: the target {self._name!r} has too many distinct values "
                "to be a class label. Bin it into classes, or choose another target."
            )

    def _require_numbers(self, fix: str) -> None:
        self._refuse_unread(self._numbers, "is not a finite number", fix)

    def _refuse_unread(self, read: Mapping[str, float | None], problem: str, fix: str) -> None:
        if None in read.values():
            rows = zip(self._text.lines, self._cells, strict=True)
            lines = [line for line, cell in rows if read[cell] is None]
            raise InputError(
                f"{self._text.file_name}, line {lines[0]}: the value in column {self._name!r} "
                f"{problem} ({len(lines):,} such in all). {fix}"
            )

    def _lookup(self, read: Mapping[str, float | None]) -> NDArray[np.float64]:
        return np.array([read[cell] for cell in self._cells], dtype=float)


def _numeric_schema(values: NDArray[np.float64], low: float, high: float) -> dict[str, Any]:
    known = np.append(values[~np.isnan(values)], [low, high])
    if ((known == known.round()) & (abs(known) < 2**53)).all():
        return {"kind": "numeric", "bounds": [int(low), int(high)], "integer": True} | _gaps(values)
    return {"kind": "numeric", "bounds": [low, high]} | _gaps(values)


def _gaps(values: NDArray[np.float64]) -> dict[str, Any]:
    return {"missing": True} if np.isnan(values).any() else {}
