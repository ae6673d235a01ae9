"""Does utility come back whichever classifier and metric one uses?"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import Any

from .._bench import Bench, TrialRecord
from .._errors import InputError, suggest
from .._finding import Finding
from .._plan import Point
from .._runner.metrics import METRICS
from .._runner.scoring import PANEL, XGBOOST
from ._recovery import Thresholds, epsilon_grid, judge_recovery
from ._running import NotApplicable, require_above
from ._signal import LEARNABLE, RealSignals

Pair = tuple[str, str]


def recovery_is_general(
    bench: Bench,
    /,
    *,
    share: float = 0.75,
    classifiers: Sequence[str] = tuple(PANEL),
    metrics: Sequence[str] = METRICS,
    epsilons: Sequence[float] | None = None,
    min_signal: float = 0.5,
    min_gain: float = 0.1,
    already_high: float = 0.9,
    max_drop: float = 0.1,
) -> Finding:
    """As `utility_recovery`, for the signal that `share` of the classifier-metric pairs reach."""
    require_above(0, share=share)
    if share > 1:
        raise InputError(f"share is {share!r}; set it to a number above 0 and at most 1.")
    _require_known("classifiers", classifiers, [*PANEL, XGBOOST])
    _require_known("metrics", metrics, METRICS)
    thresholds = Thresholds(min_signal, min_gain, already_high, max_drop)
    grid = epsilon_grid(bench, epsilons)
    signals = _PanelSignals(bench, [(c, m) for c in classifiers for m in metrics], share)
    finding = judge_recovery(signals, grid, thresholds)

    points = [point for point in signals.points() if not signals.refusal(point)]
    at_top = defaultdict(list)
    for trial in signals.trials(points[-1]):
        for pair, signal in signals.by_pair(trial).items():
            at_top[pair].append(signal)
    medians = {pair: median(values) for pair, values in at_top.items()}
    viable = sum(value >= min_signal for value in medians.values())
    weakest = min(medians, key=medians.__getitem__)
    summary = (
        f"{finding.summary} At ε={points[-1].epsilon:g}, {viable} of {len(medians)} pairs of "
        f"classifier and metric are viable; the weakest is {' with '.join(weakest)}, at "
        f"{medians[weakest]:z.2f}."
    )
    measures = {"pairs": len(medians), "viable_pairs": viable, "weakest_pair": list(weakest)}
    details = finding.details | {"panel": signals.panel(points)}
    return replace(finding, summary=summary, measures=finding.measures | measures, details=details)


class _PanelSignals(RealSignals):
    """One number per trial, so that 36 pairs need no more error level than one."""

    def __init__(self, bench: Bench, pairs: list[Pair], share: float) -> None:
        self.label = f"the signal that {share:.0%} of classifiers and metrics reach"
        self.scorers = tuple(dict.fromkeys([XGBOOST, *(classifier for classifier, _ in pairs)]))
        self._pairs = pairs
        self._share = share
        super().__init__(bench)

    def by_pair(self, trial: TrialRecord) -> dict[Pair, float]:
        """Leaves out pairs on which even the real rows are near chance."""
        real = self._trials[self.real, trial["replicate"]]
        return {
            pair: _above_chance(trial, pair) / _above_chance(real, pair)
            for pair in self._scored(real)
            if _above_chance(real, pair) >= LEARNABLE
        }

    def panel(self, points: list[Point]) -> dict[str, Any]:
        """The paper's figures: each pair's mean and range over splits, per ε and for real rows."""
        real = [trial for (point, _), trial in self._trials.items() if point == self.real]
        panel: dict[str, Any] = defaultdict(dict)
        for pair in self._scored(real[0]):
            panel[pair[0]][pair[1]] = {
                "real": _spread(real, pair),
                "points": [{"x": p.epsilon} | _spread(self.trials(p), pair) for p in points],
            }
        return panel

    def reference(self) -> dict[str, Any]:
        return {"kind": "real", "auc": None}

    def _signal(self, trial: TrialRecord, group: str | None) -> float:
        signals = sorted(self.by_pair(trial).values(), reverse=True)
        if not signals:
            raise NotApplicable(
                "cannot be judged: on some split, the real rows are at chance for every chosen "
                "classifier and metric. Choose others, or use a larger table."
            )
        return signals[math.ceil(self._share * len(signals)) - 1]

    def _scored(self, trial: TrialRecord) -> list[Pair]:
        """Average precision is not defined for several classes."""
        return [(c, metric) for c, metric in self._pairs if metric in trial["scores"][c]["metrics"]]


def _above_chance(trial: TrialRecord, pair: Pair) -> float:
    scores, metric = trial["scores"][pair[0]], pair[1]
    return float(scores["metrics"][metric] - scores["chance"][metric])


def _spread(trials: list[TrialRecord], pair: Pair) -> dict[str, float]:
    values = [trial["scores"][pair[0]]["metrics"][pair[1]] for trial in trials]
    return {"mean": fmean(values), "min": min(values), "max": max(values)}


def _require_known(name: str, chosen: Sequence[str], known: Sequence[str]) -> None:
    if isinstance(chosen, str) or not chosen:
        raise InputError(f"{name} must be a list with some of: {', '.join(known)}.")
    for each in chosen:
        if each not in known:
            raise InputError(f"{name} has {each!r}, which is unknown. {suggest(str(each), known)}")
