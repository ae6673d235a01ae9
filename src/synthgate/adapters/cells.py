"""A table as small whole numbers, and back, for libraries that know only cells."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .bins import from_bins, to_bins
from .labels import to_codes, to_labels

_STREAM = 0xCE11  # apart from the library's own use of the seed


class Cells:
    """Codes a table as cells.

    Columns are named c0, c1, ... A column's last cell holds its gaps, if it may have any.
    """

    def __init__(self, schema: Mapping[str, Any], bins: int) -> None:
        self._names = {f"c{index}": name for index, name in enumerate(schema["columns"])}
        self._columns = {
            alias: _binned(schema["columns"][name], bins) for alias, name in self._names.items()
        }
        self.sizes = {alias: _size(column) for alias, column in self._columns.items()}

    def encode(self, train: pd.DataFrame) -> pd.DataFrame:
        coded = {}
        for alias, column in self._columns.items():
            values = train[self._names[alias]]
            if "edges" in column:
                coded[alias] = to_bins(values, column["edges"]) % self.sizes[alias]
            else:
                coded[alias] = to_codes(values, column["categories"]) % self.sizes[alias]
        return pd.DataFrame(coded)

    def decode(self, coded: pd.DataFrame, seed: int | None) -> pd.DataFrame:
        """Turns cells back into labels, and into numbers drawn within their bins."""
        rng = np.random.default_rng(None if seed is None else [_STREAM, seed])
        decoded = {}
        for alias, column in self._columns.items():
            codes = coded[alias].to_numpy(dtype=int)
            if "edges" in column:
                decoded[self._names[alias]] = from_bins(codes, column, rng)
            else:
                decoded[self._names[alias]] = to_labels(codes, column["categories"])
        return pd.DataFrame(decoded)


def _binned(column: Mapping[str, Any], bins: int) -> Mapping[str, Any]:
    """Gives a numeric column equal bins over its bounds, unless it has edges."""
    if column["kind"] == "categorical" or "edges" in column:
        return column
    low, high = column["bounds"]
    if not column.get("integer"):
        return {**column, "edges": np.linspace(low, high, bins + 1).tolist()}
    starts = np.unique(np.floor(np.linspace(low, high + 1, bins + 1)[:-1]))
    return {**column, "edges": [*starts, high]}


def _size(column: Mapping[str, Any]) -> int:
    cells = len(column["edges"]) - 1 if "edges" in column else len(column["categories"])
    return cells + bool(column.get("missing"))
