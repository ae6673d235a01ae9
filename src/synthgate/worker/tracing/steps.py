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

_PILE = 300  # rows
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
        self._first = self._measure(1) if self.adds else None
        self.adds = self._first is not None
        self._hops = 1 if self.adds or replaces else 2

    def single_rows(self, count: int) -> list[Step]:
        """Steps by `count` extreme rows if it adds. With several, also by one out of bounds."""
        rows = tables.replacements(self._player.schema)[1:count] if self.adds else []
        if count > 1:
            rows.append(tables.out_of_bounds(self._player.schema))
        # A library may refuse such a row, and then there is nothing to measure.
        tapes = [self._first, *(self._player.measure(self._piled(1, row)) for row in rows)]
        return [Step(tape.shifts, self._hops) for tape in tapes if tape]

    def at_a_bend(self, events: Collection[Event]) -> list[Step]:
        """Piles up copies of a row. Where the values leave a straight line, it finds that step.

        Counts and sums are linear in the rows. A jump at one count is met by no single table.
        """
        size = _PILE if self.adds else len(tables.places(len(self._player.table)))

        @cache
        def at(copies: int) -> Any:
            tape = self._first if copies == 1 and self._first else self._measure(copies)
            if tape is None:
                raise LookupError
            return tape.values

        def line(values: Any) -> Any:
            with np.errstate(all="ignore"):
                scaled = [(values[e] / np.maximum(e.tag.scale, 1e-9)).ravel() for e in events]
            return np.nan_to_num(np.concatenate(scaled).astype(float))

        def bend(low: int, high: int) -> float:
            return float(abs(line(at(high)) - line(at(low)) - (high - low) * slope).sum())

        try:
            slope = line(at(1)) - line({event: event.value for event in events})
            if bend(1, size) < _BENT * size * max(abs(slope).sum(), 1e-3):
                return []
            slope = line(at(size)) - line(at(size - 1))
            low, high = _narrowed(1, size, bend)
            return [Step(_shifts(at(low), at(low), at(high)), self._hops), *self._all_alone()]
        except LookupError:
            return []

    def _all_alone(self) -> list[Step]:
        """Steps by a row that is like no other. A group's mean moves furthest with its first."""
        player = self._player
        same = tables.lowest_rows(player.schema, len(player.table))
        before = player.measure(same, keeps_values=True)
        after = player.measure(self._piled(1, self._row, same), keeps_values=True)
        if not (before and after):
            return []
        return [Step(_shifts(before.values, before.values, after.values), self._hops)]

    def towards(self, other: Any, events: Collection[Event]) -> list[Step]:
        """Turns the table into `other` row by row, and finds a row with which the events move.

        Moves of scores can cancel by chance, and odds that are all on one side do not move at all.
        """
        player = self._player

        @cache
        def at(rows: int) -> Any:
            tape = player.measure(np.vstack([other[:rows], player.table[rows:]]), keeps_values=True)
            if tape is None:
                raise LookupError
            return tape.values

        def move(low: int, high: int) -> float:
            return sum(shift.total for shift in _shifts(events, at(low), at(high)).values())

        try:
            low, high = _narrowed(0, len(other), move)
            return [Step(_shifts(at(low), at(low), at(high)), 1 if self._replaces else 2)]
        except LookupError:
            return []

    def _measure(self, copies: int) -> Any:
        return self._player.measure(self._piled(copies, self._row), keeps_values=True)

    def _piled(self, copies: int, row: Any, onto: Any = None) -> Any:
        table = (self._player.table if onto is None else onto).copy()
        if self.adds:
            return np.vstack([table, np.tile(row, (copies, 1))])
        table[tables.places(len(table))[:copies]] = row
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
