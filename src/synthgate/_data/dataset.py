"""Loads a dataset card's table, and refuses one that cannot be audited."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._cards.models import DatasetCard
from .._errors import InputError, suggest
from .._model.table import Schema, Table
from .cautions import cautions, repeating_identifiers
from .columns import Column, ColumnReader
from .flags import with_declared_flags
from .formats import read_file
from .gaps import blank_gaps
from .numbers import decimal_mark
from .sources import read_builtin
from .text_table import TextTable
from .unit import unit_problem

_MIN_ROWS = 30


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    card: DatasetCard
    table: Table
    notes: tuple[str, ...]
    unit_problem: str = ""


def load_dataset(
    name: str, card: DatasetCard, say: Callable[[str], None] = print, frame: object = None
) -> Dataset:
    """A DataFrame in `frame` takes the place of the card's file."""
    try:
        if frame is not None:
            text = TextTable.of_frame("the DataFrame", frame)
        elif card.builtin and (card.path is None or card.path.is_dir()):
            text = read_builtin(card.builtin, card.path, say)
        else:
            assert card.path
            text = read_file(card.path, card)
        table, notes = _build_table(text, card)
        repeating = [*repeating_identifiers(text), *_repeating_in_index(frame)]
    except InputError as error:
        raise InputError(f"Dataset {name!r}: {error}") from None
    return Dataset(name, card, table, tuple(notes), unit_problem(card, repeating))


def _repeating_in_index(frame: Any) -> list[str]:
    if frame is None or not any(frame.index.names):
        return []
    levels = frame.index.to_frame(index=False)
    return list(repeating_identifiers(TextTable.of_frame("its index", levels)))


def _build_table(text: TextTable, card: DatasetCard) -> tuple[Table, list[str]]:
    _check_names(text, card)
    _check_rows(len(text))
    names = [name for name in text.columns if name not in card.drop]
    mark = card.decimal or decimal_mark(text, names)
    text = blank_gaps(text, card, names, mark)
    notes = list(text.notes)

    def read(name: str) -> Column | str:
        reader = ColumnReader(text, name, mark)
        if name in card.columns and card.columns[name].declares_kind:
            return reader.declared(card.columns[name])
        return reader.inferred(is_target=name == card.target)

    target = read(card.target)
    if isinstance(target, str):
        raise InputError(f"the target {card.target!r} is unusable: {target}.")
    if target.schema["kind"] != "categorical":
        raise InputError(f"the target {card.target!r} needs categories or cuts, not bounds.")
    labelled = ~np.isnan(target.values)
    if not labelled.all():
        notes.append(f"{(~labelled).sum():,} rows have no {card.target!r} and are left out.")
        text = text.take(labelled)

    columns = {}
    for name in names:
        column = read(name)
        if isinstance(column, str):
            notes.append(f"Column {name!r} is left out: {column}. Declare it to keep it.")
            continue
        if name in card.columns and name != card.target:
            column = with_declared_flags(name, column, card.columns[name])
        columns[name] = column
        notes += [column.note] if column.note else []
    if len(columns) < 2:
        raise InputError(" ".join(["no column is left beside the target.", *notes]))
    schema = Schema(target=card.target, columns={n: c.schema for n, c in columns.items()})
    table = Table(schema, np.column_stack([column.values for column in columns.values()]))
    _check_size(table, card)
    _check_subgroups(table, card)
    return table, [*notes, *cautions(text, table)]


def _check_names(text: TextTable, card: DatasetCard) -> None:
    named = {
        "target": [card.target],
        "drop": card.drop,
        "subgroups": card.subgroups,
        "columns": list(card.columns),
    }
    for key, names in named.items():
        for name in names:
            if name not in text.columns:
                raise InputError(
                    f"the card's {key} names {name!r}, which {text.file_name} does not have. "
                    f"{suggest(name, text.columns)}"
                )


def _check_subgroups(table: Table, card: DatasetCard) -> None:
    for name in card.subgroups:
        column = table.schema["columns"].get(name)
        if name == card.target:
            raise InputError(f"subgroups names the target {name!r}; remove it there.")
        if column is None:
            raise InputError(f"subgroups names {name!r}, which is left out; remove it there.")
        if column["kind"] != "categorical":
            raise InputError(
                f"the subgroup column {name!r} holds numbers. Give it cuts = [...] in the card."
            )


def _check_rows(rows: int) -> None:
    if rows < _MIN_ROWS:
        raise InputError(f"the table has {rows} rows; an audit needs at least {_MIN_ROWS}.")


def _check_size(table: Table, card: DatasetCard) -> None:
    _check_rows(len(table))
    counts = np.bincount(table.classes)
    training = class_training_rows(table, card.train_fraction)
    if ((training > 0) & (training < counts)).sum() < 2:
        raise InputError(
            f"the target {card.target!r} needs at least two classes with enough rows to appear "
            "on both sides of the split. Add rows, or choose another target."
        )


def class_training_rows(table: Table, train_fraction: float) -> np.typing.NDArray[np.intp]:
    """How many rows of each class a split trains on."""
    return (np.bincount(table.classes) * train_fraction).round().astype(np.intp)
