"""One synthesizer on one dataset: all that a claim can see and ask for.

A claim sees no rows, only the subject and the records of trials. So the same claim can run on
real fits, on simulated ones, and on those recorded in an evidence file.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from .measure import Measures
from .plan import Point, Profile, fit_epsilon_in_words, seed_of
from .records import JsonObject
from .subject import Subject
from .table import Table
from .trial import Setting, Trial

Replicate = tuple[Point, int]


@dataclass(frozen=True, eq=False)
class Sample:
    """A made-up table to synthesize `rows` rows from; with no `table`, the dataset's first rows."""

    description: str
    table: Table | None
    rows: int


@dataclass(frozen=True)
class Tracing:
    """Trace a fit of generated rows in the dataset's schema, in place of a sample's own."""

    rows: int
    neighbours: int  # with none, the fit is only recorded
    with_missing: bool = False  # values, where the schema allows them
    is_constant: bool = False  # all its rows are the same
    is_plain: bool = False  # as an earlier trace found, which spares some replays


@dataclass(frozen=True)
class Request:
    """With `default_seeding` the adapter gets no seed, and a new process as in a user's own run."""

    point: Point
    replicate: int
    measures: Measures = ()
    sample: Sample | None = None
    default_seeding: bool = False
    fresh: int = 0  # above 0 it gets a new process, and each number is another fit
    tracing: Tracing | None = None

    @classmethod
    def on(
        cls,
        sample: Sample,
        epsilon: float,
        replicate: int,
        measures: Measures = (),
        *,
        default_seeding: bool = False,
    ) -> Request:
        rows = sample.rows if sample.table is None else len(sample.table)
        return cls(Point(epsilon, rows), replicate, measures, sample, default_seeding)

    @property
    def has_real_rows(self) -> bool:
        return not self.tracing and (self.sample is None or self.sample.table is None)

    @property
    def seed(self) -> int | None:
        unseeded = self.point.epsilon is None or self.default_seeding
        return None if unseeded else seed_of(self.replicate)

    @property
    def setting(self) -> Setting:
        return Setting(**self._setting_keys())

    def answered(self, **keys: Any) -> Trial:
        return Trial(**self._setting_keys(), **keys)

    def _setting_keys(self) -> JsonObject:
        point, epsilon = self.point, self.point.epsilon
        if epsilon is None:
            role = "real"
        elif math.isinf(epsilon):
            role = "baseline"  # the non-private model, as the evidence spells it
        else:
            role = "private"
        optional = {
            "drop": point.drop,
            "shuffled": point.shuffled,
            "previous": point.previous,
            "table_description": self.sample.description if self.sample else None,
        }
        return {
            "role": role,
            "epsilon": epsilon if role == "private" else None,
            "rows": point.rows,
            "size": point.size,
            "replicate": self.replicate,
            "seed": self.seed,
        } | {key: value for key, value in optional.items() if value}

    def described(self, subject: Subject) -> str:
        planned = subject.planned.epsilon
        if self.sample:
            epsilon = fit_epsilon_in_words(self.point.epsilon or 0, planned)
            return f"{self.sample.description} ({epsilon})"
        return f"{self.point.described(planned)}, seed {self.seed}"


class FitFailed(Exception):
    def __init__(self, where: str, trial: Trial) -> None:
        super().__init__(f"{where}: {trial.message}")
        self.trial = trial


class OutOfTime(Exception):
    """The run's time budget has ended."""

    def __init__(self, trials_left: int) -> None:
        super().__init__()
        self.trials_left = trials_left  # in the batch that it cut short


class Bench(ABC):
    """Serves one finding, and keeps a record of every trial that it used."""

    # The shares of the error level that are left to it, for a wrong pass and a wrong fail.
    level_shares: tuple[float, float] = (1, 1)
    has_rows = False  # whether measures are really computed, not simulated or replayed
    is_inner = False  # its claim runs within another, which reads only the verdict

    def __init__(self, subject: Subject, profile: Profile) -> None:
        self.subject = subject
        self.profile = profile
        self.trials: list[Trial] = []
        self.measure_revisions: dict[str, int | None] = {}
        self.inner_revisions: dict[str, int] = {}

    def fail_level(self, level: float) -> float:
        """Returns the part of an error level that a wrong fail of this claim may have."""
        return level * self.level_shares[1]

    def run(self, replicates: Iterable[Replicate], measures: Measures) -> dict[Replicate, Trial]:
        asked = list(replicates)
        trials = self.ask([Request(point, index, measures) for point, index in asked])
        return dict(zip(asked, trials, strict=True))

    def ask(self, requests: Sequence[Request], *, crashes_count: bool = False) -> list[Trial]:
        """Returns a trial for each request, and records them.

        It raises FitFailed if any fit fails: a crashed replicate is never dropped. With
        `crashes_count`, the adapter's own failures are outputs like any other.
        """
        self.measure_revisions |= {m.name: m.revision for r in requests for m in r.measures}
        served = zip(requests, self._serve(requests, crashes_count), strict=True)
        done = [(request, trial) for request, trial in served if trial]
        self.trials += [trial for _, trial in done]
        for request, trial in done:
            if trial.ends_batch(crashes_count=crashes_count):
                raise FitFailed(request.described(self.subject), trial)
        if len(done) < len(requests):
            raise OutOfTime(len(requests) - len(done))
        return [trial for _, trial in done]

    def prefetching(self, *works: Callable[[Bench], object]) -> AbstractContextManager[None]:
        """Lets idle slots start on trials that the block will probably ask for.

        Each work may be called in a thread, with a bench of its own whose record is thrown away.
        """
        return nullcontext()

    @abstractmethod
    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[Trial | None]:
        """Returns each request's trial, or None where a failed fit or the time limit came first."""


class InnerBench(Bench):
    """For a claim within a claim, which sees only its own trials. The outer bench keeps all."""

    is_inner = True

    def __init__(self, outer: Bench, subject: Subject, **variant: Any) -> None:
        """Takes a `variant` that changes the point of each fit, as `previous=True` does."""
        super().__init__(subject, outer.profile)
        self.measure_revisions = outer.measure_revisions
        self.inner_revisions = outer.inner_revisions
        self.has_rows = outer.has_rows
        self._outer, self._variant = outer, variant

    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[Trial | None]:
        varied = [
            replace(request, point=request.point._replace(**self._variant))
            if request.point.epsilon is not None
            else request
            for request in requests
        ]
        trials = self._outer._serve(varied, crashes_count)
        self._outer.trials += filter(None, trials)
        return trials
