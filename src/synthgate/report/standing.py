"""The decisions in words: the same on the page, in the summary, on the terminal and in `verify`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..decision.guarantee import recorded_guarantee
from ..decision.reasons import decides
from ..model.evidence import Decision, Evidence, Ranking, TableDecision, WaiverRecord
from ..model.finding import State
from ..model.guarantee import Guarantee
from ..model.policy import caution_for
from .wording import overall_answer, plainly

_ANSWERS: dict[Decision, str] = {
    "supported": "It may be used for {uses}{terms}.",
    "waived": "It may be used for {uses}{terms}, but only under its owner's waivers.",
    "refuted": "It may not be used for {uses}{terms}.",
    "incomplete": "It is not cleared for {uses}{terms}.",
}
_NO_POLICY = "This run had no policy, so it names no ε and clears no release."


class Remark(NamedTuple):
    text: str
    test: str | None = None  # whose finding it is about
    is_quote: bool = False  # it says no more than that finding


@dataclass(frozen=True)
class Standing:
    synthesizer: str
    dataset: str | None  # None under the rule of 0.2.0, which decided for all tables at once
    decision: Decision
    answer: str
    reasons: list[Remark]
    remarks: list[Remark]  # what stands beside the decision, whatever it is

    @property
    def title(self) -> str:
        where = f" on {self.dataset}" if self.dataset else ""
        return f"{self.synthesizer}{where}: {self.decision}."


def standings(evidence: Evidence) -> Iterator[Standing]:
    for name, overall in evidence.decisions.items():
        if not overall.datasets:
            reasons = [
                Remark(f"{finding.audit}: {finding.summary}", finding.test)
                for finding in evidence.findings
                if finding.synthesizer == name and finding.state is not State.PASS
            ]
            answer = overall_answer(overall)
            yield Standing(name, None, overall.decision, answer, reasons, [Remark(_NO_POLICY)])
        for dataset, decided in overall.datasets.items():
            yield Standing(
                name,
                dataset,
                decided.decision,
                _answer(decided, recorded_guarantee(evidence, name, dataset)),
                list(map(Remark, decided.reasons, decided.reason_tests)),
                list(_remarks(evidence, name, dataset, decided)),
            )


def waivers_of_this_run(evidence: Evidence) -> list[WaiverRecord]:
    ran = {(entry.audit, entry.pair) for entry in evidence.audits}
    return [w for w in evidence.waivers if w.problem or (w.audit, w.pair) in ran]


def order_of(dataset: str, ranking: Ranking) -> str:
    order = ", ".join(f"{place.synthesizer} {place.median:z.2f}" for place in ranking.places)
    return f"On {dataset}, by {ranking.by} at ε={ranking.epsilon:g}: {order}."


def idle_waivers(evidence: Evidence) -> list[str]:
    return [
        f"The waiver of {w.audit} for {w.synthesizer} on {w.dataset} names nothing. {w.problem}"
        for w in evidence.waivers
        if w.problem
    ]


def _answer(decided: TableDecision, guarantee: Guarantee | None) -> str:
    if guarantee is None:
        return "It may not be used." if decided.decision == "refuted" else "It is not cleared."
    terms = f"at ε={guarantee.epsilon:g} and δ={guarantee.delta:g}, protecting {guarantee.unit}"
    uses_by_decision = defaultdict(list)
    for use in decided.uses:
        uses_by_decision[decided.by_use.get(use, decided.decision)].append(use)
    sentences: list[str] = []
    for decision, answer in _ANSWERS.items():
        joiner = " and " if decision in ("supported", "waived") else " or "
        if uses := joiner.join(uses_by_decision[decision]):
            sentences.append(answer.format(uses=uses, terms="" if sentences else f" {terms}"))
    return " ".join([*sentences, caution_for(decided.cleared_uses)]).strip()


def _remarks(
    evidence: Evidence, name: str, dataset: str, decided: TableDecision
) -> Iterator[Remark]:
    yield from (Remark(f"Loosened by the policy: {each}.") for each in decided.loosened)
    for finding in evidence.findings:
        is_own_fail = finding.pair == (name, dataset) and finding.state is State.FAIL
        if is_own_fail and not decides(finding, decided.required):
            text = f"{plainly(finding)}. The policy does not require that audit, {finding.audit}."
            yield Remark(text, finding.test)
    yield from map(Remark, decided.notes)
    guarantee = recorded_guarantee(evidence, name, dataset)
    if guarantee and decided.cleared_uses:
        yield Remark(guarantee.statement)
