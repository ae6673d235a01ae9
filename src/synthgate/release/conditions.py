"""Whether the evidence in a folder supports releasing this pair, as things stand today."""

from __future__ import annotations

import tempfile
from contextlib import closing
from pathlib import Path

from ..claims.catalogue import procedure
from ..engine.runner import Progress, Runner
from ..evidence.baseline import changes
from ..model.evidence import Evidence, TableDecision
from ..model.finding import Verdict
from ..run.checking import check_folder, is_from_this_version
from ..run.selection import Pair
from ..run.session import Session
from ..stats.judging import run_claim

_ONLY_WORDS = {"description", "credit", "notes", "unconfirmed"}  # of a dataset's record


class Refusal(Exception):
    """Nothing is released. The message says why, and what to do."""


def supporting(folder: Path, pair: Pair) -> tuple[Evidence, TableDecision]:
    checked = check_folder(folder)
    if checked.problems or not (evidence := checked.evidence):
        raise Refusal(f"{folder} does not verify: {checked.problems[0]}")
    overall = evidence.decisions.get(pair.synthesizer)
    if not (overall and (decided := overall.datasets.get(pair.dataset))):
        raise Refusal(
            f"{folder} has no decision for {pair.synthesizer} on {pair.dataset}. Run "
            "`pytest audits/ -m adoption` on them."
        )
    if decided.decision != "supported":
        raise Refusal(f"Its decision is {decided.decision}. {' '.join(decided.reasons)}")
    if not is_from_this_version(evidence):
        raise Refusal(
            f"synthgate {evidence.run.synthgate} made that decision. Run the audits again."
        )
    return evidence, decided


def require_unchanged(session: Session, evidence: Evidence, pair: Pair) -> None:
    session.prepare(pair)
    audited, today = evidence.synthesizers[pair.synthesizer], session.synthesizers[pair.synthesizer]
    moved = list(changes(audited, today))
    moved += ["the adapter"] * (audited.adapter != today.adapter)
    moved += ["the policy"] * (evidence.policy != session.policy)
    then, now = (
        own[pair.dataset].model_dump(exclude=_ONLY_WORDS)
        for own in (evidence.datasets, session.datasets)
    )
    moved += [f"the table's {key}" for key in then if then[key] != now[key]]
    if moved:
        raise Refusal(f"This has changed since the audits: {'; '.join(moved)}. Run them again.")


def require_public_domain(session: Session, pair: Pair) -> None:
    if session.datasets[pair.dataset].unconfirmed:
        raise Refusal(
            f"The labels and bounds in the card of {pair.dataset} came from the private rows, and "
            "a release gives them away. Check that they are public, then remove unconfirmed."
        )


def require_fresh_traces(
    session: Session, evidence: Evidence, pair: Pair, progress: Progress
) -> None:
    """No hash covers a settings file or a variable that an adapter reads. A new trace sees them."""
    for finding in evidence.findings:
        is_trace = finding.pair == pair and any(trial.trace for trial in finding.trials)
        claim = procedure(finding.claim, finding.revision)
        if not (is_trace and claim and finding.verdict is Verdict.PASS):
            continue
        with (
            tempfile.TemporaryDirectory() as empty_store,
            closing(Runner(Path(empty_store), session.site, progress)) as runner,
        ):
            bench = session.bench(pair, finding.profile, runner=runner)
            today = run_claim(claim, bench, finding.arguments)
        if today.verdict is not Verdict.PASS:
            raise Refusal(
                f"{finding.audit} no longer passes, so something that the adapter reads has "
                f"changed. Put such settings in its card's [params]. {today.summary}"
            )
