"""Do synthetic rows lie closer to training rows than to held-out ones?

Each held-out row is paired with a training row of its class. Which of the two was trained on is
then a fair coin flip. Every sign below is computed without knowing it. A score counts the pairs in
which a sign marks only one: the training row, or the held-out one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from ..model.measure import Measure, Tables
from ..model.records import JsonObject
from ..model.table import ColumnSchema, Table

MAX_PAIRS = 5000
_NEAR_PAIRS, _NEAR_ROWS = 2000, 40_000
_NEAREST = (0.01, 0.05, 0.25, 0.5)  # shares of the paired rows
_LABEL_WIDTH = 32  # further labels share a coordinate
_RARE_COLUMNS = 4
_CHUNK = 500
_FEWEST_SHOWN = 3  # pairs


class Copies(TypedDict):
    pairs: int
    signs: dict[str, list[int]]  # the pairs where it marks the training row alone, and the other


def _copies(tables: Tables) -> Copies:
    assert tables.train is not None
    assert tables.holdout is not None
    rng = np.random.default_rng(0)
    inside, outside = _paired(tables.train, tables.holdout, rng)
    real = np.vstack([tables.train.values, tables.holdout.values])
    rows = np.stack([tables.train.values[inside], tables.holdout.values[outside]], axis=1)
    signs = {
        name: [int((marks[:, 0] & ~marks[:, 1]).sum()), int((marks[:, 1] & ~marks[:, 0]).sum())]
        for name, marks in _signs(rows, real, tables.synthetic, rng)
    }
    return {"pairs": len(rows), "signs": signs}


def _paired(train: Table, holdout: Table, rng: np.random.Generator) -> NDArray[np.intp]:
    """Returns the indices of training rows, and of the held-out rows that are paired with them."""
    pairs: list[tuple[int, ...]] = []
    for label in np.unique(holdout.strata):
        inside = rng.permutation(np.flatnonzero(train.strata == label))
        outside = rng.permutation(np.flatnonzero(holdout.strata == label))
        pairs += zip(inside, outside, strict=False)
    return rng.permutation(np.array(pairs, dtype=np.intp).reshape(-1, 2))[:MAX_PAIRS].T


def _signs(
    rows: NDArray[np.float64], real: NDArray[np.float64], synthetic: Table, rng: np.random.Generator
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Yields each sign's name, and which rows it marks. `rows` is (pairs, 2, columns)."""
    emitted = set(row_keys(synthetic.values))
    keys = row_keys(rows.reshape(-1, rows.shape[-1]))
    yield "an exact copy", np.array([key in emitted for key in keys]).reshape(-1, 2)

    some = synthetic.values[rng.permutation(len(synthetic))[:_NEAR_ROWS]]
    near = rows[:_NEAR_PAIRS]
    distances = _nearest(near.reshape(-1, near.shape[-1]), some, synthetic).reshape(-1, 2)
    for share in _NEAREST:
        yield (
            f"a near copy, among the closest {share:.0%}",
            distances <= np.quantile(distances, share),
        )

    # The schema chooses the columns. Going by the rows would show where someone stands alone.
    columns = synthetic.schema["columns"]
    widest_first = sorted(columns, key=lambda name: -_possible_values(columns[name]))
    for name in widest_first[:_RARE_COLUMNS]:
        index = list(columns).index(name)
        distinct, counts = np.unique(real[:, index], return_counts=True)
        cells, output = rows[..., index], synthetic.values[:, index]
        # Single precision still tells people apart, and libraries often pass through it.
        is_emitted = np.isin(single_precision(cells), single_precision(output))
        yield f"a rare value of {name!r}", np.isin(cells, distinct[counts == 1]) & is_emitted


def _possible_values(column: ColumnSchema) -> float:
    if column["kind"] == "categorical":
        return len(column["categories"])
    low, high = column["bounds"]
    return high - low + 1 if column.get("integer") else math.inf


def single_precision(values: NDArray[np.float64]) -> NDArray[np.float32]:
    return values.clip(-1e38, 1e38).astype(np.float32)


def row_keys(values: NDArray[np.float64]) -> list[bytes]:
    return [row.tobytes() for row in np.nan_to_num(values + 0.0, nan=np.inf, posinf=np.inf)]


def _nearest(
    rows: NDArray[np.float64], others: NDArray[np.float64], like: Table
) -> NDArray[np.float64]:
    """Returns each row's squared distance to the nearest of `others`."""
    points, targets = _embedded(rows, like), _embedded(others, like)
    # One more coordinate puts the targets' own lengths into the product.
    lifted = np.vstack([targets.T, np.square(targets).sum(axis=1) / -2])
    raised = np.pad(points, [(0, 0), (0, 1)], constant_values=1)
    chunks = np.array_split(raised, math.ceil(len(points) / _CHUNK))
    nearest = np.concatenate([(chunk @ lifted).argmax(axis=1) for chunk in chunks])
    return np.asarray(np.square(points - targets[nearest], dtype=float).sum(axis=1))


def _embedded(values: NDArray[np.float64], like: Table) -> NDArray[np.float32]:
    """Returns the rows as points.

    Each column counts alike: numbers span 0 to 1, and two labels are about 1 apart.
    """
    parts = []
    for cells, column in zip(values.T, like.schema["columns"].values(), strict=True):
        if column["kind"] == "numeric":
            low, high = column["bounds"]
            scaled = ((cells - low) / (high - low or 1)).clip(-1, 2)
            parts.append(np.nan_to_num(scaled, nan=-1)[:, None].astype(np.float32))
        else:
            width = min(len(column["categories"]) + 1, _LABEL_WIDTH)
            codes = np.nan_to_num(cells, nan=-1).astype(int) % width
            parts.append(0.7 * np.eye(width, dtype=np.float32)[codes])
    return np.hstack(parts)


def most_telling(signs: dict[str, list[int]]) -> str:
    """Names the sign that most favours the training rows, for the summary to quote."""

    def ratio(name: str) -> float:
        inside, outside = signs[name]
        return (inside + 1) / (outside + 10)  # padded, so that a few matches do not stand out

    return max(signs, key=ratio)


def _without_lone_signs(score: JsonObject) -> JsonObject:
    """Hides a sign that marks so few pairs that one person's rare value may be all of it.

    Their number does not depend on which row of a pair was trained on, so the bets stay fair.
    """
    signs = {
        name: counts if sum(counts) >= _FEWEST_SHOWN else [0, 0]
        for name, counts in score["signs"].items()
    }
    return score | {"signs": signs}


COPIES = Measure(
    "copies", 2, _copies, reads_train=True, reads_unfinished=True, for_reviewers=_without_lone_signs
)
