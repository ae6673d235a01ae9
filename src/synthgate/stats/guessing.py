"""Learns to guess coin flips from the output. A poor guess costs power, not validity."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
_PRIOR = 0.3  # flips on each side; a small one is quick to believe in a perfect sign
_RIDGE = 2.0
_NEWTON_STEPS = 3


class Stumps:
    """For few flips: averages every rule "this feature is above that cut", by its likelihood."""

    def __init__(self) -> None:
        self._rows: list[list[float]] = []
        self._coins: list[bool] = []
        self.best_feature = "nothing"
        self.belief = 0.0  # that any feature tells

    def chance(self, features: Mapping[str, float]) -> float:
        """Returns the chance of heads, from the flips that it has learnt."""
        from scipy.special import betaln, softmax

        if len(set(self._coins)) < 2:
            return 0.5
        past, coins = np.array(self._rows, dtype=float), np.array(self._coins)
        cuts, owners, widths = _cuts(past)
        if not len(cuts):
            return 0.5
        above = past[:, owners] > cuts
        sides = np.array([above, ~above])
        heads = sides[:, coins].sum(axis=1) + _PRIOR
        tails = sides[:, ~coins].sum(axis=1) + _PRIOR
        fits = (betaln(heads, tails) - betaln(_PRIOR, _PRIOR)).sum(axis=0)
        priors = np.log(widths / len(set(owners)))
        *weights, blind = softmax([*(fits + priors), len(coins) * np.log(0.5)])
        self.best_feature = list(features)[owners[np.argmax(weights)]]
        self.belief = 1 - blind
        is_above = np.array(list(features.values()))[owners] > cuts
        if_above, if_below = heads / (heads + tails)
        return float(np.where(is_above, if_above, if_below) @ weights + blind / 2)

    def learn(self, features: Mapping[str, float], coin: bool) -> None:
        self._rows.append(list(features.values()))
        self._coins.append(coin)


class Logistic:
    """For many flips: a logistic regression, whose confidence allows for its own uncertainty."""

    def __init__(self, width: int) -> None:
        self._rows, self._coins = np.empty((0, width + 1)), np.empty(0)
        self._weights, self._covariance = np.zeros(width + 1), np.eye(width + 1)

    def chances(self, features: Matrix) -> Matrix:
        rows = _with_constant(features)
        variances = ((rows @ self._covariance) * rows).sum(axis=1)
        logits = rows @ self._weights
        # It bets on the extremes, where errors in the weights flatter most.
        return _sigmoid(np.sign(logits) * (abs(logits) - np.sqrt(variances) / 2).clip(0))

    def learn(self, features: Matrix, coins: NDArray[np.bool_]) -> None:
        rows = self._rows = np.vstack([self._rows, _with_constant(features)])
        self._coins = np.append(self._coins, coins)
        for _ in range(_NEWTON_STEPS):
            fitted = _sigmoid(rows @ self._weights)
            curvature = (rows.T * fitted * (1 - fitted)) @ rows + _RIDGE * np.eye(rows.shape[1])
            self._covariance = np.linalg.inv(curvature)
            slope = rows.T @ (self._coins - fitted) - _RIDGE * self._weights
            self._weights += self._covariance @ slope


def _cuts(past: Matrix) -> tuple[Matrix, NDArray[np.intp], Matrix]:
    """Returns the middle of each gap between a feature's values, that feature, and the gap's prior.

    A wide gap is the likelier place for a real divide.
    """
    ordered = np.sort(past, axis=0)
    ranks, owners = np.nonzero(ordered[1:] > ordered[:-1])
    low, high = ordered[ranks, owners], ordered[ranks + 1, owners]
    by_width = (high - low) / np.ptp(past, axis=0)[owners]
    return (low + high) / 2, owners, 0.8 * by_width + 0.2 / np.bincount(owners)[owners]


def _with_constant(features: Matrix) -> Matrix:
    return np.column_stack([features, np.ones(len(features))])


def _sigmoid(logits: Matrix) -> Matrix:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
