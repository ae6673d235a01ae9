"""The top of the page: the reasons for each decision, and the matrix of all verdicts."""

from __future__ import annotations

from dataclasses import dataclass

from .._model.evidence import Evidence, Heading, State
from .wording import plain_sentence, plainly

Matrix = dict[str, dict[str, dict[tuple[str, str], list["Cell"]]]]  # by topic, audit and pair


@dataclass(frozen=True)
class Cell:
    entry: Heading
    anchor: str | None  # of its finding, if it gave one


@dataclass(frozen=True)
class Reason:
    text: str
    state: State
    anchor: str | None = None


def cells(evidence: Evidence) -> list[Cell]:
    """The findings come first, in their order."""
    anchors: list[str] = []
    for finding in evidence.findings:
        count = 1 + sum(other.audit == finding.audit for other in evidence.findings[: len(anchors)])
        anchors.append(finding.audit + (f"-{count}" if count > 1 else ""))
    return [*map(Cell, evidence.findings, anchors), *(Cell(e, None) for e in evidence.not_run)]


def reasons(evidence: Evidence, synthesizer: str) -> dict[str, list[Reason]]:
    """For each topic, the findings in plain words, worst first."""
    decision = evidence.decisions[synthesizer]
    own = [cell for cell in cells(evidence) if cell.entry.synthesizer == synthesizer]
    several = len({cell.entry.dataset for cell in own}) > 1
    listed: dict[str, list[Reason]] = {"privacy": [], "utility": []}
    for cell in own:
        entry, topic = cell.entry, decision.topic_of(cell.entry)
        if entry.state is not State.NOT_APPLICABLE:
            where = f" ({entry.dataset})" if several and topic == "utility" else ""
            listed[topic].append(Reason(plainly(entry) + where, entry.state, cell.anchor))
    if decision.privacy is not State.NOT_AUDITED:
        listed["privacy"] += [
            Reason(plain_sentence(claim, state), state)
            for claim, state in decision.privacy_audits.items()
            if state is State.NOT_AUDITED
        ]
    return {
        topic: sorted({r.text: r for r in found}.values(), key=lambda reason: reason.state.rank)
        for topic, found in listed.items()
    }


def matrix(evidence: Evidence) -> Matrix:
    """Privacy audits are there even when none ran."""
    rows: Matrix = {"privacy": {}, "utility": {}}
    for decision in evidence.decisions.values():
        rows["privacy"] |= {claim: {} for claim in decision.privacy_audits}
    for cell in cells(evidence):
        topic = evidence.decisions[cell.entry.synthesizer].topic_of(cell.entry)
        rows[topic].setdefault(cell.entry.audit, {}).setdefault(cell.entry.pair, []).append(cell)
    return rows
