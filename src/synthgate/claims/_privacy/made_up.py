"""Small made-up tables for the privacy audits. No real row is ever used in them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..._model.bench import Sample
from ..._model.subject import Subject
from ..._model.table import ColumnSchema, Schema, Table

_FEW_ROWS = 50
_OUTPUT_ROWS = 1000
_LABELS = ColumnSchema(kind="categorical", categories=["first", "second", "rare"])
_TOP = 100.0
_USUAL = (8.5, 15.5)  # within one power of two, where libraries that search for bounds find them
_RARE = 2


@dataclass(frozen=True)
class Neighbours:
    name: str
    absent: Sample
    present: Sample


def fewest_rows(subject: Subject) -> int:
    return max(_FEW_ROWS, subject.min_rows)


@cache
def ordinary(rows: int, *, numbers: bool, output_rows: int, mirrored: bool = False) -> Sample:
    """Every label occurs, and no count is so large that noise on it could not be seen."""
    rng = np.random.default_rng(0)
    tenths = [1, 3, 6] if mirrored else [5, 3, 2]
    labels = [rng.permutation(np.resize(np.repeat(range(3), tenths), rows)) for _ in range(2)]
    values = np.column_stack([*labels, rng.uniform(*_USUAL, rows)])
    kind = ("another" if mirrored else "a") + " made-up table" + ("" if numbers else " of labels")
    return Sample(f"{kind} with {rows:,} rows", _table(values, numbers=numbers), output_rows)


def outlier(subject: Subject, *, numbers: bool) -> Neighbours:
    """The record is alone in every column, so that all of them can give it away."""
    return _neighbours(subject, "an outlying record", (_RARE, _RARE, _TOP), numbers=numbers)


def domain_probes(subject: Subject) -> list[Neighbours]:
    """Each record is ordinary but for one cell. All but the infinity are within the schema."""
    numbers = {"an extreme value": _TOP, "a missing value": math.nan, "an infinity": math.inf}
    return [
        _neighbours(subject, "a rare label", (_RARE, 0, 0), numbers=False),
        *(_neighbours(subject, name, (0, 0, x), gaps=True) for name, x in numbers.items()),
    ]


def _neighbours(
    subject: Subject,
    name: str,
    record: tuple[float, ...],
    *,
    numbers: bool = True,
    gaps: bool = False,
) -> Neighbours:
    absent = _usual_rows(fewest_rows(subject), numbers=numbers, gaps=gaps)
    return _with_record(absent, name, record, replaces=subject.adjacency == "replace")


@cache
def _with_record(
    absent: Sample, name: str, record: tuple[float, ...], *, replaces: bool
) -> Neighbours:
    assert absent.table
    # The record takes the place of a row that differs from it in as little as it can.
    others = absent.table.values[1:] if replaces else absent.table.values
    present = Table(absent.table.schema, np.vstack([others, record[: others.shape[1]]]))
    return Neighbours(
        name, absent, Sample(f"{absent.description} and {name}", present, absent.rows)
    )


@cache
def _usual_rows(rows: int, *, numbers: bool, gaps: bool) -> Sample:
    index = np.arange(rows)
    values = np.column_stack([index % 2, index // 2 % 2, np.linspace(*_USUAL, rows)])
    description = "made-up rows" + (
        " that may have gaps" if gaps else "" if numbers else " of labels"
    )
    return Sample(description, _table(values, numbers=numbers, gaps=gaps), _OUTPUT_ROWS)


def _table(values: np.typing.NDArray[Any], *, numbers: bool, gaps: bool = False) -> Table:
    number = ColumnSchema(kind="numeric", bounds=[0.0, _TOP])
    if gaps:
        number["missing"] = True
    columns = {"group": _LABELS, "outcome": _LABELS, "amount": number}
    table = Table(Schema(target="outcome", columns=columns), values.astype(float))
    return table if numbers else table.without(["amount"])
