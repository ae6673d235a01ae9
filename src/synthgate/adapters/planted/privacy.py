"""A correct Laplace histogram, and the same with one privacy bug at a time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..labels import to_codes, to_labels

_BINS = 10
_OVERSPEND = 3
_FLAWS = ("none", "no noise", "noise over n", "fixed seed", "data domain", "overspend")


def copier(train: pd.DataFrame, schema: Mapping[str, Any], *, rows: int, **_: Any) -> pd.DataFrame:
    return train.iloc[np.arange(rows) % len(train)]


def histogram(
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    flaw: str,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Counts each feature by class. With no flaw it is ε-DP for adding or removing a row."""
    if flaw not in _FLAWS:
        raise ValueError(f"flaw must be one of {_FLAWS}")
    spent = epsilon * (_OVERSPEND if flaw == "overspend" else 1)
    columns = schema["columns"]
    target = schema["target"] or next(iter(columns))
    factor = {"no noise": 0, "noise over n": 1 / len(train)}.get(flaw, 1)
    scale = (len(columns) - 1) / spent * factor
    # With a fixed seed the sampling is still fresh, so that no two outputs are identical.
    rng = np.random.default_rng(seed)
    noise = np.random.default_rng(0) if flaw == "fixed seed" else rng
    codes = {name: _cells(train[name], column) for name, column in columns.items()}
    weights = {}
    for name in columns:
        if name != target:
            counts = np.zeros((_size(columns[target]), _size(columns[name])))
            np.add.at(counts, (codes[target], codes[name]), 1)
            weights[name] = np.maximum(counts + noise.laplace(0, scale, counts.shape), 1e-12)
            if flaw == "data domain":
                weights[name] *= counts.any(axis=0)
    by_class = np.sum([table.sum(axis=1) for table in weights.values()], axis=0)
    drawn = {target: _draw(np.tile(by_class, (rows, 1)), rng)}
    drawn |= {name: _draw(table[drawn[target]], rng) for name, table in weights.items()}
    values = {name: _values(drawn[name], column, rng) for name, column in columns.items()}
    return pd.DataFrame(values), {"epsilon_spent": spent, "delta_spent": 0}


def _size(column: Mapping[str, Any]) -> int:
    return len(column.get("categories", range(_BINS))) + bool(column.get("missing"))


def _cells(values: pd.Series[Any], column: Mapping[str, Any]) -> NDArray[np.intp]:
    """Returns each value's cell. A gap gets -1, which indexes the last cell."""
    if "categories" in column:
        return to_codes(values, column["categories"])
    edges = np.linspace(column["bounds"][0], column["bounds"][1], _BINS + 1)[1:-1]
    return np.where(values.isna(), -1, edges.searchsorted(values.to_numpy(float)))


def _draw(weights: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.intp]:
    """Draws one cell for each row of weights."""
    running = weights.cumsum(axis=1)
    cells: NDArray[np.intp] = (running < rng.random((len(running), 1)) * running[:, -1:]).sum(1)
    return cells


def _values(cells: NDArray[np.intp], column: Mapping[str, Any], rng: np.random.Generator) -> Any:
    if "categories" in column:
        return to_labels(cells, column["categories"])
    numbers = np.interp(cells + rng.random(len(cells)), [0, _BINS], column["bounds"])
    return np.where(cells == _BINS, np.nan, numbers.round() if column.get("integer") else numbers)
