"""The viability paper's Table 3 from a cold start: synthgate, against a plain Opacus script."""

import json
import math
import subprocess
import sys
from pathlib import Path
from statistics import fmean
from time import perf_counter

ROWS = (5000, 10_000, 15_000, 20_000)
SEEDS = (42, 123, 456)
SERIES = (("large", 10.0), ("medium", 10.0), ("small", 10.0), ("large", math.inf))


def measure() -> dict[str, float]:
    seconds, aucs = {}, {}
    for name, script in [("ours", "table3.py"), ("plain", "table3_plain.py")]:
        started = perf_counter()
        output = subprocess.check_output([sys.executable, Path(__file__).with_name(script)])
        seconds[name], aucs[name] = perf_counter() - started, fmean(json.loads(output))
    return (
        {"table3_speedup_vs_plain_script": round(seconds["plain"] / seconds["ours"], 2)}
        | {f"table3_{name}_s": round(value) for name, value in seconds.items()}
        | {f"table3_{name}_mean_auc": round(value, 3) for name, value in aucs.items()}
    )


def _with_synthgate() -> list[float]:
    from scratch import session, workspace

    from synthgate._plan import Point, replicate_with
    from synthgate._runner.scoring import XGBOOST
    from synthgate._selection import Pair

    points = [Point(epsilon, rows, size) for size, epsilon in SERIES for rows in ROWS]
    with workspace() as root, session(root) as run:
        bench = run.bench(Pair("dp-vae", "adult"), "paper")
        trials = bench.run(
            [(p, replicate_with(seed)) for p in points for seed in SEEDS], (XGBOOST,)
        )
    return [trial["auc"] for trial in trials.values()]


if __name__ == "__main__":
    print(json.dumps(_with_synthgate()))
