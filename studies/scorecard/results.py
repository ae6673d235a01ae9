"""What the page shows of each set-up's evidence, and which version and code made it."""

import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from statistics import median

from packaging.version import Version

from synthgate.cards.workspace import Workspace
from synthgate.claims.catalogue import declarations
from synthgate.claims.utility.prediction import CLASSES
from synthgate.engine.environments import Resolver, worker_digest
from synthgate.engine.store import key_of
from synthgate.files import replace_file
from synthgate.measures.classifiers import XGBOOST
from synthgate.measures.columns import COLUMNS
from synthgate.measures.copies import COPIES
from synthgate.measures.k_marginal import K_MARGINAL
from synthgate.measures.pairs import PAIRS
from synthgate.model.evidence import Evidence
from synthgate.model.finding import Finding
from synthgate.model.policy import DEFAULT_POLICY, PRIVACY

RESULTS = Path(__file__).with_name("results.json")
# The figure that stands beside each verdict.
FIGURES = {
    "noise_trace": "epsilon_traced",
    "useful_for_prediction": "signal",
    "columns_preserved": "distance",
    "relationships_preserved": "kept",
}
_MEASURES = XGBOOST, CLASSES, COLUMNS, COPIES, PAIRS, K_MARGINAL
# A card's prose, which changes no result.
_PROSE = {"description", "credit", "caveats", "setup", "fixes", "unprotected", "environment_note"}


def tables_of(study: dict, name: str) -> list[str]:
    return study["setups"][name].get("tables", study["tables"])


def stored() -> dict[str, dict[str, dict]]:
    """Returns the rows by set-up and table."""
    return json.loads(RESULTS.read_text(encoding="utf-8"))


def leaks(row: dict) -> bool:
    return any(row["findings"].get(audit, {}).get("verdict") == "fail" for audit in PRIVACY)


def code_of(workspace: Workspace, name: str, table: str) -> str:
    """Hashes what decides a row, much as the trial store does, and builds no environment."""
    synthesizer = workspace.synthesizer(name)
    with_no_library = replace(
        synthesizer, card=synthesizer.card.model_copy(update={"requires": []})
    )
    audits = DEFAULT_POLICY.required_audits(has_target=True)
    deciding = {
        "adapter": Resolver().resolve(with_no_library, "cpu", print).source_digest,
        "worker": worker_digest(),
        "claims": {audit: declarations()[audit].revision for audit in audits},
        "measures": {m.name: m.revision for m in _MEASURES},
        "synthesizer": synthesizer.card.model_dump(mode="json", exclude=_PROSE, exclude_unset=True),
        "table": workspace.dataset_card(table).model_dump(
            mode="json", exclude=_PROSE, exclude_unset=True
        ),
        "settings": workspace.settings.model_dump(mode="json", exclude_unset=True),
    }
    return key_of(deciding)[:8]


def current(name: str, table: str, code: str) -> dict | None:
    """Returns the row if this code made it, in this version or in a pre-release of it."""
    row = stored().get(name, {}).get(table)
    if not row or row["code"] != code:
        return None
    return (
        row if Version(row["synthgate"]).release == Version(version("synthgate")).release else None
    )


def is_finished(evidence: Evidence) -> bool:
    """Tells whether its verdicts are the library's, and not the machine's or the clock's."""
    is_cut_short = any(
        finding.out_of_time or any(trial.transient for trial in finding.trials)
        for finding in evidence.findings
    )
    return bool(evidence.findings) and not (evidence.run.interrupted or is_cut_short)


def row_of(
    study: dict, name: str, table: str, evidence: Evidence, code: str, one_signal: float | None
) -> dict:
    versions = evidence.synthesizers[name].packages | {"synthgate": evidence.run.synthgate}
    trials = (trial for finding in evidence.findings for trial in finding.trials)
    times = {t.key: t.seconds for t in trials if t.role == "private" and t.is_plain}
    decided = evidence.decision_on(name, table)
    return {
        "synthgate": evidence.run.synthgate,
        "code": code,
        "version": versions[study["setups"][name]["library"].lower()],
        "decision": decided.decision,
        "by_use": decided.by_use,
        "one_signal": one_signal,
        "seconds": round(median(times.values()), 1) if times else None,
        "findings": {finding.audit: _digest(finding) for finding in evidence.findings},
    }


def store(study: dict, name: str, table: str, row: dict) -> None:
    """Also drops the set-up's rows on tables that it is no longer judged on."""
    everything, tables = stored(), tables_of(study, name)
    if leaks(row):
        tables = tables[: tables.index(table) + 1]
    rows = everything.get(name, {}) | {table: row}
    everything[name] = {each: rows[each] for each in tables if each in rows}
    replace_file(RESULTS, (json.dumps(everything, indent=1, ensure_ascii=False) + "\n").encode())


def _digest(finding: Finding) -> dict:
    digest = {"verdict": finding.verdict.replace("_", " ")}
    figure = finding.measures.get(FIGURES.get(finding.audit, ""))
    outcome = finding.measures.get("outcome")
    # Where rows bypass the noise, the sum over the traced mechanisms is no ε of the library's.
    if figure is not None and outcome != "bypass":
        digest["figure"] = round(figure, 2)
    if outcome:
        digest["outcome"] = outcome
    if "k_marginal" in finding.measures:
        digest["k_marginal"] = round(finding.measures["k_marginal"])
    if finding.verdict != "pass":
        checks = (
            f"{check.statement[0].upper()}{check.statement[1:]}: {check.value_text} "
            f"({check.limit_text})."
            for check in finding.checks
            if check.verdict != "pass"
        )
        notes = finding.notes if finding.topic == "privacy" else []
        digest["shown"] = " ".join([finding.summary, *checks, *notes])
    return digest
