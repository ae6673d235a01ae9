"""One synthesizer on one table, and all that stands between its findings and a release."""

from __future__ import annotations

import math
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..model.evidence import Observations
from ..model.finding import Finding, Heading, State, Verdict
from ..model.policy import PRIVACY, Policy, required_audits, uses_of, utility_audits
from ..model.trial import Trial
from . import terms
from .time_needed import time_needed

_NO_POLICY = (
    "No release is planned, so nothing can be supported. Add [tool.synthgate.policy] with your "
    "epsilon to pyproject.toml, and run `synthgate init .` for the audits that it requires."
)
_UNSETTLED = {
    State.ERROR: "ended in an error",
    State.INCONCLUSIVE: "is inconclusive",
    State.NOT_APPLICABLE: "could not be applied",
}
_COLUMNS_NAMED = 4
_MAX_CLIPPED = 0.15  # of the rows: as far as a synthetic column may lie from the real one


class Reason(NamedTuple):
    text: str
    test: str | None = None


def is_about_privacy(entry: Heading) -> bool:
    declared = isinstance(entry, Finding) and entry.topic == "privacy"
    return declared or entry.claim_name in PRIVACY


def _spend(trial: Trial) -> float:
    return math.inf if trial.epsilon_spent == "unknown" else trial.epsilon_spent


class Release:
    def __init__(self, seen: Observations, synthesizer: str, dataset: str) -> None:
        self._seen, self._pair = seen, (synthesizer, dataset)
        # A run that was stopped early may not have described these yet.
        self._table, card = seen.datasets.get(dataset), seen.synthesizers.get(synthesizer)
        has_target = self._table is None or self._table.target is not None
        rows, policy = self._table.rows_per_person if self._table else 1, seen.policy
        self.per_row = policy.per_row(rows) if policy else None
        self.delta = card.delta if card else None
        self.row_delta = policy.row_delta(card.delta, rows) if policy and card else None
        self.uses = uses_of(seen.policy, has_target=has_target)
        self.for_use = utility_audits(seen.policy, has_target=has_target)
        self.required = required_audits(seen.policy, has_target=has_target)
        self.entries = [entry for entry in seen.audits if entry.pair == self._pair]
        self.deciding = [entry for entry in self.entries if self._decides(entry)]
        self._findings = [entry for entry in self.deciding if isinstance(entry, Finding)]

    def failures(self) -> list[Reason]:
        return [
            Reason(f"{finding.audit} fails: {finding.summary}", finding.test)
            for finding in self._findings
            if finding.state is State.FAIL
        ]

    def waivers(self) -> list[Reason]:
        return [
            Reason(f"{finding.audit} fails, and is waived: {finding.waiver}", finding.test)
            for finding in self._findings
            if finding.state is State.WAIVED
        ]

    def gaps(self) -> list[Reason]:
        """What is missing, each with what supplies it."""
        policy = self.per_row
        found = [
            *([] if policy else [Reason(_NO_POLICY)]),
            *self._unsettled(),
            *(self._not_run() if policy else ()),
            *(self._off_policy(policy) if policy else ()),
            *self._privacy_elsewhere(),
            *self._of_the_table(),
            *self._of_the_run(),
        ]
        return list(dict.fromkeys(found))

    def loosened(self) -> list[str]:
        policy = self._seen.policy
        listed = (each for f in self._findings if policy for each in terms.loosened(f, policy))
        return list(dict.fromkeys(listed))

    def notes(self) -> Iterator[str]:
        table = self._table
        if table and table.unconfirmed:
            yield (
                "The card's labels and bounds were written from the private rows, and nobody has "
                "confirmed them as public. Check them, then remove unconfirmed from the card."
            )
        if table and self.delta and self.delta * table.rows >= 1:
            yield (
                f"δ={self.delta:g} is not below one over the {table.rows:,} rows, so the guarantee "
                "would allow publishing some rows whole. Set a lower delta in the policy."
            )
        explaining = (entry for entry in self.entries if not self._decides(entry))
        if failed := dict.fromkeys(e.audit for e in explaining if e.state is State.FAIL):
            yield f"These audits fail, and the policy does not require them: {', '.join(failed)}."
        left_out = (entry for entry in self._seen.deselected if entry.pair == self._pair)
        optional = (entry for entry in left_out if entry.audit not in self.required)
        if own := dict.fromkeys(entry.audit for entry in optional if entry.own):
            yield (
                f"These audits of your own were left out: {', '.join(own)}. Name them in "
                "also_require to make them count."
            )

    def _decides(self, entry: Heading) -> bool:
        """A user's own code counts wherever it stands, also within a built-in audit's test."""
        is_own_code = isinstance(entry, Finding) and (
            entry.claim != entry.audit
            or not entry.revision
            or None in entry.measure_revisions.values()
        )
        return entry.audit in self.required or entry.own or is_own_code or is_about_privacy(entry)

    def _unsettled(self) -> Iterator[Reason]:
        for finding in self._findings:
            is_idle = finding.state is State.NOT_APPLICABLE and finding.audit not in self.required
            if finding.state in _UNSETTLED and not is_idle and not finding.out_of_time:
                how = _UNSETTLED[finding.state]
                yield Reason(f"{finding.audit} {how}: {finding.summary}", finding.test)
            elif finding.waiver and finding.state is State.PASS:
                yield Reason(f"{finding.audit} passes. Remove its waiver.", finding.test)
        if needed := time_needed([f for f in self.entries if isinstance(f, Finding)]):
            yield Reason(needed)

    def _not_run(self) -> Iterator[Reason]:
        """Every case of a required test must run, or the failing one could be left out."""
        left_out = {entry.audit for entry in self._seen.deselected if entry.pair == self._pair}
        unreached = [e.audit for e in self.deciding if e.state is State.NOT_RUN]
        ran = {finding.audit for finding in self._findings}
        missing = [audit for audit in self.required if audit in left_out or audit not in ran]
        if missing := list(dict.fromkeys([*missing, *unreached])):
            synthesizer, dataset = self._pair
            options = [f"--audit-synthesizer={synthesizer}", f"--audit-dataset={dataset}"]
            command = shlex.join(["pytest", "audits/", "-m", "adoption", *options])
            unknown = set(missing) - left_out - set(unreached)
            first = "`synthgate init .` to add their tests, and then " if unknown else ""
            yield Reason(
                f"These audits did not run, or not in every case: {', '.join(missing)}. Run "
                f"{first}`{command}`, with none of them marked to skip."
            )

    def _off_policy(self, policy: Policy) -> Iterator[Reason]:
        by_audit = defaultdict(list)
        for finding in self._findings:
            if finding.audit in self.required:
                by_audit[finding.audit].append(finding)
        for audit, findings in by_audit.items():
            if any(finding.state in _UNSETTLED for finding in findings):
                continue  # that has its own reason
            named = [finding for finding in findings if finding.own or finding.claim == audit]
            departures = [list(terms.departures(finding, policy)) for finding in named]
            if not named:
                yield Reason(f"test_{audit} does not require claims.{audit}.", findings[0].test)
            elif all(departures):
                yield Reason(f"{audit} does not count: {departures[0][0]}.", named[0].test)
        yield from self._spent_on_real_rows(policy)

    def _spent_on_real_rows(self, policy: Policy) -> Iterator[Reason]:
        """The audit of the budget sees small made-up tables, and the release is of the real one.

        A waiver of that audit covers no more than it showed.
        """
        fits = [
            (finding, trial)
            for finding in self._findings
            for trial in finding.trials
            if (trial.epsilon, trial.status, trial.previous) == (policy.epsilon, "ok", False)
        ]
        made_up = [trial for _, trial in fits if trial.table_description]
        shown = max((_spend(t) for t in made_up if "overspent" in t.flags), default=0)
        reports = any(trial.epsilon_spent != "unknown" for trial in made_up)
        for finding, trial in fits:
            is_over = "overspent" in trial.flags and _spend(trial) > shown
            is_unknown = reports and trial.epsilon_spent == "unknown"
            if not trial.table_description and (is_over or is_unknown):
                what = "more than the policy's ε or δ" if is_over else "no spend that can be read"
                text = f"On the real table, in {finding.audit}, it reports {what}."
                yield Reason(f"{text} Make it keep to its budget on all rows.", finding.test)
                return

    def _privacy_elsewhere(self) -> Iterator[Reason]:
        """A leak is a fault of the synthesizer, whichever table showed it."""
        waived_here = {finding.audit for finding in self._findings if finding.state is State.WAIVED}
        for other in self._seen.findings:
            is_elsewhere = other.synthesizer == self._pair[0] and other.pair != self._pair
            is_leak = other.verdict is Verdict.FAIL and is_about_privacy(other)
            if is_elsewhere and is_leak and other.audit not in waived_here:
                yield Reason(f"It fails {other.audit} on {other.dataset}. Fix that.", other.test)

    def _of_the_table(self) -> Iterator[Reason]:
        if self._table is None:
            yield Reason("The table was never read. Run the audits again.")
            return
        columns = self._table.columns
        undeclared = {name: column.undeclared for name, column in columns.items()}
        if inferred := [f"{name} ({', '.join(keys)})" for name, keys in undeclared.items() if keys]:
            more = len(inferred) - _COLUMNS_NAMED
            named = ", ".join(inferred[:_COLUMNS_NAMED]) + f" and {more} more" * (more > 0)
            yield Reason(
                f"The domain of {len(inferred)} of {len(columns)} columns is read from the private "
                f"rows, outside ε: {named}. Declare those keys in the dataset's card; "
                "`synthgate advise --write-card` drafts them."
            )
        for name, column in columns.items() if "statistics" in self.uses else ():
            if column.clipped > _MAX_CLIPPED:
                yield Reason(
                    f"{column.clipped:.0%} of the values of {name} lie outside its bounds, so the "
                    "audits saw another column. Widen the bounds, or list a gap code in missing."
                )
        if self._table.unit_problem:
            yield Reason(self._table.unit_problem)

    def _of_the_run(self) -> Iterator[Reason]:
        for test in self._seen.failed_tests:
            yield Reason(f"The test {test} failed. See pytest's output.")
        if self._seen.run.interrupted:
            yield Reason("The run did not finish. Run it again: finished trials are reused.")
