"""Where fits and scoring run. This machine is one site, and a Dask cluster is the other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from ..cards.workspace import Synthesizer
from ..data.splits import Subset
from ..errors import near_private_values
from ..folders import cache_folder
from ..model.measure import Measure, Tables
from ..model.records import JsonObject
from ..model.table import Table
from .environments import Environment, Resolver
from .pool import WorkerPool
from .workers import Cancellation, FitOutput, Limits

Rows = Table | Subset

_MEMORY_SHARE = 0.8  # of the machine's, for all fits together
_LEAST_MEMORY_MB = 2048


@dataclass(frozen=True, eq=False)
class Scoring:
    """A measure and its tables, which are loaded only where it runs."""

    measure: Measure[Any]
    synthetic: Rows
    train: Rows | None
    holdout: Rows | None
    subgroup_columns: tuple[str, ...]

    def compute(self) -> JsonObject:
        train, holdout = (None if t is None else t.load() for t in (self.train, self.holdout))
        tables = Tables(self.synthetic.load(), train, holdout, self.subgroup_columns)
        with near_private_values(f"computing {self.measure.name}"):
            return dict(self.measure.compute(tables))


class Site(Protocol):
    """Runs fits and scoring.

    `fit` and `score` block, and take as many callers at once as there are `slots`.
    """

    def slots(self) -> int: ...

    def describe(self) -> str: ...

    def resolve(
        self, synthesizer: Synthesizer, device: str, say: Callable[[str], None]
    ) -> Environment: ...

    def fit(
        self,
        environment: Environment,
        train: Rows,
        arguments: JsonObject,
        cancelled: Cancellation,
    ) -> FitOutput: ...

    def exchange(
        self, mailbox: str, answers: Mapping[str, str], known: Collection[str]
    ) -> dict[str, str]:
        """Calls `Mailbox.exchange` where a trace is running. It takes no slot."""

    def score(self, scoring: Scoring, cancelled: Cancellation) -> JsonObject: ...

    def close(self) -> None: ...


class LocalSite:
    """Runs fits and scoring on this machine.

    A caller waits for its worker and then scores, so each slot keeps one core busy.
    """

    def __init__(self, slots: int, seconds: float, memory_mb: int | None, total_bytes: int) -> None:
        self.resolve = Resolver().resolve
        self._slots = slots
        self._seconds, self._memory_mb, self._total_bytes = seconds, memory_mb, total_bytes
        self._pool = WorkerPool(slots, cache_folder())
        # Each core has a job already, and a product's threads would spin while they wait for one.
        self._one_thread = threadpool_limits(1, user_api="blas")

    def slots(self) -> int:
        return self._slots

    def describe(self) -> str:
        return f"{self._slots} fits at once"

    def fit(
        self,
        environment: Environment,
        train: Rows,
        arguments: JsonObject,
        cancelled: Cancellation,
    ) -> FitOutput:
        on_gpus = len(environment.gpus) * environment.synthesizer.card.fits_per_gpu
        at_once = min(self._slots, on_gpus or self._slots)
        share = max(int(_MEMORY_SHARE * self._total_bytes / at_once) >> 20, _LEAST_MEMORY_MB)
        limits = Limits(self._seconds, self._memory_mb or share)
        return self._pool.fit(environment, train.load(), arguments, limits, cancelled)

    def exchange(
        self, mailbox: str, answers: Mapping[str, str], known: Collection[str]
    ) -> dict[str, str]:
        return self._pool.exchange(mailbox, answers, known)

    def score(self, scoring: Scoring, cancelled: Cancellation) -> JsonObject:
        return scoring.compute()

    def close(self) -> None:
        self._pool.close()
        self._one_thread.restore_original_limits()
