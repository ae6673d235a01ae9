"""A file's errors against the real rows, as counts that one real row moves by at most 1.

Cells and models come from the file and the card alone. So noise on these counts is all that it
takes to publish them.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.table import ColumnSchema, Table
from .classifiers import class_confidence, predicted_numbers, scaled_target
from .coding import ROUNDING, Values, cells_of, sampling_allowance
from .columns import column_grain
from .pairs import pair_grain

Codes = NDArray[np.intp]

_MAX_PAIRS, _MAX_TRAINING_ROWS = 2000, 100_000


class Misplaced(NamedTuple):
    rows: int  # real rows that would have to change their cell, to have the file's shares
    sampling: float  # √n times the share of them that sampling n rows may explain


class Mistakes(NamedTuple):
    """`made / possible` is 1 − AUC for classes, and 1 − R² for a number."""

    made: int
    possible: int


class _Coded(NamedTuple):
    real: Codes
    file: Codes
    size: int

    def by(self, other: _Coded) -> _Coded:
        real, file = self.real * other.size + other.real, self.file * other.size + other.file
        return _Coded(real, file, self.size * other.size)


def worst_column(real: Table, file: Table) -> Misplaced:
    return _worst(_coded_columns(real, file, *column_grain(len(file))))


def worst_pair(real: Table, file: Table) -> Misplaced:
    pairs = list(combinations(_coded_columns(real, file, *pair_grain(len(file))), 2))
    some = random.Random(0).sample(pairs, min(len(pairs), _MAX_PAIRS))
    return _worst(first.by(second) for first, second in some)


def model_mistakes(real: Table, file: Table) -> Mistakes:
    """Trains the audits' model on the file, and counts its mistakes on the real rows."""
    train = file.take(np.random.default_rng(0).permutation(len(file))[:_MAX_TRAINING_ROWS])
    if not len(real):
        return Mistakes(0, 0)
    if file.target_kind == "number":
        truth, guess = scaled_target(real).clip(0, 1), predicted_numbers(train, real).clip(0, 1)
        return Mistakes(int(np.square(guess - truth).sum()), int(len(real) * truth.var()))
    # Each row is compared with fewer than n others, from both sides. So 2n brings its part below 1.
    confidence, twice_misordered, compared = class_confidence(train, real), 0, 0
    for label in np.unique(real.classes):
        scores, is_member = confidence[:, label], real.classes == label
        members, others = scores[is_member], np.sort(scores[~is_member])
        beaten = others.searchsorted(members, "left") + others.searchsorted(members, "right")
        twice_misordered += int((2 * len(others) - beaten).sum())
        compared += len(members) * len(others)
    return Mistakes(twice_misordered // (4 * len(real)), compared // (2 * len(real)))


def _worst(tables: Iterable[_Coded]) -> Misplaced:
    rows, sampling = 0, 0.0
    for coded in tables:
        real, file = (np.bincount(codes, minlength=coded.size) for codes in coded[:2])
        # In whole numbers, so that no rounding adds to what one row can do.
        surplus = (real * len(coded.file) - file * len(coded.real)).clip(0).sum()
        rows = max(rows, int(surplus) // len(coded.file))
        sampling = max(sampling, sampling_allowance(file / len(coded.file)))
    return Misplaced(rows, sampling)


def _coded_columns(real: Table, file: Table, bins: int, labels: int) -> list[_Coded]:
    coded = []
    for name, column in file.schema["columns"].items():
        of_real, of_file = real.column(name), file.column(name)
        if column["kind"] == "categorical":  # the table that comes first chooses the cells
            cells = cells_of(column, of_file, of_real, bins=bins, labels=labels, tails=False)
            coded.append(_Coded(cells.synthetic, cells.real, len(cells.parts)))
        else:
            cuts = _cuts(column, of_file, bins)
            coded.append(_Coded(_binned(of_real, cuts), _binned(of_file, cuts), len(cuts) + 2))
    return coded


def _cuts(column: ColumnSchema, of_file: Values, bins: int) -> Values:
    """Cuts at the card's edges. With none, it cuts the file's values into equal shares."""
    if "edges" in column:
        inner = np.array(column["edges"][1:-1], dtype=float)
        return inner[:: max(math.ceil(len(inner) / bins), 1)]
    known = of_file[~np.isnan(of_file)]
    if not len(known):
        return known
    distinct = np.unique(known)
    between = (distinct[:-1] + distinct[1:]) / 2
    quantiles = np.quantile(known, np.arange(1, bins) / bins, method="lower")
    above = np.unique(distinct.searchsorted(quantiles))
    slack = ROUNDING * abs(distinct).max() or ROUNDING**2
    # Real values beyond the file's range get cells too, or a constant column would look perfect.
    inside = between[above[above < len(between)]]
    return np.array([distinct[0] - slack, *inside, distinct[-1] + slack])


def _binned(values: Values, cuts: Values) -> Codes:
    return np.where(np.isnan(values), len(cuts) + 1, cuts.searchsorted(values, "right"))
