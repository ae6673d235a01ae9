"""A clinical paper's "Table 1", of real rows beside synthetic ones. It is for the owner alone."""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..measures.coding import Values
from ..model.table import ColumnSchema, Table

_NOTABLE = 0.1  # a standardised difference, as papers take it
_COMMONEST, _FURTHEST = 15, 10  # categories


class Statistic(NamedTuple):
    name: str
    real: str
    synthetic: str
    difference: float | None = None  # standardised, synthetic less real

    @property
    def is_notable(self) -> bool:
        return abs(self.difference or 0) > _NOTABLE


class Counted(NamedTuple):
    name: str
    real: int
    synthetic: int


def statistics_of(name: str, real: Table, synthetic: Table) -> list[Statistic]:
    """Returns one column's lines. Percentages are of all rows, those with a missing value too."""
    column, both = real.schema["columns"][name], (real.column(name), synthetic.column(name))
    is_categorical = column["kind"] == "categorical"
    counts = list(category_counts(column, *both)) if is_categorical else []
    if column.get("missing"):
        counts.append(missing_counts(*both))
    shares = [_share(each, len(real), len(synthetic)) for each in counts]
    return shares if is_categorical else [*_of_numbers(column, *both), *shares]


def category_counts(column: ColumnSchema, *both: Values) -> Iterator[Counted]:
    """Counts the commonest categories and those that are furthest off, and then all the rest."""
    names = column["categories"]
    counts = [np.bincount(v[~np.isnan(v)].astype(int), minlength=len(names)) for v in both]
    real, synthetic = (each / len(values) for each, values in zip(counts, both, strict=True))
    off = abs(np.array(list(map(_between_shares, real, synthetic))))
    is_shown = np.zeros(len(names), bool)
    is_shown[np.argsort(-np.maximum(real, synthetic), kind="stable")[:_COMMONEST]] = True
    is_shown[[code for code in np.argsort(-off)[:_FURTHEST] if off[code] > _NOTABLE]] = True
    is_shown |= np.count_nonzero(~is_shown) == 1  # "1 more" would save no line

    def counted(name: str, codes: NDArray[np.intp] | np.intp) -> Counted:
        return Counted(name, *(int(each[codes].sum()) for each in counts))

    yield from (counted(str(names[code]), code) for code in np.flatnonzero(is_shown))
    if len(rest := np.flatnonzero(~is_shown)):
        yield counted(f"({len(rest):,} more)", rest)


def missing_counts(*both: Values) -> Counted:
    return Counted("(missing)", *(int(np.isnan(values).sum()) for values in both))


def value_text(column: ColumnSchema, value: float) -> str:
    return date_or_time_text(column, value) or _number(value)


def date_or_time_text(column: ColumnSchema, value: float) -> str:
    """Is empty for any other number."""
    if column.get("date"):
        low, high = column["bounds"]
        return str(date(1970, 1, 1) + timedelta(float(np.clip(value, low, high))))
    if column.get("time"):
        minutes, seconds = divmod(round(abs(value)), 60)
        return f"{'-' * (round(value) < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return ""


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.4g}"


def _share(counted: Counted, real_rows: int, synthetic_rows: int) -> Statistic:
    real, synthetic = counted.real / real_rows, counted.synthetic / synthetic_rows
    return Statistic(
        counted.name,
        f"{counted.real:,} ({real:.1%})",
        f"{counted.synthetic:,} ({synthetic:.1%})",
        _between_shares(real, synthetic),
    )


def _between_shares(real: float, synthetic: float) -> float:
    return _standardised(synthetic - real, real * (1 - real), synthetic * (1 - synthetic))


def _of_numbers(column: ColumnSchema, *both: Values) -> list[Statistic]:
    real, synthetic = (values[~np.isnan(values)] for values in both)

    def mean(values: Values) -> str:
        if not len(values):
            return "–"
        sd = math.sqrt(_variance(values))
        sd_text = f"{_number(sd)} days" if column.get("date") else value_text(column, sd)
        return f"{value_text(column, values.mean())} ({sd_text})"

    def quartiles(values: Values) -> str:
        if not len(values):
            return "–"
        texts = (value_text(column, x) for x in np.quantile(values, [0.5, 0.25, 0.75]))
        return "{} [{}, {}]".format(*texts)

    difference = None
    if len(real) and len(synthetic):
        change = synthetic.mean() - real.mean()
        difference = _standardised(change, _variance(real), _variance(synthetic))
    return [
        Statistic("mean (SD)", mean(real), mean(synthetic), difference),
        Statistic("median [Q1, Q3]", quartiles(real), quartiles(synthetic)),
    ]


def _variance(values: Values) -> float:
    return float(values.var(ddof=1)) if np.ptp(values) else 0


def _standardised(change: float, *variances: float) -> float:
    """Divides by the root of the mean variance. Two different constants are infinitely apart."""
    if pooled := math.sqrt(sum(variances) / 2):
        return float(change / pooled)
    return 0 if math.isclose(change, 0, abs_tol=1e-9) else math.copysign(math.inf, change)
