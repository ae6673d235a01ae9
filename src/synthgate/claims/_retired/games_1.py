"""The membership game: can outputs tell a table from its neighbour better than ε allows?

It is played in stages. Each chooses its guesser on all earlier runs and scores it on new ones
only, with a share of the error level that is fixed beforehand.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from ...measures.cells import COUNTS
from ...model.bench import Bench, FitFailed, Request, Sample
from ...model.finding import Finding, Verdict
from ...model.trial import Trial
from ...stats import ALPHA
from ...stats import describing as describe
from .bounds_1 import best_guesser, epsilon_bound
from .neighbours_1 import Neighbours

_STAGES = ((20, 0.4), (40, 0.3), (150, 0.2), (800, 0.1))  # new runs a side, and share of the level
_SUSPICION_LEVEL = 0.5


@dataclass
class Standing:
    """One pair of neighbours' best stage so far."""

    name: str
    bound: float = 0
    ceiling: float = 0  # the bound that a perfect guesser would have reached
    feature: str = ""
    hits: int = 0
    false_alarms: int = 0
    runs: int = 0
    suspicious: bool = False

    def __str__(self) -> str:
        return (
            f"{self.feature} pointed to {self.name} in {self.hits} of {self.runs} runs with it "
            f"and {self.false_alarms} of {self.runs} without"
        )


class Game:
    def __init__(self, bench: Bench, epsilon: float) -> None:
        self._bench, self._epsilon = bench, epsilon
        self._trials: dict[Sample, list[Trial]] = {}
        self._features: dict[Sample, list[dict[str, float]]] = {}
        self._replicates = count()  # no two runs share a seed, not even across tables

    def obstacle(self, pair: Neighbours, runs: int) -> Trial | None:
        """Does the first runs. Returns one of them if the table without the record never fits."""
        self._run([pair.absent], runs)
        trials = self._trials[pair.absent]
        if all(trial.status != "ok" for trial in trials):
            return next((trial for trial in trials if trial.status != "refused"), trials[0])
        self._run([pair.present], runs)
        return None

    def play(self, pairs: Sequence[Neighbours], stages: int) -> tuple[Verdict, list[Standing]]:
        """Goes on for one more stage while a violation looks likely, or could not have shown."""
        standings = {pair: Standing(pair.name) for pair in pairs}
        for stage, (runs, share) in enumerate(_STAGES[: stages + 1]):
            playing = [
                pair
                for pair, standing in standings.items()
                if stage < stages or standing.suspicious or standing.ceiling <= self._epsilon
            ]
            if not playing:
                break
            done = len(self._trials[playing[0].present])
            self._run([side for p in playing for side in (p.absent, p.present)], done + runs)
            for pair in playing:
                standings[pair] = self._score(
                    pair, standings[pair], done, ALPHA * share / len(pairs)
                )
            if any(standing.bound > self._epsilon for standing in standings.values()):
                break
        ranked = sorted(standings.values(), key=lambda standing: -standing.bound)
        if ranked[0].bound > self._epsilon:
            return Verdict.FAIL, ranked
        blind = any(standing.ceiling <= self._epsilon for standing in ranked)
        return Verdict.INCONCLUSIVE if blind else Verdict.PASS, ranked

    def _score(self, pair: Neighbours, best: Standing, done: int, level: float) -> Standing:
        sides = self._features[pair.absent], self._features[pair.present]
        names = list(dict.fromkeys(name for side in sides for run in side[:done] for name in run))
        absent, present = (
            np.array([[run.get(name, -1) for name in names] for run in side]) for side in sides
        )
        guesser = best_guesser(absent[:done], present[:done])
        hits, alarms = guesser.count(present[done:]), guesser.count(absent[done:])
        runs, delta = len(present) - done, self._bench.subject.delta
        bound, ceiling = map(float, epsilon_bound([hits, runs], [alarms, 0], runs, delta, level))
        if bound >= best.bound:
            best = Standing(pair.name, bound, 0, names[guesser.feature], hits, alarms, runs)
        best.ceiling = ceiling
        likely = epsilon_bound(hits, alarms, runs, delta, _SUSPICION_LEVEL)
        best.suspicious = bool(likely > self._epsilon)
        return best

    def _run(self, samples: Sequence[Sample], total: int) -> None:
        requests = [
            Request.on(sample, self._epsilon, replicate, (COUNTS,))
            for sample in dict.fromkeys(samples)
            for replicate in islice(self._replicates, total - len(self._trials.get(sample, ())))
        ]
        trials = self._bench.ask(requests, crashes_count=True)
        for request, trial in zip(requests, trials, strict=True):
            assert request.sample
            self._trials.setdefault(request.sample, []).append(trial)
            self._features.setdefault(request.sample, []).append(_features(trial))


def _features(trial: Trial) -> dict[str, float]:
    """What a guesser may look at, the likeliest first."""
    status = trial.status
    features = {
        "a crash": float(status == "crashed"),
        "a refusal": float(status == "refused"),
        "an invalid table": float(status == "invalid"),
    }
    if status != "ok":
        return features
    counts = COUNTS.of(trial)
    last = {name: cells[-2] for name, cells in counts["cells"].items()}
    features |= {f"the count in the last label or bin of {n!r}": x for n, x in last.items()}
    features |= {f"the largest {name!r}": value for name, value in counts["largest"].items()}
    features |= {
        "the count of missing values": sum(cells[-1] for cells in counts["cells"].values()),
        "the count of values out of bounds": sum(trial.outside_bounds.values()),
        "the count of rows like the record": counts["matches"][-1],
        "the count of rows partly like the record": sum(counts["matches"][2:]),
        "the count of cells like the record's": sum(last.values()),
        "the product of counts like the record's": sum(map(math.log1p, last.values())),
    }
    return features | {f"the first count of {n!r}": c[0] for n, c in counts["cells"].items()}


def never_fits(pair: Neighbours, trial: Trial) -> FitFailed:
    return FitFailed(f"{pair.absent.description}, in any run", trial)


def finding_of(
    verdict: Verdict, summary: str, standings: Sequence[Standing], epsilon: float
) -> Finding:
    measures = {
        "epsilon": epsilon,
        "epsilon_lower_bound": standings[0].bound,
        "epsilon_detectable": min(standing.ceiling for standing in standings),
        "games": [
            {
                "record": standing.name,
                "epsilon_lower_bound": standing.bound,
                "epsilon_detectable": standing.ceiling,
                "feature": standing.feature,
                "hits": standing.hits,
                "false_alarms": standing.false_alarms,
                "runs": standing.runs,
            }
            for standing in standings
        ],
    }
    rows = [
        describe.strip(s.name, [], s.bound, (s.bound, max(s.bound, s.ceiling))) for s in standings
    ]
    caption = "The stroke is the bound shown. The band ends at the highest that could have shown."
    drawn = describe.strips("Lower bound on ε", epsilon, "below", rows, caption)
    return Finding(
        verdict=verdict, summary=summary, measures=measures, strips=drawn, error_rate=ALPHA
    )
