"""How many rows does the synthesizer need? After Kolbeinsson and Kolbeinsson."""

import pytest

from synthgate import claims


@pytest.mark.parametrize("epsilon", [10])
def test_viable_at_ratio(audit, epsilon):
    """With 300 rows per encoded dimension, synthetic data keeps half the signal."""
    audit.require(claims.viable_at_ratio, ratio=300, epsilon=epsilon, min_signal=0.5)


def test_viability_boundary(audit):
    """The table has enough rows for synthetic data to keep half the signal."""
    audit.require(claims.viability_boundary, epsilon=10, min_signal=0.5)


def test_model_size_invariance(audit):
    """Model size does not shift the number of rows needed by more than a factor of 2."""
    audit.require(claims.model_size_invariance, max_factor=2, epsilon=10, min_signal=0.5)
