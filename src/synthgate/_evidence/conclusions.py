"""What the findings add up to for each synthesizer: a decision, and its privacy statement."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..claims._running import PRIVACY_CLAIMS
from .entries import Entry

LIMITS = [
    "Audits can refute a differential privacy guarantee, and never prove one.",
    "The scores come from real rows, and are not themselves differentially private.",
    "This is evidence, not a certificate.",
]
NOT_AUDITED = "not_audited"
# Worst first. A claim that did not apply says nothing either way.
_ORDER = ["fail", "error", "inconclusive", "not_run", "waived", "pass", "not_applicable"]


def conclusions(evidence: Entry) -> Entry:
    by_synthesizer = defaultdict(list)
    for entry in (*evidence["findings"], *evidence["not_run"]):
        by_synthesizer[entry["synthesizer"]].append(entry)
    return {
        "decisions": {name: _decision(own) for name, own in by_synthesizer.items()},
        "privacy": {name: _statement(evidence, name, own) for name, own in by_synthesizer.items()},
        "limits": LIMITS,
    }


def _state(entry: Entry) -> str:
    verdict: str = entry.get("verdict", "not_run")
    return "waived" if verdict == "fail" and entry["waiver"] else verdict


def _claim(entry: Entry) -> str:
    return str(entry.get("claim", entry["audit"]))


def _worst(states: Iterable[str]) -> str:
    worst = min(states, key=_ORDER.index, default="not_applicable")
    return NOT_AUDITED if worst == "not_applicable" else worst


def _decision(entries: list[Entry]) -> Entry:
    """Utility alone never reads as approval, and nor does part of the privacy audits."""
    audits = {
        claim: _worst(_state(entry) for entry in entries if _claim(entry) == claim)
        for claim in PRIVACY_CLAIMS
    }
    privacy = _worst(state for state in audits.values() if state != NOT_AUDITED)
    if privacy == "pass" and NOT_AUDITED in audits.values():
        privacy = "partly_audited"
    others = [entry for entry in entries if _claim(entry) not in PRIVACY_CLAIMS]
    utility = _worst(map(_state, others))
    # A table of the right shape, or one no worse than the last, may still be useless.
    shown = {_claim(entry) for entry in others if _state(entry) == "pass"}
    if utility == "pass" and shown <= {"contract", "no_regression", "inference_validity"}:
        utility = "partly_audited"
    if "fail" in (privacy, utility):
        decision = "refuted"
    elif "waived" in (privacy, utility):
        decision = "waived"
    else:
        decision = "supported" if privacy == utility == "pass" else "incomplete"
    return {"decision": decision, "privacy": privacy, "utility": utility, "privacy_audits": audits}


def _statement(evidence: Entry, name: str, entries: list[Entry]) -> Entry:
    card = evidence["synthesizers"].get(name, {})
    datasets = {
        dataset: evidence["datasets"][dataset]
        for dataset in dict.fromkeys(entry["dataset"] for entry in entries)
        if dataset in evidence["datasets"]
    }
    fits = defaultdict(list)
    for trial in (trial for entry in entries for trial in entry.get("trials", ())):
        if trial["role"] == "private" and trial["status"] == "ok" and not trial.get("previous"):
            fits[trial["epsilon"]].append(trial)
    return {
        "dp_variant": card.get("dp_variant") or "not declared",
        "trust_model": "central: whoever runs the synthesizer sees the real rows",
        "adjacency": card.get("adjacency") or "not declared",
        "unit_of_privacy": {dataset: entry["unit"] for dataset, entry in datasets.items()},
        "budgets": [
            {"epsilon": epsilon, "delta": card["delta"], "fits": len(trials)}
            | {key: _most(trials, key) for key in ("epsilon_spent", "delta_spent")}
            for epsilon, trials in sorted(fits.items())
        ],
        "composition": "Each figure is for one fit. Releases from the same rows add up.",
        "domain": {dataset: _domain(entry) for dataset, entry in datasets.items()},
        "unprotected": [*card.get("unprotected", []), "which columns hold gaps or whole numbers"],
        "caveats": card.get("caveats", []),
        "owner": evidence["run"]["owner"],
        "intended_use": evidence["run"]["intended_use"],
    }


def _most(trials: list[Entry], key: str) -> float | str:
    spent = [trial[key] for trial in trials]
    return "unknown" if "unknown" in spent else float(max(spent))


def _domain(dataset: Entry) -> str:
    columns = dataset["columns"].values()
    if inferred := sum(column["domain"] == "inferred" for column in columns):
        return f"read from the private rows, outside ε, for {inferred} of {len(columns)} columns"
    return "declared in the card"
