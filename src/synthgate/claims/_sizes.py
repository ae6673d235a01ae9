"""Does model size shift the number of rows needed?

Both answers are read off one window of sizes, from N to `max_factor` × N. If no variant is viable
at its low end and all are at its high end, every boundary lies inside it. If one is viable at the
low end while another is not at the high end, two boundaries lie on opposite sides of it.
"""

from __future__ import annotations

import math
from itertools import pairwise

from .._finding import Finding, Verdict
from .._plan import Point
from .._runner.bench import Bench
from . import _describing as describe
from ._checks import Median, all_of, decide
from ._running import NotApplicable, require_above
from ._scouting import Guess, format_bracket, scout
from ._signal import Signals

_REFINEMENTS = 2


def model_size_invariance(
    bench: Bench, /, *, max_factor: float = 2, epsilon: float = 10, min_signal: float = 0.5
) -> Finding:
    """The rows that the card's size variants need to reach `min_signal` agree to `max_factor`."""
    require_above(0, epsilon=epsilon, min_signal=min_signal)
    require_above(1, max_factor=max_factor)
    subject = bench.subject
    if len(subject.sizes) < 2:
        raise NotApplicable("has no sizes to compare. Its card needs two or more under [sizes].")
    signals = Signals(bench)
    settings = [Point(epsilon, subject.full_rows, size) for size in subject.sizes]
    rungs = subject.rungs
    on_ladder = guesses = scout(signals, settings, rungs, min_signal)
    for _ in range(_REFINEMENTS):
        if _too_coarse(guesses, max_factor):
            rungs = sorted({*rungs, *(round(math.sqrt(a * b)) for a, b in pairwise(rungs))})
            guesses = scout(signals, settings, rungs, min_signal)

    brackets = dict(zip(subject.sizes, on_ladder, strict=True))
    listed = ", ".join(f"{size} {format_bracket(g.low, g.high)}" for size, g in brackets.items())
    crossings = {
        size: min(max(guess.crossing, rungs[0]), rungs[-1])
        for size, guess in zip(subject.sizes, guesses, strict=True)
    }
    first, last = (extreme(crossings, key=crossings.__getitem__) for extreme in (min, max))
    seems_invariant = crossings[last] <= max_factor * crossings[first]
    off_ladder = any(not guess.low or not guess.high for guess in guesses)
    if seems_invariant and (off_ladder or rungs[-1] < max_factor * rungs[0]):
        raise NotApplicable(
            f"cannot be compared across sizes: each boundary must lie between {rungs[0]:,} and "
            f"{rungs[-1]:,} rows, and the search found {listed}. Use a table or an ε where they do."
        )
    centre = math.sqrt(crossings[first] * crossings[last])
    low, high = _window(centre, max_factor, rungs, inside=seems_invariant)

    def viability(size: str, rows: int, *, viable: bool) -> Median:
        statement = f"size {size} is {'' if viable else 'not '}viable at N={rows:,}"
        return Median(statement, Point(epsilon, rows, size), min_signal, below=not viable)

    if seems_invariant:
        checks = [viability(s, n, viable=n == high) for s in subject.sizes for n in (low, high)]
    else:
        checks = [viability(first, low, viable=True), viability(last, high, viable=False)]
    outcome = decide(signals, all_of(*checks))

    # A refuted window says only that the scouts misplaced it, so it gives no verdict.
    if outcome.verdict is not Verdict.PASS:
        verdict, cited = Verdict.INCONCLUSIVE, outcome.decisive[0]
        summary = (
            f"Model size may or may not shift the boundary of {subject}: the trials do not show "
            f"that {cited.check.statement}, where signal is "
            f"{describe.estimate(cited)}."
        )
        if outcome.leaning is Verdict.FAIL:
            summary += " More replicates would not help; the paper profile searches more carefully."
    elif seems_invariant:
        verdict = Verdict.PASS
        summary = (
            f"Model size does not shift the boundary of {subject}: every size becomes viable "
            f"between {low:,} and {high:,} rows, within a factor of {max_factor:g}."
        )
    else:
        verdict = Verdict.FAIL
        summary = (
            f"Model size shifts the boundary of {subject} by more than a factor of {max_factor:g}: "
            f"{first} is viable at {low:,} rows, and {last} is not at {high:,}."
        )
    series = {size: [p for p in signals.points() if p.size == size] for size in subject.sizes}
    span = (f"factor of {max_factor:g}", low, high)
    return describe.finding(
        signals,
        verdict,
        f"{summary} Estimated rows needed: {listed}.",
        {"window": [low, high], "brackets": {size: g.bracket for size, g in brackets.items()}},
        readings=outcome.readings,
        undecided=outcome.decisive if outcome.leaning is Verdict.PASS else [],
        drawn=describe.curve(signals, "rows", series, min_signal, span),
    )


def _too_coarse(guesses: list[Guess], factor: float) -> bool:
    """Whether the brackets leave room for both answers."""
    lows = [guess.low for guess in guesses]
    highs = [guess.high or math.inf for guess in guesses]
    return max(highs) > factor * min(lows) and max(lows) < factor * min(highs)


def _window(centre: float, factor: float, rungs: list[int], *, inside: bool) -> tuple[int, int]:
    """Centred off the ladder: a rung near a boundary takes very many replicates to decide.

    Rounding narrows a window that must hold the boundaries, and widens one that must part them.
    """
    ideal = centre / math.sqrt(factor)
    low = min(max(int(float(f"{ideal:.2g}")), rungs[0]), int(rungs[-1] / factor))
    return low, (math.floor if inside else math.ceil)(low * factor)
