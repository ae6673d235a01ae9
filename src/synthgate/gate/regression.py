"""Is the candidate materially worse than the version that it replaces?"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Sequence

from ..claims.catalogue import declarations
from ..claims.utility.recovery import epsilon_grid
from ..model.bench import Bench, FitFailed
from ..model.claim import Declaration, NotApplicable, defaults_of
from ..model.finding import CheckResult, Comparison, Finding, InnerAudit, Remedy, Verdict
from ..model.plan import Point
from ..model.policy import FOR_USE
from ..model.records import JsonObject
from ..model.subject import Predecessor, Subject
from ..printing import listed
from ..stats import ALPHA
from ..stats import describing as describe
from ..stats.arguments import require_above
from ..stats.exact import exact_check
from ..stats.signals import RealSignals
from ..stats.signs import LOOKS
from .audits import TRACE, InnerAudits, require_claims
from .cases import cases
from .comparisons import Compared, Comparisons
from .curve import PairedCurves
from .figures import Margins
from .other_changes import Changes

_RECORDED_REPLICATES = 20
_FAIL_SHARE = 1 / 3  # of the error level: for the curve, the other figures, and the audits
_VERBS = {
    Verdict.PASS: "shows no regression",
    Verdict.FAIL: "regressed",
    Verdict.INCONCLUSIVE: "may have regressed",
}


@Declaration(
    topic="utility",
    revision=3,
    on_pass="It is no worse than the last version",
    on_fail="It is worse than the last version",
    remedy="Find which of the changes causes it, and mend or undo that.",
    cases=cases,
    compares_versions=True,
    repeatable=False,
    epsilon_argument=None,
    stricter={
        "margin": "lower",
        "point_margin": "lower",
        "column_margin": "lower",
        "dependence_margin": "lower",
        "share_margin": "lower",
        "link_margin": "lower",
    },
)
def no_regression(
    bench: Bench,
    /,
    *,
    margin: float = 0.1,
    point_margin: float = 0.2,
    epsilons: Sequence[float] | None = None,
    verdicts: Sequence[str] = (),
    column_margin: float = 0.1,
    dependence_margin: float = 0.15,
    share_margin: float = 0.1,
    link_margin: float = 0.25,
) -> Finding:
    """The candidate is private, and no figure that the policy's uses rest on is materially worse.

    Signal may fall by `margin` over the curve of `epsilons`, and by `point_margin` at any one ε.
    The other margins are for each column, all dependence, each category's share and each pair's
    link. Nor may it newly crash, refuse or overspend, or lose a pass: of what the policy requires
    and of the claims in `verdicts` side by side, or of all that a baseline recorded.
    """
    given = {
        "margin": margin,
        "point_margin": point_margin,
        "column_margin": column_margin,
        "dependence_margin": dependence_margin,
        "share_margin": share_margin,
        "link_margin": link_margin,
    }
    require_above(0, **given)
    require_claims(verdicts)
    grid, old = epsilon_grid(bench, epsilons), bench.subject.predecessor
    if old is None:
        raise NotApplicable(
            "has nothing to be compared with. Give --audit-baseline, or upgrade_of in its card."
        )
    further: dict[str, JsonObject] = {
        name: {"epsilons": grid} if declarations()[name].figure == "recovery" else {}
        for name in verdicts
    }
    bench.level_shares = 1, _FAIL_SHARE
    gate = _Gate(bench, old, further)
    if old.being_replaced:
        return gate.record(grid)
    margins = Margins(point_margin, column_margin, dependence_margin, share_margin, link_margin)
    finding = gate.compare(grid, margin, margins)
    usual = defaults_of(no_regression)
    loosened = [
        f"{name} = {value:g} (the default is {usual[name]:g})"
        for name, value in given.items()
        if value > usual[name]
    ]
    assert finding.comparison
    return finding.changed(comparison=finding.comparison.changed(loosened=loosened))


class _Gate:
    def __init__(self, bench: Bench, old: Predecessor, further: dict[str, JsonObject]) -> None:
        self._bench, self._old, self._subject = bench, old, bench.subject
        self._changes = Changes(bench)
        self._audits = InnerAudits(old, further, self._changes)
        self._compared: list[Compared] = []

    def record(self, grid: list[float]) -> Finding:
        """Runs all that a later gate will compare with, unless the candidate's privacy is open."""
        self._audits.judge_privacy()
        if self._changes.is_privacy_open:
            return self._finding()
        limit = self._bench.profile.max_replicates
        count = max(min(_RECORDED_REPLICATES, limit), limit // 2)
        curves = self._curves(grid)
        if curves:
            curves.signals.gather(dict.fromkeys(curves.points, count))
        self._at_policy(curves).record(count)
        self._audits.judge_the_rest()
        return Finding(
            verdict=Verdict.NOT_APPLICABLE,
            summary=f"{self._subject} is recorded as the new baseline, with {count} replicates.",
            measures={"recorded_verdicts": self._audits.verdicts_to_record()},
            comparison=Comparison(uses=[], left_out={}, audits=self._changes.audits),
        )

    def compare(self, grid: list[float], margin: float, margins: Margins) -> Finding:
        self._audits.judge_privacy()
        if self._needs_more_rows():
            return self._finding()
        curves = None
        try:
            curves = self._compare_accuracy(grid, margin, margins)
        except NotApplicable:
            # That there is nothing to compare must not hide a leak.
            if not self._changes.is_privacy_open:
                raise
            self._changes.uncompared["accuracy"] = "the versions have no fits in common"
        finding = self._finding()
        if not curves:
            return finding
        change = self._compared[-1].checks[0].median
        figures = {"change": change, "reference": curves.signals.reference()}
        return finding.changed(
            measures=figures | finding.measures, curves=[curves.drawn(self._old)]
        )

    def _compare_accuracy(
        self, grid: list[float], margin: float, margins: Margins
    ) -> PairedCurves | None:
        """Returns the curves, if they were compared. Their figures then come last."""
        old, changes = self._old, self._changes
        try:
            curves = self._curves(grid)
            over_curve = curves.compare(old, margin, margins.signal, changes) if curves else None
            if curves and not over_curve:
                return None
            self._compared = self._at_policy(curves).compare(old, margins, changes)
        except FitFailed as failure:
            self._note_new_crash(failure)
            return None
        self._compared += [over_curve] if over_curve else []
        if not (self._compared or changes.worse):
            raise NotApplicable(f"has nothing that {old.name} recorded too. Record a new baseline.")
        self._audits.judge_the_rest()
        if any(each.assessment.verdict is not Verdict.PASS for each in self._compared):
            self._audits.note_privacy_gains()
        return curves

    def _curves(self, grid: list[float]) -> PairedCurves | None:
        """Returns None for a table on which nothing can be predicted."""
        try:
            return PairedCurves(self._bench, [Point(e, self._subject.full_rows) for e in grid])
        except NotApplicable:
            return None

    def _at_policy(self, curves: PairedCurves | None) -> Comparisons:
        epsilon = self._old.epsilon or self._subject.planned.epsilon
        return Comparisons(self._bench, curves.signals if curves else None, epsilon)

    def _needs_more_rows(self) -> bool:
        old, needs, has = self._old, self._subject.min_rows, self._subject.full_rows
        used_to_fit = old.subject.min_rows <= has if old.subject else True
        if not (used_to_fit and needs > has):
            return False
        self._changes.worse.append(f"it now refuses tables of under {needs:,} rows")
        name = "rows that it needs"
        self._changes.checks.append(
            exact_check(self._bench, name, Verdict.FAIL, [], value=needs, limit=has, unit="count")
        )
        return True

    def _note_new_crash(self, failure: FitFailed) -> None:
        """Notes it as worse if the fit worked in the predecessor, and otherwise raises."""
        trial = failure.trial
        if trial.transient or trial.role != "private":
            raise failure
        if trial.previous:
            why = f"cannot be compared with {self._old.name}, which fails at {failure}."
            raise NotApplicable(why)
        point = Point(trial.epsilon, trial.rows, previous=True)
        measures = RealSignals.measures if self._subject.target else ()
        try:
            self._bench.run([(point, trial.replicate)], measures)
        except FitFailed:
            raise failure from None
        self._changes.add_failed_fits("a new crash", "fits that newly fail", [trial])
        self._changes.notes.append(f"It newly fails at {failure}.")

    def _finding(self) -> Finding:
        changes, comparison = self._changes, self._comparison()
        holding_up = [audit for audit in changes.audits if audit.effect is not Verdict.PASS]
        lost = [audit for audit in holding_up if audit.effect is Verdict.FAIL]
        worse = [
            *(audit.reason for audit in lost if audit.is_privacy),
            *comparison.harms,
            *(audit.reason for audit in lost if not audit.is_privacy),
        ]
        undecided = [audit.reason for audit in holding_up if audit not in lost]
        verdict = _worst([comparison.accuracy, *(audit.effect for audit in holding_up)])
        measures: JsonObject = {
            "worse": worse,
            "undecided": undecided,
            "more_private": changes.more_private,
            "uncompared": list(changes.uncompared),
            "lost": [audit.audit for audit in lost],
            "previous": self._old.name,
            "changes": self._old.changes,
            "recorded_verdicts": self._audits.verdicts_to_record(),  # if it serves as a baseline
        }
        notes = [*dict.fromkeys(changes.notes), *self._other_notes()]
        remedies = [*changes.remedies, *self._remedies(holding_up)]
        if verdict is comparison.accuracy is Verdict.INCONCLUSIVE:
            remedies += self._to_settle(measures, notes)
        return Finding(
            verdict=verdict,
            summary=self._headline(verdict, next(iter(worse or undecided), "")),
            notes=notes,
            remedies=remedies,
            measures=measures,
            error_rate=ALPHA,
            checks=self._checks(),
            comparison=comparison,
        )

    def _checks(self) -> list[CheckResult]:
        """Lists those of privacy, then the changes in figures, then the rest."""
        changes = self._changes
        figures = [check for each in self._compared for check in each.checks]
        return [*changes.privacy_checks, *figures, *changes.checks]

    def _comparison(self) -> Comparison:
        changes, compared = self._changes, self._compared
        ran = {audit.audit for audit in changes.audits if audit.now}
        uses = changes.uses | ({"inference"} if ran >= {*FOR_USE["inference"]} else set())
        left_out = dict(changes.uncompared)
        if not self._subject.planned.utility.keys() >= {*FOR_USE["statistics"]}:
            left_out["columns and relationships"] = "statistics is not among the policy's uses"
        verdicts = [each.assessment.verdict for each in compared]
        verdicts += [Verdict.FAIL] * len(changes.worse)
        return Comparison(
            uses=[use for use in FOR_USE if use in uses],
            left_out=left_out,
            accuracy=_worst(verdicts) if verdicts else None,
            harms=[*changes.worse, *(harm for each in compared for harm in each.harms)],
            near_misses=[harm for each in compared for harm in each.near_misses],
            audits=changes.audits,
        )

    def _headline(self, verdict: Verdict, reason: str) -> str:
        if self._old.being_replaced:
            return f"{self._subject} cannot be a baseline: {reason}."
        reason = f": {reason}" if reason else ""
        return f"{self._subject} {_VERBS[verdict]} from {self._old.name}{reason}."

    def _other_notes(self) -> Iterator[str]:
        if gains := self._changes.more_private:
            yield f"Its privacy improved: {'; '.join(gains)}. That may be what cost the accuracy."
        if noisy := self._changes.noisy:
            yield (
                "These vary so much from run to run that only a large change would show: "
                f"{listed(noisy, 4)}."
            )

    def _remedies(self, holding_up: list[InnerAudit]) -> Iterator[Remedy]:
        for audit in holding_up:
            if audit.now is None:
                text = f"Name the file of test_{audit.audit} in the command too."
                yield Remedy(text=text)
            elif audit.audit == TRACE and audit.now is Verdict.INCONCLUSIVE:
                yield Remedy(
                    text="If you have reviewed the code and accept the risk, write a waiver.",
                    lines=_waiver_lines(audit.audit, self._subject),
                    place="pyproject.toml",
                )

    def _to_settle(self, measures: JsonObject, notes: list[str]) -> list[Remedy]:
        """Says how to get the replicates that would decide the undecided figures."""
        old = self._old
        held = min(dict(old.recorded).values() or old.recorded_beyond.values(), default=0)
        undecided = [
            reading
            for each in self._compared
            if each.assessment.verdict is Verdict.INCONCLUSIVE
            for reading in each.assessment.decisive
        ]
        more, why, remedies = describe.more_replicates(undecided)
        measures["more_replicates"] = more
        notes.append(why)
        if more is None or not remedies:
            text = "Mend or undo the change, or widen that margin."
            return [Remedy(text=text)]
        if old.subject:
            return remedies
        # A baseline records half of the limit.
        text = (
            f"The baseline holds {held} replicates. Raise the limit, and record it again from the "
            "version that it was recorded from."
        )
        needed = more + max(len(reading.values) for reading in undecided)
        return [describe.raising_replicates(text, min(2 * max(needed, held), LOOKS[-1]))]


def _worst(verdicts: Collection[Verdict | None]) -> Verdict:
    return next((v for v in (Verdict.FAIL, Verdict.INCONCLUSIVE) if v in verdicts), Verdict.PASS)


def _waiver_lines(audit: str, subject: Subject) -> list[str]:
    keys = {"audit": audit, "synthesizer": subject.synthesizer, "dataset": subject.dataset}
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    return ["[[tool.synthgate.waivers]]", *lines, 'reason = ""  # who accepts it, and why']
