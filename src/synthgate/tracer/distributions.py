"""Estimates the distribution of hand-made noise, by drawing it many times.

Each family's scale is estimated by a moment, the family is chosen by likelihood, and a
Kolmogorov-Smirnov test must then accept it. Noise of any other shape is never cleared.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .arrays import Array
from .discovery import redrawing
from .places import Stack
from .player import Player
from .recording import UNKNOWN, Measurement

_DRAWS = 16_000  # for one estimate, whose standard error is then below 1%
_FEWEST_RUNS, _FEWEST_RUNS_IF_WHOLE = 8, 40
_MOST_RUNS = 600  # or what it takes to get half of _DRAWS in all
_MOST_VALUES = 200_000  # from one run
_MOST_TESTED = 20_000  # more would reject noise for its rounding
_KS_LIMIT = 2.3  # times √n; the right family exceeds it once in 20,000 tests
_UNEVEN = 5  # standard deviations
_EDGE_WIDTH, _EDGE_SHARE = 0.1, 0.012  # in standard deviations, and of the draws
_PILE = 4  # draws at one highest value
_DIGITS = 4  # to which two draws agree, once scaled, even in single precision
_RARE = 2e-5  # a chance that δ may cover

_erf = np.vectorize(math.erf, otypes=[float])


class Family(NamedTuple):
    kind: str  # what it is as private as
    deviation: float  # the standard deviation, in scales
    cdf: Callable[[Array], Array]  # of the noise less its mean, in scales
    handicap: float = 0  # the log-likelihood by which it must beat the commoner families


def _laplace_cdf(x: Array) -> Array:
    return 0.5 - 0.5 * np.sign(x) * np.expm1(-np.abs(x))


def _gumbel_cdf(x: Array) -> Array:
    return np.exp(-np.exp(-(x.clip(-30) + np.euler_gamma)))


LAPLACE = Family("laplace", math.sqrt(2), _laplace_cdf)
GAUSSIAN = Family("gaussian", 1, lambda x: 0.5 + 0.5 * _erf(x / math.sqrt(2)))
_FAMILIES = (
    LAPLACE,
    GAUSSIAN,
    # Logistic noise has the same pure ε as Laplace noise of its scale.
    Family("laplace", math.pi / math.sqrt(3), lambda x: 0.5 + 0.5 * np.tanh(x / 2), 5),
    Family("gumbel", math.pi / math.sqrt(6), _gumbel_cdf, 5),
    Family("exponential", 1, lambda x: -np.expm1(-(x + 1).clip(0)), 5),
)


@dataclass(frozen=True)
class Estimate:
    """What was learnt of one stack's noise, beside the kind and scale that its measurements get."""

    error: float = 0  # the standard error of a scale, as a share of it
    level: str = "stack"  # what has one scale: the "stack", each "measurement", or each "value"
    problem: str = ""  # "bounded", "shape" or "dependent"


def estimate_noise(player: Player) -> dict[Stack, Estimate]:
    """Gives each moved measurement of hand-made noise its kind, scale and labels."""
    by_stack = {
        stack: measurements
        for stack, measurements in player.recording.by_stack.items()
        if stack in player.moved_by and measurements[0].kind == UNKNOWN
    }
    collector, estimates = _Collector(player, by_stack), {}
    # The runs that reach a late measurement also serve the earlier ones.
    for stack in sorted(by_stack, key=lambda each: -by_stack[each][-1].index):
        try:
            estimates[stack] = _estimate(collector, stack, by_stack[stack])
        except LookupError:  # other noise takes the fit down another path
            estimates[stack] = Estimate(problem="dependent")
            for measurement in by_stack[stack]:
                measurement.kind, measurement.scale = "laplace", math.inf
    collector.label_equal_noise()
    return estimates


def tail(kind: str, distance: float) -> float:
    """Returns the chance that noise exceeds this many scales."""
    return 1 - float((GAUSSIAN if kind == "gaussian" else LAPLACE).cdf(np.array(distance)))


class _Collector:
    """Draws the noise again and again. A stack's draws have a row for each run."""

    def __init__(self, player: Player, by_stack: dict[Stack, list[Measurement]]) -> None:
        self._player, self._by_stack = player, by_stack
        self._samplers = player.noise_samplers(by_stack)
        self._rows: dict[Stack, list[Array]] = {stack: [] for stack in by_stack}
        self.strides = {
            stack: math.ceil(sum(each.size for each in measurements) / _MOST_VALUES)
            for stack, measurements in by_stack.items()
        }

    @property
    def most_runs(self) -> int:
        values = sum(sum(self.sizes(stack)) for stack in self._by_stack)
        return max(_MOST_RUNS, _DRAWS // 2 // values)

    def sizes(self, stack: Stack) -> list[int]:
        return [math.ceil(each.size / self.strides[stack]) for each in self._by_stack[stack]]

    def draws(self, stack: Stack, runs: int) -> Array:
        missing = range(len(self._rows[stack]), runs)
        options = redrawing(self._player, self._samplers, self._by_stack[stack], 0)
        wanted = [(self._player.table, replace(options, redraw=run + 1)) for run in missing]
        self._player.prefetch(wanted)
        for run in missing:
            rows = self._run(stack, run + 1)
            self._rows[stack].append(rows.pop(stack))
            for other, row in rows.items():
                if len(self._rows[other]) == run:
                    self._rows[other].append(row)
        return np.array(self._rows[stack])

    def extremes(self, stack: Stack) -> Array:
        runs = range(1, 1 + math.ceil(64 / sum(self.sizes(stack))))
        return np.array([self._run(stack, run, is_extreme=True)[stack] for run in runs])

    def label_equal_noise(self) -> None:
        """Gives one label to all values whose noise has the same size in every run, up to scale."""
        whole = {s: rows for s, rows in self._rows.items() if rows and self.strides[s] == 1}
        runs = min(map(len, whole.values()), default=0)
        labels: dict[bytes, int] = {}
        for stack, rows in whole.items():
            drawn = np.abs(np.array(rows[:runs])).T
            if _grain_of(drawn) == 0:
                scaled = (drawn / drawn.max(axis=1, keepdims=True).clip(1e-300)).round(_DIGITS)
                # Where only the sign was drawn again, every value's sizes would scale to ones.
                drawn = np.where(np.ptp(scaled, axis=1, keepdims=True) > 0, scaled, drawn)
            # Negative labels differ from those of known noise. Zeros are no shared draw.
            keys = [
                row.tobytes() if row.any() else repr((stack, i)).encode()
                for i, row in enumerate(drawn)
            ]
            own = np.array([labels.setdefault(key, -len(labels) - 1) for key in keys])
            for each, part in zip(self._by_stack[stack], _split(own, self.sizes(stack))):
                each.labels = part.reshape(each.shape)

    def _run(self, stack: Stack, redraw: int, *, is_extreme: bool = False) -> dict[Stack, Array]:
        options = redrawing(self._player, self._samplers, self._by_stack[stack], redraw)
        noise = self._player.replay(options=replace(options, is_extreme=is_extreme)).noise
        return {
            other: np.concatenate([noise[m].ravel()[:: self.strides[other]] for m in measurements])
            for other, measurements in self._by_stack.items()
            if all(each in noise for each in measurements)
        }


def _estimate(collector: _Collector, stack: Stack, measurements: Sequence[Measurement]) -> Estimate:
    sizes = collector.sizes(stack)
    grain = _grain_of(collector.draws(stack, _FEWEST_RUNS))
    is_whole = grain == 1

    def enough_for(scales: int) -> Array:
        fewest = _FEWEST_RUNS_IF_WHOLE if is_whole else _FEWEST_RUNS
        runs = min(max(scales * _DRAWS // sum(sizes), fewest), collector.most_runs)
        return collector.draws(stack, runs)

    level, groups = _groups(enough_for(1), sizes)
    drawn = enough_for(len(set(groups.tolist())))
    is_noisy = np.ptp(drawn, axis=0) > 0
    if not is_noisy.any() or (level == "value" and collector.strides[stack] > 1):
        raise LookupError
    centres = _by_group(drawn.mean(axis=0), groups, is_noisy)
    deviations = np.sqrt(_by_group(np.square(drawn - centres).mean(axis=0), groups, is_noisy))
    # Equal draws, as in a mirrored triangle, are evidence only once.
    distinct = np.sort(np.unique(np.abs(drawn), axis=1, return_index=True)[1])
    used = distinct[is_noisy[distinct]]
    standard = (drawn - centres)[:, used] / deviations[used]
    widths = np.broadcast_to(1 / deviations[used] if is_whole else 0.0, standard.shape)
    family, fits = _best_family(standard, widths)

    scales = np.where(is_noisy, deviations / family.deviation, 0)
    if fits and family is LAPLACE:
        scales = np.where(is_noisy, _laplace_scales(drawn - centres, groups, is_whole), 0)
    if is_whole and _piles_up_at_zero(drawn[:, used], scales[used]):
        fits = False
    for measurement, part in zip(measurements, _split(scales, sizes)):
        is_even = np.ptp(part) == 0 or part.size != measurement.size
        measurement.scale = float(part.min()) if is_even else part.reshape(measurement.shape)
        measurement.kind, measurement.grain = family.kind, grain

    if not fits:
        problem = "bounded" if _has_an_edge(standard) else "shape"
    elif _is_clipped(collector.extremes(stack) - centres, scales, family.kind):
        problem = "bounded"
    else:
        problem = "" if _is_independent(standard) else "dependent"
    per_scale = standard.size / len(set(groups[used].tolist()))
    return Estimate(math.sqrt((0.5 if family is GAUSSIAN else 1) / per_scale), level, problem)


def _grain_of(drawn: Array) -> float:
    """Returns 1 for whole numbers, 0.01 for two decimals and so on, or 0 for unrounded ones."""
    for decimals in range(5):
        if np.allclose(drawn, drawn.round(decimals), rtol=1e-12, atol=0):
            return 0.1**decimals
    return 0


def _laplace_scales(noise: Array, groups: Array, is_whole: bool) -> Array:
    """Laplace noise has a mean size of b.

    Whole numbers are made in several ways, which differ only at zero. Beyond it, each size is
    exp(-1 / b) times as likely as the one before.
    """
    sizes, is_noisy = np.abs(np.round(noise) if is_whole else noise), np.ptp(noise, axis=0) > 0
    means, shares = (_by_group(each.mean(axis=0), groups, is_noisy) for each in (sizes, sizes > 0))
    with np.errstate(all="ignore"):
        return np.nan_to_num(-1 / np.log1p(-shares / means)) if is_whole else means


def _piles_up_at_zero(drawn: Array, scales: Array) -> bool:
    """`int()` makes zero twice as likely as it should be, which costs log 2 whatever the scale."""
    expected = len(drawn) * np.tanh(0.5 / scales.clip(1e-9)).sum()
    return bool((drawn == 0).sum() > expected + _UNEVEN * math.sqrt(expected))


def _groups(drawn: Array, sizes: list[int]) -> tuple[str, Array]:
    """Finds the coarsest groups of values within which the noise has one scale."""
    is_noisy = np.ptp(drawn, axis=0) > 0
    spread = np.abs(drawn - np.median(drawn[:, is_noisy]) if is_noisy.any() else drawn)
    by_measurement, by_value = np.repeat(np.arange(len(sizes)), sizes), np.arange(drawn.shape[1])
    for level, groups in (("stack", 0 * by_value), ("measurement", by_measurement)):
        relative = spread[:, is_noisy] / _by_group(spread.mean(axis=0), groups, is_noisy)[is_noisy]
        if all(_is_even(relative, finer[is_noisy]) for finer in (by_measurement, by_value)):
            return level, groups
    return "value", by_value


def _is_even(relative: Array, groups: Array) -> bool:
    """Tests that each group's mean is 1, by the worst group and by χ² over all."""
    counts = np.bincount(groups) * len(relative)
    if np.count_nonzero(counts) < 2:
        return True
    means = np.bincount(groups, relative.sum(axis=0))[counts > 0] / counts[counts > 0]
    # The cube root of a mean of such sizes is nearly normal (Wilson and Hilferty, 1931).
    errors = relative.std() / np.sqrt(counts[counts > 0])
    z = (np.cbrt(means) - 1 + errors**2 / 9) / (errors / 3)
    excess = (np.square(z).sum() - len(z)) / math.sqrt(2 * len(z))
    return bool(np.abs(z).max() < _UNEVEN + 1 and excess < 2 * _UNEVEN)


def _by_group(values: Array, groups: Array, is_used: Array) -> Array:
    """Gives each value the mean of the used ones in its group."""
    totals, counts = np.bincount(groups, values * is_used), np.bincount(groups, is_used)
    return (totals / counts.clip(1))[groups]


def _best_family(standard: Array, widths: Array) -> tuple[Family, bool]:
    """Returns the likeliest family, and whether it fits.

    `widths` are those of the steps between whole numbers, or else 0.
    """
    tested = slice(None, None, math.ceil(standard.size / _MOST_TESTED))
    standard, widths = standard.ravel()[tested], widths.ravel()[tested]
    half = np.maximum(widths, 1e-3) / 2

    def edges(family: Family, sign: int) -> list[Array]:
        return [family.cdf((sign * standard + side * half) * family.deviation) for side in (-1, 1)]

    def likelihood(candidate: tuple[Family, int]) -> float:
        low, high = edges(*candidate)
        # The floor forgives the few draws that an estimated mean puts beyond an edge.
        return float(np.log(np.maximum(high - low, 1e-3 * half)).sum()) - candidate[0].handicap

    family, sign = max(((each, sign) for each in _FAMILIES for sign in (1, -1)), key=likelihood)
    low, high = edges(family, sign)
    shares = np.sort(low + (high - low) * (np.arange(len(low)) * 0.6180339887 % 1))
    distance = np.abs(shares - (np.arange(len(shares)) + 0.5) / len(shares)).max()
    # Whole numbers are made in several ways, which differ within a step.
    fits = distance < _KS_LIMIT / math.sqrt(len(shares)) + 0.005 + 0.03 * np.mean(widths)
    return (family if fits else LAPLACE), bool(fits)


def _has_an_edge(standard: Array) -> bool:
    """Beyond an edge of its noise, a value is certain not to come from the neighbouring table."""
    near = standard.max() - standard < _EDGE_WIDTH, standard - standard.min() < _EDGE_WIDTH
    return any(each.sum() > max(_EDGE_SHARE * standard.size, 5 * _PILE) for each in near)


def _is_clipped(extremes: Array, scales: Array, kind: str) -> bool:
    """Tells whether extreme draws pile up where the noise has a tail that δ cannot cover."""
    if kind not in ("laplace", "gaussian"):
        return False
    distances = np.round(extremes[:, scales > 0] / scales[scales > 0], 6)
    for side in (distances, -distances):
        chance, pile = tail(kind, side.max()), (side == side.max()).sum()
        if chance > _RARE and pile >= max(_PILE, 20 * chance * side.size):
            return True
    return False


def _is_independent(standard: Array) -> bool:
    """Looks for neighbours with related values or sizes, and for a total with too little noise."""
    runs, values = standard.shape
    if values < 2:
        return True
    sizes = np.abs(standard)
    limit = 0.01 + _UNEVEN / math.sqrt(runs * (values - 1))
    for each in (standard, (sizes - sizes.mean(axis=0)) / sizes.std()):
        if abs((each[:, 1:] * each[:, :-1]).mean()) > limit:
            return False
    return bool(standard.sum(axis=1).var() >= 1e-3 * values)


def _split(flat: Array, sizes: list[int]) -> list[Array]:
    return list(np.split(flat, np.cumsum(sizes)[:-1]))
