"""The ε that traced mechanisms add up to. It shares no code with any audited library.

Each mechanism's privacy loss is a random variable. Their sum is found by FFT, and
δ(ε) = E[max(0, 1 - exp(ε - loss))].
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ..model.trace import Loss, Mechanism

BEYOND = 1000  # any larger ε is given as this
_GRID = 2**15
_POINTS = 2001
_OFFSETS = (0.5, 0.8, 0.98)
_FEWEST_STEPS = 8  # a row that was in every one of fewer steps was probably not sampled
_RATE_LEVEL = 0.015  # the chance that a sampling rate is taken too high; a finding has three


@dataclass(frozen=True)
class _Part:
    losses: NDArray[np.float64]
    chances: NDArray[np.float64]
    count: int


def epsilon_of(mechanisms: Sequence[Mechanism], delta: float) -> float:
    """Returns the ε of all the mechanisms together, for the neighbouring table that loses most."""
    neighbours = len(mechanisms[0].losses) if mechanisms else 0
    totals = (_of_neighbour(mechanisms, index, delta) for index in range(neighbours))
    return min(max(totals, default=0), BEYOND)


def _of_neighbour(mechanisms: Sequence[Mechanism], index: int, delta: float) -> float:
    """Adds up the ε of what saw all rows, and the lower one of what saw one sample of them."""
    total = 0.0
    for rate in {each.rate for each in mechanisms} - {0}:
        listed = tuple((each.kind, each.losses[index]) for each in mechanisms if each.rate == rate)
        offsets = _OFFSETS if any(kind == "selection" for kind, _ in listed) else _OFFSETS[:1]
        epsilon = max(_composed(listed, delta / rate, offset) for offset in offsets)
        total += math.log1p(rate * math.expm1(epsilon)) if epsilon < 700 else epsilon
    return total


@lru_cache(maxsize=1024)
def _composed(listed: tuple[tuple[str, Loss], ...], delta: float, offset: float) -> float:
    losses = [(kind, loss) for kind, loss in listed if loss.count and loss.size]
    at_most = sum(math.inf if k == "gaussian" else loss.size * loss.count for k, loss in losses)
    if not (delta and losses) or max(loss.size for _, loss in losses) > math.sqrt(2 * BEYOND):
        return at_most
    parts = [_distribution(kind, loss, offset) for kind, loss in losses]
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


def _distribution(kind: str, loss: Loss, offset: float) -> _Part:
    size = loss.size
    if kind == "selection":
        # Its loss is one of two values that lie `size` apart. Where they lie depends on the odds.
        high = offset * size
        chance = (math.exp(size) - math.exp(high)) / math.expm1(size)
        return _Part(np.array([high, high - size]), np.array([chance, 1 - chance]), loss.count)
    if kind == "laplace":
        outputs = np.linspace(0, size, _POINTS)
        beyond = np.exp(-(outputs[1:] + outputs[:-1]) / 2) / 2
        return _Part(size - 2 * outputs, -np.diff([1, *beyond, 0]), loss.count)
    rate, steps = _sampling(loss)
    outputs = np.linspace(-8, size + 8, _POINTS)
    chances = (1 - rate) * np.exp(-(outputs**2) / 2) + rate * np.exp(-((outputs - size) ** 2) / 2)
    ratios = size * outputs - size**2 / 2
    if rate < 1:
        ratios = np.logaddexp(math.log1p(-rate), math.log(rate) + ratios)
    return _Part(ratios, chances / chances.sum(), steps)


def _sampling(loss: Loss) -> tuple[float, int]:
    """Returns the lowest Poisson sampling rate that fits the row's use, and the steps."""
    from scipy.special import betaincinv

    if loss.rate is not None:
        return max(loss.rate, 1e-12), loss.steps
    if loss.steps <= loss.count < _FEWEST_STEPS or not loss.steps:
        return 1, loss.count
    counts = [(loss.count, loss.steps)]
    if loss.sampled and loss.sampled[0]:
        counts.append(loss.sampled)
    rates = (betaincinv(used, chances - used + 1, _RATE_LEVEL) for used, chances in counts)
    return float(max(rates)), loss.steps
