"""No run replaces a file that synthgate did not write."""

import pytest

from synthgate import Audit, InputError, claims
from synthgate.cli.main import main

MINE = "id,note\n1,mine\n"


def test_a_table_is_not_taken_for_the_baseline(project):
    table = project.root / "fixtures/clinic.csv"
    before = table.read_bytes()
    accept = "--audit-baseline=fixtures/clinic.csv", "--audit-accept-baseline"
    run = project.pytest("-k", "no_regression", *accept, on=["example"])
    assert run.returncode == pytest.ExitCode.USAGE_ERROR
    assert "clinic.csv would be replaced, and synthgate did not write it" in run.stdout
    assert table.read_bytes() == before


@pytest.mark.parametrize(
    "name", ["trials.csv", "summary.md", "report.html", "registry.json", "evidence.json"]
)
def test_a_users_file_in_the_report_folder_stays(project, name):
    project.write(f"reports/{name}", MINE)
    for dataset in ("clinic", "absent"):  # a run that cannot start writes there too
        run = project.pytest("-k", "budget", on=["example"], dataset=dataset)
        assert run.returncode == pytest.ExitCode.USAGE_ERROR
        assert (project.root / "reports" / name).read_text() == MINE
        assert (f"{name} would be replaced" in run.stdout) == (dataset == "clinic")


def test_nor_do_python_and_the_report_command_replace_one(project):
    summary = project.root / "reports/summary.md"
    with Audit("example", "clinic", workspace=project.root, jobs=1) as audit:
        audit.judge(claims.budget_respected, epsilons=[1])
        audit.report()
        edited = summary.read_text() + "A remark of mine.\n"
        summary.write_text(edited)
        audit.report()
        (kept,) = project.root.glob("reports/earlier/*/summary.md")
        assert kept.read_text() == edited

        summary.write_text(MINE)
        with pytest.raises(InputError, match="did not write it"):
            audit.report()
    assert main(["report", str(summary.parent)]) == 2
    assert summary.read_text() == MINE


def test_nor_is_one_in_the_private_folder(project):
    (project.root / "private").mkdir()
    project.write("private/dataframe.notes.txt", MINE)
    with pytest.raises(InputError, match="did not write it"):
        Audit("example", project.clinic, workspace=project.root)
    assert (project.root / "private/dataframe.notes.txt").read_text() == MINE
