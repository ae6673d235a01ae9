"""Benches whose trials have a known truth, and cost no worker."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from .._adapters import planted
from .._adapters.planted.utility import NOISES
from .._bench import Bench, Request, Sample, Subject, TrialRecord
from .._data.subgroups import Subgroup
from .._data.table import Table
from .._plan import Point, Profile
from .._runner.live import spending
from .._runner.scoring import BY_SUBGROUP, CHANCE, COUNTS, DISCOVERIES
from .._runner.summaries import count_cells
from .._worker.exchange import InvalidTable, count_outside_bounds, from_frame, to_frame

Draw = Callable[[Request, random.Random, str], TrialRecord]  # the last is the noise's name

SUBJECT = Subject(
    synthesizer="planted",
    dataset="simulated",
    full_rows=30_000,
    dimension=40,
    has_baseline=False,
    sizes=("a", "b", "c"),
    widths={"wide": 22, "first": 11, "second": 5},
    subgroups=tuple(Subgroup(key, key, 10_000, 3000) for key in ("x", "y", "z")),
    table_rows=37_500,
    holdout_rows=7500,
    adjacency="add-remove",
)
_ABOVE_CHANCE = 0.4  # the real rows' AUC
_TESTS = 21  # as for a table of seven columns
_POOL = 1000
_BLANK: TrialRecord = {"scores": {COUNTS: {"cells": {}, "matches": [0], "largest": {}}}}
_PLAIN: TrialRecord = {"status": "ok", "outside_bounds": {}} | spending({}, 1, 0)


class SimulatedBench(Bench):
    def __init__(
        self, subject: Subject, profile: Profile, draw: Draw, noise: str, seed: int
    ) -> None:
        super().__init__(subject, profile)
        self._draw, self._noise, self._rng = draw, noise, random.Random(seed)
        self._drawn: dict[Request, TrialRecord] = {}

    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[TrialRecord | None]:
        for request in requests:
            if request not in self._drawn:  # asking again gives the same trial, as with the store
                drawn = self._draw(request, self._rng, self._noise)
                self._drawn[request] = request.heading | _PLAIN | drawn
        return [self._drawn[request] for request in requests]


def signals(
    truth: Callable[[Point], float],
    scale: float,
    *,
    share: float = 0.5,
    by_group: dict[str, float] | None = None,
) -> Draw:
    """`truth` gives the signal that `share` of runs reach. A baseline's is exactly 1."""

    def draw(request: Request, rng: random.Random, noise: str) -> TrialRecord:
        point, quantile = request.point, NOISES[noise]

        def auc(signal: float) -> float:
            if point.epsilon is None or math.isinf(point.epsilon):
                return CHANCE + _ABOVE_CHANCE
            offset = quantile(rng.random()) - (quantile(1 - share) if share != 0.5 else 0)
            return CHANCE + _ABOVE_CHANCE * (signal + scale * offset)

        trial: TrialRecord = {"auc": auc(truth(point) if point.epsilon else 1)}
        if by_group:
            trial["scores"] = {BY_SUBGROUP: {"groups": {k: auc(s) for k, s in by_group.items()}}}
        elif len(request.scorers) > 1:
            trial["scores"] = {
                scorer: {"metrics": {"auroc": trial["auc"]}, "chance": {"auroc": CHANCE}}
                for scorer in request.scorers
            }
        return trial

    return draw


def discoveries(rate: float, *, together: bool) -> Draw:
    """With `together`, a run's tests all find an effect or none does."""

    def draw(request: Request, rng: random.Random, noise: str) -> TrialRecord:
        found = (
            _TESTS * (rng.random() < rate)
            if together
            else sum(rng.random() < rate for _ in range(_TESTS))
        )
        return {"scores": {DISCOVERIES: {"tests": _TESTS, "significant": {"0.05": found}}}}

    return draw


def spends(share: float) -> Draw:
    def draw(request: Request, rng: random.Random, noise: str) -> TrialRecord:
        epsilon = request.point.epsilon or 0
        return spending({"epsilon_spent": share * epsilon}, epsilon, SUBJECT.delta)

    return draw


def dispersions(median: float) -> Draw:
    """Each pair's first fit has even counts, and its second is off by a log-spread amount."""

    def draw(request: Request, rng: random.Random, noise: str) -> TrialRecord:
        assert request.sample
        half = 1e12
        exponent = min(0.3 * NOISES[noise](rng.random()), 10)
        dispersion = (
            1000
            if "another" in str(request)
            else request.replicate % 2 * median * math.exp(exponent)
        )
        shift = math.sqrt(dispersion * half)
        counts = {"cells": {"group": [half + shift, half - shift]}}
        return {"table": rng.random(), "scores": {COUNTS: counts}}

    return draw


def randomized_response(epsilon: float) -> Draw:
    """Says whether the record is there, truthfully as often as `epsilon` allows: the worst case."""

    def draw(request: Request, rng: random.Random, noise: str) -> TrialRecord:
        assert request.sample
        assert request.sample.table
        present = len(request.sample.table) % 2
        truthful = rng.random() < 1 / (1 + math.exp(-epsilon))
        return {"status": "refused", "message": ""} if present == truthful else _BLANK

    return draw


def fits_of(flaw: str | None) -> Draw:
    """Real fits of the planted histogram, or of the copier, drawn from a pool."""

    def draw(request: Request, rng: random.Random, noise: str) -> TrialRecord:
        return _fit(flaw, request.sample, request.point.epsilon, rng.randrange(_POOL))

    return draw


@cache
def _fit(flaw: str | None, sample: Sample, epsilon: float, index: int) -> TrialRecord:
    assert sample.table
    schema = sample.table.schema
    train = to_frame(sample.table.values, schema)
    info: dict[str, Any] = {}
    if flaw is None:
        if index:
            return _fit(flaw, sample, epsilon, 0)
        frame = planted.copier(train, schema, rows=sample.rows)
    else:
        seed = int(sample.table.digest[:8], 16) + index
        settings: dict[str, Any] = {
            "epsilon": epsilon,
            "delta": 0,
            "rows": sample.rows,
            "seed": seed,
        }
        frame, info = planted.histogram(train, schema, flaw=flaw, **settings)
    try:
        table = Table(schema, from_frame(frame, schema, sample.rows))
    except InvalidTable as error:
        return {"status": "invalid", "message": str(error)}
    return spending(info, epsilon, SUBJECT.delta) | {
        "table": table.digest,
        "outside_bounds": count_outside_bounds(table.values, schema),
        "scores": {COUNTS: count_cells(table)},
    }
