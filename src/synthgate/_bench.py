"""One synthesizer on one dataset: all that a claim can see and ask for.

A claim sees no rows, only the subject and the records of trials. So the same claim can run on
real fits, on simulated ones, and on those recorded in an evidence file.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ._data.subgroups import Subgroup
from ._data.table import Table
from ._plan import Point, Profile, ladder, seed_of

ANSWERED = ("ok", "refused")  # every other status is a failed fit
Replicate = tuple[Point, int]
TrialRecord = dict[str, Any]


@dataclass(frozen=True)
class Subject:
    synthesizer: str
    dataset: str
    full_rows: int
    dimension: int
    has_baseline: bool
    sizes: tuple[str, ...]
    min_rows: int = 0
    widths: dict[str, int] = field(default_factory=dict)
    subgroups: tuple[Subgroup, ...] = ()
    table_rows: int = 0
    holdout_rows: int = 0
    delta: float = 1e-5
    adjacency: str | None = None
    setup: str = ""
    fixes: dict[str, str] = field(default_factory=dict)
    predecessor: Predecessor | None = None

    @property
    def rungs(self) -> list[int]:
        return ladder(self.full_rows, self.min_rows)

    def __str__(self) -> str:
        return f"{self.synthesizer} on {self.dataset}"


@dataclass(frozen=True)
class PastVerdict:
    claim: str
    arguments: dict[str, Any]
    verdict: str


@dataclass(frozen=True)
class Predecessor:
    """What a gate compares with: a version that can be fitted, or one that was recorded."""

    name: str
    changes: tuple[str, ...] = ()
    subject: Subject | None = None
    recorded: tuple[tuple[float, int], ...] = ()  # each ε, and its number of replicates
    verdicts: tuple[PastVerdict, ...] = ()
    being_replaced: bool = False


@dataclass(frozen=True, eq=False)
class Sample:
    """A made-up table to synthesize `rows` rows from; with no `table`, the dataset's first rows."""

    description: str
    table: Table | None
    rows: int


@dataclass(frozen=True)
class Request:
    """With `default_seeding` the adapter gets no seed, and a new process as in a user's own run."""

    point: Point
    replicate: int
    scorers: tuple[str, ...] = ()
    sample: Sample | None = None
    default_seeding: bool = False

    @classmethod
    def on(
        cls,
        sample: Sample,
        epsilon: float,
        replicate: int,
        scorers: tuple[str, ...] = (),
        *,
        default_seeding: bool = False,
    ) -> Request:
        rows = sample.rows if sample.table is None else len(sample.table)
        return cls(Point(epsilon, rows), replicate, scorers, sample, default_seeding)

    @property
    def seed(self) -> int | None:
        unseeded = self.point.epsilon is None or self.default_seeding
        return None if unseeded else seed_of(self.replicate)

    @property
    def heading(self) -> TrialRecord:
        """The keys of a trial's record that say what was asked."""
        point, epsilon = self.point, self.point.epsilon
        role = "real" if epsilon is None else "baseline" if math.isinf(epsilon) else "private"
        optional = {
            "drop": list(point.drop),
            "shuffled": point.shuffled,
            "previous": point.previous,
            "table_description": self.sample and self.sample.description,
        }
        return {
            "role": role,
            "epsilon": epsilon if role == "private" else None,
            "rows": point.rows,
            "size": point.size,
            "replicate": self.replicate,
            "seed": self.seed,
        } | {key: value for key, value in optional.items() if value}

    def __str__(self) -> str:
        return self.sample.description if self.sample else f"{self.point}, seed {self.seed}"


class FitFailed(Exception):
    def __init__(self, where: str, trial: TrialRecord) -> None:
        super().__init__(f"{where}: {trial['message']}")
        self.trial = trial


class OutOfTime(Exception):
    """The run's time budget has ended."""


class Bench(ABC):
    """Serves one finding, and keeps a record of every trial that it used."""

    def __init__(self, subject: Subject, profile: Profile) -> None:
        self.subject = subject
        self.profile = profile
        self.trials: list[TrialRecord] = []

    def run(
        self, replicates: Iterable[Replicate], scorers: tuple[str, ...]
    ) -> dict[Replicate, TrialRecord]:
        asked = list(replicates)
        trials = self.ask([Request(point, index, scorers) for point, index in asked])
        return dict(zip(asked, trials, strict=True))

    def ask(self, requests: Sequence[Request], *, crashes_count: bool = False) -> list[TrialRecord]:
        """Raises FitFailed if any fit does: a crashed replicate is never dropped.

        With `crashes_count`, the adapter's own failures are outputs like any other.
        """
        served = zip(requests, self._serve(requests, crashes_count), strict=True)
        done = [(request, trial) for request, trial in served if trial]
        self.trials += [trial for _, trial in done]
        for request, trial in done:
            if ends_batch(trial, crashes_count):
                raise FitFailed(str(request), trial)
        if len(done) < len(requests):
            raise OutOfTime
        return [trial for _, trial in done]

    @abstractmethod
    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[TrialRecord | None]:
        """None for a request that was not reached, because a fit failed or time ran out."""


class View(Bench):
    """For a claim within a claim. The outer bench keeps its trials."""

    def __init__(self, outer: Bench, subject: Subject, *, previous: bool) -> None:
        super().__init__(subject, outer.profile)
        self._outer, self._previous = outer, previous

    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[TrialRecord | None]:
        own = [
            replace(request, point=request.point._replace(previous=self._previous))
            if request.point.epsilon is not None
            else request
            for request in requests
        ]
        trials = self._outer._serve(own, crashes_count)
        self._outer.trials += filter(None, trials)
        return trials


def identity(heading: TrialRecord) -> tuple[object, ...]:
    """Finds a recorded trial again. Made-up tables are told apart by their replicate."""
    rows = "made up" if "table_description" in heading else heading["rows"]
    drop, shuffled, previous = (heading.get(key) for key in ("drop", "shuffled", "previous"))
    setting = (heading[key] for key in ("role", "epsilon", "size", "replicate", "seed"))
    return *setting, rows, tuple(drop or ()), bool(shuffled), bool(previous)


def ends_batch(fit: TrialRecord, crashes_count: bool) -> bool:
    failed = fit.get("status", "ok") not in ANSWERED
    return failed and (not crashes_count or bool(fit.get("transient")))
