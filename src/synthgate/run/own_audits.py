"""The user's own audits of one pair so far, for its gate, which has no other way to their code."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from ..evidence.baseline import worst_by_audit
from ..model.bench import Bench
from ..model.claim import Claim
from ..model.finding import Verdict
from ..model.subject import OwnVerdicts
from ..stats.judging import run_claim


class OwnCall(NamedTuple):
    audit: str
    claim: Claim
    arguments: Mapping[str, object]
    verdict: Verdict


def verdicts_of_predecessor(calls: list[OwnCall], bench: Callable[[], Bench]) -> dict[str, str]:
    """Only for what no longer passes: the rest cannot have got worse."""
    doubted = (call for call in calls if call.verdict is not Verdict.PASS)
    return worst_by_audit(
        (c.audit, run_claim(c.claim, bench(), c.arguments).verdict) for c in doubted
    )


def compared(
    calls: list[OwnCall], before: Mapping[str, str], required: Collection[str]
) -> tuple[OwnVerdicts, ...]:
    now = worst_by_audit((call.audit, call.verdict) for call in calls)
    audits = dict.fromkeys([*now, *before, *required])
    return tuple(OwnVerdicts(a, before.get(a), now.get(a), a in required) for a in audits)
