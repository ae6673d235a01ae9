"""Writes a dataset card for a file that `advise` has read."""

from __future__ import annotations

import os
from datetime import timedelta
from pathlib import Path

import tomlkit

from ...cards.models import ColumnCard
from ...errors import InputError
from ...model.records import JsonObject
from ...model.table import ColumnSchema
from ...tables.dataset import Dataset
from ...tables.decoding import WINDOWS_1252
from ...tables.flags import undeclared_keys
from ...tables.formats import assumes_windows_1252
from ...tables.steps import missing_step
from .rounding import EPOCH, rounded_out, whole_years

_TO_CONFIRM = (
    "What is marked below was read from the private rows. ε does not cover it, and a release",
    "gives it away. Confirm that each is public knowledge: remove labels that could point to a",
    "person, and set bounds from what is possible. Then delete the next line.",
)
_MARK = "read from the rows: confirm that it is public"
_GUESSED = "a guess, since the file is not UTF-8: check that its labels are spelt right"


def write_card(path: Path, dataset: Dataset) -> None:
    card, schema = dataset.card, dataset.table.schema["columns"]
    keys = card.model_dump(exclude_defaults=True, exclude={"columns", "unconfirmed"})
    if card.path:
        keys["path"] = os.path.relpath(card.path.resolve(), path.parent.resolve())
    document = tomlkit.document()
    document.update(keys)
    if card.path and card.path.is_file() and not card.encoding and assumes_windows_1252(card.path):
        document["encoding"] = tomlkit.item(WINDOWS_1252).comment(_GUESSED)
    uses_rows = any(undeclared_keys(name, column, card) for name, column in schema.items())
    if card.unconfirmed or uses_rows:
        document.add(tomlkit.nl())
        for line in _TO_CONFIRM:
            document.add(tomlkit.comment(line))
        document["unconfirmed"] = True
    columns = tomlkit.table(is_super_table=True)
    for name, column in schema.items():
        declared, entry = card.columns.get(name), tomlkit.table()
        if declared:
            entry.update(_as_toml(declared))
        for key, value in _from_rows(column, declared, is_target=name == card.target).items():
            if key not in entry and not (key == "bounds" and "edges" in entry):
                entry[key] = tomlkit.item(value).comment(_MARK)
        if step := missing_step(column, dataset.table.column(name)):
            entry.setdefault(
                "step", tomlkit.item(int(step) if step % 1 == 0 else step).comment(_MARK)
            )
        columns[name] = entry
    document["columns"] = columns
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            tomlkit.dump(document, file)
    except FileExistsError:
        raise InputError(f"{path} exists. Remove it, or choose another name.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None


def _as_toml(declared: ColumnCard) -> JsonObject:
    keys = declared.model_dump(exclude_defaults=True)
    if declared.kind == "date":
        for key in keys.keys() & {"bounds", "edges"}:
            keys[key] = [EPOCH + timedelta(days) for days in keys[key]]
    return keys


def _from_rows(column: ColumnSchema, declared: ColumnCard | None, *, is_target: bool) -> JsonObject:
    keys: JsonObject = {}
    if column["kind"] == "numeric":
        low, high = column["bounds"]
        keys["bounds"] = whole_years(low, high) if column.get("date") else rounded_out(low, high)
        keys["integer"] = column.get("integer", False)
    elif not (declared and declared.cuts):
        keys["categories"] = column["categories"]
    if not is_target:
        keys["gaps"] = column.get("missing", False)
    return keys
