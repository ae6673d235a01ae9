"""Readings and signals, as sentences and as the data that the report draws."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median, stdev
from typing import Any, Literal

from .. import _stats
from .._finding import Finding, Verdict
from .._plan import Point
from .._runner.bench import TrialRecord
from ._checks import Reading
from ._signal import Signals

_MAX_LISTED = 4


def estimate(reading: Reading) -> str:
    """Such as "0.83 (interval 0.79 to 0.90, 5 replicates)"."""
    low, high = reading.interval
    if math.isfinite(low) and math.isfinite(high):
        interval = f"interval {low:z.2f} to {high:z.2f}, "
    elif math.isfinite(low):
        interval = f"at least {low:z.2f}, "
    else:
        interval = f"at most {high:z.2f}, " if math.isfinite(high) else ""
    return f"{reading.median:z.2f} ({interval}{len(reading.values)} replicates)"


def more_replicates(undecided: Sequence[Reading]) -> tuple[int | None, str]:
    """How many more replicates would probably decide these readings, and a sentence to say so."""
    hardest = max(undecided, key=lambda reading: reading.replicates_needed)
    if math.isinf(hardest.replicates_needed):
        return None, (
            f"It lies so near the threshold that even {_stats.LOOKS[-1]} replicates would "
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
    return {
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
    if verdict is Verdict.INCONCLUSIVE and undecided:
        measures["more_replicates"], advice = more_replicates(undecided)
        summary = f"{summary} {advice}"
    details = {"error_rate": _stats.ALPHA, "checks": list(map(_check, readings)), "curves": [drawn]}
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
        notes.append(
            f"It overspent at {budgets(overspent)}: at worst {spent:.3g} when asked for {asked:g}."
        )
    return notes


def _point(signals: Signals, point: Point, x: float) -> dict[str, Any]:
    replicates, scouts = signals.of(point), signals.of(point, scouts=True)
    shown = replicates or scouts
    bounds = (
        _stats.lower_bound(replicates, _stats.ALPHA),
        _stats.upper_bound(replicates, _stats.ALPHA),
    )
    return {
        "x": x,
        "flags": sorted({flag for trial in signals.all_trials(point) for flag in trial["flags"]}),
        "signals": replicates,
        "scouts": scouts,
        "median": median(shown),
        "interval": _finite(bounds),
        "mean": fmean(shown),
        "sd": stdev(shown) if len(shown) > 1 else None,
        "min": min(shown),
        "max": max(shown),
    }


def _check(reading: Reading) -> dict[str, Any]:
    return {
        "statement": reading.check.statement[0].upper() + reading.check.statement[1:],
        "verdict": reading.verdict.value,
        "median": reading.median,
        "interval": _finite(reading.interval),
        "threshold": reading.check.threshold,
        "direction": "below" if reading.check.below else "at least",
        "replicates": len(reading.values),
        "levels": {"pass": reading.levels.passing, "fail": reading.levels.failing},
    }


def _finite(bounds: tuple[float, float]) -> list[float | None]:
    return [bound if math.isfinite(bound) else None for bound in bounds]
