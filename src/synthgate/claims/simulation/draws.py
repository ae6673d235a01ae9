"""Ways to draw a simulated trial."""

from __future__ import annotations

import math
import random
from collections.abc import Callable
from functools import cache
from typing import Any

from ...measures.classifiers import BY_SUBGROUP, CHANCE
from ...model.bench import Request, Sample
from ...model.case import SIMULATED, Draw, Noise
from ...model.measure import Measures, Tables
from ...model.plan import Point
from ...model.records import JsonObject
from ...model.table import Table
from ...model.trial import Trial, spending

Truth = Callable[[Point], float]

_ABOVE_CHANCE = 0.4  # the real rows' AUC
_POOL, _POOL_FOR_EACH = 1000, 12


def simulated(request: Request, **keys: Any) -> Trial:
    return request.answered(**{"status": "ok", "key": None} | keys)


def offset(rng: random.Random, noise: Noise, share: float = 0.5) -> float:
    """Draws noise that is at or above zero in `share` of draws."""
    return noise(rng.random()) - (noise(1 - share) if share != 0.5 else 0)


def draw_signals(
    truth: Truth, scale: float, *, share: float = 0.5, by_group: dict[str, float] | None = None
) -> Draw:
    """Simulates AUCs.

    `truth` gives the signal that `share` of runs reach. A non-private model's is exactly 1.
    """

    def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
        point = request.point

        def auc(signal: float) -> float:
            if point.epsilon is None or math.isinf(point.epsilon):
                return CHANCE + _ABOVE_CHANCE
            return CHANCE + _ABOVE_CHANCE * (signal + scale * offset(rng, noise, share))

        overall = auc(truth(point) if point.epsilon else 1)
        if by_group:
            groups = {key: auc(signal) for key, signal in by_group.items()}
            return simulated(request, auc=overall, scores={BY_SUBGROUP.name: {"groups": groups}})
        score = {"metrics": {"auroc": overall}, "chance": {"auroc": CHANCE}}
        return simulated(request, auc=overall, scores={m.name: score for m in request.measures})

    return draw


def fits_of(flaw: str | None) -> Draw:
    """Draws from a pool of real fits of the planted histogram, or with None of the copier."""

    def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
        # A game on coin flips has another table for each fit, and so a pool for each.
        index = rng.randrange(_POOL_FOR_EACH if hasattr(request.sample, "coins") else _POOL)
        if request.fresh >= 2:  # it takes no seed
            index = _POOL + request.fresh
        keys = _fit(
            flaw, request.sample, request.point.epsilon, request.measures, index if flaw else 0
        )
        return simulated(request, **keys)

    return draw


@cache
def _fit(
    flaw: str | None, sample: Sample, epsilon: float, measures: Measures, index: int
) -> JsonObject:
    # Every claim imports this module, and these load pandas.
    from ...adapters import planted
    from ...worker.exchange import InvalidTable, count_outside_bounds, from_frame, to_frame

    assert sample.table
    schema = sample.table.schema
    train = to_frame(sample.table.values, schema)
    info: JsonObject = {}
    if flaw is None:
        frame = planted.copier(train, schema, rows=sample.rows)
    else:
        seed = int(sample.table.digest[:8], 16) + index
        frame, info = planted.histogram(
            train, schema, flaw=flaw, epsilon=epsilon, delta=0, rows=sample.rows, seed=seed
        )
    try:
        table = Table(schema, from_frame(frame, schema, sample.rows))
    except InvalidTable as error:
        return {"status": "invalid", "message": str(error)}
    return spending(info, epsilon, SIMULATED.delta).given() | {
        "table": table.digest,
        "outside_bounds": count_outside_bounds(table.values, schema),
        "scores": {m.name: m.compute(Tables(table, sample.table)) for m in measures},
    }
