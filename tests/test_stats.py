"""The sequential sign test, against exact arithmetic."""

from collections import Counter
from fractions import Fraction
from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthgate.stats import means, signs


def chance_of_rejecting(level, hit=Fraction(1, 2), up_to=100, share=0.5):
    needed = signs.critical_counts(level, share)
    paths, rejected = {0: Fraction(1)}, 0
    for count in range(1, up_to + 1):
        following = Counter()
        for hits, chance in paths.items():
            following[hits] += chance * (1 - hit)
            following[hits + 1] += chance * hit
        paths = {h: chance for h, chance in following.items() if h < needed.get(count, inf)}
        rejected += sum(following.values()) - sum(paths.values())
    return rejected


@pytest.mark.parametrize("level", [0.05, 0.045, 0.05 / 3, 0.005, 0.0003])
def test_all_looks_together_stay_within_the_level_and_use_most_of_it(level):
    assert 0.8 * level < chance_of_rejecting(level, up_to=signs.LOOKS[-1]) <= level


def test_five_of_five_decides_and_four_do_not():
    assert signs.lower_bound([0.9, 0.7, 0.8, 0.6, 0.95], 0.05) == 0.6
    assert signs.upper_bound([0.9, 0.7, 0.8, 0.6, 0.95], 0.05) == 0.95
    assert signs.lower_bound([0.9, 0.7, 0.8, 0.6], 0.05) == -inf


def test_a_clear_case_is_decided_within_the_standard_limit():
    assert chance_of_rejecting(0.05, hit=Fraction(17, 20), up_to=40) > 0.98


@given(st.integers(5, 60), st.data())
def test_no_look_before_the_first_deciding_one_could_decide(count, data):
    hits = data.draw(st.integers(0, count))
    look = signs.first_deciding_look(hits, count, 0.05)
    for later in (n for n in signs.LOOKS if count < n <= look):
        best_case = [0] * (count - hits) + [1] * (later - count + hits)
        assert (signs.lower_bound(best_case, 0.05) == 1) == (later == look)


@pytest.mark.parametrize(("hits", "count", "share"), [(3, 5, 0.5), (14, 20, 0.5), (9, 10, 0.8)])
def test_the_chance_of_deciding_is_that_of_simulated_runs(hits, count, share):
    rng = np.random.default_rng(0)
    rates = rng.beta(hits + 1, count - hits + 1, (40_000, 1))
    later = hits + (rng.random((len(rates), 80 - count)) < rates).cumsum(axis=1)
    needed = signs.critical_counts(0.05, share)
    looks = [look for look in signs.LOOKS if count < look <= 80]
    decided = np.any([later[:, look - count - 1] >= needed[look] for look in looks], axis=0)
    chance = signs.chance_of_deciding(hits, count, 0.05, share, 80)
    assert chance == pytest.approx(decided.mean(), abs=0.01)


def test_closer_calls_need_more_replicates():
    clear, close, tied = (signs.replicates_to_decide(hits, 20, 0.05) for hits in (16, 13, 10))
    assert 20 < clear < close
    assert tied is None


@pytest.mark.parametrize("share", [Fraction(4, 5), Fraction(1, 5)])
def test_other_quantiles_keep_the_level_too(share):
    assert 0.04 < chance_of_rejecting(0.05, hit=share, up_to=200, share=float(share)) <= 0.05


def test_four_runs_in_five_take_fifteen_to_show():
    assert signs.lower_bound([0.7] * 14, 0.05, 0.8) == -inf
    assert signs.lower_bound([0.7] * 15, 0.05, 0.8) == 0.7


@pytest.mark.parametrize("test", [means.is_below, means.is_above])
def test_a_bet_on_the_true_mean_rarely_wins_at_any_look(test):
    runs = np.random.default_rng(0).random((400, 200)) < 0.1
    wins = sum(any(test(run[:n] * 1.0, 0.1, 0.05) for n in range(5, 201, 5)) for run in runs)
    assert wins <= 0.05 * len(runs)


def test_bounds_on_a_mean_close_in_on_it():
    few, many = ([0.0, 0.2] * n for n in (10, 200))
    assert means.lower_bound(few, 0.05) < means.lower_bound(many, 0.05) < 0.1
    assert means.upper_bound(few, 0.05) > means.upper_bound(many, 0.05) > 0.1
