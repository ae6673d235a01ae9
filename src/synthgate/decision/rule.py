"""The decision: one function of the policy and the findings."""

from __future__ import annotations

from ..model.evidence import Decision, Observations, SynthesizerDecision, TableDecision
from ..model.finding import Heading
from ..model.policy import PRIVACY
from .reasons import PlannedRelease, Reason, is_about_privacy
from .states import by_audit, overall

REVISION = 3
_WORST_FIRST: tuple[Decision, ...] = ("refuted", "incomplete", "waived", "supported")


def decide(seen: Observations) -> dict[str, SynthesizerDecision]:
    return {name: _sum_up(seen, name, entries) for name, entries in seen.by_synthesizer().items()}


def _sum_up(seen: Observations, synthesizer: str, entries: list[Heading]) -> SynthesizerDecision:
    releases = {
        entry.dataset: PlannedRelease(seen, synthesizer, entry.dataset) for entry in entries
    }
    tables = {dataset: _decide(seen, release) for dataset, release in releases.items()}
    deciding = [entry for release in releases.values() for entry in release.deciding]
    utility = [entry for entry in deciding if not is_about_privacy(entry)]
    if not utility:
        utility = [entry for entry in entries if not is_about_privacy(entry)]
    for_use = {audit for release in releases.values() for audit in release.for_use}
    return SynthesizerDecision(
        decision=min((table.decision for table in tables.values()), key=_WORST_FIRST.index),
        privacy=overall(list(filter(is_about_privacy, entries)), PRIVACY),
        utility=overall(utility, for_use),
        privacy_audits=by_audit(entries, PRIVACY),
        datasets=tables,
    )


def _decide(seen: Observations, release: PlannedRelease) -> TableDecision:
    failures, gaps, waivers = release.failures(), release.gaps(), release.waivers()
    decision: Decision = "supported"
    if failures:
        decision = "refuted"
    elif gaps:
        decision = "incomplete"
    elif waivers:
        decision = "waived"
    reasons = [*failures, *gaps, *waivers] or [
        Reason(f"All {len(release.required)} audits that the policy requires passed.")
    ]
    return TableDecision(
        decision=decision,
        epsilon=seen.policy.epsilon,
        delta=release.guarantee.delta if release.guarantee else None,
        row_epsilon=release.fit_epsilon,
        row_delta=release.fit_delta,
        guarantee=release.guarantee,
        uses=release.uses,
        reasons=[reason.text for reason in reasons],
        reason_tests=[reason.test for reason in reasons],
        privacy=overall(list(filter(is_about_privacy, release.entries)), PRIVACY),
        required=release.required,
        loosened=release.loosened(),
        notes=list(release.notes()),
    )
