"""What a gate compares at the policy's ε: columns, relationships, and prediction on few rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..claims.fidelity.columns import columns_preserved
from ..claims.fidelity.relationships import figure_of
from ..measures.columns import COLUMNS
from ..measures.pairs import PAIRS
from ..model.bench import Bench
from ..model.plan import Point
from ..model.subject import Predecessor, Subject
from ..stats.checks import Assessment, Check, all_of, decide
from ..stats.scores import Scores, refusal_of
from ..stats.signals import RealSignals

PREDICTION, FEW_ROWS = "prediction at the policy's ε", "prediction on few rows"
OF_COLUMNS, OF_PAIRS = "columns", "relationships"
_FEWER = 5  # times


@dataclass(frozen=True)
class Margins:
    signal: float
    column: float
    dependence: float


def few_rows(subject: Subject) -> int | None:
    least = max(subject.min_rows, 100)
    return max((n for n in subject.rungs if least <= n <= subject.full_rows / _FEWER), default=None)


class Comparisons:
    """New less old, on the same split and seed. A check's `group` names its part and its figure."""

    def __init__(self, bench: Bench, signals: RealSignals | None) -> None:
        subject, planned = bench.subject, bench.subject.planned
        assert planned
        self.bench = bench
        self._sources: dict[str, Any] = {}
        self._points: dict[str, Point] = {}
        whole = Point(planned.epsilon, subject.full_rows)
        if signals:
            self._add(PREDICTION, signals, whole)
        if signals and (rows := few_rows(subject)):
            self._add(FEW_ROWS, signals, whole._replace(rows=rows))
        if columns_preserved.__name__ in planned.utility:
            self._add(
                OF_COLUMNS,
                Scores(bench, COLUMNS, lambda s, n: s["columns"][str(n)]["distance"]),
                whole,
            )
            self._add(OF_PAIRS, Scores(bench, PAIRS, figure_of), whole)

    def record(self, count: int) -> None:
        for part, source in self._sources.items():
            source.gather({self._points[part]: count})

    def compare(
        self, old: Predecessor, margins: Margins
    ) -> tuple[Assessment | None, list[str], list[str]]:
        """Also gives the parts that it could not compare, and those that it newly refuses."""
        profile, uncompared, refused = self.bench.profile, [], []
        counts = {
            p: profile.max_replicates if old.subject else old.recorded_beyond.get(p, 0)
            for p in self._points
        }
        for part, point in list(self._points.items()):
            too_small = old.subject and old.subject.min_rows > point.rows
            if counts[part] >= profile.min_replicates and not too_small:
                self._gather(part, profile.min_replicates)
                refuses, used_to = (self._refuses(part, each) for each in (point, before(point)))
                if not (refuses or used_to):
                    continue
                refused += [part] * (refuses and not used_to)
            uncompared.append(part)
            del self._points[part]
        if not self._points:
            return None, uncompared, refused
        limit = min(profile.max_replicates, *(counts[part] for part in self._points))
        groups = [all_of(*self._checks(part, margins)) for part in self._points]
        return decide(self, all_of(*groups), limit=limit), uncompared, refused

    def gather(self, counts: Mapping[Point, int]) -> None:
        for point, count in counts.items():
            self._gather(str(point.size), count)

    def of(self, point: Point, *, group: str | None = None) -> list[float]:
        part = str(point.size)
        source, own = self._sources[part], self._points[part]
        new, old = (source.of(each, group=group) for each in (own, before(own)))
        # Below chance is noise, as is less than none of the dependence.
        return [max(a, 0) - max(b, 0) for a, b in zip(new, old, strict=False)]

    def _add(self, part: str, source: Any, point: Point) -> None:
        self._sources[part], self._points[part] = source, point

    def _gather(self, part: str, count: int) -> None:
        for point in (self._points[part], before(self._points[part])):
            self._sources[part].gather({point: count})

    def _refuses(self, part: str, point: Point) -> bool:
        source = self._sources[part]
        trials = source.trials[point] if isinstance(source, Scores) else source.trials(point)
        return refusal_of(point, trials) is not None

    def _checks(self, part: str, margins: Margins) -> list[Check]:
        own = self._points[part]
        key = own._replace(size=part)  # which tells the parts apart, where they share their fits
        if part == OF_COLUMNS:
            names = COLUMNS.of(self._sources[part].trials[own][0])["columns"]
            return [
                Check(
                    f"the change in the distance of column {n}",
                    key,
                    margins.column,
                    group=n,
                    at_most=True,
                )
                for n in names
            ]
        if part == OF_PAIRS:
            rises = [
                ("dependence invented", "invented", margins.column),
                ("the share of impossible rows", "impossible", margins.dependence),
                ("the share of repeated rows", "repeated", margins.dependence),
            ]
            return [
                Check("the change in dependence kept", key, -margins.dependence, group="kept"),
                *(
                    Check(f"the change in {what}", key, margin, group=figure, at_most=True)
                    for what, figure, margin in rises
                ),
            ]
        return [Check(f"the change in signal at {own}", key, -margins.signal)]


def before(point: Point) -> Point:
    return point._replace(previous=True)
