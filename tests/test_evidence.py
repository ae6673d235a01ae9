"""The evidence file, `synthgate verify` and `synthgate report`."""

import hashlib
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import jsonschema
import pytest

from conftest import MARKUP
from synthgate.cli.main import main
from synthgate.decision.rule_1 import _NEEDED, _decision
from synthgate.engine.store import Store
from synthgate.evidence import schema
from synthgate.evidence.files import content_hash, trial_checksum
from synthgate.model.finding import Finding

FORMAT_1 = Path(__file__).parent / "released" / "0.1.0"


@pytest.fixture
def reports(audited, tmp_path):
    return Path(shutil.copytree(audited.root / "reports", tmp_path / "reports"))


def test_a_fresh_run_verifies_with_no_data_store_or_synthesizer(reports, capsys, tmp_path):
    assert main(["verify", str(reports)]) == 0
    assert "consistency only" in capsys.readouterr().out
    page = (reports / "report.html").read_bytes()
    (reports / "report.html").unlink()
    assert main(["report", str(reports)]) == 0
    assert (reports / "report.html").read_bytes() == page
    assert not (tmp_path / "cache").exists()


def test_the_evidence_says_what_was_run_and_what_was_not(audited):
    evidence = audited.evidence()
    assert "error" not in {finding["verdict"] for finding in evidence["findings"]}
    assert evidence["run"]["command"].startswith("pytest audits/")
    assert [entry["audit"] for entry in evidence["deselected"]] == ["recovery_is_general"]
    audit_file = (audited.root / "audits" / "test_privacy.py").read_bytes()
    assert evidence["findings"][0]["audit_file_hash"] == hashlib.sha256(audit_file).hexdigest()
    statement = evidence["privacy"][MARKUP]
    assert statement["budgets"][0]["epsilon_spent"] == "unknown"
    assert statement["domain"]["clinic"].startswith("read from the private rows")
    assert evidence["decisions"][MARKUP]["decision"] == "refuted"


def scored(evidence):
    return next(f for f in evidence["findings"] if f["audit"] == "utility_recovery")


def private(evidence):
    return next(t for t in scored(evidence)["trials"] if t["role"] == "private")


def sealed(evidence):
    for trial in (trial for finding in evidence["findings"] for trial in finding["trials"]):
        trial["checksum"] = trial_checksum(trial)
    evidence["integrity"]["content"] = content_hash(evidence)
    return evidence


EDITS = {
    "verdict": lambda e: scored(e).update(verdict="fail"),
    "privacy verdict": lambda e: e["findings"][0].update(verdict="fail"),
    "score": lambda e: private(e).update(auc=private(e)["auc"] - 0.001),
    "removed trial": lambda e: scored(e)["trials"].remove(private(e)),
    "repeated trial": lambda e: scored(e)["trials"].append(private(e)),
    "threshold": lambda e: scored(e)["arguments"].update(min_signal=0.1),
    "summary": lambda e: scored(e).update(summary="All is well."),
    "decision": lambda e: e["decisions"]["example"].update(decision="supported"),
    "removed claim": lambda e: scored(e).pop("claim"),
    "removed subject": lambda e: scored(e).pop("subject"),
    "later revision": lambda e: scored(e).update(revision=99),
    "later rule": lambda e: e.update(decision_revision=99),
    "removed key": lambda e: e.pop("run"),
}


@pytest.mark.parametrize("edit", ["verdict", "score", "removed trial"])
def test_an_edit_of_a_fresh_run_is_caught(audited, tmp_path, edit):
    evidence = audited.evidence()
    EDITS[edit](evidence)
    (tmp_path / "evidence.json").write_text(json.dumps(evidence))
    assert main(["verify", str(tmp_path)]) == 1


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_caught_even_if_the_hashes_are_redone(tmp_path, monkeypatch, edit):
    evidence = json.loads((FORMAT_1 / "evidence.json").read_text())
    monkeypatch.setattr("synthgate.run.checking.version", lambda _: "0.1.0")
    EDITS[edit](evidence)
    (tmp_path / "evidence.json").write_text(json.dumps(sealed(evidence)))
    assert main(["verify", str(tmp_path)]) == 1


def test_a_removed_finding_and_an_edited_page_are_caught(tmp_path, capsys):
    reports = tmp_path
    shutil.copy(FORMAT_1 / "evidence.json", reports)
    assert main(["report", str(reports)]) == 0
    page = reports / "report.html"
    page.write_text(page.read_text().replace("Pass", "Fail"))
    assert main(["verify", str(reports)]) == 1
    assert "report.html was not rendered from this evidence" in capsys.readouterr().out
    evidence = json.loads((reports / "evidence.json").read_text())
    del evidence["findings"][0]
    (reports / "evidence.json").write_text(json.dumps(evidence))
    assert main(["report", str(reports)]) == 2
    assert "was changed after its run" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["report.html", "summary.md"])
def test_an_edited_page_is_caught_even_if_its_hash_is_redone(reports, capsys, name):
    page, evidence = reports / name, json.loads((reports / "evidence.json").read_text())
    page.write_bytes(page.read_bytes().replace(b"Fail", b"Pass"))
    evidence["integrity"]["files"][name] = hashlib.sha256(page.read_bytes()).hexdigest()
    (reports / "evidence.json").write_text(json.dumps(evidence))
    assert main(["verify", str(reports)]) == 1
    assert f"{name} was not rendered from this evidence" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["verify", "report"])
@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot be read"), ("{", "is not JSON"), ('{"format": 2}', "later synthgate")],
)
def test_bad_input_exits_2(tmp_path, capsys, command, content, message):
    if content:
        (tmp_path / "evidence.json").write_text(content)
    assert main([command, str(tmp_path)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
def test_a_signature_names_who_vouches_for_it(tmp_path, capsys):
    evidence, key, signers = (tmp_path / name for name in ("evidence.json", "key", "signers"))
    shutil.copy(FORMAT_1 / "evidence.json", evidence)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"ci {key.with_suffix('.pub').read_text()}")
    verify = ["verify", str(tmp_path), "--signers", str(signers)]
    assert main(verify) == 1
    subprocess.run(["ssh-keygen", "-Y", "sign", "-n", "synthgate", "-f", key, evidence], check=True)
    assert main(verify) == 0
    assert "signed by ci" in capsys.readouterr().out
    evidence.write_bytes(evidence.read_bytes() + b" ")
    assert main(verify) == 1


@pytest.mark.slow
def test_a_series_of_runs_shows_how_the_findings_moved(project):
    for folder, needs in [("first", 120), ("second", 9999)]:
        project.plant("mine", "by_rows", needs=needs)
        project.pytest(
            "-k", "utility_recovery or boundary", f"--audit-report={folder}", on=["mine"]
        )
    second = project.root / "second"
    assert main(["report", str(second), "--history", str(project.root / "first")]) == 0
    page = (second / "report.html").read_text()
    moved = page[page.index('id="part-versions"') : page.index('id="part-comparison"')]
    for before, after in [("badge pass", "badge fail"), ("(100, 150]", "above 1,200")]:
        assert moved.index(before) < moved.index(after)
    assert "<svg" in moved
    assert main(["verify", str(second)]) == 0


PRIVATE = dict.fromkeys(_NEEDED, "pass")


@pytest.mark.parametrize(
    ("verdicts", "decision"),
    [
        (PRIVATE | {"utility_recovery": "pass", "viable_at_ratio": "not_applicable"}, "supported"),
        ({"utility_recovery": "pass"}, "incomplete"),
        (PRIVATE | {"contract": "pass"}, "incomplete"),
        (PRIVATE | {"utility_recovery": "pass", "fresh_noise": "not_applicable"}, "incomplete"),
        (PRIVATE | {"utility_recovery": "pass", "contract": "error"}, "incomplete"),
        (PRIVATE | {"utility_recovery": "fail", "contract": "error"}, "refuted"),
    ],
)
def test_the_first_rule_stays_as_it_was_released(verdicts, decision):
    some = json.loads((FORMAT_1 / "evidence.json").read_text())["findings"][0]
    named = [{"audit": a, "claim": a, "topic": None, "verdict": v} for a, v in verdicts.items()]
    entries = [Finding.model_validate(some | keys) for keys in named]
    assert _decision(entries).decision == decision


def test_format_1_evidence_still_verifies_and_renders(tmp_path):
    shutil.copy(FORMAT_1 / "evidence.json", tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    assert main(["verify", str(tmp_path)]) == 0


def test_a_format_1_store_still_opens_whole(tmp_path):
    with tarfile.open(FORMAT_1 / "store.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    records = [(path.parts[-3], path.stem) for path in tmp_path.glob("trials-v1/*/*/*.json")]
    store = Store(tmp_path)
    assert {kind for kind, _ in records} == {"fits", "scores"}
    for kind, key in records:
        record = store.read(kind, key)
        assert record
        assert ("table" in record) == (store.read_table(key) is not None)


def test_the_schema_is_generated_from_the_records_and_fits_old_and_new_evidence(audited):
    written = json.loads(schema.PATH.read_text())
    assert written == json.loads(schema.generated()), "run python -m synthgate.evidence.schema"
    for evidence in (audited.evidence(), json.loads((FORMAT_1 / "evidence.json").read_text())):
        jsonschema.validate(evidence, written)
