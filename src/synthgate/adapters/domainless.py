"""For adapters that give their library no public domain, so that it reads one from the rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .labels import to_codes, to_labels

WORKAROUNDS = [
    "columns and labels are renamed for the library and restored afterwards",
    "a cell that is outside the schema is drawn from the rest of the synthetic column",
    "numbers are rounded and clipped as the schema says",
]


def renamed(train: pd.DataFrame, schema: Mapping[str, Any]) -> pd.DataFrame:
    """Renames columns c0, c1, ... and labels v0, v1, ..., which no library misreads."""
    plain = {}
    for index, (name, column) in enumerate(schema["columns"].items()):
        values = train[name]
        if column["kind"] == "categorical":
            values = to_labels(to_codes(values, column["categories"]), label_aliases(column))
        plain[f"c{index}"] = values.to_numpy()
    return pd.DataFrame(plain)


def restored(sampled: pd.DataFrame, schema: Mapping[str, Any]) -> pd.DataFrame:
    """Brings the library's output into the schema.

    It reads only the output and the schema, so it leaks nothing and hides no leak.
    """
    columns: dict[str, Any] = {}
    for index, (name, column) in enumerate(schema["columns"].items()):
        cells = sampled[f"c{index}"]
        if column["kind"] == "categorical":
            codes = {alias: code for code, alias in enumerate(label_aliases(column))}
            values = _filled(cells.astype(object).map(codes), cells, column, fallback=0)
            columns[name] = to_labels(
                np.nan_to_num(values, nan=-1).astype(int), column["categories"]
            )
        else:
            numbers = pd.to_numeric(cells, errors="coerce")
            values = _filled(numbers, cells, column, fallback=column["bounds"][0])
            values = values.round() if column.get("integer") else values
            columns[name] = values.clip(*column["bounds"])
    return pd.DataFrame(columns)


def label_aliases(column: Mapping[str, Any]) -> list[str]:
    return [f"v{code}" for code in range(len(column["categories"]))]


def _filled(read: Any, sampled: Any, column: Mapping[str, Any], fallback: float) -> Any:
    values = read.to_numpy(dtype=float, na_value=np.nan, copy=True)
    is_allowed_gap = sampled.isna().to_numpy() & bool(column.get("missing"))
    is_stray, known = np.isnan(values) & ~is_allowed_gap, values[~np.isnan(values)]
    values[is_stray] = np.random.choice(known if len(known) else [fallback], is_stray.sum())
    return values
