"""Sharing GPUs out and recording their use, on a planted driver. No GPU computes here."""

import contextlib
import threading
from concurrent.futures import CancelledError

import pytest

from conftest import most_at_once
from synthgate import Verdict, claims
from synthgate.engine.gpus import lease

pytestmark = pytest.mark.usefixtures("planted_gpus")
ONE_POINT = {"claim": claims.viable_at_ratio, "ratio": 10}


@pytest.mark.parametrize(
    ("visible", "fits_per_gpu", "expected"), [("5,3", 1, {5: 1, 3: 1}), ("7", 2, {7: 2})]
)
def test_each_gpu_takes_as_many_fits_as_the_card_says(
    project, tmp_path, monkeypatch, visible, fits_per_gpu, expected
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    (tmp_path / "met").mkdir()
    keys = f"gpu = true\nfits_per_gpu = {fits_per_gpu}"
    project.plant("mine", "on_planted_gpu", keys, meets=[str(tmp_path / "met"), 2])
    project.jobs = 3
    finding = project.judge("mine", **ONE_POINT)
    assert finding.verdict is Verdict.PASS
    assert most_at_once(finding.details["trials"]) == expected


def test_the_evidence_names_the_device_that_really_ran(project):
    project.plant("keen", "on_planted_gpu", "gpu = true")
    project.plant("idle", "on_planted_gpu", "gpu = true", opens=False)
    project.plant("plain", "on_planted_gpu", device="cpu")
    project.plant("full", "on_planted_gpu", "gpu = true", error="CUDA out of memory. Tried to")
    project.write(
        "audits/test_mine.py",
        "from synthgate import claims\n"
        "def test_mine(audit):\n    audit.require(claims.viable_at_ratio, ratio=10)\n",
    )

    run = project.pytest("-k", "mine", "--audit-device=cuda", on=["keen", "idle", "plain", "full"])

    evidence, findings = project.evidence(), project.findings()
    ran_on = {name: entry["ran_on"] for name, entry in evidence["synthesizers"].items()}
    gpu = ["Planted GPU 0"]
    assert ran_on == {"keen": gpu, "idle": ["CPU"], "plain": ["CPU"], "full": gpu}
    assert evidence["run"]["device"] == "cuda"
    assert most_at_once(findings["plain"]["trials"]) == {-1: 1}
    assert "idle was given a GPU, and ran fits on the CPU" in run.stdout
    assert "Ran on the Planted GPU 0" in (project.root / "reports" / "report.html").read_text()
    assert "out of memory on the GPU (Planted GPU 0); lower" in findings["full"]["summary"]
    assert findings["full"]["trials"][-1]["transient"]


def test_that_holds_across_processes(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    for name in "ab":
        project.plant(name, "on_planted_gpu", "gpu = true", own=name)
    project.pytest("-n", "2", "-k", "budget", on=["a", "b"])
    trials = [trial for finding in project.findings().values() for trial in finding["trials"]]
    assert most_at_once([trial for trial in trials if "trace" not in trial]) == {7: 1}


@pytest.mark.parametrize(("other_job", "shares_a_gpu"), [("first", True), ("second", False)])
def test_jobs_that_each_call_their_gpu_0_wait_only_if_it_is_the_same_one(
    project, tmp_path, monkeypatch, other_job, shares_a_gpu
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    project.plant("mine", "on_planted_gpu", "gpu = true")
    given_up = threading.Event()
    given_up.set()

    def lease_in(job):
        monkeypatch.setenv("PLANTED_JOB", job)
        gpus = project.session().environment("mine").gpus
        return lease(gpus, 1, tmp_path, given_up, is_warm=lambda _: False)

    must_wait = pytest.raises(CancelledError) if shares_a_gpu else contextlib.nullcontext()
    with lease_in("first"), must_wait, lease_in(other_job) as gpu:
        assert gpu == "0"


def test_a_fault_of_the_gpu_is_named_and_tried_again(project):
    error = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
    project.plant("mine", "on_planted_gpu", "gpu = true", error=error)
    for _ in range(2):
        assert "set fits_per_gpu = 1" in project.judge("mine", **ONE_POINT).summary
        assert project.fits == 1


def test_a_gpu_that_runs_no_kernel_is_not_used_and_pytorch_says_why(project, planted_gpus):
    planted_gpus.write_text("def ones(*_, **__):\n    raise RuntimeError('no kernel image')\n")
    project.plant("mine", "on_planted_gpu", "gpu = true")
    assert project.session().environment("mine").device == "cpu"
    assert "PyTorch says: no kernel image" in project.progress.lines[0]


TOGETHER = "mine", "together_on_planted_gpu", "gpu = true\ntogether = true"


def fits_of(finding):
    return [trial for trial in finding.trials if trial.role == "private"]


def test_a_gpu_fits_a_settings_replicates_in_one_call_and_the_cpu_does_not(project):
    project.plant(*TOGETHER)
    project.jobs = 5
    on_gpu = fits_of(project.judge("mine", **ONE_POINT))
    project.options["device"] = "cpu"
    on_cpu = fits_of(project.judge("mine", **ONE_POINT))

    assert max(trial.info["in_call"] for trial in on_gpu) > 1
    assert {trial.info["in_call"] for trial in on_cpu} == {1}
    assert [trial.steps for trial in on_gpu] == [trial.seed for trial in on_gpu]
    assert [trial.table for trial in on_gpu] == [trial.table for trial in on_cpu]


def test_replicates_that_fail_together_are_fitted_alone(project):
    project.jobs = 5
    project.plant(*TOGETHER, fits_at_most=1)
    assert project.judge("mine", **ONE_POINT).verdict is Verdict.PASS
    project.plant(*TOGETHER, spoilt=3)
    finding = project.judge("mine", **ONE_POINT)
    assert finding.verdict is Verdict.ERROR
    assert [trial.seed for trial in fits_of(finding) if trial.status != "ok"] == [3]


def test_a_card_and_an_adapter_that_disagree_on_together_are_told_so(project):
    project.plant("own", "on_planted_gpu", "together = true", device="cpu")
    assert "argument: 'seed'" in project.judge("own", **ONE_POINT).summary
    project.plant("own", "on_planted_gpu", device="cpu")
    assert project.judge("own", **ONE_POINT).verdict is Verdict.PASS

    project.write(
        "synthesizers/own.py", "def synthesize(trains, schema, seeds, **_):\n    return trains[0]"
    )
    project.write("synthesizers/own.toml", 'adapter = "own.py"')
    assert "argument: 'seeds'" in project.judge("own", **ONE_POINT).summary
    project.write("synthesizers/own.toml", 'adapter = "own.py"\ntogether = true')
    assert "must list one result for each table" in project.judge("own", **ONE_POINT).summary
