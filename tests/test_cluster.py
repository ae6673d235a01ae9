"""`--audit-scheduler`, against a real Dask scheduler and worker processes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import dask.config
import pytest

import warm
from conftest import most_at_once, survivors
from dask_cluster import Cluster, wait_until
from synthgate import Audit, InputError, Verdict, claims
from synthgate.session.selection import Pair

pytestmark = pytest.mark.empty_store
ONE_POINT = {"claim": claims.viable_at_ratio, "ratio": 10}
AUDITS = """
from synthgate import claims
def test_mine(audit):
    audit.require(claims.viable_at_ratio, ratio=10)
def test_mine_on_made_up_tables(audit):
    audit.require(claims.contract)
"""
ON_EITHER_DEVICE = """
import os
import example
def synthesize(train, schema, *, device, **settings):
    assert (device, os.environ["CUDA_VISIBLE_DEVICES"]) == ("cpu", "")
    return example.synthesize(train, schema, **settings)
"""


@pytest.fixture
def start(tmp_path, project):
    clusters = []

    def start(protocol="tcp"):
        clusters.append(Cluster(tmp_path / "cluster", protocol))
        project.options |= {"scheduler": clusters[-1].address, "jobs": None}
        return clusters[-1]

    yield start
    while project.sessions:
        project.sessions.pop().close()
    for cluster in clusters:
        cluster.close()


@pytest.fixture
def gate(tmp_path, project):
    """The folder in which fits of the card `mine` wait for the file `go`."""
    (tmp_path / "gate").mkdir()
    project.plant("mine", "waiting", folder=str(tmp_path / "gate"))
    project.write("audits/test_mine.py", AUDITS)
    return tmp_path / "gate"


def waiting_at(gate, count):
    """Each waiting fit's process, by its parent."""
    wait_until(lambda: len(list(gate.glob("began-*"))) >= count)
    return {int(p.name.split("-")[3]): int(p.name.split("-")[2]) for p in gate.glob("began-*")}


def launch(project, *options):
    command = project.command("-k", "test_mine", "--audit-jobs=9", *options, on=["mine"])
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return warm.Popen(command, cwd=project.root, env=project.environment(), **output)


def without_timings(findings):
    for trial in (trial for finding in findings for trial in finding["trials"]):
        for key in ("seconds", "peak_memory_mb", "checksum"):
            trial.pop(key, None)
    return findings


def leftovers(cluster):
    held = cluster.client.run(lambda dask_worker: list(dask_worker.plugins))
    plugins = [name for names in held.values() for name in names if "synthgate" in name]
    alive = cluster.workers()
    return plugins + [p for name in alive for p in cluster.folder.glob(f"{name}/tmp/synthgate-*")]


def test_a_cluster_gives_the_local_findings_even_if_a_worker_is_killed(
    project, start, gate, tmp_path, monkeypatch
):
    (gate / "go").touch()
    assert project.pytest("-k", "test_mine", on=["mine"]).returncode == 0
    local = without_timings(project.evidence()["findings"])
    cluster = start()
    cluster.add_workers("first", "second")

    for victim in (None, "first"):
        monkeypatch.setenv("SYNTHGATE_CACHE", str(tmp_path / f"cache-{victim}"))
        for path in gate.iterdir():
            path.unlink()
        with launch(project, f"--audit-scheduler={cluster.address}") as run:
            fits = waiting_at(gate, 2)
            assert set(fits) == {cluster.processes[name].pid for name in ("first", "second")}
            if victim:
                cluster.kill(victim)
                assert not survivors({fits[cluster.processes[victim].pid]})
            (gate / "go").touch()
            output = run.communicate()[0]
        assert run.returncode == 0, output
        assert "2 fits at once on a Dask cluster. Private rows travel to it UNENCRYPTED" in output
        evidence = project.evidence()
        assert without_timings(evidence["findings"]) == local
        assert evidence["run"]["cached"] == 0
        wait_until(lambda: not leftovers(cluster))

    # For each of two runs: the node itself, one recipe and one table.
    assert cluster.log("second").count("Starting Worker plugin synthgate") == 2 * 3
    assert not list(cluster.folder.glob("*/cache/trials*"))
    assert not list(cluster.folder.glob("*/tmp/synthgate-*/*.npz"))


@pytest.mark.parametrize(
    "how", [signal.SIGTERM, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)]
)
def test_stopping_the_run_stops_its_fits_and_clears_the_nodes(project, start, gate, how):
    cluster = start()
    cluster.add_workers("only")
    with launch(project, f"--audit-scheduler={cluster.address}") as run:
        fits = waiting_at(gate, 1)
        run.send_signal(how)
        output = run.communicate()[0]
    assert not survivors(set(fits.values()))
    wait_until(lambda: not leftovers(cluster))
    assert "Traceback" not in output + cluster.log("only") + cluster.log("scheduler")


def test_a_spent_budget_cancels_the_fit_while_the_run_goes_on(project, start, gate):
    start().add_workers("only")
    with ThreadPoolExecutor() as threads:
        judging = threads.submit(project.judge, "mine", **ONE_POINT)
        fits = waiting_at(gate, 1)
        project.sessions[-1].compute.runner.deadline = 0
        assert judging.result().measures["out_of_time"]
    assert not survivors(set(fits.values()))


@pytest.mark.slow
def test_a_job_that_the_batch_system_ends_is_done_by_a_worker_that_joins_later(
    project, start, gate
):
    cluster = start()
    cluster.add_workers("early")
    with ThreadPoolExecutor() as threads:
        judging = threads.submit(project.judge, "mine", **ONE_POINT)
        (fit,) = waiting_at(gate, 1).values()
        os.kill(fit, signal.SIGTERM)
        cluster.kill("early", signal.SIGTERM)
        (gate / "go").touch()
        cluster.add_workers("late")
        assert judging.result().verdict is Verdict.PASS


@pytest.mark.filterwarnings("ignore:Mismatched versions")
def test_what_no_worker_can_meet_is_an_error(project, start, tmp_path):
    project.plant("mine", "on_planted_gpu", "gpu = true")
    cluster = start()
    (tmp_path / "site" / "numpy-1.0.dist-info").mkdir(parents=True)
    (tmp_path / "site" / "numpy-1.0.dist-info" / "METADATA").write_text("Name: numpy\nVersion: 1.0")

    def refusal(**options):
        project.options |= options
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
            pytest.raises(InputError) as error,
        ):
            project.session().environment("mine")
        return str(error.value)

    assert "has had no worker for 1 s" in refusal()
    cluster.add_workers("odd", PYTHONPATH=str(tmp_path / "site"))
    assert "no worker with a GPU" in refusal(device="cuda")
    assert "On the worker odd, synthesizer 'mine'" in (mismatch := refusal(device="auto"))
    assert "numpy is 1.0 there" in mismatch
    session = project.sessions[-1]
    for name in cluster.client.run(lambda dask_worker: list(dask_worker.plugins)).popitem()[1]:
        if name.startswith("synthgate"):
            cluster.client.unregister_worker_plugin(name)
    with pytest.raises(InputError, match="tables are gone"):
        session.environment("example")


def test_an_address_with_no_scheduler_is_a_usage_error(project, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "0.2s")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run = project.pytest(
            f"--audit-scheduler=127.0.0.1:{silent.getsockname()[1]}", on=["example"]
        )
    assert run.returncode == pytest.ExitCode.USAGE_ERROR
    assert "cannot connect" in run.stdout
    assert "Traceback" not in run.stdout


@pytest.mark.slow
@pytest.mark.parametrize(("lost", "cause"), [("only", "no worker"), ("scheduler", "failed")])
def test_losing_the_cluster_midway_is_an_error(project, start, gate, lost, cause):
    cluster = start()
    cluster.add_workers("only")
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        ThreadPoolExecutor() as threads,
    ):
        judging = threads.submit(project.judge, "mine", **ONE_POINT)
        waiting_at(gate, 1)
        cluster.kill(lost)
        finding = judging.result()
    assert finding.verdict is Verdict.ERROR
    assert cause in finding.summary


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_gpus_are_resources_and_rows_can_travel_over_tls(
    project, planted_gpus, start, tmp_path, monkeypatch
):
    pem = str(tmp_path / "cluster.pem")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=synthgate"
    subprocess.run([*request.split(), "-keyout", f"{pem}.key", "-out", pem], check=True)
    settings = {"require-encryption": True, "tls.ca-file": pem}
    for role in ("client", "scheduler", "worker"):
        settings |= {f"tls.{role}.cert": pem, f"tls.{role}.key": f"{pem}.key"}
    settings = {f"distributed.comm.{key}": value for key, value in settings.items()}
    for key, value in settings.items():
        monkeypatch.setenv("DASK_" + key.upper().replace(".", "__").replace("-", "_"), str(value))
    (tmp_path / "met").mkdir()
    keys = "gpu = true\nfits_per_gpu = 2"
    project.plant("mine", "on_planted_gpu", keys, meets=[str(tmp_path / "met"), 2])

    with dask.config.set(settings):
        cluster = start("tls")
        cluster.add_workers("with", options=["--resources=GPU=1", "--nthreads=3"])
        cluster.add_workers("without", CUDA_VISIBLE_DEVICES="")
        finding = project.judge("mine", **ONE_POINT)

    assert finding.verdict is Verdict.PASS
    assert most_at_once(finding.details["trials"]) == {0: 2}
    assert project.sessions[-1].compute.site.describe().endswith("over TLS")


def test_a_group_of_replicates_is_charged_as_one_fit(project, planted_gpus, start):
    project.plant("mine", "together_on_planted_gpu", "gpu = true\ntogether = true")
    start().add_workers("with", options=["--resources=GPU=1", "--nthreads=5"])
    finding = project.judge("mine", **ONE_POINT)
    assert max(trial.info["in_call"] for trial in finding.trials if trial.role == "private") > 1


def test_a_traced_fit_needs_no_worker_with_a_gpu(project, planted_gpus, start):
    project.write("synthesizers/mine.py", ON_EITHER_DEVICE)
    project.write("synthesizers/mine.toml", 'adapter = "mine.py"\ngpu = true')
    cluster = start()
    cluster.add_workers("with", options=["--resources=GPU=1"])
    cluster.add_workers("without")
    session = project.session()
    assert session.environment("mine").device == "cuda"
    cluster.kill("with", signal.SIGTERM)

    finding = session.judge(Pair("mine", "clinic"), "quick", claims.noise_trace, {})

    assert finding.verdict is Verdict.PASS


def test_a_package_at_the_workspaces_root_travels_with_its_adapter(project, start):
    (project.root / "inhouse").mkdir()
    project.write("inhouse/__init__.py", "")
    shutil.copy(project.root / "synthesizers" / "example.py", project.root / "inhouse" / "model.py")
    project.write("synthesizers/mine.py", "from inhouse.model import synthesize")
    project.write("synthesizers/mine.toml", 'adapter = "mine.py"')
    start().add_workers("only")
    assert project.judge("mine", claims.contract).verdict is Verdict.PASS


def test_without_dask_the_option_names_the_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    project.options["scheduler"] = "tcp://127.0.0.1:1"
    with pytest.raises(InputError, match=r"synthgate\[cluster\]"):
        project.session().environment("example")


def test_the_api_takes_a_scheduler_and_a_measure_that_no_node_could_load(project, start):
    cluster = start()
    cluster.add_workers("only")
    processes = []

    def rows_kept(synthetic, train, holdout):
        processes.append(os.getpid())
        return len(synthetic) / len(train)

    with Audit("example", "clinic", workspace=project.root, scheduler=cluster.address) as audit:
        finding = audit.judge(claims.holds, measure=rows_kept, at_least=1)

    assert finding.verdict is Verdict.PASS
    assert processes == [os.getpid()] * 5
    assert "Starting Worker plugin synthgate" in cluster.log("only")
