"""The bench that fits real synthesizers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._bench import Bench, Predecessor, Request, Subject, TrialRecord, identity
from .._data.splits import Splits, training_rows
from .._data.subgroups import subgroup_columns, subgroups
from .._plan import Profile
from .environments import Environment
from .runner import Runner
from .scoring import BY_SUBGROUP, XGBOOST
from .trials import Job, Result

_ROUNDING = 1e-6  # a spend that is over by this share comes from adding up floats


@dataclass(frozen=True)
class Previous:
    """Where a gate's older trials come from: an environment, or a baseline's records."""

    predecessor: Predecessor
    environment: Environment | None = None
    trials: Mapping[object, TrialRecord] = field(default_factory=dict)  # by identity


def subject_of(environment: Environment, splits: Splits) -> Subject:
    card, dataset = environment.synthesizer.card, splits.dataset
    return Subject(
        synthesizer=environment.synthesizer.name,
        dataset=dataset.name,
        full_rows=training_rows(dataset),
        dimension=dataset.table.dimension,
        has_baseline=card.baseline,
        sizes=tuple(card.sizes),
        min_rows=card.min_rows,
        widths=dataset.table.widths,
        subgroups=tuple(subgroups(dataset)),
        table_rows=len(dataset.table),
        holdout_rows=len(splits.holdout(0)),
        delta=card.delta,
        adjacency=card.adjacency,
        setup=card.setup,
        fixes=card.fixes,
    )


class LiveBench(Bench):
    def __init__(
        self,
        runner: Runner,
        environment: Environment,
        splits: Splits,
        profile: Profile,
        previous: Previous | None = None,
    ) -> None:
        predecessor = previous.predecessor if previous else None
        super().__init__(replace(subject_of(environment, splits), predecessor=predecessor), profile)
        self._runner = runner
        self._environment = environment
        self._splits = splits
        self._previous = previous

    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[TrialRecord | None]:
        recorded = self._previous.trials if self._previous else {}
        trials = [recorded.get(identity(request.heading)) for request in requests]
        jobs = {i: self._job(requests[i]) for i, trial in enumerate(trials) if trial is None}
        results = self._runner.run(list(jobs.values()), crashes_count=crashes_count)
        for (index, job), result in zip(jobs.items(), results, strict=True):
            trials[index] = _record(requests[index], job, result) if result else None
        return trials

    def _job(self, request: Request) -> Job:
        point, sample, splits = request.point, request.sample, self._splits
        if sample:
            train = splits.train(0, sample.rows) if sample.table is None else sample.table
            holdout = None
        else:
            train = splits.train(request.replicate, point.rows, point.drop, point.shuffled)
            holdout = None if point.shuffled else splits.holdout(request.replicate, point.drop)
        groups = subgroup_columns(splits.dataset) if BY_SUBGROUP in request.scorers else ()
        if point.epsilon is None:
            return Job(train, holdout, request.scorers, groups)
        environment = self._environment
        if point.previous:
            assert self._previous
            assert self._previous.environment
            environment = self._previous.environment
        card = environment.synthesizer.card
        arguments = card.params_for(point.size) | {
            "epsilon": float(point.epsilon),
            "delta": card.delta,
            "rows": sample.rows if sample else point.rows,
            "seed": request.seed,
        }
        if card.gpu:
            arguments["device"] = environment.device
        repeat = request.replicate if request.default_seeding else None
        return Job(train, holdout, request.scorers, groups, environment, arguments, repeat)


def _record(request: Request, job: Job, result: Result) -> TrialRecord:
    trial: TrialRecord = request.heading | {"status": "ok", "key": result.fit_key} | result.fit
    if job.holdout is not None:
        trial["split"] = job.holdout.digest[:16]
    if result.scores:
        trial["scores"] = result.scores
    if scores := result.scores.get(XGBOOST) or result.scores.get(BY_SUBGROUP):
        trial |= {"auc": scores["auc"], "one_class": scores["one_class"]}
    if job.environment and "info" in trial:
        trial |= spending(trial["info"], trial["epsilon"], job.arguments["delta"])
        trial.setdefault("device", job.environment.device)  # older records do not say
    return trial


def spending(info: dict[str, Any], epsilon: float | None, delta: float) -> TrialRecord:
    """What the adapter reported, and what is amiss in it."""
    spent = _amount(info.get("epsilon_spent")) + _amount(info.get("preprocessing_epsilon", 0))
    delta_spent = _amount(info.get("delta_spent", delta))
    steps = info.get("steps")
    flags = ["untrained"] if steps == 0 else []
    if epsilon and (spent > epsilon * (1 + _ROUNDING) or delta_spent > delta * (1 + _ROUNDING)):
        flags.append("overspent")
    return {
        "epsilon_spent": spent if math.isfinite(spent) else "unknown",
        "delta_spent": delta_spent if math.isfinite(spent + delta_spent) else "unknown",
        "steps": steps if isinstance(steps, int | float) else None,
        "flags": flags,
    }


def _amount(reported: object) -> float:
    """NaN for anything that is no spend. JSON has no infinity, so the worker sends it as text."""
    if reported == "inf":
        return math.inf
    if isinstance(reported, int | float) and not isinstance(reported, bool) and reported >= 0:
        return reported
    return math.nan
