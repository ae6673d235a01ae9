"""The sequential sign test, against exact arithmetic."""

from collections import Counter
from fractions import Fraction
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthgate import _stats


def chance_of_rejecting(level, hit=Fraction(1, 2), up_to=100):
    needed = _stats.critical_counts(level)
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
    assert 0.8 * level < chance_of_rejecting(level, up_to=_stats.LOOKS[-1]) <= level


def test_five_of_five_decides_and_four_do_not():
    assert _stats.lower_bound([0.9, 0.7, 0.8, 0.6, 0.95], 0.05) == 0.6
    assert _stats.upper_bound([0.9, 0.7, 0.8, 0.6, 0.95], 0.05) == 0.95
    assert _stats.lower_bound([0.9, 0.7, 0.8, 0.6], 0.05) == -inf


def test_a_clear_case_is_decided_within_the_standard_limit():
    assert chance_of_rejecting(0.05, hit=Fraction(17, 20), up_to=40) > 0.98


@given(st.integers(5, 60), st.data())
def test_no_look_before_the_first_deciding_one_could_decide(count, data):
    hits = data.draw(st.integers(0, count))
    look = _stats.first_deciding_look(hits, count, 0.05)
    for later in (n for n in _stats.LOOKS if count < n <= look):
        best_case = [0] * (count - hits) + [1] * (later - count + hits)
        assert (_stats.lower_bound(best_case, 0.05) == 1) == (later == look)


def test_closer_calls_need_more_replicates():
    clear, close, tied = (_stats.replicates_to_decide(hits, 20, 0.05) for hits in (16, 13, 10))
    assert 20 < clear < close
    assert tied is None
