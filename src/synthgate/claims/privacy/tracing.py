"""Do the rows reach the output only through noise, and is there enough of it?

A pass needs a complete account, and the most that it can add up to. A fail needs a fault, or the
least that the account adds up to. Whatever lies between is inconclusive.
"""

from __future__ import annotations

import random
from dataclasses import replace
from typing import Literal, NamedTuple

from ...model.bench import Bench, Request, Sample, Tracing
from ...model.case import SIMULATED, Case, Draw, Noise
from ...model.claim import Declaration, Listing, NotApplicable
from ...model.finding import Finding, Verdict
from ...model.plan import Point, ladder
from ...model.records import JsonObject
from ...model.subject import Subject
from ...model.trace import Kind, Loss, Mechanism, Neighbours, Trace
from ...model.trial import Trial
from ...stats import ALPHA
from ...stats import describing as describe
from ...stats.accounting import BEYOND, epsilon_of
from ...stats.arguments import planned_epsilon
from ..simulation.draws import simulated
from .concluding import concluded
from .trace_faults import LOW_THRESHOLD, NAME_IT, Cause, cause_of, overspend_remedy

_FIRST_ROWS = 300
_OUTPUT_ROWS, _MANY_OUTPUT_ROWS = 2003, 20_011  # lengths that no table of counts is likely to have
_NEIGHBOURS = 3
_SHORT, _LONG, _IDENTICAL_ROWS = range(3)  # each kind of trace has its own replicate number
_TOLERANCE, _DELTA_TOLERANCE = 1.05, 1.5
# Standard errors of an estimated scale, by which it is taken to be wrong before a pass or a fail.
_BEFORE_A_PASS, _BEFORE_A_FAIL = 1.645, -3
# The longer table has the dataset's rows, up to these. No clock decides, so verdicts repeat.
_MOST_ROWS = {"quick": 30_000, "standard": 150_000, "paper": 1_000_000}
_MOST_ROWS_IF_SLOW = {"quick": 1000, "standard": 2000, "paper": 10_000}
_MANY_MEASUREMENTS = 1000
_FAULTS = ("bypass", "reused", "misdrawn")


class _Problem(NamedTuple):
    """Why a trace cannot pass."""

    verdict: Verdict
    summary: str
    remedy: str = ""
    is_flagged: bool = False  # it looks like a fault


def _cases() -> list[Case]:
    def traced(kind: Kind, size: float, error: float = 0, count: int = 1, rate: float = 1) -> Draw:
        def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
            loss = Loss(kind=kind, size=size * rng.gauss(1, error), count=count, rate=rate)
            trace = Trace(
                outcome="explained",
                mechanisms=[Mechanism(place="", kind=kind, count=count, scale=1, sensitivity=size)],
                neighbours=[Neighbours(least=[loss], most=[loss], error=error)],
                runs=5,
                uses_row_count=False,
            )
            return simulated(request, trace=trace)

        return draw

    subject = replace(SIMULATED, vouches_for_noise=True)
    return [
        Case("Laplace at ε=1.06", traced("laplace", 1.06), False, False, subject),
        Case("Laplace at ε=1", traced("laplace", 1), True, False, subject),
        Case("hand-made noise at ε=1.051", traced("laplace", 1.051, 0.01), False, False, subject),
        Case("hand-made noise at ε=1.049", traced("laplace", 1.049, 0.01), True, False, subject),
        Case("DP-SGD at ε=1", traced("gaussian", 1 / 7.48, 0, 60, 0.25), True, False, subject),
        Case("DP-SGD at ε=4.8", traced("gaussian", 4 / 7.48, 0, 60, 0.25), False, True, subject),
        Case("Laplace at ε=0.5", traced("laplace", 0.5), True, True, subject),
    ]


def _list_mechanisms(measures: JsonObject) -> Listing | None:
    headings = ["File and line", "Kind", "Scale", "Measured sensitivity", "Measurements", "ε alone"]
    rows = [
        [
            m["place"],
            m["kind"],
            f"{m['scale']:g}",
            f"{m['sensitivity']:g}",
            m["count"],
            m["epsilon"],
        ]
        for m in measures.get("mechanisms", ())
    ]
    return Listing(headings, rows) if rows else None


@Declaration(
    topic="privacy",
    revision=5,
    on_pass="Rows were seen to reach its output only through enough noise",
    on_fail="Rows reach its output without enough noise",
    hazard="implementation",
    cases=_cases,
    listing=_list_mechanisms,
)
def noise_trace(bench: Bench, /, *, epsilon: float | None = None) -> Finding:
    """With its noise frozen, other rows give the same output; and its mechanisms add up to ε."""
    subject = bench.subject
    epsilon = planned_epsilon(subject, epsilon)
    trials = traces(bench, epsilon)
    if not any(trial.trace for trial in trials):
        raise NotApplicable(f"refuses generated rows at ε={epsilon:g}: {trials[0].message}.")
    shown = _worst(subject, trials, epsilon)
    problem = _problem(subject, shown, epsilon) or _refusal(trials)
    summary = problem.summary if problem else _clean(subject, shown, trials, epsilon)
    is_least = problem is not None and problem.is_flagged
    judged = Finding(
        verdict=problem.verdict if problem else Verdict.PASS,
        summary=f"{subject.synthesizer} {summary}",
        measures=_measures(subject, shown, trials, is_least) | {"epsilon": epsilon},
        error_rate=ALPHA,
    )
    if (total := judged.measures["epsilon_traced"]) is not None:
        strip = describe.strip("all mechanisms", [], total)
        caption = f"Measured on generated neighbouring tables of {shown.rows:,} rows."
        judged = judged.changed(strips=describe.strips("ε", epsilon, "below", [strip], caption))
    remedy = problem.remedy if problem else ""
    return concluded(bench, "noise_trace", judged, remedy, all_must_train=False)


def is_required(subject: Subject) -> bool:
    """Tells whether the traces will run anyway, so that another claim gets them for nothing."""
    return noise_trace.__name__ in subject.planned.required


def traces(bench: Bench, epsilon: float) -> list[Trial]:
    """Traces a short table. While all is well it goes on to a long one, and to identical rows."""
    subject = bench.subject
    trials = bench.ask([first_trace(subject, epsilon)])
    first = trials[0]
    if _is_tested(first) and not _trains(first) and _problem(subject, first, epsilon):
        return trials
    # Some faults need a long table, as many rows out as in, or no seed. A release has all three.
    # A model may begin to train only on that table, and is then traced at the audited size too.
    while len(trials) == 1 or (_trains(trials[-1]) and trials[-1].rows < _audited_rows(subject)):
        latest = trials[-1]
        rows, is_plain = _longer(bench, latest), bool(latest.trace and latest.trace.is_plain)
        as_a_release = _request(epsilon, Tracing(rows, 1, is_plain=is_plain), rows, _LONG)
        trials += bench.ask([replace(as_a_release, default_seeding=True)])
    if any(trial.trace for trial in trials):
        shown = _worst(subject, trials, epsilon)
        if (_selects(shown) or not _is_slow(shown)) and not _problem(subject, shown, epsilon):
            # A score that divides by a column's spread or entropy jumps where that is zero. And
            # empty cells take a fit down the paths that it keeps for counts that are all noise.
            rows = trials[-1].rows if _selects(shown) else first.rows
            constant = Tracing(rows, 1, is_constant=True, is_plain=is_plain)
            trials += bench.ask([_request(epsilon, constant, _MANY_OUTPUT_ROWS, _IDENTICAL_ROWS)])
    return trials


def first_trace(subject: Subject, epsilon: float) -> Request:
    tracing = Tracing(max(_FIRST_ROWS, subject.min_rows), _NEIGHBOURS, with_missing=True)
    return _request(epsilon, tracing, _OUTPUT_ROWS, _SHORT)


def _request(epsilon: float, tracing: Tracing, output_rows: int, replicate: int) -> Request:
    kind = "identical generated" if tracing.is_constant else "generated"
    sample = Sample(f"{tracing.rows:,} {kind} rows with the table's columns", None, output_rows)
    return Request(Point(epsilon, tracing.rows), replicate, sample=sample, tracing=tracing)


def _audited_rows(subject: Subject) -> int:
    return max(subject.table_rows, subject.min_rows)


def _longer(bench: Bench, earlier: Trial) -> int:
    """Returns the rows for the next trace. Training's ε holds only at the traced size."""
    audited = _audited_rows(bench.subject)
    if _trains(earlier):
        return audited
    most = (_MOST_ROWS_IF_SLOW if _is_slow(earlier) else _MOST_ROWS)[bench.profile.name]
    sizes = ladder(audited, bench.subject.min_rows)
    return max((size for size in sizes if size <= most), default=sizes[0])


def _is_tested(trial: Trial) -> bool:
    return trial.trace is not None and "untrained" not in trial.flags


def _trains(trial: Trial) -> bool:
    return trial.trace is not None and bool(trial.trace.batches)


def _selects(trial: Trial) -> bool:
    assert trial.trace
    return any(each.kind == "selection" for each in trial.trace.mechanisms)


def _is_slow(trial: Trial) -> bool:
    """Tells whether it trains, fits a graphical model as MST does, or needs many replays."""
    if not _is_tested(trial) or _trains(trial):
        return True
    assert trial.trace
    mechanisms = trial.trace.mechanisms
    fits_a_graph = any(each.kind == "gaussian" for each in mechanisms) and _selects(trial)
    measurements = sum(each.count for each in mechanisms)
    return fits_a_graph or measurements > _MANY_MEASUREMENTS or not trial.trace.is_plain


def _counts(subject: Subject, trial: Trial) -> bool:
    """Tells whether a trace's ε counts. Training's sampling rate and steps follow the size."""
    return not _trains(trial) or trial.rows == _audited_rows(subject)


def _worst(subject: Subject, trials: list[Trial], epsilon: float) -> Trial:
    """Returns the trace to judge by. A flag counts even where the model did not train."""

    def rank(trial: Trial) -> tuple[bool, bool, bool, bool, bool, float, int]:
        problem = _problem(subject, trial, epsilon)
        is_failed = problem is not None and problem.verdict is Verdict.FAIL
        is_flagged = problem is not None and problem.is_flagged
        total = round(_total(subject, trial, "most"), 2)
        flags = is_failed, is_flagged, _is_tested(trial), problem is not None
        return *flags, _counts(subject, trial), total, trial.rows

    return max((trial for trial in trials if trial.trace), key=rank)


def _delta(subject: Subject) -> float:
    return 0 if subject.is_pure else subject.delta


def _total(
    subject: Subject,
    trial: Trial,
    side: Literal["least", "most"],
    errors: float = 0,
    mechanism: int | None = None,
) -> float:
    """Returns the ε of the pair of tables that loses most, in all mechanisms or in one."""
    assert trial.trace
    delta = max(_delta(subject) - (trial.trace.threshold_delta[1] if side == "most" else 0), 0)
    totals = [0.0]
    for pair in trial.trace.neighbours:
        losses = [each for each in getattr(pair, side) if mechanism in (None, each.mechanism)]
        totals.append(epsilon_of(losses, delta, max(1 + errors * pair.error, 0)))
    return max(totals)


def _problem(subject: Subject, trial: Trial, epsilon: float) -> _Problem | None:
    trace = trial.trace
    assert trace
    where = (
        f"This was on {trial.table_description}{', with no seed' if trial.seed is None else ''}."
    )
    cause = cause_of(trace)
    if flag := cause if trace.outcome in _FAULTS else _overspend(subject, trial, epsilon):
        if subject.vouches_for_noise or not trace.doubt:
            return _Problem(Verdict.FAIL, f"{flag.text} {where}", flag.remedy, is_flagged=True)
        summary = (
            f"is flagged, which is no proof. It seems that it {flag.text} {where} {trace.doubt} "
            f"Read those lines. {NAME_IT} If it does not, this is a bug: set complete = true "
            "under [noise] there, and it becomes a fail."
        )
        return _Problem(Verdict.INCONCLUSIVE, summary, is_flagged=True)
    if cause := cause or _uncertainty(subject, trial, epsilon):
        summary = f"cannot be cleared: it {cause.text} {where} {cause.remedy}"
        return _Problem(Verdict.INCONCLUSIVE, summary)
    return None


def _overspend(subject: Subject, trial: Trial, epsilon: float) -> Cause | None:
    trace, delta = trial.trace, _delta(subject)
    assert trace
    if (shown := trace.threshold_delta[0]) > _DELTA_TOLERANCE * delta:
        text = (
            f"has too low a threshold at {trace.mechanisms[0].place}: a cell that only one row has "
            f"shows with a chance of {shown:.2g}, where δ is {delta:g}."
        )
        return Cause(text, LOW_THRESHOLD)
    if not _counts(subject, trial):
        return None
    if _total(subject, trial, "least", _BEFORE_A_FAIL) <= _TOLERANCE * epsilon:
        return None
    total, numbers = _total(subject, trial, "least"), range(len(trace.mechanisms))
    worst = trace.mechanisms[max(numbers, key=lambda n: _total(subject, trial, "least", 0, n))]
    callers = f", called from {', '.join(worst.callers)}" if worst.callers else ""
    text = (
        f"adds too little noise: asked for ε={epsilon:g}, its mechanisms add up to "
        f"{f'{total:.3g}' if total < BEYOND else f'over {BEYOND:,}'}. The costliest is at "
        f"{worst.place}{callers}: {worst.kind}, with a scale of {worst.scale:g} for a sensitivity "
        f"of {worst.sensitivity:g}, in {worst.count:,} measurements."
    )
    return Cause(text, overspend_remedy(trace))


def _uncertainty(subject: Subject, trial: Trial, epsilon: float) -> Cause | None:
    """Says why an explained trace, which was not seen to overspend, is still no pass."""
    trace = trial.trace
    assert trace
    is_constant = trial.replicate == _IDENTICAL_ROWS  # on which correct scores may not move
    if not (trace.mechanisms or is_constant or "untrained" in trial.flags):
        return Cause("shows no noise on anything from the rows.", NAME_IT)
    if (shown := trace.threshold_delta[1]) > _DELTA_TOLERANCE * _delta(subject):
        text = f"may show a cell that only one row has, with a chance of up to {shown:.2g}."
        return Cause(text, LOW_THRESHOLD)
    most = _total(subject, trial, "most", _BEFORE_A_PASS)
    if _counts(subject, trial) and most > _TOLERANCE * epsilon:
        least = _total(subject, trial, "least", _BEFORE_A_FAIL)
        text = f"spends between ε={least:.3g} and {most:.3g}, where {epsilon:g} was asked."
        return Cause(text, "Give it more noise, or name its mechanism under [noise.functions].")
    return None


def _refusal(trials: list[Trial]) -> _Problem | None:
    """Finds a trace that did not run. Each looks for faults that the rest miss."""
    for trial in trials:
        if not trial.trace:
            summary = f"refuses {trial.table_description}, so one of its traces did not run."
            if trial is trials[0]:
                summary += " If it needs more rows, set min_rows in its card."
            return _Problem(Verdict.INCONCLUSIVE, summary)
    return None


def _clean(subject: Subject, shown: Trial, trials: list[Trial], epsilon: float) -> str:
    assert shown.trace
    places = ", ".join(f"{each.kind} at {each.place}" for each in shown.trace.mechanisms)
    rows = max(trial.rows for trial in trials if _counts(subject, trial))
    size = f"{rows:,} rows, and only at that size" if _trains(shown) else f"up to {rows:,} rows"
    summary = (
        f"lets the rows reach its output only through noise: {places}. At δ={_delta(subject):g} "
        f"that adds up to ε={_total(subject, shown, 'most'):.2f}, for {epsilon:g} asked. This "
        f"holds on the CPU, for generated tables of {size}."
    )
    if subject.named_functions:
        summary += f" Its card names {', '.join(subject.named_functions)}."
    return summary


def _measures(subject: Subject, shown: Trial, trials: list[Trial], is_least: bool) -> JsonObject:
    assert shown.trace
    traces = [trial.trace for trial in trials if trial.trace]
    lengths_tried = [each.uses_row_count for each in traces if each.uses_row_count is not None]
    side: Literal["least", "most"] = "least" if is_least else "most"
    listed = [
        each.model_dump(include={"place", "kind", "count", "scale", "sensitivity"})
        | {"epsilon": _total(subject, shown, side, 0, number)}
        for number, each in enumerate(shown.trace.mechanisms)
    ]
    is_known = listed and (is_least or shown.trace.outcome == "explained")
    keys = {"outcome", "cause", "place", "other_places", "columns"}
    return shown.trace.model_dump(include=keys) | {
        "rows": shown.rows,
        "runs": sum(trace.runs for trace in traces),
        "uses_row_count": any(lengths_tried) if lengths_tried else None,
        "mechanisms": listed,
        "epsilon_traced": _total(subject, shown, side) if is_known else None,
    }
