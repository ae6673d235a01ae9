"""Sums up several audits' states."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..model.finding import Heading, State


def worst(states: Iterable[State]) -> State:
    state = min(states, key=lambda state: state.rank, default=State.NOT_APPLICABLE)
    return State.NOT_AUDITED if state is State.NOT_APPLICABLE else state


def by_audit(entries: Sequence[Heading], audits: Iterable[str]) -> dict[str, State]:
    return {audit: worst(e.state for e in entries if e.claim_name == audit) for audit in audits}


def overall(entries: Sequence[Heading], needed: Iterable[str]) -> State:
    """Passes are only part of an audit while any that is needed is absent."""
    state = worst(entry.state for entry in entries)
    lacking = State.NOT_AUDITED in by_audit(entries, needed).values()
    return State.PARTLY_AUDITED if state is State.PASS and lacking else state
