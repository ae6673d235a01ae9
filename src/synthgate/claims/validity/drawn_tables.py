"""Made-up tables with the names, labels and ranges that trip libraries up."""

from __future__ import annotations

from itertools import cycle, islice, zip_longest

import numpy as np

from ...model.bench import Sample
from ...model.table import ColumnSchema, Label, Schema, Table

_NAMES = ["x", "two words", "class", "it's", "a,b", "größe", "0", "c1", 'say "hi"', "count"]
_LABELS: list[list[Label]] = [
    ["no", "yes"],
    [0, 1],
    [False, True],
    ["NA", "None", "null"],
    ["01", "1", "001", "1.0"],
    [30, 10, 20],
    ["Zürich", "a,b", "it's", "東京"],
]
_NUMBERS: list[ColumnSchema] = [
    {"kind": "numeric", "bounds": [0.0, 1.0]},
    {"kind": "numeric", "bounds": [-40.5, -2.25]},
    {"kind": "numeric", "bounds": [0, 120], "integer": True},
    {"kind": "numeric", "bounds": [1e-4, 2e-4]},
    {"kind": "numeric", "bounds": [-1e9, 1e9]},
    {"kind": "numeric", "bounds": [7.5, 7.5]},
]
_TARGETS = [ColumnSchema(kind="categorical", categories=labels) for labels in _LABELS]
_ONE_LABEL = ColumnSchema(kind="categorical", categories=["only"])
_FEATURES = [
    kind for pair in zip_longest([*_TARGETS, _ONE_LABEL], _NUMBERS) for kind in pair if kind
]
_PER_TABLE = 4  # features; a histogram of the whole table must still fit in memory
_ROWS = (100, 257, 600, 1100)


def draw_samples(count: int, min_rows: int) -> list[Sample]:
    """Returns the same tables on every call. Any four in a row have every kind of column."""
    return [_sample(number, min_rows) for number in range(count)]


def _sample(number: int, min_rows: int) -> Sample:
    start, rng = number * _PER_TABLE, np.random.default_rng(number)
    kinds = list(islice(cycle(_FEATURES), start, start + _PER_TABLE))
    position = number % (_PER_TABLE + 1)
    kinds.insert(position, _TARGETS[(2 * number + 1) % len(_TARGETS)])
    names = list(islice(cycle(_NAMES), number * len(kinds), (number + 1) * len(kinds)))
    rows = max(min_rows, _ROWS[number % len(_ROWS)])
    asked = (rows, 37, 2 * rows + 1)[number % 3]
    values = [
        _values(kind, rows, rng, partial=(number + i) % 2 == 0) for i, kind in enumerate(kinds)
    ]
    columns = dict(zip(names, kinds, strict=False))
    schema = Schema(target=names[position], columns=columns)
    shapes = ", ".join(
        f"{name!r} {column.get('categories') or 'in ' + str(column['bounds'])}"
        for name, column in columns.items()
    )
    description = f"a drawn table of {rows} rows, asked for {asked}, with columns {shapes}"
    return Sample(description, Table(schema, np.column_stack(values)), asked)


def _values(
    column: ColumnSchema, rows: int, rng: np.random.Generator, *, partial: bool
) -> np.typing.NDArray[np.float64]:
    """Draws a column. With `partial`, the rows leave some of the declared domain unused."""
    if column["kind"] == "categorical":
        labels = len(column["categories"])
        if partial and labels > 2:
            labels -= 1
        return rng.integers(labels, size=rows).astype(float)
    low, high = column["bounds"]
    values = rng.uniform(low, (low + high) / 2 if partial else high, rows)
    if not partial:
        values[:2] = low, high
    return values.round() if column.get("integer") else values
