"""Counts in each cell of a table. For made-up tables only, since they go into the evidence."""

from __future__ import annotations

from typing import TypedDict

import numpy as np

from ..model.measure import Measure, Tables

_BINS = 10


class Counts(TypedDict):
    cells: dict[str, list[int]]  # by column: its labels or ten bins, and then its gaps
    matches: list[int]  # at k, the rows that are in the last label or bin of exactly k columns
    largest: dict[str, float]


def _count_cells(tables: Tables) -> Counts:
    table = tables.synthetic
    cells, largest = {}, {}
    matches = np.zeros(len(table), dtype=int)
    for name, column in table.schema["columns"].items():
        values = table.column(name)
        if column["kind"] == "numeric":
            size, (low, high) = _BINS, column["bounds"]
            largest[name] = float(np.nan_to_num(values, nan=low).max())
            scaled = (values.clip(low, high) - low) / (high - low)
            values = np.floor(scaled * size).clip(0, size - 1)
        else:
            size = len(column["categories"])
        codes = np.nan_to_num(values, nan=size).astype(int)
        cells[name] = np.bincount(codes, minlength=size + 1).tolist()
        matches += codes == size - 1
    by_matches = np.bincount(matches, minlength=len(cells) + 1).tolist()
    return {"cells": cells, "matches": by_matches, "largest": largest}


COUNTS = Measure("counts", 1, _count_cells)
