"""From the command's options to the table and its receipt."""

from __future__ import annotations

import hashlib
import os
import sys
import threading
from argparse import Namespace
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ..cards.workspace import Workspace
from ..engine.withholding import withheld
from ..errors import InputError
from ..evidence.receipts import RECEIPTS, Receipt, beside, receipts_in
from ..files import replace_file
from ..model.evidence import Evidence, TableDecision
from ..model.table import Table
from ..model.trial import spending
from ..printing import printable
from ..run.progress import ProgressDisplay
from ..run.selection import Pair
from ..run.session import Options, Session
from ..tables.dataset import Dataset
from . import history
from .conditions import (
    Refusal,
    require_fresh_traces,
    require_public_domain,
    require_unchanged,
    supporting,
)
from .writing import content_of, require_writable

_OUTSIDE = "auditing and tuning on the private rows, and the choice of this synthesizer"


def release(options: Namespace) -> int:
    try:
        print(printable(_release(options)))
    except Refusal as refusal:
        print(printable(f"synthgate: nothing was released. {refusal}"), file=sys.stderr)
        return 1
    except OSError as error:
        raise InputError(f"{error.filename} cannot be written: {error.strerror}.") from None
    return 0


def _release(options: Namespace) -> str:
    pair, workspace = (
        Pair(options.synthesizer, options.dataset),
        Workspace.open(options.workspace.absolute()),
    )
    evidence, decided = supporting(options.folder, pair)
    require_writable(options.out)
    settings = Options(
        jobs=1, device=evidence.synthesizers[pair.synthesizer].device, timeout=options.timeout
    )
    progress = ProgressDisplay(sys.stderr)
    with closing(Session(workspace, settings, progress)) as session:
        require_unchanged(session, evidence, pair)
        require_public_domain(session, pair)
        dataset = session.dataset(pair.dataset)
        with session.runner.store.lock("release"):
            entry = _entry(dataset, decided, workspace.root)
            listed = history.read(workspace.root, receipts_in(options.folder))
            all_releases = [*filter(entry.shares_rows_with, listed), entry]
            if len(all_releases) > 1 and not options.again:
                total = sum(each.epsilon for each in all_releases)
                raise Refusal(
                    f"This would be release {len(all_releases)} from these rows, and make "
                    f"ε={total:g} in all. If that is allowed, add --again."
                )
            require_fresh_traces(session, evidence, pair, progress)
            table = _fit(session, pair, dataset, decided)
            content = content_of(table, options.out)
            # First, since a table that is not listed is worse.
            history.write([*listed, entry], workspace.root)
    receipt = _receipt(evidence, pair, decided, all_releases, content, len(table), options)
    written = receipt.model_dump_json(indent=1).encode()
    (options.folder / RECEIPTS).mkdir(exist_ok=True)
    replace_file(options.folder / RECEIPTS / f"{receipt.sha256[:16]}.json", written)
    replace_file(beside(options.out), written)
    replace_file(options.out, content)
    others = dict.fromkeys(each.dataset for each in listed if each not in all_releases)
    caution = f" If it shares people with {', '.join(others)}, add the ε of those releases."
    return (
        f"Wrote {len(table):,} rows to {options.out}, and {beside(options.out).name}. "
        f"This release has ε={receipt.epsilon:g}, and all from these rows have "
        f"ε={receipt.total_epsilon:g}.{caution if others else ''}"
    )


def _entry(dataset: Dataset, decided: TableDecision, root: Path) -> history.Entry:
    assert decided.epsilon
    assert decided.delta is not None
    card = dataset.card
    return history.Entry(
        released=datetime.now(UTC).isoformat(timespec="seconds"),
        dataset=dataset.name,
        dataset_hash=dataset.table.digest,
        source=os.path.relpath(card.path.resolve(), root.resolve())
        if card.path
        else str(card.builtin),
        epsilon=decided.epsilon,
        delta=decided.delta,
    )


def _fit(session: Session, pair: Pair, dataset: Dataset, decided: TableDecision) -> Table:
    """With no seed, which gives it a new process. It is never stored, so its noise is used once."""
    environment = session.environment(pair.synthesizer)
    card, order = (
        environment.synthesizer.card,
        np.random.default_rng().permutation(len(dataset.table)),
    )
    train = dataset.table.take(order[: dataset.card.max_rows])
    asked = {
        "epsilon": decided.row_epsilon,
        "delta": decided.row_delta,
        "rows": len(train),
        "seed": None,
    }
    arguments = card.params | asked | ({"device": environment.device} if card.gpu else {})
    output = session.site.fit(environment, train, arguments, threading.Event())
    fit = withheld(output.fit, environment, train.schema)
    if output.values is None:
        raise Refusal(f"The fit gave no table: {fit.message}.")
    spent = spending(fit.info, decided.row_epsilon, decided.row_delta or 0)
    faults = [*spent.flags, *["out of bounds"] * bool(fit.outside_bounds)]
    if faults or spent.epsilon_spent == "unknown":
        raise Refusal(f"On all rows the fit was {' and '.join(faults) or 'of an unknown spend'}.")
    return Table(train.schema, output.values)


def _receipt(
    evidence: Evidence,
    pair: Pair,
    decided: TableDecision,
    releases: list[history.Entry],
    content: bytes,
    rows: int,
    options: Namespace,
) -> Receipt:
    outside = [_OUTSIDE, *evidence.outside_epsilon(pair.synthesizer)]
    return Receipt(
        format=1,
        file=os.path.relpath(options.out, options.folder),
        sha256=hashlib.sha256(content).hexdigest(),
        rows=rows,
        evidence=evidence.integrity.content,
        synthesizer=pair.synthesizer,
        **releases[-1].model_dump(exclude={"source"}),
        unit=evidence.datasets[pair.dataset].unit,
        uses=decided.uses,
        releases=len(releases),
        total_epsilon=sum(each.epsilon for each in releases),
        total_delta=sum(each.delta for each in releases),
        outside_epsilon=outside,
    )
