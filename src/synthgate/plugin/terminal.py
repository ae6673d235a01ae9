"""What pytest prints of a run: its setting, each verdict's label, and the closing summary."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pytest

from ..model.evidence import Evidence
from ..model.finding import Finding, Heading, State
from ..report import decision_lines
from ..run.session import Session

_LABELS = {
    "pass": (".", "PASS", "green"),
    "fail": ("F", "FAIL", "red"),
    "inconclusive": ("?", "INCONCLUSIVE", "yellow"),
    "error": ("E", "ERROR", "red"),
    "not_applicable": ("s", "NOT APPLICABLE", "yellow"),
}


def setting_lines(planned: list[Heading], session: Session) -> Iterator[str]:
    profiles = " and ".join(dict.fromkeys(heading.profile for heading in planned))
    yield f"{profiles} profile, {session.compute.site.describe()}"
    for name, synthesizer in session.synthesizers.items():
        if synthesizer.device == "cuda":
            yield f"{name} runs on the GPU (CUDA)"
        elif synthesizer.gpu:
            why = "as asked" if session.options.device == "cpu" else "since no GPU was found"
            yield f"{name} runs on the CPU, {why}"
    for name in session.datasets:
        yield from (f"{name}: {note}" for note in session.inputs.notes(name))


def label(finding: Finding, report: pytest.TestReport) -> tuple[str, Any]:
    """Returns the letter that pytest shows for a finding, and the word with its colour."""
    letter, word, colour = _LABELS[finding.verdict]
    if finding.state is State.WAIVED:
        letter, word, colour = "x", "FAIL (waived)", "yellow"
    elif finding.verdict == "pass" and report.failed:
        letter, word, colour = "F", "PASS (remove its waiver)", "red"
    return letter, (word, {colour: True})


def summarize(terminal: pytest.TerminalReporter, evidence: Evidence, report_path: str) -> None:
    write, run = terminal.write_line, evidence.run
    terminal.section("synthgate")
    for finding in evidence.findings:
        _, word, colour = _LABELS[finding.verdict]
        write(f"{word} {finding.audit}: {finding.summary}", **{colour: True})
        if finding.verdict == "pass" and finding.caveats:
            write(f"  Caveat: {finding.caveats[0]}")
        if finding.state is State.WAIVED:
            write(f"  Waived: {finding.waiver}")
    for line in decision_lines(evidence):
        write(line.indented, bold=not line.is_detail)
    for name, synthesizer in evidence.synthesizers.items():
        if synthesizer.device == "cuda" and "CPU" in synthesizer.ran_on:
            write(f"{name} was given a GPU, and ran fits on the CPU.", yellow=True)
    write(
        f"{run.fits} fits run and {run.cached} reused, on the "
        f"{'GPU' if run.device == 'cuda' else 'CPU'}. Report: {report_path}"
    )
