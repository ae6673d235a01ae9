"""A trace's replays run in other slots too, and its result is the same."""

import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dask_cluster import Cluster
from synthgate import claims
from synthgate.tracer.draws import Draws
from synthgate.tracer.mailbox import Mailbox
from synthgate.tracer.player import AS_RECORDED
from synthgate.tracer.prefetching import Prefetcher, Source, packed, shares_of
from synthgate.tracer.recording import Knowledge, Log, Recording, Replay


@pytest.fixture
def trace(project, tmp_path, monkeypatch):
    """Traces with an empty store. Also returns how many fits the first trace's own worker ran."""
    shutil.copy(Path(__file__).parent / "planted/sharing.py", project.root / "synthesizers")
    project.declare_domain()
    logs = tmp_path / "logs"

    def trace(way, jobs):
        shutil.rmtree(logs, ignore_errors=True)
        logs.mkdir()
        if jobs == 1:
            (logs / "alone").touch()
        project.jobs = jobs
        monkeypatch.setenv("SYNTHGATE_CACHE", str(tmp_path / f"cache-{jobs}"))
        card = f'adapter = "sharing.py"\nparams = {{way = "{way}", folder = "{logs}"}}'
        project.write("synthesizers/mine.toml", card)
        finding = project.judge("mine", claims.noise_trace).to_json()
        for trial in finding["trials"]:
            del trial["seconds"], trial["peak_memory_mb"], trial["trace"]["seconds"]
        return finding, len((logs / "first").read_text().split())

    return trace


@pytest.mark.parametrize(
    ("way", "verdict", "is_shared"),
    [
        ("correct", "pass", True),
        ("overspends on one pair", "fail", True),
        ("dies elsewhere", "pass", False),
        ("differs elsewhere", "pass", False),
    ],
)
def test_the_finding_does_not_depend_on_the_slots(trace, way, verdict, is_shared):
    (alone, needed), (shared, own) = trace(way, 1), trace(way, 2)
    assert shared == alone
    assert (alone["verdict"], needed) == (verdict, alone["trials"][0]["trace"]["runs"])
    assert (own < needed) == is_shared


def test_a_cluster_shares_replays_among_its_nodes(trace, project, tmp_path):
    alone, needed = trace("correct", 1)
    cluster = Cluster(tmp_path / "cluster")
    try:
        cluster.add_workers("first", "second")
        project.options["scheduler"] = cluster.address
        shared, own = trace("correct", 2)
    finally:
        project.close()
        cluster.close()
    assert shared == alone
    assert own < needed


@pytest.mark.parametrize(
    ("replays", "start", "most", "runs_before", "expected"),
    [
        (20, 2, 8, 0, [(17, 20), (14, 17), (11, 14), (8, 11), (5, 8)]),
        (20, 1.2, 1, 0, [(11, 20)]),
        (5, 1.2, 8, 3, [(3, 5), (1, 3)]),
        (20, 30, 8, 0, []),  # a graphical model's recording takes longer than all its replays
        (20, 1.2, 0, 0, []),
    ],
)
def test_replays_are_shared_only_where_that_pays(replays, start, most, runs_before, expected):
    assert shares_of(replays, start, most, runs_before) == [range(*each) for each in expected]


def test_only_the_traces_own_replay_can_show_a_fault(tmp_path):
    table, mailbox = np.zeros((3, 2)), Mailbox(tmp_path)
    source = Source(table, Knowledge(), AS_RECORDED)
    prefetcher = Prefetcher(mailbox, 2, source, Recording(Log(Draws()), output=table))
    wanted = [(table, replace(AS_RECORDED, redraw=number)) for number in range(5)]
    prefetcher.offer(wanted, seconds=100)
    (name,) = mailbox.exchange({}, ())
    answer = [Replay(Log(Draws()), table, columns=changed) for changed in ((), ("age",))]
    mailbox.exchange({name: packed(answer)}, ())
    assert [bool(prefetcher.take(*each)) for each in wanted] == [False, False, False, True, False]
    assert not mailbox.exchange({}, ())


def test_a_replays_generators_stay_in_its_worker():
    draws = Draws()
    draws.seedings[1] = lambda: None, draws.system  # some generators cannot be pickled
    draws.order.append("drawn")
    assert pickle.loads(pickle.dumps(draws)).order == ["drawn"]
