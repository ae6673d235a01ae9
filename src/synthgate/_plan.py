"""What to run: profiles, the ladder of table sizes, and each replicate's split."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ._data.dataset import Dataset, class_training_rows
from ._data.table import Table

SMALLEST_RUNG = 50
FIRST_SCOUT = 1000  # replicates from here on steer searches, and never count towards a verdict
_RUNG_STEPS = (10, 15, 20, 30, 50, 70)
_SPLIT_STREAM = 0x5917  # keeps splits independent of adapters that seed with the same number


@dataclass(frozen=True)
class Profile:
    name: str
    epsilons: tuple[float, ...]
    min_replicates: int
    max_replicates: int
    scouts: int
    contract_tables: int


PROFILES = {
    profile.name: profile
    for profile in [
        Profile("quick", (0.1, 1.0, 4.0), 5, 25, scouts=3, contract_tables=8),
        Profile("standard", (0.1, 0.5, 1.0, 2.0, 3.0, 4.0), 5, 40, scouts=3, contract_tables=20),
        Profile("paper", tuple(n / 10 for n in range(1, 41)), 10, 80, scouts=5, contract_tables=60),
    ]
}


@dataclass(frozen=True)
class Point:
    """A setting to replicate. ε is inf for the non-private baseline, and None for real rows."""

    epsilon: float | None
    rows: int
    size: str | None = None

    def __str__(self) -> str:
        if self.epsilon is None:
            return f"real rows, N={self.rows:,}"
        privacy = "no privacy" if math.isinf(self.epsilon) else f"ε={self.epsilon:g}"
        return f"{privacy}, N={self.rows:,}" + (f", size {self.size}" if self.size else "")


def seed_of(replicate: int) -> int:
    # Never 0: libraries use it as their default, and `if seed:` mistakes it for None.
    return replicate + 1


def ladder(full_rows: int, min_rows: int = 0) -> list[int]:
    smallest = max(SMALLEST_RUNG, min_rows)
    rungs = (step * 10**power for power in range(len(str(full_rows))) for step in _RUNG_STEPS)
    return [*(rung for rung in rungs if smallest <= rung < full_rows), full_rows]


def training_rows(dataset: Dataset) -> int:
    return int(class_training_rows(dataset.table, dataset.card.train_fraction).sum())


def split(dataset: Dataset, replicate: int) -> tuple[Table, Table]:
    """Training rows and holdout, stratified by class.

    The training rows are shuffled, so their first N are a subsample and subsamples nest.
    """
    table = dataset.table
    rng = np.random.default_rng([_SPLIT_STREAM, replicate])
    order = rng.permutation(len(table))
    classes = table.classes[order]
    trains = np.zeros(len(table), dtype=bool)
    for label, count in enumerate(class_training_rows(table, dataset.card.train_fraction)):
        trains[np.flatnonzero(classes == label)[:count]] = True
    return table.take(rng.permutation(order[trains])), table.take(order[~trains])
