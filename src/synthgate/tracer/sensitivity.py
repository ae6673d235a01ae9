"""Finds pairs of neighbouring tables, and how far each measurement moves between the two.

With the noise frozen, any two replays make a pair. A row is really added where that leaves the
draws alone, or else forced into a Poisson sample. Failing both it is replaced, which is two steps
of adding or removing: one such step then moves a value at least half as far, and at most as far.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from . import tables
from .arrays import Array
from .player import LENIENT, Player
from .recording import PICKS, Measurement, Replay
from .shifts import Shifts, shifts_between
from .training import Sampling, aligned_until, is_aligned

_REPLACED = 3  # rows
_BENT = 1e-3  # of a noise's scale


@dataclass
class Pair:
    """The shifts between two neighbouring tables, as far as they are known."""

    least: Shifts = field(default_factory=dict)
    most: Shifts = field(default_factory=dict)

    def include(self, other: Pair) -> None:
        self.least.update(other.least)
        self.most.update(other.most)


class PairFinder:
    def __init__(
        self,
        player: Player,
        measurements: Sequence[Measurement],
        sampling: Sampling | None,
        probes: Sequence[Array],
    ) -> None:
        """`sampling` is one sample on which some of the measurements run. `probes` are rows."""
        self._player, self._sampling, self._probes = player, sampling, probes
        self._measurements = measurements
        self._options = replace(LENIENT, stop_after=measurements[-1])
        self._sampled = [m for m in measurements if sampling and m in sampling.sample_of]
        rest = [m for m in measurements if not (sampling and m in sampling.sample_of)]
        self._replays: dict[bytes, Replay] = {}
        self._added = self._that_take_a_row(rest) if rest and not player.order.replaces else []
        added = set(self._added)
        self._replaced = [each for each in rest if each not in added]
        self._place = tables.places(len(player.table))[0]

    @cached_property
    def _may_swap(self) -> bool:
        """In a sample of a fixed size, an added row pushes another out: a whole replacement."""
        player = self._player
        if not self._replaced or player.order.replaces:
            return False
        longer = self._replay(np.vstack([player.table, self._probes[0]]))
        if _first_pick_of_rows(player, longer) > self._replaced[-1].index:
            return False
        alike = self._replay(tables.lowest_rows(player.schema, len(player.table)))
        values = (alike.value_of(each) for each in self._replaced)
        return not any(each is not None and np.any(each == len(player.table)) for each in values)

    def prefetch(self, *, is_thorough: bool) -> None:
        """Names the tables of the pairs to come, so that other workers can start on them."""
        table, coming = self._player.table, []
        for row in self._probes:
            coming += [np.vstack([table, row])] if self._added else []
            coming += [tables.with_row(table, self._place, row)] if self._replaced else []
        if self._added and not self._player.has_fixed_cells:
            coming.append(np.insert(table, 1, self._probes[0], axis=0))
        if is_thorough:
            coming += self._with_replaced_rows()
            if any(each.kind not in PICKS for each in self._added or self._replaced):
                coming += map(self._piled, (1, 0, len(table) + bool(self._added)))
        new = {key: each for each in coming if (key := each.tobytes()) not in self._replays}
        self._player.prefetch([(each, self._options) for each in new.values()])

    def of_extreme_rows(self) -> list[Pair]:
        """Returns a pair for each probe. Raises LookupError if the first cannot be measured."""
        pairs = [self._of_row(self._probes[0])]
        for row in self._probes[1:]:
            with suppress(LookupError):  # a library may refuse a row that is out of bounds
                pairs.append(self._of_row(row))
        return pairs

    def of_inserted_rows(self) -> list[Pair]:
        """Adds a row near the start. That shows code in which a row's place affects other rows."""
        player, pairs = self._player, []
        bases = [player.table]
        if player.order.is_first and np.isnan(player.table).any():
            bases.append(tables.mostly_missing(player.schema, len(player.table)))
        for base in bases if self._added else ():
            before = None if base is player.table else self._replay(base)
            after = self._replay(np.insert(base, 1, self._probes[0], axis=0))
            with suppress(LookupError):
                pairs.append(self._pair(self._added, before, after, is_step=True))
        return pairs

    def of_replaced_rows(self) -> list[Pair]:
        """Replaces rows that could be added. Only that tips the table's median and its mode."""
        pairs = []
        for changed in map(self._replay, self._with_replaced_rows()):
            with suppress(LookupError):
                least = self._pair(self._added, None, changed, is_step=False).least
                pairs.append(Pair(least, least))
        return pairs

    def at_a_bend(self) -> list[Pair]:
        """Piles copies of a row on rows unlike it. Where the values bend, it finds that step.

        Counts and sums are linear in the rows. A jump at one count is met by no single table, and
        a mean or a spread moves furthest where all other rows are the same.
        """
        size, adds = len(self._player.table), bool(self._added)
        measurements = self._added or self._replaced
        values = [each for each in measurements if each.kind not in PICKS]

        def at(copies: int) -> Replay:
            return self._replay(self._piled(copies))

        @cache
        def line(copies: int) -> Array:
            replay = at(copies)
            shifts_between(values, None, replay)
            with np.errstate(all="ignore"):
                scaled = [replay.value_of(m) / np.maximum(m.scale, 1e-9) for m in values]
            return np.nan_to_num(np.concatenate([np.ravel(each) for each in scaled]).astype(float))

        def bend(low: int, high: int) -> float:
            return float(abs(line(high) - line(low) - (high - low) * slope).sum())

        top, pairs = size + adds, []  # with one more, the pile becomes the majority
        with suppress(LookupError):
            if values:
                slope = line(1) - line(0)
                pairs.append(self._pair(measurements, at(0), at(1), is_step=adds))
                if bend(1, top) >= _BENT * top * max(abs(slope).sum(), 1e-3):
                    slope = line(top) - line(top - 1)
                    low, high = _narrowed(1, top, bend)
                    pairs.append(self._pair(measurements, at(low), at(high), is_step=adds))
        return pairs

    def towards(self, other: Array, unmoved: Sequence[Measurement]) -> list[Pair]:
        """Turns the table into `other` row by row, and finds a row with which these move.

        Moves of scores can cancel by chance, and odds that are all on one side do not move at all.
        """
        table = self._player.table

        def at(rows: int) -> Replay:
            return self._replay(np.vstack([other[:rows], table[rows:]]))

        def move(low: int, high: int) -> float:
            return sum(each.total for each in shifts_between(unmoved, at(low), at(high)).values())

        try:
            low, high = _narrowed(0, len(other), move)
            # Of a replacement's two steps, one moves these values, and the other may not.
            pair = self._pair(self._measurements, at(low), at(high), is_step=False)
            swapped = {m: s for m, s in pair.most.items() if self._may_swap and m in self._replaced}
            return [Pair(pair.least, pair.least | swapped)]
        except LookupError:
            return []

    def _with_replaced_rows(self) -> list[Array]:
        rows = self._probes[:_REPLACED] if self._added else ()
        return [tables.with_row(self._player.table, self._place, row) for row in rows]

    def _piled(self, copies: int) -> Array:
        unlike = tables.lowest_rows(self._player.schema, len(self._player.table))
        pile = np.tile(self._probes[0], (copies, 1))
        return np.vstack([unlike, pile] if self._added else [pile, unlike[copies:]])

    def _of_row(self, row: Array) -> Pair:
        table, pair = self._player.table, Pair()
        if self._added:
            longer = self._replay(np.vstack([table, row]))
            pair.include(self._pair(self._added, None, longer, is_step=True))
        if self._replaced:
            changed = self._replay(tables.with_row(table, self._place, row))
            pair.include(self._pair(self._replaced, None, changed, is_step=False))
        if self._sampling and self._sampled:
            pair.include(self._of_sampled_row(self._sampling, row))
        return pair

    def _of_sampled_row(self, sampling: Sampling, row: Array) -> Pair:
        player, last = self._player, self._sampled[-1]
        changed = tables.with_row(player.table, sampling.row, row)
        taken = player.replay(changed, sampling.forcing(True, last))
        if not player.order.replaces:
            left_out = player.replay(changed, sampling.forcing(False, last))
            if is_aligned(left_out, taken, last):
                return self._pair(self._sampled, left_out, taken, is_step=True)
        lowest = tables.with_row(player.table, sampling.row, player.table[self._place])
        other = player.replay(lowest, sampling.forcing(True, last))
        return self._pair(self._sampled, other, taken, is_step=False)

    def _pair(
        self,
        measurements: Sequence[Measurement],
        one: Replay | None,
        other: Replay,
        *,
        is_step: bool,
    ) -> Pair:
        """`is_step` says that a row was added, and not replaced."""
        shifts = shifts_between(measurements, one, other)
        if is_step or self._player.order.replaces:
            return Pair(shifts, dict(shifts))
        pair = Pair()
        for measurement, shift in shifts.items():
            half = shift.times(0.5)
            if shift.is_transfer:  # one count left, and one arrived
                unscaled = shift.unscaled / (math.sqrt(2) if measurement.kind == "gaussian" else 2)
                half = half._replace(squares=shift.squares / 2, unscaled=unscaled)
            pair.least[measurement] = half
            may_swap = self._may_swap and measurement not in self._sampled
            pair.most[measurement] = half if shift.is_transfer and not may_swap else shift
        return pair

    def _that_take_a_row(self, measurements: list[Measurement]) -> list[Measurement]:
        """Returns those that can be compared between the table and one with an added row."""
        player = self._player
        longer = self._replay(np.vstack([player.table, self._probes[0]]))
        until = aligned_until(player.recording.log.draws.order, longer.log.draws.order)
        until = min(until, _first_pick_of_rows(player, longer))
        lost = {each.stack for each in measurements if each not in longer.reached}
        lost |= {stack for stack, cause in longer.diverged.items() if cause != "scale"}
        shuffled = {each.stack for each in measurements if each.index >= until}
        # A count of the rows is the same however they are shuffled, and no replacement moves it.
        return [
            each
            for each in measurements
            if each.stack not in lost and (each.stack not in shuffled or _is_count(player, each))
        ]

    def _replay(self, table: Array) -> Replay:
        key = table.tobytes()
        if key not in self._replays:
            self._replays[key] = self._player.replay(table, self._options)
        return self._replays[key]


def _first_pick_of_rows(player: Player, longer: Replay) -> float:
    """Returns how many measurements come before a pick among the rows. Another row changes it."""
    then = longer.log.draws.usage
    firsts = [
        usage.first_after
        for sampler, usage in player.recording.log.draws.usage.items()
        if usage.picks_rows and sampler in then and then[sampler].picks_rows
    ]
    return min(firsts, default=math.inf)


def _is_count(player: Player, measurement: Measurement) -> bool:
    return measurement.size == 1 and bool(np.all(measurement.value == len(player.table)))


def _narrowed(low: int, high: int, size_of: Callable[[int, int], float]) -> tuple[int, int]:
    """Halves a range down to one step, each time keeping the half with the larger `size_of`."""
    while high - low > 1:
        middle = (low + high) // 2
        if size_of(low, middle) >= size_of(middle, high):
            high = middle
        else:
            low = middle
    return low, high
