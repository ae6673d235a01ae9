"""Noise on the number of rows. No replacement moves that, so it takes longer tables to measure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from . import mechanisms, tables
from .measuring import Findings, distance
from .replays import Player, Replay
from .tape import Event

_MAX_ADDED_ALONE = 12  # rows; a sampler may leave out the first that are added
_COUNT_GROWTH = 30  # a count moves at least this much further with all the rows than with one


def counts_of_rows(
    player: Player, longer: Replay, measured: Collection[Event], found: Findings, *, replaces: bool
) -> None:
    """Adds to `found` each release that only the length moves, and is not `measured` yet."""
    by_place: dict[str, list[Event]] = defaultdict(list)
    for event, shift in longer.tape.shifts.items():
        if shift.total and event not in measured and event.place not in player.ignored:
            by_place[event.place].append(event)
    if not by_place:
        return
    first_moves, listed = _add_rows_one_by_one(player, by_place), found["mechanisms"]
    neighbours = len(listed[0]["losses"]) if listed else 1
    for place, events in by_place.items():
        shifts = first_moves.get(place)
        far = distance(events, longer.tape.shifts)
        # Such a value is no count. It may follow draws that the length has shifted.
        if shifts is None or far < _COUNT_GROWTH * distance(events, shifts):
            found["uses_row_count"] = True
        elif not replaces:
            count = mechanisms.describe(events, [shifts], replaces=True, is_selection=False)
            listed.append(count | {"losses": count["losses"] * neighbours})


def _add_rows_one_by_one(player: Player, by_place: Mapping[str, list[Event]]) -> dict[str, Any]:
    """Returns, by place, the shifts from the first added row that moves its events."""
    first_moves: dict[str, Any] = {}
    for added in range(1, _MAX_ADDED_ALONE + 1):
        table = tables.lengthened(player.table, added)
        shifts = player.replay(table, stops_early=True).tape.shifts
        reached = {p: events for p, events in by_place.items() if shifts.keys() >= {*events}}
        for place, events in reached.items():
            if distance(events, shifts):
                first_moves.setdefault(place, shifts)
        if first_moves.keys() >= reached.keys():
            break
    return first_moves
