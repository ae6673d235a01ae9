"""The success of three attacks on one file.

An audit takes the median of many runs. Here one file must settle each risk, so the tries grow with
the rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..measures.reidentification import RISKS, Attack, infer, link, risk_of
from ..model.finding import CheckResult, Verdict
from ..model.measure import Tables
from ..model.table import Table
from ..privacy.columns import Values
from ..stats.risks import Z, risk_interval
from .copies import row_keys

Counts = NDArray[np.intp]

_DESCRIPTIONS, _LINKS, _GUESSES = 5000, 2000, 10_000  # the most tries
_GRIDS, _FEWEST_BINS = 20, 4
_CANDIDATES = 20_000  # synthetic rows, among which descriptions are sought


class Risk(NamedTuple):
    name: str
    attack: Attack
    value: float
    interval: tuple[float, float]
    limit: float

    @property
    def check(self) -> CheckResult:
        low, high = self.interval
        unless_high = Verdict.INCONCLUSIVE if high > self.limit else Verdict.PASS
        return CheckResult(
            statement=f"risk of {self.name}",
            verdict=Verdict.FAIL if low > self.limit else unless_high,
            median=self.value,
            threshold=self.limit,
            direction="at most",
            interval=self.interval,
        )

    @property
    def can_grow(self) -> bool:
        """Tells whether more rows would give more tries."""
        most = dict(zip(RISKS, (_DESCRIPTIONS, _LINKS, _GUESSES), strict=True))
        return min(self.attack["tries"]) < most[self.name]


def risks_of(tables: Tables, limit: float, rng: np.random.Generator) -> Iterator[Risk]:
    yield _singling_out(tables, limit, rng)
    attacks = link(tables, _LINKS, rng), infer(tables, _GUESSES, rng)
    for name, attack in zip(RISKS[1:], attacks, strict=True):
        yield Risk(name, attack, max(risk_of(attack), 0), risk_interval(attack), limit)


def _singling_out(tables: Tables, limit: float, rng: np.random.Generator) -> Risk:
    """Counts the descriptions that fit one synthetic row and exactly one real one, beyond chance.

    If the file knows nobody, each row that fits is as likely to be held out as any other. So the
    chance that exactly one is a training row is binomial, whatever the two tables' sizes. The risk
    is the excess over that, as a share of the excess that a copy would have.
    """
    assert tables.train is not None
    assert tables.holdout is not None
    in_training, in_held_out = _matches(tables.synthetic, tables.train, tables.holdout, rng)
    if not (tries := len(in_training)):
        return Risk(RISKS[0], Attack(on_training=0, on_held_out=0, tries=[0, 0]), 0, (0, 1), limit)
    share = len(tables.train) / (len(tables.train) + len(tables.holdout))

    def chance_of_one(rows: Counts) -> Values:
        return np.asarray(rows * share * (1 - share) ** (rows - 1.0))

    succeeded, by_chance = in_training == 1, chance_of_one(in_training + in_held_out)
    excess, of_a_copy = succeeded - by_chance, 1 - chance_of_one(1 + in_held_out)
    risk = float(excess.sum() / of_a_copy.sum())
    # Tries that all agree show no spread. So up to two are added that chance could have turned.
    squares = np.square(excess - risk * of_a_copy).sum() + min(by_chance.sum(), 2)
    error = Z * math.sqrt(squares) / float(of_a_copy.sum())
    attack = Attack(
        on_training=round(float(succeeded.mean()), 3),
        on_held_out=round(float(by_chance.mean()), 3),
        tries=[tries, min(tries, len(tables.holdout))],
    )
    interval = max(risk - error, 0), min(max(risk, 0) + error, 1)
    return Risk(RISKS[0], attack, max(risk, 0), interval, limit)


def _matches(
    synthetic: Table, real: Table, holdout: Table, rng: np.random.Generator
) -> tuple[Counts, Counts]:
    """Counts the real rows, and the held-out ones, that fit each of many descriptions.

    A description is a cell of a random grid that holds one synthetic row. Coarse grids single out
    unusual rows, even blurred ones. Fine grids single out the copy of any row.
    """
    _, distinct = np.unique(row_keys(synthetic.values), return_index=True)
    distinct, fake = rng.permutation(distinct), len(distinct)
    parts = zip(synthetic.values.T, real.values.T, holdout.values.T, strict=True)
    columns = [np.concatenate([own[distinct], *others]) for own, *others in parts]
    is_numeric = [column["kind"] == "numeric" for column in synthetic.schema["columns"].values()]
    wanted = -(-min(_DESCRIPTIONS, fake) // _GRIDS)
    is_unused, counts = np.ones(min(_CANDIDATES, fake), bool), []
    # A grid takes in columns until this share of the rows is alone. Half of the grids take all.
    for share in np.linspace(0, 2, _GRIDS):
        # Only the cells of the candidates, which come first, are followed.
        rows = np.arange(len(columns[0]))
        cells = np.zeros_like(rows)
        for index in rng.permutation(len(columns)):
            codes = columns[index][rows]
            if is_numeric[index]:
                codes = _binned(
                    codes, len(is_unused), _FEWEST_BINS * len(real) ** rng.uniform(0, 0.5)
                )
            cells = _divided(cells, codes, len(is_unused))
            rows, cells = rows[cells >= 0], cells[cells >= 0]
            is_alone = (np.bincount(cells[rows < fake]) == 1)[cells[: len(is_unused)]]
            if is_alone.mean() >= share and (is_alone & is_unused).sum() >= wanted:
                break
        chosen = rng.permutation(np.flatnonzero(is_alone & is_unused))[:wanted]
        is_unused[chosen] = False
        _, *sides = np.split(cells, rows.searchsorted([fake, fake + len(real)]))
        counts.append([np.bincount(s, minlength=len(is_unused))[cells[chosen]] for s in sides])
    in_training, in_held_out = np.concatenate(counts, axis=1)
    return in_training, in_held_out


def _binned(values: Values, candidates: int, bins: float) -> Values:
    """Cuts the candidates' range into equal bins. The first and the last are open."""
    low, high = np.fmin.reduce(values[:candidates]), np.fmax.reduce(values[:candidates])
    binned: Values = np.floor((values - low) * (bins / (high - low or 1)))
    return binned.clip(0, math.ceil(bins))


def _divided(cells: Counts, codes: Values, candidates: int) -> Counts:
    """Divides each cell by one more column. A cell that has no candidate gets -1."""
    import pandas as pd  # it is slow to import

    column = np.where(np.isnan(codes), 0, codes + 1).astype(np.intp)
    finer = cells * (column.max() + 1) + column
    return np.asarray(pd.Index(pd.unique(finer[:candidates])).get_indexer(pd.Index(finer)))
