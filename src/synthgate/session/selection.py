"""Which audits run on which pairs of synthesizer and dataset, and the names that match none."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, product
from typing import NamedTuple

from ..cards.models import Selected, Waiver
from ..cards.workspace import Workspace
from ..claims.catalogue import gate_name, is_users
from ..errors import InputError, suggest
from ..model.run_plan import Plan

GATE = gate_name()
_TEST_NAME = re.compile(rb"^\s*def test_(\w+)", re.MULTILINE)
# By audit, synthesizer and dataset: the parameters of each of the test's cases.
Cases = Mapping[tuple[str, str, str], Sequence[Mapping[str, object]]]


class Pair(NamedTuple):
    synthesizer: str
    dataset: str

    def __str__(self) -> str:
        return f"{self.synthesizer}-{self.dataset}"


class Selection:
    """With names, every audit runs on every named pair. Without, the workspace's default does."""

    def __init__(
        self,
        workspace: Workspace,
        synthesizers: Sequence[str],
        datasets: Sequence[str],
        profile: str | None = None,
        *,
        has_baseline: bool = False,
        asks_for_gpu: bool = False,
    ) -> None:
        self._has_baseline, self._asks_for_gpu = has_baseline, asks_for_gpu
        self._workspace = workspace
        self._profile = profile
        self._entries = workspace.settings.select
        if synthesizers or datasets:
            synthesizers = synthesizers or [entry.synthesizer for entry in self._entries]
            datasets = datasets or [entry.dataset for entry in self._entries]
            self._entries = [
                Selected.model_construct(synthesizer=synthesizer, dataset=dataset)
                for synthesizer, dataset in product(synthesizers, datasets)
            ]
        self.pairs = list(dict.fromkeys(Pair(e.synthesizer, e.dataset) for e in self._entries))

    def pairs_for(self, audit: str, plan: Plan | None = None) -> dict[Pair, str]:
        """Returns the audit's pairs, each with the name of its profile.

        A plan that decides runs what is required even where the workspace lists other audits.
        """
        deciding = plan.pairs if plan and plan.decides else []
        needing = [planned.pair for planned in deciding if audit in planned.required]
        return {
            Pair(entry.synthesizer, entry.dataset): (
                self._profile or entry.profile or self._workspace.settings.profile
            )
            for entry in self._entries
            if entry.audits is None
            or audit in entry.audits
            or (self._asks_for_gpu and audit in entry.gpu_audits)
            or (entry.synthesizer, entry.dataset) in needing
            or (audit == GATE and self._is_gated(entry.synthesizer))
        }

    def _is_gated(self, synthesizer: str) -> bool:
        # Asking for a gate selects it, or it would pass by never running.
        return self._has_baseline or bool(self._workspace.synthesizer(synthesizer).card.upgrade_of)

    def definitions(self) -> Counter[str]:
        """Counts the tests under audits/ that have each audit's name."""
        files = (self._workspace.root / "audits").rglob("*.py")
        return Counter(name.decode() for f in files for name in _TEST_NAME.findall(f.read_bytes()))

    def known_audits(self) -> set[str]:
        return set(self.definitions())

    def check(self, collected: Iterable[str]) -> None:
        """Raises InputError for a misspelt audit, which would never run and never be missed."""
        if not self.pairs:
            raise InputError(
                "Nothing is selected. Give --audit-synthesizer and --audit-dataset, or add "
                "[[tool.synthgate.select]] to pyproject.toml."
            )
        known = self.known_audits().union(collected)
        listed = ([*(entry.audits or ()), *entry.gpu_audits] for entry in self._entries)
        for audit in chain.from_iterable(listed):
            if audit not in known:
                raise InputError(
                    f"pyproject.toml selects the audit {audit!r}, and audits/ has no "
                    f"test_{audit}. {suggest(audit, known)}"
                )
        policy = self._workspace.settings.policy
        also_required = policy.also_require if policy else []
        for audit in also_required:
            if audit not in known and is_users(audit):
                raise InputError(
                    f"pyproject.toml: policy.also_require names {audit!r}, and audits/ has no "
                    f"test_{audit}. {suggest(audit, known)}"
                )


def waiver_problems(workspace: Workspace, audits: Collection[str], cases: Cases) -> dict[int, str]:
    """Says what is wrong with each waiver that names nothing, by its place in the settings."""
    problems = (
        _waiver_problem(each, workspace, audits, cases) for each in workspace.settings.waivers
    )
    return {place: problem for place, problem in enumerate(problems) if problem}


def _waiver_problem(
    waiver: Waiver, workspace: Workspace, audits: Collection[str], cases: Cases
) -> str:
    for kind, name, known in [
        ("audit", waiver.audit, audits),
        ("synthesizer", waiver.synthesizer, workspace.synthesizer_names()),
        ("dataset", waiver.dataset, workspace.dataset_names()),
    ]:
        if name not in known:
            return f"There is no {kind} {name!r}. {suggest(name, known)}"
    parameters = cases.get((waiver.audit, waiver.synthesizer, waiver.dataset))
    if parameters and not any(map(waiver.covers, parameters)):
        return f"No case of test_{waiver.audit} has its arguments. Correct them, or remove them."
    return ""
