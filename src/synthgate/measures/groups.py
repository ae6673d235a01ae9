"""Rates and means within groups, as an analyst would tabulate them.

A *group* is the rows with one category, with a missing value, or in one quarter of a number's real
values. A *rate* is the share of a large group's rows that are also in a group of another column,
which is the *outcome*. A rare outcome is a group that is not large, but has enough rows to judge.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from ..model.table import ColumnSchema, Table
from .coding import ROUNDING, Values
from .numbers import MOST
from .rates import ENOUGH_ROWS, cohens_h, enough_rows

Matrix = NDArray[np.float32]
Floats = NDArray[np.floating]
Rows = NDArray[np.intp]

_LARGE_SHARE = 0.05
LARGE_GROUP = (
    f"at least {_LARGE_SHARE:.0%} of the audits' training rows, and at least {ENOUGH_ROWS} of "
    "them, that share a category or a quarter of a number's values"
)
_MOST_OF_THEM = 0.9
_LISTED = 3


class GroupScore(TypedDict):
    rate_error: float  # the Cohen's h that nine in ten stay within, for each kind of outcome
    group_mean_error: float  # the same for means, in the real column's standard deviations
    worst_rate_error: float  # as a plain difference
    worst_rates: list[list[str]]  # pairs of columns: the first gives the groups
    worst_means: list[list[str]]


class _Errors(NamedTuple):
    usual: float  # which nine in ten stay within
    worst_pairs: list[list[str]]


@dataclass(frozen=True)
class Groups:
    """One column's large groups. Each table has a 1 where a row, down, is in a group, across."""

    names: list[str]  # they quote categories and quartiles, so only the owner may see them
    real: Matrix
    synthetic: Matrix
    rare: list[tuple[Rows, Rows]]  # the real and the synthetic rows of each rare outcome
    rare_names: list[str]


def groups_of(column: ColumnSchema, real: Values, synthetic: Values) -> Groups:
    if column["kind"] == "categorical":
        names, codes = list(map(str, column["categories"])), [real, synthetic]
    else:
        known = real[~np.isnan(real)]
        cuts = _cuts(known) if len(known) else np.zeros(1)
        names = [f"over {low:g}, up to {high:g}" for low, high in pairwise(cuts)]
        names = [f"up to {cuts[0]:g}", *names, f"over {cuts[-1]:g}"]
        slack = np.minimum(ROUNDING * abs(cuts), ROUNDING * 100 * np.ptp(np.append(known, cuts)))
        codes = [
            np.where(np.isnan(v), v, (cuts + slack).searchsorted(v)) for v in (real, synthetic)
        ]
    of_real, of_synthetic = (np.nan_to_num(each, nan=len(names)).astype(int) for each in codes)
    sizes = np.bincount(of_real)
    is_judged, is_common = sizes >= enough_rows(len(real)), sizes >= _LARGE_SHARE * len(real)
    large, rare = np.flatnonzero(is_judged & is_common), np.flatnonzero(is_judged & ~is_common)
    return Groups(
        [[*names, "missing"][code] for code in large],
        (of_real[:, None] == large).astype(np.float32),
        (of_synthetic[:, None] == large).astype(np.float32),
        [(np.flatnonzero(of_real == code), np.flatnonzero(of_synthetic == code)) for code in rare],
        [[*names, "missing"][code] for code in rare],
    )


def _cuts(known: Values) -> Values:
    """Returns the quartiles. A value that over a quarter of the rows have is also cut off below.

    Otherwise the few zeros in a column of ones would be no group.
    """
    distinct, counts = np.unique(known, return_counts=True)
    quartiles = np.quantile(known, [0.25, 0.5, 0.75], method="lower")
    return np.union1d(quartiles, distinct[:-1][counts[1:] > len(known) / 4])


def score_groups(real: Table, synthetic: Table) -> GroupScore:
    columns = real.schema["columns"]
    groups = {n: groups_of(c, real.column(n), synthetic.column(n)) for n, c in columns.items()}
    owners = [name for name in columns for _ in groups[name].names]
    in_real = np.hstack([each.real for each in groups.values()])
    in_synthetic = np.hstack([each.synthetic for each in groups.values()])

    common = _means_within(in_real, in_real), _means_within(in_synthetic, in_synthetic)
    outcomes = [rows for each in groups.values() for rows in each.rare]
    rare = (
        rates_in_groups(in_real, [rows for rows, _ in outcomes]),
        rates_in_groups(in_synthetic, [rows for _, rows in outcomes]),
    )
    rare_owners = [name for name in columns for _ in groups[name].rare]
    real_rates, synthetic_rates = map(np.hstack, zip(common, rare, strict=True))
    across = [*owners, *rare_owners]
    errors = np.nan_to_num(cohens_h(real_rates, synthetic_rates), nan=math.pi)
    # Judged apart, so that many other rates cannot outvote those that matter most.
    places = range(len(across))
    kinds = [places[: len(owners)], places[len(owners) :]]
    kinds += [places[at : at + 1] for at in places if across[at] == real.schema["target"]]
    rates = max(_errors(errors[:, kind], owners, [across[at] for at in kind]) for kind in kinds)
    differences = np.nan_to_num(abs(real_rates - synthetic_rates), nan=1)
    worst_rate = differences[_differ(owners, across)].max(initial=0)

    numbers = [n for n, c in columns.items() if c["kind"] == "numeric" and _varies(real.column(n))]
    of_real, of_synthetic = (
        table.values[:, [name in numbers for name in columns]] for table in (real, synthetic)
    )
    means = _errors(_mean_errors(in_real, of_real, in_synthetic, of_synthetic), owners, numbers)
    return {
        "rate_error": rates.usual,
        "group_mean_error": means.usual,
        "worst_rate_error": round(float(worst_rate), 4),
        "worst_rates": rates.worst_pairs,
        "worst_means": means.worst_pairs,
    }


def _mean_errors(in_real: Matrix, real: Values, in_synthetic: Matrix, synthetic: Values) -> Floats:
    """Returns each mean's error in standard deviations, or NaN where it is not judged."""
    centre, spread = np.nanmean(real, axis=0), np.nanstd(real, axis=0)
    real_means = _means_within(in_real, (real - centre) / spread)
    synthetic_means = _means_within(in_synthetic, (synthetic - centre) / spread)
    errors = np.nan_to_num(abs(real_means - synthetic_means), nan=MOST).clip(max=MOST)
    # Where a number is mostly missing, a large group can hold few of its values.
    is_thin = in_real.T @ ~np.isnan(real) < enough_rows(len(real))
    return np.where(is_thin, np.nan, errors)


def _varies(values: Values) -> bool:
    return len(np.unique(values[~np.isnan(values)])) > 1


def _means_within(groups: Matrix, values: Floats) -> Floats:
    """Returns the mean of each column of `values`, across, within each group, down."""
    is_missing = np.isnan(values)
    sizes = groups.T @ ~is_missing if is_missing.any() else groups.sum(axis=0)[:, None]
    with np.errstate(invalid="ignore", divide="ignore"):
        means: Floats = groups.T @ np.nan_to_num(values) / sizes
    return means


def rates_in_groups(groups: Matrix, outcomes: list[Rows]) -> Floats:
    """Returns the rate of each outcome, across, within each group, down."""
    counts = np.zeros((groups.shape[1], len(outcomes)))
    for place, rows in enumerate(outcomes):
        counts[:, place] = groups[rows].sum(axis=0)
    with np.errstate(invalid="ignore"):
        rates: Floats = counts / groups.sum(axis=0)[:, None]
    return rates


def _differ(down: list[str], across: list[str]) -> NDArray[np.bool_]:
    differ: NDArray[np.bool_] = np.array(down, object)[:, None] != np.array(across, object)
    return differ


def _errors(errors: Floats, down: list[str], across: list[str]) -> _Errors:
    """Sums up the errors that are between two columns, and are not NaN."""
    is_judged = _differ(down, across) & ~np.isnan(errors)
    if not is_judged.any():
        return _Errors(0, [])
    usual = np.quantile(errors[is_judged], _MOST_OF_THEM, method="inverted_cdf")
    is_worst = is_judged & (errors >= usual)
    worst: dict[frozenset[str], list[str]] = {}
    for row, column in np.argwhere(is_worst)[np.argsort(-errors[is_worst], kind="stable")]:
        worst.setdefault(frozenset([down[row], across[column]]), [down[row], across[column]])
        if len(worst) == _LISTED:
            break
    return _Errors(round(float(usual), 4), list(worst.values()))
