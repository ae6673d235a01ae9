"""One trial: what determines it, how it is done, and what it leaves."""

from __future__ import annotations

import contextlib
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from filelock import Timeout

from ..data import finishing
from ..measures.libraries import versions_of
from ..model.measure import Measure, Measures
from ..model.records import JsonObject
from ..model.table import Table
from ..model.trial import Fit
from .environments import Environment, worker_digest
from .replays import fit_with_replays
from .silence import captured_output
from .sites import Rows, Scoring, Site
from .slots import Slots
from .store import Store, key_of

_REAL_ROWS = Fit(status="ok")


@dataclass(frozen=True, eq=False)
class Job:
    """A fit and its scoring. With no `environment`, the real rows are scored as they are."""

    train: Rows
    holdout: Rows | None
    measures: Measures = ()
    subgroup_columns: tuple[str, ...] = ()
    environment: Environment | None = None
    arguments: JsonObject = field(default_factory=dict)  # for the adapter
    repeat: int | None = None  # tells apart fits that have no seed
    finished_rows: int | None = None  # None if its rows are scored as the adapter gave them

    @cached_property
    def fit_key(self) -> str | None:
        """Hashes what is known before the fit. Its record says what else it imported."""
        if self.environment is None:
            return None
        return key_of(
            {
                "train": self.train.digest,
                "arguments": self.arguments,
                "repeat": self.repeat,
                "adapter": self.environment.synthesizer.card.adapter,
                "together": self.environment.synthesizer.card.together,
                "source": self.environment.source_digest,
                "worker": worker_digest(),
                "python": self.environment.python_version,
                "packages": self.environment.packages,
                "device": self.environment.device,
            }
        )

    @property
    def work_key(self) -> str:
        """Names what is scored: the fit, or else the real rows."""
        return self.fit_key or self.train.digest

    @property
    def own_measures(self) -> Measures:
        return tuple(measure for measure in self.measures if measure.revision is None)

    def scores_finished(self, measure: Measure[Any]) -> bool:
        return self.finished_rows is not None and not measure.reads_unfinished

    def scoring(self, measure: Measure[Any], synthetic: Rows) -> Scoring:
        train = self.train if measure.reads_train else None
        groups = self.subgroup_columns if measure.reads_subgroups else ()
        return Scoring(measure, synthetic, train, self.holdout, groups)

    def score_key(self, measure: Measure[Any], synthetic_digest: str) -> str:
        scored: dict[str, object] = {
            "table": synthetic_digest,
            "holdout": None if self.holdout is None else self.holdout.digest,
            "measure": measure.name,
            "evaluator": versions_of(measure),
        }
        if measure.reads_train:
            scored["train"] = self.train.digest
        if measure.reads_subgroups:
            scored["by"] = self.subgroup_columns
        if self.scores_finished(measure):
            scored["finished"] = finishing.REVISION, self.finished_rows
        return key_of(scored)


@dataclass(frozen=True)
class Result:
    fit_key: str | None
    fit: Fit
    scores: dict[str, JsonObject]  # by measure
    fitted_now: bool = False
    unscored: Rows | None = None  # the synthetic table, until the user's own measures have seen it
    too_few_rows: str = ""  # why finishing refused the fit's table


def stored_result(job: Job, store: Store) -> Result | None:
    fit = stored_fit(job, store)
    if fit is None:
        return None
    if fit.status != "ok":
        return Result(job.fit_key, fit, {})
    if job.own_measures:
        return None
    scores = {}
    for measure in job.measures:
        key = job.score_key(measure, fit.table or job.train.digest)
        if (score := store.read("scores", key)) is None:
            return None
        scores[measure.name] = score
    return Result(job.fit_key, fit, scores)


def stored_fit(job: Job, store: Store) -> Fit | None:
    """Reads the job's fit, unless something that it imported, or tried to, has since changed."""
    if not (job.fit_key and job.environment):
        return _REAL_ROWS
    record = store.read("fits", job.fit_key)
    if record is None:
        return None
    fit, installed = Fit.model_validate(record), job.environment.installed
    if installed.changes_since(fit.other_packages) or installed.providing(record["not_provided"]):
        return None
    files = record.get("other_files", {})
    return fit if all(job.environment.hash_of(name) == files[name] for name in files) else None


def perform(job: Job, store: Store, site: Site, slots: Slots, cancelled: threading.Event) -> Result:
    if job.fit_key is None:
        return _scored(Result(None, _REAL_ROWS, {}), job.train, job, store, site, cancelled)
    lock = store.lock(job.fit_key)
    while not lock.is_locked:
        if cancelled.is_set():
            raise CancelledError
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=0.2)
    try:
        stored = _stored_with_table(job, job.fit_key, store)
        fit, synthetic = stored or _fit(job, job.fit_key, store, site, slots, cancelled)
    finally:
        lock.release()
    result = Result(job.fit_key, fit, {}, fitted_now=stored is None)
    return result if synthetic is None else _scored(result, synthetic, job, store, site, cancelled)


def with_own_scores(job: Job, result: Result, store: Store) -> Result:
    """Adds the scores of the user's own measures.

    Call it in the main thread, where a user's function can be interrupted. What it prints or warns
    of may quote rows, so that goes to the fit's private log.
    """
    if result.unscored is None:
        return result
    scores = dict(result.scores)
    with captured_output() as output:
        for measure in job.own_measures:
            scores[measure.name] = job.scoring(measure, result.unscored).compute()
    if result.fit_key:
        store.write_log(result.fit_key, output.getvalue())
    return replace(result, scores=scores, unscored=None)


def _stored_with_table(job: Job, key: str, store: Store) -> tuple[Fit, Table | None] | None:
    fit = stored_fit(job, store)
    if fit is None:
        return None
    if fit.status != "ok":
        return fit, None
    values = store.read_table(key)
    table = None if values is None else Table(job.train.schema, values)
    return (fit, table) if table is not None and table.digest == fit.table else None


def _fit(
    job: Job, key: str, store: Store, site: Site, slots: Slots, cancelled: threading.Event
) -> tuple[Fit, Table | None]:
    assert job.environment
    output = fit_with_replays(site, slots, job.environment, job.train, job.arguments, cancelled)
    fit, table, installed = output.fit, None, job.environment.installed
    imported = installed.providing(output.modules)
    others = {name: imported[name] for name in imported if name not in job.environment.packages}
    if others:
        fit = fit.changed(other_packages=others)
    if output.values is None:
        store.write_log(key, output.log)
    else:
        table = Table(job.train.schema, output.values)
        fit = fit.changed(table=table.digest)
        store.write_table(key, table.values)
    # A crash is kept like any result: otherwise running again could turn a flaky adapter green.
    if not fit.transient:
        not_provided = installed.not_providing(output.modules)
        files = (file for name in not_provided for file in output.modules[name])
        also = {"not_provided": not_provided, "other_files": job.environment.other_files(files)}
        store.write("fits", key, fit.to_json() | also)
    return fit, table


def _scored(
    result: Result, synthetic: Rows, job: Job, store: Store, site: Site, cancelled: threading.Event
) -> Result:
    finished, scores = synthetic, {}
    if job.finished_rows and any(map(job.scores_finished, job.measures)):
        try:
            finished = finishing.finish(synthetic.load(), job.finished_rows)
        except finishing.TooFewRows as shortage:
            return replace(result, too_few_rows=str(shortage))
    for measure in job.measures:
        if measure not in job.own_measures:
            key = job.score_key(measure, synthetic.digest)
            if (score := store.read("scores", key)) is None:
                rows = finished if job.scores_finished(measure) else synthetic
                score = site.score(job.scoring(measure, rows), cancelled)
                store.write("scores", key, score)
            scores[measure.name] = score
    return replace(result, scores=scores, unscored=finished if job.own_measures else None)
