"""Where fits and scoring run. This machine is one site, and a Dask cluster is the other."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from .._cards.workspace import Synthesizer
from .._data.splits import Subset
from .._data.table import Table
from .._folders import cache_folder
from .environments import Environment, Resolver
from .pool import WorkerPool
from .scoring import score
from .workers import Cancellation, Limits, Outcome

Rows = Table | Subset

_MEMORY_SHARE = 0.8  # of the machine's, for all fits together
_LEAST_MEMORY_MB = 2048


@dataclass(frozen=True, eq=False)
class Scoring:
    train: Rows
    holdout: Rows | None
    scorer: str
    groups: tuple[str, ...]


class Site(Protocol):
    """`fit` and `score` block, and take as many callers at once as there are `slots`."""

    def slots(self) -> int: ...

    def describe(self) -> str: ...

    def resolve(
        self, synthesizer: Synthesizer, device: str, say: Callable[[str], None]
    ) -> Environment: ...

    def fit(
        self,
        environment: Environment,
        train: Rows,
        arguments: dict[str, Any],
        cancelled: Cancellation,
    ) -> Outcome: ...

    def score(self, scoring: Scoring, cancelled: Cancellation) -> dict[str, Any]: ...

    def close(self) -> None: ...


class LocalSite:
    """A caller waits for its worker and then scores, so each slot keeps one core busy."""

    def __init__(self, slots: int, seconds: float, memory_mb: int | None, total_bytes: int) -> None:
        self.resolve = Resolver().resolve
        self._slots = slots
        self._seconds, self._memory_mb, self._total_bytes = seconds, memory_mb, total_bytes
        self._pool = WorkerPool(slots, cache_folder())

    def slots(self) -> int:
        return self._slots

    def describe(self) -> str:
        return f"{self._slots} fits at once"

    def fit(
        self,
        environment: Environment,
        train: Rows,
        arguments: dict[str, Any],
        cancelled: Cancellation,
    ) -> Outcome:
        on_gpus = len(environment.gpus) * environment.synthesizer.card.fits_per_gpu
        at_once = min(self._slots, on_gpus or self._slots)
        share = max(int(_MEMORY_SHARE * self._total_bytes / at_once) >> 20, _LEAST_MEMORY_MB)
        limits = Limits(self._seconds, self._memory_mb or share)
        return self._pool.fit(environment, train.load(), arguments, limits, cancelled)

    def score(self, scoring: Scoring, cancelled: Cancellation) -> dict[str, Any]:
        holdout = None if scoring.holdout is None else scoring.holdout.load()
        return score(scoring.train.load(), holdout, scoring.scorer, scoring.groups)

    def close(self) -> None:
        self._pool.close()
