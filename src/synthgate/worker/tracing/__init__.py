"""Records one fit, and replays it on other rows with every noisy value frozen.

If all that the rows contribute passes through recognised noise, the output cannot change. How far
the values under that noise move is then each mechanism's sensitivity.

The hooks stay in the process, so a worker that has traced is never used again.
"""


class CardFault(BaseException):
    """The card does not fit the adapter's function, or a noise function that it describes."""
