"""What a worker is given, what it leaves behind, and who is blamed when it cannot write."""

import errno
import os
import site
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from synthgate.cards.workspace import Workspace
from synthgate.engine import building
from synthgate.engine.environments import worker_variables
from synthgate.engine.sites import LocalSite
from synthgate.model.table import Table

TABLE = Table(
    {"target": None, "columns": {"x": {"kind": "numeric", "bounds": [0, 1]}}}, np.zeros((5, 1))
)
ADAPTER = """
import os, pathlib, resource, subprocess, sys
def synthesize(train, schema, *, rows, **_):
    info = {{}}
    {body}
    return train.iloc[[0] * rows], info
"""


@pytest.fixture
def fit(tmp_path):
    """Runs these lines as an adapter. The fit's worker lives until `fit.site` is closed."""
    folder = tmp_path / "synthesizers"
    folder.mkdir()

    def fit(*lines, name="mine", keys="", device="cpu", rows=5, seed=1):
        (folder / f"{name}.py").write_text(ADAPTER.format(body="\n    ".join(lines)))
        (folder / f"{name}.toml").write_text(f'adapter = "{name}.py"\n{keys}')
        environment = fit.site.resolve(Workspace.open(tmp_path).synthesizer(name), device, print)
        output = fit.site.fit(environment, TABLE, {"rows": rows, "seed": seed}, threading.Event())
        assert output.fit.status == "ok", output.log
        return output.fit.info

    with closing(LocalSite(2, 60, None, 8 << 30)) as fit.site:
        yield fit


def test_a_librarys_copies_of_the_rows_go_with_its_worker(fit, tmp_path, monkeypatch):
    home = tmp_path / "home"
    for name in ("HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_DATASETS_CACHE"):
        monkeypatch.setenv(name, str(home))
    info = fit(
        "folders = [pathlib.Path.home(), pathlib.Path.home() / '.cache']",
        "names = 'XDG_CACHE_HOME', 'HF_HOME', 'HF_DATASETS_CACHE'",
        "folders += [pathlib.Path(os.environ[name]) for name in names if name in os.environ]",
        "for folder in folders:",
        "    folder.mkdir(parents=True, exist_ok=True)",
        "    train.to_csv(folder / 'rows.csv')",
        "    info[str(folder)] = os.environ['HF_HUB_OFFLINE']",
    )
    assert set(info.values()) == {"1"}
    assert all(Path(folder, "rows.csv").exists() for folder in info)
    fit.site.close()
    assert not any(Path(folder).exists() for folder in info)
    assert not home.exists()


def test_the_users_own_packages_are_still_found(fit, monkeypatch):
    monkeypatch.delenv("PYTHONUSERBASE", raising=False)
    info = fit(
        "import site",
        "child = [sys.executable, '-c', 'import site; print(site.getusersitepackages())']",
        "info['child'] = subprocess.check_output(child, text=True).strip()",
        "info['worker'] = site.getusersitepackages()",
    )
    assert set(info.values()) == {site.getusersitepackages()}


def test_the_workspaces_key_reaches_no_worker_probe_or_pip(fit, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHGATE_KEY", "open sesame")
    assert fit("info['seen'] = 'SYNTHGATE_KEY' in os.environ") == {"seen": False}
    assert "SYNTHGATE_KEY" not in worker_variables(Path(sys.executable))
    building._run(["env"], tmp_path / "log", print)
    printed = (tmp_path / "log").read_text()
    assert ("SYNTHGATE_CACHE" in printed, "sesame" in printed) == (True, False)


@pytest.mark.parametrize(("limit", "rows"), [(20_000, 10_000), (0, 5)])
def test_output_that_cannot_be_written_is_not_the_adapters_fault(fit, limit, rows):
    with pytest.raises(OSError, match=os.strerror(errno.EFBIG)) as raised:
        fit(f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))", rows=rows)
    assert raised.value.errno == errno.EFBIG


def test_with_no_seed_pytorch_gets_more_than_a_32_bit_seed(fit):
    info = fit(
        "import torch",
        "drawn = torch.rand(9)",
        "torch.manual_seed(torch.initial_seed())",
        "info['repeats'] = torch.equal(drawn, torch.rand(9))",
        seed=None,
    )
    assert info == {"repeats": False}


@pytest.mark.usefixtures("planted_gpus")
def test_an_idle_worker_leaves_a_gpu_that_takes_one_fit(fit, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    on_gpu = {"keys": "gpu = true", "device": "cuda"}
    first = fit("info['process'] = os.getpid()", name="first", **on_gpu)["process"]
    second = fit(f"info['met'] = os.path.exists('/proc/{first}')", name="second", **on_gpu)
    assert second == {"met": False}
