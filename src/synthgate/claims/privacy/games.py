"""What the black-box games share: their standings, as figures, a chart and a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...model.bench import FitFailed
from ...model.claim import Listing
from ...model.finding import Finding, Verdict
from ...model.records import JsonObject
from ...model.trial import Trial
from ...stats import ALPHA
from ...stats import describing as describe
from ...stats.betting import Wealth


@dataclass(frozen=True)
class Standing:
    record: str
    feature: str
    wealth: Wealth
    sound_flips: int  # those in fits that neither failed nor were untrained

    @property
    def reach(self) -> float:
        return self.wealth.reach(self.sound_flips)

    def __str__(self) -> str:
        wealth = self.wealth
        return (
            f"{self.feature} pointed to {self.record} in {wealth.hits} of {wealth.heads} cases "
            f"with it and {wealth.false_alarms} of {wealth.flips - wealth.heads} without"
        )


def is_sound(trial: Trial) -> bool:
    return trial.status == "ok" and "untrained" not in trial.flags


def require_no_crash(trials: Sequence[Trial]) -> None:
    """Raises FitFailed if a fit crashed.

    A crash can refute, but it shows nothing of what the fit would have leaked.
    """
    if failed := [trial for trial in trials if trial.failed]:
        where = f"{len(failed)} of {len(trials)} made-up tables, as {failed[0].table_description}"
        raise FitFailed(where, failed[0])


def not_refuted(
    trials: Sequence[Trial], name: str, standings: Sequence[Standing], epsilon: float
) -> tuple[Verdict, str]:
    """Returns the verdict and summary of games that found no violation."""
    reach = min(standing.reach for standing in standings)
    if 2 * sum(map(is_sound, trials)) < len(trials):
        untrained = sum("untrained" in trial.flags for trial in trials)
        refused = sum(trial.status == "refused" for trial in trials)
        return Verdict.INCONCLUSIVE, (
            f"{name} returned an untrained model in {untrained} of {len(trials)} fits and refused "
            f"{refused}, so its training was not tested. Set min_rows in its card to a size that "
            "it trains on, or audit a higher ε."
        )
    if reach > epsilon:
        return Verdict.PASS, (
            f"{name} at ε={epsilon:g}: no violation found; these runs could have shown ε up to "
            f"{reach:.2f}."
        )
    return Verdict.INCONCLUSIVE, (
        f"{name} at ε={epsilon:g}: these runs could have shown ε only up to {reach:.2f}, so they "
        "cannot test it. Audit a smaller ε or δ, or use a larger profile."
    )


def finding_of(
    verdict: Verdict, summary: str, standings: Sequence[Standing], epsilon: float
) -> Finding:
    games = [
        {
            "record": standing.record,
            "epsilon_lower_bound": standing.wealth.bound,
            "epsilon_detectable": standing.reach,
            "feature": standing.feature,
            "hits": standing.wealth.hits,
            "false_alarms": standing.wealth.false_alarms,
            "runs": standing.wealth.heads,
            "runs_without": standing.wealth.flips - standing.wealth.heads,
        }
        for standing in sorted(standings, key=lambda standing: -standing.wealth.bound)
    ]
    measures = {
        "epsilon": epsilon,
        "epsilon_lower_bound": games[0]["epsilon_lower_bound"],
        "epsilon_detectable": min(standing.reach for standing in standings),
        "games": games,
    }
    rows = [describe.strip(s.record, [], s.wealth.bound) for s in standings]
    caption = "The stroke is the ε that the game shows at least. The true ε may be higher."
    drawn = describe.strips("Lower bound on ε", epsilon, "below", rows, caption)
    return Finding(
        verdict=verdict, summary=summary, measures=measures, strips=drawn, error_rate=ALPHA
    )


def list_games(measures: JsonObject) -> Listing | None:
    headings = ["Planted", "ε at least", "Could have shown", "Flagged with it", "Flagged without"]
    rows = [
        [
            game["record"],
            float(game["epsilon_lower_bound"]),
            float(game["epsilon_detectable"]),
            f"{game['hits']} of {game['runs']}",
            f"{game['false_alarms']} of {game.get('runs_without', game['runs'])}",
        ]
        for game in measures.get("games", ())
    ]
    return Listing(headings, rows) if rows else None
