"""A small, seeded version of `synthgate calibrate`."""

import json
from collections import Counter
from dataclasses import replace
from functools import cache

import pytest

from error_rates import FALSE_ALARM, MISS, assert_as_promised, is_too_high
from synthgate import claims
from synthgate.claims.simulation.bench import SimulatedBench
from synthgate.cli import calibrate
from synthgate.cli.main import main

CASES = [(claim, case) for claim, cases in calibrate.cases_by_claim().items() for case in cases]


def each_case(*, clear):
    return [
        pytest.param(c, case, id=f"{c}: {case.name}") for c, case in CASES if case.clear is clear
    ]


@pytest.mark.parametrize(("claim", "case"), each_case(clear=True))
def test_a_clear_case_is_decided_rightly(claim, case):
    rates = calibrate.simulate(claim, case, 8)
    assert rates.acceptable, rates
    assert rates.wrong_pass == rates.wrong_fail == 0
    assert rates.undecided <= 1 / 8


@pytest.mark.parametrize(("claim", "case"), each_case(clear=False))
def test_no_rate_is_too_high(claim, case, monkeypatch):
    step = len(calibrate.NOISES)

    @cache
    def rates_from(first):
        def bench(case, profile, noise, seed):
            return SimulatedBench(case, profile, noise, first + seed)

        monkeypatch.setattr(calibrate, "SimulatedBench", bench)
        rates = calibrate.simulate(claim, case, step)
        # No run may end in an error. A streak of wrong ones is for the sequential test.
        assert rates.acceptable or max(rates.wrong_pass, rates.wrong_fail) > 0.5, rates
        return rates

    assert_as_promised(lambda first: rates_from(first).wrong_pass * step, step)
    assert_as_promised(lambda first: rates_from(first).wrong_fail * step, step)


@pytest.mark.parametrize(
    ("rate", "too_high", "slips"), [(0.05, False, FALSE_ALARM), (0.1, True, MISS)]
)
def test_that_test_tells_ten_in_a_hundred_from_five(rate, too_high, slips):
    undecided, ended = {0: 1.0}, Counter()  # by the number of wrong runs; by the answer
    for runs in range(1, 3001):
        following = Counter()
        for wrong, chance in undecided.items():
            following[wrong] += chance * (1 - rate)
            following[wrong + 1] += chance * rate
        undecided = {}
        for wrong, chance in following.items():
            answer = is_too_high(wrong, runs)
            if answer is None:
                undecided[wrong] = chance
            else:
                ended[answer] += chance
    assert ended[too_high] >= 1 - slips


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
