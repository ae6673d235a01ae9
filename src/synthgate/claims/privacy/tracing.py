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
from ...model.finding import CheckResult, Finding, Remedy, Verdict
from ...model.plan import Point, ladder
from ...model.records import JsonObject
from ...model.subject import Subject
from ...model.trace import Kind, Loss, Mechanism, Neighbours, Trace
from ...model.trial import Trial, uses_row_count
from ...stats import ALPHA
from ...stats.accounting import BEYOND, epsilon_of
from ...stats.arguments import planned_epsilon
from ...stats.exact import count_check, exact_check
from ..simulation.draws import simulated
from .concluding import concluded
from .trace_faults import FAULTS, LOW_THRESHOLD, NAME_IT, Cause, cause_of, overspend_remedy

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
_DECLARE_COMPLETE = Remedy(
    text="If it has no other noise, declare its noise complete, and this becomes a fail.",
    lines=["[noise]", "complete = true"],
    place="the synthesizer's card",
)

_Side = Literal["least", "most"]
# The figure that keeps a trace from passing.
_Figure = Literal["outcome", "epsilon", "delta", "no noise", "refusals"]


class _Problem(NamedTuple):
    """Why a trace cannot pass."""

    verdict: Verdict
    figure: _Figure
    cause: Cause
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
            m["epsilon"] if m["epsilon"] < BEYOND else f"over {BEYOND:,}",
        ]
        for m in measures.get("mechanisms", ())
    ]
    return Listing(headings, rows) if rows else None


@Declaration(
    topic="privacy",
    revision=5,
    on_pass="Rows were seen to reach its output only through enough noise",
    on_fail="Rows reach its output with too little noise, or none",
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
        raise NotApplicable(f"refuses generated test data: {trials[0].message}.")
    shown = _worst(subject, trials, epsilon)
    problem = _problem(subject, shown, epsilon) or _refusal(trials)
    is_least = problem is not None and problem.is_flagged
    judged = _not_passed(subject, shown, problem) if problem else _passed(subject, shown, trials)
    measures = _measures(subject, shown, trials, is_least) | {"epsilon": epsilon}
    checks = _checks(bench, trials, shown, epsilon, problem)
    judged = judged.changed(measures=measures, checks=checks, error_rate=ALPHA)
    remedy = problem.cause.remedy if problem else ""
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
    # The last trace seldom depends on what the long one finds, so the two can run side by side.
    last = _identical_rows(epsilon, first, first, _longer(bench, first), _is_plain(first))
    with bench.prefetching(lambda ahead: ahead.ask([last] if last else [])):
        return trials + _later_traces(bench, epsilon, first)


def _later_traces(bench: Bench, epsilon: float, first: Trial) -> list[Trial]:
    subject, trials = bench.subject, [first]
    # Some faults need a long table, as many rows out as in, or no seed. A release has all three.
    # A model may begin to train only on that table, and is then traced at the audited size too.
    while len(trials) == 1 or (_trains(trials[-1]) and trials[-1].rows < _audited_rows(subject)):
        rows, is_plain = _longer(bench, trials[-1]), _is_plain(trials[-1])
        as_a_release = _request(epsilon, Tracing(rows, 1, is_plain=is_plain), rows, _LONG)
        trials += bench.ask([replace(as_a_release, default_seeding=True)])
    if any(trial.trace for trial in trials):
        shown = _worst(subject, trials, epsilon)
        last = _identical_rows(epsilon, first, shown, trials[-1].rows, is_plain)
        if last and not _problem(subject, shown, epsilon):
            trials += bench.ask([last])
    return trials[1:]


def _identical_rows(
    epsilon: float, first: Trial, shown: Trial, long_rows: int, is_plain: bool
) -> Request | None:
    """Returns the last trace, for a fit that is quick or makes selections.

    A score that divides by a column's spread or entropy jumps where that is zero. And empty cells
    take a fit down the paths that it keeps for counts that are all noise.
    """
    if not shown.trace or (_is_slow(shown) and not _selects(shown)):
        return None
    rows = long_rows if _selects(shown) else first.rows
    constant = Tracing(rows, 1, is_constant=True, is_plain=is_plain)
    return _request(epsilon, constant, _MANY_OUTPUT_ROWS, _IDENTICAL_ROWS)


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


def _is_plain(trial: Trial) -> bool:
    return trial.trace is not None and trial.trace.is_plain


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
    side: _Side,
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
    cause = cause_of(trace)
    found: tuple[_Figure, Cause] | None = ("outcome", cause) if cause else None
    if flag := found if trace.outcome in FAULTS else _overspend(subject, trial, epsilon):
        is_proven = subject.vouches_for_noise or not trace.doubt
        return _Problem(Verdict.FAIL if is_proven else Verdict.INCONCLUSIVE, *flag, is_flagged=True)
    if found := found or _uncertainty(subject, trial, epsilon):
        return _Problem(Verdict.INCONCLUSIVE, *found)
    return None


def _overspend(subject: Subject, trial: Trial, epsilon: float) -> tuple[_Figure, Cause] | None:
    trace, delta = trial.trace, _delta(subject)
    assert trace
    if (shown := trace.threshold_delta[0]) > _DELTA_TOLERANCE * delta:
        text = f"has too low a threshold at {trace.mechanisms[0].place}"
        note = f"A cell with a single row shows with a chance of {shown:.2g}, and δ is {delta:g}."
        return "delta", Cause(text, LOW_THRESHOLD, (note,))
    if not _counts(subject, trial):
        return None
    if _total(subject, trial, "least", _BEFORE_A_FAIL) <= _TOLERANCE * epsilon:
        return None
    worst = _costliest_first(subject, trial)[0]
    callers = f", called from {', '.join(worst.callers)}" if worst.callers else ""
    note = (
        f"That is its costliest mechanism{callers}: {worst.kind}, with a scale of {worst.scale:g} "
        f"for a sensitivity of {worst.sensitivity:g}. Measurements made there: {worst.count:,}."
    )
    text = f"adds too little noise at {worst.place}"
    return "epsilon", Cause(text, overspend_remedy(trace), (note,))


def _costliest_first(subject: Subject, trial: Trial) -> list[Mechanism]:
    assert trial.trace
    numbered = enumerate(trial.trace.mechanisms)
    ordered = sorted(numbered, key=lambda each: -_total(subject, trial, "least", 0, each[0]))
    return [mechanism for _, mechanism in ordered]


def _uncertainty(subject: Subject, trial: Trial, epsilon: float) -> tuple[_Figure, Cause] | None:
    """Says why an explained trace, which was not seen to overspend, is still no pass."""
    trace = trial.trace
    assert trace
    if _shows_no_noise(trial):
        return "no noise", Cause("shows no noise on anything from the rows", NAME_IT)
    if trace.threshold_delta[1] > _DELTA_TOLERANCE * _delta(subject):
        return "delta", Cause("may show a cell with a single row too often", LOW_THRESHOLD)
    most = _total(subject, trial, "most", _BEFORE_A_PASS)
    if _counts(subject, trial) and most > _TOLERANCE * epsilon:
        least = _total(subject, trial, "least", _BEFORE_A_FAIL) / epsilon
        text = f"spends between {least:.2f} and {most / epsilon:.2f} times its budget"
        if most >= BEYOND:
            text = f"spends {least:.2f} times its budget, or far more"
        remedy = "Give it more noise, or name its mechanism under [noise.functions] in its card."
        return "epsilon", Cause(text, remedy)
    return None


def _shows_no_noise(trial: Trial) -> bool:
    assert trial.trace
    is_constant = trial.replicate == _IDENTICAL_ROWS  # on which correct scores may not move
    return not (trial.trace.mechanisms or is_constant or "untrained" in trial.flags)


def _refusal(trials: list[Trial]) -> _Problem | None:
    """Finds a trace that did not run. Each looks for faults that the rest miss."""
    for trial in trials:
        if not trial.trace:
            remedy = "Make it accept any table that fits the schema."
            if trial is trials[0]:
                remedy = "If it needs more rows, set min_rows in its card."
            cause = Cause(f"refuses {trial.table_description}", remedy)
            return _Problem(Verdict.INCONCLUSIVE, "refusals", cause)
    return None


def _passed(subject: Subject, shown: Trial, trials: list[Trial]) -> Finding:
    rows = max(trial.rows for trial in trials if _counts(subject, trial))
    size = f"{rows:,} rows, and only at that size" if _trains(shown) else f"up to {rows:,} rows"
    notes = [f"This holds at δ={_delta(subject):g}, on the CPU, for generated test data of {size}."]
    if subject.named_functions:
        notes.append(f"Its card names {', '.join(subject.named_functions)}.")
    summary = f"{subject.synthesizer} lets the rows reach its output only through enough noise."
    return Finding(verdict=Verdict.PASS, summary=summary, notes=notes)


def _not_passed(subject: Subject, shown: Trial, problem: _Problem) -> Finding:
    """Words a problem. A fail's remedy is left to `concluded`, since the card may have its own."""
    assert shown.trace
    text, notes, remedies = problem.cause.text, list(problem.cause.notes), []
    if problem.figure != "refusals":
        seeding = ", with no seed" if shown.seed is None else ""
        notes.append(f"This was on {shown.table_description}{seeding}.")
    if problem.verdict is Verdict.INCONCLUSIVE:
        remedies = [Remedy(text=problem.cause.remedy)]
        if problem.is_flagged:
            text = f"is flagged, though not refuted: it seems that it {text}"
            notes.insert(0, shown.trace.doubt)
            remedies += [Remedy(text=NAME_IT), _DECLARE_COMPLETE]
        else:
            text = f"cannot be cleared: it {text}"
    summary = f"{subject.synthesizer} {text}."
    return Finding(verdict=problem.verdict, summary=summary, notes=notes, remedies=remedies)


def _has_epsilon(trial: Trial) -> bool:
    """Tells whether its mechanisms' sum means anything. Beside a fault it bounds nothing."""
    return bool(trial.trace and trial.trace.mechanisms and trial.trace.outcome not in FAULTS)


def _checks(
    bench: Bench, trials: list[Trial], shown: Trial, epsilon: float, problem: _Problem | None
) -> list[CheckResult]:
    """Gives the figure that a problem rests on. With none, gives the two that a pass needs."""
    traced = [(trial, trial.trace) for trial in trials if trial.trace]
    trace = shown.trace
    assert trace
    if not problem:
        paths = [(trial, each.outcome in FAULTS) for trial, each in traced]
        return [
            _epsilon_check(bench, trials, shown, epsilon, Verdict.PASS, "most"),
            count_check(bench, FAULTS["bypass"], paths),
        ]
    verdict, worst = problem.verdict, []
    side: _Side = "least" if problem.is_flagged else "most"
    if problem.figure == "epsilon":
        return [_epsilon_check(bench, trials, shown, epsilon, verdict, side)]
    if problem.figure == "delta":
        return [_delta_check(bench, trials, shown, verdict, side)]
    if problem.figure == "refusals":
        name, runs = "traces that did not run", [(trial, not trial.trace) for trial in trials]
    elif problem.figure == "no noise":
        name = "traces that found no noise"
        runs = [(trial, _shows_no_noise(trial)) for trial, _ in traced]
    else:
        name = FAULTS.get(trace.outcome, "traces whose noise could not be established")
        runs = [(trial, each.outcome == trace.outcome) for trial, each in traced]
        worst = [place for place in (trace.place, *trace.other_places) if place] or trace.columns
    check = count_check(bench, name, runs, if_over=verdict, worst=worst)
    # Several traces may well meet the same fault.
    return [check.changed(median=1) if trace.outcome in FAULTS else check]


def _epsilon_check(
    bench: Bench, trials: list[Trial], shown: Trial, epsilon: float, verdict: Verdict, side: _Side
) -> CheckResult:
    """Gives ε as a multiple, since a fit's own budget is only a share of the release's."""
    subject = bench.subject
    counted = [t for t in trials if t is shown or (_has_epsilon(t) and _counts(subject, t))]
    totals = [(trial, _total(subject, trial, side)) for trial in counted]
    total = _total(subject, shown, side)
    worst = [] if verdict is Verdict.PASS else [m.place for m in _costliest_first(subject, shown)]
    if total >= BEYOND:  # where the accountant stops, so it is no measurement
        name = f"traces whose ε is over {BEYOND:,}, too large to compute"
        beyond = [(trial, each >= BEYOND) for trial, each in totals]
        return count_check(bench, name, beyond, if_over=verdict, worst=worst)
    return exact_check(
        bench,
        "privacy loss, as a multiple of the ε allowed",
        verdict,
        [(trial, each / epsilon) for trial, each in totals if each < BEYOND],
        value=total / epsilon,
        limit=_TOLERANCE,
        unit="ratio",
        worst=worst,
    )


def _delta_check(
    bench: Bench, trials: list[Trial], shown: Trial, verdict: Verdict, side: _Side
) -> CheckResult:
    assert shown.trace
    delta, end = _delta(bench.subject), 0 if side == "least" else 1
    chances = [(trial, trial.trace.threshold_delta[end]) for trial in trials if trial.trace]
    worst = [each.place for each in shown.trace.mechanisms[:1]]
    if not delta:
        name = "traces that can show a cell with a single row, with no δ to allow it"
        runs = [(trial, chance > 0) for trial, chance in chances]
        return count_check(bench, name, runs, if_over=verdict, worst=worst)
    return exact_check(
        bench,
        "chance that a cell with a single row shows, as a multiple of δ",
        verdict,
        [(trial, chance / delta) for trial, chance in chances],
        value=shown.trace.threshold_delta[end] / delta,
        limit=_DELTA_TOLERANCE,
        unit="ratio",
        worst=worst,
    )


def _measures(subject: Subject, shown: Trial, trials: list[Trial], is_least: bool) -> JsonObject:
    assert shown.trace
    traces = [trial.trace for trial in trials if trial.trace]
    side: _Side = "least" if is_least else "most"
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
        "uses_row_count": uses_row_count(trials),
        "mechanisms": listed,
        "epsilon_traced": _total(subject, shown, side) if is_known else None,
    }
