"""Pairs of tables that are one step apart. With the noise frozen, any two replays make a pair."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from . import tables
from .replays import Player
from .shifts import Shift, shift_between
from .tape import Event

_BENT = 1e-3  # of a noise's scale


class Step(NamedTuple):
    shifts: dict[Event, Shift]
    hops: int  # the card's neighbours that it spans


class Stepper:
    """Really adds rows where that leaves the draws alone, and otherwise writes over them."""

    def __init__(self, player: Player, *, replaces: bool, may_add: bool) -> None:
        self._player, self._replaces = player, replaces
        self._row = tables.replacements(player.schema)[0]
        self.adds = may_add and not replaces
        self._first = player.measure(self._piled(player.table, self._row)) if self.adds else None
        self.adds = self._first is not None
        self._hops = 1 if self.adds or replaces else 2

    def single_rows(self, count: int) -> list[Step]:
        """Steps by `count` extreme rows if it adds. With several, also by one out of bounds."""
        player = self._player
        rows = tables.replacements(player.schema)[1:count] if self.adds else []
        if count > 1:
            rows.append(tables.out_of_bounds(player.schema))
        # A library may refuse such a row, and then there is nothing to measure.
        tapes = [self._first, *(player.measure(self._piled(player.table, row)) for row in rows)]
        return [Step(tape.shifts, self._hops) for tape in tapes if tape]

    def at_a_bend(self, events: Collection[Event]) -> list[Step]:
        """Piles copies of a row on rows unlike it. Where the values bend, it finds that step.

        Counts and sums are linear in the rows. A jump at one count is met by no single table, and
        a mean or a spread moves furthest where all other rows are the same.
        """
        player, size = self._player, len(self._player.table)
        unlike = tables.lowest_rows(player.schema, size)
        size += self.adds  # so that the pile becomes the majority

        @cache
        def at(copies: int) -> Any:
            return self._values_on(self._piled(unlike, self._row, copies))

        def line(values: Any) -> Any:
            with np.errstate(all="ignore"):
                scaled = [(values[e] / np.maximum(e.tag.scale, 1e-9)).ravel() for e in events]
            return np.nan_to_num(np.concatenate(scaled).astype(float))

        def bend(low: int, high: int) -> float:
            return float(abs(line(at(high)) - line(at(low)) - (high - low) * slope).sum())

        try:
            slope, pairs = line(at(1)) - line(at(0)), [(0, 1)]
            if bend(1, size) >= _BENT * size * max(abs(slope).sum(), 1e-3):
                slope = line(at(size)) - line(at(size - 1))
                pairs.append(_narrowed(1, size, bend))
            return [Step(_shifts(at(low), at(low), at(high)), self._hops) for low, high in pairs]
        except LookupError:
            return []

    def towards(self, other: Any, events: Collection[Event]) -> list[Step]:
        """Turns the table into `other` row by row, and finds a row with which the events move.

        Moves of scores can cancel by chance, and odds that are all on one side do not move at all.
        """
        player = self._player

        @cache
        def at(rows: int) -> Any:
            return self._values_on(np.vstack([other[:rows], player.table[rows:]]))

        def move(low: int, high: int) -> float:
            return sum(shift.total for shift in _shifts(events, at(low), at(high)).values())

        try:
            low, high = _narrowed(0, len(other), move)
            return [Step(_shifts(at(low), at(low), at(high)), 1 if self._replaces else 2)]
        except LookupError:
            return []

    def _values_on(self, table: Any) -> Any:
        """Gives each release's value. Raises LookupError if the replay is not comparable."""
        tape = self._player.measure(table, keeps_values=True)
        if tape is None:
            raise LookupError
        return tape.values

    def _piled(self, table: Any, row: Any, copies: int = 1) -> Any:
        if self.adds:
            return np.vstack([table, np.tile(row, (copies, 1))])
        table = table.copy()
        table[(tables.places(len(table))[0] + np.arange(copies)) % len(table)] = row
        return table


def _narrowed(low: int, high: int, size_of: Callable[[int, int], float]) -> tuple[int, int]:
    """Halves a range down to one step, each time keeping the half with the larger `size_of`."""
    while high - low > 1:
        middle = (low + high) // 2
        if size_of(low, middle) >= size_of(middle, high):
            high = middle
        else:
            low = middle
    return low, high


def _shifts(events: Collection[Event], before: Any, after: Any) -> dict[Event, Shift]:
    return {e: shift_between(e.tag.kind, e.tag.scale, before[e], after[e])[0] for e in events}
