"""Readings and signals, as sentences and as the data that the report draws."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any, Literal

import numpy as np

from .._bench import TrialRecord
from .._finding import Finding, Verdict
from .._plan import Point
from .._stats import ALPHA, signs
from ._checks import Reading
from ._signal import Signals

_MAX_LISTED = 4
IS = {Verdict.PASS: "is", Verdict.FAIL: "is not", Verdict.INCONCLUSIVE: "may or may not be"}


@dataclass(frozen=True)
class Strip:
    name: str
    values: Sequence[float]
    estimate: float
    interval: tuple[float, float] = (-math.inf, math.inf)

    @classmethod
    def of(cls, name: str, reading: Reading) -> Strip:
        return cls(name, reading.values, reading.estimate, reading.interval)


def estimate(reading: Reading) -> str:
    """Such as "0.83 (interval 0.79 to 0.90, 5 replicates)"."""
    low, high = reading.interval
    if math.isfinite(low) and math.isfinite(high):
        interval = f"interval {low:z.2f} to {high:z.2f}, "
    elif math.isfinite(low):
        interval = f"at least {low:z.2f}, "
    else:
        interval = f"at most {high:z.2f}, " if math.isfinite(high) else ""
    return f"{reading.estimate:z.2f} ({interval}{len(reading.values)} replicates)"


def more_replicates(undecided: Sequence[Reading]) -> tuple[int | None, str]:
    """How many more replicates would probably decide these readings, and a sentence to say so."""
    hardest = max(undecided, key=lambda reading: reading.replicates_needed)
    if math.isinf(hardest.replicates_needed):
        return None, (
            f"It lies so near the threshold that even {signs.LOOKS[-1]} replicates would "
            "probably not decide it."
        )
    more = int(hardest.replicates_needed) - len(hardest.values)
    return more, (
        f"About {more} more replicates would probably decide it: "
        f"set max_replicates = {hardest.replicates_needed} in [tool.synthgate]."
    )


def curve(
    signals: Signals,
    axis: Literal["epsilon", "rows"],
    series: Mapping[str, Sequence[Point]],
    threshold: float,
    span: tuple[str, float, float] | None = None,
) -> dict[str, Any]:
    drawn = {
        "axis": axis,
        "threshold": threshold,
        "refused": [getattr(p, axis) for ps in series.values() for p in ps if signals.refusal(p)],
        "span": span and dict(zip(("label", "from", "to"), span, strict=True)),
        "series": [
            {
                "name": name,
                "points": sorted(
                    (
                        _point(signals, point, getattr(point, axis))
                        for point in points
                        if not signals.refusal(point)
                    ),
                    key=lambda point: point["x"],
                ),
            }
            for name, points in series.items()
        ],
    }
    return {"curves": [drawn]}


def strips(
    label: str,
    threshold: float,
    passes: Literal["above", "below"],
    rows: Iterable[Strip],
    caption: str = "Dots are runs, the stroke is the estimate, and a band is its interval.",
) -> dict[str, Any]:
    """For claims with no x axis: a row of dots for each thing that was measured."""
    listed = [
        vars(row) | {"interval": _finite(row.interval), "values": list(row.values)} for row in rows
    ]
    return {
        "strips": {
            "label": label,
            "threshold": threshold,
            "passes": passes,
            "rows": listed,
            "caption": caption,
        }
    }


def finding(
    signals: Signals,
    verdict: Verdict,
    summary: str,
    measures: dict[str, Any],
    *,
    readings: Sequence[Reading],
    undecided: Sequence[Reading],
    drawn: dict[str, Any],
) -> Finding:
    measures = measures | {"reference": signals.reference()}
    summary = " ".join([summary, *_training_notes(signals)])
    tested = from_readings(verdict, summary, measures, readings, undecided)
    return replace(tested, details=tested.details | drawn)


def from_readings(
    verdict: Verdict,
    summary: str,
    measures: dict[str, Any],
    readings: Sequence[Reading],
    undecided: Sequence[Reading],
) -> Finding:
    if verdict is Verdict.INCONCLUSIVE and undecided:
        measures["more_replicates"], advice = more_replicates(undecided)
        summary = f"{summary} {advice}"
    details = {"error_rate": ALPHA, "checks": list(map(_check, readings))}
    return Finding(verdict, summary, measures, details)


def _training_notes(signals: Signals) -> list[str]:
    """A flat or flattering curve often has one of these simple causes."""
    trials = [trial for point in signals.points() for trial in signals.all_trials(point)]

    def budgets(those: list[TrialRecord]) -> str:
        values = sorted({trial["epsilon"] or math.inf for trial in those})
        if len(values) > _MAX_LISTED:
            return f"{len(values)} values of ε from {values[0]:g} to {values[-1]:g}"
        return "ε=" + ", ".join(f"{value:g}" for value in values)

    notes = []
    if refused := [trial for trial in trials if trial["status"] == "refused"]:
        notes.append(f"It refused {budgets(refused)}, so the rest of the curve is judged.")
    if untrained := [trial for trial in trials if "untrained" in trial.get("flags", ())]:
        notes.append(f"It returned an untrained model at {budgets(untrained)}.")
    if overspent := [trial for trial in trials if "overspent" in trial.get("flags", ())]:
        spent, asked = max(
            (
                (math.inf if t["epsilon_spent"] == "unknown" else t["epsilon_spent"], t["epsilon"])
                for t in overspent
            ),
            key=lambda pair: pair[0] / pair[1],
        )
        worst = f"at worst {spent:.3g} when asked for {asked:g}" if spent > asked else "in δ"
        notes.append(f"It overspent at {budgets(overspent)}: {worst}.")
    return notes


def _point(signals: Signals, point: Point, x: float) -> dict[str, Any]:
    replicates, scouts = signals.of(point), signals.of(point, scouts=True)
    trials = signals.trials(point) or signals.trials(point, scouts=True)
    shown = replicates or scouts
    bounds = (
        signs.lower_bound(replicates, ALPHA),
        signs.upper_bound(replicates, ALPHA),
    )
    return {
        "x": x,
        "flags": sorted({flag for trial in signals.all_trials(point) for flag in trial["flags"]}),
        "aucs": [trial["auc"] for trial in trials],
        "signals": replicates,
        "scouts": scouts,
        "median": median(shown),
        "interval": _finite(bounds),
        "mean": fmean(shown),
        "sd": float(np.std(shown, ddof=1)) if len(shown) > 1 else None,
        "min": min(shown),
        "max": max(shown),
    }


def _check(reading: Reading) -> dict[str, Any]:
    return {
        "statement": reading.check.statement,
        "verdict": reading.verdict.value,
        "median": reading.estimate,
        "interval": _finite(reading.interval),
        "threshold": reading.check.threshold,
        "share": reading.check.share,
        "direction": "below" if reading.check.below else "at least",
        "replicates": len(reading.values),
        "levels": {"pass": reading.levels.passing, "fail": reading.levels.failing},
    }


def _finite(bounds: tuple[float, float]) -> list[float | None]:
    return [bound if math.isfinite(bound) else None for bound in bounds]
