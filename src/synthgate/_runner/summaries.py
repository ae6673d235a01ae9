"""What is read off a synthetic table alone, with no holdout."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.table import Table

TEST_LEVELS = (0.01, 0.05, 0.1)
_BINS = 10
_MAX_PAIRS = 300


def count_discoveries(table: Table) -> dict[str, Any]:
    """Tests pairs of columns for dependence as an analyst would, and counts the significant."""
    variables = [_variable(table, name) for name in table.schema["columns"]]
    pairs = list(combinations(variables, 2))
    spaced = pairs[:: -(-len(pairs) // _MAX_PAIRS)]
    p_values = np.array([p for pair in spaced if (p := _p_value(*pair)) is not None])
    significant = {f"{level:g}": int((p_values <= level).sum()) for level in TEST_LEVELS}
    return {"tests": len(p_values), "significant": significant}


def _variable(table: Table, name: str) -> NDArray[np.float64]:
    """Labels become "the commonest or not", since a test on sparse cells is not itself valid."""
    values = table.column(name)
    if table.schema["columns"][name]["kind"] == "numeric" or np.isnan(values).all():
        return values
    commonest = np.bincount(values[~np.isnan(values)].astype(int)).argmax()
    return np.where(np.isnan(values), np.nan, values == commonest)


def _p_value(first: NDArray[np.float64], second: NDArray[np.float64]) -> float | None:
    from scipy import stats

    known = ~np.isnan(first + second)
    (first, few), (second, many) = sorted(
        ((values[known], len(np.unique(values[known]))) for values in (first, second)),
        key=lambda pair: pair[1],
    )
    if few < 2:
        return None
    if many == 2:
        return float(stats.fisher_exact(stats.contingency.crosstab(first, second).count).pvalue)
    if few == 2:
        inside = first == first[0]
        return float(stats.mannwhitneyu(second[inside], second[~inside]).pvalue)
    return float(stats.spearmanr(first, second).pvalue)


def count_cells(table: Table) -> dict[str, Any]:
    """For made-up tables only. A column's cells are its labels or ten bins, and then its gaps.

    `matches[k]` counts the rows that are in the last label or bin of exactly k columns.
    """
    cells, largest = {}, {}
    matches = np.zeros(len(table), dtype=int)
    for name, column in table.schema["columns"].items():
        values = table.column(name)
        if column["kind"] == "numeric":
            size, (low, high) = _BINS, column["bounds"]
            largest[name] = float(np.nan_to_num(values, nan=low).max())
            values = np.floor((values.clip(low, high) - low) / (high - low) * size).clip(
                0, size - 1
            )
        else:
            size = len(column["categories"])
        codes = np.nan_to_num(values, nan=size).astype(int)
        cells[name] = np.bincount(codes, minlength=size + 1).tolist()
        matches += codes == size - 1
    by_matches = np.bincount(matches, minlength=len(cells) + 1).tolist()
    return {"cells": cells, "matches": by_matches, "largest": largest}
