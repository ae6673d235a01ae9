"""A baseline: an evidence file that stands in for the version that a gate compares with."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from pathlib import Path

from ..cards.owner import KEY_VARIABLE
from ..claims.catalogue import declarations
from ..engine.disclosing import for_reviewers
from ..engine.live import LiveBench, PredecessorTrials
from ..errors import InputError
from ..files import require_replaceable
from ..gate.beyond_curve import FEW_ROWS, OF_COLUMNS, OF_PAIRS, PREDICTION, few_rows
from ..measures.classifiers import XGBOOST
from ..measures.columns import COLUMNS
from ..measures.libraries import versions_of
from ..measures.pairs import PAIRS
from ..model.evidence import DatasetRecord, SynthesizerRecord
from ..model.finding import Finding, State, Verdict
from ..model.policy import Policy
from ..model.subject import PastVerdict, Predecessor, Subject
from ..model.trial import Trial
from ..tables.splits import Splits
from .files import evidence_file, is_evidence, read_evidence

_RECORD = "Record a new one with --audit-accept-baseline."
_DECLARATIONS = ("dp_variant", "adjacency", "unprotected", "noise", "min_rows", "caveats")


class Baseline:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"The baseline {path} does not exist. {_RECORD}")
        self._path, self._evidence = path, read_evidence(path)
        if self._evidence.run.interrupted:
            raise InputError(f"The baseline {path} is from a run that did not finish. {_RECORD}")

    def predecessor_of(self, bench: LiveBench, new: SynthesizerRecord) -> PredecessorTrials:
        """Returns what it recorded of this pair, or raises InputError if that is not comparable."""
        subject, splits = bench.subject, bench.splits
        name, dataset, evidence = subject.synthesizer, subject.dataset, self._evidence
        if name not in evidence.synthesizers:
            name = new.upgrade_of or name
        findings = [finding for finding in evidence.findings if finding.pair == (name, dataset)]
        if not findings:
            raise InputError(f"{self._path} has no finding for {name} on {dataset}. {_RECORD}")
        old, table = evidence.synthesizers[name], evidence.datasets[dataset]
        differences = [
            *_other_rows(table, splits),
            *self._other_settings(findings, bench.policy, bench.profile.name),
            *_moved({"δ": (old.delta, new.delta)}),
        ]
        if differences:
            raise InputError(
                f"{self._path} is no baseline for {subject}, since it is from "
                f"other data or settings: {'; '.join(differences)}. Undo that. Or else: {_RECORD}"
            )
        trials = _plain_trials(findings)
        if not table.key_id:
            trials = _as_keyed(trials, table, splits)
        epsilon = subject.planned.epsilon
        if evidence.policy.is_stated:  # an older version gave the fit all of the policy's ε
            epsilon = evidence.decisions[name].datasets[dataset].row_epsilon or epsilon
        on_all_rows = [t for t in trials if t.rows == subject.full_rows and _has_prediction(t)]
        predecessor = Predecessor(
            f"the baseline of {evidence.run.started[:10]}",
            changes(old, new),
            recorded=_replicates(on_all_rows),
            verdicts=_verdicts(findings),
            recorded_beyond=_beyond_the_curve(trials, subject, epsilon),
            epsilon=epsilon,
            is_same_library=_is_same_library(old, new),
        )
        return PredecessorTrials(predecessor, recorded={t.identity: t for t in trials})

    def _other_settings(self, findings: list[Finding], policy: Policy, profile: str) -> list[str]:
        profiles = [finding.profile for finding in findings]
        settings: dict[str, tuple[object, object]] = {
            "the profile": (profile if profile in profiles else profiles[0], profile)
        }
        if self._evidence.policy.is_stated:  # at another ε, little would be left to compare
            settings["the policy's ε"] = self._evidence.policy.epsilon, policy.epsilon
        # The curve cannot do without these. Other outdated scores are only left uncompared.
        for key, now in versions_of(XGBOOST).items():
            settings[f"the scoring's {key}"] = self._evidence.run.evaluator.get(key), now
        return _moved(settings)

    def user_verdicts(self, pair: tuple[str, str], upgrade_of: str | None) -> dict[str, str]:
        """Returns the verdicts of the user's audits that a gate cannot repeat by itself."""
        name = pair[0] if pair[0] in self._evidence.synthesizers else upgrade_of
        return worst_by_audit(
            (finding.audit, finding.verdict)
            for finding in self._evidence.findings
            if finding.pair == (name, pair[1]) and finding.own and not _is_repeatable(finding)
        )


def require_replaceable_baseline(path: Path) -> None:
    fix = "Give --audit-baseline another name, such as baseline.json."
    require_replaceable(evidence_file(path), is_evidence, fix)


def _other_rows(table: DatasetRecord, splits: Splits) -> list[str]:
    """Names how the recorded table differs. It quotes no hash or count: old ones are exact."""
    if table.key_id and table.key_id != splits.key_id:
        return [f"the workspace's key (set {KEY_VARIABLE} to the one that recorded it)"]
    # A baseline with no key has the hash and the splits that a public table gets.
    alike = splits if table.key_id else splits.as_public()
    same = {
        "the table's rows or domain": table.hash == alike.fingerprint(alike.dataset.table.digest),
        "the number of training rows": table.training_rows == alike.training_rows,
        "the rows kept for a person": table.rows_per_person
        == alike.dataset.card.max_rows_per_person,
        # Tables of people had a held-out count of their own.
        "the number of held-out rows": table.holdout_rows == alike.holdout_rows
        or table.rows_per_person > 1,
    }
    return [what for what, is_same in same.items() if not is_same]


def _as_keyed(trials: list[Trial], table: DatasetRecord, splits: Splits) -> list[Trial]:
    """Readies trials that were recorded with no key to stand in a private table's evidence."""
    if splits.key is None:
        return trials
    return [
        for_reviewers(trial, (XGBOOST, COLUMNS, PAIRS), splits).changed(
            rows=splits.training_rows if trial.rows == table.training_rows else trial.rows,
            key=None,
            info={},
            steps=None,
        )
        for trial in (_with_only_compared_scores(trial) for trial in trials)
        if trial.rows == table.training_rows or trial.rows < splits.training_rows
    ]


def _with_only_compared_scores(trial: Trial) -> Trial:
    names = (COLUMNS.name, PAIRS.name)
    return trial.changed(scores={n: s for n, s in trial.scores.items() if n in names})


def worst_by_audit(verdicts: Iterable[tuple[str, Verdict]]) -> dict[str, str]:
    return {audit: v.value for audit, v in sorted(verdicts, key=lambda each: -State(each[1]).rank)}


def _is_same_library(old: SynthesizerRecord, new: SynthesizerRecord) -> bool:
    is_built_in = old.adapter == new.adapter and new.adapter.startswith("_synthgate_adapters.")
    return is_built_in and old.requires == new.requires and old.params.items() <= new.params.items()


def _verdicts(findings: list[Finding]) -> tuple[PastVerdict, ...]:
    """Those of its audits, and those that the gate recorded where their tests did not run."""
    own = [
        PastVerdict(f.claim_name, f.arguments, f.verdict.value)
        for f in findings
        if _is_repeatable(f)
    ]
    recorded = (
        PastVerdict(past["claim"], past["arguments"], past["verdict"])
        for finding in findings
        for past in finding.measures.get("recorded_verdicts", ())
    )

    def is_new(past: PastVerdict) -> bool:
        return not any(
            p.claim == past.claim and p.arguments | past.arguments == p.arguments for p in own
        )

    return (*own, *filter(is_new, recorded))


def _is_repeatable(finding: Finding) -> bool:
    declared = declarations().get(finding.claim or "")
    return bool(finding.revision and declared and declared.repeatable)


def _beyond_the_curve(trials: list[Trial], subject: Subject, epsilon: float) -> dict[str, int]:
    """Counts the replicates that each comparison at the policy's ε can use."""

    def count(rows: int | None, is_scored: Callable[[Trial], bool]) -> int:
        usable = [t for t in trials if t.rows == rows and (t.status != "ok" or is_scored(t))]
        return dict(_replicates(usable)).get(epsilon, 0)

    return {
        PREDICTION: count(subject.full_rows, _has_prediction),
        FEW_ROWS: count(few_rows(subject), _has_prediction),
        OF_COLUMNS: count(subject.full_rows, lambda trial: COLUMNS.name in trial.scores),
        OF_PAIRS: count(subject.full_rows, lambda trial: PAIRS.name in trial.scores),
    }


def changes(old: SynthesizerRecord, new: SynthesizerRecord) -> tuple[str, ...]:
    both: dict[str, tuple[object, object]] = {
        "the adapter's source": (old.source_hash, new.source_hash),
        "python": (old.python, new.python),
        "device": (old.device, new.device),
        "delta": (old.delta, new.delta),
    }
    declared = old.to_json(), new.to_json()
    both |= {
        f"the card's {k}": (declared[0][k], declared[1][k])
        for k in _DECLARATIONS
        if k in declared[0]
    }
    for before, after in [(old.params, new.params), (old.packages, new.packages)]:
        for key in sorted(before | after):
            both[key] = before.get(key, "absent"), after.get(key, "absent")
    return tuple(_moved(both))


def _moved(values: Mapping[str, tuple[object, object]]) -> list[str]:
    def shown(value: object) -> str:
        return value[:12] if isinstance(value, str) and len(value) == 64 else str(value)

    return [f"{name} {shown(a)} → {shown(b)}" for name, (a, b) in values.items() if a != b]


def _plain_trials(findings: list[Finding]) -> list[Trial]:
    """Each fit once, with every score that any finding has for it and that is still current."""
    merged: dict[object, Trial] = {}
    for finding in findings:
        outdated = {
            m.name for m in (COLUMNS, PAIRS) if finding.measure_revisions.get(m.name) != m.revision
        }
        for trial in finding.trials:
            if trial.role == "private" and trial.is_plain and not trial.transient:
                known = merged.get(trial.identity, trial.changed(scores={}))
                scores = known.scores | {n: s for n, s in trial.scores.items() if n not in outdated}
                merged[trial.identity] = (trial if _has_prediction(trial) else known).changed(
                    scores=scores
                )
    return [trial.changed(previous=True) for trial in merged.values()]


def _has_prediction(trial: Trial) -> bool:
    """A fit that only another measure scored is of no use to the curve."""
    return trial.status != "ok" or trial.prediction is not None


def _replicates(trials: list[Trial]) -> tuple[tuple[float, int], ...]:
    """For each ε, how many are there from the first on."""
    present = defaultdict(set)
    for trial in trials:
        present[trial.epsilon or 0].add(trial.replicate)
    return tuple(
        (e, next(i for i in count() if i not in own)) for e, own in sorted(present.items())
    )
