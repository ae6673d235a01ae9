"""How often ordinary statistical tests find an effect in a table."""

from __future__ import annotations

import math
from itertools import combinations
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from ..model.measure import Measure, Tables
from ..model.table import Table

TEST_LEVELS = (0.01, 0.05, 0.1)
_MAX_PAIRS = 300


class Discoveries(TypedDict):
    tests: int
    significant: dict[str, int]  # by level


def _count_discoveries(tables: Tables) -> Discoveries:
    """Tests pairs of columns for dependence as an analyst would, and counts the significant."""
    table = tables.synthetic
    variables = [_variable(table, name) for name in table.schema["columns"]]
    pairs = list(combinations(variables, 2))
    spaced = pairs[:: math.ceil(len(pairs) / _MAX_PAIRS)]
    p_values = np.array([p for pair in spaced if (p := _p_value(*pair)) is not None])
    significant = {f"{level:g}": int((p_values <= level).sum()) for level in TEST_LEVELS}
    return {"tests": len(p_values), "significant": significant}


def _variable(table: Table, name: str) -> NDArray[np.float64]:
    """Returns a column as a test takes it.

    Labels become "the commonest or not", since a test on sparse cells is not itself valid.
    """
    values = table.column(name)
    if table.schema["columns"][name]["kind"] == "numeric" or np.isnan(values).all():
        return values
    commonest = np.bincount(values[~np.isnan(values)].astype(int)).argmax()
    return np.where(np.isnan(values), np.nan, values == commonest)


def _p_value(first: NDArray[np.float64], second: NDArray[np.float64]) -> float | None:
    from scipy import stats

    known = ~np.isnan(first + second)
    first, second = first[known], second[known]
    few, many = len(np.unique(first)), len(np.unique(second))
    if few > many:
        first, second, few, many = second, first, many, few
    if few < 2:
        return None
    if many == 2:
        return float(stats.fisher_exact(stats.contingency.crosstab(first, second).count).pvalue)
    if few == 2:
        inside = first == first[0]
        return float(stats.mannwhitneyu(second[inside], second[~inside]).pvalue)
    return float(stats.spearmanr(first, second).pvalue)


DISCOVERIES = Measure("discoveries", 1, _count_discoveries)
