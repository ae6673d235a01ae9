"""A made-up privacy claim with a measure of its own: all that a new built-in audit needs."""

from typing import TypedDict

import numpy as np

from synthgate.claims.simulation.draws import offset, simulated
from synthgate.model.case import Case
from synthgate.model.claim import Declaration
from synthgate.model.measure import Measure
from synthgate.model.plan import Point
from synthgate.stats import describing as describe
from synthgate.stats.checks import Check, decide
from synthgate.stats.scores import Scores


class Novelty(TypedDict):
    share: float


def _novelty(tables):
    return Novelty(share=float(np.mean(~np.isin(tables.synthetic.values, tables.train.values))))


NOVELTY = Measure("novelty", 1, _novelty, reads_train=True)


def _cases():
    def case(share, clear):
        def draw(request, rng, noise):
            score = {"share": share + 0.02 * offset(rng, noise)}
            return simulated(request, scores={NOVELTY.name: score})

        return Case(f"{share:.1%} new", draw, holds=share >= 0.25, clear=clear)

    return [case(0.249, False), case(0.251, False), case(0.05, True), case(0.9, True)]


@Declaration(
    topic="privacy",
    revision=1,
    on_pass="The synthetic table has enough new values",
    on_fail="The synthetic table copies real values",
    cases=_cases,
)
def cells_are_new(bench, /, *, epsilon=1, min_share=0.25):
    scores = Scores(bench, NOVELTY, lambda score, _: score["share"])
    check = Check("the share of new cells", Point(epsilon, bench.subject.full_rows), min_share)
    assessed = decide(scores, check)
    (reading,) = assessed.readings
    return describe.from_readings(
        assessed.verdict,
        f"{bench.subject}: {check.statement} is {describe.estimate(reading)}.",
        {"share": reading.estimate},
        readings=[reading],
        undecided=[reading],
        drawn=describe.strips("New cells", min_share, "above", [describe.strip_of("all", reading)]),
    )
