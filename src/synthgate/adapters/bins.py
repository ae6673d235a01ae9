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
Result = tuple[Any, dict[str, Any]]

BIN_SHARE, BINS = 0.2, 10
_STREAM = 0xB175  # apart from the library's own use of the seed


def with_bins(
    synthesize: Callable[..., Result],
    train: pd.DataFrame,
    schema: Schema,
    *,
    epsilon: float,
    bin_share: float = BIN_SHARE,
    **settings: Any,
) -> Result:
    """Runs `synthesize` with each binned column as labels, then draws a number within each bin."""
    binned = Binned(train, schema, epsilon, bin_share, settings["seed"], settings.get("bins", BINS))
    result = synthesize(binned.train, binned.schema, epsilon=binned.epsilon_left, **settings)
    return binned.restore(*result)


class Binned:
    """A table whose binned columns are labels.

    `share` of ε learns the bins that the card does not give. At 0 the library cuts its own.
    """

    def __init__(
        self,
        train: pd.DataFrame,
        schema: Schema,
        epsilon: float,
        share: float,
        seed: int | None,
        most_bins: int = BINS,
    ) -> None:
        if not 0 <= share < 1:
            raise ValueError("bin_share must be at least 0 and below 1")
        self._rng, self._spent = (
            np.random.default_rng(None if seed is None else [_STREAM, seed]),
            0.0,
        )
        if share and np.isfinite(epsilon):
            self._spent = share * epsilon if columns_to_learn(schema, most_bins) else 0
            budget = Budget(self._spent, 0, None if seed is None else self._rng)
            schema = with_learned_bins(train, schema, budget, most_bins)
        self._binned = {name: each for name, each in schema["columns"].items() if "edges" in each}
        self.train, columns = train.copy(), dict(schema["columns"])
        for name, column in self._binned.items():
            bins = list(range(len(column["edges"]) - 1))
            labels = to_labels(to_bins(train[name], column["edges"]), bins)
            self.train[name] = labels.set_axis(train.index)
            columns[name] = {
                "kind": "categorical",
                "categories": bins,
                "missing": "missing" in column,
            }
        self.schema = {**schema, "columns": columns}
        self.epsilon_left = epsilon - self._spent

    def restore(self, frame: pd.DataFrame | None, info: dict[str, Any]) -> Result:
        """Draws a number within each bin, and adds what the bins cost to `info`."""
        if frame is None:  # a refusal
            return None, info
        for name, column in self._binned.items():
            bins = to_codes(frame[name], self.schema["columns"][name]["categories"])
            frame[name] = from_bins(bins, column, self._rng)
        return frame, (info | {"preprocessing_epsilon": self._spent} if self._spent else info)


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
