"""Could something that the trace does not know explain what looks like a fault?

A correct mechanism must never fail. So each function returns such a thing in words, or "" where
the evidence is complete.
"""

from __future__ import annotations

import math
from collections.abc import Collection

from .replays import Player
from .tape import Parted

_BEYOND_DELTA = 100  # times δ
_BY_HOW_IT_PARTED = {
    "the noise's scale": "A scale that follows the rows is correct only with smooth sensitivity.",
    "the number of noisy values": (
        "Noise on only the cells that occur is correct only with a threshold, and with a δ."
    ),
}


def unknown_draws(player: Player, known: Collection[str]) -> str:
    """Looks for a draw that protected no value, seeded no generator, and drew no output rows."""
    tape, rows = player.recording, player.sampled_rows
    known = {*known, *tape.merged, *(place for place in tape.seeds if tape.drawn[place] == 1)}
    for place, values in tape.drawn.items():
        if place not in known and not (rows and values % rows == 0):
            return f"It also draws at {place}, and that could be a protection of another kind."
    return ""


def later_draws(player: Player) -> set[str]:
    """Lists the places that only draw after the last release, and too little or much for its noise.

    They use what was released. So they cannot excuse a release that has too little noise.
    """
    tape = player.recording
    sizes = {event.value.size for event in tape.events}
    sizes.add(sum(event.value.size for event in tape.events))
    earlier = {place for place, _ in tape.shapes[: tape.draws_before_last]}
    return {place for place, values in tape.drawn.items() if values not in sizes} - earlier


def of_parting(parted: Parted, epsilon: float, delta: float) -> str:
    """Doubts a replay that left the recording's path, unless one row changed a scale too much."""
    if parted.ratio > 1:
        # About the chance that noise of the wider scale falls where the other would not.
        distance = (2 * epsilon + math.log(min(parted.ratio, 1e9))) / min(parted.ratio - 1, 1e9)
        if math.exp(-distance) > _BEYOND_DELTA * max(delta, 1e-9):
            return ""
    return _BY_HOW_IT_PARTED.get(parted.how, "A path that follows the rows is seldom correct.")


def of_stacking(player: Player) -> str:
    if player.recording.is_stacked or player.ignored:
        return "It adds noise to noise, and together they may be enough."
    return ""


def of_pooling(player: Player, place: str) -> str:
    """Looks for noisy values of which only the sum is used, as that of several workers is."""
    shapes = [event.value.shape for event in player.recording.events if event.place == place]
    has_parts = all(len(shape) > 1 and shape[0] > 1 for shape in shapes)
    if shapes and has_parts and not player.replay(player.table, rotated=place).differs:
        return f"It sums the noisy values of {place}, and their noise together may be enough."
    return ""
