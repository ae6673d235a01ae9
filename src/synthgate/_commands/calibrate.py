"""`synthgate calibrate`: each claim's error rates, through its real procedure."""

from __future__ import annotations

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import cycle

from scipy.stats import binom

from .._adapters.planted.utility import NOISES
from .._deciding import ALPHA
from .._deciding.judging import run_claim
from .._errors import InputError, suggest
from .._model.case import Case
from .._model.finding import Verdict
from .._model.plan import PROFILES
from .._simulation.bench import SimulatedBench
from ..claims._catalogue import declarations, live_claims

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
    return {name: declared.cases() for name, declared in declarations().items() if declared.cases}


def simulate(claim: str, case: Case, runs: int, noises: Sequence[str] = tuple(NOISES)) -> Rates:
    """The runs take the kinds of noise in turn."""
    verdicts: Counter[Verdict] = Counter()
    trials = 0
    for seed, noise in zip(range(runs), cycle(noises)):
        bench = SimulatedBench(case, PROFILES["standard"], NOISES[noise], seed)
        verdicts[run_claim(live_claims()[claim], bench, case.arguments).verdict] += 1
        trials += sum(trial.role != "real" for trial in bench.trials)
    wrong = verdicts[Verdict.FAIL if case.holds else Verdict.PASS]
    undecided = runs - verdicts[Verdict.PASS] - verdicts[Verdict.FAIL]

    def within(count: int, rate: float) -> bool:
        return bool(count <= binom.isf(_SIMULATION_ERROR, runs, rate))

    return Rates(
        audit=claim,
        case=case.name,
        holds=case.holds,
        clear=case.clear,
        runs=runs,
        wrong_pass=0 if case.holds else wrong / runs,
        wrong_fail=wrong / runs if case.holds else 0,
        undecided=undecided / runs,
        trials=trials / runs,
        acceptable=within(wrong, ALPHA)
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
        own = [simulate(audit, case, options.runs, noises) for case in known[audit]]
        measured += own
        if options.json:
            print("\n".join(json.dumps(asdict(rates)) for rates in own), flush=True)
        else:
            print(_worst(own), flush=True)
    too_high = [rates for rates in measured if not rates.acceptable]
    for rates in [] if options.json else too_high:
        print(f"Too high: {rates}")
    return int(bool(too_high))


def _worst(own: list[Rates]) -> str:
    worst = (
        max(rates.wrong_pass for rates in own),
        max(rates.wrong_fail for rates in own),
        max(rates.undecided for rates in own if rates.clear),
    )
    return f"| `{own[0].audit}` | " + " | ".join(f"{rate:.1%}" for rate in worst) + " |"
