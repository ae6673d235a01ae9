"""Is the candidate materially worse than the version that it replaces?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from ..._deciding import describing as describe
from ..._deciding.arguments import (
    require_above,
)
from ..._deciding.checks import Check, all_of, decide
from ..._deciding.signals import RealSignals
from ..._errors import InputError
from ..._model.bench import Bench, FitFailed
from ..._model.case import SIMULATED, Case
from ..._model.claim import Declaration, Listing, NotApplicable
from ..._model.finding import Judgement, Verdict
from ..._model.plan import Point
from ..._model.records import JsonObject
from ..._model.subject import Predecessor
from ..._simulation.cases import (
    CLOSE_SCALE,
)
from ..._simulation.draws import draw_signals
from .._utility.recovery import epsilon_grid
from .other_changes import Changes, require_claims, spending_changes, verdict_changes

_RECORDED_REPLICATES = 20
_WHOLE_CURVE = Point(None, 0)
_ACCEPT = "If that is intended, accept it: add --audit-accept-baseline, or remove upgrade_of."


def _cases() -> list[Case]:
    upgraded = replace(SIMULATED, predecessor=Predecessor("old", subject=SIMULATED))

    def case(name: str, usual: float, at_top: float, *, holds: bool, clear: bool) -> Case:
        def truth(point: Point) -> float:
            loss = 0 if point.previous else at_top if point.epsilon == 4 else usual
            return 0.7 + 0.05 * (point.epsilon or 0) - loss

        draw = draw_signals(truth, CLOSE_SCALE)
        return Case(name, draw, holds, clear, subject=upgraded, arguments={"verdicts": []})

    return [
        case("loss 0.101", 0.101, 0.101, holds=False, clear=False),
        case("loss 0.201 at one ε", 0, 0.201, holds=False, clear=False),
        case("every part just true", 0.079, 0.199, holds=True, clear=False),
        case("unchanged", 0, 0, holds=True, clear=True),
        case("loss 0.2", 0.2, 0.2, holds=False, clear=True),
    ]


def _list_changes(measures: JsonObject) -> Listing | None:
    if "changes" not in measures:
        return None
    changes = measures["changes"]
    title = f"What changed from {measures['previous']}: {len(changes) or 'nothing'}"
    return Listing(["Change"], [[change] for change in changes], title)


@Declaration(
    topic="utility",
    revision=1,
    on_pass="It is no worse than the last version",
    on_fail="It is worse than the last version",
    cases=_cases,
    listing=_list_changes,
    compares_versions=True,
    repeatable=False,
    epsilon_argument=None,
    stricter={"margin": "lower", "point_margin": "lower"},
)
def no_regression(
    bench: Bench,
    /,
    *,
    margin: float = 0.1,
    point_margin: float = 0.2,
    epsilons: Sequence[float] | None = None,
    verdicts: Sequence[str] = ("utility_recovery", "budget_respected", "no_domain_leak"),
) -> Judgement:
    """Signal falls by at most `margin` over the curve, and by `point_margin` at any one ε.

    Nor may it newly crash, refuse or overspend, or lose a pass: among `verdicts` side by side,
    and among all that a baseline recorded.
    """
    require_above(0, margin=margin, point_margin=point_margin)
    require_claims(verdicts)
    grid, old = epsilon_grid(bench, epsilons), bench.subject.predecessor
    if old is None:
        raise NotApplicable(
            "has nothing to be compared with. Give --audit-baseline, or upgrade_of in its card."
        )
    subject = bench.subject
    used_to_fit = old.recorded or (old.subject and old.subject.min_rows <= subject.full_rows)
    if used_to_fit and subject.min_rows > subject.full_rows:
        worse = f"it now refuses tables of under {subject.min_rows:,} rows"
        return _regressed(f"{subject} regressed: {worse}.", worse)
    paired = _Paired(bench, [Point(epsilon, bench.subject.full_rows) for epsilon in grid])
    if old.being_replaced:
        limit = bench.profile.max_replicates
        count = max(min(_RECORDED_REPLICATES, limit), limit // 2)
        paired.signals.gather(dict.fromkeys(paired.points, count))
        raise NotApplicable(f"is recorded as the new baseline, with {count} replicates at each ε.")
    try:
        judged = _compare(paired, old, margin, point_margin, verdicts)
    except FitFailed as failure:
        judged = _explain(bench, old, failure)
    return judged.changed(measures=judged.measures | {"previous": old.name, "changes": old.changes})


class _Paired:
    """New less old signal on the same split and seed. Below chance is noise, and counts as 0."""

    def __init__(self, bench: Bench, points: list[Point]) -> None:
        self.bench, self.points, self.signals = bench, points, RealSignals(bench)

    def gather(self, counts: Mapping[Point, int]) -> None:
        whole = counts.get(_WHOLE_CURVE, 0)
        own = {point: max(whole, counts.get(point, 0)) for point in self.points}
        self.signals.gather(own)  # first, so that a new crash is never hidden by an old one
        self.signals.gather({_before(point): count for point, count in own.items()})

    def of(self, point: Point, *, group: str | None = None) -> list[float]:
        if point == _WHOLE_CURVE:
            return list(map(fmean, zip(*map(self.of, self.points), strict=False)))
        pairs = zip(self.signals.of(point), self.signals.of(_before(point)), strict=True)
        return [max(new, 0) - max(old, 0) for new, old in pairs]


def _before(point: Point) -> Point:
    return point._replace(previous=True)


def _compare(
    paired: _Paired, old: Predecessor, margin: float, point_margin: float, verdicts: Sequence[str]
) -> Judgement:
    bench, signals, asked = paired.bench, paired.signals, paired.points
    limit = _replicate_limit(bench, old, asked)
    paired.gather(dict.fromkeys(asked, min(limit, bench.profile.min_replicates)))
    changes = Changes()
    for point in asked:
        if signals.refusal(point) and not signals.refusal(_before(point)):
            changes.worse.append(f"it now refuses ε={point.epsilon:g} ({signals.refusal(point)})")
    paired.points = [p for p in asked if not (signals.refusal(p) or signals.refusal(_before(p)))]
    if not paired.points:
        if changes.worse:
            return _regressed(f"{bench.subject} regressed: {changes.worse[0]}.", *changes.worse)
        raise NotApplicable(f"shares no ε with {old.name} that neither refuses.")

    whole = Check("the change in signal over the curve", _WHOLE_CURVE, -margin)
    each = [Check(f"the change at ε={p.epsilon:g}", p, -point_margin) for p in paired.points]
    assessed = decide(paired, all_of(whole, all_of(*each)), limit=limit)
    for point in paired.points:
        spending_changes(signals.trials(_before(point)), signals.trials(point), changes)
    grid, fell = [point.epsilon or 0 for point in asked], assessed.verdict is not Verdict.PASS
    for moved in verdict_changes(bench, old, verdicts, grid, fell=fell):
        changes.add_verdict(*moved)

    overall = assessed.reading(whole)
    cited = overall if overall.verdict is assessed.verdict else assessed.decisive[0]
    verdict = assessed.verdict
    if changes.worse:
        verdict = Verdict.FAIL
    elif changes.undecided and verdict is Verdict.PASS:
        verdict = Verdict.INCONCLUSIVE
    utility = (
        f"{cited.check.statement} is {describe.estimate(cited)}, and "
        f"{cited.check.threshold:.2f} is allowed"
    )
    reasons = "; ".join([*changes.worse, *changes.undecided, utility])
    has = {Verdict.PASS: "shows no regression", Verdict.FAIL: "regressed"}
    summary = (
        f"{bench.subject} {has.get(verdict, 'may have regressed')} from {old.name}: {reasons}."
    )
    if changes.more_private:
        summary += f" Its privacy improved: {'; '.join(changes.more_private)}."
        summary += f" That may explain the loss. {_ACCEPT}" if verdict is Verdict.FAIL else ""
    undecided = assessed.decisive if assessed.verdict is Verdict.INCONCLUSIVE else []
    if verdict is Verdict.INCONCLUSIVE and undecided and limit < bench.profile.max_replicates:
        summary += f" The baseline holds {limit} replicates; --audit-accept-baseline records more."
        undecided = []
    series = {old.name: list(map(_before, asked)), "candidate": asked}
    drawn = describe.curve(signals, "epsilon", series, 0.5)
    return describe.from_readings(
        verdict,
        summary,
        {"change": overall.estimate, "reference": signals.reference()} | vars(changes),
        readings=assessed.readings,
        undecided=undecided,
        drawn=drawn,
    )


def _replicate_limit(bench: Bench, old: Predecessor, points: list[Point]) -> int:
    if old.subject:
        return bench.profile.max_replicates
    recorded = dict(old.recorded)
    counts = {point.epsilon: recorded.get(point.epsilon or 0, 0) for point in points}
    if lacking := [f"{e:g}" for e, count in counts.items() if count < bench.profile.min_replicates]:
        raise InputError(
            f"the baseline has too few trials at ε={', '.join(lacking)}. Use its ε values, or "
            "record it again with --audit-accept-baseline."
        )
    return min(bench.profile.max_replicates, *counts.values())


def _explain(bench: Bench, old: Predecessor, failure: FitFailed) -> Judgement:
    """A fit that fails is a regression only if the same fit used to work."""
    trial = failure.trial
    if trial.transient or trial.role != "private":
        raise failure
    if trial.previous:
        raise NotApplicable(f"cannot be compared with {old.name}, which fails at {failure}.")
    point = Point(trial.epsilon, trial.rows, previous=True)
    try:
        bench.run([(point, trial.replicate)], RealSignals.measures)
    except FitFailed:
        raise failure from None
    summary = f"{bench.subject} regressed from {old.name}: it newly fails at {failure}."
    return _regressed(summary, "a new crash")


def _regressed(summary: str, *worse: str) -> Judgement:
    return Judgement(verdict=Verdict.FAIL, summary=summary, measures={"worse": list(worse)})
