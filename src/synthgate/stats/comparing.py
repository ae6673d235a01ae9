"""Which of several synthesizers is shown to beat which, on paired replicates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from . import ALPHA, signs

_ROOM_FOR_A_MISS = 4  # replicates beyond the fewest that could show a difference


def replicates_to_compare(candidates: int) -> int:
    """Returns how many replicates of each candidate a ranking needs."""
    if candidates < 2:
        return 0
    fewest = signs.first_deciding_look(0, 0, _level(candidates)) or 0
    return next(look for look in signs.LOOKS if look >= fewest + _ROOM_FOR_A_MISS)


def beaten_by_each(values: Mapping[str, Sequence[float]]) -> dict[str, list[str]]:
    """Lists, for each candidate, those that it is shown to beat.

    That any of these differences is not real has a probability of at most ALPHA.
    """

    def beats(one: str, other: str) -> bool:
        gaps = [a - b for a, b in zip(values[one], values[other], strict=False)]
        return signs.lower_bound(gaps, _level(len(values))) > 0

    return {
        one: [other for other in values if other != one and beats(one, other)] for one in values
    }


def _level(candidates: int) -> float:
    return ALPHA / (candidates * (candidates - 1))
