"""Simulated scores for a table's columns and pairs."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping

from ...measures.columns import COLUMNS
from ...measures.k_marginal import K_MARGINAL
from ...measures.pairs import PAIRS
from ...model.bench import Request
from ...model.case import Case, Draw, Noise
from ...model.plan import Point
from ...model.trial import Trial
from .draws import offset, simulated

Figures = Callable[[Point], Mapping[str, float]]  # the medians that vary, by their key in a score

_OF_A_COLUMN = (
    "distance",
    "rest_distance",
    "category_error",
    "mean_error",
    "tail_error",
    "impossible_values",
)
_OF_PAIRS = ("invented", "rate_error", "group_mean_error", "impossible_rows")
_LISTS = ("pairs", "impossible_pairs", "worst_rates", "worst_means")


def draw_fidelity(truth: Figures, scale: float, beside: Draw | None = None) -> Draw:
    """Simulates scores in which one column of three is the worst. Other figures are perfect."""

    def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
        drawn = {k: at + scale * offset(rng, noise) for k, at in truth(request.point).items()}
        first = {key: drawn.get(key, 0) for key in _OF_A_COLUMN} | {"part": "body"}
        perfect = dict.fromkeys(_OF_A_COLUMN, -1) | {"part": "body"}
        columns = {"first": first, "second": perfect, "third": perfect}
        pairs = {
            **{key: drawn.get(key, 0) for key in _OF_PAIRS},
            **{key: [] for key in _LISTS},
            "kept": drawn.get("kept", 1),
            "dependent_pairs": 1,
            "worst_rate_error": 0,
            "repeated_rows": [0, 0],
            "equivalent_rows": 1,
        }
        scores = {
            COLUMNS.name: {"columns": columns, "equivalent_rows": 1},
            PAIRS.name: pairs,
            K_MARGINAL.name: {"k_marginal": 1000},
        }
        trial = beside(request, rng, noise) if beside else simulated(request)
        return trial.changed(scores=trial.scores | scores)

    return draw


def fidelity_cases(limits: Mapping[str, float]) -> Iterator[Case]:
    """Yields cases with each figure beyond its limit in turn, and with all of them within."""

    def case(name: str, excess: Mapping[str, float], *, clear: bool) -> Case:
        medians = {k: limits[k] + (-over if k == "kept" else over) for k, over in excess.items()}
        draw = draw_fidelity(lambda _: medians, 0.01 if clear else 0.05)
        return Case(name, draw, max(excess.values()) < 0, clear, arguments={"epsilon": 1})

    for key in limits:
        yield case(f"{key} just beyond", {key: 0.001}, clear=False)
        yield case(f"{key} well beyond", {key: 0.1}, clear=True)
    yield case("all just within", dict.fromkeys(limits, -0.001), clear=False)
    yield case("all well within", dict.fromkeys(limits, -0.04), clear=True)
