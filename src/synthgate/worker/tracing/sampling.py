"""Poisson samples of the rows. A row that joins or leaves one is exactly a row added or removed."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from . import tables
from .replays import Player
from .shifts import Shift
from .tape import Event


@dataclass(frozen=True)
class Sampling:
    places: set[str]
    rate: float
    sample_of: dict[Event, int]  # for each release that follows one
    flips: list[dict[Event, Shift]]  # each with one row's part in every sample reversed

    @property
    def is_once(self) -> bool:
        return len(set(self.sample_of.values())) == 1


def sampling_of(player: Player, flips: int) -> Sampling | None:
    """Returns None unless the draws are seen to be a sample: a row left out moves nothing."""
    events, table = player.recording.events, player.table
    moved = [index for index, event in enumerate(events) if event in player.moved]
    samples = [each for each in player.recording.samples if moved and each.after <= moved[-1]]
    if not samples:
        return None
    starts = [each.after for each in samples]
    sample_of = {e: bisect_right(starts, i) - 1 for i, e in enumerate(events) if i >= starts[0]}
    kinds = {event.tag.kind for event in sample_of if event in player.moved}
    if len(set(sample_of.values())) > 1 and kinds != {"gaussian"}:
        return None  # the accountant knows no other sampled steps
    for row in np.flatnonzero(~samples[0].is_taken)[:1]:
        changed = table.copy()
        changed[row] = tables.replacements(player.schema)[0]
        if (tape := player.measure(changed)) is None:
            return None
        without = (event for event, index in sample_of.items() if not samples[index].is_taken[row])
        if any(tape.shifts.get(event, Shift()).total for event in without):
            return None
    rows = [tables.places(len(table))[0], *tables.ordinary_rows(table)][:flips]
    tapes = [player.measure(table, flipped=row) for row in rows]
    places, rate = {each.place for each in samples}, min(each.rate for each in samples)
    return Sampling(
        places, min(max(rate, 0), 1), sample_of, [tape.shifts for tape in tapes if tape]
    )
