"""Truths about signal that several claims' calibration cases share."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

from ...model.case import Case
from ...model.plan import Point
from .draws import Truth, draw_signals

Truths = Mapping[str, tuple[bool, Truth]]  # by name: whether the claim holds, and the signal

CLOSE_SCALE, CLEAR_SCALE = 0.1, 0.05


def signal_cases(*, close: Truths, clear: Truths, share: float = 0.5, **keys: Any) -> list[Case]:
    return [
        Case(name, draw_signals(truth, scale, share=share), holds=holds, clear=is_clear, **keys)
        for is_clear, scale, truths in [(False, CLOSE_SCALE, close), (True, CLEAR_SCALE, clear)]
        for name, (holds, truth) in truths.items()
    ]


def viability_cases(share: float = 0.5) -> list[Case]:
    """Lists the cases for a claim that signal reaches 0.5 at one point."""
    return signal_cases(
        close={"just under": (False, flat(0.499)), "just over": (True, flat(0.501))},
        clear={"at 0.3": (False, flat(0.3)), "at 0.8": (True, flat(0.8))},
        share=share,
    )


def flat(signal: float) -> Truth:
    return lambda _: signal


def crossing(rows: Callable[[Point], float]) -> Truth:
    """Returns a signal that rises through 0.5 at that number of rows."""
    return lambda point: 0.5 + 0.45 * math.tanh(2 * math.log(point.rows / rows(point)))
