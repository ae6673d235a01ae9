"""Does utility come back as ε rises?"""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from .._errors import InputError
from .._finding import Finding, Verdict
from .._plan import Point
from .._runner.bench import Bench
from . import _describing as describe
from ._checks import Median, all_of, any_of, decide
from ._running import require_above
from ._signal import Signals

# Gaining is the usual way to pass. This share still lets five of five replicates decide it.
_GAIN_SHARE = 0.9
_RECOVERS = {
    Verdict.PASS: "recovers",
    Verdict.FAIL: "does not recover",
    Verdict.INCONCLUSIVE: "may or may not recover",
}


def utility_recovery(
    bench: Bench,
    /,
    *,
    epsilons: Sequence[float] | None = None,
    min_signal: float = 0.5,
    min_gain: float = 0.1,
    already_high: float = 0.9,
    max_drop: float = 0.1,
) -> Finding:
    """On the whole table, over `epsilons` (by default the profile's), three things hold.

    Signal at the top ε is at least `min_signal`. It gains `min_gain` from the lowest ε, unless
    it is `already_high` there. It is never more than `max_drop` below that at a lower ε.
    """
    require_above(
        0, min_signal=min_signal, min_gain=min_gain, already_high=already_high, max_drop=max_drop
    )
    grid = _grid(bench.profile.epsilons if epsilons is None else epsilons)
    points = [Point(epsilon, bench.subject.full_rows) for epsilon in grid]
    lowest, top = points[0], points[-1]
    viable = Median(f"Signal at ε={top.epsilon:g}", top, min_signal)

    def change_from(point: Point, threshold: float) -> Median:
        statement = f"Change in signal from ε={point.epsilon:g} to ε={top.epsilon:g}"
        return Median(statement, top, threshold, minus=point)

    gains = change_from(lowest, min_gain)
    starts_high = Median(f"Or: signal at ε={lowest.epsilon:g}", lowest, already_high)
    holds = [change_from(point, -max_drop) for point in points[:-1]]
    rises = any_of(gains, starts_high, shares=(_GAIN_SHARE, 1 - _GAIN_SHARE))
    signals = Signals(bench)
    outcome = decide(signals, all_of(viable, rises, all_of(*holds)))

    medians = [median(signals.of(point)) for point in points]
    falls = any(outcome.reading(hold).verdict is Verdict.FAIL for hold in holds) or (
        outcome.verdict is not Verdict.PASS
        and max(medians) >= max(min_signal, medians[-1] + max_drop)
    )
    gained = outcome.reading(gains)
    # Runs at chance are noisy, so a small rise counts only where the test confirms it.
    climbs = gained.verdict is Verdict.PASS or (
        gained.median >= min_gain and medians[-1] >= min_signal
    )
    shape, onset, sentence = _shape(grid, medians, min_gain, falls=falls, climbs=climbs)

    cited = outcome.reading(viable) if outcome.verdict is Verdict.PASS else outcome.decisive[0]
    statement = cited.check.statement.removeprefix("Or: ")
    summary = (
        f"{bench.subject} {_RECOVERS[outcome.verdict]}: {statement[0].lower()}{statement[1:]} is "
        f"{describe.estimate(cited)}, and {cited.check.threshold:.2f} or more is needed. {sentence}"
    )
    return describe.finding(
        signals,
        outcome.verdict,
        summary,
        {"shape": shape, "onset_epsilon": onset, "signal": medians[-1], "gain": gained.median},
        readings=outcome.readings,
        undecided=outcome.decisive,
        drawn=describe.curve(signals, "epsilon", {bench.subject.synthesizer: points}, min_signal),
    )


def _grid(epsilons: Sequence[float]) -> list[float]:
    listed = list(epsilons) if hasattr(epsilons, "__iter__") else []
    for epsilon in listed:
        require_above(0, epsilon=epsilon)
    if len(set(listed)) < 2:
        raise InputError("epsilons must list at least two different values, such as [0.1, 1, 4].")
    return sorted(set(map(float, listed)))


def _shape(
    grid: list[float], medians: list[float], min_gain: float, *, falls: bool, climbs: bool
) -> tuple[str, float | None, str]:
    """The curve's name, the ε from which it stays clearly above its start, and a sentence."""
    if falls:
        peak = grid[medians[:-1].index(max(medians[:-1]))]
        return "falling", None, f"The curve is falling: it peaks at ε={peak:g}."
    if not climbs:
        return "flat", None, f"The curve is flat from ε={grid[0]:g}."
    last_low = max(i for i, value in enumerate(medians[:-1]) if value < medians[0] + min_gain)
    onset = grid[last_low + 1]
    if onset >= grid[-1] / 2 and last_low > 0:
        return "late onset", onset, f"The curve has a late onset, at ε={onset:g}."
    return "steady", onset, f"The rise is steady, from {medians[0]:.2f} at ε={grid[0]:g}."
