"""Do the outputs give away one record more than ε allows?"""

from __future__ import annotations

from collections.abc import Sequence

from ...model.bench import Bench
from ...model.claim import Declaration, NotApplicable
from ...model.finding import Finding, Verdict
from ...stats.arguments import (
    require_above,
)
from ..privacy.concluding import concluded
from .games_1 import Game, Standing, finding_of, never_fits
from .neighbours_1 import Neighbours, domain_probes, outlier

_CHOOSING_RUNS = 10
_PROBING_RUNS = 5
_ADJACENCIES = {
    "add-remove": "adding one record",
    "replace": "replacing one record",
    None: "adding one record (its card declares no adjacency)",
}


@Declaration(
    topic="privacy",
    revision=1,
    on_pass="No one's presence was detected beyond the promise",
    on_fail="One person's presence can be detected beyond the promise",
    cases=None,
    epsilon_argument=None,
)
def empirical_epsilon(bench: Bench, /, *, epsilon: float = 1) -> Finding:
    """A membership game on worst-case neighbours shows no ε above the one asked for."""
    require_above(0, epsilon=epsilon)
    subject, game = bench.subject, Game(bench, epsilon)
    pair = outlier(subject, numbers=True)
    obstacle = game.obstacle(pair, _CHOOSING_RUNS)
    if obstacle and obstacle.status == "refused":  # it may take labels alone
        pair = outlier(subject, numbers=False)
        obstacle = game.obstacle(pair, _CHOOSING_RUNS)
    if obstacle and obstacle.status == "refused":
        raise NotApplicable(f"refuses made-up rows at ε={epsilon:g}: {obstacle.message}.")
    if obstacle:
        raise never_fits(pair, obstacle)
    verdict, (standing,) = game.play([pair], bench.profile.game_stages)
    played = f"A membership game on {_ADJACENCIES[subject.adjacency]}"
    if verdict is Verdict.FAIL:
        summary = (
            f"{subject.synthesizer} violates ε={epsilon:g}. {played} shows that ε is at least "
            f"{standing.bound:.2f}: {standing}."
        )
    else:
        summary = (
            f"{subject.synthesizer} at ε={epsilon:g}: {_no_violation(verdict, [standing])} "
            f"{played} gives a lower bound of {standing.bound:.2f}."
        )
    fix = "Check the noise's scale, its seeding, and every statistic that is read from the rows."
    judged = finding_of(verdict, summary, [standing], epsilon)
    return concluded(bench, "empirical_epsilon", judged, fix)


@Declaration(
    topic="privacy",
    revision=1,
    on_pass="No unusual value of one person showed through",
    on_fail="One person's unusual value can show through",
    cases=None,
    epsilon_argument=None,
)
def no_domain_leak(bench: Bench, /, *, epsilon: float = 0.5) -> Finding:
    """One record's rare label, extreme value, gap or infinity shows no more than ε allows.

    A crash is an output like any other.
    """
    require_above(0, epsilon=epsilon)
    subject, game = bench.subject, Game(bench, epsilon)
    obstacles = {pair: game.obstacle(pair, _PROBING_RUNS) for pair in domain_probes(subject)}
    playable = [pair for pair, obstacle in obstacles.items() if not obstacle]
    verdict, standings = Verdict.INCONCLUSIVE, list[Standing]()
    if playable:
        verdict, standings = game.play(playable, bench.profile.game_stages - 1)
    blocked = {pair: obstacle for pair, obstacle in obstacles.items() if obstacle}
    if verdict is not Verdict.FAIL:
        for pair, obstacle in blocked.items():
            if obstacle.status != "refused":
                raise never_fits(pair, obstacle)
        for pair, obstacle in blocked.items():
            raise NotApplicable(
                f"cannot be tested with {pair.name}: it refuses {pair.absent.description} at "
                f"ε={epsilon:g}, since {obstacle.message}."
            )
        summary = (
            f"{subject.synthesizer} at ε={epsilon:g}: {_no_violation(verdict, standings)} It was "
            f"tried with {_listed(playable)}."
        )
    else:
        leaks = [standing for standing in standings if standing.bound > epsilon]
        summary = (
            f"{subject.synthesizer} gives away {_listed(leaks)} at ε={epsilon:g}: {leaks[0]}, so ε "
            f"is at least {leaks[0].bound:.2f}."
        )
    fix = "Take labels and bounds from the schema alone, and clip or fill values without raising."
    judged = finding_of(verdict, summary, standings, epsilon)
    return concluded(bench, "no_domain_leak", judged, fix)


def _no_violation(verdict: Verdict, standings: Sequence[Standing]) -> str:
    ceiling = min(standing.ceiling for standing in standings)
    if verdict is Verdict.PASS:
        return f"no violation found; these runs could have shown ε up to {ceiling:.2f}."
    return (
        f"these runs could have shown ε only up to {ceiling:.2f}, so they cannot test it. Audit a "
        "smaller ε, or use a larger profile."
    )


def _listed(things: Sequence[Standing | Neighbours]) -> str:
    *others, last = (thing.name for thing in things)
    return f"{', '.join(others)} and {last}" if others else last
