"""The summary for a pull request, and the trials for a spreadsheet. Users' text stays text."""

from __future__ import annotations

import csv
import io
import re
from typing import Any

from .wording import DECISIONS, STATES, standing, state_of

Entry = dict[str, Any]

_HEADING_KEYS = ("audit", "synthesizer", "dataset")
_TRIAL_KEYS = (
    *("role", "epsilon", "rows", "size", "drop", "shuffled", "previous", "table_description"),
    *("replicate", "seed", "split", "status", "auc", "epsilon_spent", "delta_spent", "steps"),
    *("flags", "device", "seconds", "peak_memory_mb", "message", "key"),
)
_MAX_CHANGES = 12
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=\s*[-=+@])")


def render_trials(evidence: Entry) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*_HEADING_KEYS, *_TRIAL_KEYS])
    for finding in evidence["findings"]:
        heading = [_cell(finding[key]) for key in _HEADING_KEYS]
        writer.writerows(
            [*heading, *map(_cell, map(t.get, _TRIAL_KEYS))] for t in finding["trials"]
        )
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, also after a separator of its own."""
    if isinstance(value, list):
        value = " ".join(value)
    if not isinstance(value, str):
        return value
    return _FORMULA.sub(lambda start: start.group() + "'", value)


def render_summary(evidence: Entry) -> str:
    lines = ["## synthgate", ""]
    if evidence["run"]["interrupted"]:
        lines += ["**This run did not finish.**", ""]
    for name, decision in evidence["decisions"].items():
        lines.append(
            f"- {DECISIONS[decision['decision']][0]} **{_text(name)}**: {standing(decision)}"
        )
    lines += ["", "| Verdict | Audit | Synthesizer | Dataset | Finding |", "|---|---|---|---|---|"]
    entries = [*evidence["findings"], *evidence["not_run"]]
    for entry in sorted(entries, key=lambda entry: list(STATES).index(state_of(entry))):
        summary = entry.get("summary", "")
        if state_of(entry) == "waived":
            summary += f" Waived: {entry['waiver']}"
        elif state_of(entry) == "pass" and entry["caveats"]:
            summary += f" Caveat: {entry['caveats'][0]}"
        if changes := entry.get("measures", {}).get("changes"):
            more = "; and more" if len(changes) > _MAX_CHANGES else ""
            summary += f" Changed: {'; '.join(changes[:_MAX_CHANGES])}{more}."
        cells = [*(entry[key] for key in _HEADING_KEYS), summary]
        lines.append(f"| {' '.join(STATES[state_of(entry)])} | {' | '.join(map(_text, cells))} |")
    return "\n".join([*lines, "", " ".join(evidence["limits"]), ""])


def _text(text: str) -> str:
    """No markup, link, mention or table break. Character references render as themselves."""
    # A word joiner keeps a host from linking a mention, an issue number or an address.
    unlinked = re.sub(r"(@|#|:(?=//)|www(?=\.))", "\\1\u2060", " ".join(text.split()))
    return re.sub(
        r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])", lambda m: f"&#{ord(m[0])};", unlinked
    )
