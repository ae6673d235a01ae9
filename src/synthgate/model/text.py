"""A file's table before its cells are parsed: their text, and how the file lays them out."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

TYPED = ""  # in place of a separator, where the cells come with their types

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Layout:
    """What a file's start and its header show. No row decides any of it, so a copy may keep it."""

    separator: str = TYPED
    headings: Mapping[str, str] = field(default_factory=dict)  # each name, as the header spells it
    has_header: bool = True
    has_names_in_rows: bool = False  # JSON Lines, where each row has its own keys
    has_other_lines: bool = False  # such as titles above the header
    line_end: str = "\n"  # the header's
    marked_encoding: str | None = None  # the one that a byte-order mark names
    # What the header has above a first column of row labels: "" from pandas, and no cell from R.
    row_labels: Literal["unnamed", "headless"] | None = None
    index: Sequence[str] = ()  # the columns that pandas stored as a Parquet file's index


@dataclass(frozen=True, eq=False)
class TextColumn:
    """Holds each distinct cell once, so that a long column is parsed as fast as a short one."""

    cells: list[str]
    codes: NDArray[np.int32]  # each row's index into `cells`
    value_labels: Mapping[str, str] = field(default_factory=dict)  # from an SPSS or Stata header
    # The rest depends on the rows, and is only for inferring a card.
    stored_numbers: frozenset[str] | None = None  # of a typed source, the cells that were numbers
    is_coded: bool = False  # a Categorical of numbers
    arrow_type: Any = None  # in a Parquet file
    order: Sequence[object] = ()  # of an ordered Categorical

    def __len__(self) -> int:
        return len(self.codes)

    def map(self, change: Callable[[str], str]) -> TextColumn:
        """Changes each cell, and merges those that become equal."""
        if (changed := list(map(change, self.cells))) == self.cells:
            return self
        code_of: dict[str, int] = {}
        new_codes = [code_of.setdefault(cell, len(code_of)) for cell in changed]
        return replace(self, cells=list(code_of), codes=self.per_row(new_codes, np.int32))

    def where(self, test: Callable[[str], object]) -> Mask:
        """Tells for each row whether its cell passes `test`."""
        return self.per_row(list(map(bool, map(test, self.cells))), bool)

    def equals(self, text: str) -> Mask:
        return self.per_row([cell == text for cell in self.cells], bool)

    def per_row(self, per_cell: Sequence[object], dtype: type) -> NDArray[Any]:
        """Spreads one value for each distinct cell over the rows."""
        spread: NDArray[Any] = np.array(per_cell, dtype=dtype)[self.codes]
        return spread

    def counts(self) -> dict[str, int]:
        """Counts the rows that have each cell."""
        rows = np.bincount(self.codes, minlength=len(self.cells))
        return dict(zip(self.cells, rows.tolist(), strict=True))

    def take(self, rows: Mask) -> TextColumn:
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.cells)) > 0
        renumbered = (used.cumsum() - 1).astype(np.int32)
        return replace(
            self, cells=list(compress(self.cells, used.tolist())), codes=renumbered[codes]
        )


@dataclass(frozen=True, eq=False)
class TextTable:
    file_name: str
    columns: dict[str, TextColumn]
    lines: NDArray[np.intp]  # each row's line in the file
    layout: Layout = field(default_factory=Layout)
    notes: tuple[str, ...] = ()  # for the table's owner
    # The rest depends on the rows, and is only for inferring a card.
    encoding: str | None = None
    line_ends: Mapping[str, int] = field(default_factory=dict)  # how many lines have each
    spaced_share: float = 0  # of the rows, with a space after the separator

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Mask) -> TextTable:
        if rows.all():
            return self
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])
