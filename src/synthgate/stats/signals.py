"""Signal: the share of the reference's score above chance that a trial keeps.

Each replicate is divided by its own reference, on its own split. Signals are then independent,
and the reference's noise is inside the error rate.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from statistics import median
from typing import TypedDict

from ..measures.classifiers import XGBOOST, auc_of, chance_for
from ..model.bench import Bench, Replicate
from ..model.claim import NotApplicable
from ..model.measure import Measures
from ..model.plan import FIRST_SCOUT, Point
from ..model.trial import Trial
from .arguments import require_enough_rows
from .scores import refusal_of, require_fitted

LEARNABLE = 0.05  # the least score above chance that can serve as a reference
_USABLE = 0.5  # a non-private model below this share of the real rows' signal is no yardstick
_NEAR_PEAK = 0.8  # and one above this share has too little room to be better on fewer rows


class Reference(TypedDict):
    kind: str  # "real", "baseline" for the non-private model, or "mixed"
    auc: float | None


def reference_from(real: float, non_private_peak: float, chance: float) -> tuple[float, str]:
    """Returns the score that a signal of 1 stands for, and its kind."""
    if non_private_peak - chance >= max(_USABLE * (real - chance), LEARNABLE):
        return non_private_peak, "baseline"
    return real, "real"


def signal_of(score: float, reference: float, chance: float) -> float:
    return (score - chance) / max(reference - chance, LEARNABLE)


class Signals:
    """Signal in XGBoost's AUC, or for a numeric target in its R²."""

    label = "signal"
    measures: Measures = (XGBOOST,)
    uses_non_private = True

    def __init__(self, bench: Bench, *, one_reference: bool = False) -> None:
        """Checks that the target can be learnt.

        With `one_reference`, all replicates use the scouts' reference, and the error rate holds
        given that one.
        """
        self.bench = bench
        self._one_reference = one_reference
        self.chance = chance_for(bench.subject.target)
        self._trials: dict[Replicate, Trial] = {}
        # By point and by whether they are scouts; without the references.
        self._measured: dict[tuple[Point, bool], list[Trial]] = {}
        self._signals: dict[object, list[float]] = defaultdict(list)
        self._owners: set[int] = set()  # the replicates that have a reference
        self._reference = cache(self._choose_reference)
        full_rows = bench.subject.full_rows
        self.real = Point(None, full_rows)
        non_private = self.uses_non_private and bench.subject.has_baseline
        self._non_private = [Point(math.inf, full_rows)] if non_private else []
        smaller = [rung for rung in bench.subject.rungs if rung <= full_rows / 3]
        self._smaller_non_private = [Point(math.inf, rows) for rows in smaller[-1:]]
        self._require_learnable()

    def gather(self, counts: Mapping[Point, int], *, scouts: bool = False) -> None:
        """Brings each point up to its count of replicates, or of scouts, in one batch."""
        first = FIRST_SCOUT if scouts else 0
        asked = [
            (point, first + index)
            for point, count in counts.items()
            for index in range(len(self.trials(point, scouts=scouts)), count)
        ]
        owners = sorted({self._owner(index) for _, index in asked} - self._owners)
        yardsticks = [(point, i) for i in owners for point in (self.real, *self._non_private)]
        self._run([*asked, *yardsticks])
        self._run((point, index) for index in owners for point in self._peak_candidates(index))
        self._owners.update(owners)
        for point, index in asked:
            self._measured.setdefault((point, scouts), []).append(self._trials[point, index])

    def runs(self, replicates: list[Replicate]) -> dict[Replicate, Trial]:
        """Runs trials that have no reference, and count towards nothing."""
        self._run(replicates)
        return {each: self._trials[each] for each in replicates}

    def trials(self, point: Point, *, scouts: bool = False) -> list[Trial]:
        """Lists those measured so far, in replicate order."""
        return self._measured.get((point, scouts), [])

    def all_trials(self, point: Point) -> list[Trial]:
        return self.trials(point) + self.trials(point, scouts=True)

    def refusal(self, point: Point) -> str | None:
        return refusal_of(point, self.all_trials(point))

    def of(self, point: Point, *, scouts: bool = False, group: str | None = None) -> list[float]:
        require_fitted(point, self.all_trials(point))
        known = self._signals[point, scouts, group]
        known += (self._signal(t, group) for t in self.trials(point, scouts=scouts)[len(known) :])
        return list(known)

    def points(self, *, like: Point | None = None) -> list[Point]:
        """Lists all that were measured, or those that differ from `like` in their rows alone."""
        points = dict.fromkeys(point for point, _ in self._measured)
        return [p for p in points if like is None or p._replace(rows=like.rows) == like]

    def reference(self) -> Reference:
        aucs, kinds = zip(*(self._reference(index, None) for index in self._owners), strict=True)
        kind = kinds[0] if len(set(kinds)) == 1 else "mixed"
        return {"kind": kind, "auc": median(aucs)}

    def real_auc(self, group: str) -> float:
        """Returns the real rows' AUC within a subgroup.

        It uses scouts' splits, so that what is chosen by it leaves the error rate alone.
        """
        scouts = range(FIRST_SCOUT, FIRST_SCOUT + self.bench.profile.scouts)
        self._run((self.real, index) for index in scouts)
        return median(self._auc(self.real, index, group) for index in scouts)

    def _owner(self, replicate: int) -> int:
        """Returns the replicate whose reference this one uses.

        Scouts decide nothing, so they can share one.
        """
        return FIRST_SCOUT if self._one_reference else min(replicate, FIRST_SCOUT)

    def _signal(self, trial: Trial, group: str | None) -> float:
        reference, _ = self._reference(self._owner(trial.replicate), group)
        return signal_of(auc_of(trial, group), reference, self.chance)

    def _run(self, replicates: Iterable[Replicate]) -> None:
        new = [each for each in dict.fromkeys(replicates) if each not in self._trials]
        if new:
            self._trials |= self.bench.run(new, self.measures)

    def _auc(self, point: Point, index: int, group: str | None = None) -> float:
        return auc_of(self._trials[point, index], group)

    def _fitted_aucs(
        self, points: list[Point], index: int, group: str | None = None
    ) -> list[float]:
        """Lists the AUCs of the fits that were not refused.

        With none, the reference is real rows.
        """
        trials = (self._trials[point, index] for point in points)
        return [auc_of(trial, group) for trial in trials if trial.status != "refused"]

    def _peak_candidates(self, index: int) -> list[Point]:
        """Lists the points at which the non-private model may be at its best.

        That may be on fewer rows, and too low a reference flatters.
        """
        enough = self.chance + _NEAR_PEAK * (self._auc(self.real, index) - self.chance)
        aucs = self._fitted_aucs(self._non_private, index)
        if len(aucs) == len(self._non_private) and all(auc >= enough for auc in aucs):
            return self._non_private
        return self._non_private + self._smaller_non_private

    def _choose_reference(self, index: int, group: str | None) -> tuple[float, str]:
        real = self._auc(self.real, index, group)
        peak = max(self._fitted_aucs(self._peak_candidates(index), index, group), default=0)
        return reference_from(real, peak, self.chance)

    def _require_learnable(self) -> None:
        if self.bench.subject.target is None:
            raise NotApplicable(
                'has nothing to predict. To run this, add target = "COLUMN" to the dataset card.'
            )
        require_enough_rows(self.bench.subject)
        owners = set(map(self._owner, range(self.bench.profile.min_replicates)))
        self._run((self.real, index) for index in sorted(owners))
        real = median(self._auc(self.real, index) for index in owners)
        if real < (needed := self.chance + LEARNABLE):
            score = "R²" if self.bench.subject.target == "number" else "AUC"
            raise NotApplicable(
                f"cannot be judged: even the real rows give an {score} of only {real:.2f}. "
                f"It needs a target that can be predicted, to {needed:.2f} or more."
            )


class RealSignals(Signals):
    """For comparing synthesizers: their non-private models differ, and the real rows do not."""

    uses_non_private = False
