"""A table's cells as text, with the type that each column had in its source, if it had one."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Number
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from . import limits


@dataclass(frozen=True, eq=False)
class TextColumn:
    """Each distinct cell once, so that a long column is parsed in the time of a short one."""

    cells: list[str]
    codes: NDArray[np.int32]  # each row's index into `cells`
    stored_as: Literal["text", "numbers", "categories"] | None = None

    @classmethod
    def typed(cls, values: Sequence[object], codes: NDArray[np.int32]) -> TextColumn:
        cells, types = [*map(spell, values)], {type(own) for own in values if spell(own)} - {bool}
        # A sheet may mix numbers with text such as "1,5", which needs the file's decimal mark.
        are_numbers = any(issubclass(own, Number) for own in types) and "," not in "".join(cells)
        return cls(cells, codes, "numbers" if are_numbers else "text" if types <= {str} else None)

    def __len__(self) -> int:
        return len(self.codes)

    def mark(self, of_the_file: str) -> str:
        return of_the_file if self.stored_as in (None, "text") else "."

    def map(self, change: Callable[[str], str]) -> TextColumn:
        seen: dict[str, int] = {}
        places = [seen.setdefault(cell, len(seen)) for cell in map(change, self.cells)]
        return replace(self, cells=list(seen), codes=self.per_row(places, np.int32))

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
        return replace(self, cells=list(compress(self.cells, used)), codes=renumbered[codes])


@dataclass(frozen=True, eq=False)
class TextTable:
    file_name: str
    separator: str
    columns: dict[str, TextColumn]
    lines: NDArray[np.intp]  # each row's line in the file
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, name: str, separator: str, columns: Iterable[tuple[str, TextColumn]], lines: Any
    ) -> TextTable:
        named, notes = {}, []
        for number, (title, column) in enumerate(columns, start=1):
            if title in named:
                raise InputError(f"{name} has two columns named {title!r}. Rename one.")
            if title:
                named[title] = column
            elif any(column.cells):
                notes.append(f"Column {number} has no name and is left out.")
        return cls(name, separator, named, lines, tuple(notes))

    @classmethod
    def of_frame(cls, name: str, frame: Any) -> TextTable:
        """The levels of its index count as columns if they have names."""
        limits.require_shape(name, *frame.shape)
        levels = [level for level in frame.index.names if level is not None and level not in frame]
        series = [*((n, frame.index.get_level_values(n)) for n in levels), *frame.items()]
        columns = ((clean(str(title)), _of_series(name, title, own)) for title, own in series)
        return cls.of(name, "", columns, np.arange(len(frame)) + 2)

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: NDArray[np.bool_]) -> TextTable:
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])


def _of_series(name: str, title: object, values: Any) -> TextColumn:
    try:
        codes, distinct = values.factorize()
    except (TypeError, NotImplementedError):
        raise InputError(f"{name}: column {title!r} holds lists or records. Remove it.") from None
    cells = [*distinct, *[None] * bool((codes < 0).any())]
    column = TextColumn.typed(cells, (codes % max(len(cells), 1)).astype(np.int32)).map(clean)
    is_coded = values.dtype == "category" and values.dtype.categories.dtype.kind in "iuf"
    return replace(column, stored_as="categories") if is_coded else column


def clean(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.strip())


def spell(value: object) -> str:
    if value is None:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)
