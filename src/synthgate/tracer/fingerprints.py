"""Fingerprints of a run's generators. Two runs share one only if they would draw the same."""

from __future__ import annotations

import hashlib

from .draws import Draws, Seeding
from .result import Print

_MOST_SEEDS = 50  # of one line


def prints_of(draws: Draws) -> list[Print]:
    """Gives one for each seed of each line, since only some of its callers may pass a fixed one."""
    first_use: dict[Seeding, str] = {}
    seedings_at: dict[str, dict[int, Seeding]] = {}
    for sampler, usage in draws.usage.items():
        for seeding in usage.seedings if not usage.is_zero else ():
            first_use.setdefault(seeding, sampler.stack[0])
            seedings_at.setdefault(sampler.stack[0], {}).setdefault(seeding.source, seeding)
    starts: dict[int, list[str]] = {}
    for seeding, place in first_use.items():
        starts.setdefault(seeding.source, []).append(place)
    return [
        Print(place, _hash(source), _twins(starts[source]), seeding.is_small)
        for place, seedings in seedings_at.items()
        for source, seeding in list(seedings.items())[:_MOST_SEEDS]
    ]


def _twins(places: list[str]) -> list[str]:
    return places[:2] if len(places) > 1 else []


def _hash(source: int) -> str:
    return hashlib.sha256(repr(source).encode()).hexdigest()[:16]
