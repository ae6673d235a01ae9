"""Signal: the share of the reference's AUC above chance that a trial keeps.

Each replicate is divided by its own reference, on its own split. Signals are then independent,
and the reference's noise is inside the error rate.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from statistics import median
from typing import Any

from .._plan import FIRST_SCOUT, Point, ladder
from .._runner.bench import Bench, Replicate
from .._runner.scoring import CHANCE
from ._running import NotApplicable

_LEARNABLE = 0.05  # the least AUC above chance that can serve as a reference
_USABLE_BASELINE = 0.5  # a baseline below this share of the real rows' signal is no yardstick
_NEAR_PEAK = 0.8  # and one above this share has too little room to be better on fewer rows


class Signals:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self._aucs: dict[Replicate, float] = {}
        self._measured: dict[Replicate, None] = {}  # in order; without the references
        self._references: dict[int, tuple[float, str]] = {}
        full_rows = bench.subject.full_rows
        self._real = Point(None, full_rows)
        self._baselines = [Point(math.inf, full_rows)] if bench.subject.has_baseline else []
        smaller = [rung for rung in ladder(full_rows) if rung <= full_rows / 3]
        self._smaller_baselines = [Point(math.inf, rows) for rows in smaller[-1:]]
        self._require_learnable()

    def measure(self, counts: Mapping[Point, int], *, scouts: bool = False) -> None:
        """Brings each point up to its count of replicates, or of scouts, in one batch."""
        first = FIRST_SCOUT if scouts else 0
        asked = [(point, first + i) for point, count in counts.items() for i in range(count)]
        # Scouts decide nothing, so they can share a reference.
        owners = sorted({min(index, FIRST_SCOUT) for _, index in asked})
        yardsticks = [(point, i) for i in owners for point in (self._real, *self._baselines)]
        self._run([*asked, *yardsticks])
        self._run((point, index) for index in owners for point in self._peak_candidates(index))
        for index in owners:
            self._references[index] = self._reference(index)
        self._measured |= dict.fromkeys(asked)

    def of(self, point: Point, *, scouts: bool = False) -> list[float]:
        """The signals measured so far, in replicate order."""
        signals = []
        index = FIRST_SCOUT if scouts else 0
        while (point, index) in self._measured:
            reference, _ = self._references[min(index, FIRST_SCOUT)]
            signals.append(
                (self._aucs[point, index] - CHANCE) / max(reference - CHANCE, _LEARNABLE)
            )
            index += 1
        return signals

    def points(self) -> list[Point]:
        return list(dict.fromkeys(point for point, _ in self._measured))

    def reference(self) -> dict[str, Any]:
        aucs, kinds = zip(*self._references.values(), strict=True)
        kind = kinds[0] if len(set(kinds)) == 1 else "mixed"
        return {"kind": kind, "auc": median(aucs)}

    def _run(self, replicates: Iterable[Replicate]) -> None:
        new = [each for each in dict.fromkeys(replicates) if each not in self._aucs]
        self._aucs |= self.bench.aucs(new)

    def _peak_candidates(self, index: int) -> list[Point]:
        """A baseline is not always best on the whole table, and too low a reference flatters."""
        enough = CHANCE + _NEAR_PEAK * (self._aucs[self._real, index] - CHANCE)
        if all(self._aucs[point, index] >= enough for point in self._baselines):
            return self._baselines
        return self._baselines + self._smaller_baselines

    def _reference(self, index: int) -> tuple[float, str]:
        real = self._aucs[self._real, index]
        peak = max((self._aucs[point, index] for point in self._peak_candidates(index)), default=0)
        if peak - CHANCE >= max(_USABLE_BASELINE * (real - CHANCE), _LEARNABLE):
            return peak, "baseline"
        return real, "real"

    def _require_learnable(self) -> None:
        self._run((self._real, index) for index in range(self.bench.profile.min_replicates))
        real = median(self._aucs.values())
        if real < CHANCE + _LEARNABLE:
            raise NotApplicable(
                f"cannot be judged: even the real rows give an AUC of only {real:.2f}. "
                f"It needs a target that can be predicted, to {CHANCE + _LEARNABLE:.2f} or more."
            )
