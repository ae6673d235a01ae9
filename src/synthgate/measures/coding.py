"""Cuts a column into cells by its real rows, so that two tables can be compared cell by cell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..model.table import ColumnSchema

Values = NDArray[np.float64]
Part = Literal["gaps", "spike", "low tail", "high tail", "body", "rare labels", "labels"]
SPIKE = 0.05  # the share of the rows from which one value gets a cell to itself
_TAIL = 0.01
_ROUNDING = 1e-6  # of a value that went through single precision


@dataclass(frozen=True)
class Cells:
    """Each table's rows as cells, and what part of the column each cell is. Gaps come last."""

    real: NDArray[np.intp]
    synthetic: NDArray[np.intp]
    parts: list[Part]

    def shares(self) -> tuple[Values, Values]:
        real, synthetic = (
            np.bincount(own, minlength=len(self.parts)) / max(len(own), 1)
            for own in (self.real, self.synthetic)
        )
        return real, synthetic


def cells_of(
    column: ColumnSchema, real: Values, synthetic: Values, *, bins: int, labels: int, tails: bool
) -> Cells:
    """Numbers get `bins` of equal shares, and the commonest `labels` a cell each."""
    known = real[~np.isnan(real)]
    if column["kind"] == "categorical":
        counts = np.bincount(known.astype(int), minlength=len(column["categories"]))
        places, parts = _label_cells(counts, labels)
        coded = [places[np.nan_to_num(own, nan=-1).astype(int)] for own in (real, synthetic)]
        return Cells(coded[0], coded[1], parts)
    cuts, parts = _cuts(
        column, known, SPIKE * len(real) if tails else len(real) / bins, bins, tails
    )
    coded = [
        np.where(np.isnan(v), len(parts), cuts.searchsorted(v, "right")) for v in (real, synthetic)
    ]
    return Cells(coded[0], coded[1], [*parts, "gaps"])


def _label_cells(counts: NDArray[np.intp], labels: int) -> tuple[NDArray[np.intp], list[Part]]:
    """Each label's cell, and last the gaps'. One large cell of rare labels would hide them all."""
    ranked = np.argsort(-counts, kind="stable")
    common, rare = np.split(ranked, [min(labels, int(np.count_nonzero(counts)))])
    rows_before = counts[rare].cumsum() - counts[rare]
    pools = max(int(counts[rare].sum() * labels / max(counts.sum(), 1)), 1)
    pool_of = np.minimum(rows_before * pools // max(counts[rare].sum(), 1), pools - 1)
    places = np.full(len(counts) + 1, len(common) + pools)
    places[common], places[rare] = np.arange(len(common)), len(common) + pool_of
    parts: list[Part] = ["labels" for _ in common]
    parts += ["rare labels" for _ in range(pools)]
    return places, [*parts, "gaps"]


def _cuts(
    column: ColumnSchema, known: Values, spike_rows: float, bins: int, tails: bool
) -> tuple[Values, list[Part]]:
    if not len(known):
        return np.empty(0), ["body"]
    distinct, counts = np.unique(known, return_counts=True)
    slack = (
        min(_ROUNDING * np.abs(distinct).max(), np.diff(distinct).min(initial=np.inf) / 2) or 1e-12
    )
    shares = [*np.arange(1, bins) / bins, *([_TAIL, 1 - _TAIL] if tails else [])]
    cuts = set(np.quantile(known, shares, method="lower") - slack)
    spikes = distinct[counts >= max(spike_rows, 5)]
    for spike in spikes:
        # A card's bin from the spike up stands for the spike, up to the next real value.
        edges = column.get("edges", [])
        limits = [own[own > spike].min(initial=np.inf) for own in (np.array(edges), distinct)]
        end = min(limits) - slack if spike in edges[:-1] else spike + slack
        cuts |= {spike - slack, max(end, spike + slack)}
    ordered = np.array(sorted(cuts))
    parts: list[Part] = ["body"] * (len(ordered) + 1)
    if tails:
        parts[0], parts[-1] = "low tail", "high tail"
    for place in ordered.searchsorted(spikes, "right"):
        parts[place] = "spike"
    return ordered, parts


def distance(real: Values, synthetic: Values) -> float:
    """Total variation: the share of rows that would have to change their cell."""
    return float(np.abs(real - synthetic).sum() / 2)


def sampling_distance(shares: Values) -> float:
    """Over √n, the distance that a sample of n rows lies from these shares on average."""
    return float(np.sqrt(2 / np.pi * shares * (1 - shares)).sum() / 2)


def equivalent_rows(sampling: float, observed: float, most: int) -> int:
    """The size of a real sample that would lie as far off."""
    return int(min((sampling / max(observed, 1e-9)) ** 2, most))
