"""A lower bound on ε, by betting on coin flips that decided what a fit was trained on.

Under ε-DP, no guess at such a flip is right with a probability above p = 1 / (1 + exp(-ε)), given
the output and any other flips. A bet at those odds is at best fair. So by Ville's inequality the
stake ever grows to 1 / level with probability at most `level`, wherever the game stops.

With δ, each flip may instead be given away, with probability δ. By Markov's inequality, k or more
of n are with probability at most nδ / k. Each multiplies the stake by at most 1 / p, so the bar is
raised by that factor, k - 1 times.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

_GRID = np.arange(1, 201) / 20
_CAUTION = 0.85  # the share of its edge that a bet stakes, so that one loss does not end the game
_FOR_DELTA = 0.25  # the share of the level


def bar(epsilon: ArrayLike, delta: float, level: float, most_flips: int) -> NDArray[np.float64]:
    """Returns the log of the stake that refutes ε."""
    for_delta = _FOR_DELTA * level if delta else 0
    given_away = math.ceil(most_flips * delta / for_delta) - 1 if delta else 0
    raised: NDArray[np.float64] = given_away * np.log1p(np.exp(-np.asarray(epsilon)))
    return raised - math.log(level - for_delta)


class Wealth:
    """One stake for each ε on a grid. `most_flips` is the most that the game may bet on."""

    def __init__(self, epsilon: float, delta: float, level: float, most_flips: int) -> None:
        self._grid = np.union1d(_GRID, [epsilon / 2, epsilon])
        self._claimed, self._half = self._grid.searchsorted([epsilon, epsilon / 2])
        self._fair = 1 / (1 + np.exp(-self._grid.clip(max=30)))[:, None]
        self._bar = bar(self._grid, delta, level, most_flips)
        self._logs = np.zeros(len(self._grid))
        self._peaks = np.zeros(len(self._grid))
        self.flips = self.hits = self.false_alarms = self.heads = 0

    def bet(self, chances: ArrayLike, coins: ArrayLike) -> float:
        """Bets on each flip, and returns the gain at ε / 2.

        `chances` are those of heads, and must be guessed without the coins.
        """
        chances, coins = np.atleast_1d(chances), np.atleast_1d(coins).astype(bool)
        guesses = chances > 0.5
        gains = self._gains(np.maximum(chances, 1 - chances), guesses == coins)
        self._logs += gains
        self._peaks = np.maximum(self._peaks, self._logs)
        self.flips += len(coins)
        self.heads += int(coins.sum())
        self.hits += int((guesses & coins).sum())
        self.false_alarms += int((guesses & ~coins).sum())
        return float(gains[self._half])

    @property
    def bound(self) -> float:
        """The highest ε that is refuted along with every lower one."""
        return self._last_of(self._peaks >= self._bar)

    @property
    def refutes(self) -> bool:
        return bool(self.bound >= self._grid[self._claimed])

    @property
    def is_suspicious(self) -> bool:
        return bool(self._logs[self._claimed] > 0.5)

    def reach(self, flips: int) -> float:
        """Returns the bound that a perfect guesser would have shown with that many flips."""
        return self._last_of(flips * self._gains(np.ones(1), np.ones(1, bool)) >= self._bar)

    def _gains(self, confidence: ArrayLike, right: ArrayLike) -> NDArray[np.float64]:
        staked = self._fair + _CAUTION * np.maximum(np.asarray(confidence) - self._fair, 0)
        payoffs = np.where(right, staked / self._fair, (1 - staked) / (1 - self._fair))
        return np.asarray(np.log(payoffs).sum(axis=1))

    def _last_of(self, refuted: NDArray[np.bool_]) -> float:
        """Returns the last ε before the first that is not refuted, or 0."""
        count = int(np.append(refuted, False).argmin())
        return float(self._grid[count - 1]) if count else 0
