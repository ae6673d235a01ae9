"""Rows to vectors and back, from the public schema alone.

Bins fitted to the rows (quantiles, mixture modes) would spend privacy that nobody accounts for.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..labels import to_codes, to_labels
from .layout import Layout

BINS = 10
# A squared-error head is a Gaussian likelihood with this standard deviation.
OFFSET_DEVIATION = 0.5**0.5


class Encoder:
    """Turns rows into vectors and back.

    A number becomes its equal-width bin, and its offset in that bin from -1 to 1.
    """

    def __init__(self, schema: Mapping[str, Any]) -> None:
        columns = schema["columns"]
        numeric = [name for name, column in columns.items() if column["kind"] == "numeric"]
        self.layout = Layout(tuple(map(_block_size, columns.values())), len(numeric))
        self._blocks = list(
            zip(columns, columns.values(), self.layout.starts, self.layout.blocks, strict=True)
        )
        self._offset_at = {name: self.layout.discrete + i for i, name in enumerate(numeric)}

    def encode(self, frame: pd.DataFrame) -> NDArray[np.float32]:
        vectors = np.zeros((len(frame), self.layout.width), dtype=np.float32)
        for name, column, start, size in self._blocks:
            if column["kind"] == "numeric":
                codes, offsets = _to_bins(frame[name].to_numpy(dtype=float), column)
                vectors[:, self._offset_at[name]] = offsets
            else:
                codes = to_codes(frame[name], column["categories"])
                codes[codes < 0] = size - 1
            vectors[np.arange(len(frame)), start + codes] = 1
        return vectors

    def sample(self, outputs: NDArray[np.float32], rng: np.random.Generator) -> pd.DataFrame:
        """Draws from every head. Taking the most likely label instead often leaves one class."""
        sampled: dict[str, Any] = {}
        for name, column, start, size in self._blocks:
            logits = outputs[:, start : start + size]
            codes = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
            if column["kind"] == "numeric":
                offsets = rng.normal(outputs[:, self._offset_at[name]], OFFSET_DEVIATION)
                sampled[name] = _from_bins(codes, offsets, column)
            else:
                sampled[name] = to_labels(codes, column["categories"])
        return pd.DataFrame(sampled)


def _block_size(column: Mapping[str, Any]) -> int:
    present = BINS if column["kind"] == "numeric" else len(column["categories"])
    return present + bool(column.get("missing"))


def _to_bins(
    values: NDArray[np.float64], column: Mapping[str, Any]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    low, high = column["bounds"]
    missing = np.isnan(values)
    position = (np.where(missing, low, values).clip(low, high) - low) / (high - low or 1) * BINS
    bins = np.minimum(position.astype(np.intp), BINS - 1)
    offsets = np.where(missing, 0, 2 * (position - bins) - 1)
    return np.where(missing, _block_size(column) - 1, bins), offsets


def _from_bins(
    bins: NDArray[np.intp], offsets: NDArray[np.float64], column: Mapping[str, Any]
) -> NDArray[np.float64]:
    low, high = column["bounds"]
    values = low + (bins + (offsets.clip(-1, 1) + 1) / 2) / BINS * (high - low)
    if column.get("integer"):
        values = values.round()
    return np.where(bins == BINS, np.nan, values.clip(low, high))
