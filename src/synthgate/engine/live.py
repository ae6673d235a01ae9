"""The bench that fits real synthesizers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..cards.models import SynthesizerCard
from ..model.bench import Bench, Request, Tracing
from ..model.plan import Profile
from ..model.records import JsonObject
from ..model.subject import Planned, Predecessor, Subject
from ..model.table import Table
from ..model.trial import Trial, spending
from ..tables.splits import Splits, training_rows
from ..tables.subgroups import subgroup_columns, subgroups
from ..worker import SPECIAL, tracing
from ..worker.tracing.tables import constant_table, first_table
from .environments import Environment
from .runner import Runner
from .sites import Rows
from .trials import Job, Result
from .withholding import withheld


@dataclass(frozen=True)
class PredecessorTrials:
    """Where a gate's older trials come from: an environment, or a baseline's records."""

    predecessor: Predecessor
    environment: Environment | None = None
    recorded: Mapping[object, Trial] = field(default_factory=dict)  # by identity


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
        target=dataset.table.target_kind,
        rows_per_person=dataset.card.max_rows_per_person,
        is_pure=card.dp_variant == "pure",
        vouches_for_noise=card.noise.complete,
        named_functions=tuple(card.noise.functions),
    )


class LiveBench(Bench):
    has_rows = True

    def __init__(
        self,
        runner: Runner,
        environment: Environment,
        splits: Splits,
        profile: Profile,
        older: PredecessorTrials | None = None,
        planned: Planned | None = None,
        delta_share: float = 1,
    ) -> None:
        predecessor = older.predecessor if older else None
        subject = replace(subject_of(environment, splits), predecessor=predecessor, planned=planned)
        super().__init__(replace(subject, delta=subject.delta * delta_share), profile)
        self._delta_share = delta_share  # of a person's δ, what one row may have
        self._runner = runner
        self._environment = environment
        self._splits = splits
        self._older = older

    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[Trial | None]:
        recorded = self._older.recorded if self._older else {}
        trials = [recorded.get(r.setting.identity) if r.point.previous else None for r in requests]
        jobs = {i: self._job(requests[i]) for i, trial in enumerate(trials) if trial is None}
        results = self._runner.run(list(jobs.values()), crashes_count=crashes_count)
        for (index, job), result in zip(jobs.items(), results, strict=True):
            trials[index] = _trial(requests[index], job, result) if result else None
        return trials

    def _job(self, request: Request) -> Job:
        point, sample, splits = request.point, request.sample, self._splits
        train: Rows
        if traced := request.tracing:
            schema = splits.dataset.table.schema
            if traced.is_constant:
                values = constant_table(schema, traced.rows)
            else:
                values = first_table(schema, traced.rows, with_gaps=traced.with_gaps)
            train, holdout = Table(schema, values), None
        elif sample:
            train = splits.train(0, sample.rows) if sample.table is None else sample.table
            holdout = None
        else:
            train = splits.train(request.replicate, point.rows, point.drop, point.shuffled)
            holdout = None if point.shuffled else splits.holdout(request.replicate, point.drop)
        groups = subgroup_columns(splits.dataset)
        if point.epsilon is None:
            return Job(train, holdout, request.measures, groups)
        environment = self._environment
        if point.previous:
            assert self._older
            assert self._older.environment
            environment = self._older.environment
        card = environment.synthesizer.card
        arguments = card.params_for(point.size) | {
            "epsilon": float(point.epsilon),
            "delta": card.delta * self._delta_share,
            "rows": sample.rows if sample else point.rows,
            "seed": request.seed,
        }
        if card.gpu:
            arguments["device"] = environment.device
        if request.fresh:
            arguments[SPECIAL] = {"fresh": request.fresh}
        if request.tracing:
            arguments[SPECIAL] = {"trace": _trace_order(card, request.tracing)}
            arguments |= {"device": "cpu"} if card.gpu else {}  # a GPU's sums are not repeatable
        repeat = request.replicate if request.default_seeding else None
        return Job(train, holdout, request.measures, groups, environment, arguments, repeat)


def _trace_order(card: SynthesizerCard, asked: Tracing) -> JsonObject:
    return {
        "revision": tracing.REVISION,
        "functions": card.noise.model_dump()["functions"],
        "replaces": card.adjacency == "replace",
        "neighbours": asked.neighbours,
    }


def _trial(request: Request, job: Job, result: Result) -> Trial:
    fit, is_made_up = result.fit, request.sample and request.sample.table is not None
    if job.environment and not is_made_up:  # a traced fit has the real labels too
        fit = withheld(fit, job.environment, job.train.schema)
    trial = request.answered(key=result.fit_key, **fit.given())
    if job.holdout is not None:
        trial = trial.changed(split=job.holdout.digest[:16])
    if result.scores:
        scored = [(measure.headline, result.scores[measure.name]) for measure in job.measures]
        headlines = {key: score[key] for keys, score in scored for key in keys if key in score}
        trial = trial.changed(scores=result.scores, **headlines)
    if job.environment and trial.status == "ok":
        spent = spending(trial.info, trial.epsilon, job.arguments["delta"])
        # Older records do not name their device.
        trial = trial.changed(**spent.given(), device=trial.device or job.environment.device)
    return trial
