"""Fingerprints of a run's noise. Two runs share one only if they drew the same."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from .tape import Event, Start, Tape

_CONTINUOUS, _DISCRETE = 3, 40  # values that cannot all agree by chance
_SMALL_SEED = 2**20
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
            starts = tape.starts[mark] if isinstance(mark, int) else []
            of_seed = {"twins": _twins(starts), "small_seed": any(map(_has_small_seed, starts))}
            prints.append({"place": place, "noise": _hash(mark), "scale": scale, **of_seed})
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


def _has_small_seed(start: Start) -> bool:
    if sequence := getattr(start.bits, "_seed_seq", None):  # public only since numpy 1.25
        seed = sequence.entropy
    else:  # RandomState keeps its seed as its first word, and the hooks never advance it
        seed = start.bits.state["state"]["key"][0]
    return isinstance(seed, (int, np.integer)) and bool(seed < _SMALL_SEED)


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
