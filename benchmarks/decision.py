"""What a whole decision costs, in fits of the same synthesizer on the real rows.

`python benchmarks/decision.py [SYNTHESIZER [DATASET]]` also lists every run of the adapter.
"""

import contextlib
import json
import os
import sys
from pathlib import Path
from statistics import fmean, median
from unittest.mock import patch

import psutil
from scratch import workspace

from synthgate import Audit
from synthgate.engine import trials
from synthgate.folders import cache_folder

POLICY = {"epsilon": 1, "uses": ["prediction"]}


def measure(synthesizer: str = "mst", dataset: str = "adult") -> dict[str, object]:
    """One job and the quick profile, with no stored trial and nothing compiled.

    Times are CPU seconds of this process and its workers, so a busy machine hardly moves them.
    """
    environments = cache_folder() / "environments"
    environments.mkdir(parents=True, exist_ok=True)
    by_key: dict[str, float] = {}
    with workspace() as root, patch.object(trials, "_fit", _timed(trials._fit, by_key)):
        cache = Path(os.environ["SYNTHGATE_CACHE"])
        cache.mkdir(mode=0o700)
        (cache / "environments").symlink_to(environments)
        options = {"workspace": root, "policy": POLICY, "profile": "quick", "jobs": 1}
        with Audit(synthesizer, dataset, **options) as audit:  # builds the environment, untimed
            started = _cpu_seconds()
            decided = audit.decide()
            total = _cpu_seconds() - started
    parts: dict[str, list[float]] = {"real": [], "trace": [], "other": []}
    for finding in decided.evidence.findings:
        for trial in finding.trials:
            if (seconds := by_key.pop(str(trial.key), None)) is not None:
                other = "trace" if finding.audit == "noise_trace" else "other"
                part = "real" if trial.is_plain else other
                parts[part].append(seconds)
                described = trial.table_description or "the real rows"
                print(f"{seconds:7.1f} s  {finding.audit}: {described[:60]}", file=sys.stderr)
    if not parts["real"]:
        raise SystemExit(f"It stopped before any fit of the real rows.\n{decided}")
    fit = fmean(parts["real"])
    rest = total - sum(parts["real"]) - sum(parts["trace"])
    return {
        "decision": decided.decision,
        "decision_cpu_s": round(total),
        "decision_real_fit_s": round(fit, 1),
        "decision_in_fits": round(total / fit, 1),
        "decision_real_fits": len(parts["real"]),
        "decision_traces_in_fits": round(sum(parts["trace"]) / fit, 1),
        "decision_rest_in_fits": round(rest / fit, 1),
        # The first fit compiles what the others reuse, so the median is below the mean.
        "decision_in_median_fits": round(total / median(parts["real"]), 1),
    }


def _timed(fit, by_key: dict[str, float]):
    def timed(job, key, *others):
        started = _cpu_seconds()
        try:
            return fit(job, key, *others)
        finally:
            by_key[key] = _cpu_seconds() - started

    return timed


def _cpu_seconds() -> float:
    """Adds up this process, its live descendants, and the ended children of each."""
    total, own = 0.0, psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:]), indent=1))
