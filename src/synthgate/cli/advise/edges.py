"""Finds the columns that equal bins would swallow, and proposes edges for them."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from ...model.records import JsonObject
from ...model.table import ColumnSchema, Table
from .rounding import rounded_out

_BINS = 10
_SWALLOWED = 0.6  # the share of rows in one equal bin
_SPIKE = 0.15  # and with one value
_CROWD = 20  # rows; fewer could make an edge one person's value


def proposals(table: Table) -> list[JsonObject]:
    found = []
    for name, column in table.schema["columns"].items():
        if column["kind"] != "numeric" or "edges" in column or "date" in column:
            continue
        low, high = column["bounds"]
        known = table.column(name)[~np.isnan(table.column(name))]
        distinct, counts = np.unique(known, return_counts=True)
        if len(distinct) < 2 or (column.get("integer") and high - low <= _BINS):
            continue  # each value has a bin already
        fullest = np.histogram(known, _BINS, (low, high))[0].max() / len(known)
        is_spike = counts >= max(_SPIKE * len(known), _CROWD)
        if fullest >= _SWALLOWED or is_spike.any():
            edges = _edges(column, known, distinct, distinct[is_spike])
            spike = counts.max() / len(known)
            found.append(
                {"column": name, "in_one_bin": fullest, "at_one_value": spike, "edges": edges}
            )
    return found


def _edges(
    column: ColumnSchema,
    known: NDArray[np.float64],
    distinct: NDArray[np.float64],
    spikes: NDArray[np.float64],
) -> list[float]:
    """Proposes edges: quantiles to two digits, and a narrow bin from each spike up."""
    low, high = rounded_out(*column["bounds"])
    others = known[~np.isin(known, spikes)]
    bins = min(_BINS, len(others) // _CROWD)
    shares = [index / bins for index in range(1, bins)]
    if len(others) >= 100 * _CROWD:
        shares += [0.97, 0.99]
    edges = {float(f"{np.quantile(others, share):.2g}") for share in shares}
    for spike in spikes.tolist():
        gap = distinct[distinct > spike].min(initial=high + 1) - spike
        width = 1 if column.get("integer") else 10.0 ** math.floor(math.log10(gap) + 1e-9)
        edges |= {spike, float(f"{spike + width:.12g}")}
    inner = {round(edge) if column.get("integer") else edge for edge in edges}
    return [low, *sorted(edge for edge in inner if low < edge < high), high]
