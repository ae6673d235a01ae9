"""Has other workers run the replays that a trace is about to need.

A replay is a function of the recording, a table and some options. So another worker can record the
same fit, check that its recording is the same, and run a share of the replays. Nothing is forked.

The trace never waits for a share. It asks for its replays in the same order as ever, and runs any
that has not come back, or that differs from the recording. So a lost share costs only time, and the
result does not depend on who ran what.
"""

from __future__ import annotations

import base64
import hashlib
import io
import math
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, checksum
from .mailbox import Mailbox
from .recording import Knowledge, Measurement, Recording, Replay, ReplayOptions

Wanted = tuple[Array, ReplayOptions]  # a replay, by its table and options

_START_SECONDS = 1  # of a worker, before its first fit
_LEAST_GAIN = 1.5  # a share's replays take this many times as long as getting ready for them
_MOST_BYTES = 64 << 20  # of one share's tables, and of its answer
_NAMES = count()


class Source(NamedTuple):
    """What a recording is made from."""

    table: Array
    knowledge: Knowledge
    options: ReplayOptions


@dataclass
class _Share:
    name: str
    left: dict[int, Wanted]  # by their place in the order
    replays: list[Replay] | None = None


class Prefetcher:
    """Serves one recording."""

    def __init__(
        self, mailbox: Mailbox | None, slots: int, source: Source, recording: Recording
    ) -> None:
        self._mailbox, self._source, self._recording = mailbox, source, recording
        self._most_shares = slots // 2  # each records the fit again, so others get the rest
        self._shares: list[_Share] = []

    def offer(self, wanted: Sequence[Wanted], seconds: float, runs_before: int = 0) -> None:
        """Offers the later replays, if that pays. Each takes `seconds`."""
        if not self._mailbox or any(self._find(*each) for each in wanted):
            return
        start = (_START_SECONDS + self._recording.seconds) / max(seconds, 1e-6)
        shares = shares_of(len(wanted), start, self._most_shares, runs_before)
        fingerprint = fingerprint_of(self._recording) if shares else ""
        for places in shares:
            replays = [wanted[place] for place in places]
            if sum(table.nbytes for table, _ in replays) <= _MOST_BYTES:
                self._shares.append(share := _Share(str(next(_NAMES)), dict(enumerate(replays))))
                self._mailbox.offer(
                    share.name, packed((self._source, fingerprint, packed(replays)))
                )

    def take(self, table: Array, options: ReplayOptions) -> Replay | None:
        """Returns the replay, if another worker has run it and seen no difference."""
        if not (self._mailbox and (found := self._find(table, options))):
            return None
        share, place = found
        if share.replays is None and (answer := self._mailbox.answer_to(share.name)):
            share.replays = unpacked(answer, self._recording)
        del share.left[place]
        if not share.left:
            self._mailbox.withdraw(share.name)
            self._shares.remove(share)
        # A process's first fit can differ from its second, so only our own replay accuses.
        replay = share.replays[place] if share.replays else None
        return replay if replay and not replay.differs else None

    def withdraw(self) -> None:
        while self._mailbox and self._shares:
            self._mailbox.withdraw(self._shares.pop().name)

    def _find(self, table: Array, options: ReplayOptions) -> tuple[_Share, int] | None:
        for share in self._shares:
            for place, (its_table, its_options) in share.left.items():
                if its_options == options and np.array_equal(its_table, table, equal_nan=True):
                    return share, place
        return None


def shares_of(replays: int, start: float, most: int, runs_before: int) -> list[range]:
    """Divides the last replays among other workers, so that all are back when they are needed.

    `start` is the time that a worker needs to get ready, in replays.
    """
    head_start = math.ceil(start) - runs_before
    for shares in range(most, 0, -1):
        size = min((replays - head_start) // (shares + 1), replays // shares)
        if size >= _LEAST_GAIN * start:
            return [range(end - size, end) for end in range(replays, 0, -size)][:shares]
    return []


def answer_of(replays: list[Replay]) -> str:
    answer = packed(replays)
    return answer if len(answer) <= _MOST_BYTES else ""


def fingerprint_of(recording: Recording) -> str:
    """Two workers disagree if a fit has randomness that no hook sees, or on unlike processors."""
    digest = hashlib.sha256(repr(recording.log.draws.order).encode())
    for each in recording.measurements:
        released = None if each.released is None else checksum(np.asarray(each.released))
        digest.update(repr((each.stack, each.shape, each.checksum, released)).encode())
    digest.update(np.asarray(recording.output, dtype=float).tobytes())
    return digest.hexdigest()


def packed(content: object) -> str:
    """Each worker has its own measurements, so they travel as their places in the recording."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return value.index if isinstance(value, Measurement) else None

    file = io.BytesIO()
    Pickler(file).dump(content)
    return base64.b64encode(file.getvalue()).decode()


def unpacked(text: str, recording: Recording | None = None) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Measurement:
            assert recording
            return recording.measurements[index]

    return Unpickler(io.BytesIO(base64.b64decode(text))).load()
