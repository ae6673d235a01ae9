"""One trial: what determines it, how it is done, and what it leaves."""

from __future__ import annotations

import contextlib
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from filelock import Timeout

from .._data.table import Table
from .environments import Environment
from .scoring import evaluator
from .sites import Rows, Scoring, Site
from .store import Record, Store, key_of


@dataclass(frozen=True, eq=False)
class Job:
    """With no `environment`, the real rows are scored as they are."""

    train: Rows
    holdout: Rows | None
    scorers: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    environment: Environment | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    repeat: int | None = None  # tells apart fits that have no seed

    @cached_property
    def fit_key(self) -> str | None:
        if self.environment is None:
            return None
        return key_of(
            {
                "train": self.train.digest,
                "arguments": self.arguments,
                "adapter": self.environment.synthesizer.card.adapter,
                "source": self.environment.source_digest,
                "python": self.environment.python_version,
                "packages": self.environment.packages,
                "device": self.environment.device,
            }
            | ({} if self.repeat is None else {"repeat": self.repeat})
        )


@dataclass(frozen=True)
class Result:
    fit_key: str | None
    fit: Record
    scores: dict[str, Record]  # by scorer
    fitted_now: bool = False


def stored_result(job: Job, store: Store) -> Result | None:
    fit = store.read("fits", job.fit_key) if job.fit_key else {}
    if fit is None:
        return None
    if fit.get("status", "ok") != "ok":
        return Result(job.fit_key, fit, {})
    scores = {}
    for scorer in job.scorers:
        key = _score_key(fit.get("table") or job.train.digest, job, scorer)
        if (record := store.read("scores", key)) is None:
            return None
        scores[scorer] = record
    return Result(job.fit_key, fit, scores)


def perform(job: Job, store: Store, site: Site, cancelled: threading.Event) -> Result:
    if job.fit_key is None:
        return Result(None, {}, _scores(job.train, job, store, site, cancelled))
    lock = store.lock(job.fit_key)
    while not lock.is_locked:
        if cancelled.is_set():
            raise CancelledError
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=0.2)
    try:
        stored = _stored_fit(job, job.fit_key, store)
        fit, synthetic = stored or _fit(job, job.fit_key, store, site, cancelled)
    finally:
        lock.release()
    scores = {} if synthetic is None else _scores(synthetic, job, store, site, cancelled)
    return Result(job.fit_key, fit, scores, fitted_now=stored is None)


def _stored_fit(job: Job, key: str, store: Store) -> tuple[Record, Table | None] | None:
    fit = store.read("fits", key)
    if fit is None:
        return None
    if fit["status"] != "ok":
        return fit, None
    values = store.read_table(key)
    table = None if values is None else Table(job.train.schema, values)
    return (fit, table) if table is not None and table.digest == fit["table"] else None


def _fit(
    job: Job, key: str, store: Store, site: Site, cancelled: threading.Event
) -> tuple[Record, Table | None]:
    assert job.environment
    outcome = site.fit(job.environment, job.train, job.arguments, cancelled)
    fit, table = outcome.record, None
    if outcome.values is None:
        store.write_log(key, outcome.log)
    else:
        table = Table(job.train.schema, outcome.values)
        fit["table"] = table.digest
        store.write_table(key, table.values)
    # A crash is kept like any result: otherwise running again could turn a flaky adapter green.
    if not fit.get("transient"):
        store.write("fits", key, fit)
    return fit, table


def _scores(
    train: Rows, job: Job, store: Store, site: Site, cancelled: threading.Event
) -> dict[str, Record]:
    scores = {}
    for scorer in job.scorers:
        key = _score_key(train.digest, job, scorer)
        if (record := store.read("scores", key)) is None:
            record = site.score(Scoring(train, job.holdout, scorer, job.groups), cancelled)
            store.write("scores", key, record)
        scores[scorer] = record
    return scores


def _score_key(table_digest: str, job: Job, scorer: str) -> str:
    holdout = None if job.holdout is None else job.holdout.digest
    scored = {"table": table_digest, "holdout": holdout, "classifier": scorer}
    return key_of(scored | {"evaluator": evaluator()} | ({"by": job.groups} if job.groups else {}))
