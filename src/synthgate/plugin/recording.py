"""Gathers findings from pytest's reports into the evidence and the report."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import sys
from collections.abc import Generator
from itertools import dropwhile
from pathlib import Path
from typing import Any

import pytest

from ..errors import InputError
from ..evidence.baseline import require_replaceable_baseline, why_no_baseline
from ..evidence.files import FILE_NAME, evidence_file, write_evidence
from ..model.evidence import Evidence
from ..model.finding import Finding
from ..session.earlier import discard_if_covered, set_aside
from ..session.plan import GPU
from ..session.publishing import publish, rendered
from ..session.record import Collected, RunRecord, Update
from . import terminal
from .report_folder import report_folder, withdraw_report
from .running import Auditor


class Recorder:
    def __init__(self, config: pytest.Config, auditor: Auditor) -> None:
        self._config, self._auditor = config, auditor
        self._folder = report_folder(config, auditor.workspace.root)
        command = shlex.join(["pytest", *map(str, config.invocation_params.args)])
        self._record = RunRecord(auditor.workspace, auditor.session.policy, auditor.plan, command)
        self._files: dict[str, bytes] = {}
        self._evidence: Evidence | None = None
        self._problem = ""
        self._remarks: list[str] = []
        self._earlier: Path | None = None
        self._recording = False

    def pytest_report_collectionfinish(self) -> list[str]:
        auditor = self._auditor
        lines = terminal.setting_lines(auditor.planned, auditor.session)
        return [f"synthgate: {line}" for line in lines] if auditor.planned else []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        restoring = contextlib.ExitStack()
        if self._runs_audits(session):
            self._recording = True
            self._record.collected = self._auditor.cases()
            self._record.add(self._auditor.session.update([]))
            try:
                # If this run is killed, an earlier run's verdicts must not pass for its own.
                self._write(finished=False)
            except InputError as error:
                self._recording = False
                raise pytest.UsageError(str(error)) from None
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
        if sent := getattr(report, "synthgate", None):
            update = Update.model_validate(sent)
            took_fits = not self._record.fitted.issuperset(update.fitted)
            self._record.add(update)
            # Writing takes longer than a finding that comes from the store. Under xdist, the
            # first finding is also the first that the controller hears of any audit.
            if took_fits or not self._recording:
                with contextlib.suppress(OSError, InputError):  # the last write will report it
                    self._write(finished=False, with_report=not self._recording)
            self._recording = True
        elif reason := getattr(report, "synthgate_spared", None):
            self._record.spared[report.nodeid] = reason
        elif report.failed:
            # A case's id is made of its parameters, which may be private values.
            self._record.failed_tests.append(report.nodeid.partition("[")[0])

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        """Gives a synthesizer's decision when its last audit ends, if others are still to come."""
        from_this = dropwhile(lambda heading: heading.test != nodeid, self._auditor.planned)
        names = [heading.synthesizer for heading in from_this]
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if reporter and len(names) > 1 and names[0] not in names[1:]:
            terminal.say_so_far(reporter, self._record.evidence(finished=True), names[0])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._record.failed_tests.append(report.nodeid)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        output = getattr(node, "workeroutput", {})
        if cases := output.get("synthgate_planned"):
            self._record.collected = Collected.model_validate(cases)
        self._problem = output.get("synthgate_error", self._problem)

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> Generator[None, Any, Any]:
        status = yield
        if not (sent := getattr(report, "synthgate", None)):
            return status
        last = Finding.model_validate(sent["findings"][-1] | {"trials": []})
        return status[0], *terminal.label(last, report)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._problem:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        interrupted = session.exitstatus == pytest.ExitCode.INTERRUPTED
        # It may have been stopped while an environment was being built.
        self._recording |= interrupted and self._runs_audits(session)
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            self._explain_empty_selection()
        if not self._recording:
            if session.exitstatus != pytest.ExitCode.OK:
                self._remarks.append(withdraw_report(session.config, self._auditor.workspace.root))
            return
        if self._auditor.collected:  # under xdist, the workers did that
            self._record.collected = self._auditor.cases()
        self._record.add(self._auditor.session.update([]))
        try:
            with self._auditor.progress.during("writing the report", at_line_start=False):
                evidence = self._write(finished=not (interrupted or self._stopped_early(session)))
        except InputError as error:
            self._fail(session, str(error))
        except OSError as error:
            fix = "Free some space and run again; finished trials are reused."
            self._fail(session, f"{self._folder} cannot be written: {error.strerror}. {fix}")
        else:
            self._conclude(session, evidence)

    def _conclude(self, session: pytest.Session, evidence: Evidence) -> None:
        """Tidies up after a written report, and turns red a run that shows less than was asked."""
        if self._earlier and not discard_if_covered(self._earlier, evidence):
            place = os.path.relpath(self._earlier)
            self._remarks.append(f"This run does not repeat all of the last one, kept in {place}.")
        if any(finding.out_of_time for finding in evidence.findings):
            self._fail(session, "The time budget cut this run short.")
        options = self._auditor.session.options
        is_green = session.exitstatus == pytest.ExitCode.OK
        if options.accept_baseline and options.baseline:
            try:
                _accept(evidence, options.baseline)
            except InputError as error:
                self._fail(session, str(error))
        elif is_green and not any(f.verdict in ("pass", "fail") for f in evidence.findings):
            self._fail(session, "No audit reached a pass or a fail, so this run is no evidence.")
        if self._auditor.plan.must_clear and is_green and not evidence.clears_all:
            self._fail(session, "Not every decision is supported or waived.")

    def _fail(self, session: pytest.Session, problem: str) -> None:
        self._problem = problem
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._recording and self._evidence:
            report_path = os.path.relpath(self._folder / "report.html")
            terminal.summarize(terminalreporter, self._evidence, report_path)
        while self._remarks:
            if remark := self._remarks.pop(0):
                terminalreporter.write_line(remark, yellow=True)
        if self._problem:
            terminalreporter.write_line(f"ERROR: {self._problem}", red=True)

    def pytest_unconfigure(self) -> None:
        """Prints the remarks that are left, since after a usage error there is no summary."""
        for remark in filter(None, self._remarks):
            print(remark, file=sys.stderr)

    def _explain_empty_selection(self) -> None:
        if GPU in self._auditor.markers and not self._auditor.selects_gpu_card():
            self._remarks.append(
                "-m gpu selects nothing, since no selected synthesizer's card has gpu = true. "
                "Leave -m gpu out, or name one that has, as with --audit-synthesizer dp-vae."
            )

    def _stopped_early(self, session: pytest.Session) -> bool:
        """Tells whether -x or the like left out audits, which could have counted against a pair."""
        reached = {finding.test for finding in self._record.findings} | self._record.spared.keys()
        unreached = any(heading.test not in reached for heading in self._record.collected.selected)
        return bool(session.shouldfail) and unreached

    def _runs_audits(self, session: pytest.Session) -> bool:
        option = session.config.option
        return bool(self._auditor.collected) and not (option.collectonly or option.setuponly)

    def _write(self, *, finished: bool, with_report: bool = True) -> Evidence:
        if self._evidence is None:
            self._earlier = set_aside(self._folder)
        evidence = self._evidence = self._record.evidence(finished=finished)
        if with_report:  # charts take too long to draw after every finding
            self._files = rendered(self._folder, evidence, with_history=finished)
        return publish(self._folder, evidence, self._files)


def _accept(evidence: Evidence, path: Path) -> None:
    """Writes the evidence as the new baseline, or raises InputError."""
    if reason := why_no_baseline(evidence):
        raise InputError(f"No baseline was written to {path}, since {reason}.")
    try:
        require_replaceable_baseline(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_evidence(evidence_file(path), evidence)
    except OSError as error:
        raise InputError(
            f"{path} cannot be written: {error.strerror}. Copy {FILE_NAME} there."
        ) from None
