"""Sums up the releases at one place: its noise, its sensitivity, and the privacy loss of each.

Replacing a row leaves every random draw as it was, so that can always be measured. It is two steps
of adding or removing, and its figures are floors for one such step. Steps and flips are exact.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .sampling import Sampling
from .shifts import HUGE, Shift
from .steps import Step
from .tape import Event

Shifts = Mapping[Event, Shift]  # from one replay


def describe(
    events: Sequence[Event], neighbours: Sequence[Shifts], *, replaces: bool, is_selection: bool
) -> dict[str, Any]:
    """Sums up one place's releases, as the keys of a `Mechanism`.

    `losses` has one entry for each neighbour, since only the same one's losses add up.
    """
    kind = events[0].tag.kind
    if is_selection or kind in ("choice", "gumbel"):
        kind = "selection"
    hops = 1 if replaces else 2  # the card's neighbours that one replacement spans
    shifts = [[neighbour[event] for event in events] for neighbour in neighbours]
    if kind == "gaussian":
        squares = _gaussian_squares(events, shifts, replaces=replaces)
        losses = [_gaussian_loss(events, row, squares[index]) for index, row in enumerate(shifts)]
        shares = np.sqrt(squares / np.maximum([[s.squares for s in row] for row in shifts], 1e-300))
    else:
        loss_of = _selection_loss if kind == "selection" else _laplace_loss
        losses = [loss_of(row, hops) for row in shifts]
        shares = np.full((len(shifts), len(events)), 1 / hops)
    sizes = np.array([[shift.unscaled for shift in row] for row in shifts])
    return {
        "place": events[0].place,
        "kind": kind,
        "count": len(events),
        "scale": _rounded(np.median([np.mean(event.tag.scale) for event in events])),
        "sensitivity": _rounded((sizes * shares.clip(max=1)).max()),
        "losses": losses,
    }


def add_step(described: dict[str, Any], events: Sequence[Event], step: Step) -> None:
    """Adds to `described` the loss of one more pair of tables, in which no row was sampled."""
    shifts, kind = [step.shifts[event] for event in events], described["kind"]
    if kind == "gaussian":
        squares = sum(s.squares / (step.hops if s.is_transfer else step.hops**2) for s in shifts)
        loss = {"size": _rounded(math.sqrt(squares)), "count": 1, "steps": 1}
    else:
        loss = (_selection_loss if kind == "selection" else _laplace_loss)(shifts, step.hops)
    described["losses"].append(loss)
    largest = max(shift.unscaled for shift in shifts) / step.hops
    described["sensitivity"] = max(described["sensitivity"], _rounded(largest))


def add_flips(described: dict[str, Any], events: Sequence[Event], sampling: Sampling) -> None:
    """Adds to `described` the loss of each row that was flipped in every sample."""
    is_sampled = all(event in sampling.sample_of for event in events)
    if is_sampled and sampling.is_once:
        described["rate"] = sampling.rate
    for shifts in sampling.flips:
        add_step(described, events, Step(shifts, 1))
        if described["kind"] == "gaussian" and not sampling.is_once:
            after = [event for event in events if event in sampling.sample_of]
            steps = np.array([sampling.sample_of[event] for event in after], dtype=int)
            squares = np.bincount(steps, [shifts[event].squares for event in after])
            count = int(np.count_nonzero(squares))
            size = _rounded(math.sqrt(squares.max(initial=0)))
            described["losses"][-1] = {
                "size": size,
                "count": count,
                "steps": count,
                "rate": sampling.rate,
            }


def add_sampling(
    described: dict[str, Any], events: Sequence[Event], alone: Shifts, together: Shifts, rows: int
) -> None:
    """Adds to `described` how often training used the replaced rows.

    A step that holds m replaced rows moves at most m times as far as with one.
    """
    steps = described["losses"][0]["steps"]
    one, many = (
        np.sqrt(np.reshape([shifts[event].squares for event in events], (steps, -1)).sum(axis=1))
        for shifts in (alone, together)
    )
    if one.any():
        used = min(many.sum() / one[one > 0].mean(), rows * steps)
        for loss in described["losses"]:
            loss["sampled"] = [int(used), rows * steps]


def _gaussian_squares(events: Sequence[Event], shifts: list[list[Shift]], *, replaces: bool) -> Any:
    """Returns the squared sensitivity, by neighbour and event.

    The table without the row is one step from each neighbour. So the step is at least the radius of
    the points that they give. In a histogram it is known: one count leaves, and one arrives.
    """
    squares = np.array([[shift.squares for shift in row] for row in shifts])
    if replaces:
        return squares
    points = len(shifts) + 1
    centres = np.array([np.square(event.moves, dtype=float).sum() for event in events]) / points**2
    radii = (squares.sum(axis=0) / points - centres).clip(0)
    is_histogram = all(shift.is_transfer or not shift.total for row in shifts for shift in row)
    return squares / 2 if is_histogram else np.tile(radii, (len(shifts), 1))


def _gaussian_loss(events: Sequence[Event], shifts: list[Shift], squares: Any) -> dict[str, Any]:
    """Sums up one neighbour's Gaussian releases.

    Releases whose shapes repeat are training steps, which may each use a sample of the rows.
    """
    if any(shift.is_transfer for shift in shifts):
        period = len(events)  # histograms are not training steps, so all count as one step
    else:
        period = _shortest_period([event.value.shape for event in events])
    steps = squares.reshape(-1, period).sum(axis=1)
    hits = steps[steps > 0]
    size = math.sqrt(hits.mean()) if len(hits) else 0
    return {"size": _rounded(size), "count": len(hits), "steps": len(steps)}


def _shortest_period(shapes: list[tuple[int, ...]]) -> int:
    """Returns the length of the shortest run that, repeated whole, gives all of `shapes`."""
    for period in range(1, len(shapes)):
        repeats, left_over = divmod(len(shapes), period)
        if left_over == 0 and shapes == shapes[:period] * repeats:
            return period
    return len(shapes)


def _laplace_loss(shifts: list[Shift], hops: int) -> dict[str, Any]:
    squares = sum(s.squares / (hops if s.is_transfer else hops**2) for s in shifts)
    return _as_equal_parts(sum(shift.total for shift in shifts) / hops, squares)


def _selection_loss(shifts: list[Shift], hops: int) -> dict[str, Any]:
    """Sums up one neighbour's selections.

    Odds that move apart by r may lose all of r. Single scores count as one selection.
    """
    sizes = [shift.spread / hops for shift in shifts]
    if not any(sizes):
        sizes = [max(shift.largest for shift in shifts) / hops]
    return _as_equal_parts(sum(sizes), sum(size**2 for size in sizes))


def _as_equal_parts(total: float, squares: float) -> dict[str, Any]:
    """Finds the size and number of equal losses that have this sum and this sum of squares."""
    count = math.ceil(total**2 / squares - 1e-6) if squares else 0
    return {"size": _rounded(total / max(count, 1)), "count": count}


def _rounded(number: Any) -> float:
    return float(f"{min(float(number), HUGE**2):.4g}")
