"""Selection, markers, options, interruption, and staying out of other projects."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

import warm
from conftest import share_scores
from synthgate.model.policy import ALWAYS


def collected(run):
    return [line.partition("::")[2] for line in run.stdout.splitlines() if "::test_" in line]


def test_the_first_run_decides_then_finds_a_bug_and_gpu_adds_a_decision(project):
    papers = ["utility_recovery", "viable_at_ratio", "model_size_invariance"]
    required = [*ALWAYS, "useful_for_prediction", "columns_preserved", "relationships_preserved"]
    assert collected(project.pytest("--collect-only", "-q")) == [
        *(f"test_{audit}[bayes-tree-adult]" for audit in required),
        "test_noise_trace[privbayes-banknote]",
        "test_utility_recovery[dp-vae-medium-adult-reduced]",
        "test_viable_at_ratio[dp-vae-medium-adult-reduced]",
        "test_model_size_invariance[dp-vae-adult-reduced]",
    ]
    on_gpu = collected(project.pytest("--collect-only", "-q", "-m", "gpu"))
    # A pass of the trace then spares the games.
    required = [*ALWAYS, "no_domain_leak", "empirical_epsilon", "useful_for_prediction"]
    assert set(on_gpu) == {f"test_{audit}[dp-vae-adult-reduced]" for audit in papers + required}
    assert not (project.root / "reports" / "evidence.json").exists()


def test_without_a_gpu_the_cpu_is_used_and_named(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    project.plant("capable", "by_epsilon", "gpu = true")
    project.plant("plain", "by_epsilon")

    run = project.pytest(
        "-m", "gpu", "-k", "contract", "--audit-report=out", on=["capable", "plain"]
    )

    assert run.returncode == 0, run.stdout
    assert "capable runs on the CPU, since no GPU was found" in run.stdout
    assert list(project.evidence("out")["synthesizers"]) == ["capable"]
    assert project.evidence("out")["run"]["device"] == "cpu"
    refused = project.pytest("--audit-device=cuda", on=["capable"])
    assert refused.returncode == pytest.ExitCode.USAGE_ERROR
    assert "finds no CUDA GPU" in refused.stdout


SELECT = '[[tool.synthgate.select]]\nsynthesizer = "example"\ndataset = "{}"\naudits = ["{}"]'


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["--audit-synthesizer=privbays"], None, "Did you mean 'privbayes'?"),
        (["--audit-jobs=0"], None, "not a whole number above zero"),
        (["--audit-timeout=nan"], None, "not a number above zero"),
        (["--audit-dataset=iris", "--audit-report=conftest.py"], None, "--audit-report"),
        ([], SELECT.format("iris", "utility_recovry"), "Did you mean 'utility_recovery'?"),
        ([], SELECT.format("typo", "contract"), "Did you mean 'outcome'?"),
        (["-n2"], SELECT.format("typo", "contract"), "Did you mean 'outcome'?"),
        ([], "", "Nothing is selected"),
    ],
)
def test_bad_input_is_a_usage_error(project, arguments, settings, message):
    project.write("fixtures/typo.toml", 'path = "clinic.csv"\ntarget = "outcom"')
    if settings is not None:
        project.configure(settings)

    run = project.pytest(*arguments)

    assert run.returncode == pytest.ExitCode.USAGE_ERROR, run.stdout
    assert message in run.stdout
    assert "Traceback" not in run.stdout


def test_a_broken_audit_is_an_error_in_the_evidence(project):
    project.write(
        "audits/test_mine.py",
        """
from synthgate import claims

def test_mine_forgets(audit):
    pass

def test_mine_raises(audit):
    raise KeyError

def test_mine_has_no_privacy(audit):
    audit.require(claims.viable_at_ratio, epsilon=0)
""",
    )

    run = project.pytest("-k", "mine", on=["example"])

    assert "3 failed" in run.stdout
    evidence = project.evidence()
    assert [finding["verdict"] for finding in evidence["findings"]] == ["error"] * 3
    assert "epsilon is 0" in evidence["findings"][2]["summary"]
    assert evidence["run"]["fits"] == 0


def test_xdist_gives_the_same_findings_without_fitting_twice(
    project, monkeypatch, tmp_path, tmp_path_factory
):
    project.plant("one", "by_epsilon", low=0.5)
    project.plant("twin", "by_epsilon", low=0.5)

    def outcome(*arguments):
        run = project.pytest("-k", "utility_recovery", *arguments, on=["one", "twin"])
        assert run.returncode == 0, run.stdout
        summaries = {name: finding["summary"] for name, finding in project.findings().items()}
        return summaries, project.evidence()["run"]["fits"], project.evidence()["not_run"]

    alone = outcome()
    monkeypatch.setenv("SYNTHGATE_CACHE", str(tmp_path / "another"))
    share_scores(tmp_path / "another", tmp_path_factory)
    assert outcome("-n2") == alone


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_evidence_and_no_process(project, tmp_path, stop):
    project.jobs = 2
    markers, scratch = tmp_path / "markers", tmp_path / "scratch"
    markers.mkdir()
    scratch.mkdir()
    project.plant("good", "by_epsilon")
    project.plant("stuck", "faulty", fault="hangs", marker=str(markers))
    with warm.Popen(
        project.command("-k", "contract", on=["good", "stuck"]),
        cwd=project.root,
        env=project.environment() | {"TMPDIR": str(scratch), warm.WORKER_KIND: "cold"},
        stdout=subprocess.DEVNULL,
    ) as run:
        while not any(markers.iterdir()):
            assert run.poll() is None
            time.sleep(0.1)
        pids = [int(pid) for marker in markers.iterdir() for pid in marker.name.split("-")]
        workers = [psutil.Process(pid) for pid in pids] + psutil.Process(run.pid).children()
        run.send_signal(stop)

    assert run.returncode != 0
    evidence = project.evidence()
    assert evidence["run"]["interrupted"]
    assert [finding["synthesizer"] for finding in evidence["findings"]] == ["good"]
    assert [heading["synthesizer"] for heading in evidence["not_run"]] == ["stuck"]
    assert "did not finish" in (project.root / "reports" / "report.html").read_text()
    _, alive = psutil.wait_procs(workers, timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    assert not list(scratch.glob("synthgate-*"))


def test_a_bare_pytest_starts_no_audit(project):
    run = subprocess.run([sys.executable, "-m", "pytest"], cwd=project.root, capture_output=True)
    assert run.returncode == pytest.ExitCode.NO_TESTS_COLLECTED


def test_an_unrelated_project_is_left_alone(tmp_path):
    (tmp_path / "pyproject.toml").write_text('[project]\ndependencies = ["synthgate"]')
    (tmp_path / "test_other.py").write_text(
        """
import sys
import pytest

@pytest.fixture
def audit():
    return "our own"

def test_nothing_is_loaded(audit, pytestconfig):
    assert audit == "our own"
    ours = {name for name in sys.modules if name.startswith("synthgate")}
    light = {"option_types", "plugin", "plugin.audit_files"}
    assert ours == {"synthgate", *(f"synthgate.{name}" for name in light)}
    assert not {"numpy", "pandas", "pydantic", "torch"} & sys.modules.keys()
    assert not any(marker.startswith("gpu") for marker in pytestconfig.getini("markers"))
"""
    )

    command = [sys.executable, "-m", "pytest", "-q"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout
    assert "synthgate" not in run.stdout + run.stderr
    assert not (tmp_path / "reports").exists()
    assert not (tmp_path / "cache").exists()
