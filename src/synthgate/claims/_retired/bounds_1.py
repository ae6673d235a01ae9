"""A lower bound on ε from how well an event tells two neighbouring tables' outputs apart.

Under (ε, δ)-DP, P(event | one) ≤ exp(ε) P(event | other) + δ for every event. Clopper–Pearson
bounds on the two probabilities therefore give a bound on ε.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

_CHOOSING_LEVEL = 0.3  # mild, since few runs choose; any value leaves the bound valid


@dataclass(frozen=True)
class Guesser:
    """Guesses that the record is present when a feature is above, or below, a threshold."""

    feature: int
    threshold: float
    above: bool

    def count(self, runs: NDArray[np.float64]) -> int:
        return int(((runs[:, self.feature] > self.threshold) == self.above).sum())


def epsilon_bound(
    hits: ArrayLike, false_alarms: ArrayLike, runs: int, delta: float, level: float
) -> NDArray[np.float64]:
    """Too high with probability at most `level`. Each side has `runs` independent runs."""
    lowest = _lowest_rates(runs, level / 2)
    hit, quiet = lowest[np.asarray(hits)], lowest[runs - np.asarray(false_alarms)]
    ratio = np.maximum((hit - delta) / (1 - quiet), (quiet - delta) / (1 - hit))
    bound: NDArray[np.float64] = np.log(np.maximum(ratio, 1))
    return bound


def best_guesser(absent: NDArray[np.float64], present: NDArray[np.float64]) -> Guesser:
    """From (runs, features) on each side. Of equally good features it takes the first."""
    runs, best, best_score = len(absent), Guesser(0, np.inf, True), -np.inf
    for feature in range(absent.shape[1]):
        values = np.unique([absent[:, feature], present[:, feature]])
        if len(values) < 2:
            continue
        cuts = (values[1:] + values[:-1]) / 2
        over = [runs - np.sort(side[:, feature]).searchsorted(cuts) for side in (present, absent)]
        for above, (hits, alarms) in [(True, over), (False, [runs - count for count in over])]:
            scores = epsilon_bound(hits, alarms, runs, 0, _CHOOSING_LEVEL)
            scores += (hits - alarms) / (100 * runs)  # parts those whose bound is zero
            if scores.max() > best_score:
                best_score = scores.max()
                best = Guesser(feature, float(cuts[scores.argmax()]), above)
    return best


@cache
def _lowest_rates(runs: int, level: float) -> NDArray[np.float64]:
    """For each count from 0 to `runs`, the Clopper–Pearson lower bound."""
    from scipy.special import betaincinv

    counts = np.arange(1, runs + 1)
    return np.append(0, betaincinv(counts, runs - counts + 1, level))
