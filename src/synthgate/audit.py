"""Audits from Python, without pytest."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .cards.functions import synthesizer_from
from .cards.models import DatasetCard
from .cards.parsing import parse
from .cards.workspace import Workspace
from .errors import InputError, suggest
from .model.claim import Claim
from .model.finding import Finding
from .model.plan import PROFILES
from .run.earlier import discard_if_covered, set_aside
from .run.headings import AuditSource, heading_of
from .run.options import Options
from .run.progress import ProgressDisplay
from .run.publishing import publish, rendered
from .run.record import RunRecord
from .run.selection import Pair
from .run.session import Session
from .stats.judging import name_of
from .tables.dataset import load_dataset

if TYPE_CHECKING:
    import pandas as pd

_FRAME = "dataframe"


class Audit:
    """One synthesizer on one table.

    The synthesizer is a card's name, or an adapter function. The table is a dataset card's name,
    or a DataFrame: then further keywords are a dataset card's keys, such as `target`.
    Raises InputError for bad input, before any fit. Use it in a `with` block to stop its workers.
    """

    def __init__(
        self,
        synthesizer: str | Callable[..., object],
        dataset: str | pd.DataFrame,
        /,
        *,
        workspace: str | PathLike[str] = ".",
        profile: str | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        **card: Any,
    ) -> None:
        self._workspace = Workspace.open(Path(workspace).absolute())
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
        self._pair = Pair(self._add_synthesizer(synthesizer), self._add_dataset(dataset, card))
        self._record = RunRecord(self._workspace, self._session.policy, "synthgate.Audit")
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
        if self._closed:
            raise InputError("This Audit is closed. Call judge inside its `with` block.")
        # A claim about the user's own function goes by that function's name.
        subject = next(filter(callable, arguments.values()), claim)
        name, number = name_of(subject), len(self._record.findings) + 1
        self._progress.begin(claim.__name__)
        try:
            finding = self._session.judge(self._pair, self._profile, claim, arguments, audit=name)
        finally:
            self._progress.end()
        caller = Path(traceback.extract_stack(limit=2)[0].filename)
        source = AuditSource(name, f"{name}[{self._pair}-{number}]", caller, subject)
        waiver = self._workspace.waiver_for(name, *self._pair, finding.arguments)
        synthesizer = self._session.inputs.synthesizer(self._pair.synthesizer)
        heading = heading_of(source, synthesizer, self._pair.dataset, self._profile, waiver)
        self._record.add(self._session.update([finding.under(heading)]))
        return finding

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

    def _add_synthesizer(self, synthesizer: object) -> str:
        if isinstance(synthesizer, str):
            return synthesizer
        if not callable(synthesizer):
            raise InputError("The synthesizer must be a card's name or an adapter function.")
        wrapped = synthesizer_from(synthesizer)
        self._session.inputs.add_synthesizer(wrapped)
        return wrapped.name

    def _add_dataset(self, dataset: object, card: dict[str, Any]) -> str:
        if isinstance(dataset, str):
            if card:
                key = next(iter(card))
                raise InputError(f"{key} is for a DataFrame. Put it in {dataset}'s card.")
            return dataset
        if not hasattr(dataset, "iloc") or getattr(dataset, "ndim", 0) != 2:
            raise InputError("The table must be a pandas DataFrame or a dataset card's name.")
        keys = parse(DatasetCard, card | {"path": _FRAME}, Path("Audit()"))
        self._session.inputs.add_dataset(load_dataset(_FRAME, keys, frame=dataset))
        return _FRAME
