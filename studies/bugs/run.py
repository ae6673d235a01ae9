"""Every planted bug and control against every privacy audit: `python studies/bugs/run.py`.

Name families or bugs to run only those. Fits are stored, so a stopped run resumes.
"""

import sys
import tempfile
from importlib import import_module
from pathlib import Path
from runpy import run_path

from synthgate import Audit, claims
from synthgate.model.policy import PRIVACY

FAMILIES = ["marginals", "selection", "dp-sgd"]
BLIND = str(Path(__file__).resolve().with_name("blind.py"))
UNRECOGNISED = ["inverse cdf", "geometric", "operating system"]  # their cards cannot vouch


def cards():
    for family in FAMILIES:
        module = import_module(f"synthgate.adapters.planted.{family.replace('-', '_')}")
        for bug in (*module.BUGS, *module.CONTROLS):
            vouches = "false" if bug in UNRECOGNISED else "true"
            keys = f'params.bug = "{bug}"\nnoise.complete = {vouches}'
            yield family, bug, f'adapter = "planted-{family}"\n{keys}'
    blind = run_path(BLIND)
    for bug in (*blind["BUGS"], *blind["CONTROLS"]):
        keys = f'params.bug = "{bug}"\nnoise.complete = true\nadjacency = "add-remove"'
        yield "blind", bug, f'adapter = "{BLIND}"\n{keys}'


def cells(card):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "synthesizers").mkdir()
        Path(folder, "synthesizers", "planted.toml").write_text(card)
        with Audit("planted", "adult", workspace=folder) as audit:
            for name in PRIVACY:
                finding = audit.judge(getattr(claims, name))
                fits = finding.measures.get("runs") or len(finding.details["trials"])
                yield f"{finding.verdict} ({fits})"


if __name__ == "__main__":
    print("| family | bug | " + " | ".join(f"`{name}`" for name in PRIVACY) + " |")
    print("|---" * (2 + len(PRIVACY)) + "|")
    for family, bug, card in cards():
        if not sys.argv[1:] or {family, bug} & set(sys.argv[1:]):
            print(f"| {family} | {bug} | {' | '.join(cells(card))} |", flush=True)
