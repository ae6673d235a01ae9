"""Claims as logic over statements about quantiles, and the loop that gathers their replicates.

`all_of` passes only if every part does, so each part may use the whole error level for passing;
any one part can fail it, so the parts share the level for failing. `any_of` is the mirror image.
Each part's test holds at every look, so the loop may add replicates wherever it likes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Protocol

from ..model.bench import Bench
from ..model.finding import Unit, Verdict
from ..model.plan import Point
from ..model.trial import Trial
from . import ALPHA, signs


class Source(Protocol):
    """One independent number for each replicate of a point."""

    bench: Bench

    def gather(self, counts: Mapping[Point, int]) -> None: ...

    def of(self, point: Point, *, group: str | None = None) -> list[float]: ...

    def trials(self, point: Point) -> Sequence[Trial]:
        """Lists the trials that gave those numbers, in their order."""


@dataclass(frozen=True)
class Levels:
    """The chances allowed for a wrong pass and for a wrong fail."""

    passing: float = ALPHA
    failing: float = ALPHA


@dataclass(frozen=True)
class Check:
    """The value at `point`, less that at `minus`, is at least `threshold`; or below it.

    The value is the one that `share` of runs reach, within the subgroup `group` if there is one.
    """

    statement: str
    point: Point
    threshold: float
    minus: Point | None = None
    below: bool = False
    share: float = 0.5
    group: str | None = None
    at_most: bool = False  # mirrors it: `share` of runs are at or under the threshold
    unit: Unit = "number"
    example: str = ""  # of what the threshold allows

    @property
    def points(self) -> list[Point]:
        return [self.point, self.minus] if self.minus else [self.point]

    def is_met_by(self, value: float) -> bool:
        if self.at_most:
            return value <= self.threshold
        return value < self.threshold if self.below else value >= self.threshold


@dataclass(frozen=True)
class Group:
    parts: Sequence[Check | Group]
    shares: Sequence[float]
    settled_by: Verdict  # the verdict that a single part can give the whole


def all_of(*parts: Check | Group) -> Group:
    return Group(parts, [1 / len(parts)] * len(parts), Verdict.FAIL)


def any_of(*parts: Check | Group, shares: Sequence[float]) -> Group:
    return Group(parts, shares, Verdict.PASS)


@dataclass(frozen=True)
class Reading:
    """One statement against the replicates so far."""

    check: Check
    levels: Levels
    values: Sequence[float]
    source: Source

    @property
    def estimate(self) -> float:
        if self.check.share == 0.5:
            return median(self.values)
        best_last = sorted(self.values, reverse=self.check.at_most)
        return best_last[-math.ceil(self.check.share * len(self.values))]

    @cached_property
    def interval(self) -> tuple[float, float]:
        low, high = self.levels.passing, self.levels.failing
        if self.check.below or self.check.at_most:
            low, high = high, low
        values, share = self.values, self.check.share
        share = 1 - share if self.check.at_most else share
        return signs.lower_bound(values, low, share), signs.upper_bound(values, high, share)

    @property
    def verdict(self) -> Verdict:
        ends = [self.check.is_met_by(end) for end in self.interval]
        if all(ends):
            return Verdict.PASS
        return Verdict.INCONCLUSIVE if any(ends) else Verdict.FAIL

    @cached_property
    def sides(self) -> dict[Verdict, tuple[int, int, float, float]]:
        """For each verdict: the values on its side, all values, its level and the share to beat."""
        count, hits = len(self.values), sum(map(self.check.is_met_by, self.values))
        share = 1 - self.check.share if self.check.below else self.check.share
        return {
            Verdict.PASS: (hits, count, self.levels.passing, share),
            Verdict.FAIL: (count - hits, count, self.levels.failing, 1 - share),
        }

    @property
    def leaning(self) -> Verdict:
        hits, count, _, share = self.sides[Verdict.PASS]
        return Verdict.PASS if hits >= share * count else Verdict.FAIL

    @property
    def replicates_needed(self) -> float:
        """The total that would probably decide it the way that it leans; inf if none would."""
        return signs.replicates_to_decide(*self.sides[self.leaning]) or math.inf

    def chance_of_deciding(self, limit: int) -> float:
        """Returns the chance that replicates up to `limit` decide it, either way."""
        return sum(signs.chance_of_deciding(*side, limit) for side in self.sides.values())


@dataclass(frozen=True)
class Assessment:
    verdict: Verdict
    leaning: Verdict
    readings: list[Reading]
    decisive: list[Reading]  # those that gave the verdict, or that hold it up
    wanted: dict[Point, int]

    def reading(self, check: Check) -> Reading:
        return next(reading for reading in self.readings if reading.check is check)


def decide(
    source: Source, check: Check | Group, levels: Levels | None = None, limit: int | None = None
) -> Assessment:
    """Adds replicates, a whole batch at a time, until the check is decided or is unlikely to be."""
    profile = source.bench.profile
    levels = levels or Levels(*(ALPHA * share for share in source.bench.level_shares))
    wanted = dict.fromkeys(_points(check), profile.min_replicates)
    while True:
        source.gather(wanted)
        assessment = _assess(source, check, levels, limit or profile.max_replicates)
        if not (wanted := assessment.wanted):
            return assessment


def _points(check: Check | Group) -> list[Point]:
    if isinstance(check, Check):
        return check.points
    return [point for part in check.parts for point in _points(part)]


def _assess(source: Source, check: Check | Group, levels: Levels, limit: int) -> Assessment:
    if isinstance(check, Check):
        return _assess_check(source, check, levels, limit)
    parts = []
    for part, share in zip(check.parts, check.shares, strict=True):
        if check.settled_by is Verdict.PASS:
            part_levels = Levels(levels.passing * share, levels.failing)
        else:
            part_levels = Levels(levels.passing, levels.failing * share)
        parts.append(_assess(source, part, part_levels, limit))
    return _combine(parts, check.settled_by)


def _assess_check(source: Source, check: Check, levels: Levels, limit: int) -> Assessment:
    values = source.of(check.point, group=check.group)
    if check.minus:
        others = source.of(check.minus, group=check.group)
        values = [value - other for value, other in zip(values, others, strict=False)]
    reading = Reading(check, levels, values, source)
    wanted = {}
    # Stopping without a verdict can only lower both error rates.
    if (
        reading.verdict is Verdict.INCONCLUSIVE
        and reading.chance_of_deciding(limit) >= source.bench.profile.futility
    ):
        looks = [signs.first_deciding_look(*side) for side in reading.sides.values()]
        if reachable := [look for look in looks if look and look <= limit]:
            wanted = dict.fromkeys(check.points, min(reachable))
    return Assessment(reading.verdict, reading.leaning, [reading], [reading], wanted)


def _combine(parts: list[Assessment], settled_by: Verdict) -> Assessment:
    readings = [reading for part in parts for reading in part.readings]
    otherwise = Verdict.FAIL if settled_by is Verdict.PASS else Verdict.PASS

    def assessment(
        verdict: Verdict, leaning: Verdict, by: list[Assessment], more: list[Assessment]
    ) -> Assessment:
        wanted: dict[Point, int] = {}
        for part in more:
            wanted |= {p: max(count, wanted.get(p, 0)) for p, count in part.wanted.items()}
        return Assessment(verdict, leaning, readings, [r for p in by for r in p.decisive], wanted)

    if settling := [part for part in parts if part.verdict is settled_by]:
        return assessment(settled_by, settled_by, settling, [])
    undecided = [part for part in parts if part.verdict is Verdict.INCONCLUSIVE]
    if not undecided:
        return assessment(otherwise, otherwise, parts, [])
    likely = [part for part in undecided if part.leaning is settled_by]
    # One of these would be enough, so only the nearest holds up the verdict.
    likely.sort(key=lambda part: max(reading.replicates_needed for reading in part.decisive))
    if promising := [part for part in likely if part.wanted]:
        nearest = min(promising, key=lambda part: max(part.wanted.values()))
        return assessment(Verdict.INCONCLUSIVE, settled_by, likely[:1], [nearest])
    # Once one part has run out of replicates, the others cannot complete the set.
    more = undecided if all(part.wanted for part in undecided) else []
    return assessment(
        Verdict.INCONCLUSIVE, settled_by if likely else otherwise, likely[:1] or undecided, more
    )
