"""Bounds on the mean of independent values between 0 and 1, by betting.

Staking on "the next value is below m" is at best fair if the mean is m or more. By Ville's
inequality the stake then ever grows to 1 / level with probability at most `level`.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

# Shares of the capital that a bet may lose, and the capital that each starts with.
_STAKES = np.array([0.1, 0.4, 0.95])
_WEIGHTS = np.array([0.2, 0.2, 0.6])
_HALVINGS = 20


def is_below(values: Sequence[float], mean: float, level: float) -> bool:
    gains = (mean - np.asarray(values)) / (1 - mean)
    growth = np.log1p(np.outer(_STAKES, gains)).sum(axis=1)
    return bool(np.logaddexp.reduce(growth + np.log(_WEIGHTS)) >= -np.log(level))


def is_above(values: Sequence[float], mean: float, level: float) -> bool:
    return is_below([1 - value for value in values], 1 - mean, level)


def upper_bound(values: Sequence[float], level: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if is_below(values, middle, level):
            high = middle
        else:
            low = middle
    return high


def lower_bound(values: Sequence[float], level: float) -> float:
    return 1 - upper_bound([1 - value for value in values], level)
