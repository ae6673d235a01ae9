"""What an upgrade changes besides its scores: its spending, and the verdicts of audits."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from statistics import median

from ..model.finding import Verdict
from ..model.subject import Predecessor
from ..model.trial import Trial

_NOTICEABLE = 1.01  # times the ε spent


@dataclass
class Changes:
    """Sentences on what differs from the predecessor, by what each means for the verdict."""

    worse: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    more_private: list[str] = field(default_factory=list)
    uncompared: list[str] = field(default_factory=list)

    def add_verdict(self, audit: str, before: Verdict, now: Verdict, *, is_privacy: bool) -> None:
        moved = f"{audit} went from {before} to {now}".replace("not_applicable", "not applicable")
        if is_lost(before, now, is_privacy=is_privacy):
            self.worse.append(moved)
        elif before is Verdict.PASS and now is not Verdict.PASS:
            self.undecided.append(moved)
        elif is_privacy and before is Verdict.FAIL and now is Verdict.PASS:
            self.more_private.append(moved)

    def add_user_audits(self, old: Predecessor) -> None:
        for user_audit in old.own_audits:
            name, before, now = user_audit.audit, user_audit.before, user_audit.now
            if now is None and user_audit.is_required:
                self.undecided.append(f"{name}, which the policy requires, did not run")
            elif now is not None and before is not None:
                self.add_verdict(name, Verdict(before), Verdict(now), is_privacy=False)
            elif now != Verdict.PASS:
                self.uncompared.append(name)


def is_lost(before: Verdict, now: Verdict, *, is_privacy: bool) -> bool:
    """Tells whether a fail is a regression. A leak is one even if the old verdict was undecided."""
    if now is not Verdict.FAIL:
        return False
    return before is not Verdict.FAIL if is_privacy else before is Verdict.PASS


def spending_changes(old: list[Trial], new: list[Trial], changes: Changes) -> None:
    """Notes a new or larger overspend, a spend that is no longer reported, and a lower one."""
    before, after = _spent(old), _spent(new)
    overspent = any("overspent" in trial.flags for trial in old)
    overspends = any("overspent" in trial.flags for trial in new)
    moved = f"at ε={new[0].epsilon:g} it spends {_shown(after)}, and spent {_shown(before)}"
    spends_more = overspends and (not overspent or after > _NOTICEABLE * before)
    stopped_reporting = math.isnan(after) and not math.isnan(before)
    if spends_more or stopped_reporting:
        changes.worse.append(moved)
    elif before > _NOTICEABLE * after:
        changes.more_private.append(moved)


def _spent(trials: list[Trial]) -> float:
    """Returns the median spend, or NaN if any is unknown."""
    known = [trial.epsilon_spent for trial in trials if trial.epsilon_spent != "unknown"]
    return median(known) if len(known) == len(trials) else math.nan


def _shown(spent: float) -> str:
    return "an unknown ε" if math.isnan(spent) else f"{spent:.3g}"
