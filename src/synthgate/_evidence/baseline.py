"""A baseline: an evidence file that stands in for the version that a gate compares with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from .._errors import InputError
from .._measures.classifiers import XGBOOST
from .._measures.libraries import versions_of
from .._model.evidence import DatasetRecord, FindingRecord, SynthesizerRecord
from .._model.subject import PastVerdict, Predecessor
from .._model.trial import Trial
from .._runner.live import PredecessorTrials
from ..claims._catalogue import declarations
from .files import read_evidence

_RECORD = "Record a new one with --audit-accept-baseline."


class Baseline:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"The baseline {path} does not exist. {_RECORD}")
        self._path, self._evidence = path, read_evidence(path)
        if self._evidence.run.interrupted:
            raise InputError(f"The baseline {path} is from a run that did not finish. {_RECORD}")

    def predecessor_of(
        self, pair: tuple[str, str], new: SynthesizerRecord, dataset: DatasetRecord, profile: str
    ) -> PredecessorTrials:
        """`pair` names the candidate and its dataset."""
        (name, dataset_name), evidence = pair, self._evidence
        if name not in evidence.synthesizers:
            name = new.upgrade_of or name
        findings = [f for f in evidence.findings if f.pair == (name, dataset_name)]
        if not findings:
            raise InputError(f"{self._path} has no finding for {name} on {dataset_name}. {_RECORD}")
        old, old_dataset = evidence.synthesizers[name], evidence.datasets[dataset_name]
        profiles = [finding.profile for finding in findings]
        settings: dict[str, tuple[object, object]] = {
            "the table's hash": (old_dataset.hash, dataset.hash),
            "the number of training rows": (old_dataset.training_rows, dataset.training_rows),
            "the number of held-out rows": (old_dataset.holdout_rows, dataset.holdout_rows),
            "δ": (old.delta, new.delta),
            "the profile": (profile if profile in profiles else profiles[0], profile),
        }
        # The only recorded scores that are read again, so no other measure can outdate them.
        for key, now in versions_of(XGBOOST).items():
            settings[f"the scoring's {key}"] = evidence.run.evaluator.get(key), now
        if differences := _moved(settings):
            raise InputError(
                f"{self._path} is no baseline for {pair[0]} on {dataset_name}, since it is from "
                f"other data or settings: {'; '.join(differences)}. Undo that. Or else: {_RECORD}"
            )
        trials = _curve_trials(findings, dataset.training_rows)
        predecessor = Predecessor(
            f"the baseline of {evidence.run.started[:10]}",
            changes(old, new),
            recorded=_replicates(trials),
            verdicts=tuple(
                PastVerdict(f.claim, f.arguments, f.verdict.value, f.revision)
                for f in findings
                if f.revision and f.claim in declarations() and declarations()[f.claim].repeatable
            ),
        )
        return PredecessorTrials(predecessor, recorded={t.identity: t for t in trials})


def changes(old: SynthesizerRecord, new: SynthesizerRecord) -> tuple[str, ...]:
    both: dict[str, tuple[object, object]] = {
        "the adapter's source": (old.source_hash, new.source_hash),
        "python": (old.python, new.python),
        "device": (old.device, new.device),
        "delta": (old.delta, new.delta),
    }
    for before, after in [(old.params, new.params), (old.packages, new.packages)]:
        for key in sorted(before | after):
            both[key] = before.get(key, "absent"), after.get(key, "absent")
    return tuple(_moved(both))


def _moved(values: Mapping[str, tuple[object, object]]) -> list[str]:
    def shown(value: object) -> str:
        return value[:12] if isinstance(value, str) and len(value) == 64 else str(value)

    return [f"{name} {shown(a)} → {shown(b)}" for name, (a, b) in values.items() if a != b]


def _curve_trials(findings: list[FindingRecord], rows: int) -> list[Trial]:
    """A fit that only another measure scored is of no use to the curve."""
    return [
        trial.changed(previous=True)
        for finding in findings
        for trial in finding.trials
        if (trial.role, trial.rows) == ("private", rows)
        and trial.is_plain
        and not trial.transient
        and (trial.status != "ok" or trial.auc is not None)
    ]


def _replicates(trials: list[Trial]) -> tuple[tuple[float, int], ...]:
    """For each ε, how many are there from the first on."""
    present = defaultdict(set)
    for trial in trials:
        present[trial.epsilon or 0].add(trial.replicate)
    return tuple(
        (e, next(i for i in count() if i not in own)) for e, own in sorted(present.items())
    )
