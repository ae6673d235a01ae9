"""Is the synthesizer viable once it has enough rows per encoded dimension?"""

from __future__ import annotations

import math

from .._bench import Bench
from .._finding import Finding
from .._plan import Point
from . import _describing as describe
from ._checks import Check, decide
from ._running import NotApplicable, require_above
from ._signal import Signals


def viable_at_ratio(
    bench: Bench, /, *, ratio: float = 300, epsilon: float = 10, min_signal: float = 0.5
) -> Finding:
    """Signal is at least `min_signal` at the smallest N on the ladder with N/d ≥ `ratio`."""
    require_above(0, ratio=ratio, epsilon=epsilon, min_signal=min_signal)
    subject = bench.subject
    needed = math.ceil(ratio * subject.dimension)
    if needed > subject.full_rows:
        raise NotApplicable(
            f"cannot reach N/d = {ratio:g}: with d = {subject.dimension} that takes {needed:,} "
            f"training rows, and there are {subject.full_rows:,}. Add rows or drop wide columns."
        )
    rows = next(rung for rung in subject.rungs if rung >= needed)
    point = Point(epsilon, rows)
    signals = Signals(bench)
    outcome = decide(signals, Check(f"viable at {point}", point, min_signal))
    (reading,) = outcome.readings
    reached = rows / subject.dimension
    summary = (
        f"{subject} {describe.IS[outcome.verdict]} viable at N/d = {round(reached, 1):.4g}: signal "
        f"at {point} is {describe.estimate(reading)}, and {min_signal:.2f} is needed."
    )
    return describe.finding(
        signals,
        outcome.verdict,
        summary,
        {
            "rows": rows,
            "dimension": subject.dimension,
            "ratio": reached,
            "signal": reading.estimate,
        },
        readings=outcome.readings,
        undecided=outcome.decisive,
        drawn=describe.curve(signals, "rows", {f"ε={epsilon:g}": [point]}, min_signal),
    )
