"""A run in few lines, for a terminal or a pull request."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..model.evidence import Evidence
from .answers import Answer, answers
from .standing import idle_waivers, order_of


class Line(NamedTuple):
    text: str
    is_detail: bool = False

    @property
    def indented(self) -> str:
        return f"  {self.text}" if self.is_detail else self.text


def answer_lines(evidence: Evidence) -> Iterator[Line]:
    """Gives each answer, with the findings that it rests on."""
    for answer in answers(evidence):
        yield from _lines_of(answer, quotes_findings=True)
    yield from _closing_lines(evidence)


def brief_lines(evidence: Evidence) -> Iterator[Line]:
    """Gives each answer and the next command. It repeats no finding, which its reader has too."""
    listed = answers(evidence)
    for answer in listed:
        yield from _lines_of(answer, quotes_findings=False)
    yield from _closing_lines(evidence)
    steps = [step for answer in listed if answer.kind != "audits" for step in answer.steps]
    for step in dict.fromkeys(steps or [step for answer in listed for step in answer.steps]):
        yield Line(f"{step.text} {step.command}".strip())


def _lines_of(answer: Answer, *, quotes_findings: bool) -> Iterator[Line]:
    yield Line(f"{answer.sign} {answer.title} {answer.text}")
    for remark in (*answer.reasons, *answer.remarks):
        if quotes_findings or not remark.is_quote:
            yield Line(remark.text, is_detail=True)


def _closing_lines(evidence: Evidence) -> Iterator[Line]:
    for dataset, ranking in evidence.rankings.items():
        yield Line(order_of(dataset, ranking))
        yield Line(ranking.summary, is_detail=True)
    yield from map(Line, idle_waivers(evidence))
