"""Replicates of any measure, for checks that need no reference."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Generic

from ..model.bench import Bench, FitFailed
from ..model.claim import NotApplicable
from ..model.measure import Measure, Measures, Score
from ..model.plan import FIRST_SCOUT, Point
from ..model.trial import Trial


class Scores(Generic[Score]):
    """`value` reads one number from a score. It is also given the check's `group`.

    Each trial also gets the scores of `besides`, which no check reads.
    """

    def __init__(
        self,
        bench: Bench,
        measure: Measure[Score],
        value: Callable[[Score, str | None], float],
        besides: Measures = (),
    ) -> None:
        self.bench, self._measure, self._value, self._besides = bench, measure, value, besides
        self._trials: dict[tuple[Point, bool], list[Trial]] = defaultdict(list)

    def gather(self, counts: Mapping[Point, int], *, scouts: bool = False) -> None:
        first = FIRST_SCOUT if scouts else 0
        asked = [
            (point, first + index)
            for point, count in counts.items()
            for index in range(len(self._trials[point, scouts]), count)
        ]
        for (point, _), trial in self.bench.run(asked, (self._measure, *self._besides)).items():
            self._trials[point, scouts].append(trial)

    def trials(self, point: Point) -> list[Trial]:
        return self._trials[point, False]

    def refusal(self, point: Point) -> str | None:
        return refusal_of(point, self.trials(point))

    def of(self, point: Point, *, scouts: bool = False, group: str | None = None) -> list[float]:
        trials = self._trials[point, scouts]
        require_fitted(point, trials)
        return [self._value(self._measure.of(trial), group) for trial in trials]


def refusal_of(point: Point, trials: Sequence[Trial]) -> str | None:
    """Returns why the synthesizer declines this point, if it does so in every replicate.

    One replicate is enough where the card's rules leave too few rows, as they may in a release.
    """
    refused = [trial for trial in trials if trial.status == "refused"]
    if refused and len(refused) < len(trials) and not refused[0].has_too_few_rows:
        # Judging the other replicates alone could drop exactly the bad ones.
        raise FitFailed(f"{point}, which it refused for only some seeds", refused[0])
    return refused[0].message if refused else None


def require_fitted(point: Point, trials: Sequence[Trial]) -> None:
    if (reason := refusal_of(point, trials)) is not None:
        raise NotApplicable(f"refuses {point}: {reason}.")
