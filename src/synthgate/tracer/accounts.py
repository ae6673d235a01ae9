"""Measures each stack that the rows move, and names whatever it could not measure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from . import doubts, tables, training, uses
from .arrays import Array
from .discovery import Replays, remade_noise
from .distributions import Estimate
from .losses import Account
from .places import Stack
from .player import LENIENT, Player
from .recording import PICKS, UNKNOWN, Measurement
from .result import Result, fault
from .sensitivity import PairFinder

Problem = tuple[str, Stack]  # why the true loss may be higher than any that was measured


def measure(
    player: Player, replays: Replays, estimates: Mapping[Stack, Estimate], probes: Sequence[Array]
) -> Result:
    """Returns the mechanisms, and their losses on each pair of tables. `probes` are rows to add."""
    by_rows, by_stack = player.moved_by_rows, player.recording.by_stack
    by_length = player.moved - by_rows
    # The number of rows is public where neighbours replace a row, or where a pick rests on it.
    picks = {s for s in player.moved_by_length_alone if by_stack[s][0].kind in PICKS}
    stacks = player.moved - (by_length if player.order.replaces else picks)
    stacks = {stack for stack in stacks if not uses.is_only_candidate(player, stack)}
    if not (moved := player.measurements(stacks)):
        return Result()
    found = {stack: uses.find_use(player, stack, replays.far) for stack in stacks}
    for stack, use in found.items():
        if by_stack[stack][0].kind == "exponential" and not use.groups:
            return fault("bypass", "bounded", stack, doubts.of_bounded_noise(player, stack))
    account = Account(player.recording, found, estimates)
    problems: list[Problem] = []

    sampling = training.find_sampling(player, moved, probes[0])
    if sampling and not sampling.is_once:
        account.trainings.append(training.measure_sampled_steps(player, sampling, probes))
    elif sampling:
        account.shared_rates = {m.stack: sample.rate for m, sample in sampling.sample_of.items()}
    in_steps = {m.stack for each in account.trainings for step in each.steps for m in step}
    rest = [m for m in moved if m.stack not in {*in_steps, *account.shared_rates}]
    if steps := training.measure_other_steps(
        player, [m for m in rest if m.stack in by_rows], probes
    ):
        account.trainings.append(steps)
        in_steps |= {m.stack for step in steps.steps for m in step}

    if rest := [each for each in moved if each.stack not in in_steps]:
        tried = list(probes if _is_thorough(player, account) else probes[:1])
        if player.order.is_first and not (account.trainings or player.has_fixed_cells):
            tried += tables.varied_rows(player.schema)
        finder = PairFinder(player, rest, sampling if account.shared_rates else None, tried)
        problems += _measure_pairs(player, account, finder, rest)
    _look_for_savings(player, account, stacks, probes[0])
    problems += _other_problems(player, account, replays, sampling)
    measured = in_steps | {each.stack for pair in account.pairs for each in pair.most}
    # A value that only the length moves, and not with each row, is no count of them.
    uncharged = picks | (stacks - by_rows - measured)
    if uncharged and not player.order.replaces:
        _vary_rows_at_other_lengths(player, uncharged)
        problems += [("sensitivity", s) for s in sorted(uncharged - player.moved_by_length_alone)]

    result = fault("unmeasured", *problems[0]) if problems else Result()
    result.mechanisms, result.neighbours = account.summed_up()
    sampled_at = sorted({each.stack[0] for each in sampling.samplers}) if sampling else []
    for mechanism in result.mechanisms:
        mechanism.drawn_at += sampled_at
    if discarding := [stack for stack, use in found.items() if use.has_unused_values]:
        result.doubt = f"It discards some of the noisy values at {min(discarding)[0]}."
    result.batches = account.trainings[0].batches if account.trainings else ""
    result.is_plain = not player.knowledge.noise_terms and all(
        t.is_steady for t in account.trainings
    )
    result.uses_row_count = replays.longer.differs or bool(uncharged)
    return result


def _vary_rows_at_other_lengths(player: Player, stacks: set[Stack]) -> None:
    """Replays a second table of each length that moved these. If it is public, both agree."""
    options = replace(LENIENT, stop_after=player.measurements(stacks)[-1])
    lowest = tables.lowest_rows(player.schema, 1)
    for length in player.other_lengths(stacks):
        added = lowest.repeat(max(length - len(player.table), 0), axis=0)
        player.replay(np.vstack([player.table[:length], added]), options)


def _is_thorough(player: Player, account: Account) -> bool:
    """The first trace's ε does not count if the fit trains, so a later one then tries as much."""
    return player.order.is_first or bool(account.trainings)


def _measure_pairs(
    player: Player,
    account: Account,
    finder: PairFinder,
    measurements: Sequence[Measurement],
) -> Iterator[Problem]:
    def unmoved() -> list[Measurement]:
        measured = {each.stack for pair in account.pairs for each in pair.most}
        return [m for m in measurements if m.stack in by_rows and m.stack not in measured]

    by_rows = player.moved_by_rows
    finder.prefetch(is_thorough=_is_thorough(player, account))
    try:
        account.pairs += finder.of_extreme_rows()
    except LookupError:
        yield "sensitivity", measurements[0].stack
        return
    if not player.has_fixed_cells:
        account.pairs += finder.of_inserted_rows()
    if _is_thorough(player, account):
        account.pairs += finder.of_replaced_rows() + finder.at_a_bend()
    # On identical rows a correct score may not move, and the other traces have measured it.
    if (player.table == player.table[0]).all():
        return
    while waiting := unmoved():
        other = player.moved_by[waiting[0].stack]
        account.pairs += finder.towards(other, [m for m in waiting if m.stack == waiting[0].stack])
        if unmoved() == waiting:
            break
    yield from (("sensitivity", each.stack) for each in unmoved()[:1])


def _look_for_savings(player: Player, account: Account, stacks: set[Stack], probe: Array) -> None:
    """Looks for results that are pooled or discarded, and so may cost less than they are charged.

    Only a neighbour's replay shows which of a line's values one row moves.
    """
    by_stack = player.recording.by_stack
    matrices = {stack for stack in stacks if len(by_stack[stack][0].shape) > 1}
    gaussian = {stack for stack in stacks if by_stack[stack][0].kind == "gaussian"}
    may_pool = {stack for stack in gaussian if len(by_stack[stack]) > 1 or stack in matrices}
    clipped = {m.stack for each in account.trainings if not each.problem for m in each.steps[0]}
    # Elsewhere a value may be unused only for now, as the shares given a class that has no rows.
    stepped = {stack for stack in matrices if _has_few_shapes(by_stack[stack])}
    may_discard = stepped - clipped if player.recording.trains else set()
    if not (tried := player.measurements(may_pool | may_discard)):
        return
    changed = tables.with_row(player.table, tables.places(len(player.table))[0], probe)
    near = player.replay(changed, replace(LENIENT, stop_after=tried[-1]))
    for stack in may_pool:
        account.uses[stack].pooled = uses.count_pooled(player, stack, near.checksums)
    for stack in may_discard:
        account.uses[stack].has_unused_values = uses.has_unused_values(player, stack, near)


def _has_few_shapes(measurements: Sequence[Measurement]) -> bool:
    return len(measurements) > 4 * len({each.shape for each in measurements})


def _other_problems(
    player: Player, account: Account, replays: Replays, sampling: training.Sampling | None
) -> Iterator[Problem]:
    for stack, estimate in account.estimates.items():
        if estimate.problem:
            yield estimate.problem, stack
    for stack, use in account.uses.items():
        if player.recording.by_stack[stack][0].kind in uses.SCORE_NOISE and not use.picks:
            yield "scores", stack
    for each in account.trainings:
        if each.problem:
            yield each.problem, each.steps[0][0].stack
    # A line's first sum decides whether its noise is estimated.
    yield from (("shape", m.stack) for m in player.measurements(account.uses) if m.kind == UNKNOWN)
    if exposed := replays.exposed or remade_noise(player):
        yield "exposed", exposed
    if redrawn := replays.redrawn:
        recorded = player.recording.log.draws.usage
        for sampler in sorted(player.noise_samplers(player.moved - account.estimates.keys())):
            if (
                redrawn.log.draws.usage.get(sampler, recorded[sampler]).calls
                > recorded[sampler].calls
            ):
                yield "rejection", sampler.stack
    if sampling and player.order.is_first:
        # Amplification needs the sample to stay secret, and so its size.
        resampled = player.replay(options=replace(LENIENT, redrawn=sampling.samplers))
        if resampled.columns or "scale" in resampled.diverged.values():
            yield "batch size", min(sampling.samplers).stack
