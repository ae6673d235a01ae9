"""From noisy marginals to rows. Nothing here reads a real row, so all of it is post-processing.

A *marginal* is the table of counts of a few columns. Every array here has one axis for each of its
columns, in sorted order, so that a smaller marginal broadcasts against a larger one.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import shake_128
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .budget import Counts, without_negatives

Columns = tuple[str, ...]  # sorted
Sizes = Mapping[str, int]  # each column's number of cells
Codes = NDArray[np.intp]
Uniform = Callable[[int], Counts]  # draws so many numbers from 0 up to 1
Margin = tuple[tuple[int, ...], Counts]  # some axes, and what an array must sum to over them

_SWEEPS = 10
_SPREADS = np.geomspace(1e-3, 1e4, 15)  # of the real dependence, over the noise's variance
_FLOOR = 1e-4  # of the expected count, so that marginals which disagree can still be scaled
_TINY = 1e-100


class Measured(NamedTuple):
    columns: Columns
    counts: Counts
    deviation: float  # of the noise


def union(*columns: Iterable[str]) -> Columns:
    return tuple(sorted(set().union(*columns)))


def cells_in(columns: Columns, sizes: Sizes) -> int:
    return math.prod(sizes[name] for name in columns)


def count(coded: Mapping[str, Codes], columns: Columns, sizes: Sizes) -> Counts:
    shape = [sizes[name] for name in columns]
    flat = _flat_cells(coded, columns, sizes)
    return np.bincount(flat, minlength=math.prod(shape)).reshape(shape).astype(float)


def fixed_uniform() -> Uniform:
    """Returns a source that looks random, and gives the same numbers in every fit."""
    streams = (shake_128(b"%d" % call) for call in itertools.count())
    return lambda size: np.frombuffer(next(streams).digest(4 * size), "<u4") / 2**32


class Estimates:
    """Non-negative counts that agree with each other, from all the noisy marginals so far.

    Small marginals are the most precise, so they are settled first, and larger ones are made to
    agree with them. So no table of many cells can inflate a rare category.
    """

    def __init__(self, measured: Sequence[Measured], sizes: Sizes) -> None:
        self._measured, self.sizes = list(measured), sizes
        self._measured_with = {name: [m for m in measured if name in m.columns] for name in sizes}
        self._settled: dict[Columns, Counts] = {}
        self.rows = max(float(self._pooled(()).counts), 1)

    def of(self, columns: Columns) -> Counts:
        """Estimates a marginal that was measured, alone or within a larger one."""
        if columns not in self._settled:
            noisy = self._pooled(columns)
            if len(columns) < 2:
                estimate = without_negatives(noisy.counts, self.rows) + _FLOOR
            else:
                margins = self._margins(columns, itertools.combinations(columns, len(columns) - 1))
                estimate = _denoised(noisy, _scaled(np.ones_like(noisy.counts), margins), margins)
            self._settled[columns] = estimate
        return self._settled[columns]

    def within(self, part: Columns, whole: Columns) -> Counts:
        """Estimates `part`, with an axis for each column of `whole`."""
        return self.of(part).reshape([self.sizes[name] if name in part else 1 for name in whole])

    def draw(self, order: Sequence[str], rows: int, uniform: Uniform) -> dict[str, Codes]:
        """Draws each column given its *parents*: the earlier ones with which it was measured."""
        drawn: dict[str, Codes] = {}
        for child in order:
            links = [
                each.columns
                for each in self._measured_with[child]
                if all(name == child or name in drawn for name in each.columns)
            ]
            parents = tuple(name for name in union(*links) if name != child)
            given = _flat_cells(drawn, parents, self.sizes) if parents else np.zeros(rows, int)
            drawn[child] = _draw(self._conditional(child, links, given), given, uniform)
        return drawn

    def _conditional(self, child: str, links: list[Columns], given: Codes) -> Counts:
        """Returns the child's weights, across, for each cell of its parents, down.

        They are the most even ones that agree with each link, and with the parents as drawn.
        """
        family = union(*links)
        axis, shape = family.index(child), [self.sizes[name] for name in family]
        as_drawn = np.bincount(given, minlength=math.prod(shape) // shape[axis]) + _TINY
        as_drawn = as_drawn.reshape([*shape[:axis], 1, *shape[axis + 1 :]])
        of_parents: Margin = (axis,), as_drawn * (self.rows / as_drawn.sum())
        *of_links, of_child = self._margins(family, [*reversed(links), (child,)])
        # Where they disagree, the first links prevail, and the child's own margin above all.
        joint = _scaled(np.ones(shape) * of_parents[1], [*of_links, of_child, of_parents])
        joint = _scaled(joint, [of_child, of_parents])
        return np.moveaxis(joint, axis, -1).reshape(-1, shape[axis])

    def _margins(self, whole: Columns, parts: Iterable[Columns]) -> list[Margin]:
        return [(_axes_outside(part, whole), self.within(part, whole)) for part in parts]

    def _pooled(self, columns: Columns) -> Measured:
        """Averages every noisy count of these columns, each by its precision."""
        sums, precisions = [], []
        holders = (self._measured_with[name] for name in columns)
        for each in min(holders, key=len, default=self._measured):
            if set(columns) <= set(each.columns):
                sums.append(each.counts.sum(axis=_axes_outside(columns, each.columns)))
                precisions.append(sums[-1].size / each.counts.size / each.deviation**2)
        pooled = np.average(sums, axis=0, weights=precisions)
        return Measured(columns, pooled, sum(precisions) ** -0.5)


def _axes_outside(part: Columns, whole: Columns) -> tuple[int, ...]:
    return tuple(axis for axis, name in enumerate(whole) if name not in part)


def _flat_cells(coded: Mapping[str, Codes], columns: Columns, sizes: Sizes) -> Codes:
    flat = coded[columns[0]]
    for name in columns[1:]:
        flat = flat * sizes[name] + coded[name]
    return flat


def _scaled(counts: Counts, margins: list[Margin]) -> Counts:
    """Scales counts to each margin in turn: iterative proportional fitting."""
    for axes, wanted in margins * _SWEEPS:
        counts = counts * (wanted / np.maximum(counts.sum(axis=axes, keepdims=True), _TINY))
    return counts


def _denoised(noisy: Measured, expected: Counts, margins: list[Margin]) -> Counts:
    """Keeps what the noise does not explain of the counts' departure from `expected`.

    This is empirical Bayes. A cell's real departure is taken to be normal, with a variance in
    proportion to its expected count, by the factor under which the noisy counts are likeliest.
    So a rare cell, which is mostly noise, stays near its expected count.
    """
    departure, relative = noisy.counts - expected, expected / expected.mean() + _TINY
    squares = np.square(departure / noisy.deviation)

    def misfit(spread: float) -> float:
        variances = 1 + spread * relative
        return float((squares / variances + np.log(variances)).sum())

    signal = min(_SPREADS, key=misfit) * relative
    trust = signal / (signal + 1)
    counts = expected + trust * departure
    # Shift each slice until its positive part has the right sum. Clipping and then scaling would
    # leave some noise in every empty cell.
    for axes, wanted in margins * _SWEEPS:
        lacking = wanted - counts.clip(0).sum(axis=axes, keepdims=True)
        slope = (trust * (counts > 0)).sum(axis=axes, keepdims=True)
        counts = counts + trust * lacking / np.maximum(slope, trust.max(axis=axes, keepdims=True))
    denoised: Counts = counts.clip(0) + _FLOOR * expected
    return denoised


def _draw(weights: Counts, given: Codes, uniform: Uniform) -> Codes:
    """Draws, for each of `given`, a cell from that row of `weights`.

    Each cell in turn takes its rows from those that are left, by systematic sampling. So every
    row has the right chances, while sampling adds almost no error to the counts.
    """
    weights = weights + _TINY**2
    chances = weights / weights[:, ::-1].cumsum(axis=1)[:, ::-1]  # if no earlier cell is drawn
    left = np.argsort(given + uniform(len(given)) / 2)
    cells = np.full(len(given), weights.shape[1] - 1)
    for cell, start in enumerate(uniform(weights.shape[1] - 1)):
        passed = np.floor(start + chances[given[left], cell].cumsum())
        is_taken = np.diff(passed, prepend=0) > 0
        cells[left[is_taken]] = cell
        left = left[~is_taken]
    return cells
