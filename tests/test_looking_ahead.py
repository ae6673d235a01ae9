"""Later audits' fits run in idle slots, and change no finding."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from synthgate.engine.slots import Slots, Ticket

AUDITS = """
import pytest
from synthgate import claims

def test_first(audit):
    audit.require(claims.reliably_viable, epsilon=2, share=0.5, rows=200)
    {}

@pytest.mark.parametrize("epsilon", [3, 4])
def test_plain(audit, epsilon):
    "It can be foreseen."
    audit.require(claims.reliably_viable, epsilon=epsilon, share=0.5, rows=200)

@pytest.mark.skip
def test_skipped(audit):
    audit.require(claims.reliably_viable, epsilon=5)

def test_guarded(audit):
    pytest.skip()
    audit.require(claims.reliably_viable, epsilon=6)

def test_computed(audit):
    audit.require(claims.reliably_viable, epsilon=pytest.skip() or 7)
"""
WAIT_FOR_LATER_FITS = """import os, pathlib, time
    store, deadline = pathlib.Path(os.environ["SYNTHGATE_CACHE"]), time.time() + 120
    while len(list(store.glob("*/fits/**/*.json"))) < 15:
        assert time.time() < deadline
        time.sleep(0.1)"""


def run(project, jobs, first_ends_with=""):
    project.jobs = jobs
    project.plant("good", "diluted", kept=1)
    project.write("audits/test_ahead.py", AUDITS.format(first_ends_with))
    project.pytest("-k", "ahead", on=["good"])
    return project.evidence()


def test_fits_run_ahead_only_for_plain_tests_and_give_the_same_findings(
    project, tmp_path, monkeypatch
):
    ahead = run(project, 3, WAIT_FOR_LATER_FITS)
    monkeypatch.setenv("SYNTHGATE_CACHE", str(tmp_path / "another"))
    alone = run(project, 1)
    assert ahead["run"]["fits"] == alone["run"]["fits"] == 15
    for one, other in zip(ahead["findings"], alone["findings"], strict=True):
        assert (one["summary"], one["measures"]) == (other["summary"], other["measures"])


def test_slots_go_to_the_current_audit_first_and_never_twice_to_one_fit():
    slots, stop = Slots(), threading.Event()
    slots.resize(3)
    same, later = Ticket("a", False, 0), Ticket("c", True, 0)

    def wait_for(ticket):
        with slots.taken(ticket, stop):
            pass

    with ThreadPoolExecutor() as threads, ExitStack() as held:
        for key in "ab":
            held.enter_context(slots.taken(Ticket(key, True, 0), stop))
        waiting = [threads.submit(wait_for, ticket) for ticket in (same, later)]
        threads.submit(wait_for, Ticket("d", False, 9)).result()
        stop.set()
        for future in waiting:
            with pytest.raises(CancelledError):
                future.result()
