"""With all the rows, does privacy still cost utility?"""

from __future__ import annotations

import math

from .._bench import Bench
from .._finding import Finding, Verdict
from .._plan import Point
from . import _describing as describe
from ._checks import Check, all_of, decide
from ._running import NotApplicable, require_above
from ._signal import Signals


def baseline_gap_closes(
    bench: Bench, /, *, epsilon: float = 10, margin: float = 0.1, min_signal: float = 0.5
) -> Finding:
    """On all rows, signal is at most `margin` below the baseline's, and reaches `min_signal`.

    Without the second part, two useless models would pass.
    """
    require_above(0, epsilon=epsilon, margin=margin, min_signal=min_signal)
    subject = bench.subject
    if not subject.has_baseline:
        raise NotApplicable("has no non-private baseline. Its card needs baseline = true.")
    private, baseline = Point(epsilon, subject.full_rows), Point(math.inf, subject.full_rows)
    close = Check("signal less the baseline's", private, -margin, minus=baseline)
    viable = Check(f"signal at {private}", private, min_signal)
    signals = Signals(bench)
    outcome = decide(signals, all_of(close, viable))
    gap, signal = outcome.reading(close), outcome.reading(viable)
    if signal.verdict is Verdict.FAIL and gap.verdict is not Verdict.FAIL:
        summary = (
            f"{subject} has not closed the gap at {private}: it is not even viable. Signal is "
            f"{describe.estimate(signal)}, and {min_signal:.2f} is needed."
        )
    else:
        summary = (
            f"{subject} {describe.IS[outcome.verdict]} viable and within {margin:g} of its "
            f"baseline at {private}: its signal of {signal.estimate:z.2f} differs from the "
            f"baseline's by {describe.estimate(gap)}."
        )
    series = {f"ε={epsilon:g}": [private], "no privacy": [baseline]}
    return describe.finding(
        signals,
        outcome.verdict,
        summary,
        {"gap": -gap.estimate, "signal": signal.estimate, "rows": subject.full_rows},
        readings=outcome.readings,
        undecided=outcome.decisive,
        drawn=describe.curve(signals, "rows", series, min_signal),
    )
