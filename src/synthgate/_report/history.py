"""How each pair's findings moved across a series of runs."""

from __future__ import annotations

import re
from typing import Any

from .wording import state_of

Entry = dict[str, Any]


def timelines(runs: list[Entry]) -> list[Entry]:
    """One for each pair that is in at least two of the runs, oldest run first."""
    distinct = {run["integrity"]["content"]: run for run in runs}.values()
    steps: dict[tuple[str, str], list[Entry]] = {}
    for run in sorted(distinct, key=lambda run: run["run"]["started"]):
        for pair in dict.fromkeys((f["synthesizer"], f["dataset"]) for f in run["findings"]):
            # A card that is an upgrade of another carries on that one's line.
            older = run["synthesizers"][pair[0]].get("upgrade_of"), pair[1]
            own = steps.setdefault(pair, steps.pop(older, []) if pair not in steps else [])
            own.append(_step(run, *pair, len(own) + 1))
    return [
        {
            "title": f"{synthesizer} on {dataset}",
            "steps": own,
            "audits": list(dict.fromkeys(audit for step in own for audit in step["states"])),
            "data_changed": len({step["data"] for step in own}) > 1,
        }
        for (synthesizer, dataset), own in steps.items()
        if len(own) > 1
    ]


def _step(run: Entry, synthesizer: str, dataset: str, number: int) -> Entry:
    card = run["synthesizers"][synthesizer]
    own = [f for f in run["findings"] if (f["synthesizer"], f["dataset"]) == (synthesizer, dataset)]
    names = (re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", r)[0]).lower() for r in card["requires"])
    versions = [f"{name} {card['packages'][name]}" for name in names if name in card["packages"]]
    by_claim = {finding.get("claim"): finding for finding in own if finding.get("curves")}
    recovery, boundary = by_claim.get("utility_recovery"), by_claim.get("viability_boundary")
    return {
        "label": f"{number}. {run['run']['started'][:10]}",
        "version": ", ".join([*versions, f"adapter {card['source_hash'][:7]}"]),
        "data": run["datasets"][dataset]["hash"],
        "states": {" ".join([f["audit"], *f["parameters"].values()]): state_of(f) for f in own},
        "recovery": recovery and recovery["measures"],
        "curve": recovery and recovery["curves"][0],
        "bracket": boundary and boundary["measures"]["bracket"],
    }
