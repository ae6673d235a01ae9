"""Arranges the evidence for the template."""

from __future__ import annotations

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from . import comparison, history, viability
from .wording import DECISIONS, STATES, plainly, state_of, words

Entry = dict[str, Any]

_REASONS_SHOWN = 4


def render(
    evidence: Entry, trials_csv: str, earlier: Sequence[Entry], unread: Sequence[str]
) -> str:
    """`earlier` are other runs' evidence, and `unread` the names of any that were damaged."""
    findings = [entry | {"state": state_of(entry)} for entry in evidence["findings"]]
    seen: Counter[str] = Counter()
    for finding in findings:
        seen[finding["audit"]] += 1
        count = seen[finding["audit"]]
        finding["anchor"] = finding["audit"] + (f"-{count}" if count > 1 else "")
        finding["size_table"] = viability.size_table(finding)
    cells = [*findings, *(entry | {"state": "not_run"} for entry in evidence["not_run"])]
    timelines = history.timelines([*earlier, evidence])
    trials = trials_csv.encode("utf-8-sig", "backslashreplace")
    return _page().render(
        evidence,
        findings=findings,
        reasons={name: _reasons(name, own, cells) for name, own in evidence["decisions"].items()},
        pairs=list(dict.fromkeys((cell["synthesizer"], cell["dataset"]) for cell in cells)),
        matrix=_matrix(evidence, cells),
        passed=sum(cell["state"] == "pass" for cell in cells),
        total=len(cells),
        rankings=comparison.rankings(findings),
        boundaries=viability.boundaries(findings),
        views=_charts(findings, timelines),
        timelines=timelines,
        unread=unread,
        trials_csv=b64encode(trials).decode(),
        states=STATES,
        headlines=DECISIONS,
    )


@cache
def _page() -> Template:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": _number,
        "amount": _amount,
        "count": "{:,}".format,
        "words": words,
        "bracket": _bracket,
    }
    return templates.get_template("page.html.jinja")


def _topic(cell: Entry, decision: Entry) -> str:
    return (
        "privacy" if cell.get("claim", cell["audit"]) in decision["privacy_audits"] else "utility"
    )


def _reasons(name: str, decision: Entry, cells: list[Entry]) -> dict[str, Entry]:
    """For each topic, the worst few findings in plain words."""
    listed: dict[str, list[Entry]] = {"privacy": [], "utility": []}
    several = len({cell["dataset"] for cell in cells if cell["synthesizer"] == name}) > 1
    for cell in cells:
        if cell["synthesizer"] == name and cell["state"] != "not_applicable":
            topic = _topic(cell, decision)
            text = plainly(cell.get("claim") or cell["audit"], cell["state"])
            text += f" ({cell['dataset']})" if several and topic == "utility" else ""
            listed[topic].append(
                {"text": text, "state": cell["state"], "anchor": cell.get("anchor")}
            )
    if decision["privacy"] != "not_audited":
        listed["privacy"] += [
            {"text": plainly(claim, state), "state": state, "anchor": None}
            for claim, state in decision["privacy_audits"].items()
            if state == "not_audited"
        ]
    reasons = {}
    for topic, own in listed.items():
        distinct = {reason["text"]: reason for reason in own}.values()
        ranked = sorted(distinct, key=lambda reason: list(STATES).index(reason["state"]))
        reasons[topic] = {"shown": ranked[:_REASONS_SHOWN], "more": len(ranked[_REASONS_SHOWN:])}
    return reasons


def _matrix(evidence: Entry, cells: list[Entry]) -> dict[str, Any]:
    """By topic, audit and pair. Privacy audits are there even when none ran."""
    matrix: dict[str, Any] = {"privacy": {}, "utility": {}}
    for decision in evidence["decisions"].values():
        matrix["privacy"] |= {claim: {} for claim in decision["privacy_audits"]}
    for cell in cells:
        topic = _topic(cell, evidence["decisions"][cell["synthesizer"]])
        row = matrix[topic].setdefault(cell["audit"], {})
        row.setdefault((cell["synthesizer"], cell["dataset"]), []).append(cell)
    return matrix


def _charts(findings: list[Entry], timelines: list[Entry]) -> list[Any]:
    """Adds each finding's and timeline's own, and returns those that compare findings."""
    if not findings and not timelines:
        return []
    from . import figures  # matplotlib is slow to import

    for finding in findings:
        finding["charts"] = figures.of_finding(finding)
    for index, timeline in enumerate(timelines):
        timeline["charts"] = figures.of_timeline(timeline, f"history-{index}")
    return figures.across(findings)


def _bracket(ends: list[int | None] | None) -> str:
    if ends is None:
        return "–"
    low, high = ends
    return f"above {low:,}" if high is None else f"({low:,}, {high:,}]" if low else f"≤ {high:,}"


def _number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:z.{digits}f}".replace("-", "−")


def _amount(value: float | str | None) -> str:
    return "–" if value is None else value if isinstance(value, str) else f"{value:.4g}"
