"""Fingerprints of a run's noise. Two runs share one only if they drew the same."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from .tape import Event, Start, Tape

_CONTINUOUS, _DISCRETE = 3, 40  # values that cannot all agree by chance
_MOST_RELEASES = 50  # of one line


def prints_of(tape: Tape) -> list[dict[str, Any]]:
    """Gives those of each place that tells, and one with no scale for a sample of the rows."""
    by_place: dict[str, list[Event]] = defaultdict(list)
    for event in tape.events:
        by_place[event.place].append(event)
    prints = []
    for place, events in by_place.items():
        scale = float(np.median([np.mean(event.tag.scale) for event in events]))
        for mark in _marks(events):
            twins = _twins(tape.starts[mark]) if isinstance(mark, int) else []
            prints.append({"place": place, "noise": _hash(mark), "scale": scale, "twins": twins})
    for sample in tape.samples[:1]:
        if min(sample.is_taken.sum(), (~sample.is_taken).sum()) >= _CONTINUOUS:
            prints.append({"place": sample.place, "noise": _hash(sample.is_taken.tolist())})
    return prints


def _marks(events: list[Event]) -> list[int | str]:
    """Marks each source of a line's noise, since only some of its callers may pass a fixed seed.

    A mark is that of the generator's seed, or else the first of what was drawn.
    """
    sourceless = [event for event in events if not event.tag.source]
    marks: list[int | str] = [event.tag.source for event in events]
    marks += [_first_noise([event]) for event in sourceless[:_MOST_RELEASES]]
    marks += [_first_noise(sourceless)] if sourceless else []
    return list(dict.fromkeys(filter(None, marks)))


def _twins(starts: list[Start]) -> list[str]:
    """Names two places that begin to draw from the same state, if there are any."""
    for first, later in combinations(starts, 2):
        if later.generator is first.generator or later.bits is not first.bits:
            return [first.place, later.place]
    return []


def _first_noise(events: list[Event]) -> str:
    """Spells the first draws roughly, since subtracting a value changes their last digits."""
    if events[0].tag.kind in ("choice", "selection"):
        return ""
    draws = [np.ravel(np.asarray(event.released) - event.value) for event in events[:_DISCRETE]]
    noise = np.concatenate(draws)
    noise, enough = noise[noise != 0], _CONTINUOUS if (noise % 1).any() else _DISCRETE
    return " ".join(f"{number:.3g}" for number in noise[:enough]) if len(noise) >= enough else ""


def _hash(mark: object) -> str:
    return hashlib.sha256(repr(mark).encode()).hexdigest()[:16]
