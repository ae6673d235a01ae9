"""`synthgate release`, and the receipt that `verify` checks."""

import json
import os
import shutil

import numpy as np
import pandas as pd
import pytest

from conftest import DOMAIN, Project
from short_policy import CONFTEST, FEW, POLICY, prepare
from synthgate.cli.main import main
from synthgate.model import policy

MORE_COLUMNS = """
visits = {bounds = [0, 40], integer = true, gaps = true}
seen = {bounds = [2020-01-01, 2021-12-31], integer = true}
"=note".categories = ["=1+1", "007", "Zoë"]
"""
READS_A_FILE = """
from pathlib import Path
import example

def synthesize(train, schema, *, epsilon, **settings):
    factor = float(Path(__file__).with_name("factor").read_text())
    table, _ = example.synthesize(train, schema, epsilon=epsilon * factor, **settings)
    return table, {"epsilon_spent": epsilon}
"""


@pytest.fixture(scope="module")
def decided(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SYNTHGATE_CACHE", str(tmp_path_factory.mktemp("cache")))
        project = Project(tmp_path_factory.mktemp("decided"))
        prepare(project)
        rows = np.arange(len(project.clinic))
        more = {
            "visits": np.where(rows % 7, rows % 40, np.nan),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rows % 700, "D"),
            "=note": np.resize(["=1+1", "007", "Zoë"], len(rows)),
        }
        project.clinic.assign(**more).to_csv(project.root / "fixtures/clinic.csv", index=False)
        card = f'path = "clinic.csv"\ntarget = "outcome"{DOMAIN}{MORE_COLUMNS}'
        project.write("fixtures/clinic.toml", card)
        project.pytest("-m", "adoption", on=["good", "poor"])
    return project.root


@pytest.fixture
def root(decided, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(decided, tmp_path / "copy"))
    monkeypatch.setattr(policy, "ALWAYS", FEW)
    return tmp_path / "copy"


def release(out="out.csv", *more, name="good"):
    return main(
        ["release", "reports", f"--synthesizer={name}", "--dataset=clinic", "--out", out, *more]
    )


def test_the_table_has_the_users_types_and_its_receipt_verifies(root, capsys):
    assert release() == 0
    table = pd.read_csv("out.csv", dtype=str)
    assert len(table) == 1500
    assert set(table["'=note"]) == {"'=1+1", "007", "Zoë"}
    assert table["seen"].str.fullmatch(r"202\d-\d\d-\d\d").all()
    assert table["visits"].dropna().str.isdigit().all()
    receipt = json.loads((root / "out.csv.receipt.json").read_text())
    assert (receipt["epsilon"], receipt["releases"]) == (3, 1)
    assert "auditing and tuning on the private rows" in receipt["outside_epsilon"][0]
    assert main(["verify", "reports"]) == 0
    assert "out.csv matches its receipt" in capsys.readouterr().out

    (root / "out.csv").write_bytes((root / "fixtures/clinic.csv").read_bytes())
    assert main(["verify", "reports"]) == 1
    assert "out.csv is not the file that was released" in capsys.readouterr().out


def test_a_second_release_needs_a_flag_and_has_fresh_noise(root, capsys):
    assert [release("a.parquet"), release("b.parquet")] == [0, 1]
    assert "ε=6 in all" in capsys.readouterr().err
    assert [release("a.parquet", "--again"), release("b.parquet", "--again")] == [2, 0]
    first, second = pd.read_parquet("a.parquet"), pd.read_parquet("b.parquet")
    assert (first.equals(second), "=1+1" in set(first["=note"])) == (False, True)
    assert json.loads((root / "b.parquet.receipt.json").read_text())["total_epsilon"] == 6


@pytest.mark.parametrize(
    ("name", "old", "new", "why"),
    [
        ("fixtures/clinic.csv", "Quince", "Foxglove", "the table's hash"),
        ("fixtures/clinic.toml", "[-5, 5]", "[-6, 6]", "the table's hash"),
        ("synthesizers/planted.py", "fits_seen", "seen", "the adapter's source"),
        ("synthesizers/good.toml", "kept = 1", "kept = 0.9", "kept 1 → 0.9"),
        ("synthesizers/good.toml", ":diluted", ":copying", "the adapter"),
        ("pyproject.toml", POLICY, POLICY.replace("3", "4"), "the policy"),
        ("fixtures/clinic.toml", "path =", "unconfirmed = true\npath =", "came from the private"),
        ("reports/evidence.json", '"refuted"', '"supported"', "does not verify"),
        ("reports/report.html", "Fail", "Pass", "does not verify"),
    ],
)
def test_nothing_is_written_after_a_change(root, capsys, name, old, new, why):
    (root / name).write_text((root / name).read_text().replace(old, new))
    assert release() == 1
    assert why in capsys.readouterr().err
    assert not {"out.csv", "releases.jsonl"} & set(os.listdir())


@pytest.mark.parametrize(("name", "why"), [("poor", "is refuted"), ("example", "no decision")])
def test_nor_without_support(root, capsys, name, why):
    assert (release(name=name), (root / "out.csv").exists()) == (1, False)
    assert why in capsys.readouterr().err


def test_nor_once_a_settings_file_has_turned_the_noise_off(project, monkeypatch, capsys):
    prepare(project)
    required = (*FEW, "noise_trace")
    project.write("conftest.py", CONFTEST.replace(str(FEW), str(required)))
    project.write("synthesizers/mine.py", READS_A_FILE)
    project.write("synthesizers/mine.toml", 'adapter = "mine.py"\nnoise.complete = true')
    project.write("synthesizers/factor", "1")
    assert project.pytest("-m", "adoption", on=["mine"]).returncode == 0
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(policy, "ALWAYS", required)
    project.write("synthesizers/factor", "1000")
    assert release(name="mine") == 1
    assert "noise_trace no longer passes" in capsys.readouterr().err


@pytest.mark.parametrize("damage", [lambda _: "", lambda text: text.replace(":3", ":-3")])
def test_spent_epsilon_is_not_forgotten_with_the_list(root, capsys, damage):
    assert release() == 0
    listed = root / "releases.jsonl"
    listed.write_text(damage(listed.read_text()))
    assert release("again.csv", "--again") == 2
    assert "Restore it" in capsys.readouterr().err


@pytest.mark.parametrize("edit", [{"releases": 1, "total_epsilon": 3}, {"outside_epsilon": []}])
def test_a_receipt_that_understates_does_not_verify(root, edit):
    assert [release("a.csv"), release("b.csv", "--again")] == [0, 0]
    written = (root / "b.csv.receipt.json").read_text()
    for path in root.rglob("*.json"):
        if path.read_text() == written:
            path.write_text(json.dumps(json.loads(written) | edit))
    assert main(["verify", "reports"]) == 1


def test_the_registry_record_states_the_planned_release(root):
    record = json.loads((root / "reports/registry.json").read_text())[0]
    loss = record["deployment"]["privacy_loss"]
    assert (loss["privacy_unit"], loss["privacy_parameters"]["epsilon"]) == ("one row", 3)
