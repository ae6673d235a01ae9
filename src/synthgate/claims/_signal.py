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
from typing import Any

from .._bench import Bench, FitFailed, Replicate, TrialRecord
from .._plan import FIRST_SCOUT, Point
from .._runner.scoring import BY_SUBGROUP, CHANCE, XGBOOST
from ._running import NotApplicable, require_enough_rows

LEARNABLE = 0.05  # the least score above chance that can serve as a reference
_USABLE_BASELINE = 0.5  # a baseline below this share of the real rows' signal is no yardstick
_NEAR_PEAK = 0.8  # and one above this share has too little room to be better on fewer rows


class Signals:
    """Signal in XGBoost's AUC."""

    label = "signal"
    scorers: tuple[str, ...] = (XGBOOST,)
    uses_baseline = True

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self._trials: dict[Replicate, TrialRecord] = {}
        # By point and by whether they are scouts; without the references.
        self._measured: dict[tuple[Point, bool], list[TrialRecord]] = {}
        self._signals: dict[object, list[float]] = defaultdict(list)
        self._owners: set[int] = set()  # the replicates that have a reference
        self._reference = cache(self._choose_reference)
        full_rows = bench.subject.full_rows
        self.real = Point(None, full_rows)
        has_baseline = self.uses_baseline and bench.subject.has_baseline
        self._baselines = [Point(math.inf, full_rows)] if has_baseline else []
        smaller = [rung for rung in bench.subject.rungs if rung <= full_rows / 3]
        self._smaller_baselines = [Point(math.inf, rows) for rows in smaller[-1:]]
        self._require_learnable()

    def measure(self, counts: Mapping[Point, int], *, scouts: bool = False) -> None:
        """Brings each point up to its count of replicates, or of scouts, in one batch."""
        first = FIRST_SCOUT if scouts else 0
        asked = [
            (point, first + index)
            for point, count in counts.items()
            for index in range(len(self.trials(point, scouts=scouts)), count)
        ]
        # Scouts decide nothing, so they can share a reference.
        owners = sorted({min(index, FIRST_SCOUT) for _, index in asked} - self._owners)
        yardsticks = [(point, i) for i in owners for point in (self.real, *self._baselines)]
        self._run([*asked, *yardsticks])
        self._run((point, index) for index in owners for point in self._peak_candidates(index))
        self._owners.update(owners)
        for point, index in asked:
            self._measured.setdefault((point, scouts), []).append(self._trials[point, index])

    def runs(self, replicates: list[Replicate]) -> dict[Replicate, TrialRecord]:
        """Trials with no reference, which count towards nothing."""
        self._run(replicates)
        return {each: self._trials[each] for each in replicates}

    def trials(self, point: Point, *, scouts: bool = False) -> list[TrialRecord]:
        """Those measured so far, in replicate order."""
        return self._measured.get((point, scouts), [])

    def all_trials(self, point: Point) -> list[TrialRecord]:
        return self.trials(point) + self.trials(point, scouts=True)

    def refusal(self, point: Point) -> str | None:
        """Why the synthesizer declines this point, if it does so in every replicate."""
        trials = self.all_trials(point)
        refused = [trial for trial in trials if trial["status"] == "refused"]
        if refused and len(refused) < len(trials):
            # Judging the other replicates alone could drop exactly the bad ones.
            raise FitFailed(f"{point}, which it refused for only some seeds", refused[0])
        return refused[0]["message"] if refused else None

    def of(self, point: Point, *, scouts: bool = False, group: str | None = None) -> list[float]:
        if reason := self.refusal(point):
            raise NotApplicable(f"refuses {point}: {reason}.")
        known = self._signals[point, scouts, group]
        known += (self._signal(t, group) for t in self.trials(point, scouts=scouts)[len(known) :])
        return list(known)

    def points(self, *, like: Point | None = None) -> list[Point]:
        """All that were measured, or those that differ from `like` in their rows alone."""
        points = dict.fromkeys(point for point, _ in self._measured)
        return [p for p in points if like is None or p._replace(rows=like.rows) == like]

    def reference(self) -> dict[str, Any]:
        aucs, kinds = zip(*(self._reference(index, None) for index in self._owners), strict=True)
        kind = kinds[0] if len(set(kinds)) == 1 else "mixed"
        return {"kind": kind, "auc": median(aucs)}

    def real_auc(self, group: str) -> float:
        """On scouts' splits, so that what is chosen by it leaves the error rate alone."""
        scouts = range(FIRST_SCOUT, FIRST_SCOUT + self.bench.profile.scouts)
        self._run((self.real, index) for index in scouts)
        return median(self._auc(self.real, index, group) for index in scouts)

    def _signal(self, trial: TrialRecord, group: str | None) -> float:
        reference, _ = self._reference(min(trial["replicate"], FIRST_SCOUT), group)
        return (_auc_of(trial, group) - CHANCE) / max(reference - CHANCE, LEARNABLE)

    def _run(self, replicates: Iterable[Replicate]) -> None:
        new = [each for each in dict.fromkeys(replicates) if each not in self._trials]
        if new:
            self._trials |= self.bench.run(new, self.scorers)

    def _auc(self, point: Point, index: int, group: str | None = None) -> float:
        return _auc_of(self._trials[point, index], group)

    def _peak_candidates(self, index: int) -> list[Point]:
        """A baseline is not always best on the whole table, and too low a reference flatters."""
        enough = CHANCE + _NEAR_PEAK * (self._auc(self.real, index) - CHANCE)
        if all(self._auc(point, index) >= enough for point in self._baselines):
            return self._baselines
        return self._baselines + self._smaller_baselines

    def _choose_reference(self, index: int, group: str | None) -> tuple[float, str]:
        real = self._auc(self.real, index, group)
        peak = max((self._auc(p, index, group) for p in self._peak_candidates(index)), default=0)
        if peak - CHANCE >= max(_USABLE_BASELINE * (real - CHANCE), LEARNABLE):
            return peak, "baseline"
        return real, "real"

    def _require_learnable(self) -> None:
        require_enough_rows(self.bench.subject)
        count = self.bench.profile.min_replicates
        self._run((self.real, index) for index in range(count))
        real = median(self._auc(self.real, index) for index in range(count))
        if real < CHANCE + LEARNABLE:
            raise NotApplicable(
                f"cannot be judged: even the real rows give an AUC of only {real:.2f}. "
                f"It needs a target that can be predicted, to {CHANCE + LEARNABLE:.2f} or more."
            )


class RealSignals(Signals):
    """For comparing synthesizers: their baselines differ, and the real rows do not."""

    uses_baseline = False


def _auc_of(trial: TrialRecord, group: str | None) -> float:
    """A refused baseline counts as one at chance, so the real rows replace it."""
    if group and "scores" in trial:
        return float(trial["scores"][BY_SUBGROUP]["groups"].get(group, CHANCE))
    return float(trial.get("auc", CHANCE))
