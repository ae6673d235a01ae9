"""Which columns hold dates, and in which spelling."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from ..errors import InputError

_LOOKS_LIKE = re.compile(
    r"(?:[A-Za-z]{3,9},? )?"
    r"(?:\d{1,4}([-/.])\d{1,2}\1\d{2,4}|\d{4}([-/.])\d{1,2}\2\d"
    r"|\d{1,2}[- ][A-Za-z]{3,9}\.?[- ]\d{2,4}|[A-Za-z]{3,9}\.? \d{1,2},? \d{4})"
    r"(?:[ T]\d{1,2}:.*)?"
)
_DAYS = [
    "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%d-%b-%Y",
    "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y", "%A, %B %d, %Y", "%a, %d %b %Y",
]  # fmt: skip
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_SPELLINGS = ["ISO8601", *(day + time for day, time in product(_DAYS, _TIMES))]
_EPOCH, _DAY = np.datetime64(0, "us"), np.timedelta64(1, "D")
_MOSTLY = 0.9
_TRIED_FIRST = 5  # cells; most spellings are ruled out by these


def look_like_dates(cells: Sequence[str]) -> bool:
    return sum(bool(_LOOKS_LIKE.fullmatch(cell)) for cell in cells) > _MOSTLY * len(cells)


def to_days(name: str, cells: Sequence[str], spelling: str | None) -> list[float]:
    """Reads dates as days since 1970. Without `spelling`, exactly one reading must fit all."""
    readings = {}  # spellings that give the same days are one reading
    for candidate in [spelling] if spelling else _SPELLINGS:
        if _read(cells[:_TRIED_FIRST], candidate) and (days := _read(cells, candidate)):
            readings[tuple(days)] = candidate
    if len(readings) == 1:
        return list(next(iter(readings)))
    if readings:
        problem = f"could be read as {' or as '.join(readings.values())}"
    elif spelling:
        problem = f"do not all fit {spelling}"
    else:
        problem = "fit no one spelling with a four-digit year"
    raise InputError(
        f"the dates in column {name!r} {problem}. Correct them, or give the column a date_format "
        'in the card, such as "%d/%m/%Y".'
    )


def _read(cells: Sequence[str], spelling: str) -> list[float]:
    """Returns each cell's day, or nothing if a cell does not fit the spelling."""
    import pandas as pd

    try:
        moments = pd.to_datetime(list(cells), format=spelling, utc=True)
    except (ValueError, re.error):
        return []
    # Nanoseconds would reach only from 1677 to 2262.
    return list((moments.as_unit("us").tz_convert(None).to_numpy() - _EPOCH) / _DAY)
