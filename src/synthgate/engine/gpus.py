"""Shares a machine's GPUs out among its fits."""

from __future__ import annotations

import socket
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..cards.models import SynthesizerCard
from ..worker.cuda import Gpu
from .gathering import MOST_TOGETHER
from .store import key_of
from .workers import Cancellation

_POLL_SECONDS = 0.05
_PARTS = 1024  # shares of a power of two add up exactly, here and in Dask's resources


def share_of_gpu(card: SynthesizerCard) -> float:
    """Returns what a cluster charges for one replicate. A full group counts as one fit.

    Smaller groups then overbook the GPU, and wait on its node for a lease.
    """
    return _PARTS // card.fits_per_gpu / _PARTS / (MOST_TOGETHER if card.together else 1)


@contextmanager
def lease(
    gpus: Mapping[str, Gpu],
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
            gpu = min(gpus, key=lambda each: (taken[gpus[each]["uuid"]], not is_warm(each)))
            if taken[device := gpus[gpu]["uuid"]] + parts <= _PARTS:
                held = FileLock(folder / f"{device}-{parts}-{uuid.uuid4().hex}.lease")
                held.acquire()
                break
        if cancelled.is_set():
            raise CancelledError
        time.sleep(_POLL_SECONDS)
    try:
        yield gpu
    finally:
        held.release()


def _parts_taken(folder: Path) -> Counter[str]:
    taken: Counter[str] = Counter()
    for path in folder.glob("*.lease"):
        try:
            with FileLock(path, timeout=0), suppress(FileNotFoundError):
                path.unlink()
        except Timeout:
            device, parts, _ = path.name.split("-")
            taken[device] += int(parts)
    return taken
