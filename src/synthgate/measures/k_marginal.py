"""NIST's k-marginal score, as SDNist 2.4 computes it (github.com/usnistgov/SDNist).

Take the joint shares of each pair of columns, and sum the absolute differences between the real
and the synthetic ones. With m the mean of those sums, the score is 500 × (2 − m): 1,000 for equal
tables, and 0 for tables that share no pair of values.
"""

from __future__ import annotations

import random
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ..model.measure import Measure, Tables
from ..model.table import Table
from .coding import Values

Codes = NDArray[np.intp]

_BINS = 20
_MOST_PAIRS = 1000  # a wider table is scored on a random sample of its pairs
_AREA = "PUMA"  # NIST crosses this column of its own table with every pair


def k_marginal(real: Table, synthetic: Table) -> float:
    """Returns the score of `synthetic`, from 0 to 1,000. Both tables have the same columns."""
    codes = {name: _codes(name, real, synthetic) for name in sorted(real.schema["columns"])}
    area = [codes.pop(_AREA)] if _AREA in codes and len(codes) > 1 else []
    pairs = list(combinations(codes, min(len(codes), 2)))
    pairs = random.Random(0).sample(pairs, min(len(pairs), _MOST_PAIRS))
    sums = [_difference([*area, *(codes[name] for name in pair)], len(real)) for pair in pairs]
    return round(500 * (2 - float(np.mean(sums))), 1)


def _codes(name: str, real: Table, synthetic: Table) -> tuple[Codes, int]:
    """Numbers the cells of the real rows and then the synthetic ones, and counts the cells."""
    values = np.concatenate([real.column(name), synthetic.column(name)])
    if real.schema["columns"][name]["kind"] == "numeric":
        bins = _bin_ends(real.column(name)).searchsorted(values)
        values = np.where(np.isnan(values), np.nan, bins)
    codes = np.nan_to_num(values + 1).astype(np.intp)  # a missing value gets 0
    return codes, int(codes.max()) + 1


def _bin_ends(real: Values) -> Values:
    """Returns the largest value in each bin but the last. Equal values share their mean rank."""
    known = real[~np.isnan(real)]
    distinct, counts = np.unique(known, return_counts=True)
    ranks = counts.cumsum() - (counts - 1) / 2
    bins = np.minimum((_BINS * (ranks / max(len(known), 1))).astype(int), _BINS - 1)
    ends: Values = distinct[:-1][np.diff(bins) > 0]
    return ends


def _difference(columns: list[tuple[Codes, int]], real_rows: int) -> float:
    """Sums the absolute differences between both tables' joint shares of these columns."""
    cells, size = columns[0]
    for codes, count in columns[1:]:
        cells, size = cells * count + codes, size * count
    if size > 10 * len(cells):  # nearly all are empty, and would only fill the memory
        occupied, cells = np.unique(cells, return_inverse=True)
        size = len(occupied)
    real, synthetic = (
        np.bincount(part, minlength=size) / len(part) for part in np.split(cells, [real_rows])
    )
    return float(np.abs(real - synthetic).sum())


def _score(tables: Tables) -> dict[str, float]:
    assert tables.train is not None
    return {"k_marginal": k_marginal(tables.train, tables.synthetic)}


K_MARGINAL = Measure("k_marginal", 1, _score, reads_train=True)
