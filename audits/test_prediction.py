"""Is the data useful at the ε that the policy plans?"""

from synthgate import claims


def test_useful_for_prediction(audit):
    """A model trained on synthetic rows keeps enough of the real rows' signal, for every class."""
    audit.require(claims.useful_for_prediction)


def test_least_epsilon(audit):
    """From some ε on, the policy's utility requirements hold."""
    audit.require(claims.least_epsilon)
