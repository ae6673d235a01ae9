"""A small, seeded version of `synthgate calibrate`, and the games' arithmetic."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom

from synthgate import claims
from synthgate.claims._retired.bounds_1 import best_guesser, epsilon_bound
from synthgate.cli import calibrate
from synthgate.cli.main import main

CASES = [(claim, case) for claim, cases in calibrate.cases_by_claim().items() for case in cases]


@pytest.mark.parametrize(("claim", "case"), CASES, ids=[f"{c}: {case.name}" for c, case in CASES])
def test_no_rate_is_too_high(claim, case):
    rates = calibrate.simulate(claim, case, 8 if case.clear else 100)
    assert rates.acceptable, rates
    if case.clear:  # so few runs would excuse several wrong verdicts as simulation error
        assert rates.wrong_pass == rates.wrong_fail == 0
        assert rates.undecided <= 1 / 8


def test_every_claim_with_an_error_rate_has_true_and_false_cases_near_and_far():
    covered = {(claim, case.holds, case.clear) for claim, case in CASES}
    for claim in set(claims.__all__) - {"contract"}:
        assert sum(own == claim for own, *_ in covered) == 4, claim


def test_the_command_exits_1_on_a_rate_that_is_too_high(monkeypatch, capsys):
    arguments = ["calibrate", "--audit", "viable_at_ratio", "--runs", "20", "--json"]
    assert main(arguments) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[0])["runs"] == 20
    reversed_truths = [replace(c, holds=not c.holds) for n, c in CASES if n == "viable_at_ratio"]
    monkeypatch.setattr(calibrate, "cases_by_claim", lambda: {"viable_at_ratio": reversed_truths})
    assert main(arguments) == 1


@pytest.mark.parametrize(("runs", "epsilon"), [(12, 1), (30, 2), (204, 4)])
def test_runs_needed_to_refute_an_epsilon(runs, epsilon):
    assert (
        epsilon_bound(runs - 1, 0, runs - 1, 0, 0.05)
        < epsilon
        < epsilon_bound(runs, 0, runs, 0, 0.05)
    )


@pytest.mark.parametrize("alarm_rate", [0.01, 0.1, 1 / (1 + np.e)])
def test_the_bound_is_exact_for_a_mechanism_at_its_limit(alarm_rate):
    counts, delta = np.arange(151), 1e-3
    hit_rate = min(np.e * alarm_rate + delta, 1 - (1 - alarm_rate - delta) / np.e)
    chances = np.outer(binom.pmf(counts, 150, hit_rate), binom.pmf(counts, 150, alarm_rate))
    assert chances[epsilon_bound(counts[:, None], counts, 150, delta, 0.05) > 1].sum() <= 0.05


def test_the_guesser_finds_the_telling_feature_in_either_direction():
    absent, present = np.random.default_rng(0).random((2, 10, 3))
    present[:, 1] -= 2
    guesser = best_guesser(absent, present)
    assert (guesser.feature, guesser.count(present), guesser.count(absent)) == (1, 10, 0)
