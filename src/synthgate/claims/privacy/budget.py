"""Does the library's own accounting stay within the budget that it was given?"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from ...errors import InputError
from ...model.bench import Bench, FitFailed, Request
from ...model.case import SIMULATED, Case, Draw, Noise
from ...model.charts import Strips
from ...model.claim import Declaration, NotApplicable
from ...model.finding import CheckResult, Finding, Remedy, Verdict
from ...model.subject import Subject
from ...model.trial import Trial, spending
from ...stats import describing as describe
from ...stats.arguments import positive_numbers
from ...stats.exact import count_check, exact_check
from ..simulation.draws import fits_of, simulated
from . import tracing
from .concluding import concluded
from .made_up import fewest_rows, ordinary

_SMALL, _LARGE = 200, 2000  # rows
_OUTPUT_ROWS = 50
_SPEND_KEYS = ("epsilon_spent", "preprocessing_epsilon", "delta_spent")
_REPORT_IT = Remedy(
    text="Have its adapter return what the library's own accountant says, as one number for each.",
    lines=['return frame, {"epsilon_spent": epsilon_spent, "delta_spent": delta_spent}'],
    place="the adapter",
)


def _cases() -> list[Case]:
    def spends(share: float) -> Draw:
        def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
            epsilon = request.point.epsilon or 0
            spent = spending({"epsilon_spent": share * epsilon}, epsilon, SIMULATED.delta)
            return simulated(request, **spent.given())

        return draw

    return [
        Case("spends 100.1%", spends(1.001), holds=False, clear=False),
        Case("spends 100%", spends(1), holds=True, clear=False),
        Case("the overspender", fits_of("overspend"), holds=False, clear=True),
        Case("the histogram", fits_of("none"), holds=True, clear=True),
    ]


@Declaration(
    topic="privacy",
    revision=3,
    on_pass="It reports no more privacy loss than was allowed",
    on_fail="It gives up more privacy than was allowed",
    hazard="implementation",
    cases=_cases,
    epsilon_argument="epsilons",
)
def budget_respected(bench: Bench, /, *, epsilons: Sequence[float] = (0.1,)) -> Finding:
    """The ε and δ that the adapter reports, preprocessing included, do not exceed those asked.

    What is spent can depend on N, so one table is as large as the dataset, up to 2,000 rows.
    A library may decline an ε that the policy does not use, by refusing or by raising.
    """
    grid, subject = positive_numbers("epsilons", epsilons), bench.subject
    if not grid:
        raise InputError("epsilons must list at least one value.")
    sizes = {max(rows, fewest_rows(subject)) for rows in (_SMALL, min(subject.full_rows, _LARGE))}
    samples = [ordinary(rows, numbers=True, output_rows=_OUTPUT_ROWS) for rows in sorted(sizes)]
    if is_traced := tracing.is_required(subject) and subject.planned.epsilon in grid:
        # The traced fits have both sizes, at the ε that counts. One more fit tries each other ε.
        grid, samples = [each for each in grid if each != subject.planned.epsilon], samples[-1:]
    settings = [(sample, epsilon) for sample in samples for epsilon in grid]
    requests = [Request.on(*setting, index) for index, setting in enumerate(settings)]
    others = [r for r in requests if r.point.epsilon != subject.planned.epsilon]
    with bench.prefetching(lambda ahead: ahead.ask(others, crashes_count=True)):
        trials = tracing.traces(bench, subject.planned.epsilon) if is_traced else []
        trials += bench.ask([r for r in requests if r.point.epsilon == subject.planned.epsilon])
        answers = bench.ask(others, crashes_count=True)
    trials += answers
    fits = [trial for trial in trials if trial.status == "ok"]
    for request, trial in zip(others, answers, strict=True):
        # An adapter that gives no table at any ε is more likely broken than declining.
        if trial.failed and not (trial.has_raised and fits):
            raise FitFailed(request.described(subject), trial)
    if not fits:
        raise NotApplicable(f"refuses every ε that was tried: {trials[0].message}.")
    known = [trial for trial in fits if _is_known(trial)]
    remedies = []
    if over := [trial for trial in fits if "overspent" in trial.flags]:
        worst = max(over, key=_share)
        its_share = " (its share of the policy's)" * (worst.epsilon == subject.planned.epsilon)
        verdict, text = Verdict.FAIL, f"overspends in {len(over)} of {len(fits)} fits"
        note = (
            f"Its worst fit was given epsilon={worst.epsilon:g}{its_share} and "
            f"delta={subject.delta:g} on {worst.rows:,} rows, and reported {_reported(worst)}."
        )
    elif len(known) < len(fits):
        verdict = Verdict.INCONCLUSIVE
        text = "does not report what it spends, and an unknown spend is no pass"
        note = f"It reported {_reported(next(t for t in fits if not _is_known(t)))}."
        remedies = [_REPORT_IT]
    else:
        verdict = Verdict.PASS
        text = f"reports no more than the ε and δ that it was given, in {len(fits)} fits"
        note = "That is the library's own report, which noise_trace checks."
    declined = [trial for trial in trials if trial.status != "ok"]
    keys = ("epsilon", "rows", "epsilon_spent", "delta_spent")
    measures = {
        "fits": [{key: getattr(trial, key) for key in keys} for trial in fits],
        "declined": [{"epsilon": trial.epsilon, "rows": trial.rows} for trial in declined],
    }
    fix = "Stop training before the step that would pass the budget, and count preprocessing."
    finding = Finding(
        verdict=verdict,
        summary=f"{subject.synthesizer} {text}.",
        checks=list(_checks(bench, fits)),
        notes=[note, *_describe_declined(declined), *_misspelt_keys(fits[0])],
        remedies=remedies,
        measures=measures,
    )
    if known:
        finding = finding.changed(strips=_drawn(subject, known))
    # The smallest ε may be too small to train on.
    return concluded(bench, "budget_respected", finding, fix, all_must_train=False)


def _checks(bench: Bench, fits: list[Trial]) -> Iterator[CheckResult]:
    # Rounded, as a sum of floats may be a hair over with no overspend.
    shares = [(t, round(_share(t), 5)) for t in fits if t.epsilon_spent != "unknown"]
    if shares:
        most = max(share for _, share in shares)
        verdict = Verdict.FAIL if most > 1 else Verdict.PASS
        name = "reported ε, as a multiple of its budget"
        yield exact_check(bench, name, verdict, shares, value=most, limit=1, unit="ratio")
    over = [(trial, "overspent" in trial.flags) for trial in fits]
    if any(is_over for _, is_over in over) and all(share <= 1 for _, share in shares):
        yield count_check(bench, "fits that report more than their ε or δ", over)
    if not all(map(_is_known, fits)):
        unknown = [(trial, not _is_known(trial)) for trial in fits]
        name = "fits with an unknown spend"
        yield count_check(bench, name, unknown, if_over=Verdict.INCONCLUSIVE)


def _is_known(trial: Trial) -> bool:
    return "unknown" not in (trial.epsilon_spent, trial.delta_spent)


def _share(trial: Trial) -> float:
    assert trial.epsilon
    spent = trial.epsilon_spent
    return float("inf" if spent == "unknown" else spent / trial.epsilon)


def _reported(trial: Trial) -> str:
    spends = {key: trial.info[key] for key in _SPEND_KEYS if key in trial.info}
    shown = (f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in spends.items())
    return " and ".join(shown) or "none"


def _describe_declined(declined: list[Trial]) -> Iterator[str]:
    """Yields a sentence for each ε, with the reason that its first fit gave."""
    for epsilon in dict.fromkeys(trial.epsilon for trial in declined):
        trials = [trial for trial in declined if trial.epsilon == epsilon]
        sizes = " and ".join(f"{rows:,}" for rows in sorted({trial.rows for trial in trials}))
        yield f"It declined ε={epsilon:g} on {sizes} rows: {trials[0].message.rstrip('.')}."


def _misspelt_keys(trial: Trial) -> Iterator[str]:
    absent = [key for key in _SPEND_KEYS if key not in trial.info]
    for key in sorted(trial.info.keys() - _SPEND_KEYS):
        for meant in get_close_matches(key, absent, n=1, cutoff=0.8):
            yield f"Its key {key!r} is not counted. Did you mean {meant!r}?"


def _drawn(subject: Subject, trials: list[Trial]) -> Strips:
    rows = [
        describe.strip(
            f"{t.rows:,} rows {describe.at_epsilon(subject, t.epsilon)}", [_share(t)], _share(t)
        )
        for t in trials
    ]
    return describe.strips(
        "Reported ε, as a multiple of its budget", 1, "below", rows, "One fit each."
    )
