"""A released file's datasheet. Anyone may see it: it has only the receipt, cards and limits."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from ..cards.models import ColumnCard, DatasetCard
from ..evidence.receipts import TOO_SMALL, Receipt
from ..evidence.signatures import fingerprint
from ..measures.groups import LARGE_GROUP
from ..measures.rates import ENOUGH_ROWS
from ..model.guarantee import most_success
from ..model.policy import Use
from ..model.table import ColumnSchema, Schema
from .promises import Promises
from .table_one import date_or_time_text
from .templating import templates

_TITLE = "Datasheet"
_LABELS_SHOWN = 45
_USES: dict[Use, str] = {
    "prediction": "Training a model that predicts {target}",
    "statistics": "Describing the real table: shares, means, and rates within large groups",
    "inference": "Tests of significance and confidence intervals",
}


class Described(NamedTuple):
    name: str
    description: str
    units: str
    kind: str
    values: str
    notes: str


def is_datasheet(content: bytes) -> bool:
    return f"<title>{_TITLE} of ".encode() in content and b"synthgate verify" in content


def render_datasheet(
    receipt: Receipt,
    schema: Schema,
    card: DatasetCard,
    *,
    owner: str,
    promises: Promises,
    caveats: Sequence[str],
    differences: Sequence[str],
) -> str:
    name = Path(receipt.file).name
    target = schema["target"] or "one of its columns"
    uses = {use: _USES[use].format(target=target) for use in get_args(Use)}
    cleared = {*receipt.uses, *(["statistics"] if "inference" in receipt.uses else [])}
    return (
        templates()
        .get_template("datasheet.html.jinja")
        .render(
            title=_TITLE,
            name=name,
            receipt=receipt,
            may=[text for use, text in uses.items() if use in cleared],
            may_not=[text for use, text in uses.items() if use not in cleared],
            target=target,
            description=card.description,
            owner=owner,
            promises=promises,
            large_group=LARGE_GROUP if "statistics" in cleared else "",
            enough_rows=ENOUGH_ROWS,
            caveats=caveats,
            may_repeat=card.people_may_repeat and not card.person,
            is_small=TOO_SMALL in receipt.caution,
            most_success=most_success,
            columns=[
                _described(heading, column, card) for heading, column in schema["columns"].items()
            ],
            rules=list(schema.get("rules", ())),
            differences=differences,
            credit=card.credit,
            verify_command=shlex.join(["synthgate", "verify", f"./{name}"]),
            signer=fingerprint(str(receipt.signer)),
        )
    )


def _described(name: str, column: ColumnSchema, card: DatasetCard) -> Described:
    words, notes = card.words_for(name), " ".join(_notes(column, card.columns.get(name)))
    description, units = (words.get(key, "") for key in ("description", "units"))
    return Described(name, description, units, _kind(column), _values(column), notes)


def _kind(column: ColumnSchema) -> str:
    if column["kind"] == "categorical":
        return "category"
    if column.get("date"):
        return "date"
    if column.get("time"):
        return "time"
    return "whole number" if column.get("integer") else "number"


def _values(column: ColumnSchema) -> str:
    if column["kind"] == "categorical":
        return _listed(column["categories"])
    return " to ".join(_spelt(end, column) for end in column["bounds"])


def _notes(column: ColumnSchema, declared: ColumnCard | None) -> Iterator[str]:
    if "step" in column:
        yield f"In steps of {column['step']:g}."
    if "edges" in column:
        edges = _listed([_spelt(edge, column) for edge in column["edges"]])
        yield f"Only its bin is meaningful, with edges at {edges}."
    if declared and declared.groups:
        pools = (f"{name} pools {_listed(codes)}" for name, codes in declared.groups.items())
        yield f"{_listed(list(pools), '; ')}."
    if declared and declared.other:
        yield f"The category {declared.other!r} stands for all that are not listed."
    if column.get("missing"):
        yield "May be missing."


def _spelt(value: float, column: ColumnSchema) -> str:
    return date_or_time_text(column, value) or f"{value:.12g}"


def _listed(items: Sequence[object], separator: str = ", ") -> str:
    shown = separator.join(map(str, items[:_LABELS_SHOWN]))
    more = len(items) - _LABELS_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
