"""Made-up tables with the names, labels and ranges that trip libraries up.

Every choice is from a short list. Free integers and text would make Hypothesis mix in constants
from whatever modules are loaded, and tables that change between runs share no trials.
"""

from __future__ import annotations

import numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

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
_FEATURES = [*_NUMBERS, *_TARGETS, ColumnSchema(kind="categorical", categories=["only"])]


@st.composite
def _samples(draw: st.DrawFn, min_rows: int) -> Sample:
    features = draw(st.lists(st.sampled_from(_FEATURES), min_size=1, max_size=4))
    target = draw(st.sampled_from(_TARGETS))
    position = draw(st.sampled_from(range(len(features) + 1)))
    kinds = [*features[:position], target, *features[position:]]
    names = draw(st.permutations(_NAMES))
    rows = max(min_rows, draw(st.sampled_from([100, 257, 600, 1100])))
    asked = draw(st.sampled_from([rows, 37, 2 * rows + 1]))
    rng = np.random.default_rng(draw(st.sampled_from(range(50))))
    values = [_values(kind, rows, rng, partial=draw(st.booleans())) for kind in kinds]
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


def draw_samples(count: int, min_rows: int) -> list[Sample]:
    """Returns the same tables on every call, simplest first."""
    drawn: list[Sample] = []

    @seed(0)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(_samples(min_rows))
    def collect(sample: Sample) -> None:
        drawn.append(sample)

    collect()
    return sorted(drawn, key=lambda sample: sample.table.values.size if sample.table else 0)
