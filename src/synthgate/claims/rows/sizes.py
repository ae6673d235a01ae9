"""Does model size shift the number of rows needed?"""

from __future__ import annotations

from collections.abc import Sequence

from ...model.bench import Bench
from ...model.case import SIMULATED, Case
from ...model.charts import Span
from ...model.claim import Declaration, NotApplicable
from ...model.finding import Finding, Verdict
from ...model.plan import Point
from ...stats.arguments import require_above
from ...stats.signals import Signals
from ..simulation.cases import crossing, signal_cases
from ..simulation.draws import Truth
from . import over_rows
from .windows import compare, list_brackets


def _cases() -> list[Case]:
    def sizes(*rows: float) -> Truth:
        return crossing(lambda point: rows[SIMULATED.sizes.index(point.size or "a")])

    return signal_cases(
        close={
            "2.005×": (False, sizes(4000, 6000, 8020)),
            "1.995×": (True, sizes(4000, 6000, 7980)),
        },
        clear={"3.7×": (False, sizes(3000, 4000, 11_000)), "1.3×": (True, sizes(4000, 4500, 5200))},
    )


@Declaration(
    topic="utility",
    revision=2,
    on_pass="Model size does not change the rows needed",
    on_fail="Model size changes the rows needed",
    remedy="Use the size that needs the fewest rows.",
    cases=_cases,
)
def model_size_invariance(
    bench: Bench,
    /,
    *,
    max_factor: float = 2,
    epsilon: float = 10,
    min_signal: float = 0.5,
    also_at: Sequence[int] = (),
) -> Finding:
    """The rows that the card's size variants need to reach `min_signal` agree to `max_factor`."""
    require_above(0, epsilon=epsilon, min_signal=min_signal)
    require_above(1, max_factor=max_factor)
    subject = bench.subject
    also_at = over_rows.extra_sizes(subject, also_at)
    if len(subject.sizes) < 2:
        raise NotApplicable("has no sizes to compare. Its card needs two or more under [sizes].")
    signals = Signals(bench, one_reference=True)
    series = {size: Point(epsilon, subject.full_rows, size) for size in subject.sizes}
    found = compare(signals, series, max_factor, min_signal, ordered=False)
    if found.within is None:
        verdict = Verdict.INCONCLUSIVE
        summary = f"Model size may or may not shift the boundary of {subject}: {found.doubt}"
    elif found.within:
        verdict = Verdict.PASS
        summary = (
            f"Model size does not shift the boundary of {subject}: every size becomes viable "
            f"between {found.low:,} and {found.high:,} rows, within a factor of {max_factor:g}."
        )
    else:
        verdict = Verdict.FAIL
        summary = (
            f"Model size shifts the boundary of {subject} by more than a factor of {max_factor:g}: "
            f"{found.first} is viable at {found.low:,} rows, and {found.last} is not at "
            f"{found.high:,}."
        )
    brackets = {size: guess.bracket for size, guess in found.guesses.items()}
    return over_rows.finding(
        signals,
        verdict,
        f"{summary} Estimated rows needed: {list_brackets(found.guesses)}.",
        {"window": [found.low, found.high], "brackets": brackets},
        readings=found.assessed.readings,
        undecided=found.undecided,
        span=Span(label=f"factor of {max_factor:g}", start=found.low, to=found.high),
        series=series,
        min_signal=min_signal,
        also_at=also_at,
    )
