"""Runs `pytest ARGUMENTS` or a script as if the recorded package versions were still installed.

A store's keys and a baseline's settings cover those versions, and our pins move on.
"""

import importlib.metadata
import json
import runpy
import sys
from pathlib import Path

recorded = json.loads(Path("recorded/supported/evidence.json").read_text())
card = recorded["synthesizers"]["example"]
installed = importlib.metadata.version
importlib.metadata.version = lambda name: card["packages"].get(name) or installed(name)

from synthgate.engine import environments  # noqa: E402 - it must see the versions above

probe = environments._probe
versions = {key: card[key] for key in ("python", "packages")}
environments._probe = lambda *question: probe(*question) | versions

del sys.argv[0]
if sys.argv[0] == "pytest":
    runpy.run_module("pytest", run_name="__main__")
else:
    runpy.run_path(sys.argv[0], run_name="__main__")
