"""Readings and signals, as sentences and as the data that the report draws."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, median
from typing import Literal

import numpy as np

from ..measures.classifiers import auc_of
from ..model.bench import Bench
from ..model.charts import Curve, CurvePoint, Interval, Series, Span, Strip, Strips
from ..model.finding import CheckResult, Finding, Remedy, Verdict, spell
from ..model.plan import PROFILES, Point
from ..model.records import JsonObject
from ..model.subject import Subject
from ..model.trial import Trial
from . import ALPHA, signs
from .checks import Check, Reading
from .signals import Signals

_MAX_LISTED = 4
MOST_ADVISED = PROFILES["paper"].max_replicates  # no remedy asks for more replicates
IS = {Verdict.PASS: "is", Verdict.FAIL: "is not", Verdict.INCONCLUSIVE: "may or may not be"}


def verb_for(verdict: Verdict, verb: str) -> str:
    """Words a regular verb by the verdict: "keeps", "does not keep" or "may or may not keep"."""
    if verdict is Verdict.PASS:
        return f"{verb}s"
    return f"does not {verb}" if verdict is Verdict.FAIL else f"may or may not {verb}"


def at_epsilon(subject: Subject, epsilon: float | None) -> str:
    """Words a fit's ε. The policy's has no number, since a fit gets only a share of that."""
    return "at the policy's ε" if epsilon == subject.planned.epsilon else f"at ε={epsilon:g}"


def estimate(reading: Reading, more_digits: int = 0) -> str:
    """Words a reading, such as "0.83 (interval 0.79 to 0.90, 5 replicates)"."""
    figures = reading.estimate, *reading.interval
    value, low, high = (spell(each, reading.check.unit, more_digits) for each in figures)
    has_low, has_high = map(math.isfinite, reading.interval)
    if has_low and has_high:
        interval = f"interval {low} to {high}, "
    elif has_low:
        interval = f"interval from {low} up, "
    elif has_high:
        interval = f"interval up to {high}, "
    else:
        interval = ""
    return f"{value} ({interval}{len(reading.values)} replicates)"


def more_replicates(undecided: Sequence[Reading]) -> tuple[int | None, str, list[Remedy]]:
    """Returns how many more replicates would probably decide these, why, and how to get them.

    There is no remedy for a figure that sits on its limit.
    """
    hardest = max(undecided, key=lambda reading: reading.replicates_needed)
    hits, count, *_ = hardest.sides[Verdict.PASS]
    needed = hardest.replicates_needed
    more = None if math.isinf(needed) else int(needed) - count
    if needed > MOST_ADVISED:
        check = hardest.check
        why = (
            f"{check.statement[:1].upper()}{check.statement[1:]} is {estimate(hardest, 1)}. The "
            f"runs fall on both sides of its limit of {spell(check.threshold, check.unit, 1)}, and "
            f"{hits} meet it. A verdict would probably take over {max(MOST_ADVISED, count)} runs."
        )
        return more, why, []
    why = f"{hits} of {count} runs meet the limit: too few either way to rule out chance."
    text = f"Run more replicates: about {more} more would probably decide it."
    return more, why, [raising_replicates(text, int(needed))]


def raising_replicates(text: str, total: int) -> Remedy:
    place = "pyproject.toml, under [tool.synthgate]"
    return Remedy(text=text, lines=[f"max_replicates = {total}"], place=place)


def curve(
    signals: Signals,
    axis: Literal["epsilon", "rows"],
    series: Mapping[str, Sequence[Point]],
    threshold: float,
    span: Span | None = None,
) -> Curve:
    def line(name: str, points: Sequence[Point]) -> Series:
        drawn = [_point(signals, p, getattr(p, axis)) for p in points if not signals.refusal(p)]
        return Series(name=name, points=sorted(drawn, key=lambda point: point.x))

    return Curve(
        axis=axis,
        threshold=threshold,
        refused=[getattr(p, axis) for ps in series.values() for p in ps if signals.refusal(p)],
        span=span,
        series=[line(name, points) for name, points in series.items()],
    )


def strip(
    name: str,
    values: Sequence[float],
    estimate: float,
    interval: tuple[float, float] = (-math.inf, math.inf),
) -> Strip:
    return Strip(name=name, values=list(values), estimate=estimate, interval=_finite(interval))


def strip_of(name: str, reading: Reading) -> Strip:
    return strip(name, reading.values, reading.estimate, reading.interval)


def strips(
    label: str,
    threshold: float,
    passes: Literal["above", "below"],
    rows: Iterable[Strip],
    caption: str = "Dots are runs, the stroke is the estimate, and a band is its interval.",
) -> Strips:
    return Strips(label=label, threshold=threshold, passes=passes, rows=list(rows), caption=caption)


def from_signals(
    signals: Signals,
    verdict: Verdict,
    summary: str,
    measures: JsonObject,
    *,
    readings: Sequence[Reading],
    undecided: Sequence[Reading],
    drawn: Curve | Strips | None,
    notes: Sequence[str] = (),
    worst: Mapping[Check, Sequence[str]] | None = None,
) -> Finding:
    """Builds a finding as `from_readings` does, and adds the reference and notes on training."""
    measures = measures | {"reference": signals.reference()}
    trials = [trial for point in signals.points() for trial in signals.all_trials(point)]
    return from_readings(
        verdict,
        summary,
        measures,
        readings=readings,
        undecided=undecided,
        drawn=drawn,
        notes=[*notes, *training_notes(trials)],
        worst=worst,
    )


def from_readings(
    verdict: Verdict,
    summary: str,
    measures: JsonObject,
    *,
    readings: Sequence[Reading],
    undecided: Sequence[Reading],
    drawn: Curve | Strips | None,
    notes: Sequence[str] = (),
    worst: Mapping[Check, Sequence[str]] | None = None,
) -> Finding:
    """Builds a finding with its checks and chart. An inconclusive one says what would decide it.

    `summary` is its headline. `worst` names, by check, the columns or groups at fault.
    """
    remedies: list[Remedy] = []
    if verdict is Verdict.INCONCLUSIVE and undecided:
        measures["more_replicates"], why, remedies = more_replicates(undecided)
        notes = [*notes, why]
    finding = Finding(
        verdict=verdict,
        summary=summary,
        notes=list(notes),
        remedies=remedies,
        measures=measures,
        error_rate=ALPHA,
        checks=[check_of(each, (worst or {}).get(each.check, ())) for each in readings],
    )
    if isinstance(drawn, Curve):
        return finding.changed(curves=[drawn])
    return finding.changed(strips=drawn) if drawn else finding


def training_notes(trials: Sequence[Trial]) -> list[str]:
    """Notes refused, untrained and overspent fits, which often explain an odd curve."""

    def budgets(those: list[Trial]) -> str:
        values = sorted({trial.epsilon or math.inf for trial in those})
        if len({trial.epsilon for trial in trials} - {None}) == 1:
            return "the audited ε"
        if len(values) > _MAX_LISTED:
            return f"{len(values)} values of ε from {values[0]:g} to {values[-1]:g}"
        return "ε=" + ", ".join(f"{value:g}" for value in values)

    notes = []
    if refused := [trial for trial in trials if trial.status == "refused"]:
        notes.append(f"It refused {budgets(refused)}, so the rest of the curve is judged.")
    if untrained := [trial for trial in trials if "untrained" in trial.flags]:
        notes.append(f"It returned an untrained model at {budgets(untrained)}.")
    if overspent := [trial for trial in trials if "overspent" in trial.flags]:
        spends = [
            (math.inf if t.epsilon_spent == "unknown" else t.epsilon_spent, t.epsilon or 0)
            for t in overspent
        ]
        spent, asked = max(spends, key=lambda pair: pair[0] / pair[1])
        worst = f"at worst {spent:.3g} when asked for {asked:g}" if spent > asked else "in δ"
        notes.append(f"It overspent at {budgets(overspent)}: {worst}.")
    return notes


def _point(signals: Signals, point: Point, x: float) -> CurvePoint:
    replicates, scouts = signals.of(point), signals.of(point, scouts=True)
    trials = signals.trials(point) or signals.trials(point, scouts=True)
    shown = replicates or scouts
    bounds = signs.lower_bound(replicates, ALPHA), signs.upper_bound(replicates, ALPHA)
    return CurvePoint(
        x=x,
        flags=sorted({flag for trial in signals.all_trials(point) for flag in trial.flags}),
        aucs=list(map(auc_of, trials)),
        signals=replicates,
        scouts=scouts,
        median=median(shown),
        interval=_finite(bounds),
        mean=fmean(shown),
        sd=float(np.std(shown, ddof=1)) if len(shown) > 1 else None,
        min=min(shown),
        max=max(shown),
    )


def check_of(reading: Reading, worst: Sequence[str] = ()) -> CheckResult:
    check, source = reading.check, reading.source
    trials = source.trials(check.point)[: len(reading.values)]
    return CheckResult(
        statement=check.statement,
        verdict=reading.verdict,
        median=reading.estimate,
        threshold=check.threshold,
        direction=_direction(check),
        unit=check.unit,
        values=list(reading.values),
        trials=places_of(trials, source.bench),
        worst=list(worst),
        example=check.example,
        interval=_finite(reading.interval),
        share=check.share,
        replicates=len(reading.values),
        levels={"pass": reading.levels.passing, "fail": reading.levels.failing},
    )


def places_of(trials: Iterable[Trial], bench: Bench) -> list[int]:
    """Returns where each of these stands among the finding's trials."""
    place_of = {id(trial): place for place, trial in enumerate(bench.trials)}
    return [place_of[id(trial)] for trial in trials]


def _direction(check: Check) -> Literal["at least", "at most", "below"]:
    if check.below:
        return "below"
    return "at most" if check.at_most else "at least"


def _finite(bounds: tuple[float, float]) -> Interval:
    low, high = (bound if math.isfinite(bound) else None for bound in bounds)
    return low, high
