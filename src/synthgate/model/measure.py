"""A measure computes a score from a synthetic table. Claims see only the scores."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from .records import JsonObject
from .table import Table
from .trial import Trial

Score = TypeVar("Score", bound=Mapping[str, object], covariant=True)


class MissingScore(Exception):
    """No value may stand in for a score: any would favour one verdict."""

    def __init__(self, what: str, trial: Trial) -> None:
        super().__init__(f"replicate {trial.replicate} on {trial.rows:,} rows has no {what}")


@dataclass(frozen=True, repr=False)
class Tables:
    """What a measure is given. Made-up and shuffled tables have no holdout."""

    synthetic: Table
    train: Table | None = None
    holdout: Table | None = None
    subgroup_columns: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Measure(Generic[Score]):
    """A score is a JSON object, and must hold no real value: it goes into the evidence.

    Raise `revision` with any change to the score. A user's measure has none, since nobody can
    tell when it changes. So its scores are never stored, and it runs in the user's own process.
    """

    name: str
    revision: int | None
    compute: Callable[[Tables], Score]
    chance: float = 0  # what a useless table scores
    reads_train: bool = False
    reads_subgroups: bool = False
    reads_unfinished: bool = False  # the adapter's own rows, before the card's steps and rules
    headline: tuple[str, ...] = ()  # keys of the score that also stand on the trial itself
    # For a private table: takes out of a score what only the table's owner may see.
    for_reviewers: Callable[[JsonObject], JsonObject] = dict

    def of(self, trial: Trial) -> Score:
        if self.name not in trial.scores:
            raise MissingScore(f"score for {self.name}", trial)
        return cast(Score, trial.scores[self.name])


Measures = tuple[Measure[Any], ...]
