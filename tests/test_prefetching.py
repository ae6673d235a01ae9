"""Later audits' fits run in idle slots, and change no finding."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack
from runpy import run_path
from unittest.mock import Mock, call

import pytest

from synthgate import Audit, claims
from synthgate.engine.runner import Runner
from synthgate.engine.slots import Slots, Ticket
from synthgate.folders import starter_folder

POLICY = """
[tool.synthgate.policy]
epsilon = 3
uses = ["prediction"]
also_require = ["reliably_viable", "viable_at_ratio"]
thresholds.reliably_viable = { share = 0.5, rows = 200 }
thresholds.viable_at_ratio = { ratio = 20 }
"""
AUDITS = """
import os, pathlib, time
import pytest
from synthgate import claims

def test_useful_for_prediction(audit):
    audit.require(claims.useful_for_prediction)
    store, deadline = pathlib.Path(os.environ["SYNTHGATE_CACHE"]), time.time() + 120
    while len(list(store.glob("*/fits/**/*.json"))) < {}:
        assert time.time() < deadline
        time.sleep(0.1)

def test_reliably_viable(audit):
    audit.require(claims.reliably_viable)

@pytest.mark.skip
def test_viable_at_ratio(audit):
    audit.require(claims.viable_at_ratio)

def test_baseline_gap_closes(audit):
    pytest.skip("The policy does not require it, so nothing says which fits it would ask for.")

def test_utility_recovery(audit):
    pytest.skip("Nor this one.")
"""
NOTES_PREFETCHING = """
import pytest
from synthgate.engine.runner import Runner

Runner.prefetching = lambda _, *works: pytest.exit(f"audits prefetched: {len(works)}")
"""


def run(project, jobs, fits_before_the_second_test=0):
    project.jobs = jobs
    project.configure(POLICY)
    project.plant("good", "diluted", kept=1)
    for path in (project.root / "audits").glob("*.py"):
        path.unlink()
    project.write("audits/test_ahead.py", AUDITS.format(fits_before_the_second_test))
    assert "2 passed, 3 skipped" in project.pytest(on=["good"]).stdout
    return project.evidence()


def test_required_audits_are_prefetched_with_the_same_fits_and_findings(
    project, tmp_path, monkeypatch
):
    alone = run(project, 1)
    monkeypatch.setenv("SYNTHGATE_CACHE", str(tmp_path / "another"))
    ahead = run(project, 3, alone["run"]["fits"])
    assert ahead["run"]["fits"] == alone["run"]["fits"] == 10
    for one, other in zip(ahead["findings"], alone["findings"], strict=True):
        assert (one["summary"], one["measures"]) == (other["summary"], other["measures"])


def test_a_decision_from_python_starts_nothing_after_a_known_leak(project, monkeypatch):
    project.configure(POLICY)
    with Audit("planted-overspender", "clinic", workspace=project.root, jobs=2) as audit:
        assert audit.judge(claims.budget_respected).verdict == "fail"
        monkeypatch.setattr(Runner, "ahead", lambda _: pytest.fail("It began to prefetch."))
        decided = audit.decide()
    assert decided.decision == "refuted"
    assert [finding.audit for finding in decided.evidence.findings] == ["budget_respected"]


@pytest.mark.parametrize("kept_out", [Ticket("a", False, 0), Ticket("c", True, 0)])
def test_slots_go_to_the_current_audit_first_and_never_twice_to_one_fit(kept_out):
    slots, stop = Slots(), threading.Event()
    slots.resize(3)

    def wait_for(ticket):
        with slots.taken(ticket, stop):
            pass

    with ThreadPoolExecutor() as threads, ExitStack() as held:
        for key in "ab":
            held.enter_context(slots.taken(Ticket(key, True, 0), stop))
        waiting = threads.submit(wait_for, kept_out)
        threads.submit(wait_for, Ticket("d", False, 9)).result()
        stop.set()
        with pytest.raises(CancelledError):
            waiting.result()


def test_no_slot_is_kept_free_while_the_current_audit_waits_for_a_prefetched_fit():
    slots, never = Slots(), threading.Event()
    slots.resize(2)

    def wait_for(ticket):
        with slots.taken(ticket, never):
            pass

    with ThreadPoolExecutor() as threads, slots.taken(Ticket("a", True, 0), never):
        threads.submit(wait_for, Ticket("a", False, 0))
        threads.submit(wait_for, Ticket("b", True, 0)).result(timeout=60)


def test_each_starter_audit_asks_for_its_own_claim_as_prefetching_does():
    for file in starter_folder().glob("audits/test_*.py"):
        tests = {name: test for name, test in run_path(file).items() if name.startswith("test_")}
        for name, test in tests.items():
            test(audit := Mock())
            assert audit.mock_calls == [call.require(getattr(claims, name.removeprefix("test_")))]


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_audit_that_is_not_required_is_prefetched_from_an_unedited_file(project, is_edited):
    project.jobs = 2
    project.plant("good", "diluted", kept=1)
    if is_edited:
        recovery = project.root / "audits/test_recovery.py"
        recovery.write_text(f"{recovery.read_text()}# edited\n")
    project.write("audits/conftest.py", NOTES_PREFETCHING)
    output = project.pytest("-s", "-k", "contract or utility_recovery", on=["good"]).stdout
    assert f"audits prefetched: {0 if is_edited else 1}" in output
