"""A table as cells: labels, or equal bins of numbers, and a last one for gaps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..bins import from_bins, to_bins
from ..labels import to_codes, to_labels

BINS = 10
Cells = NDArray[np.intp]
Weights = NDArray[np.float64]


class Coding:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.columns = schema["columns"]
        self.edges = {
            name: np.array(column.get("edges") or _equal_edges(*column["bounds"]))
            for name, column in self.columns.items()
            if column["kind"] == "numeric"
        }

    def size(self, name: str) -> int:
        column = self.columns[name]
        present = len(self.edges[name]) - 1 if name in self.edges else len(column["categories"])
        return present + bool(column.get("missing"))

    def encode(self, frame: pd.DataFrame) -> dict[str, Cells]:
        return {name: self._cells(name, frame[name]) % self.size(name) for name in self.columns}

    def decode(self, cells: Mapping[str, Cells], rng: np.random.Generator) -> pd.DataFrame:
        return pd.DataFrame({name: self._values(name, cells[name], rng) for name in self.columns})

    def counts(self, cells: Mapping[str, Cells], *names: str) -> Weights:
        counts = np.zeros([self.size(name) for name in names])
        np.add.at(counts, tuple(cells[name] for name in names), 1)
        return counts

    def _cells(self, name: str, values: pd.Series[Any]) -> Cells:
        if name not in self.edges:
            return to_codes(values, self.columns[name]["categories"])
        return to_bins(values, self.edges[name])

    def _values(self, name: str, cells: Cells, rng: np.random.Generator) -> Any:
        column = self.columns[name]
        if name not in self.edges:
            return to_labels(cells, column["categories"])
        return from_bins(cells, {**column, "edges": self.edges[name]}, rng)


def _equal_edges(low: float, high: float) -> Weights:
    return np.linspace(low, high, BINS + 1)


def draw(weights: Weights, given: Cells, rng: np.random.Generator) -> Cells:
    """Draws a cell for each row, by the weights in the line that `given` names."""
    running = weights.clip(1e-12).cumsum(axis=1)
    shares = running / running[:, -1:] + np.arange(len(weights))[:, None]
    cells = shares.ravel().searchsorted(given + rng.random(len(given)), "right")
    return np.asarray((cells - given * weights.shape[1]).clip(0, weights.shape[1] - 1))


def draw_by_class(
    weights: Mapping[str, Weights], first: str, rows: int, rng: np.random.Generator
) -> dict[str, Cells]:
    """Draws each row's class, and then its other cells.

    Each table of `weights` is by the column `first`, and then by its own.
    """
    totals = np.sum([table.clip(0).sum(axis=1) for table in weights.values()], axis=0)
    classes = draw(totals[None], np.zeros(rows, dtype=np.intp), rng)
    return {name: draw(table, classes, rng) for name, table in weights.items()} | {first: classes}


def require_known(bug: str, known: Mapping[str, str]) -> None:
    if bug not in known:
        raise ValueError(f"bug must be one of: {', '.join(known)}")
