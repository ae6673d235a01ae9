"""Do ordinary tests on synthetic rows find effects that the real rows do not hold?"""

from __future__ import annotations

from statistics import fmean

from .._bench import Bench, FitFailed, TrialRecord
from .._errors import InputError
from .._finding import Finding, Verdict
from .._plan import Point
from .._runner.scoring import DISCOVERIES
from .._runner.summaries import TEST_LEVELS
from .._stats import ALPHA, means
from ._describing import Strip, strips
from ._running import (
    NotApplicable,
    require_above,
    require_enough_rows,
    require_share,
    training_size,
)

# A rate is a mean, and showing that a mean is low takes more runs than a median does.
_RUNS_PER_REPLICATE = 4
_BATCH = 10
_KEEPS = {
    Verdict.PASS: "keeps",
    Verdict.FAIL: "does not keep",
    Verdict.INCONCLUSIVE: "may or may not keep",
}


def inference_validity(
    bench: Bench,
    /,
    *,
    epsilon: float = 1,
    level: float = 0.05,
    max_rate: float = 0.1,
    rows: int | None = None,
) -> Finding:
    """With each real column shuffled apart, at most `max_rate` of tests at `level` find an effect.

    A valid test's rate is `level` itself, so `max_rate` needs some room above it.
    """
    require_above(0, epsilon=epsilon)
    require_share(level=level, max_rate=max_rate)
    if level not in TEST_LEVELS or max_rate <= level:
        raise InputError(f"level must be one of {TEST_LEVELS}, and max_rate must be above it.")
    require_enough_rows(bench.subject)
    size = training_size(bench.subject, rows)
    point, real = (Point(each, size, shuffled=True) for each in (epsilon, None))
    limit = _RUNS_PER_REPLICATE * bench.profile.max_replicates
    trials: list[TrialRecord] = []
    verdict = Verdict.INCONCLUSIVE
    while verdict is Verdict.INCONCLUSIVE and len(trials) < limit:
        more = min(max(len(trials), bench.profile.min_replicates), _BATCH, limit - len(trials))
        indices = range(len(trials), len(trials) + more)
        trials += bench.run([(point, index) for index in indices], (DISCOVERIES,)).values()
        _require_fitted(point, trials)
        rates = _rates(trials, level)
        if means.is_below(rates, max_rate, ALPHA):
            verdict = Verdict.PASS
        elif means.is_above(rates, max_rate, ALPHA):
            verdict = Verdict.FAIL
    controls = bench.run([(real, index) for index in range(len(trials))], (DISCOVERIES,))
    real_rates = _rates(list(controls.values()), level)
    real_rate = fmean(real_rates)
    low, high = means.lower_bound(rates, ALPHA), means.upper_bound(rates, ALPHA)
    summary = (
        f"{bench.subject} {_KEEPS[verdict]} ordinary tests valid at ε={epsilon:g}: where the real "
        f"rows hold no effect, {fmean(rates):.1%} of tests at the {level:.0%} level find one in "
        f"the synthetic rows (interval {low:.1%} to {high:.1%}, {len(rates)} replicates), and at "
        f"most {max_rate:.0%} may. On the real rows it is {real_rate:.1%}."
    )
    if verdict is Verdict.INCONCLUSIVE:
        summary += f" Raise max_replicates: this audit runs {_RUNS_PER_REPLICATE} times as many."
    measures = {"rate": fmean(rates), "interval": [low, high], "real_rate": real_rate, "rows": size}
    drawn = [
        Strip("synthetic rows", rates, fmean(rates), (low, high)),
        Strip("real rows", real_rates, real_rate),
    ]
    details = strips("Share of tests that find an absent effect", max_rate, "below", drawn)
    return Finding(verdict, summary, measures, details | {"error_rate": ALPHA})


def _require_fitted(point: Point, trials: list[TrialRecord]) -> None:
    refused = [trial for trial in trials if trial["status"] == "refused"]
    if len(refused) == len(trials):
        raise NotApplicable(f"refuses {point}: {refused[0]['message']}.")
    if refused:
        raise FitFailed(f"{point}, which it refused for only some seeds", refused[0])
    if not any(trial["scores"][DISCOVERIES]["tests"] for trial in trials):
        raise NotApplicable(f"returns no two columns that vary at {point}, so no test can be run.")


def _rates(trials: list[TrialRecord], level: float) -> list[float]:
    counts = [trial["scores"][DISCOVERIES] for trial in trials]
    return [count["significant"][f"{level:g}"] / max(count["tests"], 1) for count in counts]
