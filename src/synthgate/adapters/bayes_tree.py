"""A tree of columns within each class, from Laplace counts: our reference for a correct library.

It is ε-DP for adding or removing a row, by basic composition of three steps. Each adds noise to
counts, or picks by a score, that one row moves by at most one:

1. count each column within each class;
2. grow a tree, each time picking the pair of columns that those counts explain worst;
3. count each pair of the tree within each class.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .cells import Cells
from .noise import add_laplace, choose

Counts = NDArray[np.float64]

# The share of ε for each step.
_COLUMNS, _CHOOSING, _PAIRS = 0.25, 0.15, 0.6


def synthesize(
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    bins: int = 10,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Fits the tree and draws `rows` rows. With no target, the first column serves as the class."""
    cells, rng = Cells(schema, bins), np.random.default_rng(seed)
    seeded = None if seed is None else rng
    coded = {name: column.to_numpy() for name, column in cells.encode(train).items()}
    features = list(cells.sizes)
    target = features.pop(list(schema["columns"]).index(schema["target"] or train.columns[0]))

    def count(*columns: str) -> Counts:
        shape = [cells.sizes[name] for name in (target, *columns)]
        flat = np.ravel_multi_index([coded[name] for name in (target, *columns)], shape)
        return np.bincount(flat, minlength=int(np.prod(shape))).reshape(shape).astype(float)

    def measure(budget: float, *columns: str) -> Counts:
        return add_laplace(count(*columns), 1 / budget, seeded)

    each_column = _COLUMNS * epsilon / len(cells.sizes)
    classes = measure(each_column).clip(1)
    singles = {name: _shares(measure(each_column, name), classes) for name in features}
    drawn = {target: _draw(classes[None], np.zeros(rows, dtype=int), rng)}
    placed, rest = features[:1], features[1:]
    if features:
        drawn[features[0]] = _draw(singles[features[0]], drawn[target], rng)

    each_choice, each_pair = (share * epsilon / max(len(rest), 1) for share in (_CHOOSING, _PAIRS))
    gains: dict[tuple[str, str], float] = {}
    while rest:
        for child in rest:
            apart = np.einsum("t,tp,tc->tpc", classes, singles[placed[-1]], singles[child])
            error = abs(count(placed[-1], child) - apart).sum()
            gains[placed[-1], child] = error - apart.size / each_pair / 2  # less what noise costs
        pairs = [pair for pair in gains if pair[1] in rest]
        scores = np.array([gains[pair] for pair in pairs])
        parent, child = pairs[choose(scores, 2 / each_choice, seeded)]

        joint = _shares(measure(each_pair, parent, child), classes[:, None] * singles[parent])
        given = drawn[target] * cells.sizes[parent] + drawn[parent]
        drawn[child] = _draw(joint.reshape(-1, cells.sizes[child]), given, rng)
        placed.append(child)
        rest.remove(child)
    return cells.decode(pd.DataFrame(drawn), seed), {"epsilon_spent": epsilon}


def _shares(noisy: Counts, totals: Counts) -> Counts:
    """Turns the last axis into shares, by the nearest non-negative counts with that total.

    Clipping at zero instead would fill every empty cell with half the noise.
    """
    totals = totals.clip(1)[..., None]
    largest_first = -np.sort(-noisy, axis=-1)
    excess = (largest_first.cumsum(axis=-1) - totals) / np.arange(1, noisy.shape[-1] + 1)
    shares: Counts = (noisy - excess.max(axis=-1, keepdims=True)).clip(0) / totals
    return shares


def _draw(weights: Counts, given: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.intp]:
    """Draws, for each of `given`, a cell from that row of `weights`."""
    ends = weights.cumsum(axis=1)[given]
    cells: NDArray[np.intp] = (ends < rng.random((len(given), 1)) * ends[:, -1:]).sum(axis=1)
    return cells
