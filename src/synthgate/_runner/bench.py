"""One synthesizer on one dataset: all that a claim can see and ask for."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Table
from .._plan import Point, Profile, ladder, seed_of, split, training_rows
from .environments import Environment
from .runner import Runner
from .scoring import XGBOOST
from .trials import Job, Result
from .workers import ANSWERED

Replicate = tuple[Point, int]
TrialRecord = dict[str, Any]

_ROUNDING = 1e-6  # a spend that is over by this share comes from adding up floats


@dataclass(frozen=True)
class Subject:
    synthesizer: str
    dataset: str
    full_rows: int
    dimension: int
    has_baseline: bool
    sizes: tuple[str, ...]
    min_rows: int = 0

    @property
    def rungs(self) -> list[int]:
        return ladder(self.full_rows, self.min_rows)

    def __str__(self) -> str:
        return f"{self.synthesizer} on {self.dataset}"


@dataclass(frozen=True)
class Sample:
    """A table to synthesize `rows` rows from, with no scoring."""

    description: str
    table: Table
    rows: int


class FitFailed(Exception):
    def __init__(self, where: str, trial: TrialRecord) -> None:
        super().__init__(f"{where}: {trial['message']}")
        self.trial = trial


class Bench:
    """Serves one finding, and keeps a record of every trial that it used."""

    def __init__(
        self, runner: Runner, environment: Environment, dataset: Dataset, profile: Profile
    ) -> None:
        card = environment.synthesizer.card
        self.subject = Subject(
            environment.synthesizer.name,
            dataset.name,
            training_rows(dataset),
            dataset.table.dimension,
            card.baseline,
            tuple(card.sizes),
            card.min_rows,
        )
        self.profile = profile
        self.trials: list[TrialRecord] = []
        self._runner = runner
        self._environment = environment
        self._dataset = dataset

    def run(
        self, replicates: Iterable[Replicate], classifiers: tuple[str, ...]
    ) -> dict[Replicate, TrialRecord]:
        """Raises FitFailed if any fit does: a crashed replicate is never dropped."""
        asked = list(replicates)
        splits = {index: split(self._dataset, index) for index in {index for _, index in asked}}
        jobs, headings = [], []
        for point, index in asked:
            train, holdout = splits[index]
            # A slice shares its memory with the split.
            subsample = Table(train.schema, train.values[: point.rows])
            jobs.append(
                replace(self._job(point, index, subsample, holdout), classifiers=classifiers)
            )
            headings.append(_heading(point, index) | {"split": holdout.digest[:16]})
        places = [f"{point}, seed {seed_of(index)}" for point, index in asked]
        return dict(zip(asked, self._run(jobs, headings, places), strict=True))

    def synthesize(self, samples: Sequence[Sample], epsilon: float) -> list[TrialRecord]:
        jobs, headings = [], []
        for index, sample in enumerate(samples):
            jobs.append(self._job(Point(epsilon, sample.rows), index, sample.table, None))
            heading = _heading(Point(epsilon, len(sample.table)), index)
            headings.append(heading | {"table_description": sample.description})
        return self._run(jobs, headings, [sample.description for sample in samples])

    def own_rows(self, count: int) -> Table:
        train, _ = split(self._dataset, 0)
        return train.take(np.arange(min(count, len(train))))

    def _job(self, point: Point, index: int, train: Table, holdout: Table | None) -> Job:
        if point.epsilon is None:
            return Job(train, holdout)
        card = self._environment.synthesizer.card
        arguments = card.params_for(point.size) | {
            "epsilon": float(point.epsilon),
            "delta": card.delta,
            "rows": point.rows,
            "seed": seed_of(index),
        }
        if card.gpu:
            arguments["device"] = self._environment.device
        return Job(train, holdout, self._environment, arguments)

    def _run(
        self, jobs: list[Job], headings: list[TrialRecord], places: list[str]
    ) -> list[TrialRecord]:
        results = self._runner.run(jobs)
        done = [
            (place, _record(heading, result, self._environment.device))
            for place, heading, result in zip(places, headings, results, strict=True)
            if result
        ]
        self.trials += [trial for _, trial in done]
        for place, trial in done:
            if trial["status"] not in ANSWERED:
                raise FitFailed(place, trial)
        return [trial for _, trial in done]


def _heading(point: Point, replicate: int) -> TrialRecord:
    role = (
        "real" if point.epsilon is None else "baseline" if math.isinf(point.epsilon) else "private"
    )
    return {
        "role": role,
        "epsilon": point.epsilon if role == "private" else None,
        "rows": point.rows,
        "size": point.size,
        "replicate": replicate,
        "seed": None if role == "real" else seed_of(replicate),
    }


def _record(heading: TrialRecord, result: Result, device: str) -> TrialRecord:
    trial: TrialRecord = heading | {"status": "ok", "key": result.fit_key} | result.fit
    if scores := result.scores.get(XGBOOST):
        trial |= {"auc": scores["auc"], "one_class": scores["one_class"], "scores": result.scores}
    if "info" in trial:
        trial |= _training(trial["info"], trial["epsilon"]) | {"device": device}
    return trial


def _training(info: dict[str, Any], epsilon: float | None) -> TrialRecord:
    """What the adapter reported, and what is amiss in it."""
    spent, steps = info.get("epsilon_spent"), info.get("steps")
    flags = ["untrained"] if steps == 0 else []
    allowed = epsilon * (1 + _ROUNDING) if epsilon else math.inf
    # JSON has no infinity, so the worker sends it as text.
    if (spent == "inf" and epsilon) or (isinstance(spent, int | float) and spent > allowed):
        flags.append("overspent")
    return {
        "epsilon_spent": spent if isinstance(spent, int | float) else "unknown",
        "steps": steps if isinstance(steps, int | float) else None,
        "flags": flags,
    }
