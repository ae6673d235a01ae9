"""A tree of pairs, chosen privately and measured with Gaussian noise: correct, or with one bug."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .coding import Coding, Weights, draw, require_known

BUGS = {
    "exact choice": "the best pair is taken, with no noise",
    "scores over n": "the choice is sized for scores that are shares, and they are counts",
    "budget twice": "choosing and measuring each take twice the whole ε",
    "variance for sigma": "σ is the square root of what it should be",
    "no composition": "each pair gets the whole budget for measuring",
    "exact root": "the first column's counts get no noise",
    "rare labels dropped": "labels with a true count of 0 are removed",
}
CONTROLS = {
    "none": "the exponential mechanism",
    "gumbel": "the same, by adding Gumbel noise",
    "noisy max": "report-noisy-max, with Laplace noise",
}


def selection(
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    bug: str,
    **_: Any,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Fits the tree. A third of its zCDP budget each goes to columns, to choosing, and to pairs."""
    require_known(bug, BUGS | CONTROLS)
    coding, rng = Coding(schema), np.random.default_rng(seed)
    cells = coding.encode(train)
    root, *rest = names = list(cells)
    rho = _rho(epsilon, delta) * (12 if bug == "budget twice" else 1) / 3

    def measured(count: int, *columns: str) -> Weights:
        sigma = math.sqrt(count / (2 * rho))
        counts = coding.counts(cells, *columns)
        noisy = counts + rng.normal(
            0, sigma**0.5 if bug == "variance for sigma" else sigma, counts.shape
        )
        return noisy * (counts.any(axis=0) if bug == "rare labels dropped" else 1)

    singles = {name: measured(len(names), name).clip(1e-9) for name in names}
    if bug == "exact root":
        singles[root] = coding.counts(cells, root)
    total = np.mean([counts.sum() for name, counts in singles.items() if name != root])
    each = math.sqrt((2 if bug == "noisy max" else 8) * rho / len(rest))
    drawn = {root: draw(singles[root][None], np.zeros(rows, dtype=np.intp), rng)}
    while rest:
        pairs = [(parent, child) for parent in drawn for child in rest]
        errors = []
        for a, b in pairs:
            apart = np.outer(singles[a] / singles[a].sum(), singles[b] / singles[b].sum())
            errors.append(abs(coding.counts(cells, a, b) - total * apart).sum())
        scores = np.array(errors) * each / 2 * (len(train) if bug == "scores over n" else 1)
        parent, child = pairs[_choose(bug, scores, rng)]
        joint = measured(1 if bug == "no composition" else len(names) - 1, parent, child)
        drawn[child] = draw(joint, drawn[parent], rng)
        rest.remove(child)
    return coding.decode(drawn, rng), {"epsilon_spent": epsilon}


def _choose(bug: str, scores: Weights, rng: np.random.Generator) -> int:
    if bug == "exact choice":
        return int(scores.argmax())
    if bug in ("gumbel", "noisy max"):
        noise = rng.gumbel if bug == "gumbel" else rng.laplace
        return int((scores + noise(size=len(scores))).argmax())
    odds = np.exp(scores - scores.max())
    return int(rng.choice(len(odds), p=odds / odds.sum()))


def _rho(epsilon: float, delta: float) -> float:
    """Solves Bun and Steinke's bound for ρ: ε = ρ + 2 √(ρ log(1 / δ))."""
    log = math.log(1 / delta)
    return (math.sqrt(log + epsilon) - math.sqrt(log)) ** 2
