"""From trials to verdicts.

The tests are exact: they assume nothing about the noise's shape, and hold at every look.
"""

ALPHA = 0.05  # for a wrong pass, and again for a wrong fail, per finding
