"""The groups of rows that a card's `subgroups` name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..model.subject import Subgroup
from ..model.table import Table
from .dataset import Dataset

_SHOWN_FROM = 20  # rows; a rarer label that the card does not declare could point to a person


def members(table: Table, columns: Sequence[str]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """Each group's key and rows. Rows with a gap in the column form a group too."""
    for name in columns:
        codes = np.nan_to_num(table.column(name), nan=-1).astype(int)
        for code in np.unique(codes):
            yield f"{name}:{code}", codes == code


def subgroup_columns(dataset: Dataset) -> tuple[str, ...]:
    return tuple(dict.fromkeys(dataset.card.subgroups))


def subgroups(dataset: Dataset) -> list[Subgroup]:
    table, found = dataset.table, []
    for key, rows in members(table, subgroup_columns(dataset)):
        column, _, code = key.rpartition(":")
        label = [*table.schema["columns"][column]["categories"], "(missing)"][int(code)]
        if rows.sum() < _SHOWN_FROM and not dataset.card.declares_domain(column):
            label = f"(rare label {int(code) + 1})"
        second = np.sort(np.bincount(table.strata[rows], minlength=2))[-2]
        second = second if table.target_kind == "class" else rows.sum()
        found.append(Subgroup(key, f"{column} = {label}", int(rows.sum()), int(second)))
    return found
