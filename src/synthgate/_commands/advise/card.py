"""Writes a dataset card for a file that `advise` has read."""

from __future__ import annotations

import os
from pathlib import Path

import tomlkit

from ..._data.dataset import Dataset
from ..._errors import InputError


def write_card(path: Path, dataset: Dataset) -> None:
    """It declares each column's kind but no domain: one copied from the rows is not public."""
    card = dataset.card
    keys = card.model_dump(exclude_defaults=True, exclude={"columns"})
    if card.path:
        keys["path"] = os.path.relpath(card.path.resolve(), path.parent.resolve())
    document = tomlkit.document()
    document.update(keys)
    document.add(tomlkit.nl())
    document.add(tomlkit.comment("Bounds and labels that are read from the rows are outside ε."))
    document.add(
        tomlkit.comment("Before a release, add bounds = [low, high] or categories = [...].")
    )
    columns = tomlkit.table(is_super_table=True)
    for name, column in dataset.table.schema["columns"].items():
        own = card.columns.get(name)
        kind = "date" if column.get("date") else column["kind"]
        columns[name] = own.model_dump(exclude_defaults=True) if own else {"kind": kind}
    document["columns"] = columns
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            tomlkit.dump(document, file)
    except FileExistsError:
        raise InputError(f"{path} exists. Remove it, or choose another name.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
