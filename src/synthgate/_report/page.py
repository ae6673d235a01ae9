"""Arranges the evidence for the template."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from . import comparison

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
_REFERENCES = {
    "baseline": "the synthesizer's peak without privacy",
    "real": "training on the real rows",
    "mixed": "the synthesizer's peak without privacy, or the real rows where that was too weak",
}


def render(evidence: Entry) -> str:
    findings = [entry | {"state": _state(entry)} for entry in evidence["findings"]]
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding["audit"]] += 1
        count = seen[finding["audit"]]
        finding["anchor"] = finding["audit"] + (f"-{count}" if count > 1 else "")
        finding["figures"] = _figures(finding)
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
    templates.filters |= {"number": _number, "count": "{:,}".format, "words": _words}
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
        views=_views(findings),
        states=_STATES,
        references=_REFERENCES,
    )


def _state(finding: Entry) -> str:
    return (
        "waived" if finding["verdict"] == "fail" and finding["waiver"] else str(finding["verdict"])
    )


def _figures(finding: Entry) -> list[Markup]:
    if not finding.get("curves"):
        return []
    from .charts import draw  # matplotlib is slow to import

    reference = finding["measures"]["reference"]["auc"]
    return [
        Markup(draw(curve, reference, f"{finding['anchor']}-{index}"))
        for index, curve in enumerate(finding["curves"])
    ]


def _views(findings: list[Entry]) -> list[tuple[str, Markup]]:
    if not (views := comparison.views(findings)):
        return []
    from .panels import draw

    synthesizers = list(dict.fromkeys(finding["synthesizer"] for finding in findings))
    return [
        (heading, Markup(draw(panels, label, synthesizers, f"view-{index}")))
        for index, (heading, label, panels) in enumerate(views)
    ]


def _number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:z.{digits}f}".replace("-", "−")


def _words(identifier: str) -> str:
    return identifier.replace("_", " ").capitalize()
