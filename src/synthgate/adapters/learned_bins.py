"""Learns a numeric column's bins within its public bounds, from noisy counts alone.

The bounds are cut into *atoms*: a public grid that is fine everywhere, and finer near zero. Each
round counts the rows in cells of atoms, and the next round splits the cells that stood out of the
noise. So the cells close in on spikes, while a thin tail is counted again in every round.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .budget import Budget, Counts, without_negatives

Column = Mapping[str, Any]
Places = NDArray[np.intp]

_EVEN_ATOMS, _ATOMS_NEAR_ZERO = 2000, 600
_ROUNDS = 3
_FIRST_CELLS, _MOST_PARTS = 12, 8
_PER_PART = 5  # deviations of the noise, in rows
_CLEAR = 2.5  # deviations, from which a cell is taken to hold rows


def step_of(column: Column) -> float | None:
    step: float | None = column.get("step") or (1 if column.get("integer") else None)
    return step


def multiples_within(column: Column, step: float) -> tuple[int, int]:
    """Returns the first and last multiple of `step` within the bounds, counted in steps."""
    low, high = (round(bound / step, 6) for bound in column["bounds"])
    return math.ceil(low), math.floor(high)


def learn_bins(values: Counts, column: Column, budget: Budget, most_bins: int) -> Column:
    """Spends `budget`, and returns the column with `edges` and with the `shape` within its bins."""
    ends = _atom_ends(column)
    # An atom of no width holds one value, and the next starts just above that.
    starts = np.where(np.diff(ends, prepend=-np.inf) == 0, np.nextafter(ends, np.inf), ends)[:-1]
    known = values[~np.isnan(values)]
    rows = np.bincount(np.digitize(known, starts[1:]), minlength=len(starts))
    prior = _prior(ends)
    alone = np.digitize(_round_values(column), starts[1:])
    first_cells = np.union1d(_cut(prior, _FIRST_CELLS), [*alone, *(alone + 1)])
    first_cells = first_cells[first_cells < len(rows)]
    cells, noisy = _count_in_rounds(rows, len(values) - len(known), first_cells, prior, budget)
    counts = _without_noise(noisy, cells.searchsorted(first_cells), budget.deviation)
    weights = prior * _by_atom((counts + 1e-9) / np.add.reduceat(prior, cells), cells, len(rows))

    # A table of two such columns must still stand out of the noise.
    affordable = round(math.sqrt(counts.sum() / budget.deviation) / 2)
    bins = _cut(weights, min(max(affordable, 2), most_bins))
    shares = weights / _by_atom(np.add.reduceat(weights, bins), bins, len(rows))
    shape = np.append(0, shares.cumsum()), ends
    return {**column, "edges": [*starts[bins], column["bounds"][1]], "shape": shape}


def _round_values(column: Column) -> Counts:
    """Lists the values at which rows often pile up: the bounds, and zero."""
    low, high = column["bounds"]
    return np.unique(np.clip([low, 0, high], low, high)).astype(float)


def _atom_ends(column: Column) -> Counts:
    """Returns the ends of the atoms. Each round value has an atom to itself."""
    low, high = column["bounds"]
    near_zero = max(abs(low), abs(high)) * np.geomspace(1e-9, 1, _ATOMS_NEAR_ZERO)
    grid = np.concatenate([np.linspace(low, high, _EVEN_ATOMS + 1), near_zero, -near_zero])
    grid, alone = grid[(low < grid) & (grid < high)], _round_values(column)
    if (step := step_of(column)) is None:
        return np.sort(np.concatenate([np.setdiff1d(grid, alone), alone, alone]))
    first, last = multiples_within(column, step)
    alone = (alone / step).round().clip(first, last)
    multiples = np.concatenate([(grid / step).round().clip(first, last), alone, alone + 1])
    return (np.unique(multiples) - 0.5) * step  # halfway, where no rounding can move a value over


def _prior(ends: Counts) -> Counts:
    """Guesses each atom's share: half as if values were even, and half as if their digits were."""
    digits = np.arcsinh(1000 * ends / abs(ends).max())
    shares: Counts = (np.diff(ends) / np.ptp(ends) + np.diff(digits) / np.ptp(digits)) / 2
    return shares + 1e-12


def _count_in_rounds(
    rows: Places, gaps: int, cells: Places, prior: Counts, budget: Budget
) -> tuple[Places, Counts]:
    """Returns each final cell's first atom, and its estimated count."""
    each_round = budget.part(1 / _ROUNDS)
    noise = each_round.deviation**2

    def measure(starts: Places) -> Counts:
        return each_round.measure(np.append(np.add.reduceat(rows, starts), gaps))[:-1]

    counts, variances = measure(cells), np.full(len(cells), noise)
    for _ in range(_ROUNDS - 1):
        wanted = (counts / (_PER_PART * each_round.deviation)).clip(1, _MOST_PARTS).astype(int)
        spans = zip(pairwise([*cells, len(rows)]), wanted, strict=True)
        finer = np.concatenate([start + _cut(prior[start:end], n) for (start, end), n in spans])
        noisy, firsts = measure(finer), finer.searchsorted(cells)
        parts = np.diff(firsts, append=len(finer))
        # The parts of a cell and its earlier count correct each other, each by its precision.
        pull = noise / (variances + parts * noise)
        counts = noisy + np.repeat(pull * (counts - np.add.reduceat(noisy, firsts)), parts)
        cells, variances = finer, np.repeat(noise * (1 - pull), parts)
    return cells, counts


def _without_noise(noisy: Counts, firsts: Places, deviation: float) -> Counts:
    """Empties the first round's cells that are far from any clear one.

    A little noise in a distant cell would move the column's mean a long way.
    """
    totals = np.add.reduceat(noisy, firsts)
    is_clear = np.pad(totals > _CLEAR * deviation, 1)
    is_kept = is_clear[1:-1] | ((is_clear[:-2] | is_clear[2:]) & (totals > deviation))
    if totals[is_kept].sum() > totals.sum() / 2 > 0:  # or else the noise hides most of the rows
        totals = totals * is_kept
    parts = zip(np.split(noisy, firsts[1:]), totals.clip(0), strict=True)
    return np.concatenate([without_negatives(part, total) for part, total in parts])


def _cut(weights: Counts, parts: int) -> Places:
    """Returns the first atom of each of about equal parts. A spike counts as one part."""
    for _ in range(4 * parts):
        weights = weights.clip(max=weights.sum() / parts)
    middles = (weights.cumsum() - weights / 2) / weights.sum()
    return np.flatnonzero(np.diff(np.floor(middles * parts).clip(max=parts - 1), prepend=-1))


def _by_atom(values: Counts, starts: Places, atoms: int) -> Counts:
    return np.repeat(values, np.diff(starts, append=atoms))
