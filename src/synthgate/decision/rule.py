"""The decision: one function of the policy and the findings."""

from __future__ import annotations

from ..model.evidence import Decision, Observations, SynthesizerDecision, TableDecision
from ..model.finding import Heading
from ..model.policy import PRIVACY
from .reasons import Reason, Release, is_about_privacy
from .states import by_audit, overall

REVISION = 2
_WORST_FIRST: tuple[Decision, ...] = ("refuted", "incomplete", "waived", "supported")


def decide(seen: Observations) -> dict[str, SynthesizerDecision]:
    return {name: _sum_up(seen, name, own) for name, own in seen.by_synthesizer().items()}


def _sum_up(seen: Observations, synthesizer: str, entries: list[Heading]) -> SynthesizerDecision:
    releases = {entry.dataset: Release(seen, synthesizer, entry.dataset) for entry in entries}
    tables = {dataset: _decide(seen, release) for dataset, release in releases.items()}
    deciding = [entry for release in releases.values() for entry in release.deciding]
    utility = [entry for entry in deciding if not is_about_privacy(entry)]
    if not (seen.policy and utility):
        utility = [entry for entry in entries if not is_about_privacy(entry)]
    for_use = {audit for release in releases.values() for audit in release.for_use}
    return SynthesizerDecision(
        decision=min((table.decision for table in tables.values()), key=_WORST_FIRST.index),
        privacy=overall(list(filter(is_about_privacy, entries)), PRIVACY),
        utility=overall(utility, for_use),
        privacy_audits=by_audit(entries, PRIVACY),
        datasets=tables,
    )


def _decide(seen: Observations, release: Release) -> TableDecision:
    failures, gaps, waivers = release.failures(), release.gaps(), release.waivers()
    decision: Decision = (
        "refuted" if failures else "incomplete" if gaps else "waived" if waivers else "supported"
    )
    reasons = [*failures, *gaps, *waivers] or [
        Reason(f"All {len(release.required)} audits that the policy requires passed.")
    ]
    return TableDecision(
        decision=decision,
        epsilon=seen.policy.epsilon if seen.policy else None,
        delta=release.delta,
        row_epsilon=release.per_row.epsilon if release.per_row else None,
        row_delta=release.row_delta,
        uses=release.uses,
        reasons=[reason.text for reason in reasons],
        reason_tests=[reason.test for reason in reasons],
        privacy=overall(list(filter(is_about_privacy, release.entries)), PRIVACY),
        required=release.required,
        loosened=release.loosened(),
        notes=list(release.notes()),
    )
