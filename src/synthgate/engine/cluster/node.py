"""A run's part of one Dask worker: its environments, tables and warm fit processes."""

from __future__ import annotations

import math
import tempfile
import threading
from collections.abc import Collection, Mapping
from concurrent.futures import CancelledError
from dataclasses import replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from distributed import Reschedule, Status, Worker, WorkerPlugin, get_worker
from distributed.system import MEMORY_LIMIT

from ...data.splits import Subset
from ...errors import InputError
from ...measures.libraries import scoring_libraries
from ...model.measure import Measure
from ...model.records import JsonObject
from ...model.table import Table
from ..environments import Environment, worker_digest
from ..scratch import Scratch
from ..sites import LocalSite, Rows, Scoring
from ..workers import FitOutput
from .parcels import Answer, Order, Recipe, ShippedRows, require_same

GPU = "GPU"  # the Dask resource, one for each card
_SHUTDOWN_SECONDS = 2
_GONE = "this run's tables are gone, as when the scheduler has restarted. Run again."


def own_versions() -> dict[str, str]:
    ours = {"synthgate": version("synthgate"), "the worker's source": worker_digest()[:16]}
    return ours | scoring_libraries()


class Shipment(WorkerPlugin):
    """A table or a recipe. Dask gives a plugin to each worker once, also to one that joins later.

    Scattered data would not do: Dask drops its spare copies, spills it to disk, and loses it with
    its worker.
    """

    def __init__(self, content: Table | Recipe) -> None:
        self.content = content


class Node(WorkerPlugin):
    def __init__(self, seconds: float, memory_mb: int | None) -> None:
        self._limits = seconds, memory_mb
        self._client_versions = own_versions()

    def setup(self, worker: Worker) -> None:
        self._worker = worker
        self._site = LocalSite(worker.state.nthreads, *self._limits, MEMORY_LIMIT)
        self._scratch = Scratch()
        self._environments: dict[str, Environment] = {}
        self._resolving = threading.Lock()
        self._closed = threading.Event()

    def teardown(self, worker: Worker) -> None:
        self._closed.set()
        self._site.close()
        self._scratch.remove()

    def carry_out(self, order: Order) -> Answer:
        try:
            require_same("its own software differs", own_versions(), self._client_versions)
            return Answer(getattr(self, order.method)(*order.arguments))
        except CancelledError:
            raise Reschedule from None  # which Dask ignores if nobody waits for the task
        except InputError as error:
            problem = str(error)
        except OSError as error:
            problem = f"a file cannot be written ({error.strerror}). Free some space there."
        if self._closed.is_set():
            raise Reschedule
        return Answer(problem=f"On the worker {self._worker.name}, {problem}")

    def check(self, recipe: str) -> None:
        expected = self._shipped(recipe).expected
        if expected.device == "cpu" or self._gpus():
            self._environment(recipe)

    def fit(self, recipe: str, train: Table | ShippedRows, arguments: JsonObject) -> FitOutput:
        environment = self._environment(recipe)
        output = self._site.fit(environment, self._rows(train), arguments, self._cancellation())
        # A batch system signals every process of a job, and the fit may hear it first.
        if output.fit.transient and self._closed.wait(_SHUTDOWN_SECONDS):
            raise CancelledError
        return output

    def exchange(
        self, mailbox: str, answers: Mapping[str, str], known: Collection[str]
    ) -> dict[str, str]:
        return self._site.exchange(mailbox, answers, known)

    def score(
        self,
        measure: Measure[Any],
        synthetic: Table | ShippedRows,
        real: list[Table | ShippedRows | None],
        subgroup_columns: tuple[str, ...],
    ) -> JsonObject:
        train, holdout = (None if rows is None else self._rows(rows) for rows in real)
        scoring = Scoring(measure, self._rows(synthetic), train, holdout, subgroup_columns)
        return self._site.score(scoring, self._cancellation())

    def _environment(self, name: str) -> Environment:
        with self._resolving:
            if name not in self._environments:
                recipe = self._shipped(name)
                synthesizer = recipe.unpack(Path(tempfile.mkdtemp(dir=self._scratch.path)))
                found = self._site.resolve(synthesizer, recipe.expected.device, print, recipe.pins)
                recipe.require_match(found)
                gpus = dict(islice(found.gpus.items(), self._gpus()))
                self._environments[name] = replace(found, gpus=gpus)
            return self._environments[name]

    def _gpus(self) -> int:
        return math.ceil(self._worker.state.total_resources.get(GPU, 0))

    def _rows(self, rows: Table | ShippedRows) -> Rows:
        if isinstance(rows, Table):
            return rows
        return Subset(self._shipped(rows.shipment), rows.rows, rows.drop, rows.shuffle_seed)

    def _shipped(self, name: str) -> Any:
        shipment = self._worker.plugins.get(name)
        if not isinstance(shipment, Shipment):
            raise InputError(_GONE)
        return shipment.content

    def _cancellation(self) -> _TaskEnded:
        task = self._worker.state.tasks[self._worker.get_current_task()]
        return _TaskEnded(task, self._closed)


class _TaskEnded:
    """Tells a fit that its task was cancelled, or that its node is closing.

    Dask cannot stop a running thread. It only marks the task, which the fit must notice.
    """

    def __init__(self, task: Any, closed: threading.Event) -> None:
        self._task, self._closed = task, closed

    def is_set(self) -> bool:
        return self._task.state == "cancelled" or self._closed.is_set()


def carry_out(order: Order) -> Answer:
    """Hands an order to its run's node. It is the one function that runs as a task."""
    worker = get_worker()
    if isinstance(node := worker.plugins.get(order.run), Node):
        return node.carry_out(order)
    if worker.status is not Status.running:
        raise Reschedule
    return Answer(problem=f"On the worker {worker.name}, {_GONE}")


def exchange(order: Order, dask_worker: Worker) -> dict[str, str]:
    """Reaches a trace's mailbox. It is no task, since every thread of the node may be busy."""
    node = dask_worker.plugins.get(order.run)
    return node.exchange(*order.arguments) if isinstance(node, Node) else {}
