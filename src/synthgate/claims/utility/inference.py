"""Do ordinary tests on synthetic rows find effects that the real rows do not hold?"""

from __future__ import annotations

import json
import random
from statistics import fmean

from ...errors import InputError
from ...measures.discoveries import DISCOVERIES, TEST_LEVELS
from ...model.bench import Bench, Request
from ...model.case import Case, Draw, Noise
from ...model.claim import Declaration, NotApplicable
from ...model.finding import CheckResult, Finding, Remedy, Verdict
from ...model.plan import Point
from ...model.policy import FOR_USE
from ...model.trial import Trial
from ...stats import ALPHA, means
from ...stats import describing as describe
from ...stats.arguments import require_above, require_enough_rows, require_share, training_size
from ...stats.scores import require_fitted
from ..remedies import ANOTHER_SYNTHESIZER, POLICY
from ..simulation.draws import simulated

# A rate is a mean, and showing that a mean is low takes more runs than a median does.
_RUNS_PER_REPLICATE = 4
_BATCH = 10


def _cases() -> list[Case]:
    tests = 21  # as for a table of seven columns

    def discoveries(rate: float, *, together: bool = False) -> Draw:
        """Simulates tests. With `together`, a run's tests all find an effect or none does."""

        def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
            if together:
                found = tests if rng.random() < rate else 0
            else:
                found = sum(rng.random() < rate for _ in range(tests))
            score = {"tests": tests, "significant": {"0.05": found}}
            return simulated(request, scores={DISCOVERIES.name: score})

        return draw

    close = [
        Case(f"{rate:.1%}{how}", discoveries(rate, together=bool(how)), rate < 0.1, clear=False)
        for rate in (0.101, 0.099)
        for how in ("", ", all or none")
    ]
    return [
        *close,
        Case("25%", discoveries(0.25), holds=False, clear=True),
        Case("5%", discoveries(0.05), holds=True, clear=True),
    ]


@Declaration(
    topic="utility",
    revision=1,
    on_pass="Statistical tests on its data rarely find false effects",
    on_fail="Statistical tests on its data find false effects",
    hazard="false findings",
    cases=_cases,
)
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
    point, real = Point(epsilon, size, shuffled=True), Point(None, size, shuffled=True)
    limit = _RUNS_PER_REPLICATE * bench.profile.max_replicates
    trials: list[Trial] = []
    verdict = Verdict.INCONCLUSIVE
    while verdict is Verdict.INCONCLUSIVE and len(trials) < limit:
        more = min(max(len(trials), bench.profile.min_replicates), _BATCH, limit - len(trials))
        indices = range(len(trials), len(trials) + more)
        trials += bench.run([(point, index) for index in indices], (DISCOVERIES,)).values()
        _require_tests(point, trials)
        rates = _rates(trials, level)
        if means.is_below(rates, max_rate, ALPHA):
            verdict = Verdict.PASS
        elif means.is_above(rates, max_rate, bench.fail_level(ALPHA)):
            verdict = Verdict.FAIL
    controls = bench.run([(real, index) for index in range(len(trials))], (DISCOVERIES,))
    real_rates = _rates(list(controls.values()), level)
    real_rate = fmean(real_rates)
    low, high = means.lower_bound(rates, ALPHA), means.upper_bound(rates, ALPHA)
    check = CheckResult(
        statement="share of statistical tests that find a false effect",
        verdict=verdict,
        median=fmean(rates),
        threshold=max_rate,
        direction="at most",
        unit="share",
        example=(
            f"Of 100 tests at the {level:.0%} level between unrelated columns, "
            f"{100 * max_rate:g} may be significant."
        ),
        values=rates,
        trials=describe.places_of(trials, bench),
        interval=(low, high),
        replicates=len(rates),
        levels={"pass": ALPHA, "fail": bench.fail_level(ALPHA)},
    )
    keeps, at = describe.verb_for(verdict, "keep"), describe.at_epsilon(bench.subject, epsilon)
    notes = [
        f"The real columns were shuffled apart, so any effect at the {level:.0%} level is false.",
        f"The share is the mean over runs. On the real rows it is {real_rate:.1%}.",
    ]
    measures = {"rate": fmean(rates), "interval": [low, high], "real_rate": real_rate, "rows": size}
    drawn = [
        describe.strip("synthetic rows", rates, fmean(rates), (low, high)),
        describe.strip("real rows", real_rates, real_rate),
    ]
    strips = describe.strips("Share of tests that find an absent effect", max_rate, "below", drawn)
    return Finding(
        verdict=verdict,
        summary=f"{bench.subject} {keeps} ordinary statistical tests valid {at}.",
        notes=notes,
        remedies=_remedies(bench, verdict),
        measures=measures,
        checks=[check],
        strips=strips,
        error_rate=ALPHA,
    )


def _remedies(bench: Bench, verdict: Verdict) -> list[Remedy]:
    if verdict is Verdict.PASS:
        return []
    if verdict is Verdict.INCONCLUSIVE and bench.profile.max_replicates < describe.MOST_ADVISED:
        text = f"Run more replicates: this audit makes {_RUNS_PER_REPLICATE} runs for each."
        total = min(2 * bench.profile.max_replicates, describe.MOST_ADVISED)
        return [describe.raising_replicates(text, total)]
    planned = bench.subject.planned.utility.keys()
    uses = [use for use, audits in FOR_USE.items() if planned >= set(audits)]
    if "inference" not in uses:
        return [ANOTHER_SYNTHESIZER]
    uses.remove("inference")
    narrower = Remedy(
        text="Release it for description only, with no tests of significance.",
        lines=[f"uses = {json.dumps(uses)}"],
        place=POLICY,
    )
    return [narrower, ANOTHER_SYNTHESIZER]


def _require_tests(point: Point, trials: list[Trial]) -> None:
    require_fitted(point, trials)
    if not any(DISCOVERIES.of(trial)["tests"] for trial in trials):
        raise NotApplicable(f"returns no two columns that vary at {point}, so no test can be run.")


def _rates(trials: list[Trial], level: float) -> list[float]:
    counts = [DISCOVERIES.of(trial) for trial in trials]
    return [count["significant"][f"{level:g}"] / max(count["tests"], 1) for count in counts]
