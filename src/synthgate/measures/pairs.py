"""How much of the dependence between columns is kept, and how much is invented.

A pair's *dependence* is its joint shares less the product of its two margins. All pairs' joint
shares come from products of one-hot matrices, a band of columns at a time.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ..model.measure import Measure, Tables
from ..model.records import JsonObject
from ..model.table import Table
from .coding import Cells, cells_of, equivalent_rows
from .groups import GroupScore, score_groups

Matrix = NDArray[np.float32]
_MAX_BINS, _MAX_LABELS = 10, 16
_ROWS_PER_CELL = 100
_MIN_ROWS, _MAX_ROWS = 2000, 100_000
_MAX_WORK = 3e11  # rows times cells squared; a wider table is judged on fewer of its rows
_BAND = 32  # columns
_CLEAR = 2  # times what sampling explains, from which real dependence counts
IMPOSSIBLE_FROM = 20  # rows that independence would put in a cell that has none
_LISTED = 15
_RAREST_CELL = 5  # expected rows; a residual is scaled as if it had no fewer
_MEAN_DEVIATION = math.sqrt(2 / math.pi)


class PairScore(TypedDict):
    columns: list[str]
    strength: float  # of the real dependence, as a total variation
    kept: float
    invented: float
    total_variation: float


class Pairs(GroupScore):
    kept: float
    invented: float
    dependent_pairs: int
    pairs: list[PairScore]  # the strongest, and those with the most invented
    impossible_rows: float
    impossible_pairs: list[list[str]]  # those that most of these rows come from
    repeated_rows: list[float]  # their share in the real table, and in the synthetic
    equivalent_rows: int


@dataclass(frozen=True)
class Sums:
    """Sums over each pair's cells, as (columns, columns) matrices. The first six are L1 norms."""

    real: Any
    synthetic: Any
    error: Any
    joint_error: Any
    noise: Any  # of real dependence, in a sample of one row
    joint_noise: Any
    real_squares: Any  # of the Pearson residuals: the mean square contingency, φ²
    chance_squares: Any  # what independent columns give of that, times the rows
    synthetic_squares: Any
    products: Any  # of the real and the synthetic residuals
    impossible: Any  # the share of synthetic rows


def _pairs(tables: Tables) -> Pairs:
    return score_pairs(tables)[0]


def score_pairs(tables: Tables) -> tuple[Pairs, Sums]:
    """Also returns the sums that the score comes from."""
    assert tables.train is not None
    cells = pair_cells(tables.train, tables.synthetic)
    rows, columns = len(cells[0].real), list(tables.train.schema["columns"])
    both = math.sqrt(1 / rows + 1 / len(cells[0].synthetic))
    sums, impossible = pair_sums(cells)
    first, second = np.triu_indices(len(cells), 1)
    real, error = sums.real[first, second], sums.error[first, second]
    floor = sums.noise[first, second] * both
    invented = (sums.synthetic[first, second] - real - floor / 2).clip(0) / 2
    # A perfect sample keeps 1 of this, and independent columns 0.
    kept, keepable = real - error, real - floor
    clear = np.flatnonzero(real > _CLEAR * floor + 0.02)
    strongest = clear[np.argsort(-keepable[clear], kind="stable")[: len(columns)]]
    listed = dict.fromkeys([*strongest[:_LISTED], *np.argsort(-invented, kind="stable")[:3]])
    joint = sums.joint_error[first, second] / 2
    score: Pairs = {
        **score_groups(*samples_of(tables.train, tables.synthetic)),
        "kept": _share(kept[strongest].sum(), keepable[strongest].sum()),
        "invented": round(float(invented.max()), 4),
        "dependent_pairs": len(strongest),
        "pairs": [
            {
                "columns": [columns[first[pair]], columns[second[pair]]],
                "strength": round(float(real[pair] / 2), 4) if pair in clear else 0,
                "kept": _share(kept[pair], keepable[pair]) if pair in clear else 1,
                "invented": round(float(invented[pair]), 4),
                "total_variation": round(float(joint[pair]), 4),
            }
            for pair in listed
        ],
        "impossible_rows": round(impossible, 4),
        "impossible_pairs": _most_impossible(sums, columns, 3),
        "repeated_rows": [_repeated(tables.train), _repeated(tables.synthetic)],
        "equivalent_rows": equivalent_rows(
            float(sums.joint_noise[first, second].sum() / 2), float(joint.sum()), len(tables.train)
        ),
    }
    return score, sums


def impossible_pairs(real: Table, synthetic: Table, most: int) -> list[list[str]]:
    sums, _ = pair_sums(pair_cells(real, synthetic))
    return _most_impossible(sums, list(real.schema["columns"]), most)


def _most_impossible(sums: Sums, columns: list[str], most: int) -> list[list[str]]:
    """Lists the pairs of columns that make the most synthetic rows impossible."""
    first, second = np.triu_indices(len(columns), 1)
    shares = sums.impossible[first, second]
    worst = np.argsort(-shares, kind="stable")[:most]
    return [[columns[first[pair]], columns[second[pair]]] for pair in worst if shares[pair]]


def samples_of(real: Table, synthetic: Table) -> tuple[Table, Table]:
    """Takes the first training rows, which are shuffled, and a sample of the synthetic ones."""
    widths = (
        min(len(c.get("categories", range(_MAX_BINS))), 2 * _MAX_LABELS) + 2
        for c in real.schema["columns"].values()
    )
    rows = min(max(int(_MAX_WORK / sum(widths) ** 2), _MIN_ROWS), _MAX_ROWS)
    some = np.random.default_rng(0).permutation(len(synthetic))[:rows]
    return Table(real.schema, real.values[:rows]), synthetic.take(some)


def pair_grain(rows: int) -> tuple[int, int]:
    """Returns how many bins, and how many labels, each column of a pair gets."""
    bins = min(max(round(math.sqrt(rows / _ROWS_PER_CELL)), 2), _MAX_BINS)
    return bins, min(2 * bins, _MAX_LABELS)


def pair_cells(real: Table, synthetic: Table) -> list[Cells]:
    """Cuts each column as finely as the rows allow."""
    real, synthetic = samples_of(real, synthetic)
    bins, labels = pair_grain(len(real))
    return [
        cells_of(
            column,
            real.values[:, index],
            synthetic.values[:, index],
            bins=bins,
            labels=labels,
            tails=False,
        )
        for index, column in enumerate(real.schema["columns"].values())
    ]


def pair_sums(cells: list[Cells]) -> tuple[Sums, float]:
    """Returns the sums, and the share of synthetic rows with two cells that no real row has."""
    starts = np.cumsum([0, *(len(column.parts) for column in cells)])
    real = _one_hot([column.real for column in cells], starts)
    synthetic = _one_hot([column.synthetic for column in cells], starts)
    sums = np.zeros((len(fields(Sums)), len(cells), len(cells)))
    is_impossible = np.zeros(len(synthetic), dtype=bool)
    for first in range(0, len(cells), _BAND):
        last = min(first + _BAND, len(cells))
        band, later = starts[first:last] - starts[first], starts[first:-1] - starts[first]
        width = starts[last] - starts[first]
        joint, apart = _shares(real[:, starts[first] :], width)
        other_joint, other_apart = _shares(synthetic[:, starts[first] :], width)
        owners = np.repeat(range(len(later)), np.diff([*later, joint.shape[1]]))
        never = (
            (joint == 0) & (apart * len(real) >= IMPOSSIBLE_FROM) & (owners[:width, None] != owners)
        )
        terms = _terms(joint, apart, other_joint, other_apart, _RAREST_CELL / len(real))
        parts = chain(terms, [other_joint * never])
        for total, part in zip(sums, parts, strict=True):
            total[first:last, first:] = np.add.reduceat(np.add.reduceat(part, band), later, axis=1)
        if len(used := np.flatnonzero((never & (other_joint > 0)).any(axis=0))):
            rest = synthetic[:, starts[first] :]
            hits = rest[:, :width] @ never[:, used].astype(np.float32)
            is_impossible |= (hits * rest[:, used]).any(axis=1)
    return Sums(*sums), float(is_impossible.mean())


def _terms(
    joint: Matrix, apart: Matrix, other_joint: Matrix, other_apart: Matrix, least: float
) -> Iterator[Any]:
    """Yields each cell's term of the first sums, in the order of `Sums`."""
    dependence, other_dependence = joint - apart, other_joint - other_apart
    yield from map(np.abs, (dependence, other_dependence, dependence - other_dependence))
    yield np.abs(joint - other_joint)
    deviation = np.sqrt(apart) * (1 - np.sqrt(apart)).clip(0)
    yield _MEAN_DEVIATION * deviation
    yield _MEAN_DEVIATION * np.sqrt(joint * (1 - joint).clip(0))
    scale, other_scale = (np.sqrt(each.clip(least)) for each in (apart, other_apart))
    yield np.square(dependence / scale)
    yield np.square(deviation / scale)
    yield np.square(other_dependence / other_scale)
    yield dependence / scale * other_dependence / other_scale


def _shares(one_hot: Matrix, width: int) -> tuple[Matrix, Matrix]:
    """Returns the first `width` cells' joint shares with all, and their margins' products."""
    margins = one_hot.sum(axis=0) / np.float32(len(one_hot))
    joint = one_hot[:, :width].T @ one_hot / np.float32(len(one_hot))
    return joint, np.outer(margins[:width], margins)


def _one_hot(codes: list[NDArray[np.intp]], starts: NDArray[np.intp]) -> Matrix:
    one_hot = np.zeros((len(codes[0]), starts[-1]), dtype=np.float32, order="F")
    for column, start in zip(codes, starts, strict=False):
        one_hot[np.arange(len(column)), start + column] = 1
    return one_hot


def _share(part: float, whole: float) -> float:
    return round(float(np.clip(part / whole, -1, 1)), 4) if whole else 1


def _repeated(table: Table) -> float:
    rows = np.ascontiguousarray(table.values[:_MAX_ROWS])
    distinct = set(rows.view(f"V{rows[0].nbytes}").ravel().tolist())  # each row as bytes
    return round(1 - len(distinct) / len(rows), 3)


def _for_reviewers(score: JsonObject) -> JsonObject:
    """Blurs the figures of the real rows alone. A pair's exact strength can give a real share."""
    return score | {
        "repeated_rows": [round(share, 2) for share in score["repeated_rows"]],
        "pairs": [pair | {"strength": float(f"{pair['strength']:.1g}")} for pair in score["pairs"]],
    }


PAIRS = Measure("pairs", 4, _pairs, reads_train=True, for_reviewers=_for_reviewers)
