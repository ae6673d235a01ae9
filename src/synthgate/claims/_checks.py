"""Claims as logic over statements about medians, and the loop that gathers their replicates.

`all_of` passes only if every part does, so each part may use the whole error level for passing;
any one part can fail it, so the parts share the level for failing. `any_of` is the mirror image.
Each part's test holds at every look, so the loop may add replicates wherever it likes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from .. import _stats
from .._finding import Verdict
from .._plan import Point
from ._signal import Signals


@dataclass(frozen=True)
class Levels:
    """The chances allowed for a wrong pass and for a wrong fail."""

    passing: float = _stats.ALPHA
    failing: float = _stats.ALPHA


@dataclass(frozen=True)
class Median:
    """The median signal at `point`, less that at `minus`, is at least `threshold`; or below it."""

    statement: str
    point: Point
    threshold: float
    minus: Point | None = None
    below: bool = False

    @property
    def points(self) -> list[Point]:
        return [self.point, self.minus] if self.minus else [self.point]


@dataclass(frozen=True)
class Group:
    parts: Sequence[Median | Group]
    shares: Sequence[float]
    settled_by: Verdict  # the verdict that a single part can give the whole


def all_of(*parts: Median | Group) -> Group:
    return Group(parts, [1 / len(parts)] * len(parts), Verdict.FAIL)


def any_of(*parts: Median | Group, shares: Sequence[float]) -> Group:
    return Group(parts, shares, Verdict.PASS)


@dataclass(frozen=True)
class Reading:
    """One statement against the replicates so far."""

    check: Median
    levels: Levels
    values: Sequence[float]

    @property
    def median(self) -> float:
        return median(self.values)

    @property
    def interval(self) -> tuple[float, float]:
        low, high = self.levels.passing, self.levels.failing
        if self.check.below:
            low, high = high, low
        return _stats.lower_bound(self.values, low), _stats.upper_bound(self.values, high)

    @property
    def verdict(self) -> Verdict:
        low, high = self.interval
        if low < self.check.threshold <= high:
            return Verdict.INCONCLUSIVE
        return Verdict.PASS if (high < self.check.threshold) == self.check.below else Verdict.FAIL

    @property
    def sides(self) -> dict[Verdict, tuple[int, int, float]]:
        """For each verdict: the values on its side, the number of values, and its level."""
        count = len(self.values)
        hits = sum((value < self.check.threshold) == self.check.below for value in self.values)
        return {
            Verdict.PASS: (hits, count, self.levels.passing),
            Verdict.FAIL: (count - hits, count, self.levels.failing),
        }

    @property
    def leaning(self) -> Verdict:
        return max(self.sides, key=lambda verdict: self.sides[verdict][0])

    @property
    def replicates_needed(self) -> float:
        """In all, to probably decide it the way that it leans; inf if no number would."""
        return _stats.replicates_to_decide(*self.sides[self.leaning]) or math.inf


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    leaning: Verdict
    readings: list[Reading]
    decisive: list[Reading]  # those that gave the verdict, or that hold it up
    wanted: dict[Point, int]

    def reading(self, check: Median) -> Reading:
        return next(reading for reading in self.readings if reading.check is check)


def decide(
    signals: Signals, check: Median | Group, levels: Levels | None = None, limit: int | None = None
) -> Outcome:
    """Adds replicates, a whole batch at a time, until the check is decided or cannot be."""
    profile = signals.bench.profile
    wanted = dict.fromkeys(_points(check), profile.min_replicates)
    while True:
        signals.measure(wanted)
        outcome = _assess(signals, check, levels or Levels(), limit or profile.max_replicates)
        if not (wanted := outcome.wanted):
            return outcome


def _points(check: Median | Group) -> list[Point]:
    if isinstance(check, Median):
        return check.points
    return [point for part in check.parts for point in _points(part)]


def _assess(signals: Signals, check: Median | Group, levels: Levels, limit: int) -> Outcome:
    if isinstance(check, Median):
        return _assess_median(signals, check, levels, limit)
    parts = []
    for part, share in zip(check.parts, check.shares, strict=True):
        if check.settled_by is Verdict.PASS:
            part_levels = Levels(levels.passing * share, levels.failing)
        else:
            part_levels = Levels(levels.passing, levels.failing * share)
        parts.append(_assess(signals, part, part_levels, limit))
    return _combine(parts, check.settled_by)


def _assess_median(signals: Signals, check: Median, levels: Levels, limit: int) -> Outcome:
    values = signals.of(check.point)
    if check.minus:
        values = [own - other for own, other in zip(values, signals.of(check.minus), strict=False)]
    reading = Reading(check, levels, values)
    wanted = {}
    if reading.verdict is Verdict.INCONCLUSIVE:
        looks = [_stats.first_deciding_look(*side) for side in reading.sides.values()]
        if reachable := [look for look in looks if look and look <= limit]:
            wanted = dict.fromkeys(check.points, min(reachable))
    return Outcome(reading.verdict, reading.leaning, [reading], [reading], wanted)


def _combine(parts: list[Outcome], settled_by: Verdict) -> Outcome:
    readings = [reading for part in parts for reading in part.readings]
    otherwise = Verdict.FAIL if settled_by is Verdict.PASS else Verdict.PASS

    def outcome(
        verdict: Verdict, leaning: Verdict, by: list[Outcome], more: list[Outcome]
    ) -> Outcome:
        wanted: dict[Point, int] = {}
        for part in more:
            wanted |= {p: max(count, wanted.get(p, 0)) for p, count in part.wanted.items()}
        return Outcome(verdict, leaning, readings, [r for p in by for r in p.decisive], wanted)

    if settling := [part for part in parts if part.verdict is settled_by]:
        return outcome(settled_by, settled_by, settling, [])
    undecided = [part for part in parts if part.verdict is Verdict.INCONCLUSIVE]
    if not undecided:
        return outcome(otherwise, otherwise, parts, [])
    likely = [part for part in undecided if part.leaning is settled_by]
    # One of these would be enough, so only the nearest holds up the verdict.
    likely.sort(key=lambda part: max(reading.replicates_needed for reading in part.decisive))
    if promising := [part for part in likely if part.wanted]:
        nearest = min(promising, key=lambda part: max(part.wanted.values()))
        return outcome(Verdict.INCONCLUSIVE, settled_by, likely[:1], [nearest])
    # Once one part has run out of replicates, the others cannot complete the set.
    more = undecided if all(part.wanted for part in undecided) else []
    return outcome(
        Verdict.INCONCLUSIVE, settled_by if likely else otherwise, likely[:1] or undecided, more
    )
