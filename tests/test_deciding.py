"""Searches, references and wording, on simulated trials with a known truth."""

from collections import Counter
from dataclasses import replace
from inspect import signature
from math import inf, log

import numpy as np
import pytest

from error_rates import assert_as_promised
from synthgate import Verdict, claims
from synthgate.model.bench import Bench
from synthgate.model.plan import FIRST_SCOUT, PROFILES
from synthgate.model.subject import Planned, Subject
from synthgate.stats.judging import run_claim


class PlantedBench(Bench):
    """`truth` gives the median signal at a point. The noise has median zero."""

    def __init__(self, truth, seed=0, noise=0.1, real=0.9, baseline=None, profile="standard"):
        subject = Subject("planted", "simulated", 30_000, 40, bool(baseline), ("a", "b", "c"))
        super().__init__(subject, PROFILES[profile])
        self.asked = []
        self._truth, self._noise, self._real, self._baseline = truth, noise, real, baseline
        self._rng = np.random.default_rng(seed)

    def _serve(self, requests, crashes_count):
        aucs = self.aucs([(request.point, request.replicate) for request in requests])
        return [r.answered(status="ok", key=None, auc=aucs[r.point, r.replicate]) for r in requests]

    def aucs(self, replicates):
        self.asked += replicates
        return {(point, index): self._auc(point) for point, index in replicates}

    def _auc(self, point):
        if point.epsilon is None:
            return self._real
        if point.epsilon == inf:
            return self._baseline(point)
        skewed = self._rng.exponential() - log(2)
        return 0.5 + 0.4 * (self._truth(point) - self._noise * skewed)


def over_epsilon(*signals):
    curve = dict(zip(PROFILES["standard"].epsilons, signals, strict=True))
    return lambda point: curve[point.epsilon]


def crossing_at(a, b=None, c=None, steepness=2):
    rows = {None: a, "a": a, "b": b, "c": c}
    return lambda point: 0.5 + 0.45 * np.tanh(steepness * log(point.rows / rows[point.size]))


@pytest.mark.parametrize("boundary", [9950, 10_050])
def test_the_bracket_holds_the_boundary(boundary):
    def misses(seed):
        bench = PlantedBench(crossing_at(boundary), seed, noise=0.2)
        low, high = run_claim(claims.viability_boundary, bench, {}).measures["bracket"]
        return not low < boundary <= (high or inf)

    assert_as_promised(misses)


def test_sizes_that_straddle_a_rung_are_still_decided():
    steps = crossing_at(2800, 3000, 3300, steepness=1000)
    assert run_claim(claims.model_size_invariance, PlantedBench(steps), {}).verdict is Verdict.PASS


def test_one_size_that_is_never_viable_shifts_the_boundary():
    bench = PlantedBench(crossing_at(3000, 4000, 1e6), noise=0.05)
    assert run_claim(claims.model_size_invariance, bench, {}).verdict is Verdict.FAIL


def test_a_rung_that_its_level_cannot_decide_costs_no_replicate():
    bench = PlantedBench(crossing_at(10_000), noise=0.05)
    bench.profile = replace(bench.profile, max_replicates=6)
    run_claim(claims.viability_boundary, bench, {})
    assert len({p.rows for p, index in bench.asked if p.epsilon and index < FIRST_SCOUT}) <= 3


def test_sizes_that_are_never_viable_are_not_called_invariant():
    finding = run_claim(claims.model_size_invariance, PlantedBench(lambda _: 0), {})
    assert finding.verdict is Verdict.NOT_APPLICABLE


@pytest.mark.parametrize(
    ("signals", "shape", "onset"),
    [
        ((0.1, 0.35, 0.6, 0.75, 0.8, 0.9), "steady", 0.5),
        ((-0.1, 0.04, 0.03, 0.05, 0.2, 0.75), "late onset", 3),
        ((-0.3, 0, 0, 0, 0, 0), "flat", None),
        ((0, 0.5, 0.9, 0.8, 0.7, 0.6), "falling", None),
    ],
)
def test_the_curve_is_named(signals, shape, onset):
    bench = PlantedBench(over_epsilon(*signals), noise=0)
    measures = run_claim(claims.utility_recovery, bench, {}).measures
    assert (measures["shape"], measures["onset_epsilon"]) == (shape, onset)


@pytest.mark.parametrize(("epsilons", "shape"), [([1, 4], "late onset"), ([0.1, 0.2, 4], "steady")])
def test_an_onset_is_late_only_if_the_grid_shows_it(epsilons, shape):
    bench = PlantedBench(lambda point: point.epsilon // 4, noise=0)
    finding = run_claim(claims.utility_recovery, bench, {"epsilons": epsilons})
    assert finding.measures["shape"] == shape


def test_the_paper_profile_runs_forty_budgets_on_ten_splits():
    bench = PlantedBench(lambda point: point.epsilon / 4, noise=0, profile="paper")
    assert run_claim(claims.utility_recovery, bench, {}).verdict is Verdict.PASS
    fitted = {(point.epsilon, index) for point, index in bench.asked if point.epsilon}
    assert fitted == {(round(0.1 * n, 1), index) for n in range(1, 41) for index in range(10)}


def test_scouts_never_count_towards_a_verdict():
    class LuckyScouts(PlantedBench):
        def aucs(self, replicates):
            aucs = super().aucs(replicates)
            return {key: 0.9 if key[1] >= FIRST_SCOUT else auc for key, auc in aucs.items()}

    assert (
        run_claim(claims.viability_boundary, LuckyScouts(lambda _: 0), {}).verdict is Verdict.FAIL
    )


def test_replicates_go_only_where_the_claim_is_undecided():
    bench = PlantedBench(over_epsilon(0, 0, 0, 0, 0.97, 0.9))
    run_claim(claims.utility_recovery, bench, {})
    counts = Counter(point.epsilon for point, _ in bench.asked)
    assert counts[0.5] == 5 < counts[3] == counts[4]


def test_an_inconclusive_finding_says_how_many_more_would_decide():
    bench = PlantedBench(lambda _: 0.55, seed=1)
    bench.profile = replace(bench.profile, max_replicates=5)
    bench.aucs = lambda asked: {(p, i): 0.9 if i or not p.epsilon else 0.5 for p, i in asked}
    finding = run_claim(claims.viable_at_ratio, bench, {})
    assert finding.verdict is Verdict.INCONCLUSIVE
    assert finding.remedies[0].lines == [
        f"max_replicates = {5 + finding.measures['more_replicates']}"
    ]


def alternating_around_the_limit(limit, futility=None):
    bench = PlantedBench(lambda _: 0.5)
    bench.profile = replace(bench.profile, max_replicates=limit)
    if futility is not None:
        bench.profile = replace(bench.profile, futility=futility)
    bench.aucs = lambda asked: {
        (point, i): (0.704, 0.696)[i % 2] if point.epsilon == 10 else 0.9 for point, i in asked
    }
    return run_claim(claims.viable_at_ratio, bench, {})


def test_a_figure_on_its_limit_stops_early_and_asks_for_no_more_replicates():
    finding = alternating_around_the_limit(80)
    assert finding.verdict is Verdict.INCONCLUSIVE
    assert finding.checks[0].replicates <= 30
    assert "is 0.500 (interval 0.490 to 0.510, " in finding.notes[-1]
    assert not any("max_replicates" in line for each in finding.remedies for line in each.lines)


def test_a_higher_limit_goes_further_and_a_recorded_plan_keeps_its_own_rule():
    runs = [alternating_around_the_limit(limit).checks[0].replicates for limit in (25, 80, 500)]
    assert runs[0] < runs[1] < runs[2]
    assert alternating_around_the_limit(80, futility=0).checks[0].replicates > runs[1]


def test_a_claim_that_is_about_to_fail_needs_only_its_nearest_part():
    for seed in range(20):
        bench = PlantedBench(lambda _: 0, seed)
        bench.profile = replace(bench.profile, max_replicates=5)
        finding = run_claim(claims.utility_recovery, bench, {})
        assert finding.measures["more_replicates"] == 2


@pytest.mark.parametrize(
    ("baseline", "reference"),
    [
        (lambda point: 0.8, {"kind": "baseline", "auc": 0.8}),
        (lambda point: 0.72 if point.rows == 30_000 else 0.85, {"kind": "baseline", "auc": 0.85}),
        (lambda point: 0.58, {"kind": "real", "auc": 0.9}),
    ],
)
def test_the_reference_is_the_peak_baseline_unless_that_is_useless(baseline, reference):
    bench = PlantedBench(lambda _: 0.2, noise=0, baseline=baseline)
    finding = run_claim(claims.viable_at_ratio, bench, {})
    assert finding.measures["reference"] == reference
    assert finding.verdict is Verdict.FAIL


def test_an_unlearnable_target_is_found_before_any_fit():
    bench = PlantedBench(lambda _: 1, real=0.52)
    assert run_claim(claims.utility_recovery, bench, {}).verdict is Verdict.NOT_APPLICABLE
    assert all(point.epsilon is None for point, _ in bench.asked)


@pytest.mark.parametrize("epsilon", [0, -1, float("nan"), inf, "1"])
@pytest.mark.parametrize("name", claims.__all__)
def test_a_bad_epsilon_is_refused_before_any_fit(name, epsilon):
    bench = PlantedBench(lambda _: 1)
    bench.subject = replace(bench.subject, planned=Planned(1, {"useful_for_prediction": {}}))
    key = next(key for key in signature(getattr(claims, name)).parameters if "epsilon" in key)
    arguments = {key: [1, epsilon] if key == "epsilons" else epsilon}
    arguments |= {"measure": "mine", "at_least": 1} if name == "holds" else {}
    finding = run_claim(getattr(claims, name), bench, arguments)
    assert finding.verdict is Verdict.ERROR
    assert "set it to a finite number above 0" in finding.summary
    assert not bench.asked


@pytest.mark.parametrize("lost", [None, inf, 10])
def test_a_missing_score_is_an_error_and_never_chance(lost):
    bench = PlantedBench(lambda _: 1, baseline=lambda _: 0.9)
    bench.aucs = lambda asked: {(p, i): None if p.epsilon == lost else 0.9 for p, i in asked}
    finding = run_claim(claims.viable_at_ratio, bench, {})
    assert finding.verdict is Verdict.ERROR
    assert "has no AUC" in finding.summary
