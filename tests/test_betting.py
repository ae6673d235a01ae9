"""The games' arithmetic, against figures worked out by hand and exact sums over every path."""

import math
from copy import deepcopy
from itertools import product

import pytest

from synthgate.stats.betting import Wealth, bar

LEVEL = 0.05


def limit(epsilon):
    """The chance of a right guess under randomized response, which is the most that ε allows."""
    return math.exp(epsilon) / (1 + math.exp(epsilon))


def after(wins, losses=0, *, epsilon=1, delta=0, most_flips=1000):
    wealth = Wealth(epsilon, delta, LEVEL, most_flips)
    for coin in [1] * wins + [0] * losses:
        wealth.bet(1, coin)
    return wealth


def test_with_no_delta_the_stake_must_grow_twentyfold():
    assert bar([0.1, 1, 8], 0, LEVEL, 10**6) == pytest.approx([math.log(20)] * 3)


# A quarter of the level, 0.0125, is for δ. Markov's nδ / k is within that from k = 80nδ.
@pytest.mark.parametrize(("flips", "given_away"), [(100, 0), (1200, 0), (1300, 1), (9000, 7)])
def test_each_flip_that_delta_may_give_away_raises_the_bar_by_a_free_win(flips, given_away):
    stake = 1 / 0.0375 / limit(2) ** given_away
    assert bar(2, 1e-5, LEVEL, flips) == pytest.approx(math.log(stake))


@pytest.mark.parametrize(
    ("chance", "coin", "payoff"),
    [(0.95, 1, 0.92 / 0.75), (0.95, 0, 0.08 / 0.25), (0.05, 0, 0.92 / 0.75), (0.7, 0, 1)],
)
def test_a_bet_stakes_most_of_its_edge_and_nothing_without_one(chance, coin, payoff):
    # At ε / 2 = log 3 the fair chance is 0.75, and 0.75 + 0.85 × (0.95 - 0.75) = 0.92.
    wealth = Wealth(2 * math.log(3), 0, LEVEL, 1)
    assert wealth.bet(chance, coin) == pytest.approx(math.log(payoff))


@pytest.mark.parametrize("epsilon", [0.01, 1, 4])
@pytest.mark.parametrize("chances", [[1], [0.99, 0.02], [0.6, 0, 0.9]])
def test_bets_are_fair_at_the_limit_and_lose_within_it(epsilon, chances):
    def expected_payoff(right):
        total = 0
        for wins in product([True, False], repeat=len(chances)):
            coins = [(chance > 0.5) == won for chance, won in zip(chances, wins, strict=True)]
            gain = Wealth(2 * epsilon, 0, LEVEL, 3).bet(chances, coins)
            total += math.exp(gain) * math.prod(right if won else 1 - right for won in wins)
        return total

    assert expected_payoff(limit(epsilon)) == pytest.approx(1)
    assert expected_payoff(limit(epsilon / 2)) < 1


@pytest.mark.parametrize(("epsilon", "chance"), [(0.2, 0.7), (1, 0.85), (1, 1), (3, 1)])
def test_a_mechanism_at_its_limit_is_refuted_within_the_level_wherever_the_game_stops(
    epsilon, chance
):
    right, refuted = limit(epsilon), 0
    games = {0: (Wealth(epsilon, 0, LEVEL, 80), 1)}  # by wins: one such game, and their chance
    for _ in range(80):
        following = {}
        for (wins, (before, share)), won in product(games.items(), [1, 0]):
            wealth, share = deepcopy(before), share * (right if won else 1 - right)
            wealth.bet(chance, won)
            if wealth.refutes:
                refuted += share
            else:
                following[wins + won] = wealth, share + following.get(wins + won, (None, 0))[1]
        games = following
    assert 0 < refuted <= LEVEL


# Each sure win multiplies the stake by 1 + 0.85 exp(-ε): by 1.3127 at ε=1, and 1.1150 at ε=2.
@pytest.mark.parametrize(
    ("epsilon", "delta", "wins"), [(1, 0, 12), (2, 0, 28), (1, 1e-5, 13), (1, 1e-4, 21)]
)
def test_the_wins_that_refute_an_epsilon(epsilon, delta, wins):
    short, enough = (after(n, epsilon=epsilon, delta=delta) for n in (wins - 1, wins))
    assert (short.refutes, enough.refutes) == (False, True)
    assert short.bound < epsilon <= enough.bound


@pytest.mark.parametrize("wins", [4, 5, 12, 100])
def test_the_bound_of_a_perfect_guesser_is_the_games_reach(wins):
    exact = math.log(0.85 / (20 ** (1 / wins) - 1))
    on_the_grid = max(math.floor(20 * exact) / 20, 0)
    assert after(wins).bound == after(0).reach(wins) == pytest.approx(on_the_grid)


def test_later_losses_end_a_suspicion_and_never_a_refutation():
    assert [after(wins, epsilon=2).is_suspicious for wins in (4, 5)] == [False, True]
    lost = after(12, losses=5)
    assert (lost.refutes, lost.bound, lost.is_suspicious) == (True, 1.05, False)


def test_guesses_are_counted_by_their_coin():
    wealth = Wealth(1, 0, LEVEL, 7)
    wealth.bet([0.9, 0.9, 0.9, 0.1], [1, 1, 0, 1])
    wealth.bet([0.5, 0.2, 0.3], [1, 0, 0])
    assert (wealth.flips, wealth.heads, wealth.hits, wealth.false_alarms) == (7, 4, 2, 1)
