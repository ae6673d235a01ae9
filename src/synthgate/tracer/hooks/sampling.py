"""What the hooks of all libraries do alike with uniform draws, and with draws that pick rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arrays import Array
from ..draws import Draw, keyed_generator
from ..runs import Run

SMALL_SEED = 2**20
LEAST_SEED = 2**16  # a single whole number above this is taken to seed another generator
_EDGE = 1e-6


def drew_uniform(run: Run, draw: Draw, drawn: Array, low: Any = 0, high: Any = 1) -> Array:
    """Returns the numbers to go on with.

    Extreme draws go to the ends of the range or its middle, where an inverse CDF has its tails.
    """
    run.draws.end(draw, drawn.shape)
    if run.is_extreme(draw):
        rng = keyed_generator(draw.key)
        edges = np.array([_EDGE, 0.5 - _EDGE, 0.5 + _EDGE, 1 - _EDGE])
        extreme = low + np.subtract(high, low) * edges[rng.integers(4, size=drawn.shape)]
        drawn = np.where(rng.random(drawn.shape) < 0.5, extreme, drawn).astype(drawn.dtype)
    if drawn.ndim <= 1 and np.array_equal(low, 0) and np.array_equal(high, 1):
        run.latest_uniform = draw.sampler, np.array(drawn)
    return drawn


def drew_gaps(run: Run, draw: Draw, rate: float, gaps: Array) -> Array:
    """Takes geometric draws, which may be the gaps between the rows of a Poisson sample.

    If there are enough for that, it gives the gaps of a sample that it has noted in their place.
    Those have the same distribution. What one call leaves of them is for the next.
    """
    if gaps.ndim != 1 or 2 * gaps.size < rate * run.rows or not 0 < rate < 1:
        return gaps
    if (waiting := run.gaps.pop((draw.sampler, rate), None)) is None:
        is_taken = run.drew_sample(draw.sampler, rate, _coins(run, draw, rate))
        waiting = np.diff([-1, *np.flatnonzero(is_taken), run.rows - 1 + int(gaps[0])])
    if len(waiting) > len(gaps):
        run.gaps[draw.sampler, rate] = waiting[len(gaps) :]
    return np.concatenate([waiting, gaps[len(waiting) :]])[: len(gaps)].astype(gaps.dtype)


def draw_batch_size(run: Run, draw: Draw, rate: float) -> int:
    """A binomial number of rows, picked without replacement, is a Poisson sample too."""
    is_taken = run.drew_sample(draw.sampler, rate, _coins(run, draw, rate))
    run.batch = is_taken, int(is_taken.sum())
    return run.batch[1]


def batch_first(run: Run, population: int, size: int | None = None) -> Array | None:
    """Orders the rows so that the batch whose size was just drawn comes first, if there is one."""
    batch, run.batch = run.batch, None
    if batch is None or population != run.rows or size not in (None, batch[1]):
        return None
    return np.argsort(~batch[0], kind="stable")[:size]


def _coins(run: Run, draw: Draw, rate: float) -> Array:
    return keyed_generator(draw.key + 1).random(run.rows) < rate
