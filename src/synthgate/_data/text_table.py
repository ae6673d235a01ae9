"""A table as its file spells it, before any cell is taken for a number or a label."""

from __future__ import annotations

import hashlib
import json
import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from . import limits


@dataclass(frozen=True, eq=False)
class TextColumn:
    """Each distinct cell once, so that a long column is parsed in the time of a short one."""

    cells: list[str]
    codes: NDArray[np.int32]  # each row's index into `cells`

    @classmethod
    def of(cls, cells: Iterable[str]) -> TextColumn:
        seen: dict[str, int] = {}
        codes = [seen.setdefault(cell, len(seen)) for cell in cells]
        return cls(list(seen), np.array(codes, dtype=np.int32))

    def __len__(self) -> int:
        return len(self.codes)

    def map(self, change: Callable[[str], str]) -> TextColumn:
        changed = TextColumn.of(map(change, self.cells))
        merged = len(changed.cells) < len(self.cells)
        return TextColumn(changed.cells, changed.codes[self.codes] if merged else self.codes)

    def without(self, words: Container[str]) -> TextColumn:
        return self.map(lambda cell: "" if cell in words else cell)

    def where(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """The rows whose cell passes `test`."""
        return self.per_row([bool(test(cell)) for cell in self.cells], bool)

    def per_row(self, per_cell: Sequence[object], dtype: type) -> NDArray[Any]:
        spread: NDArray[Any] = np.array(per_cell, dtype=dtype)[self.codes]
        return spread

    def take(self, rows: NDArray[np.bool_]) -> TextColumn:
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.cells)) > 0
        renumbered = (used.cumsum() - 1).astype(np.int32)
        return TextColumn(list(compress(self.cells, used)), renumbered[codes])


@dataclass(frozen=True, eq=False)
class TextTable:
    file_name: str
    separator: str
    columns: dict[str, TextColumn]
    lines: NDArray[np.intp]  # each row's line in the file
    notes: tuple[str, ...] = ()

    @classmethod
    def of_frame(cls, name: str, frame: Any) -> TextTable:
        """A DataFrame's cells as a CSV file would hold them. Its index is left out."""
        limits.require_shape(name, *frame.shape)
        columns: dict[str, TextColumn] = {}
        for label, values in frame.items():
            title = clean(str(label))
            if title in columns:
                raise InputError(f"{name} has two columns named {title!r}. Rename one.")
            try:
                codes, distinct = values.factorize()
            except (TypeError, NotImplementedError):
                raise InputError(
                    f"{name}: column {title!r} holds lists or records. Remove it."
                ) from None
            cells = [*map(spell, distinct), *[""] * bool((codes < 0).any())]
            codes = (codes % max(len(cells), 1)).astype(np.int32)
            columns[title] = TextColumn(cells, codes).map(clean)
        columns.pop("", None)
        return cls(name, ",", columns, np.arange(len(frame)) + 2)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: NDArray[np.bool_]) -> TextTable:
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    @property
    def digest(self) -> str:
        """Of the cells, so that quoting, line ends and compression do not matter."""
        content = hashlib.sha256()
        for name, column in self.columns.items():
            ordered = sorted(column.cells)
            rank = {cell: index for index, cell in enumerate(ordered)}
            content.update(json.dumps([name, ordered]).encode())
            ranks = column.per_row([rank[cell] for cell in column.cells], int)
            content.update(ranks.astype("<i4").tobytes())
        return content.hexdigest()


def clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def spell(value: object) -> str:
    if value is None:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)
