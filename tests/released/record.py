"""Records what users keep with the installed release: `python tests/released/record.py`.

Run it once for each release, and never again for that version.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 1237
CARD = """path = "clinic.csv"
target = "outcome"
subgroups = ["site"]

[columns]
marker.bounds = [-5, 8]
site.categories = ["north", "south"]
outcome.categories = ["cured", "relapsed"]
"""
SETTINGS = '[tool.synthgate]\nprofile = "quick"\npolicy.epsilon = 3\n'
AUDITS = "pytest audits/ --audit-synthesizer=example --audit-dataset=clinic"
COMMANDS = [
    f"{AUDITS} -k no_regression --audit-baseline=baseline.json --audit-accept-baseline"
    " --audit-report=accepted",
    f"{AUDITS} -m adoption",
    "synthgate release reports --synthesizer=example --dataset=clinic --out=synthetic.csv",
]


def write_workspace(root):
    """Its one table is made up, and private."""
    subprocess.run([sys.executable, "-m", "synthgate", "init", root], check=True)
    rng = np.random.default_rng(0)
    ill = rng.random(ROWS) < 0.5
    columns = {
        "marker": (rng.normal(size=ROWS) + 3 * ill).round(3),
        "site": rng.choice(["north", "south"], ROWS),
        "outcome": np.where(ill, "relapsed", "cured"),
    }
    pd.DataFrame(columns).to_csv(root / "fixtures" / "clinic.csv", index=False)
    (root / "fixtures" / "clinic.toml").write_text(CARD)
    (root / "pyproject.toml").write_text(SETTINGS)


def keep_a_few_trials(root):
    for folder in (root / "cache").glob("*/*/??"):
        if not folder.name.startswith("0"):
            subprocess.run(["rm", "-r", folder], check=True)


def without_leftovers(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    leftovers = ("__pycache__", ".pytest_cache", ".hypothesis", ".lock", "./accepted")
    return None if member.name.endswith(leftovers) else member


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        workspace = Path(folder)
        os.environ["SYNTHGATE_CACHE"] = str(workspace / "cache")
        write_workspace(workspace)
        for command in COMMANDS:
            subprocess.run([sys.executable, "-m", *command.split()], cwd=workspace, check=True)
        keep_a_few_trials(workspace)
        archive = Path(__file__).with_name(f"{version('synthgate')}.tar.xz")
        with tarfile.open(archive, "x:xz") as file:
            file.add(workspace, ".", filter=without_leftovers)
