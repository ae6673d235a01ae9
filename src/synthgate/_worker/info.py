"""What is kept of the dict that an adapter returns beside its table."""

from __future__ import annotations

import math
from decimal import Decimal
from numbers import Real
from typing import Any

from .redaction import Redactor

INFO_REVISION = 2
ASSUMED_IF_ABSENT = ("preprocessing_epsilon", "delta_spent", "steps")
_ACCOUNTING_KEYS = ("epsilon_spent", *ASSUMED_IF_ABSENT)
_KNOWN_KEYS = (*_ACCOUNTING_KEYS, "noise_multiplier", "workarounds")
_MAX_OTHERS = 40


def reportable(info: dict[Any, Any], redactor: Redactor) -> dict[str, Any]:
    """Single numbers and masked text. Anything larger could carry rows into the report."""
    others = [key for key in info if key not in _KNOWN_KEYS][:_MAX_OTHERS]
    kept: dict[str, Any] = {}
    for key in [*others, *(key for key in _KNOWN_KEYS if key in info)]:
        name, value = key if key in _KNOWN_KEYS else redactor.text(str(key)), _single(info[key])
        if isinstance(value, float) and not math.isfinite(value):
            kept[name] = str(value)
        elif isinstance(value, (int, float)):
            kept[name] = value
        elif isinstance(value, str):
            kept[name] = redactor.text(value)
        elif key == "workarounds" and isinstance(value, list):
            kept[name] = [redactor.text(str(item)) for item in value[:_MAX_OTHERS]]
        elif key in _ACCOUNTING_KEYS:
            kept[name] = "unreadable"
    return kept


def _single(value: Any) -> object:
    """An array or tensor of one element gives that element."""
    if hasattr(value, "item") and math.prod(getattr(value, "shape", (0,))) == 1:
        value = value.item()
    is_other_number = isinstance(value, (Real, Decimal)) and not isinstance(value, int)
    return float(value) if is_other_number else value
