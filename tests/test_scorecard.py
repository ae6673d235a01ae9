"""The scorecard resumes from its results, and its page says no more than they do."""

import runpy
import shutil
import sys
from argparse import Namespace
from copy import deepcopy
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import pytest

from synthgate.cards.workspace import Workspace
from synthgate.cli.init import write_workspace

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "studies" / "scorecard"


@pytest.fixture
def scorecard(monkeypatch, tmp_path):
    """The study's script, with a copy of its results."""
    monkeypatch.syspath_prepend(FOLDER)
    script = SimpleNamespace(**runpy.run_path(str(FOLDER / "run.py")))
    script.results.RESULTS = Path(shutil.copy(FOLDER / "results.json", tmp_path))
    yield script
    del sys.modules["results"], sys.modules["page"]


def row(code="now", synthgate=None, trace="pass", k_marginal=958):
    return {
        "synthgate": synthgate or version("synthgate"),
        "code": code,
        "version": "1",
        "decision": "supported",
        "by_use": {"statistics": "supported"},
        "one_signal": None,
        "seconds": 1,
        "findings": {
            "noise_trace": {"verdict": trace},
            "relationships_preserved": {"verdict": "pass", "k_marginal": k_marginal},
        },
    }


def test_the_page_is_that_of_the_results(scorecard, tmp_path):
    scorecard.write_page(scorecard.STUDY, scorecard.results.stored(), tmp_path)
    assert (tmp_path / "scorecard.md").read_text() == (ROOT / "docs" / "scorecard.md").read_text()


@pytest.mark.parametrize(
    ("on_adult", "to_run"),
    [
        (row(), ["nist-demographic", "nhanes"]),
        (row(code="before"), ["adult-edges", "nist-demographic", "nhanes"]),
        (row(synthgate="0.4.0"), ["adult-edges", "nist-demographic", "nhanes"]),
        (row(trace="fail"), []),
        (row(trace="fail", code="before"), ["adult-edges", "nist-demographic", "nhanes"]),
    ],
)
def test_only_rows_that_are_not_current_are_run(scorecard, monkeypatch, tmp_path, on_adult, to_run):
    ran = []
    scorecard.results.RESULTS.write_text("{}")
    scorecard.results.store(scorecard.STUDY, "mst", "adult-edges", on_adult)
    monkeypatch.setattr(scorecard.results, "code_of", lambda *_: "now")
    scorecard.bring_up_to_date.__globals__["study"] = lambda name, table, *_: ran.append(table)
    scorecard.bring_up_to_date("mst", Namespace(workspace=tmp_path, table=None, list=False))
    assert ran == to_run


def test_a_new_row_drops_those_that_it_replaces(scorecard):
    results = scorecard.results
    results.RESULTS.write_text('{"aim": {"adult-narrow": {}}, "mst": {"nhanes": {}}}')
    results.store(scorecard.STUDY, "aim", "nist-demographic", row())
    results.store(scorecard.STUDY, "mst", "adult-edges", row())
    assert {name: list(rows) for name, rows in results.stored().items()} == {
        "aim": ["nist-demographic"],
        "mst": ["adult-edges", "nhanes"],
    }
    results.store(scorecard.STUDY, "mst", "adult-edges", row(trace="fail"))
    assert list(results.stored()["mst"]) == ["adult-edges"]


def test_a_rows_code_follows_settings_and_not_prose(scorecard, tmp_path):
    write_workspace(root := tmp_path / "workspace")

    def code(keys):
        (root / "synthesizers" / "mine.toml").write_text(f'adapter = "mst"\n{keys}')
        return scorecard.results.code_of(Workspace.open(root), "mine", "nist-demographic")

    assert code("") == code('description = "Mine."') != code("params.bins = 5")
    assert not (tmp_path / "cache" / "environments").exists()


def test_a_score_far_from_nists_needs_an_explanation(scorecard, tmp_path):
    study = deepcopy(scorecard.STUDY)
    nist = study["setups"]["mst"]["nist"] = {"score": 958}

    def page(score):
        scorecard.write_page(study, {"mst": {"nist-demographic": row(k_marginal=score)}}, tmp_path)
        return (tmp_path / "scorecard.md").read_text()

    assert "| `mst` | 963 | 958 |" in page(963)
    with pytest.raises(SystemExit, match="scores 952"):
        page(952)
    nist["difference"] = "The cause."
    assert "`mst`: The cause." in page(952)
