"""The bench that fits real synthesizers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

from ..cards.models import SynthesizerCard
from ..data.dataset import Dataset
from ..data.finishing import changes_rows, finish, rows_to_ask
from ..data.splits import Splits
from ..data.subgroups import subgroup_columns
from ..model.bench import Bench, Request, Tracing
from ..model.plan import Profile
from ..model.policy import DEFAULT_POLICY, Policy
from ..model.records import JsonObject
from ..model.subject import Column, Planned, Predecessor, Subject
from ..model.table import Schema, Table
from ..model.trial import Trial, spending
from ..privacy.budget import fit_delta_of
from ..privacy.statement import release_delta
from ..tracer.tables import constant_table, first_table
from ..worker import SPECIAL
from . import compiler_flags
from .disclosing import for_reviewers
from .environments import Environment
from .runner import Runner, Work
from .sites import Rows
from .trials import Job, Result
from .withholding import with_detail, withheld, without_numbers


@dataclass(frozen=True)
class PredecessorTrials:
    """Where a gate's older trials come from: an environment, or a baseline's records."""

    predecessor: Predecessor
    environment: Environment | None = None
    recorded: Mapping[object, Trial] = field(default_factory=dict)  # by identity
    splits: Splits | None = None  # those that they were recorded on


def subject_of(environment: Environment, splits: Splits, policy: Policy) -> Subject:
    card, dataset = environment.synthesizer.card, splits.dataset
    return Subject(
        synthesizer=environment.synthesizer.name,
        dataset=dataset.name,
        full_rows=splits.training_rows,
        dimension=dataset.table.dimension,
        has_baseline=card.baseline,
        sizes=tuple(card.sizes),
        min_rows=card.min_rows,
        widths=dataset.table.widths,
        subgroups=tuple(splits.subgroups),
        table_rows=splits.table_rows,
        holdout_rows=splits.holdout_rows,
        delta=_row_delta(card, splits, policy),
        adjacency=card.adjacency,
        setup=card.setup,
        fixes=card.fixes,
        target=dataset.table.target_kind,
        rows_per_person=dataset.card.max_rows_per_person,
        is_pure=card.dp_variant == "pure",
        vouches_for_noise=card.noise.complete,
        named_functions=tuple(card.noise.functions),
        columns=_columns_of(dataset),
        dropped=tuple(dataset.card.drop),
        has_rules=bool(dataset.card.rules),
        binning=card.effective_binning,
    )


def _columns_of(dataset: Dataset) -> dict[str, Column]:
    card, schema = dataset.card, dataset.table.schema
    in_rules = (name for named in schema.get("rules", {}).values() for name in named)
    needed = {card.target, *card.subgroups, *in_rules}
    columns = {}
    for name, column in schema["columns"].items():
        keys = card.columns[name].model_dump(exclude_none=True) if name in card.columns else {}
        columns[name] = Column(
            kind="date" if "date" in column else "time" if "time" in column else column["kind"],
            categories=len(column.get("categories", ())),
            keys=tuple(keys),
            false_keys=tuple(key for key, value in keys.items() if value is False),
            is_needed=name in needed,
        )
    return columns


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
        policy: Policy = DEFAULT_POLICY,
    ) -> None:
        predecessor = older.predecessor if older else None
        if older and older.splits:
            splits = older.splits
        subject = subject_of(environment, splits, policy)
        subject = replace(subject, predecessor=predecessor, planned=planned or Planned())
        super().__init__(subject, profile)
        self.policy = policy
        self._runner = runner
        self.environment = environment
        self.splits = splits
        self._older = older

    def finished_table(self, trial: Trial) -> Table | None:
        """Returns the rows that were scored in a trial on the dataset, if they are still stored."""
        values = self._runner.store.read_table(str(trial.key))
        if values is None:
            return None
        return finish(Table(self.splits.dataset.table.schema, values), trial.rows)

    def prefetching(self, *works: Callable[[Bench], object]) -> AbstractContextManager[None]:
        def on_a_copy(work: Callable[[Bench], object], runner: Runner) -> Work:
            other = copy(self)
            Bench.__init__(other, self.subject, self.profile)
            other._runner = runner
            return partial(work, other)

        return self._runner.prefetching(*(partial(on_a_copy, work) for work in works))

    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[Trial | None]:
        trials = list(map(self._recorded, requests))
        if self.splits.key:  # an earlier synthgate recorded them whole
            trials = [each and without_numbers(each, self.subject.delta) for each in trials]
        jobs = {i: self._job(requests[i]) for i, trial in enumerate(trials) if trial is None}
        results = self._runner.run(list(jobs.values()), crashes_count=crashes_count)
        for (index, job), result in zip(jobs.items(), results, strict=True):
            trials[index] = self._trial(requests[index], job, result) if result else None
        return trials

    def _recorded(self, request: Request) -> Trial | None:
        """Returns the baseline's trial, with only the scores that were asked for."""
        if not (self._older and request.point.previous):
            return None
        trial = self._older.recorded.get(request.setting.identity)
        asked = {measure.name for measure in request.measures}
        return trial and trial.changed(scores={n: s for n, s in trial.scores.items() if n in asked})

    def _job(self, request: Request) -> Job:
        point, sample, splits = request.point, request.sample, self.splits
        train: Rows
        if traced := request.tracing:
            schema = _traced_schema(splits.dataset)
            if traced.is_constant:
                values = constant_table(schema, traced.rows)
            else:
                values = first_table(schema, traced.rows, with_missing=traced.with_missing)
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
        environment = self.environment
        if point.previous:
            assert self._older
            assert self._older.environment
            environment = self._older.environment
        if request.tracing or request.default_seeding:
            # These test the code that a release runs. A GPU's sums could not be replayed.
            environment = environment.on_cpu
        card = environment.synthesizer.card
        # Samples and traces test the adapter itself, so nothing finishes their rows.
        is_finished = sample is None and changes_rows(train.schema)
        arguments: JsonObject = card.params_for(point.size) | {
            "epsilon": float(point.epsilon),
            "delta": _row_delta(card, splits, self.policy),
            "rows": sample.rows if sample else rows_to_ask(train.schema, point.rows),
            "seed": splits.seed(request.seed) if request.has_real_rows else request.seed,
        }
        if card.gpu:
            arguments["device"] = environment.device
        if request.fresh:
            arguments[SPECIAL] = {"fresh": request.fresh}
        if request.tracing:
            arguments[SPECIAL] = {"trace": _trace_order(card, request.tracing)}
            if splits.key:  # or its key in the store would be a plain hash of labels and bounds
                arguments[SPECIAL]["salt"] = splits.key.fingerprint("traces")
        if sample and (flags := compiler_flags.cheap_flags(environment)):
            arguments.setdefault(SPECIAL, {})[compiler_flags.KEY] = flags
        repeat = request.replicate if request.default_seeding else None
        finished = point.rows if is_finished else None
        return Job(
            train, holdout, request.measures, groups, environment, arguments, repeat, finished
        )

    def _trial(self, request: Request, job: Job, result: Result) -> Trial:
        has_private_rows = request.has_real_rows and self.splits.key is not None
        fit = with_detail(result.fit, has_private_rows=has_private_rows)
        # A traced fit has no real rows, but it has the real labels.
        is_made_up = request.sample is not None and request.sample.table is not None
        if job.environment and not is_made_up:
            fit = withheld(fit, job.environment, job.train.schema)
        if result.too_few_rows:
            fit = fit.changed(status="refused", message=result.too_few_rows)
        trial = request.answered(key=result.fit_key, **fit.given())
        if job.holdout is not None:
            trial = trial.changed(split=job.holdout.digest[:16])
        for measure in job.measures:
            if (score := result.scores.get(measure.name)) is not None:
                headline = {key: score[key] for key in measure.headline if key in score}
                trial = trial.changed(scores=result.scores, **headline)
        if job.environment and trial.status == "ok":
            spent = spending(trial.info, trial.epsilon, job.arguments["delta"])
            trial = trial.changed(**spent.given())
        if has_private_rows:
            trial = without_numbers(trial, self.subject.delta)
        return trial if is_made_up else for_reviewers(trial, job.measures, self.splits)


def _traced_schema(dataset: Dataset) -> Schema:
    """Replaces bounds that were read from private rows, which a scale or sensitivity would show."""
    schema = deepcopy(dataset.table.schema)
    for name, column in schema["columns"].items():
        declared = dataset.card.columns.get(name)
        if "bounds" in column and not (dataset.card.is_public or (declared and declared.span)):
            column["bounds"] = [0, 1000]
    return schema


def planned_delta(card: SynthesizerCard, splits: Splits, policy: Policy) -> float:
    """Returns the δ of the planned release, for a person."""
    rows = splits.table_rows if policy.may_show_rows(is_public=splits.key is None) else None
    return release_delta(card.delta, is_default=card.delta_is_default, public_rows=rows)


def _row_delta(card: SynthesizerCard, splits: Splits, policy: Policy) -> float:
    delta = planned_delta(card, splits, policy)
    return fit_delta_of(policy.epsilon, delta, splits.dataset.card.max_rows_per_person)


def _trace_order(card: SynthesizerCard, asked: Tracing) -> JsonObject:
    return {
        "functions": card.noise.model_dump()["functions"],
        "shortcuts": card.noise.shortcuts,
        "replaces": card.adjacency == "replace",
        "neighbours": asked.neighbours,
        "is_plain": asked.is_plain,
    }
