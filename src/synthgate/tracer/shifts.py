"""How far one measurement's value moved between two tables, in units of its noise's scale."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array
from .recording import Measurement, Replay

HUGE = 1e6  # stands for a move under no noise at all
_ROUNDING = 1e-13
_NEGLIGIBLE, _LIKELY = 1e-30, 1e-6  # probabilities


class Shift(NamedTuple):
    total: float = 0  # the L1 norm
    squares: float = 0
    low: float = 0  # the lowest move of any of its values
    high: float = 0
    unscaled: float = 0  # in the value's own units, and the norm that its noise is sized by
    is_transfer: bool = False  # as in a histogram: some cells lost what others gained

    def times(self, factor: float) -> Shift:
        total, squares, low, high, unscaled = (factor * each for each in self[:5])
        return Shift(total, factor * squares, low, high, unscaled, self.is_transfer)


Shifts = dict[Measurement, Shift]  # of those that moved


def shifts_between(
    measurements: Iterable[Measurement], one: Replay | None, other: Replay
) -> Shifts:
    """Compares two replays, or the recording with one.

    Raises LookupError if a measurement was not reached, or moved and was not kept.
    """
    shifts = {}
    for each in measurements:
        before = one.checksum_of(each) if one else each.checksum
        if before is None or (after := other.checksum_of(each)) is None:
            raise LookupError
        if before == after:
            continue
        values = one.value_of(each) if one else each.value, other.value_of(each)
        if values[0] is None or values[1] is None:
            raise LookupError
        shift = shift_of(each, *values)
        ratio = other.rescaled.get(each, 1) / (one.rescaled.get(each, 1) if one else 1)
        if ratio != 1 and 0 < ratio < np.inf:
            # The scale follows the number of rows. That is then public, and so is the ratio.
            shift = min(shift, shift_of(each, values[0], values[1] / ratio))
        if shift.total:
            shifts[each] = shift
    return shifts


def shift_of(measurement: Measurement, before: Array, after: Array) -> Shift:
    is_choice = measurement.kind == "choice"
    with np.errstate(all="ignore"):
        change = _log_ratios(before, after) if is_choice else _change(before, after)
        if measurement.counted is not None:
            change = change * measurement.counted
        move = np.where(change == 0, 0, change / measurement.scale).clip(-HUGE, HUGE).astype(float)
    if measurement.grain:  # rounded noise leaves a value's further digits as they are
        grains = change / measurement.grain
        move = np.where(np.abs(grains - np.round(grains)) > 1e-4, HUGE, move)
    exact = change.astype(float).ravel()
    is_of_counts = min(before.min(), after.min()) >= 0 and not (exact % 1).any()
    # In randomised response the odds only swap places, so it loses just their ratio.
    is_response = is_choice and np.allclose(np.sort(before), np.sort(after), atol=0)
    norm = {"gaussian": 2, "laplace": 1}.get(measurement.kind, np.inf)
    return Shift(
        total=float(np.abs(move).sum()),
        squares=float(np.square(move).sum()),
        low=0 if is_response else float(move.min()),
        high=float(move.max()),
        unscaled=float(np.linalg.norm(exact, norm)),
        is_transfer=bool(is_of_counts and exact.sum() == 0),
    )


def _change(before: Any, after: Any) -> Any:
    """Subtracts the values. One that turns missing or infinite shows through any noise."""
    is_same = np.isclose(before, after, rtol=_ROUNDING, atol=0, equal_nan=True)
    return np.where(is_same, 0, np.nan_to_num(after - before, nan=1e30, posinf=1e30, neginf=-1e30))


def _log_ratios(before: Any, after: Any) -> Any:
    """Compares odds, leaving out those so tiny on both sides that underflow could part them."""
    low, high = np.minimum(before, after), np.maximum(before, after)
    ratios = np.log(after.clip(_NEGLIGIBLE)) - np.log(before.clip(_NEGLIGIBLE))
    return np.where(((low < _NEGLIGIBLE) & (high < _LIKELY)) | (abs(ratios) < _ROUNDING), 0, ratios)
