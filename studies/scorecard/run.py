"""Audits real libraries under one policy, and writes docs/scorecard.md from the evidence.

It can be stopped and run again: finished fits are reused, so each run reaches further.
"""

import argparse
import subprocess
import sys
import tomllib
from pathlib import Path

import results
import tomlkit
from page import page

from synthgate.cards.workspace import Workspace

HERE = Path(__file__).parent
STUDY = tomllib.loads((HERE / "study.toml").read_text(encoding="utf-8"))
# Each gets its own time, so that a slow game does not keep the others from running.
GROUPS = {
    "budget": "budget_respected",
    "fresh": "fresh_noise",
    "trace": "noise_trace",
    "contract": "contract",
    "utility": "useful_for_prediction or preserved or no_copied_rows",
    "domain": "no_domain_leak",
    "canaries": "empirical_epsilon",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=list(STUDY["setups"]), help="default: all set-ups")
    add("--minutes", type=float, default=5, help="for each group of audits")
    add("--page", action="store_true", help="only write the page, from results.json")
    add("--group", action="append", choices=GROUPS, help="only this one (repeatable)")
    add("--jobs", default="2")
    add("--workspace", type=Path, default=HERE / "workspace")
    options = parser.parse_args()
    if not options.page:
        prepare(options.workspace)
        for name in options.names:
            study(name, options)
    text = page(STUDY, results.stored())
    (HERE.parents[1] / "docs" / "scorecard.md").write_text(text, encoding="utf-8")


def study(name: str, options: argparse.Namespace) -> None:
    for group in options.group or GROUPS:
        audit(name, options, "-k", GROUPS[group], f"--audit-budget={60 * options.minutes}")
    # One evidence file with all that is stored, and no further fit.
    audit(name, options, f"--audit-report=evidence/{name}", "--audit-budget=0.001")
    evidence = options.workspace / "evidence" / name / "evidence.json"
    results.store(name, STUDY["setups"][name]["library"], evidence)


def prepare(workspace: Path) -> None:
    subprocess.run([sys.executable, "-m", "synthgate", "init", workspace], capture_output=True)
    files = {"pyproject.toml": {"tool": {"synthgate": STUDY["settings"]}}}
    for name, setup in STUDY["setups"].items():
        card = {"adapter": name, "params": setup.get("params", {})}
        files[f"synthesizers/{name}.toml"] = card
    adult = tomllib.loads((workspace / "fixtures" / "adult-edges.toml").read_text())
    for name, table in STUDY["tables"].items():
        files[f"fixtures/adult-{name}.toml"] = subsample(adult, **table)
    for name, keys in files.items():
        (workspace / name).write_text(tomlkit.dumps(keys), encoding="utf-8")


def subsample(adult: dict, keep: list[str], **keys: int) -> dict:
    declared = Workspace.open(HERE).dataset_card("adult").columns
    return keys | {
        "builtin": "adult",
        "drop": [name for name in declared if name not in keep],
        "subgroups": ["sex"],
        "columns": {name: column for name, column in adult["columns"].items() if name in keep},
    }


def audit(name: str, options: argparse.Namespace, *arguments: str) -> None:
    dataset = f"adult-{STUDY['setups'][name]['table']}"
    command = [sys.executable, "-m", "pytest", "audits/", "-m", "adoption", "-v", "--tb=no"]
    command += [f"--audit-synthesizer={name}", f"--audit-dataset={dataset}"]
    command += [f"--audit-jobs={options.jobs}", f"--audit-report=reports/{name}", *arguments]
    subprocess.run(command, cwd=options.workspace)


if __name__ == "__main__":
    main()
