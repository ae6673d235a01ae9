"""Follows a page of the manual as a reader would."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import warm
from conftest import Project

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
FORKING = """#!/bin/sh
exec "{python}" -c '
import sys
sys.path[0] = sys.argv[1]
import warm
sys.exit(warm.Popen([sys.executable, *sys.argv[2:]]).wait())
' "{tests}" "{script}" "$@"
"""


def forking_commands():
    """A folder with a `pytest` and a `synthgate` that fork the installed ones."""
    folder = Path(tempfile.mkdtemp(dir=os.environ[warm.FOLDER]))
    for name in ("pytest", "synthgate"):
        text = FORKING.format(python=sys.executable, tests=ROOT / "tests", script=BIN / name)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return str(folder)


def blocks(page, section):
    text = (ROOT / page).read_text(encoding="utf-8")
    if section:
        text = text.partition(f"## {section}\n")[2].partition("\n## ")[0]
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text)


def follow(page, folder, section=None, by_hand=lambda: None):
    """Writes each block that starts with a file's name, and runs each shell line.

    The output so far must hold each line of a `text` block. Returns the exit statuses.
    `by_hand` does what the prose asks for after each block.
    """
    path = os.pathsep.join([forking_commands(), str(BIN), os.environ["PATH"]])
    variables = Project.environment() | {"PATH": path, "PYTEST_ADDOPTS": "--audit-jobs=1"}
    output, statuses = "", []
    for language, text in blocks(page, section):
        if named := re.match(r"# (\S+\.(?:py|toml))\n", text):
            (folder / named[1]).write_text(text, encoding="utf-8")
        for line in text.splitlines():
            if language == "sh":
                run = subprocess.run(
                    line, shell=True, cwd=folder, env=variables, capture_output=True, text=True
                )
                output += run.stdout + run.stderr
                statuses.append(run.returncode)
            elif language == "text":
                assert line in output, output
        by_hand()
    return statuses
