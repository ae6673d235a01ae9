"""Is this version as good as the last? It runs with upgrade_of in a card, or --audit-baseline."""

from synthgate import claims


def test_no_regression(audit):
    """Signal falls by at most 0.1 over the curve, and nothing else gets worse."""
    audit.require(claims.no_regression)
