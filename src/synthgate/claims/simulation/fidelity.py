"""Simulated scores for a table's columns and pairs."""

from __future__ import annotations

import random
from collections.abc import Callable

from ...measures.columns import COLUMNS
from ...measures.pairs import PAIRS
from ...model.bench import Request
from ...model.case import Draw, Noise
from ...model.plan import Point
from ...model.records import JsonObject
from ...model.trial import Trial
from .draws import offset, simulated

Figures = Callable[[Point], tuple[float, float, float]]  # the worst distance, kept and invented


def draw_fidelity(truth: Figures, scale: float, beside: Draw | None = None) -> Draw:
    """Simulates scores in which one column of three has the worst distance, and the rest none."""

    def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
        worst, kept, invented = (
            figure + scale * offset(rng, noise) for figure in truth(request.point)
        )
        columns = {
            name: _column(worst if name == "first" else -1) for name in ("first", "second", "third")
        }
        pairs = {"kept": kept, "invented": invented, "dependent_pairs": 1, "pairs": []}
        scores = {
            COLUMNS.name: {"columns": columns, "equivalent_rows": 1},
            PAIRS.name: pairs
            | {"impossible_rows": 0, "repeated_rows": [0, 0], "equivalent_rows": 1},
        }
        trial = beside(request, rng, noise) if beside else simulated(request)
        return trial.changed(scores=trial.scores | scores)

    return draw


def _column(distance: float) -> JsonObject:
    return {"distance": distance, "part": "body", "real_share": 0, "synthetic_share": 0}
