"""The first run, as `make audit` does it, beside that of 0.4.0. It needs the git history."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from xml.etree import ElementTree

import psutil

ROOT = Path(__file__).resolve().parent.parent
RELEASE = "5e5663a"


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    evidence: dict

    @property
    def fits(self) -> list[dict]:
        trials = (trial for finding in self.evidence["findings"] for trial in finding["trials"])
        return list({trial["key"]: trial for trial in trials if trial["key"]}.values())

    @property
    def verdicts(self) -> list[tuple]:
        return [(each["test"], each["verdict"]) for each in self.evidence["findings"]]


class Checkout:
    def __init__(self, source: Path, folder: Path) -> None:
        self.workspace = folder / "workspace"
        self._source = source
        # The installed entry point names this checkout's plugin, and the release has another.
        project = tomllib.loads((source / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        (self._plugin,) = project["entry-points"]["pytest11"].values()

    def write(self, name: str, text: str) -> None:
        (self.workspace / name).write_text(text)

    def python(self, *arguments: str, **variables: str) -> subprocess.Popen:
        self.workspace.mkdir(parents=True, exist_ok=True)
        variables = os.environ | variables | {"PYTHONPATH": str(self._source / "src")}
        command = [sys.executable, *arguments]
        return subprocess.Popen(command, cwd=self.workspace, env=variables, stdout=sys.stderr)

    def pytest(self, *arguments: str) -> Run:
        """With an empty trial store."""
        with tempfile.TemporaryDirectory() as cache:
            started, used = perf_counter(), _cpu_seconds()
            variables = {"SYNTHGATE_CACHE": cache, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            self.python(
                "-m", "pytest", "-p", self._plugin, "audits/", *arguments, **variables
            ).wait()
            seconds, used = perf_counter() - started, _cpu_seconds() - used
        evidence = json.loads((self.workspace / "reports" / "evidence.json").read_text())
        return Run(seconds, used, evidence)


def _cpu_seconds() -> float:
    """The whole machine's, since workers are killed and not waited for."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


@contextlib.contextmanager
def checkouts() -> Iterator[dict[str, Checkout]]:
    """Each with its own starter workspace."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        sources = {"now": ROOT, "0.4.0": Path(folder)}
        both = {name: Checkout(source, Path(folder, name)) for name, source in sources.items()}
        for checkout in both.values():
            checkout.python("-m", "synthgate", "init", ".").wait()
        yield both


def measure() -> dict[str, object]:
    """What `make audit` runs, in each version's own starter workspace."""
    figures: dict[str, object] = {}
    seconds = {}
    with checkouts() as both:
        for name, checkout in both.items():
            junit = checkout.workspace / "junit.xml"
            run = checkout.pytest(f"--junitxml={junit}")
            tests = ElementTree.parse(junit).iter("testcase")
            later = sum(float(t.get("time")) for t in tests if "bayes-tree" not in t.get("name"))
            figures[f"first_decision_s {name}"] = round(run.seconds - later)
            figures[f"first_run_s {name}"] = round(run.seconds)
            figures |= _profile(name, run)
            seconds[name] = run.seconds
    return figures | {"first_run_ratio": round(seconds["now"] / seconds["0.4.0"], 2)}


def _profile(name: str, run: Run) -> dict[str, object]:
    seconds: Counter[str] = Counter()
    for fit in run.fits:
        kind = "generated" if fit.get("table_description") else fit["role"]
        is_pilot = fit["replicate"] >= 1000 and kind == "private"
        seconds["pilots" if is_pilot else kind] += fit["seconds"]
    total = seconds.total()
    shares = {f"{name}_share_{kind}": round(own / total, 2) for kind, own in seconds.items()}
    return shares | {
        f"{name}_cores_busy": round(run.cpu_seconds / run.seconds, 2),
        f"{name}_fits": len(run.fits),
        f"{name}_fitting_s": round(total),
        f"{name}_verdicts": dict(Counter(verdict for _, verdict in run.verdicts)),
    }
