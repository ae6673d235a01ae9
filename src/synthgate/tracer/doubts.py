"""Could something that the trace does not know explain what looks like a fault?

A correct mechanism must never fail. So each function returns such a thing in words, or "" where
the evidence is complete.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .arrays import Array
from .draws import Sampler, Usage
from .places import Stack
from .player import LENIENT, Player
from .recording import Replay

_BEYOND_DELTA = 100  # times δ
_USED_TWICE = "It uses its noise in more than one sum, which can be correct."


def of_other_draws(player: Player, accounted: Collection[str] | None = None) -> str:
    """Looks for randomness that could be a protection of another kind.

    With the places of the draws that are `accounted`, the question is whether there is enough
    noise. A draw can then only matter if it moves a measured value, or is as large as one.
    """
    usage, recording = player.recording.log.draws.usage, player.recording
    known, moved = player.noise_samplers(recording.by_stack), player.measurements(player.moved)
    trains = recording.trains
    suspects = [s for s, each in usage.items() if s not in known and _may_protect(each, trains)]
    if accounted is not None and moved:
        sizes = {sum(each.size for each in moved), *(each.size for each in moved if each.size > 1)}
        sizes |= {sum(each.size for each in recording.by_stack[stack]) for stack in player.moved}
        suspects = [each for each in suspects if each.stack[0] not in accounted]
        earlier = [each for each in suspects if usage[each].first_after <= moved[-1].index]
        options = replace(LENIENT, redrawn=earlier, stop_after=moved[-1])
        if earlier and not ((replay := player.replay(options=options)).moved or replay.diverged):
            earlier = []
        suspects = [each for each in suspects if each in earlier or usage[each].values in sizes]
    for sampler in suspects:
        if sampler not in player.output_samplers and not _is_ignored(player, sampler):
            return (
                f"It also draws at {sampler.stack[0]}, which could be a protection of another kind."
            )
    # The draws that are seen do not depend on the seed. So if the output does, others are unseen.
    if (seed := player.setup.arguments["seed"]) is not None:
        reseeded = player.replay(options=replace(LENIENT, arguments={"seed": seed // 2 + 1}))
        if reseeded.columns or reseeded.moved:
            return "It also has randomness that the trace cannot see, as in compiled code."
    return ""


def of_bypass(player: Player, replay: Replay) -> str:
    """Freezing fits only noise that is added once, to values whose order the rows do not decide."""
    for stack in sorted(replay.moved):
        measurements = player.recording.by_stack[stack]
        both = [each.value for each in measurements], list(map(replay.value_of, measurements))
        if all(map(_is_sorted, both)):
            return (
                f"The values at {stack[0]} are sorted by size, as value_counts() gives them. That "
                "is correct if their order is dropped: sort them by key before the noise."
            )
    if samplers := player.noise_samplers(player.moved):
        options = replace(LENIENT, redrawn=samplers, frozen_only=player.moved, is_extreme=True)
        table, output = (
            (None, player.recording.output) if replay.diverged else (replay.table, replay.output)
        )
        redrawn = player.replay(table, options).output
        if redrawn is not None and player.changed_columns(redrawn, output):
            return _USED_TWICE
    return of_other_draws(player)


def of_bounded_noise(player: Player, stack: Stack) -> str:
    """One draw that is both added and subtracted may be given a random sign afterwards."""
    heads = [each.noise_head for each in player.measurements(player.moved)]
    own = player.recording.by_stack[stack][0].noise_head
    return _USED_TWICE if any(own) and tuple(-each for each in own) in heads else ""


def of_stacking(player: Player, *, was_stacked: bool) -> str:
    is_stacked = was_stacked or player.recording.stacked & player.moved
    return "It adds noise to noise, and together they may be enough." if is_stacked else ""


def of_scale(ratio: float, epsilon: float, delta: float) -> str:
    """Doubts a scale that follows the rows, unless one row changes it by too high a `ratio`."""
    if ratio > 1:
        # About the chance that noise of the wider scale falls where the other would not.
        distance = (2 * epsilon + math.log(min(ratio, 1e9))) / min(ratio - 1, 1e9)
        if math.exp(-distance) > _BEYOND_DELTA * max(delta, 1e-9):
            return ""
    return "A scale that follows the rows is correct with smooth sensitivity."


def _is_sorted(values: list[Array | None]) -> bool:
    """Tells whether each array falls, or single values do but where a new table of them begins."""
    arrays = [np.ravel(each) for each in values if each is not None]
    if all(each.size == 1 for each in arrays):
        steps = np.diff(np.concatenate([[], *arrays]))
        return bool((steps < 0).sum() > 2 * (steps > 0).sum() + 2)
    steps = np.concatenate([np.diff(each) for each in arrays])
    return bool((steps < 0).any() and not (steps > 0).any())


def _may_protect(usage: Usage, trains: bool) -> bool:
    """In a fit that trains, arrays of draws are weights, latent codes or augmentation."""
    is_explained = usage.is_of_the_model or usage.is_seed or usage.is_declared or usage.is_zero
    if is_explained or usage.picks_rows or usage.kind == "choice":
        return False
    return not trains or usage.values == usage.calls


def _is_ignored(player: Player, sampler: Sampler) -> bool:
    return any({*sampler.stack} == {*stack} for stack in player.knowledge.ignored)
