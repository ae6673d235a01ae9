"""Cheap compiling reaches only the fits whose accuracy nobody reads."""

import os

import pytest

from synthgate.model.bench import Request, Sample
from synthgate.model.plan import Point
from synthgate.session.selection import Pair

ADAPTER = """
import os
def synthesize(train, schema, **_):
    flags = os.environ.get("XLA_FLAGS", "").split()
    is_cheap = "--xla_backend_optimization_level=0" in flags
    return train, {"is_cheap": is_cheap, "own_last": flags[-1:] == ["--own"], "pid": os.getpid()}
"""
POINT = Point(1.0, 200)


@pytest.fixture
def bench_for(project, tmp_path, monkeypatch):
    """The packages hold only their names and versions."""
    project.make_public()
    project.write("synthesizers/mine.py", ADAPTER)
    search_path = [str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(search_path))
    monkeypatch.delenv("XLA_FLAGS", raising=False)

    def bench_for(library="mbi", jaxlib="0.10.2", keys=""):
        for name, version in ((library, "1"), ("jaxlib", jaxlib)):
            about = tmp_path / "site" / f"{name}.dist-info"
            about.mkdir(parents=True)
            (about / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
        card = f'adapter = "mine.py"\nrequires = ["{library}", "jaxlib"]\n{keys}'
        project.write("synthesizers/mine.toml", card)
        return project.session().bench(Pair("mine", "clinic"), "quick")

    return bench_for


def unscored(bench, replicate=0):
    (trial,) = bench.ask([Request(POINT, replicate, sample=Sample("rows", None, POINT.rows))])
    return trial


def scored(bench):
    (trial,) = bench.ask([Request(POINT, 0)])
    return trial


def test_a_scored_fit_gets_neither_the_worker_nor_the_stored_result_of_a_cheap_one(bench_for):
    bench = bench_for()
    # The first and third have the same rows and seed.
    first, second, third, fourth = (
        unscored(bench),
        unscored(bench, 1),
        scored(bench),
        unscored(bench, 2),
    )
    assert [t.info["is_cheap"] for t in (first, second, third, fourth)] == [True, True, False, True]
    assert first.table == third.table
    assert first.info["pid"] == second.info["pid"] != third.info["pid"]


@pytest.mark.parametrize(
    "setup", [{"library": "flax"}, {"jaxlib": "0.10.3"}, {"keys": "noise.shortcuts = false"}]
)
def test_other_libraries_versions_and_the_switch_get_no_flags(bench_for, setup):
    bench = bench_for(**setup)
    trial = unscored(bench)
    assert not trial.info["is_cheap"]
    assert trial.key == scored(bench).key


def test_a_file_of_the_users_flags_is_left_alone(bench_for, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "flags.txt")
    assert not unscored(bench_for()).info["is_cheap"]


def test_the_users_own_flags_come_last(bench_for, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "--own")
    info = unscored(bench_for()).info
    assert info["is_cheap"]
    assert info["own_last"]
