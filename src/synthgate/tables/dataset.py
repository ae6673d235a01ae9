"""Loads a dataset card's table, and refuses one that cannot be audited."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..cards.models import DatasetCard
from ..errors import InputError, near_private_values, suggest
from ..model.table import Schema, Table
from .cautions import cautions
from .columns import Column, ColumnReader
from .flags import with_declared_flags
from .formats import read_file
from .gaps import blank_gaps
from .numbers import decimal_mark
from .people import capped, people_of
from .rules import with_checked_rules
from .sources import read_builtin
from .text_table import TextTable
from .totals import unlabelled_total, without_totals
from .unit import unit_problem

_MIN_ROWS = 30


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    card: DatasetCard
    table: Table
    notes: tuple[str, ...]  # for its owner: some count rows, or exist because of one
    column_notes: tuple[str, ...] = ()  # those among them that are about whole columns alone
    unit_problem: str = ""
    people: NDArray[np.intp] | None = None  # each row's, where one may have several
    clipped: dict[str, float] = field(default_factory=dict)  # by column, the share of its rows

    @property
    def notes_for_reviewers(self) -> tuple[str, ...]:
        return self.notes if self.card.is_public else self.column_notes


def load_dataset(
    name: str, card: DatasetCard, say: Callable[[str], None] = print, frame: object = None
) -> Dataset:
    """Reads and checks the card's file, or the DataFrame in `frame`."""
    try:
        with near_private_values("reading it"):
            text = _read(card, say, frame)
            dataset, text = _build(name, text, card)
            problem = unit_problem(text, card)
    except InputError as error:
        raise InputError(f"Dataset {name!r}: {error}") from None
    several = card.person if card.max_rows_per_person > 1 else None
    people = people_of(text, several) if several else None
    return replace(dataset, unit_problem=problem, people=people)


def _read(card: DatasetCard, say: Callable[[str], None], frame: object) -> TextTable:
    if frame is not None:
        return TextTable.of_frame("the DataFrame", frame)
    if card.builtin and card.reads_builtin:
        return read_builtin(card.builtin, card.path, say)
    assert card.path
    return read_file(card.path, card)


def _build(title: str, text: TextTable, card: DatasetCard) -> tuple[Dataset, TextTable]:
    """Returns the coded dataset, and the text of the rows that it kept."""
    _check_names(text, card)
    _check_rows(len(text))
    names = [name for name in text.columns if name not in (*card.drop, card.person)]
    column_notes = list(text.notes)
    text = without_totals(text)
    mark, doubts = (card.decimal, []) if card.decimal else decimal_mark(text, names)
    text = blank_gaps(text, card, names, mark)
    notes = [*text.notes, *doubts]
    column_notes += doubts

    def read(name: str) -> Column | str:
        reader = ColumnReader(text, name, mark)
        if name in card.columns and card.columns[name].declares_kind:
            return reader.declared(card.columns[name])
        return reader.inferred(is_target=name == card.target)

    if card.target:
        target = read(card.target)
        if isinstance(target, str):
            raise InputError(f"the target {card.target!r} is unusable: {target}.")
        if not (labelled := ~np.isnan(target.values)).all():
            notes.append(f"{(~labelled).sum():,} rows have no {card.target!r} and are left out.")
            text = text.take(labelled)
    if card.person:
        text, counted = capped(text, card.person, card.max_rows_per_person)
        notes += counted

    columns = {}
    for name in names:
        column = read(name)
        if isinstance(column, str):
            notes.append(f"Column {name!r} is left out: {column}. Declare it to keep it.")
            column_notes.append(notes[-1])
            continue
        if declared := card.columns.get(name):
            if name == card.target:  # its rows with a gap have been left out
                declared = declared.model_copy(update={"gaps": None})
            column = with_declared_flags(name, column, declared)
        columns[name] = column
        if column.note:
            notes.append(column.note)
    if len(columns) < 2:
        left = (
            "no column is left beside the target"
            if card.target
            else "fewer than two columns are left"
        )
        raise InputError(" ".join([f"{left}.", *column_notes]))
    schema = Schema(target=card.target, columns={n: c.schema for n, c in columns.items()})
    table = Table(schema, np.column_stack([column.values for column in columns.values()]))
    _check_size(table, card)
    _check_subgroups(table, card)
    table = with_checked_rules(table, card.rules, text)
    warnings = list(cautions(text, table, card.person))
    notes += [*unlabelled_total(text, table), *warnings]
    column_notes += warnings
    clipped = {name: column.clipped for name, column in columns.items()}
    return Dataset(title, card, table, tuple(notes), tuple(column_notes), clipped=clipped), text


def _check_names(text: TextTable, card: DatasetCard) -> None:
    named = {
        "target": [card.target] if card.target else [],
        "person": [card.person] if card.person else [],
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
        raise InputError(f"the table has too few rows; an audit needs at least {_MIN_ROWS}.")


def _check_size(table: Table, card: DatasetCard) -> None:
    _check_rows(len(table))
    counts = np.bincount(table.strata)
    training = class_training_rows(table, card.train_fraction)
    if table.target_kind != "class":
        if not 2 <= training[0] <= len(table) - 2:
            raise InputError("train_fraction leaves too few rows on one side. Move it towards 0.8.")
        return
    if ((training > 0) & (training < counts)).sum() < 2:
        raise InputError(
            f"the target {card.target!r} needs at least two classes with enough rows to appear "
            "on both sides of the split. Add rows, or choose another target."
        )


def class_training_rows(table: Table, train_fraction: float) -> np.typing.NDArray[np.intp]:
    """Counts the rows of each class that a stratified split trains on."""
    return (np.bincount(table.strata) * train_fraction).round().astype(np.intp)
