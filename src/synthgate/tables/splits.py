"""Each replicate's training rows and holdout."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from ..model.table import Schema, Table
from .dataset import Dataset, class_training_rows
from .people import whole_people

# These keep splits independent of adapters that seed with the same number.
_SPLIT_STREAM = 0x5917
_SHUFFLE_STREAM = 0x5918


@dataclass(frozen=True, eq=False)
class Subset:
    """Rows that are copied only while in use: a batch of large splits would fill the memory."""

    whole: Table
    rows: NDArray[np.intp]
    drop: tuple[str, ...] = ()
    shuffle_seed: int | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def schema(self) -> Schema:
        return self.whole.take(self.rows[:0]).without(self.drop).schema

    def load(self) -> Table:
        table = self.whole.take(self.rows).without(self.drop)
        if self.shuffle_seed is None:
            return table
        rng = np.random.default_rng([_SHUFFLE_STREAM, self.shuffle_seed])
        return Table(table.schema, rng.permuted(table.values, axis=0))

    @cached_property
    def digest(self) -> str:
        return self.load().digest


class Splits:
    """Stratified by class. The training rows are shuffled, so that subsamples nest."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._indices = cache(self._draw)
        self.train = cache(self._train)
        self.holdout = cache(self._holdout)

    def _train(
        self, replicate: int, rows: int, drop: tuple[str, ...] = (), shuffled: bool = False
    ) -> Subset:
        available, people = self._indices(replicate)[0], self.dataset.people
        chosen = (
            available[:rows] if people is None else available[whole_people(people[available], rows)]
        )
        return Subset(self.dataset.table, chosen, drop, replicate if shuffled else None)

    def _holdout(self, replicate: int, drop: tuple[str, ...] = ()) -> Subset:
        return Subset(self.dataset.table, self._indices(replicate)[1], drop)

    def _draw(self, replicate: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        table = self.dataset.table
        rng = np.random.default_rng([_SPLIT_STREAM, replicate])
        if self.dataset.people is not None:
            return self._draw_people(self.dataset.people, rng)
        order = rng.permutation(len(table))
        classes = table.strata[order]
        trains = np.zeros(len(table), dtype=bool)
        for label, count in enumerate(class_training_rows(table, self.dataset.card.train_fraction)):
            trains[np.flatnonzero(classes == label)[:count]] = True
        return rng.permutation(order[trains]), order[~trains]

    def _draw_people(
        self, people: NDArray[np.intp], rng: np.random.Generator
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Each person goes to one side, stratified by the class of their first row."""
        _, firsts, sizes = np.unique(people, return_index=True, return_counts=True)
        order, strata = rng.permutation(len(sizes)), self.dataset.table.strata[firsts]
        trains = np.zeros(len(sizes), dtype=bool)
        for stratum in np.unique(strata):
            own = order[strata[order] == stratum]
            before = sizes[own].cumsum() - sizes[own]
            trains[own[before < self.dataset.card.train_fraction * sizes[own].sum()]] = True
        rows = np.argsort(rng.permutation(len(sizes))[people], kind="stable")
        return rows[trains[people[rows]]], rows[~trains[people[rows]]]


def training_rows(dataset: Dataset) -> int:
    available = int(class_training_rows(dataset.table, dataset.card.train_fraction).sum())
    if dataset.people is not None:  # which every split of whole people reaches
        available = int(dataset.card.train_fraction * len(dataset.table))
    return min(available, dataset.card.max_rows or available)
