"""A table as codes and numbers from 0 to 1, with no missing value. Only the schema shapes it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .labels import to_codes, to_labels


def to_plain(
    train: pd.DataFrame, schema: Mapping[str, Any]
) -> tuple[pd.DataFrame, dict[str, int | None]]:
    """Returns the table for the library, and each column's number of codes (None if numeric)."""
    plain: dict[str, Any] = {}
    sizes: dict[str, int | None] = {}
    for index, (name, column) in enumerate(schema["columns"].items()):
        if column["kind"] == "categorical":
            count = len(column["categories"]) + bool(column.get("missing"))
            plain[f"c{index}"] = to_codes(train[name], column["categories"]) % count
            sizes[f"c{index}"] = max(count, 2)  # SmartNoise cannot model a single category
            continue
        low, high = column["bounds"]
        values = train[name].to_numpy(dtype=float)
        plain[f"c{index}"] = np.nan_to_num((values - low) / (high - low or 1))
        sizes[f"c{index}"] = None
        if column.get("missing"):
            plain[f"gap{index}"], sizes[f"gap{index}"] = np.isnan(values).astype(int), 2
    return pd.DataFrame(plain), sizes


def from_plain(plain: pd.DataFrame, schema: Mapping[str, Any]) -> pd.DataFrame:
    restored: dict[str, Any] = {}
    for index, (name, column) in enumerate(schema["columns"].items()):
        values = plain[f"c{index}"].to_numpy(dtype=float)
        if column["kind"] == "categorical":
            last = len(column["categories"]) - 1
            if column.get("missing"):
                last += 1
            restored[name] = to_labels(values.astype(np.intp).clip(0, last), column["categories"])
            continue
        low, high = column["bounds"]
        values = low + values * (high - low)
        if column.get("missing"):
            values[plain[f"gap{index}"].to_numpy() == 1] = np.nan
        restored[name] = values.round() if column.get("integer") else values
    return pd.DataFrame(restored)
