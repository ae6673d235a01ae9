"""Keeps workers warm between fits."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

from .._bench import ANSWERED
from .._data.table import Table
from .environments import Environment
from .scratch import sweep
from .workers import Limits, Outcome, Worker


class WorkerPool:
    """Keeps at most `size` workers, for at most that many callers at once."""

    def __init__(self, size: int, cache: Path, limits: Limits) -> None:
        sweep()
        self._size = size
        self._cache = cache
        self._limits = limits
        self._idle: list[Worker] = []
        self._busy = 0
        self._lock = threading.Lock()

    def fit(
        self,
        environment: Environment,
        train: Table,
        arguments: dict[str, Any],
        cancelled: threading.Event,
    ) -> Outcome:
        # A library that seeds itself on import shows it only in a process's first fit.
        worker = self._take(environment, fresh=arguments["seed"] is None)
        reusable = False
        try:
            outcome = worker.fit(train, arguments, self._limits, cancelled)
            returned = outcome.record["status"] in (*ANSWERED, "invalid")
            reusable = returned and not worker.has_grown()
            return outcome
        finally:
            with self._lock:
                self._busy -= 1
                if reusable:
                    self._idle.append(worker)
                else:
                    worker.stop()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().stop()

    def _take(self, environment: Environment, *, fresh: bool) -> Worker:
        with self._lock:
            worker = next((w for w in self._idle if not fresh and w.can_serve(environment)), None)
            if worker:
                self._idle.remove(worker)
            else:
                if self._idle and len(self._idle) + self._busy >= self._size:
                    self._idle.pop(0).stop()
                worker = Worker(environment, self._cache)
            self._busy += 1
            return worker
