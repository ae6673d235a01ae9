"""Each replicate's training rows and holdout."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from .._model.table import Schema, Table
from .dataset import Dataset, class_training_rows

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
        chosen = self._indices(replicate)[0][:rows]
        return Subset(self.dataset.table, chosen, drop, replicate if shuffled else None)

    def _holdout(self, replicate: int, drop: tuple[str, ...] = ()) -> Subset:
        return Subset(self.dataset.table, self._indices(replicate)[1], drop)

    def _draw(self, replicate: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        table = self.dataset.table
        rng = np.random.default_rng([_SPLIT_STREAM, replicate])
        order = rng.permutation(len(table))
        classes = table.classes[order]
        trains = np.zeros(len(table), dtype=bool)
        for label, count in enumerate(class_training_rows(table, self.dataset.card.train_fraction)):
            trains[np.flatnonzero(classes == label)[:count]] = True
        return rng.permutation(order[trains]), order[~trains]


def training_rows(dataset: Dataset) -> int:
    available = int(class_training_rows(dataset.table, dataset.card.train_fraction).sum())
    return min(available, dataset.card.max_rows or available)
