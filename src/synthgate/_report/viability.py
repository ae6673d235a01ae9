"""What the viability paper's tables and figures show, gathered across findings."""

from __future__ import annotations

from collections import defaultdict
from statistics import fmean
from typing import Any

Entry = dict[str, Any]
Lines = dict[str, dict[float, list[float]]]  # by name, then x: every run's value


def boundaries(findings: list[Entry]) -> list[Entry]:
    return [finding for finding in findings if "baseline_bracket" in finding["measures"]]


def auc_by_rows(findings: list[Entry]) -> dict[str, Lines]:
    """One chart for each pair with a boundary: every ε, and the baseline."""
    charts: dict[str, Lines] = {}
    for finding in boundaries(findings):
        lines = charts.setdefault(f"{finding['synthesizer']} on {finding['dataset']}", {})
        for series in finding["curves"][0]["series"]:
            points = {point["x"]: point["aucs"] for point in series["points"]}
            lines[series["name"]] = lines.get(series["name"], {}) | points
    return charts


def signal_by_ratio(findings: list[Entry]) -> dict[str, Lines]:
    """One chart for each synthesizer and ε, with a line for each dataset."""
    charts: dict[str, Lines] = defaultdict(dict)
    for finding in boundaries(findings):
        private, dimension = finding["curves"][0]["series"][0], finding["measures"]["dimension"]
        charts[f"{finding['synthesizer']} at {private['name']}"][finding["dataset"]] = {
            point["x"] / dimension: point["signals"] or point["scouts"]
            for point in private["points"]
        }
    return charts


def auc_by_synthesizer(findings: list[Entry]) -> dict[str, Lines]:
    """One chart for each dataset and ε at which two synthesizers were tried on several sizes."""
    runs: dict[str, Any] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for finding in findings:
        for trial in finding["trials"]:
            varied = trial["size"] or trial.get("drop") or trial.get("previous")
            if trial["role"] == "private" and "auc" in trial and not varied:
                chart = runs[f"{finding['dataset']} at ε={trial['epsilon']:g}"]
                chart[finding["synthesizer"]][trial["rows"]][trial["key"]] = trial["auc"]
    charts = {
        title: {
            name: {rows: list(aucs.values()) for rows, aucs in line.items()}
            for name, line in lines.items()
            if len(line) > 1
        }
        for title, lines in runs.items()
    }
    return {title: lines for title, lines in charts.items() if len(lines) > 1}


def size_table(finding: Entry) -> Entry | None:
    """Mean AUC by size variant and N."""
    sized = [trial for trial in finding["trials"] if trial["size"] and "auc" in trial]
    if not sized or not finding.get("curves"):
        return None
    parameters = {trial["size"]: trial["info"].get("parameters") for trial in sized}
    (curve,) = finding["curves"]
    rows = [
        {
            "size": series["name"],
            "parameters": parameters.get(series["name"]),
            "cells": {
                point["x"]: (fmean(point["aucs"]), point["median"] >= curve["threshold"])
                for point in series["points"]
            },
        }
        for series in curve["series"]
    ]
    return {"sizes": sorted({x for row in rows for x in row["cells"]}), "rows": rows}
