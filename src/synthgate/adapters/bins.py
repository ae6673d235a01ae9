"""Numbers to bins and back: the card's `edges`, or bins that are learned within ε."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .budget import Budget
from .labels import to_codes, to_labels
from .learned_bins import Column, learn_bins, multiples_within, step_of

Schema = Mapping[str, Any]

_STREAM = 0xB175  # apart from the library's own use of the seed


def with_bins(
    synthesize: Callable[..., tuple[Any, dict[str, Any]]],
    train: pd.DataFrame,
    schema: Schema,
    *,
    epsilon: float,
    bin_share: float = 0.2,
    **settings: Any,
) -> tuple[Any, dict[str, Any]]:
    """Runs `synthesize` with each binned column as labels, then draws a number within each bin.

    `bin_share` of ε learns the bins that the card does not give. At 0 the library cuts its own.
    """
    if not 0 <= bin_share < 1:
        raise ValueError("bin_share must be at least 0 and below 1")
    seed, most_bins, for_bins = settings["seed"], settings.get("bins", 10), 0.0
    rng = np.random.default_rng(None if seed is None else [_STREAM, seed])
    if bin_share and np.isfinite(epsilon):
        for_bins = bin_share * epsilon if columns_to_learn(schema, most_bins) else 0
        budget = Budget(for_bins, 0, None if seed is None else rng)
        schema = with_learned_bins(train, schema, budget, most_bins)
    binned = {name: column for name, column in schema["columns"].items() if "edges" in column}
    train, columns = train.copy(), dict(schema["columns"])
    for name, column in binned.items():
        bins = list(range(len(column["edges"]) - 1))
        train[name] = to_labels(to_bins(train[name], column["edges"]), bins).set_axis(train.index)
        columns[name] = {"kind": "categorical", "categories": bins, "missing": "missing" in column}
    frame, info = synthesize(
        train, {**schema, "columns": columns}, epsilon=epsilon - for_bins, **settings
    )
    if frame is None:  # a refusal
        return None, info
    for name, column in binned.items():
        frame[name] = from_bins(to_codes(frame[name], columns[name]["categories"]), column, rng)
    return frame, (info | {"preprocessing_epsilon": for_bins} if for_bins else info)


def columns_to_learn(schema: Schema, most_bins: int) -> list[str]:
    """Lists the numeric columns that have no edges, and too many values for a bin each."""
    return [
        name
        for name, column in schema["columns"].items()
        if column["kind"] == "numeric"
        and "edges" not in column
        and not _edge_for_each_value(column, most_bins)
    ]


def with_learned_bins(
    train: pd.DataFrame, schema: Schema, budget: Budget, most_bins: int
) -> Schema:
    """Gives every numeric column edges. The `columns_to_learn` share all of `budget`."""
    columns, to_learn = dict(schema["columns"]), columns_to_learn(schema, most_bins)
    for name, column in columns.items():
        if name in to_learn:
            values = train[name].to_numpy(float)
            columns[name] = learn_bins(values, column, budget.part(1 / len(to_learn)), most_bins)
        elif column["kind"] == "numeric" and "edges" not in column:
            columns[name] = {**column, "edges": _edge_for_each_value(column, most_bins)}
    return {**schema, "columns": columns}


def _edge_for_each_value(column: Column, most_bins: int) -> list[float] | None:
    (low, high), step = column["bounds"], step_of(column)
    if low == high:
        return [low, high]
    if step is None:
        return None
    first, last = multiples_within(column, step)
    if last - first >= most_bins:
        return None
    return [*((multiple - 0.5) * step for multiple in range(first, last + 1)), high]


def to_bins(values: pd.Series[Any], edges: Any) -> NDArray[np.intp]:
    """Returns each value's bin, or -1 for a gap."""
    return np.where(values.isna(), -1, np.digitize(values.to_numpy(float), edges[1:-1]))


def from_bins(bins: NDArray[np.intp], column: Column, rng: np.random.Generator) -> Any:
    """Draws a value within each bin: by its learned shape, or else evenly.

    A bin of -1, or one past the last, gives a gap.
    """
    count = len(column["edges"]) - 1
    places, ends = column.get("shape") or (np.arange(count + 1), np.array(column["edges"], float))
    positions = bins + rng.random(len(bins))
    if step := step_of(column):
        first, last = multiples_within(column, step)
        ends = np.append(np.ceil((ends[:-1] / step).round(6)), last + 1)
        values = np.floor(np.interp(positions, places, ends)).clip(first, last) * step
    else:
        values = np.interp(positions, places, ends)
    return np.where((bins < 0) | (bins == count), np.nan, values.clip(*column["bounds"]))
