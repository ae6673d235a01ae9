"""The decisions in words, the same on the page, in the summary and on the terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from .._model.evidence import Evidence, TableDecision
from .wording import DECISIONS, standing

_ANSWERS = {
    "supported": "It may be used for {uses} {terms}.",
    "waived": "It may be used for {uses} {terms}, but only under its owner's waivers.",
    "refuted": "It may not be used {terms}.",
    "incomplete": "It is not cleared for {uses} {terms}.",
}


class Line(NamedTuple):
    text: str
    is_detail: bool = False


def answer(evidence: Evidence, dataset: str, decided: TableDecision) -> str:
    if decided.epsilon is None:
        return "It may not be used." if decided.decision == "refuted" else "It is not cleared."
    terms = f"at ε={decided.epsilon:g}"
    if decided.delta is not None:
        terms += f" and δ={decided.delta:g}"
    if table := evidence.datasets.get(dataset):
        terms += f", protecting {'one row' if table.unit_problem else table.unit}"
    if decided.row_epsilon != decided.epsilon and decided.row_delta is not None:
        terms += f" (each row at ε={decided.row_epsilon:.4g} and δ={decided.row_delta:.3g})"
    return _ANSWERS[decided.decision].format(uses=" and ".join(decided.uses), terms=terms)


def remarks(decided: TableDecision) -> list[str]:
    """What stands beside a decision, whatever it is."""
    return [*(f"Loosened by the policy: {each}." for each in decided.loosened), *decided.notes]


def decision_lines(evidence: Evidence) -> Iterator[Line]:
    for name, overall in evidence.decisions.items():
        if not overall.datasets:  # from the rule that knew no policy
            yield Line(f"{DECISIONS[overall.decision][0]} {name}: {standing(overall)}")
        for dataset, decided in overall.datasets.items():
            sign, said = DECISIONS[decided.decision][0], answer(evidence, dataset, decided)
            yield Line(f"{sign} {name} on {dataset}: {decided.decision}. {said}")
            yield from (Line(text, True) for text in (*decided.reasons, *remarks(decided)))
    for dataset, ranking in evidence.rankings.items():
        order = ", ".join(f"{place.synthesizer} {place.median:z.2f}" for place in ranking.places)
        yield Line(f"On {dataset}, by {ranking.by} at ε={ranking.epsilon:g}: {order}.")
        yield Line(ranking.summary, True)
    for waiver in evidence.waivers:
        if waiver.problem:
            named = f"{waiver.audit} for {waiver.synthesizer} on {waiver.dataset}"
            yield Line(f"The waiver of {named} names nothing. {waiver.problem}")
