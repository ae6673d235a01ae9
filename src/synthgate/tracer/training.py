"""Measures training steps: which rows each step samples, and how far one row can move it.

A row's gradient is seldom as long as the clipping norm allows, so its own shift is too low. But
with its clip factor *saturated* it gets the whole norm, and with the factor *muted* it gets none.
The difference is the sensitivity. The batch stays as it was, so no other draw is disturbed.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import tables
from .arrays import Array
from .draws import Sampler
from .places import Stack
from .player import LENIENT, Player
from .recording import Measurement, Replay, ReplayOptions, Sample
from .shifts import Shift, Shifts, shifts_between

Step = tuple[Measurement, ...]

_MEASURED_STEPS = 48  # where an earlier trace has shown that later steps are like these
_MOST_CLIP_STACKS = 3
_SAME = 0.02  # two norms that differ by less than this share are one clipping norm
_ESTABLISHED = 0.7  # of the steps
_ROWS_FOLLOWED = 3  # through batches, the last of which may be dropped


@dataclass
class Training:
    """What one row costs in the steps. Each size is in units of the step's noise."""

    steps: list[Step]
    batches: str  # "poisson", "shuffled", "random" or "whole"
    sizes: dict[Step, float] = field(default_factory=dict)
    sensitivity: float = 0
    rates: dict[Step, float] = field(default_factory=dict)  # of each step's own sample
    is_opposed: bool = False  # the size is that of a row's part, which a replacement turns round
    is_steady: bool = True  # all steps of one shape clip to one norm
    problem: str = ""  # why the true loss may be higher: "clipping" or "sampling"


@dataclass
class Sampling:
    """Poisson samples that were seen to decide which rows reach some measurements."""

    samplers: set[Sampler]
    row: int
    sample_of: dict[Measurement, Sample]

    @property
    def is_once(self) -> bool:
        return len({id(sample) for sample in self.sample_of.values()}) == 1

    def forcing(self, is_taken: bool, last: Measurement) -> ReplayOptions:
        return replace(LENIENT, forced=(self.samplers, self.row, is_taken), stop_after=last)


def find_sampling(player: Player, moved: Sequence[Measurement], probe: Array) -> Sampling | None:
    """Returns the measurements that a row moves only when it is in their sample, if any do."""
    noise = player.noise_samplers(player.moved)
    samples = [each for each in player.recording.log.samples if each.sampler not in noise]
    samples = [each for each in samples if each.population == len(player.table)]
    sample_of = _samples_before(moved, [each for each in samples if each.after <= moved[-1].index])
    if not sample_of:
        return None
    checked = _first_steps(player, _grouped(sample_of, lambda each: id(sample_of[each])))
    taken = np.concatenate([sample_of[step[0]].taken for step in checked])
    row = int(np.bincount(taken, minlength=1).argmax())
    sampling = Sampling({each.sampler for each in sample_of.values()}, row, sample_of)
    last = max((step[-1] for step in checked), key=lambda each: each.index)
    changed = tables.with_row(player.table, row, _unlike(player, row, probe))
    as_drawn = player.replay(changed, replace(LENIENT, stop_after=last))
    left_out = [player.replay(t, sampling.forcing(False, last)) for t in (player.table, changed)]
    unsampled = {
        each.stack
        for step in checked
        for each in step
        if left_out[0].checksum_of(each) != left_out[1].checksum_of(each)
        or (each in as_drawn.checksums and row not in sample_of[each].taken)
    }
    # A count of all rows is moved by no replacement either, but nor is it by the sample.
    unsampled |= {each.stack for each in sample_of} - left_out[0].moved
    sampling.sample_of = {m: each for m, each in sample_of.items() if m.stack not in unsampled}
    return sampling if sampling.sample_of else None


def measure_sampled_steps(player: Player, sampling: Sampling, probes: Sequence[Array]) -> Training:
    steps = _grouped(sampling.sample_of, lambda each: id(sampling.sample_of[each]))
    rates = {step: sampling.sample_of[step[0]].rate for step in steps}
    training, measured = Training(steps, "poisson", rates=rates), _first_steps(player, steps)
    taken, left_out = (sampling.forcing(each, measured[-1][-1]) for each in (True, False))
    if not _by_clip_factors(player, training, measured, sampling.row, probes, taken):
        _by_rows(player, training, measured, sampling.row, probes, (taken, left_out))
    if len({each.kind for step in steps for each in step}) > 1:
        training.problem = "sampling"  # the accountant amplifies one kind at a time
    return training


def measure_other_steps(
    player: Player, moved: Sequence[Measurement], probes: Sequence[Array]
) -> Training | None:
    """Measures steps on batches that are no Poisson samples. Returns None if it finds no steps."""
    by_stack = _grouped(moved, lambda each: each.stack)
    repeated = [each for each in by_stack if _repeats(each)]
    steps = _grouped(sorted(sum(repeated, ()), key=lambda m: m.index), lambda each: each.step)
    if not steps:
        return None
    appearances, samples_rows = {}, _samples_rows(player, steps[-1][-1])
    for row in tables.places(len(player.table))[::8][:_ROWS_FOLLOWED]:
        changed = tables.with_row(player.table, row, probes[0])
        replay = player.replay(changed, replace(LENIENT, stop_after=steps[-1][-1]))
        appearances[row] = [step for step in steps if any(m in replay.checksums for m in step)]
        if len(appearances[row]) == len(steps):
            break
    row = max(appearances, key=lambda each: len(appearances[each]))
    is_batched = len(appearances[row]) < len(steps)
    training = Training(appearances[row], "shuffled" if is_batched else "whole")
    if not (measured := _first_steps(player, training.steps, 4)):
        return Training(steps, "random", problem="sampling") if samples_rows else None
    options = replace(LENIENT, stop_after=measured[-1][-1])
    is_clipped = _by_clip_factors(player, training, measured, row, probes, options)
    if not is_clipped:
        if not (player.recording.log.differentiates or samples_rows):
            return None
        _by_rows(player, training, measured, row, probes, (options, None))
    if is_batched and (rate := _rate_of_random_batches(player, len(steps))):
        _spread_over(training, steps, *rate)
    return training


def _repeats(measurements: Sequence[Measurement]) -> bool:
    """Tells whether one line adds noise of the same shapes in step after step."""
    steps = _grouped(measurements, lambda each: each.step)
    is_additive = measurements[0].kind in ("laplace", "gaussian")
    return is_additive and len({tuple(m.shape for m in step) for step in steps}) < len(steps)


def _samples_rows(player: Player, last: Measurement) -> bool:
    """Tells whether rows are drawn again and again before the last step."""
    return any(
        (each.picks_rows or each.tosses_coins) and each.calls > 1 and each.first_after <= last.index
        for each in player.recording.log.draws.usage.values()
    )


def _rate_of_random_batches(player: Player, steps: int) -> tuple[float, int] | None:
    """Returns the chance that a step has a given row, if each step draws its own batch.

    Also returns how many rows' parts an added row changes: a batch of fixed size loses another.
    """
    log, rows = player.recording.log, len(player.table)
    for sampler, usage in log.draws.usage.items():
        if usage.tosses_coins and 2 * usage.calls > steps:
            return min(each.rate for each in log.samples if each.sampler == sampler), 1
        if usage.picks_rows and usage.calls >= steps:
            clipped = [factors.size for factors in log.clip_factors.values()]
            sizes = [each for each in (usage.values / steps, max(clipped, default=0)) if each > 1]
            return min([size for size in sizes if size < rows], default=1) / rows, 2
    return None


def _spread_over(training: Training, steps: list[Step], rate: float, parts: int) -> None:
    """Charges the least that such batches can cost, which is that of Poisson samples.

    For batches of a fixed size see Lebeda, Regehr, Kamath and Steinke (2024), "Avoiding pitfalls
    for privacy accounting of subsampled mechanisms under composition".
    """
    is_doubled = parts == 2 and not (training.problem or training.is_opposed)
    size = min(training.sizes.values(), default=0) * (2 if is_doubled else 1)
    training.sensitivity *= 2 if is_doubled else 1
    training.steps, training.batches, training.problem = steps, "random", "sampling"
    training.sizes, training.rates = dict.fromkeys(steps, size), dict.fromkeys(steps, rate)


def _by_clip_factors(
    player: Player,
    training: Training,
    measured: list[Step],
    row: int,
    probes: Sequence[Array],
    options: ReplayOptions,
) -> bool:
    """Measures the clipping norm. Returns whether clipping bounds all of a row's part."""
    both = [tables.with_row(player.table, row, each) for each in _two_rows(player, row, probes)]
    plain = [player.replay(table, options) for table in both]
    own_factors: dict[Stack, dict[Any, Array]] = defaultdict(dict)
    for call, factors in plain[0].log.clip_factors.items():
        other = plain[1].log.clip_factors.get(call)
        if other is not None and other.shape == factors.shape and (other != factors).any():
            own_factors[call[0]][call] = other != factors
    for masks in list(own_factors.values())[::-1][:_MOST_CLIP_STACKS]:
        muted = [player.replay(table, replace(options, muted=masks)) for table in both]
        full = [player.replay(table, replace(options, saturated=masks)) for table in both]
        try:
            parts = {step: [_norms(step, muted[0], each) for each in full] for step in measured}
            leftovers = {step: _norms(step, *muted) for step in measured}
            swaps = {step: _norms(step, *plain) for step in measured}
        except LookupError:
            continue
        established = {
            step: max(pair)
            for step, pair in parts.items()
            if leftovers[step][0] <= 1e-4 * pair[0][0] and _are_same(pair[0][0], pair[1][0])
        }
        if len(established) < _ESTABLISHED * len(measured):
            continue
        is_shared = _clips_groups(player, plain[0], masks, row, options)
        factor = 2 if is_shared else 1
        _fill(
            training, {s: (factor * a, factor * b) for s, (a, b) in established.items()}, measured
        )
        for step in set(measured) - set(established):  # it may have gone unclipped
            training.sizes[step] = max(training.sizes[step], swaps[step][0] / 2)
        training.is_opposed = player.order.replaces and not is_shared
        return True
    return False


def _clips_groups(
    player: Player, plain: Replay, masks: dict[Any, Array], row: int, options: ReplayOptions
) -> bool:
    """Tells whether a row's factor clips other rows too, so that it can turn their part round."""
    others = tables.unrelated_table(player.schema, len(player.table))
    among_others = player.replay(tables.with_row(others, row, plain.table[row]), options)
    factors, then = plain.log.clip_factors, among_others.log.clip_factors
    comparable = [call for call in masks if call in then and then[call].shape == masks[call].shape]
    is_same = [np.allclose(factors[c][masks[c]], then[c][masks[c]], rtol=1e-3) for c in comparable]
    return 2 * sum(is_same) < len(is_same)


def _by_rows(
    player: Player,
    training: Training,
    measured: list[Step],
    row: int,
    probes: Sequence[Array],
    options: tuple[ReplayOptions, ReplayOptions | None],
) -> None:
    """Measures the parts of extreme rows. If two unlike rows have one norm, that is the bound."""
    taken, left_out = options
    candidates = [*probes, *_two_rows(player, row, probes)]
    rows = list({each.tobytes(): each for each in candidates}.values())
    wanted = [(tables.with_row(player.table, row, each), taken) for each in rows]
    player.prefetch(wanted)
    replays = [player.replay(*each) for each in wanted]
    without = player.replay(player.table, left_out) if left_out else None
    is_exact = without is not None and is_aligned(without, replays[0], measured[-1][-1])
    if not is_exact:  # one row's part, less another's, is at most twice the bound
        without, replays = replays[0], replays[1:]
    parts: dict[Step, list[tuple[float, float]]] = defaultdict(list)
    for replay in replays:
        for step in measured:
            try:
                parts[step].append(_norms(step, without, replay))
            except LookupError:
                break
    share = 1 if is_exact else 0.5
    norms = {step: (share * max(each)[0], share * max(each)[1]) for step, each in parts.items()}
    at_the_bound = {
        step: norms[step]
        for step, each in parts.items()
        if is_exact and len(each) > 1 and _are_same(*(part[0] for part in sorted(each)[-2:]))
    }
    if len(at_the_bound) >= _ESTABLISHED * len(measured):
        _fill(training, at_the_bound, measured)
        training.is_opposed = player.order.replaces
    else:
        training.problem = "clipping"
        typical = float(np.median([size for size, _ in norms.values()] or [0]))
        training.sizes = dict.fromkeys(training.steps, typical)
        training.sensitivity = max((unscaled for _, unscaled in norms.values()), default=0)
    for step, (size, _) in norms.items():
        training.sizes[step] = max(size, training.sizes[step] if step not in at_the_bound else 0)


def _fill(training: Training, norms: dict[Step, tuple[float, float]], measured: list[Step]) -> None:
    """Gives each step its size. One that was not measured has the largest of its shape."""
    by_shape: dict[Any, list[tuple[float, float]]] = defaultdict(list)
    for step, (size, unscaled) in norms.items():
        by_shape[_shape_of(step)].append((size * _scale_of(step), unscaled))
    training.is_steady = all(_are_same(min(each)[0], max(each)[0]) for each in by_shape.values())
    training.sensitivity = max(unscaled for _, unscaled in norms.values())
    if not training.is_steady and len(measured) < len(training.steps):
        training.problem = "clipping"
    for step in training.steps:
        if alike := by_shape.get(_shape_of(step)):
            extrapolated = max(alike)[0] / max(_scale_of(step), 1e-12)
            training.sizes[step] = norms[step][0] if step in norms else extrapolated
        else:
            training.sizes[step], training.problem = 0, "clipping"


def is_aligned(one: Replay, other: Replay, measurement: Measurement) -> bool:
    """Tells whether, up to this measurement, each row met the same draws in both replays."""
    return aligned_until(one.log.draws.order, other.log.draws.order) > measurement.index


def aligned_until(one: Sequence[Any], other: Sequence[Any]) -> float:
    """Returns how many measurements came before the first draw whose shape differs."""
    return next((a.after for a, b in zip(one, other) if a[:2] != b[:2]), math.inf)


def _norms(step: Step, one: Replay | None, other: Replay) -> tuple[float, float]:
    """Returns a step's shift in units of its noise, and in its own."""
    shifts: Shifts = shifts_between(step, one, other)
    power = 2 if step[0].kind == "gaussian" else 1
    parts: Collection[Shift] = shifts.values()
    scaled = sum(each.squares if power == 2 else each.total for each in parts)
    return scaled ** (1 / power), sum(each.unscaled**power for each in parts) ** (1 / power)


def _two_rows(player: Player, row: int, probes: Sequence[Array]) -> list[Array]:
    """Returns two unlike rows. They are in bounds, since a library may refuse one that is not."""
    lowest = tables.lowest_rows(player.schema, 1)[0]
    return [probes[0], _unlike(player, row, lowest, probes[0])]


def _unlike(player: Player, row: int, wanted: Array, other: Array | None = None) -> Array:
    other = player.table[row] if other is None else other
    is_same = np.array_equal(wanted, other, equal_nan=True)
    return tables.extreme_rows(player.schema)[-1] if is_same else wanted


def _samples_before(
    moved: Sequence[Measurement], samples: list[Sample]
) -> dict[Measurement, Sample]:
    """Gives each measurement the latest sample. Samples that were all drawn ahead go in order."""
    starts = [each.after for each in samples]
    later = [each for each in moved if samples and each.index >= starts[0]]
    steps = _grouped(later, lambda each: each.step)
    if len(samples) == len(steps) > 1 and starts[0] == starts[-1]:
        return {each: sample for step, sample in zip(steps, samples) for each in step}
    return {each: samples[bisect_right(starts, each.index) - 1] for each in later}


def _first_steps(player: Player, steps: list[Step], most: int = _MEASURED_STEPS) -> list[Step]:
    """Returns the steps to measure: those whose values a replay has room for, or fewer."""
    room = 25_000_000  # values
    kept: list[Step] = []
    for step in steps[: most if player.order.is_plain else None]:
        room -= sum(each.size for each in step)
        if kept and (room < 0 or any(each.value is None for each in step)):
            break
        kept.append(step)
    return kept


def _grouped(measurements: Collection[Measurement], key: Any) -> list[Step]:
    groups = defaultdict(list)
    for each in measurements:
        groups[key(each)].append(each)
    return [tuple(group) for group in groups.values()]


def _shape_of(step: Step) -> tuple[Any, ...]:
    return tuple((each.stack, each.shape) for each in step)


def _scale_of(step: Step) -> float:
    return float(np.mean(step[0].scale))


def _are_same(one: float, other: float) -> bool:
    return one > 0 and abs(one - other) <= _SAME * max(one, other)
