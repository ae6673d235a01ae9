"""From how many rows on is the synthesizer viable?"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...model.bench import Bench
from ...model.case import SIMULATED, Case
from ...model.charts import Span
from ...model.claim import Declaration, NotApplicable
from ...model.finding import Finding, Verdict
from ...model.plan import Point
from ...model.records import JsonObject
from ...model.subject import Subject
from ...stats import ALPHA
from ...stats.arguments import require_above, stated_epsilon
from ...stats.checks import Check, Levels, Reading, decide
from ...stats.signals import Signals
from ...stats.signs import first_deciding_look
from ..simulation.cases import crossing, flat, signal_cases
from ..simulation.draws import Truth
from . import over_rows
from .scouting import Guess, format_bracket, scout

# From this many held-out rows on, the split moves the reference's AUC by a few thousandths.
_STEADY_HOLDOUT = 50_000
_RUNG_LIMIT = 20  # replicates
_GUESS_SHARE = 0.7  # of the error level, for the rung that the scouts point to


def _cases() -> list[Case]:
    def needs(rows: int) -> Truth:
        return crossing(lambda _: rows)

    large = signal_cases(
        close={"large table, flat just under": (False, flat(0.499))},
        clear={"large table, on a rung": (True, needs(10_000))},
        subject=replace(SIMULATED, holdout_rows=_STEADY_HOLDOUT),
    )
    return large + signal_cases(
        close={"flat just under": (False, flat(0.499)), "just inside": (True, needs(29_900))},
        clear={"far outside": (False, needs(60_000)), "on a rung": (True, needs(10_000))},
    )


@Declaration(
    topic="utility",
    revision=3,
    on_pass="The table has enough rows for prediction at the ε that was tested",
    on_fail="The table has too few rows for prediction",
    remedy="More rows, fewer columns or a larger ε; `synthgate advise --measure` tries each.",
    cases=_cases,
    figure="boundary",
)
def viability_boundary(
    bench: Bench,
    /,
    *,
    epsilon: float = 10,
    min_signal: float = 0.5,
    also_at: Sequence[int] = (),
    also_at_policy: bool = True,
) -> Finding:
    """Signal reaches `min_signal` from some N on, within the table's rows.

    With `also_at_policy` it finds the rows needed at the policy's ε too. That decides nothing.
    """
    require_above(0, epsilon=epsilon, min_signal=min_signal)
    subject = bench.subject
    also_at = over_rows.extra_sizes(subject, also_at)
    stated, policy = (stated_epsilon(subject, e) for e in (epsilon, subject.planned.epsilon))
    series = {f"ε={stated:g}": Point(epsilon, subject.full_rows)}
    if subject.has_baseline:
        series["no privacy"] = Point(math.inf, subject.full_rows)
    signals_of = partial(Signals, one_reference=subject.holdout_rows >= _STEADY_HOLDOUT)
    # A test that writes out the policy's ε has asked for that release already.
    is_at_policy = epsilon in (subject.planned.epsilon, policy / subject.rows_per_person)
    searches_twice = also_at_policy and not is_at_policy and not bench.is_inner
    planned = Point(subject.planned.epsilon, subject.full_rows)

    def search_at_policy(signals: Signals) -> tuple[int, int | None] | None:
        try:
            return _bracket(_search(signals, [planned], min_signal)[0]) if searches_twice else None
        except NotApplicable:
            return None

    signals = signals_of(bench)
    # Each search has many short rounds, and neither depends on the other.
    with bench.prefetching(lambda ahead: search_at_policy(signals_of(ahead))):
        readings, non_private = _search(signals, list(series.values()), min_signal)
        at_policy = search_at_policy(signals)
    low, high = _bracket(readings)

    # A non-private model that is viable on the smallest rung has no boundary to divide by.
    non_private_rows = non_private[0].high if non_private and non_private[0].low else None
    measures: JsonObject = {
        "epsilon": epsilon,
        "bracket": [low, high],
        "dimension": subject.dimension,
        "ratio": high / subject.dimension if high else None,
        "baseline_bracket": non_private[0].bracket if non_private else None,
        "data_cost": high / non_private_rows if high and non_private_rows else None,
    }
    summary = f"{subject} needs {_rows_needed(subject, low, high)} at ε={stated:g}"
    notes = [f"{high:,} rows are N/d = {measures['ratio']:,.0f}."] if high else []
    if measures["data_cost"]:
        notes.append(
            f"That is about {round(measures['data_cost'], 1):g}× the {non_private_rows:,} rows "
            "needed without privacy."
        )
    if at_policy:
        series[f"the policy's ε={policy:g}"] = planned
        measures["at_policy"] = {"epsilon": policy, "bracket": list(at_policy)}
        summary += f", and {_rows_needed(subject, *at_policy)} at the policy's ε={policy:g}"
    elif searches_twice:
        summary += f", and refuses a fit at the policy's ε={policy:g}"

    if high:
        verdict = Verdict.PASS
        # Too few rows at the bracket's lower end are a part of the answer, and no failure.
        shown = [*([over_rows.mirrored(readings[low])] if low else []), readings[high]]
    else:
        verdict = Verdict.FAIL if low == subject.full_rows else Verdict.INCONCLUSIVE
        shown = [readings[subject.full_rows]]
    return over_rows.finding(
        signals,
        verdict,
        f"{summary}.",
        measures,
        readings=shown,
        undecided=[] if high else shown,
        span=Span(label="boundary", start=low, to=high) if low and high else None,
        series=series,
        min_signal=min_signal,
        also_at=also_at,
        notes=notes,
    )


def _rows_needed(subject: Subject, low: int, high: int | None) -> str:
    if high:
        return f"{format_bracket(low, high)} rows"
    doubt = "" if low == subject.full_rows else "perhaps "
    return f"{doubt}more than its {subject.full_rows:,} rows"


def _search(
    signals: Signals, settings: list[Point], min_signal: float
) -> tuple[dict[int, Reading], list[Guess]]:
    """Returns the tested sizes of the first setting, and an estimate for each of the others."""
    rungs, epsilon = signals.bench.subject.rungs, settings[0].epsilon
    assert epsilon
    # The search itself would never notice a curve that falls again on more rows.
    signals.gather({settings[0]: 1}, scouts=True)
    guess, *others = scout(signals, settings, rungs, min_signal)
    return _confirm(signals, epsilon, rungs, guess, min_signal), others


def _confirm(
    signals: Signals, epsilon: float, rungs: list[int], guess: Guess, min_signal: float
) -> dict[int, Reading]:
    """Tests rungs outwards from the guess, until none is left between the confirmed ends."""
    profile, stated = signals.bench.profile, stated_epsilon(signals.bench.subject, epsilon)
    high_guess = rungs.index(guess.high or rungs[-1])
    low_guess = rungs.index(guess.low or rungs[0])
    readings: dict[int, Reading] = {}
    visited: set[int] = set()
    while True:
        low, high = _bracket(readings)
        untested = [
            index
            for index, rung in enumerate(rungs)
            if low < rung < (high or math.inf) and index not in visited
        ]
        if not untested:
            return readings
        index = min(untested, key=lambda index: (abs(2 * index - low_guess - high_guess), -index))
        point = Point(epsilon, rungs[index])
        levels = Levels(_level(index - high_guess), _level(index - low_guess))
        # An undecided rung only widens the bracket. The verdict can hang on the last one.
        is_last = index == len(rungs) - 1
        visited.add(index)
        fewest = first_deciding_look(0, 0, max(levels.passing, levels.failing)) or 0
        if fewest > profile.max_replicates and not is_last:
            continue
        limit = profile.max_replicates
        if not is_last:
            limit = max(min(limit // 2, _RUNG_LIMIT), fewest)
        check = Check(f"signal with {point.rows:,} rows at ε={stated:g}", point, min_signal)
        (readings[point.rows],) = decide(signals, check, levels, limit).readings


def _level(distance: int) -> float:
    """Returns the error level of a rung at this distance from the guess.

    Over all distances these sum to ALPHA, so the search may visit any rungs.
    """
    steps = abs(distance)
    return ALPHA * ((1 - _GUESS_SHARE) / (2 * steps * (steps + 1)) if steps else _GUESS_SHARE)


def _bracket(readings: dict[int, Reading]) -> tuple[int, int | None]:
    low = max((rung for rung, r in readings.items() if r.verdict is Verdict.FAIL), default=0)
    viable = [rung for rung, r in readings.items() if r.verdict is Verdict.PASS and rung > low]
    return low, min(viable, default=None)
