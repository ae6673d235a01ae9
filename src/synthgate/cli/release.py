"""`synthgate release` and `synthgate scrub`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import Path

from ..cards.workspace import Workspace
from ..errors import InputError
from ..evidence.receipts import beside
from ..printing import printable
from ..release import ledger
from ..release.conditions import Refusal
from ..release.releasing import Order, release
from ..release.scrubbing import scrub
from ..run.progress import ProgressDisplay
from ..run.selection import Pair
from ..tables.finishing import TooFewRows


def release_table(options: Namespace) -> int:
    workspace = Workspace.open(options.workspace.absolute())
    pair = Pair(options.synthesizer, options.dataset)
    order = Order(options.folder, pair, options.out, options.rows, options.again, options.timeout)
    progress = ProgressDisplay(sys.stderr)
    try:
        released = release(workspace, order, progress)
    except (Refusal, TooFewRows) as refusal:
        print(printable(f"synthgate: nothing was released. {refusal}"), file=sys.stderr)
        return 1
    except OSError as error:
        raise InputError(
            f"{error.filename or 'A temporary file'} cannot be written: {error.strerror}. "
            "Nothing was released, and no ε was spent."
        ) from None
    finally:
        progress.end()
    receipt = released.receipt
    for line in (
        f"Wrote {receipt.rows:,} rows to {options.out}, and {beside(options.out).name}.",
        *released.differences,
        receipt.permission,
        receipt.statement,
        f"This is release {receipt.releases}, which makes ε={receipt.total_epsilon:g} in all.",
        f"Commit {ledger.FILE_NAME} and {os.path.relpath(released.kept_in)}, its evidence.",
    ):
        print(printable(line))
    return 0


def scrub_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Name a workspace, or a folder of receipts.")
    found = False
    try:
        for line in scrub(folder):
            print(printable(line))
            found = True
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read or written: {error.strerror}.") from None
    if not found:
        print("No ledger, receipt or evidence there holds a plain hash of a private table.")
