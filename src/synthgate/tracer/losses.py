"""Sums up what was measured as mechanisms, and as the losses that the accountant composes."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from .distributions import Estimate
from .places import Stack
from .recording import PICKS, Recording, typical_scale
from .result import Loss, Mechanism, Neighbours
from .sensitivity import Pair
from .shifts import HUGE, Shift, Shifts
from .training import Training
from .uses import SCORE_NOISE, Use

_MOST_CALLERS = 3


@dataclass
class Account:
    """All that was measured of the stacks that the rows move."""

    recording: Recording
    uses: Mapping[Stack, Use]
    estimates: Mapping[Stack, Estimate]
    pairs: list[Pair] = field(default_factory=list)
    trainings: list[Training] = field(default_factory=list)
    shared_rates: Mapping[Stack, float] = field(default_factory=dict)  # of one sample for all

    def summed_up(self) -> tuple[list[Mechanism], list[Neighbours]]:
        """A mechanism is one line's noise of one kind, whoever calls it."""
        measured = {each.stack for pair in self.pairs for each in pair.most}
        measured |= {m.stack for each in self.trainings for step in each.sizes for m in step}
        by_line: dict[tuple[str, str], list[Stack]] = defaultdict(list)
        for stack in filter(measured.__contains__, self.recording.by_stack):
            by_line[stack[0], self._kind_of(stack)].append(stack)
        number_of = {stack: i for i, stacks in enumerate(by_line.values()) for stack in stacks}
        mechanisms = [self._mechanism(kind, stacks) for (_, kind), stacks in by_line.items()]
        neighbours = [self._neighbours(pair, number_of) for pair in self.pairs or [Pair()]]
        return mechanisms, list({repr(each): each for each in neighbours}.values())

    def _kind_of(self, stack: Stack) -> str:
        kind, use = self.recording.by_stack[stack][0].kind, self.uses.get(stack, Use())
        is_selection = kind in (*PICKS, *SCORE_NOISE) or (use.picks and kind == "laplace")
        return "selection" if is_selection else kind

    def _mechanism(self, kind: str, stacks: list[Stack]) -> Mechanism:
        measurements = [each for stack in stacks for each in self.recording.by_stack[stack]]
        shifts = [s for pair in self.pairs for m, s in pair.most.items() if m.stack in stacks]
        sensitivities = [
            max(-s.low, s.high) / s.total * s.unscaled
            if self._is_by_scores(stacks[0])
            else s.unscaled
            for s in shifts
        ]
        for training in self.trainings:
            if any(each.stack in stacks for step in training.steps for each in step):
                sensitivities.append(training.sensitivity)
        samplers = {sampler.stack for each in measurements for sampler in each.samplers or ()}
        return Mechanism(
            place=stacks[0][0],
            kind=kind,
            count=len(measurements),
            scale=_rounded(typical_scale(measurements)),
            sensitivity=_rounded(max(sensitivities)),
            callers=list(dict.fromkeys(filter(None, map(_caller, stacks))))[:_MOST_CALLERS],
            drawn_at=sorted({stack[0] for stack in samplers or stacks}),
        )

    def _is_by_scores(self, stack: Stack) -> bool:
        """Laplace noise is sized by the sum of the moves, unless it is on scores."""
        is_laplace = self.recording.by_stack[stack][0].kind == "laplace"
        return is_laplace and self._kind_of(stack) == "selection"

    def _neighbours(self, pair: Pair, number_of: Mapping[Stack, int]) -> Neighbours:
        neighbours = Neighbours(error=self._error(pair.most))
        for losses, shifts in ((neighbours.least, pair.least), (neighbours.most, pair.most)):
            by_stack: dict[Stack, Shifts] = defaultdict(dict)
            for measurement, shift in shifts.items():
                by_stack[measurement.stack][measurement] = shift
            for stack, own in by_stack.items():
                found = self._losses(stack, own, number_of[stack], losses is neighbours.least)
                rate = self.shared_rates.get(stack, 1)
                losses += [replace(each, shared_rate=rate) for each in found if each.size]
            for training in self.trainings:
                losses += self._step_losses(training, number_of, losses is neighbours.least)
        return neighbours

    def _losses(self, stack: Stack, shifts: Shifts, number: int, is_least: bool) -> list[Loss]:
        use, first = self.uses.get(stack, Use()), self.recording.by_stack[stack][0]
        if first.kind in PICKS:
            each_pick = [
                _spread([shift], is_whole=True)
                for m, shift in shifts.items()
                for _ in range(m.picks)
            ]
            return [_as_equal_parts(number, "selection", each_pick)]
        spreads = [
            _spread(
                [shifts[m] for m in group if m in shifts], is_whole=all(m in shifts for m in group)
            )
            for group in use.groups
        ]
        if self._kind_of(stack) == "selection" and use.picks:
            # A matrix may hold a selection in each row, and then fewer picks may matter.
            picks = 1 if is_least and len(first.shape) > 1 else use.picks
            return [_as_equal_parts(number, "selection", spreads * picks)]
        if is_least and (use.groups or first.kind in SCORE_NOISE):  # at least one pick is made
            return [_as_equal_parts(number, "selection", [each / 2 for each in spreads])]
        if is_least and self.estimates.get(stack, Estimate()).problem == "dependent":
            return []  # as in the matrix mechanism, which costs less than its values one by one
        relief = use.pooled if is_least else 1
        if first.kind == "gaussian":
            squares = sum(each.squares for each in shifts.values())
            return [Loss(number, "gaussian", _rounded(math.sqrt(squares / relief)))]
        total = sum(each.total for each in shifts.values()) / relief
        squares = sum(each.squares for each in shifts.values()) / relief**2
        if is_least and self.estimates.get(stack, Estimate()).problem == "shape":
            # No noise of this variance hides the shift better (Hammersley, Chapman and Robbins).
            return [Loss(number, "laplace", _rounded(2 * math.asinh(math.sqrt(squares / 8))))]
        return [_of_sums(number, "laplace", total, squares)]

    def _step_losses(
        self, training: Training, number_of: Mapping[Stack, int], is_least: bool
    ) -> list[Loss]:
        counts: Counter[Loss] = Counter()
        for step, size in training.sizes.items():
            first = step[0]
            if is_least:
                size /= math.sqrt(self.uses.get(first.stack, Use()).pooled)
            kind = "gaussian" if first.kind == "gaussian" else "laplace"
            rate = training.rates.get(step, 1)
            loss = Loss(number_of[first.stack], kind, _rounded(size), rate=rate)
            counts[replace(loss, is_opposed=training.is_opposed)] += 1
        return [replace(loss, count=count) for loss, count in counts.items() if loss.size]

    def _error(self, shifts: Shifts) -> float:
        """Returns the standard error of the sizes from estimated scales, as a share of them."""
        weights = {each: shift.total for each, shift in shifts.items()}
        for training in self.trainings:
            weights.update({step[0]: size for step, size in training.sizes.items()})
        errors: dict[object, float] = defaultdict(float)  # that are independent of one another
        for measurement, weight in weights.items():
            estimate = self.estimates.get(measurement.stack, Estimate())
            if estimate.level == "value" and measurement in shifts:
                weight = math.sqrt(shifts[measurement].squares)
            key = measurement.stack if estimate.level == "stack" else measurement
            errors[key] += weight * estimate.error
        return _rounded(math.hypot(*errors.values()) / (sum(weights.values()) or 1), 2)


def _caller(stack: Stack) -> str:
    return next((place for place in stack if place != stack[0]), "")


def _spread(shifts: Collection[Shift], *, is_whole: bool) -> float:
    """Odds that move apart by r may lose all of r. Unless `is_whole`, some scores did not move."""
    ends = [end for each in shifts for end in (each.low, each.high)] + ([] if is_whole else [0])
    return max(ends) - min(ends)


def _as_equal_parts(number: int, kind: str, sizes: Sequence[float]) -> Loss:
    return _of_sums(number, kind, sum(sizes), sum(size**2 for size in sizes))


def _of_sums(number: int, kind: str, total: float, squares: float) -> Loss:
    """Finds the size and number of equal losses that have this sum, and this sum of squares."""
    count = max(math.floor(total**2 / squares + 1e-3), 1) if squares else 1
    return Loss(number, kind, _rounded(total / count), count)


def _rounded(number: float, digits: int = 4) -> float:
    return float(f"{min(float(number), HUGE**2):.{digits}g}")
