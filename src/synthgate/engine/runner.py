"""Runs batches of jobs: from the store where it can, in every slot where it cannot."""

from __future__ import annotations

import contextlib
import copy
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Protocol

from ..errors import InputError
from .sites import Site
from .slots import Slots, Ticket
from .store import Store
from .trials import Job, Result, perform, stored_fit, stored_result, with_own_scores

_LONG_BATCH = 50  # fits
_TIMED_FITS = 6
_MAX_SLOTS = 800  # each holds a thread and an open lock file
_RECOUNT_SECONDS = 1  # a cluster can grow in the middle of a batch

Work = Callable[[], object]


class Progress(Protocol):
    """Hears how a run is going. `work` is a job's rough cost, in rows."""

    def say(self, line: str) -> None: ...

    def planned(self, jobs: int, work: int) -> None: ...

    def finished(self, work: int) -> None: ...


class _Silence:
    def say(self, line: str) -> None: ...

    def planned(self, jobs: int, work: int) -> None: ...

    def finished(self, work: int) -> None: ...


class _Mishaps:
    """Keeps the failures of prefetching that no store does, so that the tests meet them too."""

    def __init__(self) -> None:
        self._failed_fits: dict[str, Result] = {}
        self._errors: dict[tuple[str, ...], Exception] = {}

    def keep_result(self, job: Job, result: Result) -> None:
        if result.fit.transient:
            self._failed_fits[job.work_key] = result

    def keep_error(self, job: Job, error: Exception) -> None:
        self._errors[self._with_measures(job)] = error

    def repeat(self, job: Job) -> Result | None:
        """Raises the job's error again, or returns its failed fit, if it had either."""
        if error := self._errors.get(self._with_measures(job)):
            raise error
        return self._failed_fits.get(job.work_key)

    @staticmethod
    def _with_measures(job: Job) -> tuple[str, ...]:
        """Keys an error by its measures too, since another audit may score the same fit well."""
        return job.work_key, *(measure.name for measure in job.measures)


class _Batch:
    def __init__(
        self, jobs: Sequence[Job], results: list[Result | None], crashes_count: bool
    ) -> None:
        self.jobs = jobs
        self.results = results
        self._crashes_count = crashes_count

    @property
    def missing(self) -> list[int]:
        """Lists the jobs that are still to run.

        None once a fit has failed: the verdict is settled, and a hung adapter may hang again.
        """
        if any(result and self.is_ended_by(result) for result in self.results):
            return []
        return [index for index, result in enumerate(self.results) if result is None]

    def is_ended_by(self, result: Result) -> bool:
        return result.fit.ends_batch(crashes_count=self._crashes_count)


class Runner:
    def __init__(self, cache: Path, site: Site, progress: Progress) -> None:
        self.store = Store(cache)
        self.fitted: set[str] = set()
        self.used: set[str] = set()
        self.deadline = math.inf  # on the monotonic clock; after it, only stored trials are served
        self._progress = progress
        self._site = site
        self._threads = _threads()
        self._shared_slots = Slots()
        self._mishaps = _Mishaps()
        self._is_ahead = False

    def ahead(self) -> Runner:
        """Makes a runner for trials that are yet to be asked for.

        It shares the store, slots and mishaps, and gives way.
        """
        other = copy.copy(self)
        other.used, other._progress, other._threads = set(), _Silence(), _threads()
        other._is_ahead = True
        return other

    @contextlib.contextmanager
    def prefetching(self, *works: Callable[[Runner], Work]) -> Iterator[None]:
        """Does work in threads and in idle slots, until the block ends.

        Each argument sets up its work for the runner that it is given.
        """

        def attempt(work: Work) -> None:
            # Whoever asks for the same trials meets the same error, and reports it.
            with contextlib.suppress(Exception):
                work()

        runners = {self.ahead(): work for work in works if self.slots() > 1}
        threads = [
            threading.Thread(None, attempt, "synthgate-prefetch", (work(runner),), daemon=True)
            for runner, work in runners.items()
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            for runner in runners:
                runner.deadline = -math.inf
            for runner, thread in zip(runners, threads, strict=True):
                thread.join()
                runner.close()

    def run(self, jobs: Sequence[Job], *, crashes_count: bool = False) -> list[Result | None]:
        """Returns the jobs' results in their order, with None for those not reached."""
        with _explaining_a_full_disk():
            known = [self._mishaps.repeat(job) or stored_result(job, self.store) for job in jobs]
        batch = _Batch(jobs, known, crashes_count)
        if batch.missing and time.monotonic() < self.deadline:
            self._progress.planned(len(batch.missing), sum(_work(jobs[i]) for i in batch.missing))
            with contextlib.suppress(TimeoutError):
                self._estimate(batch)
                self._perform(batch, batch.missing)
        self.used.update(result.fit_key for result in batch.results if result and result.fit_key)
        return batch.results

    def close(self) -> None:
        self._threads.shutdown()

    def slots(self) -> int:
        return min(self._site.slots(), _MAX_SLOTS)

    def _estimate(self, batch: _Batch) -> None:
        """Times a few fits from across a long batch, and says how long the rest will take."""
        fits = [i for i in batch.missing if stored_fit(batch.jobs[i], self.store) is None]
        if len(fits) < _LONG_BATCH or self._is_ahead:
            return
        slots = self.slots()
        count = min(max(_TIMED_FITS, slots), len(fits))
        self._progress.say(
            f"  {len(fits):,} fits to run, or more if undecided. Timing {count} of them."
        )
        timed = [fits[(2 * step + 1) * len(fits) // (2 * count)] for step in range(count)]
        self._perform(batch, timed)
        if batch.missing:
            each = fmean(result.fit.seconds for i in timed if (result := batch.results[i]))
            rest = timedelta(seconds=round(each * (len(fits) - count) / slots))
            self._progress.say(f"  The rest should take about {rest} (h:mm:ss), {slots} at once.")

    def _perform(self, batch: _Batch, chosen: list[int]) -> None:
        jobs = batch.jobs
        # Longest first, so that no long fit runs last, alone.
        waiting = deque(sorted(chosen, key=lambda index: -_work(jobs[index])))
        running: dict[Future[Result], int] = {}
        cancelled = threading.Event()
        try:
            while (waiting or running) and (left := self.deadline - time.monotonic()) > 0:
                self._shared_slots.resize(slots := self.slots())
                while waiting and len(running) < slots:
                    index = waiting.popleft()
                    job = jobs[index]
                    ticket = Ticket(job.work_key, self._is_ahead, len(running))
                    running[self._threads.submit(self._one, job, ticket, cancelled)] = index
                done, _ = wait(running, min(left, _RECOUNT_SECONDS), FIRST_COMPLETED)
                for future in done:
                    index = running.pop(future)
                    with _explaining_a_full_disk():
                        result = with_own_scores(jobs[index], future.result(), self.store)
                    batch.results[index] = result
                    self._progress.finished(_work(jobs[index]))
                    if batch.is_ended_by(result):
                        waiting.clear()
            if waiting or running:
                raise TimeoutError
        finally:
            cancelled.set()
            wait(running)

    def _one(self, job: Job, ticket: Ticket, cancelled: threading.Event) -> Result:
        with self._shared_slots.taken(ticket, cancelled):
            # A prefetch of this job may have ended while it waited for the slot.
            result = self._mishaps.repeat(job) or self._attempt(job, cancelled)
            if result.fitted_now and result.fit_key:
                self.fitted.add(result.fit_key)
        return result

    def _attempt(self, job: Job, cancelled: threading.Event) -> Result:
        try:
            result = perform(job, self.store, self._site, self._shared_slots, cancelled)
        except Exception as error:
            if self._is_ahead and not isinstance(error, CancelledError):
                self._mishaps.keep_error(job, error)
            raise
        if self._is_ahead:
            self._mishaps.keep_result(job, result)
        return result


def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_SLOTS, thread_name_prefix="synthgate")


@contextlib.contextmanager
def _explaining_a_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"a trial cannot be written ({error.strerror}). Free some space, as with "
            "`synthgate store --prune DAYS`, or move SYNTHGATE_CACHE and TMPDIR. Finished "
            "trials are kept."
        ) from None


def _work(job: Job) -> int:
    return len(job.train) if job.environment else len(job.train) // 20
