"""The rule of synthgate 0.2.0, which knew no policy. Its evidence still needs it: never edit."""

from __future__ import annotations

from ..model.evidence import Observations, SynthesizerDecision
from ..model.finding import Finding, Heading, State
from .states import worst

_NEEDED = ("budget_respected", "fresh_noise", "no_domain_leak", "empirical_epsilon")
_NO_SIGN_OF_USE = {"contract", "no_regression", "inference_validity"}


def decide(seen: Observations) -> dict[str, SynthesizerDecision]:
    return {name: _decision(own) for name, own in seen.by_synthesizer().items()}


def _is_about_privacy(entry: Heading) -> bool:
    declared = isinstance(entry, Finding) and entry.topic == "privacy"
    return declared or entry.claim_name in _NEEDED


def _decision(entries: list[Heading]) -> SynthesizerDecision:
    """Utility alone never reads as approval, and nor does part of the privacy audits."""
    audits = {c: worst(e.state for e in entries if e.claim_name == c) for c in _NEEDED}
    privacy = worst(entry.state for entry in entries if _is_about_privacy(entry))
    if privacy is State.PASS and State.NOT_AUDITED in audits.values():
        privacy = State.PARTLY_AUDITED
    others = [entry for entry in entries if not _is_about_privacy(entry)]
    utility = worst(entry.state for entry in others)
    # A table of the right shape, or one no worse than the last, may still be useless.
    shown = {entry.claim_name for entry in others if entry.state is State.PASS}
    if utility is State.PASS and shown <= _NO_SIGN_OF_USE:
        utility = State.PARTLY_AUDITED
    both = {privacy, utility}
    return SynthesizerDecision(
        decision="refuted"
        if State.FAIL in both
        else "waived"
        if State.WAIVED in both
        else "supported"
        if both == {State.PASS}
        else "incomplete",
        privacy=privacy,
        utility=utility,
        privacy_audits=audits,
    )
