"""Audits real libraries under one policy, and writes docs/scorecard.md from the evidence.

It can be stopped and run again, on another machine too. A row of results.json that today's code
made is skipped. Within a row, fits that are still in the trial store are reused.
"""

import argparse
import math
import shutil
import subprocess
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import results
import tomlkit
from page import write_page

from synthgate.cards.workspace import Workspace
from synthgate.evidence.files import read_evidence
from synthgate.model.evidence import Evidence
from synthgate.session.options import Options
from synthgate.session.progress import ProgressDisplay
from synthgate.session.schedule import pilot_run
from synthgate.session.selection import Pair
from synthgate.session.session import Session

HERE = Path(__file__).parent
STUDY = tomllib.loads((HERE / "study.toml").read_text(encoding="utf-8"))
ONE_FIT_SECONDS = 240  # for a set-up that is already refuted
FIT_SECONDS = 6 * 3600  # a trace of an AIM is one fit, with all its replays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", default=list(STUDY["setups"]), help="default: all set-ups")
    add("--table", action="append", help="only this one (repeatable)")
    add("--minutes", type=float, default=600, help="for each set-up on each table")
    add("--list", action="store_true", help="only list the rows that are still to run")
    add("--page", action="store_true", help="only write the page, from results.json")
    add("--jobs", default="2")
    add("--workspace", type=Path, default=HERE / "workspace")
    options = parser.parse_args()
    options.workspace = options.workspace.resolve()
    if unknown := set(options.names) - STUDY["setups"].keys():
        parser.error(f"study.toml has no set-up {min(unknown)}")
    planned = {table for name in options.names for table in results.tables_of(STUDY, name)}
    if unknown := set(options.table or ()) - planned:
        parser.error(f"study.toml judges none of these set-ups on {min(unknown)}")
    if not options.page:
        prepare(options.workspace)
        for name in options.names:
            bring_up_to_date(name, options)
    if not options.list:
        write_page(STUDY, results.stored(), HERE.parents[1] / "docs")


def bring_up_to_date(name: str, options: argparse.Namespace) -> None:
    workspace = Workspace.open(options.workspace)
    for table in results.tables_of(STUDY, name):
        code = results.code_of(workspace, name, table)
        is_chosen = table in (options.table or [table])
        if is_chosen and not results.current(name, table, code):
            print(f"To run: {name} on {table}", flush=True)
            if not options.list:
                study(name, table, code, options)
        row = results.current(name, table, code)
        if row and results.leaks(row):
            return  # a leak is a fault of the library, whichever table showed it


def study(name: str, table: str, code: str, options: argparse.Namespace) -> None:
    """Stores the set-up's result on one table. A run that did not finish stores nothing."""
    folder = options.workspace / "reports" / f"{name}-on-{table}"

    def audit(*arguments: str) -> Evidence | None:
        shutil.rmtree(folder, ignore_errors=True)  # or a run that cannot start would seem done
        command = [sys.executable, "-m", "pytest", "audits/", "-m", "adoption", "-v", "--tb=no"]
        command += [f"--audit-synthesizer={name}", f"--audit-dataset={table}", *arguments]
        command += [f"--audit-jobs={options.jobs}", f"--audit-report={folder}"]
        command += [f"--audit-timeout={FIT_SECONDS}", f"--audit-budget={60 * options.minutes}"]
        subprocess.run(command, cwd=options.workspace)
        evidence = read_evidence(folder) if (folder / "evidence.json").exists() else None
        return evidence if evidence and results.is_finished(evidence) else None

    # With no utility audit there is no first fit on the whole table, which can take hours.
    evidence, signal = audit("-k", "not useful and not preserved"), None
    if evidence and any(f.topic == "privacy" and f.verdict == "fail" for f in evidence.findings):
        signal = one_signal(name, table, options)
    elif evidence:
        evidence = audit()
    if evidence:
        results.store(
            STUDY, name, table, results.row_of(STUDY, name, table, evidence, code, signal)
        )
    else:
        print(f"{name} on {table} did not finish, so its row is as it was.", flush=True)


def one_signal(name: str, table: str, options: argparse.Namespace) -> float | None:
    """Fits a refuted set-up once, for the picture. Returns None if that gave no signal in time."""
    limits = Options(jobs=int(options.jobs), timeout=ONE_FIT_SECONDS)
    session = Session(Workspace.open(options.workspace), limits, ProgressDisplay(sys.stderr))
    with closing(session):
        bench = session.bench(Pair(name, table), "quick")
        if "useful_for_prediction" not in bench.subject.planned.utility:
            return None
        signal = pilot_run(bench, 1).utility
    return round(signal, 2) if math.isfinite(signal) else None


def prepare(workspace: Path) -> None:
    subprocess.run([sys.executable, "-m", "synthgate", "init", workspace], capture_output=True)
    files = {"pyproject.toml": {"tool": {"synthgate": STUDY["settings"]}}}
    for name, setup in STUDY["setups"].items():
        card = {"adapter": setup.get("card", name), "params": setup.get("params", {})}
        files[f"synthesizers/{name}.toml"] = card
    for name, keys in files.items():
        (workspace / name).write_text(tomlkit.dumps(keys), encoding="utf-8")


if __name__ == "__main__":
    main()
