"""The `synthgate` command. Each subcommand imports what it needs only when it runs."""

from __future__ import annotations

import argparse
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from ..console import spell_out_symbols
from ..errors import InputError
from ..option_types import count, days, positive
from ..printing import wrapped


def main(arguments: Sequence[str] | None = None) -> int:
    spell_out_symbols()
    options = _parser().parse_args(arguments)
    try:
        return int(options.run(options) or 0)
    except InputError as error:
        print(wrapped(f"synthgate: {error}"), file=sys.stderr)
        return 2
    except BrokenPipeError:  # its reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="synthgate", description="Audit differentially private tabular synthesizers."
    )
    parser.add_argument("--version", action="version", version=version("synthgate"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="write a starter workspace; overwrites nothing")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.set_defaults(run=_init)

    listing = commands.add_parser("list", help="the synthesizers and tables that you can name")
    listing.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="DIR")
    listing.set_defaults(run=_list)

    advise = commands.add_parser("advise", help="draft a table's card, and say what to try")
    advise.set_defaults(run=_advise)
    add = advise.add_argument
    add("file", metavar="FILE", help="a table, a dataset card, or a built-in dataset's name")
    add("--target", metavar="COLUMN", help="what to predict: a class or a number")
    add("--person", metavar="COLUMN", help="the column that identifies a person")
    add("--json", action="store_true", help="print one JSON object, with labels and bounds")
    add("--drop", action="append", metavar="COLUMN", help="leave it out (repeatable)")
    add("--subgroup", action="append", metavar="COLUMN", help="give N/d by group (repeatable)")
    add("--no-header", action="store_true", help="name the columns column_1, column_2, ...")
    add("--skip-lines", type=int, nargs="+", metavar="N", help="such as a survey's further headers")
    add("--blank-class", action="store_true", help="an empty target is a class of its own")
    add(
        "--codebook", type=Path, metavar="FILE", help="public labels, in two columns: column, label"
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help="where the file is ambiguous")
    add("--encoding", metavar="NAME", help="such as cp1251, if it is not UTF-8")
    add("--sheet", metavar="NAME", help="of a workbook")
    add("--write-card", type=Path, metavar="CARD.toml", help="write a dataset card, with a domain")
    add("--epsilon", type=positive, help="default: the policy's, or else 10")
    add("--measure", action="store_true", help="try remedies on the table")
    add("--budget", type=positive, default=600.0, metavar="SECONDS", help="default: 600")
    add("--synthesizer", default="dp-vae", metavar="NAME", help="to improve (default: dp-vae)")
    add("--marginal", default="privbayes", metavar="NAME", help="to compare (default: privbayes)")

    report = commands.add_parser("report", help="render a report again, from its evidence alone")
    report.set_defaults(run=_report)
    add = report.add_argument
    add("folder", type=Path, metavar="DIR")
    add("--history", type=Path, nargs="+", default=[], metavar="FILE", help="earlier evidence")

    verify = commands.add_parser("verify", help="recompute every verdict, and check the hashes")
    verify.set_defaults(run=_verify)
    add = verify.add_argument
    add("path", type=Path, metavar="DIR|FILE", help="a report folder, or a released table")
    add("--signers", type=Path, metavar="FILE", help="require these keys on every receipt")

    release = commands.add_parser("release", help="write a synthetic table that evidence supports")
    release.set_defaults(run=_release)
    add = release.add_argument
    add("folder", type=Path, metavar="DIR", help="the report folder")
    add("--synthesizer", required=True, metavar="NAME")
    add("--dataset", required=True, metavar="NAME")
    add("--out", required=True, type=Path, metavar="FILE", help="a .csv or .parquet file")
    add("--rows", type=count, metavar="N", help="default: the table's number, with noise")
    add("--again", action="store_true", help="allow another release about the same people")
    add("--signing-key", type=Path, metavar="FILE", help="an Ed25519 key; default: the workspace's")
    add("--workspace", type=Path, default=Path(), metavar="DIR", help="default: this folder")
    add("--timeout", type=positive, default=86_400.0, metavar="SECONDS", help="default: a day")

    assess = commands.add_parser("assess", help="score a synthetic table that was made elsewhere")
    assess.set_defaults(run=_assess)
    add = assess.add_argument
    add("file", type=Path, metavar="FILE")
    add("--dataset", required=True, metavar="NAME", help="the real rows that it was made from")
    add("--holdout", type=Path, metavar="FILE", help="real rows that its maker never saw")
    add("--report", required=True, type=Path, metavar="DIR", help="a folder for report.html")
    add("--workspace", type=Path, default=Path(), metavar="DIR", help="default: this folder")

    scrub = commands.add_parser("scrub", help="take tables' hashes out of old ledgers and receipts")
    scrub.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="DIR")
    scrub.set_defaults(run=_scrub)

    store = commands.add_parser("store", help="show the trial store's size, or prune it")
    store.set_defaults(run=_store)
    store.add_argument("--prune", type=days, metavar="DAYS", help="remove trials unused that long")

    calibrate = commands.add_parser("calibrate", help="measure each audit's error rates")
    calibrate.set_defaults(run=_calibrate)
    add = calibrate.add_argument
    add("--runs", type=count, default=1000, metavar="N", help="per case (default: 1000)")
    add("--audit", action="append", metavar="NAME", help="only this one (repeatable)")
    add("--noise", action="append", metavar="KIND", help="normal, skewed, heavy-tailed or bimodal")
    add("--json", action="store_true", help="print one JSON object for each case")
    return parser


def _init(options: argparse.Namespace) -> None:
    from ..cards.workspace import Workspace
    from .init import write_workspace

    for note in write_workspace(options.folder):
        print(note)
    if Workspace.open(options.folder).settings.policy is None:
        print("To get a decision, add [tool.synthgate.policy] with your epsilon to pyproject.toml.")
    enter = "" if options.folder == Path() else f"cd {shlex.quote(str(options.folder))} && "
    print(f"The workspace is ready. To see some examples: {enter}pytest audits/")
    print(
        "For a table of your own, start with: synthgate advise FILE --write-card fixtures/NAME.toml"
    )


def _list(options: argparse.Namespace) -> None:
    from .listing import show_cards

    show_cards(options.folder)


def _advise(options: argparse.Namespace) -> None:
    from .advise import advise_on_file

    advise_on_file(options)


def _report(options: argparse.Namespace) -> None:
    from ..session.progress import ProgressDisplay
    from ..session.publishing import render_again

    with ProgressDisplay(sys.stderr).during("rendering the report"):
        render_again(options.folder, options.history)
    print(f"Wrote {options.folder / 'report.html'}")


def _verify(options: argparse.Namespace) -> int:
    from .verify import verify

    return verify(options.path, options.signers)


def _release(options: argparse.Namespace) -> int:
    from .release import release_table

    return release_table(options)


def _assess(options: argparse.Namespace) -> None:
    from ..assessment.assessing import assess

    print(
        assess(
            options.file,
            options.dataset,
            holdout=options.holdout,
            report=options.report,
            workspace=options.workspace,
        )
    )


def _scrub(options: argparse.Namespace) -> None:
    from .release import scrub_folder

    scrub_folder(options.folder)


def _store(options: argparse.Namespace) -> None:
    from .store import show_store

    show_store(options.prune)


def _calibrate(options: argparse.Namespace) -> int:
    from .calibrate import calibrate

    return calibrate(options)
