"""Bounds that give away less than the rows' own extremes."""

from __future__ import annotations

import math
from datetime import date, timedelta
from decimal import Decimal

EPOCH = date(1970, 1, 1)


def rounded_out(low: float, high: float) -> list[float]:
    """Widens bounds to the range's leading digit, so that neither is one person's value."""
    step = Decimal(10) ** math.floor(math.log10((high - low) or abs(high) or 1))
    ends = math.floor(Decimal(str(low)) / step) * step, math.ceil(Decimal(str(high)) / step) * step
    return [int(end) if step >= 1 and abs(end) < 2**53 else float(end) for end in ends]


def whole_years(low: float, high: float) -> list[date]:
    first, last = EPOCH + timedelta(math.floor(low)), EPOCH + timedelta(math.ceil(high))
    return [first.replace(month=1, day=1), last.replace(month=12, day=31)]
