"""The `synthgate` command."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from ._errors import InputError
from ._starter_workspace import write_workspace


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="synthgate", description="Audit differentially private tabular synthesizers."
    )
    parser.add_argument("--version", action="version", version=version("synthgate"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    init = commands.add_parser("init", help="write a starter workspace; overwrites nothing")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.set_defaults(run=_init)
    options = parser.parse_args(arguments)
    try:
        options.run(options)
    except InputError as error:
        print(f"synthgate: {error}", file=sys.stderr)
        return 2
    return 0


def _init(options: argparse.Namespace) -> None:
    for kept in write_workspace(options.folder):
        print(f"Kept your own {kept}")
    print(f"The workspace is ready. Next: cd {shlex.quote(str(options.folder))} && pytest audits/")
