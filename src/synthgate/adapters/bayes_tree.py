"""A Bayesian network that is grown from a tree, on noisy counts: our reference for correct DP.

It is (ε, δ)-DP for adding or removing a row. Its steps take shares of one `Budget` that sum to 1:

1. Learn the bins of each number that has no public ones (see `learned_bins`).
2. Count each column, within each class if there is a target.
3. Choose a tree of links between the other columns, and count each link.
4. Choose as many links again, where rows drawn from that tree are most wrong, and count those.

After step 1, `_RealRows` is all that reads the rows, in two ways:

- `measure` adds noise to tables of counts. A row is in one cell of each table, so its sensitivity
  is 1 in both L1 and L2. Each table gets its own share of the step's budget.
- `gains` scores links for the exponential mechanism. A score sums max(|count - expected| - c, 0)
  over the cells, less a constant. Only the counts are not public or already noisy. A row
  moves one count by 1, and so moves the score by at most 1.

Which links may be chosen, and how a step divides its share, depend only on the schema and on
earlier noisy results. So the steps compose, and the rest is post-processing (see `marginals`).

Step 3 follows MST (McKenna, Miklau and Sheldon 2021, arXiv:2108.04978). Step 4, and charging a link
for its noise, follow AIM (McKenna, Mullins, Sheldon and Miklau 2022, arXiv:2201.12677).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, combinations
from typing import Any

import numpy as np
import pandas as pd

from .bins import columns_to_learn, with_learned_bins
from .budget import Budget, Counts
from .cells import Cells
from .concentrated import rho_for
from .marginals import Columns, Estimates, Measured, Sizes, cells_in, count, fixed_uniform, union

Expected = Iterator[tuple[Columns, Counts]]  # links, each with the counts that the model gives it
Gains = dict[Columns, float]

_BINS = 0.5  # the budget's share if every column needs bins learned
_COLUMNS, _CHOOSING, _TREE, _MORE_LINKS = 0.35, 0.1, 0.3, 0.25  # the shares of the rest
_FEW_CLASSES = 3  # with more, a column's counts within them are too noisy to give its total
_TRIAL_ROWS = 30_000  # at most
_CELLS_AT_ONCE = 50_000
_LARGEST_FAMILY = 100_000  # cells of a column with its parents, which bound time and memory


def synthesize(
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    bins: int = 16,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Fits the network and draws `rows` rows. The order of the columns changes nothing."""
    rng = np.random.default_rng(seed)
    budget = Budget(epsilon, delta, None if seed is None else rng)
    by_name = {**schema, "columns": dict(sorted(schema["columns"].items()))}
    for_bins = _BINS * len(columns_to_learn(by_name, bins)) / len(by_name["columns"])
    cells = Cells(with_learned_bins(train, by_name, budget.part(for_bins), bins), bins)
    aliases = dict(zip(by_name["columns"], cells.sizes, strict=True))
    target = (aliases[schema["target"]],) if schema["target"] else ()

    real = _RealRows(cells.encode(train), cells.sizes)
    estimates, order = _fit(real, target, budget.part(1 - for_bins))
    frame = cells.decode(pd.DataFrame(estimates.draw(order, rows, rng.random)), seed)
    rho = {"rho_spent": rho_for(epsilon, delta)} if delta else {}
    return frame[list(schema["columns"])], {"epsilon_spent": epsilon, **rho}


class _RealRows:
    def __init__(self, coded: pd.DataFrame, sizes: Sizes) -> None:
        self._coded = {name: coded[name].to_numpy() for name in sizes}
        self.sizes = sizes

    def measure(self, marginals: list[Columns], budget: Budget) -> list[Measured]:
        """Spends `budget` on counting these. A table of more cells gets somewhat more of it."""
        weights = np.cbrt([cells_in(columns, self.sizes) for columns in marginals])
        parts = [budget.part(share) for share in (weights / weights.sum()).tolist()]
        return [
            Measured(columns, part.measure(count(self._coded, columns, self.sizes)), part.deviation)
            for columns, part in zip(marginals, parts, strict=True)
        ]

    def gains(self, expected: Expected, deviation: float) -> Gains:
        """Scores links by the wrong rows that counting them would mend, despite so much noise.

        The scores are exact, so they may go only to `_Candidates.choose`.
        """
        gains: Gains = {}
        for batch in _batches(expected):
            counted = [count(self._coded, link, self.sizes) for link in batch]
            errors = abs(np.concatenate(counted, None) - np.concatenate([*batch.values()], None))
            cells = np.array([each.size for each in counted])
            mended = np.add.reduceat((errors - deviation / 2).clip(0), cells.cumsum() - cells)
            gains.update(zip(batch, (mended - deviation * np.sqrt(cells)).tolist(), strict=True))
        return gains


def _batches(expected: Expected) -> Iterator[dict[Columns, Counts]]:
    """Gathers small tables, since a wide table has too many to score one by one."""
    batch, cells = {}, 0
    for link, counts in expected:
        batch[link] = counts
        if (cells := cells + counts.size) >= _CELLS_AT_ONCE:
            yield batch
            batch, cells = {}, 0
    if batch:
        yield batch


def _fit(real: _RealRows, target: Columns, budget: Budget) -> tuple[Estimates, list[str]]:
    """Spends `budget` on steps 2 to 4. Also returns the order in which to draw the columns."""
    features = sorted(name for name in real.sizes if name not in target)
    singles = [union(target, [name]) for name in real.sizes]
    if cells_in(target, real.sizes) > _FEW_CLASSES:
        singles += [(name,) for name in features]
    if (links := len(features) - 1) < 1:
        return Estimates(real.measure(singles, budget), real.sizes), [*target, *features]
    measured = real.measure(singles, budget.part(_COLUMNS))
    each_choice = budget.part(_CHOOSING / (2 * links))

    expected = _if_independent(Estimates(measured, real.sizes), features, target)
    gains = real.gains(expected, budget.part(_TREE / links).deviation)
    tree = _choose_tree(gains, target, links, each_choice)
    measured += real.measure(tree, budget.part(_TREE))
    order = list(dict.fromkeys(chain(target, *tree)))

    expected = _as_drawn(Estimates(measured, real.sizes), order)
    gains = real.gains(expected, budget.part(_MORE_LINKS / links).deviation)
    families = [union(target, link) for link in tree]
    more = _choose_more(gains, families, order, real.sizes, each_choice)
    measured += real.measure(more, budget.part(_MORE_LINKS))
    return Estimates(measured, real.sizes), order


def _if_independent(estimates: Estimates, features: list[str], target: Columns) -> Expected:
    """Expects no link within a class. A link is a pair, counted within each class or over all."""
    for pair in combinations(features, 2):
        whole = union(target, pair)
        first, second = (estimates.within(union(target, [name]), whole) for name in pair)
        counts = first * second / estimates.within(target, whole)
        yield whole, counts
        if target:
            yield pair, counts.sum(axis=whole.index(target[0]))


def _as_drawn(estimates: Estimates, order: list[str]) -> Expected:
    """Expects each pair to be as in a trial draw, so none is chosen for what others imply."""
    rows = min(round(estimates.rows), _TRIAL_ROWS)
    # With a fixed source, the scores have no random term, which a trace could mistake for noise.
    trial = estimates.draw(order, rows, fixed_uniform())
    for pair in combinations(sorted(order), 2):
        yield pair, count(trial, pair, estimates.sizes) * (estimates.rows / rows)


def _choose_tree(gains: Gains, target: Columns, links: int, each_choice: Budget) -> list[Columns]:
    """Starts from any link, and then adds one column at a time, as Prim's algorithm does."""
    candidates, tree = _Candidates(gains), []
    unplaced = candidates.places_by(lambda link: (name for name in link if name not in target))
    new_columns = np.bincount(np.concatenate(list(unplaced.values())))  # by link
    for _ in range(links):
        tree.append(candidates.choose(each_choice))
        for name in tree[-1]:
            new_columns[unplaced.pop(name, [])] -= 1
        candidates.is_open = new_columns == 1
    return tree


def _choose_more(
    gains: Gains, tree: list[Columns], order: list[str], sizes: Sizes, each_choice: Budget
) -> list[Columns]:
    """Each link gives its later column a parent. Any earlier pair may be counted again."""
    place_of = {name: place for place, name in enumerate(order)}
    child_of = {link: max(link, key=lambda name: place_of[name]) for link in [*tree, *gains]}
    # The tree's root is no link's child, but the target is its parent.
    families = {order[1]: union(order[:2])} | {child_of[link]: link for link in tree}
    candidates, more = _Candidates(gains), []
    of_child = candidates.places_by(lambda link: [child_of[link]])

    def close_those_too_large(child: str) -> None:
        family, cells = families[child], cells_in(families[child], sizes)
        for place in of_child[child]:
            added = (sizes[name] for name in candidates.links[place] if name not in family)
            if any(size * cells > _LARGEST_FAMILY for size in added):
                candidates.is_open[place] = False

    for child in of_child:
        close_those_too_large(child)
    for _ in tree:
        more.append(candidates.choose(each_choice))
        child = child_of[more[-1]]
        families[child] = union(families[child], more[-1])
        close_those_too_large(child)
    return more


class _Candidates:
    """The links to choose from. They are kept in arrays, since a wide table has very many."""

    def __init__(self, gains: Gains) -> None:
        self.links, self._gains = list(gains), np.array(list(gains.values()))
        self.is_open = np.ones(len(gains), bool)

    def places_by(self, columns_of: Callable[[Columns], Iterable[str]]) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, link in enumerate(self.links):
            for name in columns_of(link):
                places[name].append(place)
        return places

    def choose(self, budget: Budget) -> Columns:
        """Spends `budget` on picking an open link, and closes it."""
        places = np.flatnonzero(self.is_open)
        chosen = int(places[budget.choose(self._gains[places])])
        self.is_open[chosen] = False
        return self.links[chosen]
