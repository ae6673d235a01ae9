"""Measures the ε of unmodified code, by recording one fit and replaying it on other rows.

In a replay, each noisy value is *frozen*: it gets the result that it had in the recording. If the
rows reach the output only through noise, the output then cannot change. How far the values under
the noise move between neighbouring tables is each mechanism's sensitivity.

The invariant: a trace is "explained" only if every value that the rows move has a known noise
distribution and a measured sensitivity. Whatever could not be measured is named, never dropped.

Start at `probes.py`. The hooks stay in the process, so a worker that has traced is not used again.
"""


class CardFault(BaseException):
    """The card does not fit the adapter's function, or a noise function that it describes."""
