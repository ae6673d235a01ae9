"""The value of one cell: a number, a date or a time.

Each function sees one cell and keys of the card, and nothing else. So one person can change the
values of their own cells, and of no others.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import product

# In lower case. Among categories the later ones may be real: NA is Namibia, and None a symptom.
ALWAYS_MISSING = {"", "n/a", "#n/a", "nan", "null", "<na>", "\\n"}
USUALLY_MISSING = ALWAYS_MISSING | {"na", "?", "."}
MISSING_WORDS = USUALLY_MISSING | {"none", "-"}

UNIT_SIGN = re.compile(r"(?:^|(?<=^[-+−]))[$€£¥]\s?|\s?[$€£¥%]$")
_LEDGER_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_SPACES = " '\u00a0\u202f"
_GROUPING = {".": f",{_SPACES}", ",": f".{_SPACES}"}  # by decimal mark
_NUMBER = {
    # A leading zero marks a code, such as 00123, and not a number.
    mark: re.compile(
        rf"[-+−]?(?:(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{grouping}][0-9]{{3}})+)"
        rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for mark, grouping in _GROUPING.items()
}
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,99}+)(?:\.[0-9]++)?+")
_TO_PYTHON = {mark: str.maketrans(mark + "−", ".-", g) for mark, g in _GROUPING.items()}

CLOCK = re.compile(
    r"(?P<sign>-?)(?P<hours>[0-9]{1,6}):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:\.[0-9]+)?))?(?P<half> ?[AaPp][Mm])?"
)

# Of two formats that fit a cell, the earlier is used where the card names none.
_DAYS = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",
    "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y",
    "%A, %B %d, %Y", "%a, %d %b %Y", "%b %Y", "%B %Y",
]  # fmt: skip
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]
_DATE_FORMATS = [*(day + time for day, time in product(_DAYS, _TIMES)), "%Y-%m", "%Y"]
_ONES = str.maketrans("0123456789", "1" * 10)
_LONGEST_DATE = 50  # characters
_EPOCH, _DAY = datetime(1970, 1, 1, tzinfo=UTC), timedelta(days=1)


def to_number(cell: str, marks: str) -> float | None:
    """Returns the cell's number, NaN if it is missing, or None if it is no finite number.

    `marks` has the decimal marks to try, in order. With ",." a lone mark is a decimal one, and
    with ".," the comma in 1,234 separates thousands.
    """
    if "." in marks and _PLAIN.fullmatch(cell):  # as below, but three times as fast
        return float(cell)
    if cell.lower() in MISSING_WORDS:
        return math.nan
    if not (cell[0].isdigit() and cell[-1].isdigit()):
        if negative := _LEDGER_NEGATIVE.fullmatch(cell):
            cell = "-" + (negative[1] or negative[2])
        cell = UNIT_SIGN.sub("", cell, count=1)
    for mark in ".," if marks == ",." and "," not in cell else marks:
        if _NUMBER[mark].fullmatch(cell):
            number = float(cell.translate(_TO_PYTHON[mark]))
            return number if math.isfinite(number) else None
    return None


def to_seconds(cell: str) -> float | None:
    """Reads a time of day or a duration. 9:05 is hours and minutes."""
    if not (found := CLOCK.fullmatch(cell)):
        return None
    hours = int(found["hours"])
    if found["half"]:
        hours = hours % 12 + (12 if "p" in found["half"].lower() else 0)
    seconds = 3600 * hours + 60 * int(found["minutes"]) + float(found["seconds"] or 0)
    return -seconds if found["sign"] else seconds


def to_days(cell: str, date_format: str | None) -> float | None:
    """Returns days since 1970 in UTC. ISO 8601 is read whatever the card's `date_format` is."""
    for _, days in readings(cell, [date_format] if date_format else []):
        return days
    if (iso := iso_days(cell)) is not None or date_format:
        return iso
    return next((days for _, days in readings(cell, usual_formats(cell))), None)


def iso_days(cell: str) -> float | None:
    try:
        return _days(datetime.fromisoformat(re.sub(r" ?UTC$", "Z", cell)))
    except ValueError:
        return None


def readings(cell: str, formats: Sequence[str]) -> Iterator[tuple[str, float]]:
    """Yields each of the formats that fits the cell, with the day that it gives."""
    for date_format in formats:
        try:
            yield date_format, _days(datetime.strptime(cell, date_format))
        except (ValueError, re.error):
            continue


def usual_formats(cell: str) -> list[str]:
    """Lists the usual date formats that have the cell's shape."""
    return _formats_of_shape(cell.translate(_ONES)) if len(cell) <= _LONGEST_DATE else []


@lru_cache(maxsize=4096)
def _formats_of_shape(shape: str) -> list[str]:
    return [fitting for fitting, _ in readings(shape, _DATE_FORMATS if "1111" in shape else [])]


def _days(moment: datetime) -> float:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) / _DAY
