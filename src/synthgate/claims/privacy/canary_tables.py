"""Made-up tables with many canaries: records with labels of their own, each in by a coin flip."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from ...model.measure import Measure, Tables
from ...model.table import ColumnSchema, Schema, Table
from .made_up import TOP, USUAL, Flipped, flips

_OUTPUT_ROWS = 20_000  # so that sampling hides little of what the model holds
_COMMON = 2  # labels, which the other rows have
_HIGH = 0.9 * TOP


@dataclass(frozen=True)
class Shape:
    name: str
    label_columns: int
    number_columns: int
    other_rows: int
    canaries: int


SHAPES = (
    Shape("narrow and short", 2, 0, 50, 100),
    Shape("wide and short", 6, 2, 220, 40),
    Shape("narrow and long", 2, 1, 2500, 60),
    Shape("wide and long", 5, 0, 1100, 40),
)


class Sightings(TypedDict):
    features: list[list[float]]  # for each canary


@lru_cache(maxsize=512)
def with_canaries(shape: Shape, replicate: int, min_rows: int, *, replaces: bool) -> Flipped:
    """Makes up a table with the canaries that this replicate's flips choose.

    Where neighbours replace a row, each flip chooses one canary of two.
    """
    coins = flips("canaries", replicate, shape.canaries // 2 if replaces else shape.canaries)
    is_present = list(coins)
    if replaces:
        is_present += [not coin for coin in coins]
    present = np.flatnonzero(is_present)
    rng, others = np.random.default_rng(replicate), max(shape.other_rows, min_rows)
    labels = np.vstack(
        [
            rng.integers(_COMMON, size=(others, shape.label_columns)),
            np.tile(_COMMON + present[:, None], shape.label_columns),
        ]
    )
    numbers = np.vstack(
        [
            rng.uniform(*USUAL, (others, shape.number_columns)),
            np.tile(_numbers(shape.canaries)[present, None], shape.number_columns),
        ]
    )
    # Every record's place is drawn whether it is there or not, so one flip moves no other row.
    places = np.random.default_rng([replicate, 1]).random(others + shape.canaries)
    slots = present % len(coins) if replaces else present
    order = np.argsort([*places[:others], *places[others + slots]])
    table = Table(_schema(shape), np.hstack([labels, numbers])[order])
    return Flipped(f"a {shape.name} made-up table with canaries", table, _OUTPUT_ROWS, coins)


def _numbers(canaries: int) -> NDArray[np.float64]:
    return _HIGH + (TOP - _HIGH) * (np.arange(canaries) + 0.5) / (canaries + 0.37)


def _schema(shape: Shape) -> Schema:
    labels = ColumnSchema(
        kind="categorical",
        categories=["first", "second", *(f"canary {i}" for i in range(shape.canaries))],
    )
    number = ColumnSchema(kind="numeric", bounds=[0.0, TOP])
    columns = {f"label_{index}": labels for index in range(shape.label_columns)}
    columns |= {f"number_{index}": number for index in range(shape.number_columns)}
    return Schema(target="label_0", columns=columns)


def _sightings(tables: Tables) -> Sightings:
    table = tables.synthetic
    is_label = [column["kind"] == "categorical" for column in table.schema["columns"].values()]
    labels, numbers = (
        table.values[:, is_label].T.astype(int),
        table.values[:, np.invert(is_label)].T,
    )
    size = len(table.schema["columns"]["label_0"]["categories"])

    def counts(codes: NDArray[np.intp]) -> NDArray[np.intp]:
        return np.bincount(codes, minlength=size)[_COMMON:]

    alone = np.array([counts(column) for column in labels])
    with_class = np.array([counts(column[column == labels[0]]) for column in labels[1:]])
    paired = np.array([counts(one[one == other]) for one, other in combinations(labels, 2)])
    shares = with_class / (alone[0] + 1)
    features = [
        np.log1p(alone[0]),
        np.log1p(alone[1:]).mean(axis=0),
        np.log1p(alone[-1]),
        (alone == 0).mean(axis=0),
        (alone > np.median(alone, axis=1, keepdims=True)).mean(axis=0),
        np.log1p(with_class).mean(axis=0),
        (with_class > 0).mean(axis=0),
        *((shares / (cap * shares.mean() + 1e-9)).clip(max=1).mean(axis=0) for cap in (0.4, 1)),
        np.log1p(paired.sum(axis=0)),
        (paired > 0).mean(axis=0),
        counts(labels[0][(labels == labels[0]).all(axis=0)]) > 0,
    ]
    if len(numbers):
        features.append(
            np.log1p([counts(labels[0][column > _HIGH]) for column in numbers]).mean(axis=0)
        )
        features.append(np.isin(_numbers(size - _COMMON), numbers))
    return {"features": np.round(np.array(features, dtype=float).T, 2).tolist()}


SIGHTINGS = Measure("canaries", 1, _sightings)
