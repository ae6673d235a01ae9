"""Shares a machine's GPUs out among its fits."""

from __future__ import annotations

import socket
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from .store import key_of
from .workers import Cancellation

_POLL_SECONDS = 0.05
_PARTS = 1024  # shares of a power of two add up exactly, here and in Dask's resources


def share_of_gpu(fits_per_gpu: int) -> float:
    return _PARTS // fits_per_gpu / _PARTS


@contextmanager
def lease(
    gpus: Collection[str],
    fits_per_gpu: int,
    cache: Path,
    cancelled: Cancellation,
    is_warm: Callable[[str], bool],
) -> Iterator[str | None]:
    """Waits for room on the least busy of `gpus`. Among equals it takes one with a warm worker.

    A lease is a locked file, so it holds across processes and ends with the one that took it.
    """
    if not gpus:
        yield None
        return
    folder = cache / "gpus" / key_of({"host": socket.gethostname()})[:8]
    parts = _PARTS // fits_per_gpu
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        with FileLock(folder / "all.lock"):
            taken = _parts_taken(folder)
            gpu = min(gpus, key=lambda each: (taken[_mark(each)], not is_warm(each)))
            if taken[_mark(gpu)] + parts <= _PARTS:
                held = FileLock(folder / f"{_mark(gpu)}-{parts}-{uuid.uuid4().hex}.lease")
                held.acquire()
                break
        if cancelled.is_set():
            raise CancelledError
        time.sleep(_POLL_SECONDS)
    try:
        yield gpu
    finally:
        held.release()


def _mark(gpu: str) -> str:
    return key_of({"gpu": gpu})[:8]


def _parts_taken(folder: Path) -> Counter[str]:
    taken: Counter[str] = Counter()
    for path in folder.glob("*.lease"):
        try:
            with FileLock(path, timeout=0), suppress(FileNotFoundError):
                path.unlink()
        except Timeout:
            mark, parts, _ = path.name.split("-")
            taken[mark] += int(parts)
    return taken
