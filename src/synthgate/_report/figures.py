"""Which charts a finding has, and which compare findings. Importing this loads matplotlib."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from . import charts, comparison, lines, panels, strips, viability

Entry = dict[str, Any]

_REFERENCES = {
    "baseline": "the synthesizer's peak without privacy",
    "real": "training on the real rows",
    "mixed": "the synthesizer's peak without privacy, or the real rows where that was too weak",
}
_RUNS_DRAWN = 6
_MEANS = "Points are means over runs, and bars are one standard deviation."


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    caption: str


def of_finding(finding: Entry) -> list[Chart]:
    measures, anchor, drawn = finding["measures"], finding["anchor"], []
    for index, curve in enumerate(finding.get("curves", [])):
        svg = charts.draw(curve, measures["reference"]["auc"], f"{anchor}-{index}")
        caption = f"The reference is {_REFERENCES[measures['reference']['kind']]}."
        drawn.append(Chart("Signal at each point", Markup(svg), caption))
    if "strips" in finding:
        svg = strips.draw(finding["strips"], f"{anchor}-strips")
        caption = finding["strips"]["caption"]
        drawn.append(Chart(finding["strips"]["label"], Markup(svg), caption))
    if any(entry["rows"] for entry in measures.get("by_epsilon", [])):
        caption = "Estimates from scouts. A triangle marks a boundary beyond the table's rows."
        svg = lines.draw_cost(measures, f"{anchor}-cost")
        drawn.append(Chart("Rows needed against noise", Markup(svg), caption))
    return drawn


def of_timeline(timeline: Entry, name: str) -> list[Chart]:
    steps = [step for step in timeline["steps"] if step["curve"]][-_RUNS_DRAWN:]
    if not steps:
        return []
    series = [step["curve"]["series"][0] | {"name": step["label"]} for step in steps]
    svg = charts.draw(steps[-1]["curve"] | {"series": series}, None, name)
    return [Chart("Recovery in each run", Markup(svg), "Each run is against its own reference.")]


def across(findings: list[Entry]) -> list[Chart]:
    synthesizers = list(dict.fromkeys(finding["synthesizer"] for finding in findings))
    bands = "Lines are means over splits. Bands run from the lowest split to the highest."
    drawn = [
        Chart(title, Markup(panels.draw(own, label, synthesizers, f"view-{index}")), bands)
        for index, (title, label, own) in enumerate(comparison.views(findings))
    ]
    for title, gather in [
        ("AUC against N, with and without privacy", viability.auc_by_rows),
        ("Signal against N/d", viability.signal_by_ratio),
        ("Synthesizers against N", viability.auc_by_synthesizer),
    ]:
        if gathered := gather(findings):
            svg = lines.draw(
                gathered, gather.__name__, by_ratio=gather is viability.signal_by_ratio
            )
            drawn.append(Chart(title, Markup(svg), _MEANS))
    return drawn
