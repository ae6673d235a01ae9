"""What a fit does with its noisy values. Some uses cost less than releasing the values would.

Each probe hands the fit other results than the recorded ones. If the output stays the same, and
no later value moves, then what was changed is not used.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .arrays import Array
from .discovery import rough_loss
from .places import Stack
from .player import AS_RECORDED, Player
from .recording import PICKS, Measurement, Replay, ReplayOptions
from .result import Result, fault

Group = tuple[Measurement, ...]  # the scores of one selection

SCORE_NOISE = ("gumbel", "exponential")  # it protects which score is highest, and not the scores
_WORTH_PROBING = 0.25  # of the budget, by `rough_loss`
_MOST_PICKS = 64
_MOST_LABELS = 1000  # of one measurement
_PARTNERS = 3
FAR = 1e6  # beyond any threshold or rival
_SPOT_CHECKS = 8


@dataclass
class Use:
    """How one stack's results are used, where that is not simply as they are."""

    groups: list[Group] = field(default_factory=list)  # within which only the order matters
    picks: int = 0  # how many of the highest matter, if that was found
    pooled: int = 1  # results of which only the sum may matter, each from other rows
    has_unused_values: bool = False  # that a row moves, and that are charged all the same


def find_use(player: Player, stack: Stack, far: Replay) -> Use:
    measurements = player.recording.by_stack[stack]
    first, budget = measurements[0], player.setup.arguments["epsilon"]
    if first.kind in PICKS:
        return Use()
    is_series = len(measurements) > 1 and all(each.size == 1 for each in measurements)
    if not all(map(_is_number, measurements)):  # each is the answer to a comparison
        return Use([tuple(measurements)] if is_series else [])
    is_costly = rough_loss(measurements, far) > _WORTH_PROBING * budget
    is_training = measurements[-1].step > first.step + 1 and first.kind == "gaussian"
    if first.kind in SCORE_NOISE or (is_costly and not is_training):
        groups = _groups_of_scores(measurements)
        thresholds = _thresholds(player) if first.size == 1 else ()
        if groups and _is_only_ranked(player, groups):
            return Use(groups, _count_picks(player, groups))
        if thresholds and _is_only_ranked(player, [(*measurements, *thresholds)]):
            return Use([tuple(measurements)])  # as in the sparse vector technique
    if is_series and first.kind not in SCORE_NOISE and _is_only_compared(player, measurements):
        return Use([tuple(measurements)])  # as in PrivTree
    return Use()


def is_only_candidate(player: Player, stack: Stack) -> bool:
    """A noisy score with no rival is picked whatever it is, and so costs nothing."""
    measurements = player.recording.by_stack[stack]
    if not all(m.kind in SCORE_NOISE and m.size == 1 and _is_number(m) for m in measurements):
        return False
    pushes = (
        {m: m.released + (-1) ** (i + turn) * FAR for i, m in enumerate(measurements)}
        for turn in (0, 1)
    )
    return all(_is_unused(player, each) for each in pushes)


def count_pooled(player: Player, stack: Stack, moved: Collection[Measurement]) -> int:
    """Counts results that are summed before use, as are those of workers with a shard each.

    `moved` is what one row moves.
    """
    measurements = player.recording.by_stack[stack]
    own = next((each for each in measurements if each in moved and _is_number(each)), None)
    if own is None or own.kind in PICKS:
        return 1
    push = 3 * np.asarray(own.scale) * (1 + np.arange(own.size).reshape(own.shape) % 2)
    alike = [m for m in measurements if m.shape == own.shape and abs(m.step - own.step) < 32]
    kept = (m for m in alike if m not in moved and _is_number(m))
    others = sorted(kept, key=lambda m: abs(m.index - own.index))
    tries = [({own: own.released + push, m: m.released - push}, len(alike)) for m in others]
    if len(own.shape) > 1 and own.shape[0] > 1:
        tries.insert(0, ({own: np.roll(own.released, 1, axis=0)}, own.shape[0]))
    for results, count in tries[:_PARTNERS]:
        if _is_unused(player, results, 1e-4) and not _is_unused(player, {own: own.released + push}):
            return count
    return 1


def has_unused_values(player: Player, stack: Stack, near: Replay) -> bool:
    """Spot-checks the values of a matrix that one row moves. A mask may discard some of them."""
    measurements = [each for each in player.recording.by_stack[stack] if _is_number(each)]
    own = next((m for m in measurements if m in near.values and len(m.shape) > 1), None)
    if own is None or own.counted is not None:
        return False
    alike = [each for each in measurements if each.shape == own.shape]
    moves = np.square(near.values[own] - own.value).cumsum()
    shares = (np.arange(_SPOT_CHECKS) + 0.5) / _SPOT_CHECKS
    for position in np.unique(np.searchsorted(moves, shares * moves[-1])):
        is_checked = np.arange(own.size).reshape(own.shape) == position
        push = 1000 * np.mean(own.scale) * is_checked
        pushed = ({m: m.released + sign * push for m in alike} for sign in (1, -1))
        if all(_is_unused(player, each) for each in pushed):
            return True
    return False


def skip_unused_values(player: Player, stack: Stack, far: Replay) -> None:
    """Stops counting values that nothing reads: those with no noise, or a matrix's triangle."""
    measurements = [each for each in player.recording.by_stack[stack] if _is_number(each)]
    bare = {m: np.equal(m.scale, 0) for m in measurements if np.ndim(m.scale) and not m.scale.all()}
    lower = {m: np.tri(m.shape[0], k=-1, dtype=bool) for m in measurements if _is_symmetric(m, far)}
    for unused in (bare, lower, {each: mask.T for each, mask in lower.items()}):
        garbled = {m: np.where(mask, 77 - 2 * m.released, m.released) for m, mask in unused.items()}
        if garbled and _is_unused(player, garbled):
            for measurement, mask in unused.items():
                measurement.counted = ~mask
            return


def shared_noise(player: Player, far: Replay) -> Result | None:
    """Looks for one draw on two different values, whose difference then has no noise.

    One draw on two copies of a value, as in a symmetric matrix, is counted once. Their results
    must be equal too: x + z and x - z give x away, unless only one of them is used.
    """
    first_use: dict[int, tuple[Measurement, Array]] = {}
    unequal = None
    for each in player.measurements(player.moved):
        if each.labels is None or (each.is_zero and each not in far.checksums):
            continue
        is_counted = np.ones(each.size, bool) if each.counted is None else each.counted.flatten()
        for position, label, values in _labelled_values(each, far):
            if not is_counted[position]:
                continue
            earlier, its_values = first_use.setdefault(label, (each, values))
            if its_values is not values and not np.allclose(its_values, values, rtol=1e-5):
                if np.allclose(its_values[:2], values[:2], rtol=1e-5):
                    unequal = unequal or fault("unmeasured", "exposed", each.stack)
                else:
                    return fault("bypass" if earlier is each else "reused", "shared", each.stack)
            is_counted[position] = its_values is values
        each.counted = None if is_counted.all() else is_counted.reshape(each.shape)
    protective = player.noise_samplers(player.moved)
    for earlier_sampler, later in sorted(player.recording.log.draws.repeats):
        if earlier_sampler in protective and later in protective:
            return fault("reused", "reseeded", later.stack)
    return unequal


def _labelled_values(measurement: Measurement, far: Replay) -> Iterator[tuple[int, int, Array]]:
    """Yields some positions, their noise's labels, and the value on two tables with its result."""
    labels, after = np.ravel(measurement.labels), far.value_of(measurement)
    if np.ndim(measurement.labels) == 0:
        labels = labels + np.arange(min(measurement.size, _MOST_LABELS))
    if after is None or measurement.value is None:
        # It was not kept, so it is like no other, and its own values may or may not be alike.
        checked = labels[: _MOST_LABELS if np.ndim(measurement.labels) else _SPOT_CHECKS]
        for position, label in enumerate(checked.tolist()):
            yield position, label, np.array([measurement.checksum, measurement.checksum, position])
        return
    columns = measurement.value, after, measurement.released
    rows = np.column_stack([np.ravel(each)[:_MOST_LABELS] for each in columns])
    yield from zip(range(len(rows)), labels.tolist(), rows)


def _is_number(measurement: Measurement) -> bool:
    return measurement.released is not None and np.asarray(measurement.released).dtype.kind != "b"


def _is_symmetric(measurement: Measurement, far: Replay) -> bool:
    value = far.values.get(measurement)
    if value is None or value.ndim != 2:
        return False
    return len(value) == value.shape[1] > 1 and np.allclose(value, value.T)


def _is_only_ranked(player: Player, groups: Sequence[Group]) -> bool:
    """Values that a graphical model is fitted to are used, so the replay can end before the fit."""
    return _is_unused(player, _by_rank(groups), options=ReplayOptions(same_models_after=0))


def _is_unused(
    player: Player,
    results: Mapping[Measurement, Any],
    tolerance: float = 1e-9,
    options: ReplayOptions = AS_RECORDED,
) -> bool:
    replay = player.replay(options=replace(options, distortion=results.get))
    if replay.diverged or replay.output is None:
        return False
    later = [(m.value, replay.values.get(m)) for m in replay.checksums]
    if not all(a is not None and b is not None and _is_close(a, b, tolerance) for a, b in later):
        return False
    return not player.changed_columns(replay.output, player.recording.output, tolerance)


def _is_close(one: Array, other: Array, tolerance: float) -> bool:
    return bool(np.abs(one - other).max() <= tolerance * np.abs(one).max())


def _is_only_compared(player: Player, measurements: Sequence[Measurement]) -> bool:
    """Tells whether all that matters of these results is on which side of one limit they lie."""
    ranked = sorted(measurements, key=lambda each: -np.sum(each.released))

    def are_unused(highest: int, lowest: int) -> bool:
        raised = {each: each.released + FAR for each in ranked[:highest]}
        lowered = {each: each.released - FAR for each in ranked[len(ranked) - lowest :]}
        return _is_unused(player, raised | lowered)

    if not are_unused(1, 0):
        return False
    above, too_many = 1, len(ranked) + 1
    while too_many - above > 1:
        middle = (above + too_many) // 2
        above, too_many = (middle, too_many) if are_unused(middle, 0) else (above, middle)
    return are_unused(above, len(ranked) - above)


def _groups_of_scores(measurements: Sequence[Measurement]) -> list[Group]:
    """An array of scores is one group. So are single scores, until something comes between."""
    groups: dict[Any, list[Measurement]] = defaultdict(list)
    runs = 0
    for earlier, each in zip([measurements[0], *measurements], measurements):
        runs += each.index - earlier.index > 2  # a draw around zero may come between
        groups[(runs, each.round) if each.size == 1 else each].append(each)
    several = any(sum(each.size for each in group) > 1 for group in groups.values())
    return [tuple(group) for group in groups.values()] if several else []


def _thresholds(player: Player) -> Group:
    """Returns the single noisy values that the rows do not move."""
    unmoved = (m for m in player.recording.measurements if m.stack not in player.moved_by)
    return tuple(m for m in unmoved if m.size == 1 and not m.is_zero and _is_number(m))


def _by_rank(groups: Sequence[Group], kept: int | None = None, sign: int = 1) -> dict[Any, Array]:
    """Replaces each group's results by numbers that keep nothing of them but their order.

    With `kept`, only that many of the highest keep their order, or of the lowest if `sign` is -1.
    """
    results: dict[Measurement, Array] = {}
    for group in groups:
        flat = sign * np.concatenate([np.ravel(each.released) for each in group]).astype(float)
        ranks = np.unique(-flat, return_inverse=True)[1].ravel()  # the highest is 0
        if kept is not None:
            ranks = np.where(ranks < kept, ranks, kept + ranks.max() - ranks)
        numbers = sign * (1000 + 37.0 * (ranks.max() - ranks) ** 1.5 + 500 * len(results))
        parts = np.split(numbers, np.cumsum([each.size for each in group])[:-1])
        results.update({each: part.reshape(each.shape) for each, part in zip(group, parts)})
    return results


def _count_picks(player: Player, groups: Sequence[Group]) -> int:
    """Finds how many of the highest or lowest scores matter. Returns 0 if that is too many."""
    most = min(max(sum(each.size for each in group) for group in groups) - 1, _MOST_PICKS)
    for picks in range(1, most + 1):
        if any(_is_unused(player, _by_rank(groups, picks, sign)) for sign in (1, -1)):
            return picks
    return 0
