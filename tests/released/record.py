"""Records what users keep with the installed release: `python tests/released/record.py`.

Run it once for each release, and never again for that version.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).parent
BY_ROWS = 'adapter = "planted_for_release.py:by_rows"\nbaseline = true\n'
FILES = {
    "fixtures/clinic.toml": 'path = "clinic.csv"\ntarget = "outcome"\nsubgroups = ["site"]\n',
    "synthesizers/by-rows.toml": BY_ROWS
    + "params.needs = 190\n[sizes]\na.needs = 180\nb.needs = 200\n",
    "synthesizers/worse.toml": BY_ROWS + 'upgrade_of = "by-rows"\nparams.needs = 9000\n',
    "synthesizers/waived.toml": BY_ROWS + "params.needs = 190\n",
    "synthesizers/crashing.toml": 'adapter = "planted_for_release.py:crashing"\n',
    "audits/test_mine.py": "from synthgate import claims\n\n\n"
    "def test_few_rows(audit):\n"
    "    audit.require(claims.viable_at_ratio, ratio=10)\n\n\n"
    "def test_narrow(audit):\n"
    '    audit.require(claims.dimension_reduction, drop=["noise"], min_factor=1.5)\n',
}
WAIVER = """
[[tool.synthgate.waivers]]
audit = "budget_respected"
synthesizer = "waived"
dataset = "clinic"
reason = "It is planted."
"""
PRIVACY = "budget or fresh or leak or empirical"
GATE = ["--audit-synthesizer=by-rows", "--audit-baseline=baseline.json"]
# By report folder.
RUNS = {
    "refuted": ["--audit-synthesizer=by-rows", "-k", "not no_regression"],
    "supported": ["--audit-synthesizer=example", "-k", f"{PRIVACY} or few_rows"],
    "waived": ["--audit-synthesizer=waived", "-k", "budget"],
    "crashed": ["--audit-synthesizer=crashing", "-k", "few_rows"],
    "side-by-side": ["--audit-synthesizer=worse", "-k", "no_regression"],
    "accepted": [*GATE, "--audit-accept-baseline", "-k", "no_regression or few_rows or budget"],
    "gated": [*GATE, "-k", "no_regression"],
}


def write_workspace(root):
    subprocess.run([sys.executable, "-m", "synthgate", "init", root], check=True)
    rng = np.random.default_rng(0)
    ill = rng.random(800) < 0.5
    columns = {
        "marker": (rng.normal(size=800) + 3 * ill).round(1),
        "noise": rng.normal(size=800).round(1),
        "site": rng.choice(["north", "south"], 800),
        "outcome": np.where(ill, "relapsed", "cured"),
    }
    pd.DataFrame(columns).to_csv(root / "fixtures" / "clinic.csv", index=False)
    for name, text in FILES.items():
        (root / name).write_text(text)
    with (root / "pyproject.toml").open("a") as settings:
        settings.write(WAIVER)
    shutil.copy(HERE / "planted_for_release.py", root / "synthesizers")
    shutil.copy(HERE / "program.py", root)


def run_everything(root):
    commands = {}
    for name, own in RUNS.items():
        arguments = ["audits/", "--audit-dataset=clinic", "--audit-profile=quick", *own]
        report = f"--audit-report=recorded/{name}"
        run = subprocess.run([sys.executable, "-m", "pytest", *arguments, report], cwd=root)
        commands[name] = {"arguments": arguments, "exit": run.returncode}
    (root / "recorded" / "commands.json").write_text(json.dumps(commands, indent=1))
    with (root / "recorded" / "program.json").open("w") as output:
        subprocess.run([sys.executable, "program.py"], cwd=root, stdout=output, check=True)


def drop_most_tables(root):
    """A stored score is reused without its table. Those of one audit stay, to be scored anew."""
    findings = json.loads((root / "recorded/supported/evidence.json").read_text())["findings"]
    kept = {t["key"] for f in findings if f["audit"] == "few_rows" for t in f["trials"]}
    for path in (root / "cache").glob("*/fits/*/*"):
        if path.suffix != ".json" and not (path.suffix == ".npz" and path.stem in kept):
            path.unlink()


def without_leftovers(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    leftovers = ("__pycache__", ".pytest_cache", ".hypothesis")
    return None if member.name.endswith(leftovers) else member


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder)
        os.environ["SYNTHGATE_CACHE"] = str(workspace / "cache")
        write_workspace(workspace)
        run_everything(workspace)
        drop_most_tables(workspace)
        with tarfile.open(HERE / f"{version('synthgate')}.tar.xz", "x:xz") as archive:
            archive.add(workspace, ".", filter=without_leftovers)
