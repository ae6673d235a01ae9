"""`synthgate calibrate`: each claim's error rates, through its real procedure."""

from __future__ import annotations

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import cycle

from scipy.stats import binom

from ..adapters.planted.utility import NOISES
from ..claims.catalogue import builtin_claims, declarations
from ..claims.simulation.bench import SimulatedBench
from ..decision.ranking_cases import cases as ranking_cases
from ..decision.ranking_cases import ranking
from ..errors import InputError, suggest
from ..model.case import Case
from ..model.finding import Verdict
from ..model.plan import PROFILES
from ..stats import ALPHA
from ..stats.judging import run_claim

_DECIDED = 0.9
_SIMULATION_ERROR = 0.001  # the chance that a rate which is just right is reported as too high


@dataclass(frozen=True)
class Rates:
    audit: str
    case: str
    holds: bool
    clear: bool
    runs: int
    wrong_pass: float
    wrong_fail: float
    undecided: float
    trials: float
    acceptable: bool


def cases_by_claim() -> dict[str, list[Case]]:
    declared = {name: claim.cases() for name, claim in declarations().items() if claim.cases}
    return declared | {ranking.__name__: ranking_cases()}


def simulate(claim: str, case: Case, runs: int, noises: Sequence[str] = tuple(NOISES)) -> Rates:
    """Counts a claim's errors on one case, over runs that take the kinds of noise in turn."""
    verdicts: Counter[Verdict] = Counter()
    trials = too_good = too_bad = 0
    for seed, noise in zip(range(runs), cycle(noises)):
        bench = SimulatedBench(case, PROFILES["standard"], NOISES[noise], seed)
        judged = run_claim(builtin_claims().get(claim, ranking), bench, case.arguments)
        verdicts[judged.verdict] += 1
        trials += sum(trial.role != "real" for trial in bench.trials)
        flatters, maligns = case.misstated(judged.measures)
        if flatters or (judged.verdict is Verdict.PASS and not case.holds):
            too_good += 1
        if maligns or (judged.verdict is Verdict.FAIL and case.holds):
            too_bad += 1
    undecided = runs - verdicts[Verdict.PASS] - verdicts[Verdict.FAIL]

    def within(count: int, rate: float) -> bool:
        return bool(count <= binom.isf(_SIMULATION_ERROR, runs, rate))

    return Rates(
        audit=claim,
        case=case.name,
        holds=case.holds,
        clear=case.clear,
        runs=runs,
        wrong_pass=too_good / runs,
        wrong_fail=too_bad / runs,
        undecided=undecided / runs,
        trials=trials / runs,
        acceptable=within(max(too_good, too_bad), ALPHA)
        and not verdicts[Verdict.ERROR]
        and (not case.clear or within(undecided, 1 - _DECIDED)),
    )


def calibrate(options: Namespace) -> int:
    known = cases_by_claim()
    for audit in options.audit or ():
        if audit not in known:
            raise InputError(f"There are no cases for {audit!r}. {suggest(audit, known)}")
    for noise in options.noise or ():
        if noise not in NOISES:
            raise InputError(f"There is no noise {noise!r}. {suggest(noise, NOISES)}")
    if not options.json:
        print("| audit | wrong pass | wrong fail | clear cases undecided |\n|---|---|---|---|")
    measured = []
    for audit in options.audit or known:
        noises = options.noise or tuple(NOISES)
        by_case = [simulate(audit, case, options.runs, noises) for case in known[audit]]
        measured += by_case
        if options.json:
            print("\n".join(json.dumps(asdict(rates)) for rates in by_case), flush=True)
        else:
            print(_worst(by_case), flush=True)
    too_high = [rates for rates in measured if not rates.acceptable]
    if not options.json:
        for rates in too_high:
            print(f"Too high: {rates}")
    return 1 if too_high else 0


def _worst(by_case: list[Rates]) -> str:
    """Formats a claim's worst rates as a row of the table."""
    worst = (
        max(rates.wrong_pass for rates in by_case),
        max(rates.wrong_fail for rates in by_case),
        max(rates.undecided for rates in by_case if rates.clear),
    )
    return f"| `{by_case[0].audit}` | " + " | ".join(f"{rate:.1%}" for rate in worst) + " |"
