"""Do the rows reach the output only through noise, and is there enough of it?"""

from __future__ import annotations

import random
from dataclasses import replace
from typing import Literal

from ...model.bench import Bench, Request, Sample, Tracing
from ...model.case import SIMULATED, Case, Draw, Noise
from ...model.claim import Declaration, Listing, NotApplicable
from ...model.finding import Finding, Verdict
from ...model.plan import Point, ladder
from ...model.records import JsonObject
from ...model.subject import Subject
from ...model.trace import Loss, Mechanism, Trace
from ...model.trial import Trial
from ...stats import ALPHA
from ...stats import describing as describe
from ...stats.accounting import BEYOND, epsilon_of
from ...stats.arguments import planned_epsilon
from ..simulation.draws import simulated
from .concluding import concluded

_FIRST_ROWS = 300  # few enough that training uses each row in most steps
_OUTPUT_ROWS, _MANY_OUTPUT_ROWS = 2003, 20_011  # lengths that no table of counts is likely to have
_NEIGHBOURS = 3
_TOLERANCE = 1.05
# The longer table has the dataset's rows, up to these. No clock decides, so verdicts repeat.
_MOST_ROWS = {"quick": 30_000, "standard": 150_000, "paper": 1_000_000}
_MOST_ROWS_IF_SLOW = {"quick": 1000, "standard": 2000, "paper": 10_000}
_MANY_RELEASES = 1000
_MEGABYTES = 400  # for its recording, which is taken to grow with the rows
_LONG_ROWS = 1000  # tried even where that takes more
_NAME_IT = (
    "If it adds noise of another kind, name that function under [noise.functions] in its card."
)
_WITH_NO_SEED = (
    "That was with no seed, as in a release. Seed it then from secrets, os.urandom or numpy's "
    "default_rng(), which a trace can repeat, and not from the clock, uuid or torch.seed()."
)
_UNSEEN = {
    "unrepeatable": "gives another output each time, even with its noise frozen",
    "unmeasured": "adds noise whose privacy cost these neighbouring tables could not measure",
    "lost": "draws noise and then converts it, as float() does, so that its use cannot be seen",
    "too large": "releases too many noisy values to record; trace a smaller model",
}


def _cases() -> list[Case]:
    def traced(kind: Literal["laplace", "gaussian"], size: float, rate: float = 1) -> Draw:
        def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
            steps = 60 * (kind == "gaussian")
            hits = sum(rng.random() < rate for _ in range(steps)) if steps else 1
            losses = [Loss(size=size, count=hits, steps=steps)]
            own = Mechanism(place="", kind=kind, count=1, scale=1, sensitivity=size, losses=losses)
            trace = Trace(outcome="explained", mechanisms=[own], runs=5, uses_row_count=False)
            return simulated(request, trace=trace)

        return draw

    subject = replace(SIMULATED, vouches_for_noise=True)
    return [
        Case("Laplace at ε=1.06", traced("laplace", 1.06), False, False, subject),
        Case("Laplace at ε=1", traced("laplace", 1), True, False, subject),
        Case("DP-SGD at ε=1", traced("gaussian", 1 / 7.48, 0.25), True, False, subject),
        Case("DP-SGD at ε=4.8", traced("gaussian", 4 / 7.48, 0.25), False, True, subject),
        Case("Laplace at ε=0.5", traced("laplace", 0.5), True, True, subject),
    ]


def _list_mechanisms(measures: JsonObject) -> Listing | None:
    headings = ["File and line", "Kind", "Scale", "Measured sensitivity", "Releases", "ε alone"]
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
    revision=4,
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
        raise NotApplicable(f"refuses made-up rows at ε={epsilon:g}: {trials[0].message}.")
    shown = _worst(subject, trials[:2], epsilon)
    for constant in trials[2:]:
        if constant.trace and _counts_against(subject, constant, epsilon):
            shown = constant
    verdict, summary = (
        _problem(subject, shown, epsilon)
        or _refusal(trials)
        or _clean(subject, shown, trials, epsilon)
    )
    judged = Finding(
        verdict=verdict,
        summary=f"{subject.synthesizer} {summary}",
        measures=_measures(subject, shown, trials) | {"epsilon": epsilon},
        error_rate=ALPHA,
    )
    if judged.measures["mechanisms"]:
        strip = describe.strip("all mechanisms", [], _total(subject, shown))
        caption = "Measured on made-up neighbours, so the true ε may be higher."
        judged = judged.changed(strips=describe.strips("ε", epsilon, "below", [strip], caption))
    fix = (
        "Size each value's own noise by the sensitivity, and read nothing from the rows without it."
    )
    return concluded(bench, "noise_trace", judged, fix, all_must_train=False)


def is_required(subject: Subject) -> bool:
    """Tells whether the traces will run anyway, so that another claim gets them for nothing."""
    return noise_trace.__name__ in subject.planned.required


def traces(bench: Bench, epsilon: float) -> list[Trial]:
    """Traces a short table. While all is well it goes on to a long one, and to identical rows."""
    subject = bench.subject
    trials = bench.ask([first_trace(subject, epsilon)])
    if _is_tested(trials[0]) and _problem(subject, trials[0], epsilon):
        return trials
    # Some faults need a long table, as many rows out as in, or no seed. A release has all three.
    longer = _longer(bench, trials[0])
    as_a_release = _request(epsilon, Tracing(longer, 1), longer, replicate=1)
    trials += bench.ask([replace(as_a_release, default_seeding=True)])
    if any(trial.trace for trial in trials):
        shown = _worst(subject, trials, epsilon)
        if (_selects(shown) or not _is_slow(shown)) and not _problem(subject, shown, epsilon):
            # A score that divides by a column's spread or entropy jumps where that is zero. And
            # empty cells take a fit down the paths that it keeps for counts that are all noise.
            constant = Tracing(longer if _selects(shown) else trials[0].rows, 1, is_constant=True)
            trials += bench.ask([_request(epsilon, constant, _MANY_OUTPUT_ROWS, replicate=2)])
    return trials


def first_trace(subject: Subject, epsilon: float) -> Request:
    tracing = Tracing(max(_FIRST_ROWS, subject.min_rows), _NEIGHBOURS, with_gaps=True)
    return _request(epsilon, tracing, _OUTPUT_ROWS, replicate=0)


def _request(epsilon: float, tracing: Tracing, output_rows: int, replicate: int) -> Request:
    kind = "identical made-up" if tracing.is_constant else "made-up"
    sample = Sample(f"{tracing.rows:,} {kind} rows with the table's columns", None, output_rows)
    return Request(Point(epsilon, tracing.rows), replicate, sample=sample, tracing=tracing)


def _longer(bench: Bench, first: Trial) -> int:
    """The number of rows for the second trace."""
    most = (_MOST_ROWS_IF_SLOW if _is_slow(first) else _MOST_ROWS)[bench.profile.name]
    if first.trace and first.trace.megabytes:
        in_memory = int(first.rows * _MEGABYTES / first.trace.megabytes)
        most = min(most, max(in_memory, _LONG_ROWS))
    sizes = ladder(max(bench.subject.table_rows, bench.subject.min_rows), bench.subject.min_rows)
    return max((size for size in sizes if size <= most), default=sizes[0])


def _is_tested(trial: Trial) -> bool:
    return trial.trace is not None and "untrained" not in trial.flags


def _is_slow(trial: Trial) -> bool:
    """Tells from its noise whether it trains in steps, or fits a graphical model as MST does."""
    if not _is_tested(trial):
        return True
    assert trial.trace
    mechanisms = trial.trace.mechanisms
    gaussian = [each for each in mechanisms if each.kind == "gaussian"]
    trains = any(loss.steps > 1 for each in gaussian for loss in each.losses)
    fits_a_graph = bool(gaussian) and _selects(trial)
    return trains or fits_a_graph or sum(each.count for each in mechanisms) > _MANY_RELEASES


def _worst(subject: Subject, trials: list[Trial], epsilon: float) -> Trial:
    """The trace to judge by. A flag counts even where the model did not train."""

    def rank(trial: Trial) -> tuple[bool, bool, bool, float]:
        is_flagged = _flag(subject, trial, epsilon) is not None
        has_problem = _problem(subject, trial, epsilon) is not None
        return is_flagged, _is_tested(trial), has_problem, _total(subject, trial)

    return max((trial for trial in trials if trial.trace), key=rank)


def _counts_against(subject: Subject, constant: Trial, epsilon: float) -> bool:
    """On identical rows a correct score may not move at all, and the other traces measured it."""
    assert constant.trace
    if constant.trace.outcome == "unmeasured":
        return _flag(subject, constant, epsilon) is not None
    return _problem(subject, constant, epsilon) is not None


def _selects(trial: Trial) -> bool:
    assert trial.trace
    return any(each.kind == "selection" for each in trial.trace.mechanisms)


def _delta(subject: Subject) -> float:
    return 0 if subject.is_pure else subject.delta


def _total(subject: Subject, trial: Trial) -> float:
    assert trial.trace
    return epsilon_of(trial.trace.mechanisms, _delta(subject))


def _flag(subject: Subject, trial: Trial, epsilon: float) -> str | None:
    """Says each way in which the trace breaks the guarantee, if it does."""
    assert trial.trace
    flags = [*filter(None, [_fault(trial.trace), _overspend(subject, trial, epsilon)])]
    return " It also ".join(flags) or None


def _fault(trace: Trace) -> str | None:
    at = f" at {trace.place}" if trace.place else ""
    if trace.outcome == "bypass":
        flag = "lets the rows reach its output around the noise. "
        if trace.misuse:
            return f"{flag}At {trace.place}, {trace.misuse}."
        flag += "With every noisy value frozen, "
        flag += f"other rows change {trace.detail}{at}" if trace.detail else "the output changes"
        flag += f", then at {', '.join(trace.other_places)}" if trace.other_places else ""
        return flag + (
            f", and so the columns {', '.join(trace.columns)}." if trace.columns else "."
        )
    if trace.outcome == "reused":
        return f"adds the same noise twice{at}, so the difference of two releases has none."
    if trace.outcome == "misdrawn":
        return f"has a named noise function{at} that is not as declared: {trace.detail}."
    return None


def _overspend(subject: Subject, trial: Trial, epsilon: float) -> str | None:
    trace, total = trial.trace, _total(subject, trial)
    assert trace
    if total <= _TOLERANCE * epsilon:
        return None
    worst = max(trace.mechanisms, key=lambda each: epsilon_of([each], _delta(subject)))
    return (
        f"adds too little noise: asked for ε={epsilon:g}, its mechanisms add up to "
        f"{f'{total:.3g}' if total < BEYOND else f'over {BEYOND:,}'}. The costliest is at "
        f"{worst.place}: {worst.kind}, with a scale of {worst.scale:g} for a sensitivity of "
        f"{worst.sensitivity:g}, in {worst.count:,} releases."
    )


def _problem(subject: Subject, trial: Trial, epsilon: float) -> tuple[Verdict, str] | None:
    """The verdict and summary for a trace that cannot pass."""
    trace = trial.trace
    assert trace
    if flag := _flag(subject, trial, epsilon):
        flag += f" This was on {trial.table_description}"
        flag += ", with no seed." if trial.seed is None else "."
        if subject.vouches_for_noise or not trace.doubt:
            return Verdict.FAIL, flag
        return Verdict.INCONCLUSIVE, (
            f"is flagged, which is no proof. It seems that it {flag} {trace.doubt} Read those "
            f"lines. {_NAME_IT} If it does not, this is a bug: set complete = true under [noise] "
            "there, and it becomes a fail."
        )
    if trace.outcome in _UNSEEN:
        where = f" That first shows at {trace.place}." if trace.place else ""
        summary = f"cannot be traced: it {_UNSEEN[trace.outcome]}.{where} {_NAME_IT}"
        if trial.seed is None:
            summary += f" {_WITH_NO_SEED}"
        return Verdict.INCONCLUSIVE, summary
    if not trace.mechanisms and "untrained" not in trial.flags:
        return Verdict.INCONCLUSIVE, f"shows no noise on anything from the rows. {_NAME_IT}"
    return None


def _refusal(trials: list[Trial]) -> tuple[Verdict, str] | None:
    """The verdict and summary if a trace did not run. Each looks for faults that the rest miss."""
    for trial in trials:
        if not trial.trace:
            summary = f"refuses {trial.table_description}, so one of its traces did not run."
            if trial is trials[0]:
                summary += " If it needs more rows, set min_rows in its card."
            return Verdict.INCONCLUSIVE, summary
    return None


def _clean(
    subject: Subject, shown: Trial, trials: list[Trial], epsilon: float
) -> tuple[Verdict, str]:
    assert shown.trace
    places = ", ".join(f"{each.kind} at {each.place}" for each in shown.trace.mechanisms)
    rows = max(trial.rows for trial in trials)
    summary = (
        f"lets the rows reach its output only through noise, on up to {rows:,} made-up rows: "
        f"{places}. At δ={_delta(subject):g} that adds up to ε={_total(subject, shown):.2f}, for "
        f"{epsilon:g} asked. Other neighbouring tables could give more."
    )
    if subject.named_functions:
        summary += f" Its card names {', '.join(subject.named_functions)}."
    return Verdict.PASS, summary


def _measures(subject: Subject, shown: Trial, trials: list[Trial]) -> JsonObject:
    assert shown.trace
    traces = [trial.trace for trial in trials if trial.trace]
    lengths_tried = [each.uses_row_count for each in traces if each.uses_row_count is not None]
    delta = _delta(subject)
    listed = [
        each.model_dump(exclude={"losses", "rate"}) | {"epsilon": float(epsilon_of([each], delta))}
        for each in shown.trace.mechanisms
    ]
    return shown.trace.model_dump(include={"outcome", "place", "other_places", "columns"}) | {
        "rows": shown.rows,
        "runs": sum(trace.runs for trace in traces),
        "uses_row_count": any(lengths_tried) if lengths_tried else None,
        "mechanisms": listed,
        "epsilon_traced": _total(subject, shown) if listed else None,
    }
