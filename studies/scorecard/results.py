"""What the page shows of each set-up's evidence. It is kept, so that one can be run alone."""

import json
from pathlib import Path
from statistics import median

from synthgate.model.evidence import Evidence
from synthgate.model.finding import Finding

RESULTS = Path(__file__).with_name("results.json")
# The figure that stands beside each verdict.
FIGURES = {
    "noise_trace": "epsilon_traced",
    "useful_for_prediction": "signal",
    "columns_preserved": "distance",
    "relationships_preserved": "kept",
}
NOT_RUN = "not run"


def stored() -> dict[str, dict]:
    return json.loads(RESULTS.read_text(encoding="utf-8"))


def store(name: str, library: str, evidence_file: Path) -> None:
    evidence = Evidence.model_validate_json(evidence_file.read_bytes())
    versions = evidence.synthesizers[name].packages | {"synthgate": evidence.run.synthgate}
    trials = (trial for finding in evidence.findings for trial in finding.trials)
    times = {t.key: t.seconds for t in trials if t.role == "private" and t.is_plain}
    result = {
        "version": versions[library.lower()],
        "decision": evidence.decisions[name].decision,
        "seconds": round(median(times.values()), 1) if times else NOT_RUN,
        "findings": {finding.audit: _digest(finding) for finding in evidence.findings},
    }
    text = json.dumps(stored() | {name: result}, indent=1, ensure_ascii=False)
    RESULTS.write_text(text + "\n", encoding="utf-8")


def _digest(finding: Finding) -> dict:
    if finding.out_of_time:
        return {"verdict": NOT_RUN}
    digest = {"verdict": finding.verdict.replace("_", " ")}
    if (figure := finding.measures.get(FIGURES.get(finding.audit, ""))) is not None:
        digest["figure"] = round(figure, 2)
    if finding.verdict != "pass":
        digest["shown"] = finding.summary.partition(" It ran ")[0]  # set-up and advice follow
    return digest
