"""Arranges the evidence for the template."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from . import comparison, viability

Entry = dict[str, Any]

# Worst first. Each has a sign and a word, so that colour is never the only cue.
_STATES = {
    "error": ("!", "Error"),
    "fail": ("✗", "Fail"),
    "inconclusive": ("?", "Inconclusive"),
    "not_run": ("…", "Not run"),
    "waived": ("✗", "Fail, waived"),
    "not_applicable": ("–", "Not applicable"),
    "pass": ("✓", "Pass"),
}


def render(evidence: Entry) -> str:
    findings = [entry | {"state": _state(entry)} for entry in evidence["findings"]]
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding["audit"]] += 1
        count = seen[finding["audit"]]
        finding["anchor"] = finding["audit"] + (f"-{count}" if count > 1 else "")
        finding["size_table"] = viability.size_table(finding)
    cells = [*findings, *(entry | {"state": "not_run"} for entry in evidence["not_run"])]
    matrix: dict[tuple[str, str], dict[str, list[Entry]]] = {}
    for cell in cells:
        row = matrix.setdefault((cell["synthesizer"], cell["dataset"]), {})
        row.setdefault(cell["audit"], []).append(cell)
    tally = Counter(cell["state"] for cell in cells)

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": _number,
        "count": "{:,}".format,
        "words": _words,
        "bracket": _bracket,
    }
    return templates.get_template("page.html.jinja").render(
        run=evidence["run"],
        synthesizers=evidence["synthesizers"],
        datasets=evidence["datasets"],
        findings=findings,
        audits=list(dict.fromkeys(cell["audit"] for cell in cells)),
        matrix=matrix,
        tally={state: tally[state] for state in _STATES if tally[state]},
        total=len(cells),
        rankings=comparison.rankings(findings),
        boundaries=viability.boundaries(findings),
        views=_charts(findings),
        states=_STATES,
    )


def _state(finding: Entry) -> str:
    return (
        "waived" if finding["verdict"] == "fail" and finding["waiver"] else str(finding["verdict"])
    )


def _charts(findings: list[Entry]) -> list[Any]:
    """Adds each finding's own, and returns those that compare findings."""
    if not findings:
        return []
    from . import figures  # matplotlib is slow to import

    for finding in findings:
        finding["charts"] = figures.of_finding(finding)
    return figures.across(findings)


def _bracket(ends: list[int | None] | None) -> str:
    if ends is None:
        return "–"
    low, high = ends
    return f"above {low:,}" if high is None else f"({low:,}, {high:,}]" if low else f"≤ {high:,}"


def _number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:z.{digits}f}".replace("-", "−")


def _words(identifier: str) -> str:
    return identifier.replace("_", " ").capitalize()
