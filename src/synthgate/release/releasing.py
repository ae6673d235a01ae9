"""From supporting evidence to a released table and its receipt."""

from __future__ import annotations

import hashlib
import os
import threading
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..cards.workspace import Workspace
from ..engine.runner import Progress
from ..engine.withholding import withheld
from ..errors import InputError, near_private_values
from ..evidence.receipts import RECEIPTS, RELEASES, Receipt, caution_of, read_receipt
from ..model.evidence import Evidence, TableDecision
from ..model.table import Table
from ..model.trial import spending
from ..run.options import Options
from ..run.selection import Pair
from ..run.session import Session
from ..tables.forms import form_of
from ..tables.limits import MAX_CELLS
from . import conditions, ledger
from .conditions import Refusal
from .drawing import draw
from .package import Package, require_new
from .writing import content_of, differences


@dataclass(frozen=True)
class Order:
    """What the user asks to release."""

    report: Path
    pair: Pair
    out: Path
    rows: int | None
    again: bool
    timeout: float


@dataclass(frozen=True)
class Released:
    receipt: Receipt
    kept_in: Path
    differences: list[str]  # from the real file, by design


def release(workspace: Workspace, order: Order, progress: Progress) -> Released:
    """Checks all that can be checked, and only then spends ε. Raises Refusal or InputError."""
    root, pair = workspace.root, order.pair
    evidence, decided = conditions.supporting(order.report, pair)
    require_new(order.out)
    _require_writable_size(order.rows, len(evidence.datasets[pair.dataset].columns))
    conditions.require_size_for_inference(order.rows, evidence.datasets[pair.dataset], decided)
    device = evidence.synthesizers[pair.synthesizer].device
    options = Options(device=device, timeout=order.timeout)
    with (
        closing(Session(workspace, options, progress)) as session,
        closing(Package(root, order.report, order.out)) as package,
        ledger.lock(root),
    ):
        conditions.require_unchanged(session, evidence, pair)
        conditions.require_no_later_failure(root, evidence, pair)
        dataset = session.inputs.dataset(pair.dataset)
        population = dataset.card.population
        listed = ledger.read(root, _receipts_at_hand(root, order.report))
        related = [entry for entry in listed if entry.may_be_about(pair.dataset, population)]
        if not order.again:
            conditions.require_first(related, evidence.policy.epsilon)
        with near_private_values("finding its spellings"):
            form = form_of(dataset)
        differing = list(differences(dataset, form, order.out))
        package.prepare(evidence.integrity.content)
        conditions.require_noise_as_audited(session, evidence, pair, progress)
        table = draw(
            dataset.table,
            lambda train, rows: form.rounded(_fit(session, pair, decided, train, rows)),
            count_epsilon=evidence.policy.count_epsilon(dataset.card.max_rows_per_person),
            max_rows=dataset.card.max_rows,
            rows=order.rows,
        )
        content = content_of(table, form, order.out)
        receipt = _receipt(
            evidence,
            pair,
            related,
            file=os.path.relpath(order.out.resolve(), root.resolve()),
            sha256=hashlib.sha256(content).hexdigest(),
            rows=len(table),
            population=population,
        )
        return Released(receipt, package.publish(content, receipt, listed), differing)


def _require_writable_size(rows: int | None, columns: int) -> None:
    if rows and rows * columns > MAX_CELLS:
        raise InputError(f"--rows allows at most {MAX_CELLS // columns:,} rows for this table.")


def _receipts_at_hand(root: Path, report: Path) -> list[Receipt]:
    folders = (root / RELEASES, root / "reports", report)
    paths = (path for folder in folders for path in folder.glob(f"**/{RECEIPTS}/*.json"))
    return [receipt for path in paths if (receipt := read_receipt(path))]


def _fit(session: Session, pair: Pair, decided: TableDecision, train: Table, rows: int) -> Table:
    """Fits with no seed, in a new process. It is never stored, so its noise is used once."""
    environment = session.environment(pair.synthesizer)
    card = environment.synthesizer.card
    arguments = card.params | {
        "epsilon": decided.row_epsilon,
        "delta": decided.row_delta,
        "rows": rows,
        "seed": None,
    }
    if card.gpu:
        arguments["device"] = environment.device
    output = session.compute.site.fit(environment, train, arguments, threading.Event())
    fit = withheld(output.fit, environment, train.schema)
    if output.values is None:
        raise Refusal(f"The fit gave no table: {fit.message}.")
    spent = spending(fit.info, decided.row_epsilon, decided.row_delta or 0)
    if spent.flags:
        raise Refusal(f"On all rows the fit was {' and '.join(spent.flags)}.")
    if "unknown" in (spent.epsilon_spent, spent.delta_spent):
        raise Refusal("On all rows the fit reported no spend that can be read.")
    if fit.outside_bounds:
        raise Refusal("On all rows the fit gave values out of bounds.")
    return Table(train.schema, output.values)


def _receipt(
    evidence: Evidence, pair: Pair, earlier: list[ledger.Entry], **of_the_file: Any
) -> Receipt:
    decided = evidence.decisions[pair.synthesizer].datasets[pair.dataset]
    assert decided.guarantee
    released = datetime.now(UTC).isoformat(timespec="microseconds")
    stated = decided.guarantee.model_dump()
    entries = [*earlier, ledger.Entry(released=released, dataset=pair.dataset, **stated)]
    for_replacing = sum(entry.epsilon_for_replacing for entry in entries)
    return Receipt(
        **stated,
        **of_the_file,
        format=2,
        released=released,
        evidence=evidence.integrity.content,
        synthesizer=pair.synthesizer,
        dataset=pair.dataset,
        uses=decided.uses,
        caution=caution_of(evidence, pair.dataset, decided.uses, of_the_file["rows"]),
        releases=len(entries),
        total_epsilon=sum(entry.epsilon for entry in entries),
        total_delta=sum(entry.delta for entry in entries),
        total_replace_epsilon=for_replacing if any(e.uses_row_count for e in entries) else None,
    )
