"""Finds which sums add protective noise, by their effect and not by how they are written.

A term of a sum is noise if it changes with the draws, and not with the rows, while the rest of
the sum changes with the rows. Freezing any sum is sound: if the rows then move its value, its
noise must be accounted for like any other.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from . import tables
from .arrays import Array
from .draws import Sampler
from .places import Stack
from .player import LENIENT, Player
from .recording import PICKS, UNKNOWN, Measurement, Replay, ReplayOptions, Site, Term

_ROUNDS = 7
_MOST_TRIES = 3  # of stacks that may be the model's own noise
_MOST_TOLD_APART = 12  # samplers
_FEW_VALUES = 16  # in one draw, as for a count of the rows
_TELLING_SIGNS = 8


class Replays(NamedTuple):
    """The replays that show whether all the noise is frozen."""

    far: Replay  # on wholly different rows
    longer: Replay
    redrawn: Replay | None  # with other noise, far out in its tails, under the same results
    exposed: Stack | None  # where that changed anything


def find_noise(player: Player, far_table: Array) -> Replays:
    """Teaches the player until nothing more can be learnt, and returns its last replays."""
    for rounds_left in reversed(range(_ROUNDS)):
        far = player.replay(far_table, LENIENT)
        if rounds_left and _tell_results_from_noise(player, far):
            continue
        if rounds_left and (_ignore_own_noise(player, far) or _discover_if_differing(player, far)):
            continue
        longer = _replay_longer(player, far)
        if rounds_left and _may_count_rows(player, far, longer) and _discover(player, longer.table):
            continue
        _find_samplers(player)
        redrawn = None if far.differs or _is_long_training(player) else _redraw(player)
        exposed = _first_change(player, redrawn) if redrawn else None
        if not (rounds_left and exposed and _discover(player, far_table, is_extreme=True)):
            break
    return Replays(far, longer, redrawn, exposed)


def rough_loss(measurements: Sequence[Measurement], far: Replay) -> float:
    """Returns how many scales a row moves these values, if all rows move them alike."""
    total = 0.0
    for each in measurements:
        if each.value is not None and each in far.values:
            scale = np.mean(np.abs(each.noise_head) if each.kind == UNKNOWN else each.scale)
            with np.errstate(all="ignore"):
                total += np.abs(far.values[each] - each.value).sum() / scale
    return float(np.nan_to_num(total, nan=np.inf)) / len(far.table)


def _tell_results_from_noise(player: Player, far: Replay) -> bool:
    """Records again if a protected value's result looks like its noise. Returns whether it did.

    Noise is known by its values, so a sum with that result would seem to use the noise again.
    A sum that the rows do not move is left alone, since it may be a step in making noise.
    """
    player.knowledge = replace(player.knowledge, protected=player.knowledge.protected | far.moved)
    if is_needed := bool(player.recording.lookalikes & far.moved):
        player.record()
    return is_needed


def _discover_if_differing(player: Player, far: Replay) -> bool:
    return far.differs and _discover(player, far.table)


def _replay_longer(player: Player, far: Replay) -> Replay:
    """A last graphical model whose inputs change shows that the length is used, without a fit.

    Only weighted picks that the rows do not move may follow it, as when it samples the output.
    """
    measurements, moved = player.recording.measurements, far.moved
    charged = (m for m in measurements if m.kind != "choice" or m.stack in moved)
    options = ReplayOptions(same_models_after=max((m.index + 1 for m in charged), default=0))
    return player.replay(tables.lengthened(player.table, tables.ADDED_ROWS), options)


def _may_count_rows(player: Player, far: Replay, longer: Replay) -> bool:
    """Tells whether hand-made noise on the number of rows could be why a longer table differs."""
    if far.differs or not longer.differs or player.order.is_plain:
        return False
    usage, known = player.recording.log.draws.usage, player.noise_samplers(player.moved)
    unexplained = (usage[sampler] for sampler in _suspects(player) if sampler not in known)
    return any(each.values <= _FEW_VALUES * each.calls for each in unexplained)


def _is_long_training(player: Player) -> bool:
    return player.order.is_plain and player.recording.log.differentiates


def _suspects(player: Player) -> list[Sampler]:
    """Lists the samplers from which noise could be made."""
    return [
        sampler
        for sampler, usage in player.recording.log.draws.usage.items()
        if not (usage.is_of_the_model or usage.is_declared or usage.kind == "choice")
        and not (usage.picks_rows or (usage.is_seed and usage.calls == 1))
        and (not usage.tosses_coins or sampler.method.startswith("geometric"))
    ]


def _frozen_in_redraws(player: Player) -> set[Stack]:
    """Leaves out draws around a zero that no rows move, since noise may be made from them."""
    by_stack = player.recording.by_stack
    nonzero = {stack for stack, each in by_stack.items() if not all(m.is_zero for m in each)}
    return nonzero | player.knowledge.protected


def _discover(player: Player, other_table: Array, *, is_extreme: bool = False) -> bool:
    """Surveys every sum in four runs. Returns whether it found new noise."""
    if not (suspects := set(_suspects(player))):
        return False
    surveying = replace(LENIENT, surveys=True)
    frozen = _frozen_in_redraws(player)
    anew = replace(surveying, redrawn=suspects, frozen_only=frozen, is_extreme=is_extreme)
    base = player.replay(options=surveying).log.survey
    other = player.replay(other_table, surveying).log.survey
    redrawn = [player.replay(options=replace(anew, redraw=n)).log.survey for n in (1, 2)]
    found: dict[Site, tuple[int, ...]] = {}
    for site in base.keys() & other.keys() - player.knowledge.noise_terms.keys():
        again = [survey.get(site, []) for survey in redrawn]
        if site.stack not in player.knowledge.ignored and (
            positions := _noise_terms(base[site], other[site], again)
        ):
            found[site] = positions
    if found:
        noise_terms = {**player.knowledge.noise_terms, **found}
        player.learn(replace(player.knowledge, noise_terms=noise_terms))
    return bool(found)


def _noise_terms(
    base: list[list[Term]], other: list[list[Term]], redrawn: list[list[list[Term]]]
) -> tuple[int, ...]:
    """Returns the positions of one sum's noise. Each survey lists the sum's terms at each visit."""

    def changes(position: int, survey: list[list[Term]]) -> bool:
        return any(a[position].checksum != b[position].checksum for a, b in zip(base, survey))

    visits = [*base, *(visit for survey in redrawn for visit in survey)]
    if all(sum(term.is_known for term in visit) == 1 for visit in visits):
        return ()
    terms = range(len(base[0]))
    noise = tuple(
        position
        for position in terms
        if any(changes(position, survey) for survey in redrawn)
        and _is_same_noise([(a[position].head, b[position].head) for a, b in zip(base, other)])
    )
    return noise if any(changes(i, other) for i in terms if i not in noise) else ()


def _is_same_noise(heads: list[tuple[tuple[float, ...], tuple[float, ...]]]) -> bool:
    """Tells whether a term is the same on two tables, or differs only in its scale."""
    pairs = [np.array(list(zip(one, other)), dtype=float).reshape(-1, 2) for one, other in heads]
    one, other = np.concatenate(pairs).T
    if np.array_equal(one, other):
        return True
    if min((one > 0).sum(), (one < 0).sum()) == 0 or (np.sign(one) != np.sign(other)).any():
        return False
    ratios = [pair[pair[:, 0] != 0, 1] / pair[pair[:, 0] != 0, 0] for pair in pairs]
    is_proportional = all(np.allclose(each, each[:1], rtol=1e-4) for each in ratios)
    return is_proportional and int(np.count_nonzero(one)) >= _TELLING_SIGNS


def _ignore_own_noise(player: Player, far: Replay) -> bool:
    """Stops freezing noise that protects nothing. Returns whether there was any.

    That is noise which samples the output, or which a model adds to what later noise protects.
    Leaving it unfrozen is sound: the rows then pass through it as through any other code.
    """
    by_stack, budget = player.recording.by_stack, 2 * player.setup.arguments["epsilon"]
    costly = [
        stack
        for stack, each in by_stack.items()
        if stack in far.diverged or (stack in far.moved and _is_costly(each, far, budget))
    ]
    drawn = [s for s, each in by_stack.items() if s in far.moved and _may_be_counts(each)]
    if not (costly or drawn):
        return False
    # The last noise that the rows reach is their protection, unless it is jitter on each row.
    last = [stack for stack in by_stack if stack in far.moved][-1:]
    earlier = [
        stack
        for stack in dict.fromkeys([*costly, *drawn])
        if by_stack[stack][0].kind not in PICKS
        and ([stack] != last or _is_by_row(by_stack[stack], len(player.table)))
    ]
    ignored = {stack for stack in earlier[:_MOST_TRIES] if _only_feeds_later_noise(player, stack)}
    if costly and not ignored and (far.differs or not player.recording.log.differentiates):
        _find_samplers(player)
        sampling = player.output_samplers
        ignored = {stack for stack in costly if _samplers_at(player, stack) & sampling}
    if ignored:
        player.learn(replace(player.knowledge, ignored=player.knowledge.ignored | ignored))
    return bool(ignored)


def _is_costly(measurements: Sequence[Measurement], far: Replay, budget: float) -> bool:
    if measurements[0].kind == "choice":  # one for each output row, perhaps
        return len(measurements) > _FEW_VALUES**2
    return rough_loss(measurements, far) > budget


def _may_be_counts(measurements: Sequence[Measurement]) -> bool:
    """Tells whether hand-made noise has one sign, as have the counts of a trial draw in a score.

    Such counts vary far less than their size suggests, so `rough_loss` would overlook them.
    """
    signs = np.sign([value for each in measurements for value in each.noise_head])
    return bool(abs(signs.sum()) == np.count_nonzero(signs) >= _TELLING_SIGNS)


def _is_by_row(measurements: Sequence[Measurement], rows: int) -> bool:
    """Tells whether the values are the table's rows, or batches of them of varying length."""
    lengths = {each.shape[:1] for each in measurements}
    is_one_width = len({each.shape[1:] for each in measurements}) == 1
    return is_one_width and (len(lengths) > 2 or lengths == {(rows,)})


def _samplers_at(player: Player, stack: Stack) -> set[Sampler]:
    in_one_call = {each for each in player.recording.log.draws.usage if each.stack == stack}
    return player.noise_samplers({stack}) or in_one_call


def _only_feeds_later_noise(player: Player, stack: Stack) -> bool:
    def garbled(measurement: Measurement) -> Any:
        is_kept = measurement.stack == stack and measurement.released is not None
        return 1 - 2 * np.asarray(measurement.released, dtype=float) if is_kept else None

    replay = player.replay(options=replace(LENIENT, distortion=garbled))
    is_whole = replay.output is not None and not replay.columns
    return is_whole and bool(replay.moved - {stack})


def _find_samplers(player: Player) -> None:
    """Notes on each measurement of hand-made noise which samplers that noise is made from."""
    unknown = [each for each in player.recording.measurements if each.kind == UNKNOWN]
    if not unknown or unknown[0].samplers:
        return
    usage = player.recording.log.draws.usage
    suspects = [each for each in _suspects(player) if usage[each].first_after <= unknown[-1].index]
    groups = [[each] for each in suspects] if len(suspects) <= _MOST_TOLD_APART else [suspects]
    found: dict[Stack, set[Sampler]] = {each.stack: set() for each in unknown}
    for group in groups:
        for redraw in range(1, 2 if len(unknown) > _FEW_VALUES else 5):  # few may agree by chance
            replay = player.replay(options=redrawing(player, group, unknown, redraw))
            for measurement, noise in replay.noise.items():
                if tuple(noise.ravel()[: len(measurement.noise_head)]) != measurement.noise_head:
                    found[measurement.stack].update(group)
    for measurement in unknown:
        measurement.samplers = tuple(sorted(found[measurement.stack]))


def redrawing(
    player: Player, samplers: Collection[Sampler], measurements: Sequence[Measurement], redraw: int
) -> ReplayOptions:
    """Asks for a replay up to the last of the measurements with other draws, to see their noise."""
    return replace(
        LENIENT,
        stop_after=measurements[-1],
        frozen_only=_frozen_in_redraws(player) | {each.stack for each in measurements},
        redrawn=set(samplers),
        redraw=redraw,
    )


def remade_noise(player: Player) -> Stack | None:
    """Finds hand-made noise that is made from the draws of other, known noise.

    The two kinds are labelled apart, so no label would show that they are the same draws.
    """
    moved = player.measurements(player.moved)
    made = [each for each in moved if each.noise_head]
    known = {sampler for each in moved if not each.noise_head for sampler in each.samplers}
    if not (made and known):
        return None
    one, other = (player.replay(options=redrawing(player, known, moved, n)).noise for n in (1, 2))
    return next((m.stack for m in made if not np.array_equal(one.get(m, 0), other.get(m, 1))), None)


def _redraw(player: Player) -> Replay | None:
    """Draws all protective noise anew. Its results are frozen, so nothing may change.

    Something does if the noise is also used elsewhere, or is clipped, centred or normalised.
    """
    if not (samplers := player.noise_samplers(player.moved)):
        return None
    options = replace(LENIENT, redrawn=samplers, frozen_only=set(player.moved), is_extreme=True)
    return player.replay(options=options)


def _first_change(player: Player, redrawn: Replay) -> Stack | None:
    """A value may move by rounding, where a constant was taken out of the noise."""
    moved = (m for m in redrawn.checksums if rough_loss([m], redrawn) * len(redrawn.table) > 0.01)
    changed = [*filter(None, redrawn.diverged), *(each.stack for each in moved)]
    if changed:
        return changed[0]
    return min(player.moved) if redrawn.differs else None
