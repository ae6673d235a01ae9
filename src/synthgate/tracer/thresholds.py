"""Histograms with noise on only the cells that occur, and a threshold that hides a lone row's.

Their noisy values cannot be matched by position, since another table has other cells. So all are
overridden. If they are all low, no cell may show. How high they must be to show is the threshold,
and a cell that only one neighbour has costs δ: its chance of passing it (Korolova et al., 2009).
Everything else is measured on tables that have the same cells.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from . import tables
from .arrays import Array
from .distributions import Estimate, tail
from .places import Stack
from .player import LENIENT, Player
from .recording import Replay

_HIGHEST = 40  # scales; no noise reaches that far
_HALVINGS = 12


def overridden(player: Player, stacks: Collection[Stack], table: Array, scales: float) -> Replay:
    """Replays with each of these stacks' results that many scales above 1."""
    # Later noise may be on the cells that passed, so it is not matched either.
    first = min(each.index for each in player.measurements(stacks))
    frozen = {each.stack for each in player.recording.measurements[:first]}
    frozen |= player.moved - set(stacks)
    options = replace(LENIENT, overridden=stacks, override=scales, frozen_only=frozen)
    return player.replay(table, options)


def shown_cells(
    player: Player, stacks: Collection[Stack], others: Iterable[Array]
) -> tuple[Replay, Replay] | None:
    """Returns two replays whose outputs differ although all their counts are low, if any do."""
    own = overridden(player, stacks, player.table, 0)
    for table in others:
        other = overridden(player, stacks, table, 0)
        if columns := _differences(player, own, other):
            other.columns = columns
            return own, other
    return None


def threshold_delta(
    player: Player, stacks: Collection[Stack], estimates: Collection[Estimate]
) -> tuple[float, float]:
    """Returns the least and the most chance that one of an added row's own cells shows."""
    alike = tables.one_row_repeated(player.schema, len(player.table))
    low, high = 0.0, float(_HIGHEST)
    hidden, shown = (overridden(player, stacks, alike, scales) for scales in (low, high))
    if not _differences(player, hidden, shown):
        return 0, 0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if _differences(player, hidden, overridden(player, stacks, alike, middle)):
            high = middle
        else:
            low = middle
    apart = overridden(player, stacks, tables.one_row_apart(player.schema, len(alike)), 0)
    own_cells, new_cells = _cells(hidden), _cells(apart) - _cells(hidden)
    if _differences(player, shown, overridden(player, stacks, alike, high)):
        new_cells = min(new_cells, 1)  # some thresholds may be higher
    # A row may weigh more than 1 in its cell.
    measurements = player.measurements(stacks)
    weight = max(np.abs(each).max(initial=0) for each in hidden.overridden) / len(alike)
    head_start = (weight - 1) / float(np.median([np.mean(each.scale) for each in measurements]))
    kind, error = measurements[0].kind, max((each.error for each in estimates), default=0)
    least = new_cells * tail(kind, (high - head_start) * (1 + 3 * error))
    most = own_cells * tail(kind, (low - head_start) * (1 - 1.645 * error))
    return min(least, 1), min(most, 1) if math.isfinite(most) else 1


def _cells(replay: Replay) -> int:
    return sum(int(np.count_nonzero(each)) for each in replay.overridden)


def _differences(player: Player, one: Replay, other: Replay) -> tuple[str, ...]:
    """Names the columns that differ. A fit may fail where no cell is left, on every table alike."""
    if one.output is None and other.output is None and one.diverged == other.diverged:
        return ()
    return player.changed_columns(one.output, other.output)
