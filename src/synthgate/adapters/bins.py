"""Honours a schema's `edges`, for any library that takes labels."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .labels import to_codes, to_labels

_STREAM = 0xB175  # apart from the library's own use of the seed


def with_edges(
    synthesize: Callable[..., tuple[Any, dict[str, Any]]],
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    **settings: Any,
) -> tuple[Any, dict[str, Any]]:
    """Runs `synthesize` with each binned column as labels, then draws evenly within each bin."""
    binned = {name: column for name, column in schema["columns"].items() if "edges" in column}
    if not binned:
        return synthesize(train, schema, **settings)
    train, columns = train.copy(), dict(schema["columns"])
    for name, column in binned.items():
        bins = list(range(len(column["edges"]) - 1))
        train[name] = to_labels(to_bins(train[name], column["edges"]), bins).set_axis(train.index)
        columns[name] = {"kind": "categorical", "categories": bins, "missing": "missing" in column}
    frame, info = synthesize(train, {**schema, "columns": columns}, **settings)
    if frame is None:  # a refusal
        return None, info
    rng = np.random.default_rng(None if settings["seed"] is None else [_STREAM, settings["seed"]])
    for name, column in binned.items():
        frame[name] = from_bins(to_codes(frame[name], columns[name]["categories"]), column, rng)
    return frame, info


def to_bins(values: pd.Series[Any], edges: Any) -> NDArray[np.intp]:
    """Returns each value's bin, or -1 for a gap."""
    return np.where(values.isna(), -1, np.digitize(values.to_numpy(float), edges[1:-1]))


def from_bins(bins: NDArray[np.intp], column: Mapping[str, Any], rng: np.random.Generator) -> Any:
    """Draws a value within each bin. A bin of -1, or one past the last, gives a gap."""
    edges = np.array(column["edges"], dtype=float)
    if column.get("integer"):
        edges = np.append(np.ceil(edges[:-1]), edges[-1] + 1)
    values = np.interp(bins + rng.random(len(bins)), np.arange(len(edges)), edges)
    values = (np.floor(values) if column.get("integer") else values).clip(*column["bounds"])
    return np.where((bins < 0) | (bins == len(edges) - 1), np.nan, values)
