"""Gathers findings from pytest's reports into the evidence and the report."""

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
from .._evidence.entries import Entry, devices_used
from .._evidence.files import FILE_NAME, FORMAT, sealed, write_evidence
from .._publishing import publish, rendered
from .._runner.scoring import evaluator
from .._selection import GATE
from . import terminal
from .running import Auditor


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
        self._evidence: Entry = {}
        self._findings: list[Entry] = []
        self._fitted: set[str] = set()
        self._used: set[str] = set()
        self._problem = ""
        self._recording = False

    def pytest_report_collectionfinish(self) -> list[str]:
        auditor = self._auditor
        lines = terminal.setting_lines(self._planned, auditor.subjects, auditor.session)
        return [f"synthgate: {line}" for line in lines] if self._planned else []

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
            took_fits = not self._fitted.issuperset(news["fitted"])
            self._absorb(news)
            # Writing takes longer than a finding that comes from the store. Under xdist, the
            # first finding is also the first that the controller hears of any audit.
            if took_fits or not self._recording:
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
        return (status[0], *terminal.label(news["findings"][-1], report)) if news else status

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
        if self._recording:
            report_path = os.path.relpath(self._folder / "report.html")
            terminal.summarize(terminalreporter, self._evidence, report_path)
        if self._problem:
            terminalreporter.write_line(f"ERROR: {self._problem}", red=True)

    def _runs_audits(self, session: pytest.Session) -> bool:
        option = session.config.option
        return bool(self._auditor.collected) and not (option.collectonly or option.setuponly)

    def _absorb(self, totals: Entry) -> None:
        self._fitted.update(totals["fitted"])
        self._used.update(totals["used"])
        for kind, entries in self._auditor.subjects.items():
            entries |= totals[kind]

    def _write(self, *, finished: bool, with_report: bool = True) -> Entry:
        settings = self._auditor.workspace.settings
        reached = {finding["test"] for finding in self._findings}
        started, clock = self._started
        synthesizers = {
            name: entry | {"ran_on": devices_used(self._findings, name)}
            for name, entry in self._auditor.subjects["synthesizers"].items()
        }
        devices = {device for entry in synthesizers.values() for device in entry["ran_on"]}
        head = {
            "format": FORMAT,
            "run": {
                "fits": len(self._fitted),
                "cached": len(self._used - self._fitted),
                "interrupted": not finished,
                "started": started.isoformat(timespec="seconds"),
                "seconds": round(monotonic() - clock, 1),
                "device": "cuda" if devices - {"CPU"} else "cpu",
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
            "synthesizers": synthesizers,
            "datasets": self._auditor.subjects["datasets"],
        }
        evidence = self._evidence = sealed(head | conclusions(head | body) | body)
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
