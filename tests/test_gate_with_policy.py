"""The gate compares all that the policy requires."""

import pytest

from synthgate.cli.main import main

# The resampler is not private, and its games would take a hundred fits to say so.
CONFTEST = "from synthgate.model import policy\npolicy.ALWAYS = {}\n"
GATE, BASELINE = ("-k", "no_regression or mine"), "--audit-baseline=baseline.json"
WORDS = {
    "age 18": "distance of column age",
    "blank": "distance of column lab",
    "amounts over 8": "distance of column amount",
    "shuffled": "relationships_preserved went from pass to fail",
    "few rows": "the change in the share of repeated rows",
    "one link": "the change in the share of impossible rows",
    "fractions": "contract went from pass to fail",
    "needs many rows": "the change in signal at ε=0.95, N=200",
}


@pytest.fixture(autouse=True)
def _small_gate(project):
    project.write("conftest.py", CONFTEST.format(("contract",)))
    project.configure("max_replicates = 15\npolicy.epsilon = 1")
    project.write(
        "audits/test_upgrade.py",
        "from synthgate import claims\ndef test_no_regression(audit):\n"
        "    audit.require(claims.no_regression, epsilons=[1, 4])\n",
    )


def gate(project, *arguments, on):
    project.pytest(*GATE, *arguments, on=on, dataset="stays")
    return {name: (f["verdict"], f["summary"]) for name, f in project.findings().items()}


@pytest.mark.parametrize("form", [pytest.param("side by side", marks=pytest.mark.slow), "baseline"])
def test_each_damage_fails_the_gate(project, stays, form):
    stays("old", noise=0.01)
    arguments = [BASELINE] * (form == "baseline")
    if arguments:
        gate(project, BASELINE, "--audit-accept-baseline", on=["old"])
    names = [stays(d, d, 'upgrade_of = "old"', noise=0.01) for d in WORDS]
    stays("same", keys='upgrade_of = "old"\nadjacency = "replace"', noise=0.012)
    found = gate(project, *arguments, on=["same", *names])
    assert found["same"][0] == "pass", found["same"]
    assert "Not compared" not in found["same"][1]
    assert (
        "the card's adjacency None → replace" in project.findings()["same"]["measures"]["changes"]
    )
    for damage, words in WORDS.items():
        assert (found[damage][0], words in found[damage][1]) == ("fail", True), found[damage]
    assert main(["report", str(project.root / "reports")]) == 0


@pytest.mark.parametrize("form", [pytest.param("side by side", marks=pytest.mark.slow), "baseline"])
def test_a_new_leak_and_a_lost_audit_of_ones_own_fail_it(project, stays, form):
    project.write("conftest.py", CONFTEST.format(("fresh_noise", "no_copied_rows")))
    # The seeded fits still sample afresh, so some pairs differ by chance, and more are needed.
    project.configure('max_replicates = 40\npolicy = {epsilon = 1, uses = ["prediction"]}')
    project.write(
        "audits/test_z.py",
        "from synthgate import claims\ndef test_mine(audit):\n    audit.require(claims.holds, "
        "measure=lambda synthetic, train, _: synthetic.equals(train), at_most=0)\n",
    )
    for name, bug in {"old": "none", "seeded": "fixed seed", "copier": "returns its input"}.items():
        older = 'upgrade_of = "old"' * (name != "old")
        project.write(
            f"synthesizers/{name}.toml",
            f'adapter = "planted-marginals"\n{older}\nparams.bug = "{bug}"',
        )
    arguments = [BASELINE] * (form == "baseline")
    if arguments:
        gate(project, BASELINE, "--audit-accept-baseline", on=["old"])
    found = gate(project, *arguments, on=["seeded", "copier"])
    assert [verdict for verdict, _ in found.values()] == ["fail"] * 2
    assert "fresh_noise went from pass to fail" in found["seeded"][1]
    assert (
        "no_copied_rows went from pass to fail; mine went from pass to fail" in found["copier"][1]
    )


@pytest.mark.slow
def test_a_baseline_for_other_uses_says_what_it_lacks(project, stays):
    project.configure('max_replicates = 8\npolicy = {epsilon = 1, uses = ["prediction"]}')
    gate(project, BASELINE, "--audit-accept-baseline", on=[stays("ours")])
    project.configure("max_replicates = 8\npolicy.epsilon = 1")
    verdict, summary = gate(project, BASELINE, on=[stays("ours", "age 18")])["ours"]
    assert verdict == "pass"
    assert "Not compared, since one side lacks them: columns" in summary


@pytest.mark.slow
def test_a_baseline_at_another_epsilon_is_refused(project, stays):
    project.configure("max_replicates = 5\npolicy.epsilon = 1")
    gate(project, BASELINE, "--audit-accept-baseline", on=[stays("ours")])
    project.configure("max_replicates = 5\npolicy.epsilon = 2")
    run = project.pytest(*GATE, BASELINE, on=[stays("ours", "age 18")], dataset="stays")
    assert (run.returncode > 0, "the policy's ε 1" in run.stdout) == (True, True)


@pytest.mark.slow
def test_a_table_with_no_target_is_gated_and_verifies(project, stays):
    project.write("conftest.py", "")
    project.write("fixtures/stays.toml", 'path = "stays.csv"')
    project.write(
        "synthesizers/new.toml", 'adapter = "example.py"\nupgrade_of = "example"\nparams.bins = 2'
    )
    verdict, summary = gate(project, on=["new"])["new"]
    assert (verdict, "the distance of column" in summary) == ("fail", True)
    assert main(["verify", str(project.root / "reports")]) == 0
