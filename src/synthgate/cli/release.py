"""`synthgate release` and `synthgate scrub`."""

from __future__ import annotations

import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ..cards.workspace import Workspace
from ..errors import InputError, Refusal
from ..printing import printable, wrapped
from ..release.conditions import supporting
from ..release.releasing import Order, release
from ..release.scrubbing import scrub
from ..session.options import Options
from ..session.progress import ProgressDisplay
from ..session.selection import Pair
from ..session.session import Session


def release_table(options: Namespace) -> int:
    workspace = Workspace.open(options.workspace.absolute())
    pair = Pair(options.synthesizer, options.dataset)
    order = Order(
        options.folder, pair, options.out, options.rows, options.again, options.signing_key
    )
    progress = ProgressDisplay(sys.stderr)
    try:
        with progress.during("checking the report"):
            evidence = supporting(order.report, pair)
        on_cpu = Options(device="cpu", timeout=options.timeout)
        with (
            _cleaning_up_when_told_to_stop(),
            progress.during("releasing"),
            closing(Session(workspace, on_cpu, progress)) as session,
        ):
            released = release(session, evidence, order)
    except Refusal as refusal:
        print(wrapped(printable(f"synthgate: nothing was released. {refusal}")), file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        cost = " ".join(getattr(interrupt, "__notes__", ()))
        print(wrapped(printable(f"synthgate: interrupted. {cost}".strip())), file=sys.stderr)
        raise
    print(released)
    return 0


@contextmanager
def _cleaning_up_when_told_to_stop() -> Iterator[None]:
    """Treats `kill`, a scheduler's time limit and a closed terminal as Ctrl-C."""
    with ExitStack() as restore:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:  # `nohup` has chosen otherwise
                with suppress(ValueError):  # only the main thread may set handlers
                    signal.signal(number, signal.default_int_handler)
                    restore.callback(signal.signal, number, signal.SIG_DFL)
        yield


def scrub_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Name a workspace, or a folder of receipts.")
    found = False
    try:
        for line in scrub(folder):
            print(wrapped(printable(line)))
            found = True
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read or written: {error.strerror}.") from None
    if not found:
        print("No ledger, receipt or evidence there holds a plain hash of a private table.")
