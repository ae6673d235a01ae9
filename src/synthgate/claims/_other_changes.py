"""What an upgrade changes besides the curve: its spending, and other claims' verdicts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from statistics import median
from typing import Any

from .._bench import Bench, OutOfTime, Predecessor, Subject, TrialRecord, View
from .._errors import InputError, suggest
from .._finding import Verdict
from ._running import PRIVACY_CLAIMS, Claim, run_claim

_NOTICEABLE = 1.01  # times the ε spent


@dataclass
class Changes:
    worse: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    more_private: list[str] = field(default_factory=list)

    def add_verdict(self, claim: str, before: Verdict, now: Verdict) -> None:
        moved = f"{claim} went from {before} to {now.replace('_', ' ')}"
        if before is Verdict.PASS and now is not Verdict.PASS:
            (self.worse if now is Verdict.FAIL else self.undecided).append(moved)
        elif (before, now) == (Verdict.FAIL, Verdict.PASS) and claim in PRIVACY_CLAIMS:
            self.more_private.append(moved)


def comparable_claims() -> dict[str, Claim]:
    claims = import_module(__package__)
    return {name: getattr(claims, name) for name in claims.__all__ if name != "no_regression"}


def require_claims(names: Sequence[str]) -> None:
    if isinstance(names, str) or not isinstance(names, Sequence):
        raise InputError("verdicts must be a list of claims' names.")
    for name in names:
        if name not in (known := comparable_claims()):
            raise InputError(f"verdicts has {name!r}, not a claim. {suggest(str(name), known)}")


def spending_changes(old: list[TrialRecord], new: list[TrialRecord], changes: Changes) -> None:
    """More of the budget may be used. More than the budget may not, unless it was before."""
    before, after, asked = _spent(old), _spent(new), new[0]["epsilon"]
    overspent, overspends = (any("overspent" in t["flags"] for t in each) for each in (old, new))
    moved = f"at ε={asked:g} it spends {after:.3g}, and spent {before:.3g}".replace(
        "nan", "an unknown ε"
    )
    if (overspends and (not overspent or after > _NOTICEABLE * before)) or (
        math.isnan(after) and not math.isnan(before)
    ):
        changes.worse.append(moved)
    elif before > _NOTICEABLE * after:
        changes.more_private.append(moved)


def _spent(trials: list[TrialRecord]) -> float:
    spent = [trial["epsilon_spent"] for trial in trials]
    return math.nan if "unknown" in spent else median(spent)


def verdict_changes(
    bench: Bench, old: Predecessor, names: Sequence[str], grid: list[Any], *, fell: bool
) -> Iterator[tuple[str, Verdict, Verdict]]:
    """Old and new verdicts of claims that may have lost a pass, or explain why utility `fell`."""
    for past in old.verdicts:
        before, may_explain = Verdict(past.verdict), fell and past.claim in PRIVACY_CLAIMS
        if before is Verdict.PASS or (may_explain and before is Verdict.FAIL):
            yield past.claim, before, _judge(bench, past.claim, past.arguments)
    for name in names if old.subject else ():
        assert old.subject
        arguments = {"epsilons": grid} if "recovery" in name else {}
        now = _judge(bench, name, arguments)
        if now is not Verdict.PASS or (fell and name in PRIVACY_CLAIMS):
            yield name, _judge(bench, name, arguments, previous=old.subject), now


def _judge(
    bench: Bench, name: str, arguments: dict[str, Any], previous: Subject | None = None
) -> Verdict:
    """Each claim gets its own view, so that it sees no other claim's trials."""
    view = View(bench, previous or bench.subject, previous=previous is not None)
    finding = run_claim(comparable_claims()[name], view, arguments)
    if finding.measures.get("out_of_time"):
        raise OutOfTime
    return finding.verdict
