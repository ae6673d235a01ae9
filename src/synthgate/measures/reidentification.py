"""Three attacks on real people, with only the synthetic rows: singling out, linking and inferring.

Each is tried on training rows and on held-out ones. What succeeds on both is knowledge about people
in general, so only the excess is a risk. The definitions are Anonymeter's (Giomi et al., 2023).
"""

from __future__ import annotations

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from ..model.measure import Measure, Tables
from ..model.table import Table
from .coding import Values

RISKS = ("singling out", "linkability", "inference")

_TRIES, _DESCRIPTIONS, _MAX_DRAWS = 500, 2000, 20_000
_COLUMNS_IN_A_DESCRIPTION = 3
_CLOSE = 0.05  # a guessed number counts as right within this share of itself
_MOST_MATCHES = 4  # more count alike
_SHAPES, _MEANS = np.geomspace(0.05, 20, 40), np.geomspace(1e-3, 100, 200)
_CELLS_AT_ONCE = 100_000
_COMPARISONS = 200_000_000  # of a target with a synthetic row, in one search
_SAMPLE = 500  # rows that choose where to halve

Places = NDArray[np.intp]


class Attack(TypedDict):
    on_training: float  # the share of tries that succeed
    on_held_out: float
    tries: list[int]  # how many independent ones each share is as exact as


Attacks = dict[str, Attack]


def risk_of(attack: Attack) -> float:
    """Returns the share of the tries that fail on held-out rows, and succeed on training rows."""
    excess = attack["on_training"] - attack["on_held_out"]
    return max(excess / (1 - attack["on_held_out"]), -1) if attack["on_held_out"] < 1 else 0


def _attacks(tables: Tables) -> Attacks:
    train, holdout = tables.train, tables.holdout
    assert train is not None
    assert holdout is not None
    rng = np.random.default_rng(0)
    attacks = (
        _single_out(train, holdout, tables.synthetic, rng),
        link(tables, _TRIES, rng),
        infer(tables, _TRIES, rng),
    )
    return dict(zip(RISKS, attacks, strict=True))


def _attack(on_training: float, on_held_out: float, tries: list[int]) -> Attack:
    return {
        "on_training": round(float(on_training), 3),
        "on_held_out": round(float(on_held_out), 3),
        "tries": tries,
    }


def _single_out(train: Table, holdout: Table, synthetic: Table, rng: np.random.Generator) -> Attack:
    """Finds descriptions that fit one synthetic row, and counts those that fit one real person."""
    fake, real, unseen = (_distinct_columns(t, rng) for t in (synthetic, train, holdout))
    unseen = unseen[:, : real.shape[1]]
    is_numeric = [c["kind"] == "numeric" for c in synthetic.schema["columns"].values()]
    middles = [np.median(known) if len(known := c[~np.isnan(c)]) else 0 for c in fake]

    def fitting(columns: Values, description: dict[int, float]) -> int:
        fits = np.ones(columns.shape[1], dtype=bool)
        for index, value in description.items():
            cells = columns[index]
            if np.isnan(value):
                fits &= np.isnan(cells)
            elif is_numeric[index]:
                fits &= cells >= value if value > middles[index] else cells <= value
            else:
                fits &= cells == value
        return int(np.count_nonzero(fits))

    matches: dict[str, tuple[int, int, int]] = {}  # its synthetic row, and the real ones that fit
    for row in rng.integers(fake.shape[1], size=_MAX_DRAWS):
        chosen = sorted(rng.permutation(len(fake))[:_COLUMNS_IN_A_DESCRIPTION])
        description = {index: fake[index, row] for index in chosen}
        if fitting(fake, description) == 1:
            matches[str(description)] = (
                row,
                fitting(real, description),
                fitting(unseen, description),
            )
        if len(matches) == _DESCRIPTIONS:
            break
    if not matches:
        return _attack(0, 0, [0, 0])
    rows, in_training, in_held_out = np.array(list(matches.values())).T
    growth = real.shape[1] / unseen.shape[1]
    # Descriptions of one row succeed together, so they count for less: this is Kish's sample size.
    independent = min(len(rows) ** 2 // int(np.square(np.bincount(rows)).sum()), _TRIES)
    # Scaling up adds error of its own. In simulation this power makes the interval hold.
    tries = [independent, max(round(independent / growth**1.5), 1)]
    return _attack((in_training == 1).mean(), _chance_of_one(in_held_out, growth), tries)


def _distinct_columns(table: Table, rng: np.random.Generator) -> Values:
    """Returns the distinct rows in a random order, with each column in one piece."""
    firsts = list({row.tobytes(): place for place, row in enumerate(table.values)}.values())
    return np.ascontiguousarray(table.values[rng.permutation(firsts)].T)


def _chance_of_one(matches: NDArray[np.intp], growth: float) -> float:
    """Estimates how often a description would fit one row of `growth` times as many.

    The counts are taken to be negative binomial, with the likeliest shape and mean.
    """
    from scipy.stats import nbinom

    seen = np.bincount(matches.clip(max=_MOST_MATCHES), minlength=_MOST_MATCHES + 1)
    shapes, means = map(np.ravel, np.meshgrid(_SHAPES, _MEANS))
    chances = nbinom.pmf(np.arange(_MOST_MATCHES)[:, None], shapes, shapes / (shapes + means))
    chances = np.vstack([chances, 1 - chances.sum(axis=0)]).clip(1e-300)
    best = np.argmax(seen @ np.log(chances))
    grown = nbinom.pmf(1, shapes[best], shapes[best] / (shapes[best] + growth * means[best]))
    return float(min(seen[1] / len(matches) * grown / chances[1, best], 1))


def link(tables: Tables, tries: int, rng: np.random.Generator) -> Attack:
    """Succeeds if a person's odd and even columns are nearest to the same synthetic row."""
    targets, people = _targets(tables, tries, rng)
    search = _Search(tables.synthetic, targets)
    everyone, columns = np.arange(len(targets)), np.arange(targets.shape[1])
    odd, even = (search.nearest(everyone, columns[start::2]) for start in (0, 1))
    return _of_both_sides(odd == even, people)


def infer(tables: Tables, tries: int, rng: np.random.Generator) -> Attack:
    """Succeeds if the synthetic row that is nearest in all other columns has the secret's value.

    Each column takes its turn as the secret.
    """
    synthetic = tables.synthetic
    targets, people = _targets(tables, tries, rng)
    search, columns = _Search(synthetic, targets), np.arange(targets.shape[1])
    is_right = np.zeros(len(targets), bool)
    for secret, column in enumerate(synthetic.schema["columns"].values()):
        some = np.arange(secret, len(targets), len(columns))
        guesses = synthetic.values[search.nearest(some, np.delete(columns, secret)), secret]
        truths = targets[some, secret]
        allowed = _CLOSE * abs(guesses) if column["kind"] == "numeric" else 0
        is_right[some] = (abs(guesses - truths) <= allowed) | (np.isnan(guesses) & np.isnan(truths))
    return _of_both_sides(is_right, people)


def _targets(tables: Tables, tries: int, rng: np.random.Generator) -> tuple[Values, list[int]]:
    """Draws training rows to attack, and then as many held-out ones. Also counts the distinct ones.

    A short table's come up again, with other columns as secrets.
    """
    assert tables.train is not None
    assert tables.holdout is not None
    sides = tables.train, tables.holdout
    tries = min(tries, max(_TRIES, *map(len, sides)))
    drawn = []
    for table in sides:
        orders = [rng.permutation(len(table)) for _ in range(-(-tries // len(table)))]
        drawn.append(table.values[np.concatenate(orders)[:tries]])
    return np.vstack(drawn), [min(tries, len(table)) for table in sides]


def _of_both_sides(succeeded: NDArray[np.bool_], people: list[int]) -> Attack:
    on_training, on_held_out = succeeded.reshape(2, -1).mean(axis=1)
    return _attack(on_training, on_held_out, people)


class _Search:
    """Finds the synthetic row that is nearest to a target.

    A table too long to compare in full is halved again and again, as in a k-d tree, and a target is
    compared with its own part. A copy of it is always there, and a near copy usually.
    """

    def __init__(self, synthetic: Table, targets: Values) -> None:
        is_numeric = np.array(
            [c["kind"] == "numeric" for c in synthetic.schema["columns"].values()]
        )
        self._fake = _scaled(synthetic.values, synthetic, is_numeric)
        self._real = _scaled(targets, synthetic, is_numeric)
        self._longest_part = _COMPARISONS // len(targets)

    def nearest(self, targets: Places, columns: Places) -> Places:
        found = np.zeros(self._real.shape[1], np.intp)
        parts = [(targets, np.arange(self._fake.shape[1]))]
        while parts:
            some, rows = parts.pop()
            if not len(some):
                continue
            if len(rows) > self._longest_part and (cut := self._cut(rows, columns)):
                index, middle = cut
                is_low, row_is_low = (
                    self._real[index, some] < middle,
                    self._fake[index, rows] < middle,
                )
                parts += [(some[is_low], rows[row_is_low]), (some[~is_low], rows[~row_is_low])]
            else:
                found[some] = self._compare(some, rows[: self._longest_part], columns)
        return found[targets]

    def _cut(self, rows: Places, columns: Places) -> tuple[int, float] | None:
        """Returns the column that varies most, and a value near its median. None if none varies."""
        sample = np.sort(self._fake[np.ix_(columns, rows[:: len(rows) // _SAMPLE + 1])])
        middles = sample[:, sample.shape[1] // 2]
        spreads = np.minimum(abs(sample - middles[:, None]), 1).mean(axis=1)
        if not spreads[best := spreads.argmax()]:
            return None
        steps = np.flatnonzero(np.diff(sample[best])) + 1
        step = steps[abs(steps - sample.shape[1] / 2).argmin()]
        low, high = sample[best, step - 1 : step + 1]
        between = low + (high - low) / 2
        return int(columns[best]), float(between if between > low else high)

    def _compare(self, targets: Places, rows: Places, columns: Places) -> Places:
        fake, nearest = self._fake[np.ix_(columns, rows)], []
        for some in np.array_split(targets, -(-len(targets) * len(rows) // _CELLS_AT_ONCE)):
            distances = np.zeros((len(some), len(rows)), np.float32)
            apart, ones = np.empty_like(distances), np.ones_like(distances)  # a lone 1 is slower
            for real, cells in zip(self._real[np.ix_(columns, some)], fake, strict=True):
                np.subtract(real[:, None], cells, out=apart)
                distances += np.minimum(np.abs(apart, out=apart), ones, out=apart)
            nearest.append(distances.argmin(axis=1))
        return rows.take(np.concatenate(nearest))


def _scaled(values: Values, like: Table, is_numeric: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Returns the columns, scaled so that two categories, or a number's ends, are 1 apart."""
    low, high = np.fmin.reduce(like.values), np.fmax.reduce(like.values)
    span = np.where(is_numeric & (high > low), high - low, 1)
    scaled = (values - np.nan_to_num(low)) / span
    return np.ascontiguousarray(np.nan_to_num(scaled.clip(-1e6, 1e6), nan=-2e6).T, np.float32)


ATTACKS = Measure("reidentification", 2, _attacks, reads_train=True)
