"""How far one release's value moved between two tables, in units of its noise's scale."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

HUGE = 1e6  # stands for a move under no noise at all
_ROUNDING = 1e-13
_NEGLIGIBLE, _LIKELY = 1e-30, 1e-6  # probabilities


class Shift(NamedTuple):
    total: float = 0  # the L1 norm
    squares: float = 0
    largest: float = 0
    spread: float = 0  # what a selection may lose: between the highest move and the lowest
    is_transfer: bool = False  # as in a histogram: some cells lost what others gained
    unscaled: float = 0  # in the value's own units, and the norm that its noise is sized by


def shift_between(kind: str, scale: Any, before: Any, after: Any) -> tuple[Shift, Any]:
    """Measures the shift from one value to another, and also returns each cell's move."""
    if np.array_equal(before, after, equal_nan=True):
        return Shift(), 0
    with np.errstate(all="ignore"):
        change = _log_ratios(before, after) if kind == "choice" else _change(before, after)
        move = np.where(change == 0, 0, change / np.asarray(scale, change.dtype)).clip(-HUGE, HUGE)
    size, exact = np.abs(move, dtype=float), change.astype(float)
    is_transfer = (
        min(before.min(), after.min()) >= 0 and abs(exact.sum()) <= 1e-4 * abs(exact).sum()
    )
    norm = {"gaussian": 2, "laplace": 1}.get(kind, np.inf)
    shift = Shift(
        total=float(size.sum()),
        squares=float(np.square(size).sum()),
        largest=float(size.max()),
        spread=float(size.max() if _is_response(kind, before, after) else np.ptp(move)),
        is_transfer=bool(is_transfer),
        unscaled=float(np.linalg.norm(exact.ravel(), norm)),
    )
    return shift, move


def _is_response(kind: str, before: Any, after: Any) -> bool:
    """Tells randomised response: its odds only swap places, so it loses just their ratio."""
    return kind == "choice" and bool(np.allclose(np.sort(before), np.sort(after), atol=0))


def _change(before: Any, after: Any) -> Any:
    """Subtracts the values. One that turns into a gap or an infinity shows through any noise."""
    is_same = np.isclose(before, after, rtol=_ROUNDING, atol=0, equal_nan=True)
    return np.where(is_same, 0, np.nan_to_num(after - before, nan=1e30, posinf=1e30, neginf=-1e30))


def _log_ratios(before: Any, after: Any) -> Any:
    """Compares odds, leaving out those so tiny on both sides that underflow could part them."""
    low, high = np.minimum(before, after), np.maximum(before, after)
    ratios = np.log(after.clip(_NEGLIGIBLE)) - np.log(before.clip(_NEGLIGIBLE))
    return np.where(((low < _NEGLIGIBLE) & (high < _LIKELY)) | (abs(ratios) < _ROUNDING), 0, ratios)
