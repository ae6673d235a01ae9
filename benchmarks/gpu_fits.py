"""Fits per minute on one GPU: `dp-vae` beside the same model trained by stock Opacus.

Each fit goes through the engine and is stored, as in an audit, with one job for each core.
"""

import itertools
from time import perf_counter

from joblib import cpu_count
from scratch import session, workspace

from synthgate.model.bench import Bench
from synthgate.model.plan import Point
from synthgate.session.selection import Pair

EPSILON = 1.0
WARM_UP_ROWS = 1000
_replicates = itertools.count()


def measure() -> dict[str, float]:
    """Opacus waits on Python, so it is also timed with a process on every core."""
    cores = cpu_count()
    with workspace() as root:
        crowded = f'adapter = "dp-vae-opacus"\nfits_per_gpu = {cores}'
        (root / "synthesizers" / "opacus-on-every-core.toml").write_text(crowded)
        fits = {"dp-vae": 4 * cores, "dp-vae-opacus": 4, "opacus-on-every-core": cores}
        rates = {}
        for name, count in fits.items():
            with session(root, jobs=cores, device="cuda") as run:
                bench = run.bench(Pair(name, "adult-reduced"), "quick")
                _fits_per_minute(bench, WARM_UP_ROWS, count)
                rates[name] = _fits_per_minute(bench, bench.subject.full_rows, count)
    figures = {f"fits_per_minute {name}": round(rate, 1) for name, rate in rates.items()}
    ours = rates.pop("dp-vae")
    return figures | {f"speedup_over {name}": round(ours / rate, 1) for name, rate in rates.items()}


def _fits_per_minute(bench: Bench, rows: int, fits: int) -> float:
    started = perf_counter()
    bench.run([(Point(EPSILON, rows), next(_replicates)) for _ in range(fits)], ())
    return 60 * fits / (perf_counter() - started)


if __name__ == "__main__":
    for name, value in measure().items():
        print(f"{name:<44}{value:>8}")
