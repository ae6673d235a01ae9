"""Keeps workers warm between fits."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

from ..model.records import JsonObject
from ..model.table import Table
from ..tracer.mailbox import Mailbox
from ..worker import SPECIAL
from .compiler_flags import flags_of
from .environments import Environment
from .gathering import Gathering
from .gpus import lease
from .scratch import sweep
from .workers import Cancellation, FitOutput, Limits, Replicate, Worker


class WorkerPool:
    """Keeps at most `size` workers, for at most that many callers at once."""

    def __init__(self, size: int, cache: Path) -> None:
        sweep()
        self._size = size
        self._cache = cache
        self._idle: list[Worker] = []
        self._busy = 0
        self._mailboxes: dict[str, Mailbox] = {}  # of the traces that are running
        self._closed = False
        self._lock = threading.Lock()
        self._gathering = Gathering()

    def fit(
        self,
        environment: Environment,
        train: Table,
        arguments: JsonObject,
        limits: Limits,
        cancelled: Cancellation,
    ) -> FitOutput:
        replicate = Replicate(train, arguments["seed"])
        fit_all = partial(self._fit_all, environment, arguments, limits, cancelled)
        # On the CPU each replicate has a core, and its result is then the same to the last bit.
        is_together = environment.gpus and environment.synthesizer.card.together
        if not is_together or _needs_a_new_process(arguments):
            return fit_all(lambda: [replicate])[0]
        shared = json.dumps([arguments | {"seed": None}, train.schema, len(train)])
        return self._gathering.fit((id(environment), shared), replicate, fit_all, cancelled)

    def exchange(
        self, mailbox: str, answers: Mapping[str, str], known: Collection[str]
    ) -> dict[str, str]:
        found = self._mailboxes.get(mailbox)
        return found.exchange(answers, known) if found else {}

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().stop()

    def _fit_all(
        self,
        environment: Environment,
        arguments: JsonObject,
        limits: Limits,
        cancelled: Cancellation,
        replicates: Callable[[], list[Replicate]],
    ) -> list[FitOutput]:
        flags = flags_of(arguments)

        def is_warm(gpu: str) -> bool:
            with self._lock:
                return any(worker.can_serve(environment, gpu, flags) for worker in self._idle)

        fits_per_gpu = environment.synthesizer.card.fits_per_gpu
        with lease(environment.gpus, fits_per_gpu, self._cache, cancelled, is_warm) as gpu:
            worker = self._take(environment, gpu, flags, fresh=_needs_a_new_process(arguments))
            reusable = False
            if mailbox := arguments.get(SPECIAL, {}).get("mailbox"):
                self._mailboxes[mailbox] = worker.mailbox
            try:
                outputs = worker.fit(replicates(), arguments, limits, cancelled)
                returned = outputs[0].fit.status in ("ok", "refused", "invalid")
                is_hooked = "trace" in arguments.get(SPECIAL, {})
                # A release's fit has no seed. Its draw must not linger in an idle worker's folder.
                is_seeded = arguments["seed"] is not None
                reusable = returned and is_seeded and not is_hooked and not worker.has_grown()
            finally:
                self._mailboxes.pop(mailbox, None)
                self._give_back(worker, reusable=reusable)
        if environment.source_changed():  # the result may belong to either version
            return [FitOutput.lost("its source changed during the run; run again")]
        return outputs

    def _take(
        self, environment: Environment, gpu: str | None, flags: str, *, fresh: bool
    ) -> Worker:
        with self._lock:
            suitable = (w for w in self._idle if not fresh and w.can_serve(environment, gpu, flags))
            if worker := next(suitable, None):
                self._idle.remove(worker)
            else:
                if gpu and environment.synthesizer.card.fits_per_gpu == 1:
                    self._stop_idle_workers_on(gpu)
                if self._idle and len(self._idle) + self._busy >= self._size:
                    self._idle.pop(0).stop()
                worker = Worker(environment, gpu, self._cache, flags)
            self._busy += 1
            return worker

    def _stop_idle_workers_on(self, gpu: str) -> None:
        """Frees the GPU: an idle worker keeps its context, and exclusive mode allows only one."""
        for worker in [worker for worker in self._idle if worker.gpu == gpu]:
            self._idle.remove(worker)
            worker.stop()

    def _give_back(self, worker: Worker, *, reusable: bool) -> None:
        with self._lock:
            self._busy -= 1
            if reusable and not self._closed:
                self._idle.append(worker)
            else:
                worker.stop()


def _needs_a_new_process(arguments: JsonObject) -> bool:
    """A library that seeds itself on import shows it only in a process's first fit."""
    special = arguments.get(SPECIAL, {})
    return "fresh" in special or "trace" in special or arguments["seed"] is None
