"""What a release's uses promise, in words that anyone may read.

The evidence has figures from the private rows, which ε does not cover. This takes from it only
what the policy and the claims fix beforehand: names, limits and their examples.
"""

from __future__ import annotations

from typing import NamedTuple

from ..claims.fidelity.figures import plain_name
from ..model.evidence import Evidence
from ..model.finding import CheckResult, spell, typed_digits
from ..model.policy import FOR_USE, Use


class Limit(NamedTuple):
    name: str
    limit: str
    example: str


class Promises(NamedTuple):
    limits: dict[Use, list[Limit]]  # each is under the first use that rests on it
    own_audits: list[str]  # those of the user's own that the policy requires


def promises_of(evidence: Evidence, pair: tuple[str, str]) -> Promises:
    """Takes a pair that is supported, so that every required audit has passed."""
    decided = evidence.decision_on(*pair)
    findings = [finding for finding in evidence.findings if finding.pair == pair]
    planned = [f for f in findings if f.arguments.get("epsilon") == decided.row_epsilon]
    limits: dict[Use, list[Limit]] = {}
    listed: set[str] = set()
    for use in (use for use in FOR_USE if use in decided.uses):
        audits = [audit for audit in FOR_USE[use] if audit not in listed]
        listed.update(audits)
        checks = (c for a in audits for f in planned if f.audit == f.claim == a for c in f.checks)
        limits[use] = list(dict.fromkeys(map(_limit, checks)))
    own = {finding.audit for finding in findings if finding.own}
    return Promises(limits, [audit for audit in evidence.policy.also_require if audit in own])


def _limit(check: CheckResult) -> Limit:
    # Not `limit_text`, which has more digits where the measured value is near.
    limit = spell(
        check.threshold, check.unit, typed_digits(check.threshold, check.unit, otherwise=3)
    )
    return Limit(plain_name(check), f"{check.direction} {limit}", check.example)
