"""What an upgrade changes besides the curve: its spending, and other claims' verdicts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from ..claims.catalogue import declarations, procedure
from ..errors import InputError, suggest
from ..model.bench import Bench, InnerBench, OutOfTime
from ..model.finding import Verdict
from ..model.records import JsonObject
from ..model.subject import PastVerdict, Predecessor, Subject
from ..model.trial import Trial
from ..stats.judging import run_claim

_NOTICEABLE = 1.01  # times the ε spent


@dataclass
class Changes:
    worse: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    more_private: list[str] = field(default_factory=list)

    uncompared: list[str] = field(default_factory=list)

    def add_verdict(self, claim: str, before: Verdict, now: Verdict, *, strictly: bool) -> None:
        """`strictly` also counts a privacy fault where the old version was only undecided."""
        moved = f"{claim} went from {before} to {now}".replace("not_applicable", "not applicable")
        is_privacy = claim in declarations() and _is_about_privacy(claim)
        if before is Verdict.PASS and now is not Verdict.PASS:
            (self.worse if now is Verdict.FAIL else self.undecided).append(moved)
        elif strictly and is_privacy and before is not now is Verdict.FAIL:
            self.worse.append(moved)
        elif (before, now) == (Verdict.FAIL, Verdict.PASS) and is_privacy:
            self.more_private.append(moved)

    def add_own_audits(self, old: Predecessor) -> None:
        for own in old.own_audits:
            if own.now is None and own.is_required:
                self.undecided.append(f"{own.audit}, which the policy requires, did not run")
            elif own.now is None or own.before is None:
                self.uncompared += [own.audit] * (own.now != Verdict.PASS)
            else:
                self.add_verdict(own.audit, Verdict(own.before), Verdict(own.now), strictly=False)


def comparable_claims() -> list[str]:
    return [name for name, declared in declarations().items() if declared.repeatable]


def _is_about_privacy(claim: str) -> bool:
    return declarations()[claim].topic == "privacy"


def require_claims(names: Sequence[str]) -> None:
    if isinstance(names, str) or not isinstance(names, Sequence):
        raise InputError("verdicts must be a list of claims' names.")
    for name in names:
        if name not in (known := comparable_claims()):
            raise InputError(f"verdicts has {name!r}, not a claim. {suggest(str(name), known)}")


def spending_changes(old: list[Trial], new: list[Trial], changes: Changes) -> None:
    """More of the budget may be used. More than the budget may not, unless it was before."""
    before, after, asked = _spent(old), _spent(new), new[0].epsilon
    overspent, overspends = (any("overspent" in t.flags for t in each) for each in (old, new))
    moved = f"at ε={asked:g} it spends {after:.3g}, and spent {before:.3g}".replace(
        "nan", "an unknown ε"
    )
    if (overspends and (not overspent or after > _NOTICEABLE * before)) or (
        math.isnan(after) and not math.isnan(before)
    ):
        changes.worse.append(moved)
    elif before > _NOTICEABLE * after:
        changes.more_private.append(moved)


def _spent(trials: list[Trial]) -> float:
    spent = [trial.epsilon_spent for trial in trials]
    known = [each for each in spent if each != "unknown"]
    return median(known) if known == spent else math.nan


def verdict_changes(
    bench: Bench, old: Predecessor, names: Sequence[str], grid: list[float], *, fell: bool
) -> Iterator[tuple[str, Verdict, Verdict]]:
    """Old and new verdicts of claims that may have lost a pass, or explain why utility `fell`."""
    has_policy = bench.subject.planned is not None
    for past in old.verdicts:
        before, is_privacy = Verdict(past.verdict), _is_about_privacy(past.claim)
        may_matter = fell if before is Verdict.FAIL else has_policy
        if before is Verdict.PASS or (is_privacy and may_matter):
            yield past.claim, before, _judge(bench, past.claim, past.revision, past.arguments)
    for name, arguments in _compared(bench, names, grid).items() if old.subject else ():
        revision = bench.inner_revision(name, declarations()[name].revision)
        now = _judge(bench, name, revision, arguments)
        if now is not Verdict.PASS or (fell and _is_about_privacy(name)):
            yield name, _judge(bench, name, revision, arguments, previous=old.subject), now


def verdicts_to_record(bench: Bench) -> list[JsonObject]:
    """Of all that the policy requires, whichever tests the run has selected."""
    recorded = []
    for name, arguments in _compared(bench, (), []).items():
        revision = bench.inner_revision(name, declarations()[name].revision)
        verdict = _judge(bench, name, revision, arguments)
        recorded.append(vars(PastVerdict(name, arguments, verdict.value, revision)))
    return recorded


def _compared(bench: Bench, names: Sequence[str], grid: list[float]) -> dict[str, JsonObject]:
    """By claim, its arguments."""
    planned = bench.subject.planned
    named = {n: {"epsilons": grid} if declarations()[n].figure == "recovery" else {} for n in names}
    return named | (planned.required if planned else {})


def _judge(
    bench: Bench, name: str, revision: int, arguments: JsonObject, previous: Subject | None = None
) -> Verdict:
    """Both versions get the same revision, or a keener audit would read as a regression."""
    claim = procedure(name, revision)
    if claim is None:
        raise InputError(f"revision {revision} of {name} is from a later synthgate. Upgrade.")
    inner = InnerBench(bench, previous or bench.subject, previous=previous is not None)
    judged = run_claim(claim, inner, arguments)
    if judged.out_of_time:
        raise OutOfTime(judged.measures["trials_left"])
    return judged.verdict
