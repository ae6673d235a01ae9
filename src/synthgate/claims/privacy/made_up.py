"""Small made-up tables for the privacy audits. No real row is ever used in them."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np

from ...model.bench import Sample
from ...model.subject import Subject
from ...model.table import ColumnSchema, Schema, Table

_FEW_ROWS = 50
_LABELS = ColumnSchema(kind="categorical", categories=["first", "second", "rare"])
TOP = 100.0
USUAL = (8.5, 15.5)  # within one power of two, where libraries that search for bounds find them


@dataclass(frozen=True, eq=False)
class Flipped(Sample):
    """A table that coin flips have filled."""

    coins: tuple[bool, ...]


def flips(game: str, replicate: int, count: int) -> tuple[bool, ...]:
    """Returns coin flips from a hash, so that they ignore the fit's seed, and never change."""
    digest = hashlib.shake_256(f"{game} {replicate}".encode()).digest(count)
    return tuple(byte >= 128 for byte in digest)


def fewest_rows(subject: Subject) -> int:
    return max(_FEW_ROWS, subject.min_rows)


@cache
def ordinary(rows: int, *, numbers: bool, output_rows: int, mirrored: bool = False) -> Sample:
    """Makes up a table with no unusual record.

    Every label occurs, and no count is so large that noise on it could not be seen.
    """
    rng = np.random.default_rng(0)
    tenths = [1, 3, 6] if mirrored else [5, 3, 2]
    labels = [rng.permutation(np.resize(np.repeat(range(3), tenths), rows)) for _ in range(2)]
    values = np.column_stack([*labels, rng.uniform(*USUAL, rows)])
    number = ColumnSchema(kind="numeric", bounds=[0.0, TOP])
    columns = {"group": _LABELS, "outcome": _LABELS, "amount": number}
    table = Table(Schema(target="outcome", columns=columns), values.astype(float))
    kind = "another made-up table" if mirrored else "a made-up table"
    if not numbers:
        table, kind = table.without(["amount"]), f"{kind} of labels"
    return Sample(f"{kind} with {rows:,} rows", table, output_rows)
