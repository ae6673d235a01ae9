"""Does the library's own accounting stay within the budget that it was given?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._bench import Bench, Request, TrialRecord
from .._errors import InputError
from .._finding import Finding, Verdict
from ._concluding import concluded
from ._describing import Strip, strips
from ._made_up import fewest_rows, ordinary
from ._running import NotApplicable, positive_numbers

_SMALL, _LARGE = 200, 2000  # rows
_OUTPUT_ROWS = 50


def budget_respected(bench: Bench, /, *, epsilons: Sequence[float] = (0.1, 0.5, 1)) -> Finding:
    """The ε and δ that the adapter reports, preprocessing included, do not exceed those asked.

    What is spent can depend on N, so one table is as large as the dataset, up to 2,000 rows.
    """
    grid, subject = positive_numbers("epsilons", epsilons), bench.subject
    if not grid:
        raise InputError("epsilons must list at least one value.")
    sizes = {max(rows, fewest_rows(subject)) for rows in (_SMALL, min(subject.full_rows, _LARGE))}
    samples = [ordinary(rows, numbers=True, output_rows=_OUTPUT_ROWS) for rows in sorted(sizes)]
    settings = [(sample, epsilon) for sample in samples for epsilon in grid]
    trials = bench.ask([Request.on(*setting, index) for index, setting in enumerate(settings)])
    fits = [trial for trial in trials if trial["status"] == "ok"]
    if not fits:
        raise NotApplicable(f"refuses every ε that was tried: {trials[0]['message']}.")
    known = [t for t in fits if "unknown" not in (t["epsilon_spent"], t["delta_spent"])]
    name = subject.synthesizer
    if over := [trial for trial in fits if "overspent" in trial["flags"]]:
        worst = max(over, key=_share)
        verdict = Verdict.FAIL
        summary = (
            f"{name} overspends in {len(over)} of {len(fits)} fits: asked for "
            f"ε={worst['epsilon']:g} and δ={subject.delta:g} on {worst['rows']:,} rows, it "
            f"accounts ε={_shown(worst['epsilon_spent'])} and δ={_shown(worst['delta_spent'])}."
        )
    elif len(known) < len(fits):
        verdict = Verdict.INCONCLUSIVE
        summary = (
            f"{name} does not report what it spends, and an unknown spend is no pass. Have its "
            'adapter return (frame, {"epsilon_spent": ...}) from the library\'s own accountant.'
        )
    else:
        verdict = Verdict.PASS
        summary = (
            f"{name} accounts at most {max(map(_share, fits)):.1%} of the ε asked for, within δ, "
            f"in {len(fits)} fits. This is its own word: only a game can check it."
        )
    if len(fits) < len(trials):
        summary += f" It refused {len(trials) - len(fits)} more."
    keys = ("epsilon", "rows", "epsilon_spent", "delta_spent")
    measures = {"fits": [{key: trial[key] for key in keys} for trial in fits]}
    fix = "Stop training before the step that would pass the budget, and count preprocessing."
    finding = Finding(verdict, summary, measures, _drawn(known))
    # The smallest ε may be too small to train on.
    return concluded(bench, "budget_respected", finding, fix, all_must_train=False)


def _share(trial: TrialRecord) -> float:
    spent = trial["epsilon_spent"]
    return float("inf" if spent == "unknown" else spent / trial["epsilon"])


def _shown(amount: float | str) -> str:
    return "infinite or unknown" if isinstance(amount, str) else f"{amount:.4g}"


def _drawn(trials: list[TrialRecord]) -> dict[str, Any]:
    rows = [Strip(f"ε={t['epsilon']:g}, N={t['rows']:,}", [_share(t)], _share(t)) for t in trials]
    return strips("ε accounted over ε asked", 1, "below", rows, "One fit each.") if rows else {}
