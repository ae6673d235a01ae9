"""How each pair's findings moved across a series of runs."""

from __future__ import annotations

from dataclasses import dataclass

from ..cards.models import package_of
from ..model.evidence import Evidence
from ..model.finding import Finding, State
from .wording import drawn_as


@dataclass(frozen=True)
class Step:
    """One pair in one run."""

    label: str
    version: str
    data_hash: str
    states: dict[str, State]  # by audit and parameters
    recovery: Finding | None
    bracket: list[int | None] | None


@dataclass(frozen=True)
class Timeline:
    title: str
    steps: list[Step]

    @property
    def audits(self) -> list[str]:
        return list(dict.fromkeys(audit for step in self.steps for audit in step.states))

    @property
    def data_changed(self) -> bool:
        return len({step.data_hash for step in self.steps}) > 1


def timelines(runs: list[Evidence]) -> list[Timeline]:
    """Returns a timeline for each pair that is in at least two of the runs, oldest run first."""
    distinct = {run.integrity.content: run for run in runs}.values()
    steps: dict[tuple[str, str], list[Step]] = {}
    for run in sorted(distinct, key=lambda run: run.run.started):
        for pair in dict.fromkeys(finding.pair for finding in run.findings):
            if pair not in steps:
                # A card that is an upgrade of another carries on that one's line.
                predecessor = run.synthesizers[pair[0]].upgrade_of or "", pair[1]
                steps[pair] = steps.pop(predecessor, [])
            steps[pair].append(_step(run, *pair, len(steps[pair]) + 1))
    return [Timeline(" on ".join(pair), line) for pair, line in steps.items() if len(line) > 1]


def _step(run: Evidence, synthesizer: str, dataset: str, number: int) -> Step:
    card = run.synthesizers[synthesizer]
    findings = [finding for finding in run.findings if finding.pair == (synthesizer, dataset)]
    names = map(package_of, card.requires)
    versions = [f"{name} {card.packages[name]}" for name in names if name in card.packages]
    boundaries = drawn_as("boundary", findings)
    return Step(
        label=f"{number}. {run.run.started[:10]}",
        version=", ".join([*versions, f"adapter {card.source_hash[:7]}"]),
        data_hash=run.datasets[dataset].hash,
        states={" ".join([f.audit, *f.parameters.values()]): f.state for f in findings},
        recovery=next(iter(drawn_as("recovery", findings)), None),
        bracket=boundaries[-1].measures["bracket"] if boundaries else None,
    )
