"""The pairs of made-up tables that the first games were played on."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...model.bench import Sample
from ...model.subject import Subject
from ...model.table import Table
from ..privacy.made_up import TOP, USUAL, fewest_rows, table_of

_OUTPUT_ROWS = 1000
_RARE = 2


@dataclass(frozen=True)
class Neighbours:
    name: str
    absent: Sample
    present: Sample


def outlier(subject: Subject, *, numbers: bool) -> Neighbours:
    """The record is alone in every column, so that all of them can give it away."""
    return _neighbours(subject, "an outlying record", (_RARE, _RARE, TOP), numbers=numbers)


def domain_probes(subject: Subject) -> list[Neighbours]:
    """Each record is ordinary but for one cell. All but the infinity are within the schema."""
    numbers = {"an extreme value": TOP, "a missing value": math.nan, "an infinity": math.inf}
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
    values = np.column_stack([index % 2, index // 2 % 2, np.linspace(*USUAL, rows)])
    description = "made-up rows" + (
        " that may have gaps" if gaps else "" if numbers else " of labels"
    )
    return Sample(description, table_of(values, numbers=numbers, gaps=gaps), _OUTPUT_ROWS)
