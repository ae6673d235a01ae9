"""Runs batches of jobs: from the store where it can, on every core where it cannot."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed, wait
from datetime import timedelta
from pathlib import Path
from statistics import fmean
from typing import Protocol

from .store import Store
from .trials import Job, Result, perform, stored_result
from .workers import WorkerPool

_LONG_BATCH = 50  # fits
_TIMED_FITS = 6


class Progress(Protocol):
    """`work` is a job's rough cost, in rows."""

    def say(self, line: str) -> None: ...

    def planned(self, jobs: int, work: int) -> None: ...

    def finished(self, work: int) -> None: ...


class Runner:
    def __init__(self, cache: Path, *, jobs: int, timeout: float, progress: Progress) -> None:
        self.store = Store(cache)
        self.fitted: set[str] = set()
        self.used: set[str] = set()
        self._progress = progress
        self._jobs = jobs
        self._pool = WorkerPool(jobs, cache, timeout)
        # A thread waits for its worker and then scores, so `jobs` threads keep `jobs` cores busy.
        self._executor: Executor = ThreadPoolExecutor(jobs, thread_name_prefix="synthgate")

    def run(self, jobs: Sequence[Job]) -> list[Result | None]:
        """Results in the jobs' order. Once a fit has failed, jobs not yet started give None."""
        results = [stored_result(job, self.store) for job in jobs]
        missing = [index for index, result in enumerate(results) if result is None]
        if missing and not _any_failed(results):
            self._progress.planned(len(missing), sum(_work(jobs[index]) for index in missing))
            self._estimate(jobs, missing, results)
            self._perform(jobs, missing, results)
        self.used.update(result.fit_key for result in results if result and result.fit_key)
        return results

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
        self._pool.close()

    def _estimate(
        self, jobs: Sequence[Job], missing: list[int], results: list[Result | None]
    ) -> None:
        """Before a long batch, times a few fits from across it to say how long it will take."""
        keys = {index: jobs[index].fit_key for index in missing}
        fits = [i for i, key in keys.items() if key and self.store.read("fits", key) is None]
        if len(fits) < _LONG_BATCH:
            return
        count = min(max(_TIMED_FITS, self._jobs), len(fits))
        self._progress.say(
            f"  {len(fits):,} fits to run, or more if undecided. Timing {count} of them."
        )
        timed = [fits[(2 * step + 1) * len(fits) // (2 * count)] for step in range(count)]
        self._perform(jobs, timed, results)
        if not _any_failed(results):
            each = fmean(result.fit["seconds"] for index in timed if (result := results[index]))
            rest = timedelta(seconds=round(each * (len(fits) - count) / self._jobs))
            self._progress.say(
                f"  The rest should take about {rest} (h:mm:ss), {self._jobs} at once."
            )

    def _perform(
        self, jobs: Sequence[Job], chosen: list[int], results: list[Result | None]
    ) -> None:
        if _any_failed(results):
            return
        missing = [index for index in chosen if results[index] is None]
        missing.sort(key=lambda index: -_work(jobs[index]))  # so that no long fit runs last, alone
        cancelled = threading.Event()
        futures = {self._executor.submit(self._one, jobs[i], cancelled): i for i in missing}
        try:
            for future in as_completed(futures):
                try:
                    result = results[futures[future]] = future.result()
                except CancelledError:
                    continue
                self._progress.finished(_work(jobs[futures[future]]))
                if result.failed:  # the verdict is settled, and a hung adapter may hang again
                    for other in futures:
                        other.cancel()
        finally:
            cancelled.set()
            wait([future for future in futures if not future.cancel()])

    def _one(self, job: Job, cancelled: threading.Event) -> Result:
        result = perform(job, self.store, self._pool, cancelled)
        if result.fitted_now and result.fit_key:
            self.fitted.add(result.fit_key)
        return result


def _any_failed(results: list[Result | None]) -> bool:
    return any(result and result.failed for result in results)


def _work(job: Job) -> int:
    return len(job.train) if job.environment else len(job.train) // 20
