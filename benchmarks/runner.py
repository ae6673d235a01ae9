"""What synthgate itself costs around the fits."""

import itertools
from statistics import median
from time import perf_counter

from scratch import session, workspace

from synthgate.model.bench import Bench
from synthgate.model.plan import Point
from synthgate.session.selection import Pair

ROUNDS = 5
_replicates = itertools.count()


def overhead() -> dict[str, float]:
    """From asking for a fit to its stored record, with an adapter that does nothing."""
    with workspace() as root, session(root, jobs=1) as run:
        bench = run.bench(Pair("nothing", "adult"), "quick")
        _seconds_per_fit(bench, 1000, 1)
        sizes = {
            "overhead_per_fit_ms": 1000,
            "overhead_per_fit_all_adult_ms": bench.subject.full_rows,
        }
        return {
            name: round(1000 * median(_seconds_per_fit(bench, rows, 20) for _ in range(ROUNDS)), 1)
            for name, rows in sizes.items()
        }


def _seconds_per_fit(bench: Bench, rows: int, fits: int) -> float:
    started = perf_counter()
    bench.run([(Point(10.0, rows), next(_replicates)) for _ in range(fits)], ())
    return (perf_counter() - started) / fits
