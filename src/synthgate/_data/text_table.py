"""A table as its file spells it, before any cell is taken for a number or a label."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray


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
        """A DataFrame's cells as a CSV file would hold them."""
        columns = {}
        for title, values in frame.items():
            codes, distinct = values.factorize()
            cells = [str(value) for value in distinct] + [""] * bool((codes < 0).any())
            codes = (codes % max(len(cells), 1)).astype(np.int32)
            columns[title] = TextColumn(cells, codes).map(_without_point_zero)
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


def _without_point_zero(cell: str) -> str:
    return cell.removesuffix(".0")
