"""What users wrote and stored with 0.2.0 keeps working. `released/record.py` recorded it."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from conftest import Project
from released.record import RUNS
from synthgate.cli.main import main

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    with tarfile.open(RELEASED / "0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def read(path):
    return json.loads(Path(path).read_text())


def as_recorded(*arguments):
    command = [sys.executable, RELEASED / "as_recorded.py", *arguments]
    return subprocess.run(command, env=Project.environment(), capture_output=True, text=True)


def differences(old, new, path=""):
    """Where `new` lacks or changes something. It may add keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "absent"), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, both in enumerate(zip(old, new, strict=True)):
            yield from differences(*both, f"{path}[{index}]")
    elif new != (pytest.approx(old) if isinstance(old, float) else old):
        yield f"{path}: {old!r} became {new!r}"


def test_every_claim_and_decision_is_on_record(workspace):
    runs = [read(f"recorded/{name}/evidence.json") for name in RUNS]
    findings = [finding for run in runs for finding in run["findings"]]
    decided = {f["claim"] for f in findings if f["verdict"] in ("pass", "fail")}
    assert decided == set(read("recorded/program.json")["claims"])
    decisions = {own["decision"] for run in runs for own in run["decisions"].values()}
    assert decisions == {"supported", "refuted", "waived", "incomplete"}


@pytest.mark.parametrize("name", RUNS)
def test_evidence_verifies_and_renders(workspace, name, capsys):
    folder = f"recorded/{name}"
    assert main(["verify", folder]) == 0
    said = capsys.readouterr().out
    assert "report.html could not be checked, since synthgate 0.2.0 wrote it" in said
    assert "names no ε" in said
    Path(folder, "report.html").unlink()
    assert main(["report", folder]) == 0
    page = Path(folder, "report.html").read_text()
    for finding in read(f"{folder}/evidence.json")["findings"]:
        assert f'id="{finding["audit"]}"' in page


@pytest.mark.parametrize("name", RUNS)
def test_a_command_exits_as_it_did_and_reuses_its_fits(workspace, name):
    command = read("recorded/commands.json")[name]

    run = as_recorded("pytest", *command["arguments"])

    assert run.returncode == command["exit"], run.stdout + run.stderr
    old, new = read(f"recorded/{name}/evidence.json"), read("reports/evidence.json")
    pairs = list(zip(old["findings"], new["findings"], strict=True))
    revised = [
        both
        for both in pairs
        if max([both[1]["revision"], *both[1]["inner_revisions"].values()]) > 1
    ]
    assert new["run"]["fits"] == 0 or revised
    for before, now in revised:  # a keener procedure asks for other trials
        assert now["verdict"] == before["verdict"]
        old["findings"].remove(before)
        new["findings"].remove(now)
    for finding in old["findings"]:
        del finding["summary"]  # its words may improve
        for trial in finding["trials"]:
            del trial["checksum"]
    for key in ("findings", "not_run", "deselected", "waivers", "synthesizers", "datasets"):
        assert not list(differences(old[key], new[key], key))
    assert old.keys() <= new.keys()
    assert old["run"].keys() <= new["run"].keys()


def test_the_baseline_stops_a_worse_version(workspace):
    card = workspace / "synthesizers" / "by-rows.toml"
    card.write_text(card.read_text().replace("params.needs = 190", "params.needs = 9000"))

    run = as_recorded("pytest", *read("recorded/commands.json")["gated"]["arguments"])

    assert run.returncode == 1
    assert "FAIL no_regression: by-rows on clinic regressed from the baseline" in run.stdout


def test_the_program_gets_what_it_got(workspace):
    run = as_recorded("program.py")
    assert run.returncode == 0, run.stderr
    assert not list(differences(read("recorded/program.json"), json.loads(run.stdout)))
