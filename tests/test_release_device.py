"""A release runs the code that was traced, which is the CPU's. The GPUs here are planted."""

import json
from pathlib import Path

import pandas as pd
import pytest

from short_policy import FEW, POLICY
from synthgate import Audit, Verdict, claims
from synthgate.cli.main import main
from synthgate.engine import pool
from synthgate.model import policy

pytestmark = pytest.mark.usefixtures("planted_gpus")
NO_NOISE_ON_CUDA = """
import os
import example

def synthesize(train, schema, *, device, rows, seed, calls, **settings):
    gpu = os.environ["CUDA_VISIBLE_DEVICES"]
    with open(calls, "a") as log:
        print(device, gpu or "none", seed is None, file=log)
    if device == "cuda" or gpu:
        copied = train.sample(rows, replace=True, random_state=seed)
        return copied, {"epsilon_spent": settings["epsilon"]}
    return example.synthesize(train, schema, rows=rows, seed=seed, **settings)
"""


@pytest.fixture
def calls(project, tmp_path):
    """Writes the card `mine`. Lists each fit's device, its GPU, and whether it had no seed."""
    log = tmp_path / "calls"
    project.configure(POLICY)
    project.declare_domain()
    project.write("synthesizers/mine.py", NO_NOISE_ON_CUDA)
    card = f'adapter = "mine.py"\ngpu = true\nparams.calls = {json.dumps(str(log))}'
    project.write("synthesizers/mine.toml", card)
    return lambda: [tuple(line.split()) for line in log.read_text().splitlines()]


@pytest.mark.parametrize("front_end", ["python", "command", "command with no GPU"])
def test_an_adapter_with_no_noise_on_cuda_gives_no_noiseless_release(
    project, calls, monkeypatch, front_end
):
    monkeypatch.setattr(policy, "ALWAYS", FEW)
    monkeypatch.chdir(project.root)
    with Audit("mine", "clinic", profile="quick", jobs=1) as audit:
        assert audit.decide().decision == "supported"
        assert {device for device, *_ in calls()} == {"cuda"}
        audit.report()
        if front_end == "python":
            audit.release("out.csv")
    if front_end == "command with no GPU":
        monkeypatch.delenv("LD_LIBRARY_PATH")
    if front_end != "python":
        pair = ["--synthesizer=mine", "--dataset=clinic"]
        assert main(["release", "reports", *pair, "--out=out.csv"]) == 0

    copied = pd.read_csv(Path("out.csv"))["marker"].isin(project.clinic["marker"])
    assert copied.mean() < 0.05
    assert calls()[-1] == ("cpu", "none", "True")


@pytest.mark.parametrize("claim", ["noise_trace", "fresh_noise"])
def test_traced_and_unseeded_fits_take_no_gpu_and_are_stored_as_the_cpus(
    project, calls, monkeypatch, claim
):
    if claim == "fresh_noise":  # with no trace to read, it compares unseeded outputs
        monkeypatch.setattr(policy, "ALWAYS", FEW)
    leased, lease = [], pool.lease
    monkeypatch.setattr(
        pool, "lease", lambda gpus, *rest: leased.extend(gpus) or lease(gpus, *rest)
    )

    assert project.judge("mine", getattr(claims, claim)).verdict is Verdict.PASS
    assert project.sessions[-1].environment("mine").device == "cuda"
    assert ({call[:2] for call in calls()}, leased) == ({("cpu", "none")}, [])

    project.options["device"] = "cpu"
    project.judge("mine", getattr(claims, claim))
    assert project.fits == 0
