"""The ε that traced losses add up to. It shares no code with any audited library.

Each measurement's privacy loss is a random variable. Their sum is found by FFT (Koskela, Jälkö and
Honkela, 2020), and δ(ε) = E[max(0, 1 - exp(ε - loss))].
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..model.trace import Loss

BEYOND = 1000  # any larger ε is given as this
_GRID = 2**16
_POINTS = 4001
_OFFSETS = (0.5, 0.65, 0.8, 0.9, 0.95, 0.98, 0.998)  # of a selection's losses; the worst counts


@dataclass(frozen=True)
class _Part:
    losses: NDArray[np.float64]
    chances: NDArray[np.float64]
    count: int


def epsilon_of(losses: Sequence[Loss], delta: float, stretch: float = 1) -> float:
    """Returns the ε of the losses of one pair of tables, with each size times `stretch`.

    It adds up the ε of what saw all rows, and the lower one of what saw one sample of them
    (Balle, Barthe and Gaboardi, 2018).
    """
    total = 0.0
    for rate in {each.shared_rate for each in losses} - {0}:
        listed = tuple(
            each.changed(size=each.size * stretch) for each in losses if each.shared_rate == rate
        )
        offsets = _OFFSETS if any(each.kind == "selection" for each in listed) else _OFFSETS[:1]
        epsilon = max(_composed(listed, delta / rate, offset) for offset in offsets)
        total += math.log1p(rate * math.expm1(epsilon)) if epsilon < 700 else epsilon
    return min(total, BEYOND)


@lru_cache(maxsize=1024)
def _composed(listed: tuple[Loss, ...], delta: float, offset: float) -> float:
    losses = [each for each in listed if each.count and each.size and each.rate]
    at_most = sum(map(_pure_epsilon, losses))
    if not (delta and losses) or max(each.size for each in losses) > math.sqrt(2 * BEYOND):
        return at_most
    parts = [_distribution(each, offset) for each in losses]
    means = [part.chances @ part.losses for part in parts]
    spread = math.sqrt(sum(part.count * part.chances @ part.losses**2 for part in parts))
    reach = sum(mean * part.count for mean, part in zip(means, parts, strict=True)) + 12 * spread
    step = (reach + 2 * max(abs(part.losses).max() for part in parts)) / (_GRID // 2)
    spectrum = np.prod([np.fft.rfft(_on_grid(part, step)) ** part.count for part in parts], axis=0)
    chances = np.fft.irfft(spectrum)[: _GRID // 2].clip(0)
    grid = step * np.arange(_GRID // 2)
    low, high = 0.0, float(grid[-1])
    for _ in range(24):
        middle = (low + high) / 2
        exceeds = chances @ -np.expm1(np.minimum(middle - grid, 0)) > delta
        if exceeds:
            low = middle
        else:
            high = middle
    return min(low, at_most)


def _on_grid(part: _Part, step: float) -> NDArray[np.float64]:
    """Returns the chance at each grid point. A loss is split between two, which keeps the mean."""
    below, share = np.divmod(part.losses / step, 1)
    points = np.concatenate([below, below + 1]).astype(int) % _GRID
    weights = np.concatenate([part.chances * (1 - share), part.chances * share])
    return np.bincount(points, weights, _GRID).astype(float)


def _pure_epsilon(loss: Loss) -> float:
    if loss.kind == "gaussian" or loss.size > BEYOND / 2:
        return math.inf
    one = math.log1p(loss.rate * math.expm1(loss.size))
    return loss.count * one * (2 if loss.is_opposed else 1)


def _distribution(loss: Loss, offset: float) -> _Part:
    size = loss.size
    if loss.kind == "selection":
        # Its loss is one of two values that lie `size` apart (Durfee and Rogers, 2019). Where they
        # lie depends on the odds.
        high = offset * size
        chance = (math.exp(size) - math.exp(high)) / math.expm1(size)
        return _Part(np.array([high, high - size]), np.array([chance, 1 - chance]), loss.count)
    if loss.kind == "laplace":  # beyond the two ends the loss is constant, so each is one point
        outputs = np.linspace(-size, size, _POINTS)
        widths = np.full(_POINTS, outputs[1] - outputs[0])
        widths[[0, -1]] = 1 + widths[0] / 2
        log_densities = [-np.abs(outputs - centre) for centre in (size, 0, -size)]
    else:
        outputs, widths = np.linspace(-size - 9, size + 9, _POINTS), np.ones(_POINTS)
        log_densities = [-np.square(outputs - centre) / 2 for centre in (size, 0, -size)]
    moved, unmoved, opposed = log_densities
    with np.errstate(divide="ignore"):
        taken, left_out = np.log([loss.rate, 1 - loss.rate])
    one = np.logaddexp(taken + moved, left_out + unmoved)
    other = np.logaddexp(taken + opposed, left_out + unmoved) if loss.is_opposed else unmoved
    chances = np.exp(one) * widths
    return _Part(one - other, chances / chances.sum(), loss.count)
