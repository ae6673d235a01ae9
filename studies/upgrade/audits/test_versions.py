"""Two real changes of version, gated."""

from synthgate import claims


def test_no_regression(audit):
    """The candidate is no worse than the version that it replaces."""
    audit.require(claims.no_regression, epsilons=[1, 2], verdicts=["budget_respected"])
