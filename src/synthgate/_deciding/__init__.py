"""From trials to verdicts, and from findings to a decision.

The tests are exact: they assume nothing about the noise's shape, and hold at every look.
"""

ALPHA = 0.05  # for a wrong pass, and again for a wrong fail, per finding
