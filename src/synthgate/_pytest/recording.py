"""Gathers findings from pytest's reports into the evidence, the report and the terminal."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
from collections.abc import Generator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from time import monotonic
from typing import Any

import pytest

from .._evidence.conclusions import conclusions
from .._evidence.entries import Entry
from .._evidence.files import FILE_NAME, FORMAT, sealed, write_evidence
from .._publishing import publish, rendered
from .._report import standing
from .._runner.scoring import evaluator
from .._selection import GATE
from .running import Auditor

_LABELS = {
    "pass": (".", "PASS", "green"),
    "fail": ("F", "FAIL", "red"),
    "inconclusive": ("?", "INCONCLUSIVE", "yellow"),
    "error": ("E", "ERROR", "red"),
    "not_applicable": ("s", "NOT APPLICABLE", "yellow"),
}


class Recorder:
    def __init__(self, config: pytest.Config, auditor: Auditor) -> None:
        self._auditor = auditor
        chosen: Path | None = config.getoption("audit_report")
        default = auditor.workspace.root / "reports"
        self._folder = config.invocation_params.dir / chosen if chosen else default
        self._started = datetime.now(UTC), monotonic()
        self._command = shlex.join(["pytest", *map(str, config.invocation_params.args)])
        self._planned, self._deselected = auditor.planned, auditor.deselected
        self._files: dict[str, bytes] = {}
        self._decisions: Entry = {}
        self._findings: list[Entry] = []
        self._fitted: set[str] = set()
        self._used: set[str] = set()
        self._problem = ""
        self._recording = False

    def pytest_report_collectionfinish(self) -> list[str]:
        return self._setting_lines()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        restoring = contextlib.ExitStack()
        if self._runs_audits(session):
            self._recording = True
            try:
                # If this run is killed, an earlier run's verdicts must not pass for its own.
                self._write(finished=False)
            except OSError as error:
                self._recording = False
                raise pytest.UsageError(
                    f"The report folder {self._folder} cannot be written: {error.strerror}. "
                    "Choose another with --audit-report."
                ) from None
            with contextlib.suppress(ValueError):  # only the main thread may set handlers
                previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
                restoring.callback(signal.signal, signal.SIGTERM, previous)
        with restoring:
            return (yield)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if news := getattr(report, "synthgate", None):
            self._findings += news["findings"]
            self._absorb(news)
            # Under xdist this is the first that the controller hears of any audit.
            with contextlib.suppress(OSError):  # the last write will report a full disk
                self._write(finished=False, with_report=not self._recording)
            self._recording = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        own = self._planned, self._deselected
        self._planned, self._deselected = output.get("synthgate_planned", own)
        self._problem = output.get("synthgate_error", self._problem)

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        status = yield
        news = getattr(report, "synthgate", None)
        if not news:
            return status
        finding = news["findings"][-1]
        letter, word, colour = _LABELS[finding["verdict"]]
        if _is_waived(finding):
            letter, word, colour = "x", "FAIL (waived)", "yellow"
        elif finding["verdict"] == "pass" and report.failed:
            letter, word, colour = "F", "PASS (remove its waiver)", "red"
        return status[0], letter, (word, {colour: True})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._problem:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        interrupted = session.exitstatus == pytest.ExitCode.INTERRUPTED
        # It may have been stopped while an environment was being built.
        self._recording |= interrupted and self._runs_audits(session)
        if not self._recording:
            return
        self._absorb(self._auditor.totals())
        try:
            evidence = self._write(finished=not interrupted)
        except OSError as error:
            self._problem = (
                f"{self._folder} cannot be written: {error.strerror}. Free some space and run "
                "again; finished trials are reused."
            )
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
            return
        self._decisions = evidence["decisions"]
        options = self._auditor.session.options
        if options.accept_baseline and options.baseline:
            succeeded = self._accept(evidence, options.baseline)
        else:
            succeeded = any(finding["verdict"] in ("pass", "fail") for finding in self._findings)
        if not succeeded and session.exitstatus == pytest.ExitCode.OK:
            self._problem = (
                self._problem or "No audit reached a pass or a fail, so this run is no evidence."
            )
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        write = terminalreporter.write_line
        if self._recording:
            terminalreporter.section("synthgate")
            for finding in self._findings:
                _, word, colour = _LABELS[finding["verdict"]]
                write(f"{word} {finding['audit']}: {finding['summary']}", **{colour: True})
                if finding["verdict"] == "pass" and finding["caveats"]:
                    write(f"  Caveat: {finding['caveats'][0]}")
                if _is_waived(finding):
                    write(f"  Waived: {finding['waiver']}")
            for name, decision in self._decisions.items():
                write(f"{name}: {standing(decision)}", bold=True)
            write(
                f"{len(self._fitted)} fits run and {len(self._used - self._fitted)} reused, on the "
                f"{'GPU' if self._device() == 'cuda' else 'CPU'}. "
                f"Report: {os.path.relpath(self._folder / 'report.html')}"
            )
        if self._problem:
            write(f"ERROR: {self._problem}", red=True)

    def _runs_audits(self, session: pytest.Session) -> bool:
        option = session.config.option
        return bool(self._auditor.collected) and not (option.collectonly or option.setuponly)

    def _setting_lines(self) -> list[str]:
        subjects, options = self._auditor.subjects, self._auditor.session.options
        if not self._planned:
            return []
        profiles = " and ".join(dict.fromkeys(heading["profile"] for heading in self._planned))
        lines = [f"synthgate: {profiles} profile, {options.jobs} fits at once"]
        for name, synthesizer in subjects["synthesizers"].items():
            if synthesizer["device"] == "cuda":
                lines.append(f"synthgate: {name} runs on the GPU (CUDA)")
            elif synthesizer["gpu"]:
                why = "as asked" if options.device == "cpu" else "since no GPU was found"
                lines.append(f"synthgate: {name} runs on the CPU, {why}")
        for name, dataset in subjects["datasets"].items():
            lines += [f"synthgate: {name}: {note}" for note in dataset["notes"]]
        return lines

    def _device(self) -> str:
        synthesizers = self._auditor.subjects["synthesizers"].values()
        return "cuda" if any(entry["device"] == "cuda" for entry in synthesizers) else "cpu"

    def _absorb(self, totals: Entry) -> None:
        self._fitted.update(totals["fitted"])
        self._used.update(totals["used"])
        for kind, entries in self._auditor.subjects.items():
            entries |= totals[kind]

    def _write(self, *, finished: bool, with_report: bool = True) -> Entry:
        settings = self._auditor.workspace.settings
        reached = {finding["test"] for finding in self._findings}
        started, clock = self._started
        head = {
            "format": FORMAT,
            "run": {
                "fits": len(self._fitted),
                "cached": len(self._used - self._fitted),
                "interrupted": not finished,
                "started": started.isoformat(timespec="seconds"),
                "seconds": round(monotonic() - clock, 1),
                "device": self._device(),
                "evaluator": evaluator(),
                "synthgate": version("synthgate"),
                "command": self._command,
                "owner": settings.owner,
                "intended_use": settings.intended_use,
            },
        }
        body = {
            "findings": self._findings,
            "not_run": [heading for heading in self._planned if heading["test"] not in reached],
            "deselected": self._deselected,
            "waivers": [waiver.model_dump() for waiver in settings.waivers],
            **self._auditor.subjects,
        }
        evidence = sealed(head | conclusions(head | body) | body)
        if with_report:  # charts take too long to draw after every finding
            self._files = rendered(self._folder, evidence, with_history=finished)
        return publish(self._folder, evidence, self._files)

    def _accept(self, evidence: Entry, path: Path) -> bool:
        gates = [finding for finding in self._findings if finding["audit"] == GATE]
        if evidence["not_run"] or any(gate["verdict"] != "not_applicable" for gate in gates):
            self._problem = f"{path} is left as it was, since this run is incomplete."
            return False
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_evidence(path / FILE_NAME if path.is_dir() else path, evidence)
        except OSError as error:
            self._problem = f"{path} cannot be written: {error.strerror}. Copy {FILE_NAME} there."
            return False
        return True


def _is_waived(finding: Entry) -> bool:
    return bool(finding["waiver"]) and finding["verdict"] == "fail"
