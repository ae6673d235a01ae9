"""Shares a machine's GPUs out among its fits."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from .workers import Cancellation

_POLL_SECONDS = 0.1
_PARTS = 1024  # shares of a power of two add up exactly, here and in Dask's resources

# For the whole process: several runs may use one Dask worker.
_taken: dict[str, float] = defaultdict(float)
_changed = threading.Condition()


def share_of_gpu(fits_per_gpu: int) -> float:
    return _PARTS // fits_per_gpu / _PARTS


@contextmanager
def lease(
    gpus: Collection[str], share: float, cancelled: Cancellation, is_warm: Callable[[str], bool]
) -> Iterator[str | None]:
    """Waits for room on the least busy of `gpus`. Among equals it takes one with a warm worker."""
    if not gpus:
        yield None
        return
    with _changed:
        while _taken[gpu := min(gpus, key=lambda g: (_taken[g], not is_warm(g)))] + share > 1:
            if cancelled.is_set():
                raise CancelledError
            _changed.wait(_POLL_SECONDS)
        _taken[gpu] += share
    try:
        yield gpu
    finally:
        with _changed:
            _taken[gpu] -= share
            _changed.notify_all()
