"""The version that a gate compares with: a card's `upgrade_of`, or a committed evidence file."""

from __future__ import annotations

from collections import defaultdict
from itertools import count
from pathlib import Path

from .._bench import PastVerdict, Predecessor, identity
from .._errors import InputError
from .._runner.live import Previous
from .._runner.scoring import evaluator
from ..claims._other_changes import comparable_claims
from .entries import Entry
from .files import read_evidence

_SAME_DATA = {
    "hash": "the table's hash",
    "training_rows": "the number of training rows",
    "holdout_rows": "the number of held-out rows",
}
_RECORD = "Record a new one with --audit-accept-baseline."


class Baseline:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"The baseline {path} does not exist. {_RECORD}")
        self._path, self._evidence = path, read_evidence(path)
        if self._evidence["run"]["interrupted"]:
            raise InputError(f"The baseline {path} is from a run that did not finish. {_RECORD}")

    def previous(
        self, names: tuple[str, str], subjects: tuple[Entry, Entry], profile: str
    ) -> Previous:
        """`names` and `subjects` are the candidate's and its dataset's."""
        (name, dataset_name), (synthesizer, dataset) = names, subjects
        evidence = self._evidence
        if name not in evidence["synthesizers"]:
            name = synthesizer["upgrade_of"] or name
        findings = [
            finding
            for finding in evidence["findings"]
            if (finding["synthesizer"], finding["dataset"]) == (name, dataset_name)
        ]
        if not findings:
            raise InputError(f"{self._path} has no finding for {name} on {dataset_name}. {_RECORD}")
        old, old_dataset = evidence["synthesizers"][name], evidence["datasets"][dataset_name]
        profiles = [finding["profile"] for finding in findings]
        settings = {label: (old_dataset[key], dataset[key]) for key, label in _SAME_DATA.items()}
        settings |= {
            "δ": (old["delta"], synthesizer["delta"]),
            "the profile": (profile if profile in profiles else profiles[0], profile),
        }
        for key, now in evaluator().items():
            settings[f"the scoring's {key}"] = evidence["run"]["evaluator"].get(key), now
        if differences := _moved(settings):
            raise InputError(
                f"{self._path} is no baseline for {names[0]} on {dataset_name}, since it is from "
                f"other data or settings: {'; '.join(differences)}. Undo that. Or else: {_RECORD}"
            )
        trials = _curve_trials(findings, dataset["training_rows"])
        predecessor = Predecessor(
            f"the baseline of {evidence['run']['started'][:10]}",
            changes(old, synthesizer),
            recorded=_replicates(trials),
            verdicts=tuple(
                PastVerdict(finding["claim"], finding["arguments"], finding["verdict"])
                for finding in findings
                if finding.get("claim") in comparable_claims()
            ),
        )
        return Previous(predecessor, trials={identity(trial): trial for trial in trials})


def changes(old: Entry, new: Entry) -> tuple[str, ...]:
    """What differs between two synthesizers' entries."""
    both = {"the adapter's source": (old["source_hash"], new["source_hash"])}
    both |= {key: (old[key], new[key]) for key in ("python", "device", "delta")}
    for table in ("params", "packages"):
        for key in sorted(old[table] | new[table]):
            both[key] = old[table].get(key, "absent"), new[table].get(key, "absent")
    return tuple(_moved(both))


def _moved(values: dict[str, tuple[object, object]]) -> list[str]:
    def shown(value: object) -> str:
        return value[:12] if isinstance(value, str) and len(value) == 64 else str(value)

    return [f"{name} {shown(a)} → {shown(b)}" for name, (a, b) in values.items() if a != b]


def _curve_trials(findings: list[Entry], rows: int) -> list[Entry]:
    varied = ("size", "drop", "shuffled", "previous", "table_description")
    return [
        {key: value for key, value in trial.items() if key != "checksum"} | {"previous": True}
        for finding in findings
        for trial in finding["trials"]
        if (trial["role"], trial["rows"]) == ("private", rows)
        and not any(map(trial.get, varied))
        and not trial.get("transient")
    ]


def _replicates(trials: list[Entry]) -> tuple[tuple[float, int], ...]:
    """For each ε, how many are there from the first on."""
    present = defaultdict(set)
    for trial in trials:
        present[trial["epsilon"]].add(trial["replicate"])
    return tuple(
        (e, next(i for i in count() if i not in own)) for e, own in sorted(present.items())
    )
