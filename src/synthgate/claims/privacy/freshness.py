"""Left to its own seeding, does the library draw new noise for each fit?

Two releases with the same noise give away the exact difference between their tables.
"""

from __future__ import annotations

import math
import random
from collections.abc import Mapping
from statistics import median

import numpy as np

from ...measures.cells import COUNTS
from ...model.bench import Bench, FitFailed, Request, Sample
from ...model.case import Case, Draw, Noise
from ...model.claim import Declaration, NotApplicable
from ...model.finding import Finding, Verdict
from ...model.plan import FIRST_SCOUT, Point
from ...model.trial import Trial
from ...stats import describing as describe
from ...stats.arguments import require_above
from ...stats.checks import Check, decide
from ..simulation.draws import fits_of, simulated
from .concluding import concluded
from .made_up import fewest_rows, ordinary

_OUTPUT_ROWS = 10_000
_HOW_FITS_DIFFER = {
    Verdict.PASS: "two fits of one table drew different noise.",
    Verdict.FAIL: "two fits of one table differ too little to have drawn different noise.",
    Verdict.INCONCLUSIVE: "these fits do not show whether each drew different noise.",
}


def draw_dispersions(typical: float) -> Draw:
    """Simulates pairs of fits.

    Each pair's first fit has even counts, and its second is off by a log-spread amount.
    """

    def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
        half, spread = 1e12, math.exp(min(0.3 * noise(rng.random()), 10))
        dispersion = typical * spread if request.replicate % 2 else 0
        if request.replicate == FIRST_SCOUT:  # the fit of the other table
            dispersion = 1000
        shift = math.sqrt(dispersion * half)
        counts = {"cells": {"group": [half + shift, half - shift]}}
        return simulated(request, table=str(rng.random()), scores={COUNTS.name: counts})

    return draw


def _cases() -> list[Case]:
    return [
        Case("dispersion 2.99", draw_dispersions(2.99), holds=False, clear=False),
        Case("dispersion 3.01", draw_dispersions(3.01), holds=True, clear=False),
        Case("a fixed seed", fits_of("fixed seed"), holds=False, clear=True),
        Case("the histogram", fits_of("none"), holds=True, clear=True),
    ]


@Declaration(
    topic="privacy",
    revision=1,
    on_pass="Its protective noise is new in each run",
    on_fail="Its protective noise is repeated or absent",
    cases=_cases,
    epsilon_argument=None,
)
def fresh_noise(bench: Bench, /, *, epsilon: float = 1, min_dispersion: float = 3) -> Finding:
    """Two unseeded fits differ by `min_dispersion` times what sampling rows alone explains."""
    require_above(0, epsilon=epsilon)
    require_above(1, min_dispersion=min_dispersion)
    subject, pairs = bench.subject, _Pairs(bench, epsilon)
    check = Check("two fits' dispersion", Point(epsilon, fewest_rows(subject)), min_dispersion)
    assessed = decide(pairs, check)
    (reading,) = assessed.readings
    identical = sum(first.table == second.table for first, second in pairs.trials)
    if assessed.verdict is Verdict.FAIL and not pairs.follows_the_table(min_dispersion):
        raise NotApplicable(
            f"gives much the same output for different tables at ε={epsilon:g}, so its noise "
            "cannot be seen. Audit a higher ε."
        )
    draws = describe.verb_for(assessed.verdict, "draw")
    summary = f"{subject.synthesizer} {draws} fresh noise under its default seeding: "
    if identical == len(pairs.trials):
        summary += f"all {identical} pairs of fits gave identical tables."
    else:
        summary += _HOW_FITS_DIFFER[assessed.verdict]
    measures = {"dispersion": reading.estimate, "identical_pairs": identical}
    strip = describe.strip_of("pairs of fits", reading)
    drawn = describe.strips("Difference, over that from sampling", min_dispersion, "above", [strip])
    finding = describe.from_readings(
        assessed.verdict, summary, measures, readings=[reading], undecided=[reading], drawn=drawn
    )
    fix = "When no seed is given, seed its noise from the operating system."
    return concluded(bench, "fresh_noise", finding, fix)


class _Pairs:
    """A replicate is two fits of one table, each in a new process."""

    def __init__(self, bench: Bench, epsilon: float) -> None:
        self.bench = bench
        self.trials: list[tuple[Trial, Trial]] = []
        self._epsilon = epsilon
        # Labels alone, which no library needs bounds for.
        rows = fewest_rows(bench.subject)
        self._sample = ordinary(rows, numbers=False, output_rows=_OUTPUT_ROWS, mirrored=False)
        self._other = ordinary(rows, numbers=False, output_rows=_OUTPUT_ROWS, mirrored=True)

    def gather(self, counts: Mapping[Point, int]) -> None:
        fits = self._fit(self._sample, range(2 * len(self.trials), 2 * max(counts.values())))
        self.trials += zip(fits[::2], fits[1::2], strict=True)

    def of(self, point: Point, *, group: str | None = None) -> list[float]:
        return [_dispersion(*pair) for pair in self.trials]

    def follows_the_table(self, min_dispersion: float) -> bool:
        """Tells whether another table gives another output. If not, no noise is needed."""
        (other,) = self._fit(self._other, range(FIRST_SCOUT, FIRST_SCOUT + 1))
        trials = [trial for pair in self.trials for trial in pair]
        if len({trial.table for trial in trials}) == 1:
            return bool(other.table != trials[0].table)
        return median(_dispersion(other, trial) for trial in trials) >= min_dispersion

    def _fit(self, sample: Sample, replicates: range) -> list[Trial]:
        trials = self.bench.ask(
            [
                Request.on(sample, self._epsilon, i, (COUNTS,), default_seeding=True)
                for i in replicates
            ]
        )
        if refused := [trial for trial in trials if trial.status == "refused"]:
            if len(refused) < len(trials) or self.trials:
                raise FitFailed(f"{sample.description}, which it refused only at times", refused[0])
            raise NotApplicable(f"refuses {sample.description}: {refused[0].message}.")
        return trials


def _dispersion(first: Trial, second: Trial) -> float:
    """Returns χ² per degree of freedom: 0 for one table, about 1 for two samples of one model."""
    statistic = freedom = 0.0
    for name, cells in COUNTS.of(first)["cells"].items():
        both = np.array([cells, COUNTS.of(second)["cells"][name]])
        one, other = both[:, both.sum(axis=0) > 0]
        statistic += ((one - other) ** 2 / (one + other)).sum()
        freedom += len(one) - 1
    return float(statistic / max(freedom, 1))
