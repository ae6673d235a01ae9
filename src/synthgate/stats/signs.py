"""An exact sequential sign test: does a given share of independent values reach a threshold?

That share is a half, the median, unless it says otherwise.

At each look the test rejects when enough values lie on one side. The counts needed come from the
exact binomial paths, so that all looks together stay within the error level. The allowance does
not depend on the replicate limit, so raising the limit after an inconclusive run is valid too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist

import numpy as np

LOOKS = (5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 60, 80, 100, 150, 200, 300, 400, 500)
_POWER = 0.8


def _allowance(count: int) -> float:
    """Returns the share of the level that looks up to `count` may use. Five of five needs 0.625."""
    return 1 - 0.3 * math.sqrt(LOOKS[0] / count)


@cache
def critical_counts(level: float, share: float = 0.5) -> dict[int, int]:
    """Returns, for each look, how many hits show that their chance is above `share`.

    Where no number can, it gives look + 1.
    """
    undecided = np.ones(1)  # by number of successes, the probability of not having rejected yet
    spent = 0.0
    counts = {}
    for look in LOOKS:
        while len(undecided) <= look:
            undecided = np.convolve(undecided, [1 - share, share])
        tails = np.append(undecided[::-1].cumsum()[::-1], 0)
        counts[look] = int(np.argmax(spent + tails <= level * _allowance(look)))
        spent += tails[counts[look]]
        undecided[counts[look] :] = 0
    return counts


@cache
def last_look(count: int) -> int:
    """Returns the largest look that `count` values reach, or 0."""
    return max((look for look in LOOKS if look <= count), default=0)


def lower_bound(values: Sequence[float], level: float, share: float = 0.5) -> float:
    """Returns a lower bound on the value that `share` of runs reach.

    It is too high, at any look, with probability at most `level`.
    """
    look, needed = last_look(len(values)), critical_counts(level, share)
    if not look or needed[look] > look:
        return -math.inf
    return sorted(values[:look])[look - needed[look]]


def upper_bound(values: Sequence[float], level: float, share: float = 0.5) -> float:
    return -lower_bound([-value for value in values], level, 1 - share)


@cache
def first_deciding_look(hits: int, count: int, level: float, share: float = 0.5) -> int | None:
    """Returns the next look that would reject if every further value were a hit."""
    needed = critical_counts(level, share)
    return next((n for n in LOOKS if n > count and hits + n - count >= needed[n]), None)


@cache
def chance_of_deciding(hits: int, count: int, level: float, share: float, limit: int) -> float:
    """Returns the chance that some later look up to `limit` rejects, given the hits so far.

    This is the predictive probability that trials use to stop for futility, with a uniform prior
    on the chance of a hit (Spiegelhalter, Freedman and Blackburn, 1986).
    """
    needed = critical_counts(level, share)
    undecided = np.zeros(max(limit, count) + 1)  # by number of hits
    undecided[hits] = 1
    chance = 0.0
    for seen in range(count, limit):
        rising = undecided * (np.arange(len(undecided)) + 1) / (seen + 2)
        undecided += np.roll(rising, 1) - rising
        if enough := needed.get(seen + 1):
            chance += undecided[enough:].sum()
            undecided[enough:] = 0
    return chance


@cache
def replicates_to_decide(hits: int, count: int, level: float, share: float = 0.5) -> int | None:
    """Returns the look that would probably reject if hits kept their rate; None if none would."""
    rate = hits / count
    for look in LOOKS:
        more = look - count
        if more > 0:
            margin = NormalDist().inv_cdf(_POWER) * math.sqrt(more * rate * (1 - rate))
            if hits + more * rate - margin >= critical_counts(level, share)[look]:
                return look
    return None
