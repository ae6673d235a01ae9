"""Wald's sequential test of whether a rate of wrong verdicts is 5% or less, or 10% or more.

It draws until it can tell: 56 runs if none is wrong, and about 200 if the rate is near 5%.
"""

from math import log

PROMISED, TOO_HIGH = 0.05, 0.1
FALSE_ALARM = 0.001  # at most this often, a rate that is as promised is taken for too high
MISS = 0.05  # and at most this often, one that is too high is taken for as promised


def is_too_high(wrong, runs):
    """None while more runs are needed."""
    evidence = wrong * log(TOO_HIGH / PROMISED)
    evidence += (runs - wrong) * log((1 - TOO_HIGH) / (1 - PROMISED))
    if evidence >= log(1 / FALSE_ALARM):
        return True
    return False if evidence <= log(MISS) else None


def assert_as_promised(count_wrong, step=1):
    """`count_wrong(seed)` makes `step` runs from that seed on, and counts the wrong ones."""
    wrong = runs = 0
    while (too_high := is_too_high(wrong, runs)) is None:
        wrong += count_wrong(runs)
        runs += step
    assert not too_high, f"{wrong} of {runs} runs were wrong"
