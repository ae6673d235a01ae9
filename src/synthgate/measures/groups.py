"""Rates and means within groups, as an analyst would tabulate them.

A *group* is the rows with one label, with a gap, or in one quarter of a number's real values. A
*rate* is the share of one group's rows that are also in a group of another column.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from ..model.table import ColumnSchema, Table
from .coding import ROUNDING, Values
from .numbers import MOST

Matrix = NDArray[np.float32]

_LEAST_SHARE, _LEAST_ROWS = 0.05, 50
_MOST_OF_THEM = 0.9
_LISTED = 3


class GroupScore(TypedDict):
    rate_error: float  # which nine rates in ten stay within
    group_mean_error: float  # the same for means, in the real column's standard deviations
    worst_rate_error: float
    worst_rates: list[list[str]]  # pairs of columns: the first gives the groups
    worst_means: list[list[str]]


@dataclass(frozen=True)
class Groups:
    """One column's groups. Each table has a 1 where a row, down, is in a group, across."""

    names: list[str]  # they quote labels and quartiles, so only the owner may see them
    real: Matrix
    synthetic: Matrix


def groups_of(column: ColumnSchema, real: Values, synthetic: Values) -> Groups:
    if column["kind"] == "categorical":
        names, codes = list(map(str, column["categories"])), [real, synthetic]
    else:
        known = real[~np.isnan(real)]
        cuts = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower") if len(known) else 0)
        names = [f"over {low:g}, up to {high:g}" for low, high in pairwise(cuts)]
        names = [f"up to {cuts[0]:g}", *names, f"over {cuts[-1]:g}"]
        slack = np.minimum(ROUNDING * abs(cuts), ROUNDING * 100 * np.ptp(np.append(known, cuts)))
        codes = [
            np.where(np.isnan(v), v, (cuts + slack).searchsorted(v)) for v in (real, synthetic)
        ]
    of_real, of_synthetic = (np.nan_to_num(each, nan=len(names)).astype(int) for each in codes)
    least = max(_LEAST_SHARE * len(real), min(_LEAST_ROWS, len(real) / 4))
    large = np.flatnonzero(np.bincount(of_real) >= least)
    return Groups(
        [[*names, "gap"][code] for code in large],
        (of_real[:, None] == large).astype(np.float32),
        (of_synthetic[:, None] == large).astype(np.float32),
    )


def score_groups(real: Table, synthetic: Table) -> GroupScore:
    columns = real.schema["columns"]
    groups = {n: groups_of(c, real.column(n), synthetic.column(n)) for n, c in columns.items()}
    owners = [name for name in columns for _ in groups[name].names]
    in_real = np.hstack([each.real for each in groups.values()])
    in_synthetic = np.hstack([each.synthetic for each in groups.values()])
    rates = _means_within(in_real, in_real), _means_within(in_synthetic, in_synthetic)
    rate_error, worst, worst_rates = _errors(*rates, owners, owners, if_absent=1)

    numbers = [n for n, c in columns.items() if c["kind"] == "numeric" and _varies(real.column(n))]
    of_real, of_synthetic = (
        table.values[:, [name in numbers for name in columns]] for table in (real, synthetic)
    )
    centre, spread = np.nanmean(of_real, axis=0), np.nanstd(of_real, axis=0)
    real_means = _means_within(in_real, (of_real - centre) / spread)
    # Where a number is mostly missing, a large group can hold few of its values.
    is_thin = in_real.T @ ~np.isnan(of_real) < min(_LEAST_ROWS, len(real) / 4)
    real_means[is_thin] = np.nan
    synthetic_means = _means_within(in_synthetic, (of_synthetic - centre) / spread)
    mean_error, _, worst_means = _errors(real_means, synthetic_means, owners, numbers, MOST)
    return {
        "rate_error": rate_error,
        "group_mean_error": mean_error,
        "worst_rate_error": worst,
        "worst_rates": worst_rates,
        "worst_means": worst_means,
    }


def _varies(values: Values) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > 1


def _means_within(groups: Matrix, values: NDArray[np.floating]) -> NDArray[np.floating]:
    """Returns the mean of each column of `values`, across, within each group, down."""
    is_gap = np.isnan(values)
    sizes = groups.T @ ~is_gap if is_gap.any() else groups.sum(axis=0)[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        means: NDArray[np.floating] = groups.T @ np.nan_to_num(values) / sizes
    return means


def _errors(
    real: NDArray[np.floating],
    synthetic: NDArray[np.floating],
    down: list[str],
    across: list[str],
    if_absent: float,
) -> tuple[float, float, list[list[str]]]:
    """Returns the error that most stay within, the largest, and the worst pairs of columns."""
    is_judged = (np.array(down, object)[:, None] != np.array(across, object)) & ~np.isnan(real)
    errors = np.nan_to_num(abs(real - synthetic), nan=if_absent).clip(max=MOST)[is_judged]
    if not len(errors):
        return 0, 0, []
    worst: dict[frozenset[str], list[str]] = {}
    for row, column in np.argwhere(is_judged)[np.argsort(-errors, kind="stable")]:
        worst.setdefault(frozenset([down[row], across[column]]), [down[row], across[column]])
        if len(worst) == _LISTED:
            break
    usual = np.quantile(errors, _MOST_OF_THEM, method="inverted_cdf")
    return round(float(usual), 4), round(float(errors.max()), 4), list(worst.values())
