"""What to run: profiles, the settings to replicate, and the ladder of table sizes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

SMALLEST_RUNG = 50
FIRST_SCOUT = 1000  # replicates from here on steer searches, and never count towards a verdict
_FUTILITY = 0.1
_RUNG_STEPS = (10, 15, 20, 30, 50, 70)
_PAPER_ROWS = (
    *(30, 50, 75, 100, 125, 150, 200, 300, 500),
    *(1000 * n for n in (1, 2, 5, 10, 12, 15, 18, 20, 25, 30, 40, 50, 100)),
)


@dataclass(frozen=True)
class Profile:
    name: str
    epsilons: tuple[float, ...]  # for utility over ε
    cost_epsilons: tuple[float, ...]  # for rows needed over ε
    min_replicates: int
    max_replicates: int
    scouts: int
    contract_tables: int
    game_stages: int
    paper_rows: tuple[int, ...] = ()
    paper_seeds: tuple[int, ...] = ()
    # A check gets no more replicates once their chance of deciding it is below this.
    futility: float = 0


_QUICK = Profile(
    "quick",
    epsilons=(0.1, 1.0, 4.0),
    cost_epsilons=(),
    min_replicates=5,
    max_replicates=25,
    scouts=3,
    contract_tables=4,
    game_stages=2,
    futility=_FUTILITY,
)
_STANDARD = Profile(
    "standard",
    epsilons=(0.1, 0.5, 1.0, 2.0, 3.0, 4.0),
    cost_epsilons=(3.0,),
    min_replicates=5,
    max_replicates=80,
    scouts=3,
    contract_tables=4,
    game_stages=3,
    futility=_FUTILITY,
)
_PAPER = Profile(
    "paper",
    epsilons=tuple(n / 10 for n in range(1, 41)),
    cost_epsilons=(1.0, 2.0, 3.0, 5.0, 10.0, 20.0),
    min_replicates=10,
    max_replicates=150,
    scouts=5,
    contract_tables=28,
    game_stages=4,
    futility=_FUTILITY,
    paper_rows=_PAPER_ROWS,
    paper_seeds=(42, 123, 456),
)
PROFILES = {profile.name: profile for profile in (_QUICK, _STANDARD, _PAPER)}


class Point(NamedTuple):
    """A setting to replicate. ε is inf for the non-private model, and None for real rows."""

    epsilon: float | None
    rows: int
    size: str | None = None
    drop: tuple[str, ...] = ()
    shuffled: bool = False  # each column apart, so that none depends on another
    previous: bool = False  # fitted by the version that the synthesizer is an upgrade of

    def __str__(self) -> str:
        return self.described()

    @property
    def label(self) -> str:
        """Its name in a chart's data, which replay compares with that of earlier releases."""
        return self._with_epsilon(f"ε={self.epsilon or 0:g}")

    def described(self, planned_epsilon: float | None = None) -> str:
        return self._with_epsilon(fit_epsilon_in_words(self.epsilon or 0, planned_epsilon))

    def _with_epsilon(self, epsilon: str) -> str:
        if self.epsilon is None:
            return f"real rows, N={self.rows:,}"
        parts = ["no privacy" if math.isinf(self.epsilon) else epsilon, f"N={self.rows:,}"]
        if self.size:
            parts.append(f"size {self.size}")
        if self.drop:
            parts.append("fewer columns")
        if self.shuffled:
            parts.append("shuffled columns")
        if self.previous:
            parts.append("previous version")
        return ", ".join(parts)


def fit_epsilon_in_words(epsilon: float, planned: float | None) -> str:
    """A fit gets only a share of the policy's ε, so its number alone would puzzle a reader."""
    return "the policy's ε" if epsilon == planned else f"ε={epsilon:g} for the fit"


def seed_of(replicate: int) -> int:
    # Never 0: libraries use it as their default, and `if seed:` mistakes it for None.
    return replicate + 1


def replicate_with(seed: int) -> int:
    return seed - 1


def ladder(full_rows: int, min_rows: int = 0) -> list[int]:
    """Lists the table sizes that a search may try: 50, 70, 100, 150 and so on, then all rows."""
    smallest = max(SMALLEST_RUNG, min_rows)
    rungs = (step * 10**power for power in range(len(str(full_rows))) for step in _RUNG_STEPS)
    return [*(rung for rung in rungs if smallest <= rung < full_rows), full_rows]
