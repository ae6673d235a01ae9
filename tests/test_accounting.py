"""The accountant that adds up a trace's losses."""

import math

import pytest
from opacus.accountants import PRVAccountant

from synthgate.model.trace import Loss
from synthgate.stats.accounting import epsilon_of


@pytest.mark.parametrize(("sigma", "rate", "steps"), [(20, 1, 30), (4, 0.1, 100), (1, 0.02, 2000)])
@pytest.mark.filterwarnings("ignore")  # Opacus warns of its own numerics
def test_it_agrees_with_opacus(sigma, rate, steps):
    theirs = PRVAccountant()
    theirs.history = [(sigma, rate, steps)]
    own = Loss(kind="gaussian", size=1 / sigma, count=steps, rate=rate)
    assert epsilon_of([own], 1e-5) == pytest.approx(theirs.get_epsilon(1e-5), rel=0.02)


def test_pure_losses_add_up_and_delta_can_only_lower_them():
    both = [Loss(kind="laplace", size=0.1, count=5), Loss(kind="selection", size=0.25, count=2)]
    assert epsilon_of(both, 0) == pytest.approx(1)
    assert 0.85 < epsilon_of(both, 1e-5) <= 1
    many = epsilon_of([Loss(kind="laplace", size=0.01, count=400)], 1e-5)
    assert 0.6 < many < 0.2 * math.sqrt(2 * math.log(1e5))
    assert epsilon_of([Loss(kind="gaussian", size=0.1)], 0) == 1000


@pytest.mark.parametrize("sample", ["rate", "shared_rate"])
@pytest.mark.parametrize("delta", [0, 1e-9])
def test_a_sample_amplifies_a_pure_loss(sample, delta):
    loss = Loss(kind="laplace", size=2, **{sample: 0.1})
    assert epsilon_of([loss], delta) == pytest.approx(math.log1p(0.1 * math.expm1(2)), rel=0.001)


def test_an_unsampled_step_that_is_turned_round_moves_twice_as_far():
    opposed = Loss(kind="gaussian", size=0.05, count=20, is_opposed=True)
    doubled = Loss(kind="gaussian", size=0.1, count=20)
    assert epsilon_of([opposed], 1e-5) == pytest.approx(epsilon_of([doubled], 1e-5), rel=0.001)
