"""Audits from Python, without pytest."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .cards.functions import synthesizer_from
from .cards.models import PolicyCard
from .cards.parsing import parse
from .cards.workspace import Workspace
from .claims.catalogue import builtin_claims
from .errors import InputError, suggest
from .model.claim import Claim
from .model.evidence import Decision, Evidence, LeftOut
from .model.finding import Finding, Heading
from .model.plan import PROFILES
from .model.policy import Use
from .printing import Shown
from .release.conditions import supporting
from .release.releasing import Order, Released, release
from .report import answer_lines
from .session.earlier import discard_if_covered, set_aside
from .session.inputs import dataset_from
from .session.options import Options
from .session.plan import AuditSource, heading_of, plan_for
from .session.progress import ProgressDisplay
from .session.publishing import publish, rendered
from .session.record import RunRecord
from .session.schedule import Schedule
from .session.selection import Pair
from .session.session import Session
from .stats.judging import name_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Decided(Shown):
    evidence: Evidence

    @property
    def decision(self) -> Decision:
        (overall,) = self.evidence.decisions.values()
        return overall.decision

    @property
    def by_use(self) -> dict[Use, Decision]:
        (overall,) = self.evidence.decisions.values()
        (on_the_table,) = overall.datasets.values()
        return on_the_table.by_use

    def _lines(self) -> list[str]:
        return [text for line in answer_lines(self.evidence) for text in line.indented]


class Audit:
    """One synthesizer on one table.

    The synthesizer is a card's name, or an adapter function. The table is a dataset card's name,
    or a DataFrame: then further keywords are a dataset card's keys, such as `target`.
    `policy` has the keys of [tool.synthgate.policy], and takes the place of the workspace's.
    Raises InputError for bad input, before any fit. Use it in a `with` block to stop its workers.
    """

    def __init__(
        self,
        synthesizer: str | Callable[..., object],
        dataset: str | pd.DataFrame,
        /,
        *,
        workspace: str | PathLike[str] = ".",
        policy: Mapping[str, Any] | None = None,
        profile: str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        **card: Any,
    ) -> None:
        self._workspace = Workspace.open(Path(workspace).absolute())
        if policy is not None:
            stated = {"policy": parse(PolicyCard, policy, Path("Audit(policy=...)"))}
            settings = self._workspace.settings.model_copy(update=stated)
            self._workspace = replace(self._workspace, settings=settings)
        self._profile = profile or self._workspace.settings.profile
        if self._profile not in PROFILES:
            raise InputError(f"There is no profile {profile!r}. {suggest(str(profile), PROFILES)}")
        if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
            raise InputError(f"jobs is {jobs!r}; set it to a whole number above zero.")
        if scheduler is not None and not isinstance(scheduler, str):
            raise InputError("scheduler must be an address, such as client.scheduler.address.")
        self._closed = False
        self._progress = ProgressDisplay(sys.stderr)
        self._session = Session(self._workspace, Options(jobs, scheduler=scheduler), self._progress)
        name = self._add_synthesizer(synthesizer)
        with self._progress.during("reading the table"):
            table = dataset_from(self._workspace, dataset, card, self._progress.say)
        self._session.inputs.add_dataset(table)
        self._pair = Pair(name, table.name)
        self._decided_by: set[str] = set()  # the audits that `decide` has dealt with
        plan = plan_for(self._session, [self._pair])
        self._record = RunRecord(self._workspace, self._session.policy, plan, "synthgate.Audit")
        try:
            self._session.prepare(self._pair)
        except BaseException:
            self.close()
            raise
        for note in self._session.inputs.notes(self._pair.dataset):
            self._progress.say(f"Note: {note}")

    def judge(self, claim: Claim, /, **arguments: Any) -> Finding:
        """Tests one of `synthgate.claims`, and returns its finding whatever the verdict."""
        if not callable(claim):
            raise InputError("judge takes a claim itself, such as synthgate.claims.contract.")
        self._require_open()
        # A claim about the user's own function goes by that function's name.
        subject = next(filter(callable, arguments.values()), claim)
        name, number = name_of(subject), len(self._record.findings) + 1
        with self._progress.during(claim.__name__):
            finding = self._session.judge(self._pair, self._profile, claim, arguments, audit=name)
        caller = Path(traceback.extract_stack(limit=2)[0].filename)
        source = AuditSource(name, f"{name}[{self._pair}-{number}]", caller, subject)
        waiver = self._workspace.waiver_for(name, *self._pair, finding.arguments)
        synthesizer = self._session.inputs.synthesizer(self._pair.synthesizer)
        heading = heading_of(source, synthesizer, self._pair.dataset, self._profile, waiver)
        self._record.add(self._session.update([finding.under(heading)]))
        return finding

    def decide(self) -> Decided:
        """Runs the audits that the policy requires, as `pytest audits/ -m adoption` does."""
        record, pair = self._record, self._pair._asdict()
        # The decision will name a user's audit that `judge` has not run.
        waiting = [
            Heading(audit=audit, profile=self._profile, **pair)
            for audit in record.plan.of(self._pair).required
            if audit in builtin_claims() and audit not in self._decided_by
        ]
        record.command = "synthgate.Audit.decide"
        record.plan = record.plan.changed(decides=True).with_audits(waiting)
        schedule = Schedule(self._session, record.plan)
        schedule.note(record.findings)
        try:
            if waiting:
                self._require_open()
                schedule.begin(self._pair, waiting[1:])
            for heading in waiting:
                audit = heading.audit
                if reason := schedule.reason_to_skip(heading):
                    record.collected.deselected.append(LeftOut(audit=audit, reason=reason, **pair))
                else:
                    self.judge(builtin_claims()[audit])
                    schedule.note(record.findings[-1:])
                self._decided_by.add(audit)
        finally:
            schedule.stop_prefetching()
        return Decided(record.evidence(finished=True))

    def release(
        self,
        out: str | PathLike[str],
        *,
        rows: int | None = None,
        again: bool = False,
        report: str | PathLike[str] | None = None,
        signing_key: str | PathLike[str] | None = None,
    ) -> Released:
        """Decides, writes the report, and then does what `synthgate release` does.

        Raises Refusal if nothing may be released.
        """
        self._require_open()
        if rows is not None and (not isinstance(rows, int) or rows < 1):
            raise InputError(f"rows is {rows!r}; set it to a whole number above zero.")
        self.decide()
        key = Path(signing_key) if signing_key else None
        order = Order(self.report(report).parent, self._pair, Path(out), rows, again, key)
        with self._progress.during("releasing"):
            return release(self._session, supporting(order.report, self._pair), order)

    def report(self, folder: str | PathLike[str] | None = None) -> Path:
        """Writes the evidence and the report of every finding so far. Returns the page's path.

        The folder is by default the workspace's `reports/`.
        """
        if not self._record.findings:
            raise InputError("There is nothing to report yet. Call judge first.")
        chosen = self._workspace.root / "reports" if folder is None else Path(folder)
        evidence = self._record.evidence(finished=True)
        try:
            earlier = set_aside(chosen)
            publish(chosen, evidence, rendered(chosen, evidence))
            if earlier and not discard_if_covered(earlier, evidence):
                self._progress.say(f"The fuller report that was there is now in {earlier}.")
        except OSError as error:
            raise InputError(
                f"{chosen} cannot be written: {error.strerror}. Choose another folder."
            ) from None
        return chosen / "report.html"

    def close(self) -> None:
        self._closed = True
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_open(self) -> None:
        if self._closed:
            raise InputError("This Audit is closed. Use it inside its `with` block.")

    def _add_synthesizer(self, synthesizer: object) -> str:
        if isinstance(synthesizer, str):
            return synthesizer
        if not callable(synthesizer):
            raise InputError("The synthesizer must be a card's name or an adapter function.")
        wrapped = synthesizer_from(synthesizer, self._workspace.root)
        self._session.inputs.add_synthesizer(wrapped)
        return wrapped.name
