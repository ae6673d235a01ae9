"""Collects audits for the selected pairs, runs them, and puts their findings on pytest's reports.

Findings travel on the reports so that they also reach the controller under pytest-xdist.
"""

from __future__ import annotations

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Generator, Mapping
from dataclasses import fields
from typing import Any, TextIO

import pytest

from ..cards.workspace import Workspace
from ..claims.catalogue import is_users
from ..console import SPELL_OUT
from ..errors import InputError
from ..evidence.baseline import require_nothing_lost
from ..model.evidence import LeftOut
from ..model.finding import Finding, Heading, Verdict
from ..printing import wrapped
from ..session.options import Options
from ..session.plan import GPU, AuditSource, heading_of, plan_for
from ..session.progress import ProgressDisplay
from ..session.record import Collected
from ..session.schedule import Schedule
from ..session.selection import GATE, Pair, Selection, waiver_problems
from ..session.session import Session
from ..stats.judging import error
from .fixture import HEADING, is_audit
from .invocation import pytest_options, selected_markers
from .outcomes import AuditFixture, ClaimRefuted

_AUDIT = pytest.StashKey[AuditFixture]()
_SPARED = pytest.StashKey[str]()
_UNSELECTED = object()  # in place of a pair, for an audit that has none


class Auditor:
    def __init__(self, config: pytest.Config, workspace: Workspace) -> None:
        self.workspace = workspace
        self.is_xdist_worker = hasattr(config, "workerinput")
        self.planned: list[Heading] = []
        self.deselected: list[LeftOut] = []
        self._waiver_problems: dict[int, str] = {}
        self._cases: list[pytest.Function] = []  # every audit's, before any is deselected
        self._current_pair: tuple[str, str] | None = None
        option = config.getoption
        self.markers = selected_markers(option("markexpr"))
        self._selection = Selection(
            workspace,
            option("audit_synthesizer") or [],
            option("audit_dataset") or [],
            option("audit_profile"),
            has_baseline=bool(option("audit_baseline")),
            asks_for_gpu=GPU in self.markers,
        )
        for pair in self._selection.pairs:
            workspace.synthesizer(pair.synthesizer)
            workspace.dataset_card(pair.dataset)
        sharers = getattr(config, "workerinput", {}).get("workercount", 1)
        given = {field.name: option(f"audit_{field.name}") for field in fields(Options)}
        if given["baseline"]:
            given["baseline"] = config.invocation_params.dir / given["baseline"]
        options = Options(**{name: value for name, value in given.items() if value})
        terminal = None if self.is_xdist_worker else _uncaptured_stderr()
        self.progress = ProgressDisplay(terminal)
        self.session = Session(workspace, options, self.progress, sharers)
        if terminal:
            config.add_cleanup(terminal.close)
        config.add_cleanup(self.progress.end)
        config.add_cleanup(self.session.close)
        self.collected: set[str] = set()
        how = pytest_options(config, workspace.root)
        self.plan = plan_for(self.session, self._selection.pairs, self.markers, how)
        if config.option.setuponly and (self.plan.must_clear or options.baseline):
            raise InputError(
                "--setup-only and --setup-plan run no audit, so they would exit 0 with nothing "
                "decided. To list the audits, use --collect-only."
            )
        self._schedule = Schedule(self.session, self.plan)
        config.add_cleanup(lambda: self._schedule.stop_prefetching())

    def begin(self, request: pytest.FixtureRequest) -> AuditFixture:
        heading = request.node.stash[HEADING]
        if heading.pair != self._current_pair and not request.config.option.setuponly:
            self._begin_pair(heading, request.session.items)
        if reason := self._schedule.reason_to_skip(heading):
            request.node.stash[_SPARED] = reason
            pytest.skip(f"Not run, {reason}.")
        lenient = self.workspace.settings.allow_inconclusive
        audit = AuditFixture(heading, self.session, lenient=lenient)
        request.node.stash[_AUDIT] = audit
        position = f"audit {self.planned.index(heading) + 1} of {len(self.planned)}"
        self.progress.begin(position)
        return audit

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if not is_audit(metafunc):
            return
        name = metafunc.function.__name__.removeprefix("test_")
        self.collected.add(name)
        pairs = [
            pytest.param(pair, id=str(pair), marks=self._marks(name, pair))
            for pair in self._selection.pairs_for(name, self.plan)
        ]
        unselected = [pytest.param(_UNSELECTED, id="unselected")]
        metafunc.parametrize("audit", pairs or unselected, indirect=True)

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(self) -> Generator[None, Any, Any]:
        """Notes every case. A command that names one drops the others before any later hook."""
        made = yield
        if isinstance(made, list):
            self._cases += [item for item in made if _pair_of(item)]
        return made

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        if not (self.collected or self.session.options.baseline):
            return (yield)
        if unselected := [item for item in items if _parameters(item).get("audit") is _UNSELECTED]:
            items[:] = [item for item in items if item not in unselected]
            config.hook.pytest_deselected(items=unselected)
        yield  # -k and -m deselect here
        items.sort(key=self._place)
        for item in items:
            if _pair_of(item):
                self._select(item)
        self._note_deselected()
        self._note_idle_waivers()
        self.plan = self.plan.with_audits(self.planned)
        self._schedule = Schedule(self.session, self.plan)
        self.session.candidates = Counter(pair.dataset for pair in self._schedule.pairs)
        for_controller = getattr(config, "workeroutput", {})
        try:
            self._selection.check(self.collected)
            self._require_gate()
            if not config.option.collectonly:  # which must not download or build anything
                self._prepare()
            for_controller["synthgate_planned"] = self.cases().to_json()
        except InputError as problem:
            self.planned.clear()
            if not self.is_xdist_worker:
                raise pytest.UsageError(wrapped(str(problem))) from None
            # Raised in a worker, it would reach the user as an internal error.
            for_controller["synthgate_error"] = str(problem)
            items.clear()
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        try:
            return (yield)
        finally:
            self.progress.end()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if HEADING not in item.stash:
            return report
        if report.skipped and _SPARED in item.stash:
            report.__dict__["synthgate_spared"] = item.stash[_SPARED]
        if call.when != "call" and not report.failed:
            return report
        audit = item.stash.get(_AUDIT, None)
        findings = list(audit._findings) if audit and call.when == "call" else []
        if call.excinfo and not report.skipped and not _explains(findings):
            problem = f"The test itself raised {call.excinfo.typename}; see pytest's output."
            findings.append(error(problem))
        elif call.excinfo and findings and findings[-1].verdict is Verdict.PASS:
            findings.append(error("The test was skipped, or expected to fail, before its end."))
        elif not findings and not call.excinfo:
            report.outcome = "failed"
            report.longrepr = "The test never called audit.require, so it checked nothing."
            findings.append(error(report.longrepr))
        if findings:
            item.user_properties.append(("verdict", findings[-1].verdict.value))
            item.user_properties.append(("summary", findings[-1].summary))
            report.user_properties = list(item.user_properties)
            records = [each.under(item.stash[HEADING]) for each in findings]
            self._schedule.note(records)
            report.__dict__["synthgate"] = self.session.update(records).to_json()
        return report

    def cases(self) -> Collected:
        return Collected(
            selected=self.planned, deselected=self.deselected, waiver_problems=self._waiver_problems
        )

    def selects_gpu_card(self) -> bool:
        return any(
            self.session.inputs.synthesizer(name).card.gpu for name, _ in self._selection.pairs
        )

    def _marks(self, audit: str, pair: Pair) -> list[pytest.MarkDecorator]:
        marks = []
        if self.session.inputs.synthesizer(pair.synthesizer).card.gpu:
            marks.append(pytest.mark.gpu)
        if audit in self.plan.of(pair).required:
            marks.append(pytest.mark.adoption)
        return marks

    def _place(self, item: pytest.Item) -> tuple[int, int]:
        """Orders the tests: plain ones, then pair by pair with the policy's audits first."""
        if not (pair := _pair_of(item)):
            return -1, 0
        order = [*self.plan.of(pair).required, _name_of(item)]
        # The gate compares the user's own audits too, so it comes after them.
        place = len(order) if _name_of(item) == GATE else order.index(_name_of(item))
        return self._selection.pairs.index(pair), place

    def _begin_pair(self, first: Heading, items: list[pytest.Item]) -> None:
        self._current_pair = first.pair
        later = [
            item.stash[HEADING]
            for item in items
            if _pair_of(item) == first.pair
            and _name_of(item) != first.audit
            and not any(mark.name in ("skip", "skipif") for mark in item.iter_markers())
        ]
        self._schedule.begin(Pair(*first.pair), later)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        runs = not (session.config.option.collectonly or session.config.option.setuponly)
        try:
            if self.plan.must_clear and runs and not (self.is_xdist_worker or session.testsfailed):
                self._put_the_likeliest_first(session.items)
            return (yield)
        finally:
            self._schedule.stop_prefetching()

    def _put_the_likeliest_first(self, items: list[pytest.Item]) -> None:
        self._schedule.put_the_likeliest_first(self.progress)
        order = [None, *self._schedule.pairs]  # plain tests first
        items.sort(key=lambda item: order.index(_pair_of(item)))
        self.planned.sort(key=lambda heading: order.index(Pair(*heading.pair)))

    def _select(self, item: pytest.Item) -> None:
        assert isinstance(item, pytest.Function)
        name = _name_of(item)
        parameters = dict(_parameters(item))
        pair: Pair = parameters.pop("audit")
        waiver = self.workspace.waiver_for(name, *pair, parameters)
        if waiver:
            item.add_marker(
                pytest.mark.xfail(reason=waiver.reason, strict=True, raises=ClaimRefuted)
            )
        source = AuditSource(name, item.nodeid, item.path, item.function, parameters)
        profile = self._selection.pairs_for(name, self.plan)[pair]
        synthesizer = self.session.inputs.synthesizer(pair.synthesizer)
        item.stash[HEADING] = heading_of(source, synthesizer, pair.dataset, profile, waiver)
        self.planned.append(item.stash[HEADING])

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        for item in items:
            if pair := _pair_of(item):
                self._leave_out(_name_of(item), pair, reason="by the command", test=item.nodeid)

    def _leave_out(self, audit: str, pair: Pair, **keys: str) -> None:
        self.deselected.append(LeftOut(audit=audit, **pair._asdict(), own=is_users(audit), **keys))

    def _note_idle_waivers(self) -> None:
        cases = defaultdict(list)
        for item in self._cases:
            synthesizer, dataset = _parameters(item)["audit"]
            cases[_name_of(item), synthesizer, dataset].append(_parameters(item))
        audits = self._selection.known_audits() | self.collected
        self._waiver_problems = waiver_problems(self.workspace, audits, cases)

    def _note_deselected(self) -> None:
        """Audits that were not even collected count too, as when one file is named."""
        tests = {heading.test for heading in self.planned} | {e.test for e in self.deselected}
        self.pytest_deselected([item for item in self._cases if item.nodeid not in tests])
        listed = {(entry.audit, entry.pair) for entry in (*self.planned, *self.deselected)}
        defined = self._selection.definitions()
        found = Counter(
            name for name, _ in {(_name_of(i), i.nodeid.partition("[")[0]) for i in self._cases}
        )
        for audit in sorted(defined.keys() | self.collected):
            for pair in self._selection.pairs:
                if (audit, pair) not in listed or 0 < found[audit] < defined[audit]:
                    selected = pair in self._selection.pairs_for(audit, self.plan)
                    reason = "by the command" if selected else "by the workspace's selection"
                    self._leave_out(audit, pair, reason=reason)

    def _require_gate(self) -> None:
        if self.session.options.baseline and all(h.audit != GATE for h in self.planned):
            raise InputError(
                f"--audit-baseline needs test_{GATE}, which is not among the tests. Select it, or "
                "run `synthgate init .` to add it."
            )
        options, cards = self.session.options, self.session.inputs.synthesizer
        if options.baseline and options.accept_baseline:
            pairs = [heading.pair for heading in self.planned if heading.audit == GATE]
            replaced = [(str(cards(name).card.upgrade_of), table) for name, table in pairs]
            require_nothing_lost(options.baseline, [*pairs, *replaced])

    def _prepare(self) -> None:
        """Finds every fault in the input before the first fit."""
        for pair, gate_profile in dict.fromkeys(
            (Pair(*h.pair), h.profile if h.audit == GATE else None) for h in self.planned
        ):
            with self.progress.during(f"preparing {pair}", at_line_start=False):
                self.session.prepare(pair, gate_profile)


def _uncaptured_stderr() -> TextIO:
    """Copies the terminal's descriptor, before pytest starts to capture a test."""
    encoding = getattr(sys.__stderr__, "encoding", None)
    return os.fdopen(os.dup(2), "w", encoding=encoding, errors=SPELL_OUT)


def _parameters(item: pytest.Item) -> Mapping[str, Any]:
    callspec = getattr(item, "callspec", None)
    return callspec.params if callspec else {}


def _pair_of(item: pytest.Item) -> Pair | None:
    pair = _parameters(item).get("audit")
    return pair if isinstance(pair, Pair) else None


def _name_of(item: pytest.Item) -> str:
    assert isinstance(item, pytest.Function)
    return item.originalname.removeprefix("test_")


def _explains(findings: list[Finding]) -> bool:
    """Tells whether the last finding is why the test did not pass."""
    if not findings:
        return False
    last = findings[-1]
    compared_nothing = last.predecessor is not None and not last.is_recorded
    return last.verdict is not Verdict.PASS and (
        last.verdict is not Verdict.NOT_APPLICABLE or compared_nothing
    )
