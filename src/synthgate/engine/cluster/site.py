"""Turns the runner's fits and scorings into orders for the cluster's nodes."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from ...cards.workspace import Synthesizer
from ...model.records import JsonObject
from ...model.table import Table
from ...worker import SPECIAL
from ..environments import Environment, Resolver
from ..gpus import share_of_gpu
from ..sites import Rows, Scoring
from ..workers import Cancellation, FitOutput
from .connection import Connection
from .node import GPU
from .parcels import Recipe, ShippedRows

_NEVER = threading.Event()


class ClusterSite:
    def __init__(self, connection: Connection, most_jobs: int | None) -> None:
        self._connection = connection
        self._most_jobs = most_jobs
        self._resolver = Resolver()
        self._recipes: dict[Environment, str] = {}

    def slots(self) -> int:
        threads = max(sum(self._connection.workers().values()), 1)
        return min(threads, self._most_jobs or threads)

    def describe(self) -> str:
        connection = self._connection
        if not connection.is_open:
            return "on a Dask cluster"
        secure = connection.address.startswith("tls://")
        return (
            f"{self.slots()} fits at once on a Dask cluster. Private "
            f"rows travel to it {'over TLS' if secure else 'UNENCRYPTED; see tls:// addresses'}"
        )

    def resolve(
        self, synthesizer: Synthesizer, device: str, say: Callable[[str], None]
    ) -> Environment:
        """Resolves the environment here, and then on each worker.

        A later worker is checked before its first fit.
        """
        connection, is_capable = self._connection, synthesizer.card.gpu
        connection.await_worker(_NEVER, with_gpu=is_capable and device == "cuda")
        environment = self._resolver.resolve(synthesizer, "cpu", say)
        if is_capable and device != "cpu" and connection.workers(with_gpu=True):
            environment = replace(environment, device="cuda")
        variants = dict.fromkeys([environment, environment.on_cpu])
        recipes = {each: connection.ship(each, Recipe.of(each)) for each in variants}
        self._recipes |= recipes
        checks = [
            connection.submit("check", recipe, workers=[address], allow_other_workers=True)
            for recipe in recipes.values()
            for address in connection.workers()
        ]
        for check in checks:
            connection.answer(check, _NEVER)
        return environment

    def fit(
        self,
        environment: Environment,
        train: Rows,
        arguments: JsonObject,
        cancelled: Cancellation,
    ) -> FitOutput:
        with_gpu = environment.device == "cuda"
        share = share_of_gpu(environment.synthesizer.card)
        mailbox = arguments.get(SPECIAL, {}).get("mailbox", "")
        resources = {GPU: share} if with_gpu else None
        order = self._recipes[environment], self._pack(train), arguments
        fit = self._connection.submit("fit", *order, name=mailbox, resources=resources)
        output: FitOutput = self._connection.answer(fit, cancelled, with_gpu=with_gpu)
        return output

    def exchange(
        self, mailbox: str, answers: Mapping[str, str], known: Collection[str]
    ) -> dict[str, str]:
        return self._connection.exchange(mailbox, answers, known)

    def score(self, scoring: Scoring, cancelled: Cancellation) -> JsonObject:
        real = [None if t is None else self._pack(t) for t in (scoring.train, scoring.holdout)]
        order = scoring.measure, self._pack(scoring.synthetic), real, scoring.subgroup_columns
        return dict(self._connection.answer(self._connection.submit("score", *order), cancelled))

    def close(self) -> None:
        self._connection.close()

    def _pack(self, rows: Rows) -> Table | ShippedRows:
        """Turns real rows into a reference to their shipped table.

        Any other table goes as it is.
        """
        if isinstance(rows, Table):
            return rows
        shipment = self._connection.ship(rows.whole.digest, rows.whole)
        return ShippedRows(shipment, rows.rows, rows.drop, rows.shuffle_seed)
