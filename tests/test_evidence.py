"""The evidence file, `synthgate verify` and `synthgate report`."""

import hashlib
import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import jsonschema
import pytest

from conftest import MARKUP, once
from synthgate.cli.main import main
from synthgate.engine.store import Store
from synthgate.evidence import schema
from synthgate.evidence.files import content_hash, trial_checksum

FORMAT_1 = Path(__file__).parent / "released" / "0.1.0"


@pytest.fixture
def reports(audited, tmp_path):
    return Path(shutil.copytree(audited.root / "reports", tmp_path / "reports"))


@pytest.mark.no_reuse
def test_a_fresh_run_verifies_with_no_data_store_or_synthesizer(reports, capsys, tmp_path):
    assert main(["verify", str(reports)]) == 0
    assert "does not show who ran it" in capsys.readouterr().out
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
    audit_file = (audited.root / "audits" / "test_leaks.py").read_bytes()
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


@pytest.fixture
def verify(tmp_path, capsys):
    def verify(evidence):
        (tmp_path / "evidence.json").write_text(json.dumps(evidence))
        return main(["verify", str(tmp_path)]), capsys.readouterr().out

    return verify


@pytest.fixture
def small(request):
    """The evidence of two audits that pass, which is quicker to replay than that of all."""

    def run(project):
        project.plant("mine", "reporting", **{"shares.epsilon_spent": 1})
        project.pytest("-k", "budget_respected or utility_recovery", on=["mine"])

    return once(request, "small", run).evidence()


EDITS = {
    "verdict": (
        lambda e: scored(e).update(verdict="fail"),
        "test_utility_recovery[mine-clinic]: it says fail, and its trials give pass",
    ),
    "privacy verdict": (
        lambda e: e["findings"][0].update(verdict="fail"),
        "test_budget_respected[mine-clinic]: it says fail, and its trials give pass",
    ),
    "score": (lambda e: private(e).update(auc=private(e)["auc"] - 0.001), "its trials give other"),
    "removed trial": (lambda e: scored(e)["trials"].remove(private(e)), "needs is missing"),
    "repeated trial": (lambda e: scored(e)["trials"].append(private(e)), "did not ask for"),
    "threshold": (lambda e: scored(e)["arguments"].update(min_signal=0.1), "its trials give other"),
    "summary": (lambda e: scored(e).update(summary="All is well."), "give other summary"),
    "decision": (lambda e: e["decisions"]["mine"].update(decision="supported"), "other decisions"),
    "spend": (
        lambda e: e["privacy"]["mine"]["budgets"][0].update(epsilon_spent=0),
        "other privacy statements",
    ),
    "removed claim": (lambda e: scored(e).pop("claim"), "not one of synthgate's"),
    "removed subject": (lambda e: scored(e).pop("subject"), "its record is incomplete"),
    "later revision": (lambda e: scored(e).update(revision=99), "revision 99 of its claim"),
    "later rule": (lambda e: e.update(decision_revision=99), "a rule from a later synthgate"),
    "removed key": (lambda e: e.pop("run"), "$.run breaks the schema"),
}


def test_evidence_that_is_only_sealed_again_verifies(small, verify):
    status, said = verify(sealed(small))
    assert status == 0, said
    assert "2 verdicts follow from their" in said


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_caught_even_if_the_hashes_are_redone(small, verify, name):
    edit, reason = EDITS[name]
    edit(small)
    status, said = verify(sealed(small))
    assert status == 1
    assert reason in said
    assert "Mismatches: 1." in said


def test_naming_an_older_rule_does_not_spare_a_decision_its_check(small, verify):
    small["decision_revision"] = 1
    small["decisions"]["mine"]["decision"] = "supported"
    status, said = verify(sealed(small))
    assert (status, "other decisions" in said) == (1, True)


@pytest.mark.parametrize("name", ["verdict", "score", "removed trial"])
def test_an_edit_breaks_the_seals(small, verify, name):
    edit, _ = EDITS[name]
    edit(small)
    status, said = verify(small)
    assert status == 1
    assert "The content does not match its hash" in said
    assert ("of finding 2 does not match its checksum" in said) == (name == "score")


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
