"""One run of the adapter, as the hooks see it: it either records measurements or freezes them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, ClassVar

import numpy as np

from .arrays import Array, checksum
from .draws import Draw, Noise, Sampler, Seeding, keyed_generator
from .places import Stack, current_stack
from .recording import (
    PICKS,
    UNKNOWN,
    Knowledge,
    Log,
    Measurement,
    Recording,
    Replay,
    ReplayOptions,
    Sample,
    typical_scale,
)

_MAX_BYTES = 300 << 20
_IDLE_AFTER = 1000  # visits
_MOST_LOWERED = 5000  # measurements
_ALWAYS_KEPT = 64  # values, as in a count of the rows
_NUDGE = 0.1  # at most, as a share of each draw
# In scales. Noise goes this far less than once in 100,000 draws.
_FAR_OUT = {"laplace": 12, "gaussian": 4.5}


class Stopped(BaseException):
    """A replay need not go on. It is no Exception, which a library might catch."""


class Run:
    current: Run | None = None
    idle: ClassVar[set[str]] = set()  # locations that run unhooked

    def __init__(
        self, log: Log, knowledge: Knowledge, options: ReplayOptions, rows: int, output_rows: int
    ) -> None:
        self.log, self.draws = log, log.draws
        self.knowledge, self.options = knowledge, options
        self.rows = rows
        self.noise_locations = {site.location for site in knowledge.noise_terms}
        self.surveyed: Counter[str] = Counter()  # visits, by location
        self.clip_calls: Counter[Stack] = Counter()
        self.latest_uniform: tuple[Sampler, Any] | None = None
        self.coins: dict[Sampler, list[bool]] = defaultdict(list)  # tossed one at a time
        self.batch: tuple[Array, int] | None = None  # a sample of which only the size is drawn yet
        self.gaps: dict[tuple[Sampler, float], Array] = {}  # of a sample, and yet to be drawn
        self.has_stepped = False
        self.single_scores = 0  # noisy, since the last pick among such
        self.count = self.round = 0
        self._output_rows = output_rows
        self._opaque: list[Seeding | None] | None = None  # within `call_opaque`
        self._quiet_visits: Counter[str] = Counter()
        self._wake()

    def visit(self, location: str) -> None:
        """Unhooks a long loop that meets no noise, until the next draw or measurement.

        An accountant's search makes millions of sums, and a hook would slow each thirtyfold.
        """
        self.log.visited.add(location)
        self._quiet_visits[location] += 1
        if self._quiet_visits[location] > _IDLE_AFTER:
            self.idle.add(location)

    def _wake(self) -> None:
        self._quiet_visits.clear()
        self.idle.clear()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hides what a hook itself computes from the other hooks."""
        Run.current = None
        try:
            yield
        finally:
            Run.current = self

    def begin_draw(self, method: str, seeding: Seeding | None) -> Draw | None:
        """Returns None for a draw that is no part of the fit."""
        if not (stack := current_stack()):
            return None
        self._wake()
        sampler = Sampler(stack, method)
        redraw = self.options.redraw if sampler in self.options.redrawn else 0
        draw = self.draws.begin(sampler, seeding, redraw, self.count)
        if self._opaque is not None:
            self.draws.usage[sampler].is_declared = True
            self._opaque.append(seeding)
        return draw

    def call_opaque(self, function: Callable[[], Any]) -> tuple[Any, Seeding | None]:
        """Calls a function that is one mechanism as a whole. Also returns its last generator."""
        outer, self._opaque = self._opaque, [None]
        try:
            return function(), self._opaque[-1]
        finally:
            self._opaque = outer

    def estimates(self, inputs: bytes) -> None:
        """Notes that a graphical model is about to be estimated."""
        self.log.estimates.add(inputs)

    def is_extreme(self, draw: Draw) -> bool:
        return draw.is_redrawn and self.options.is_extreme

    def drew_noise(self, draw: Draw, kind: str, centre: Any, scale: Any, drawn: Array) -> Array:
        """Takes noise of a known kind, drawn around `centre`. Returns the numbers to go on with."""
        centre, scale = np.asarray(centre), np.abs(np.asarray(scale, dtype=float))
        usage, stack = self.draws.end(draw, drawn.shape), draw.sampler.stack
        usage.kind, usage.is_zero = kind, not scale.any()
        if not drawn.size or self.is_output(drawn.shape):
            return drawn
        if self.is_extreme(draw) and kind in _FAR_OUT and drawn.dtype.kind == "f":
            drawn = (drawn + np.sign(drawn - centre) * _FAR_OUT[kind] * scale).astype(drawn.dtype)
        is_uniform = scale.size == 1 or np.ptp(scale) == 0
        noise = Noise(
            kind,
            float(scale.flat[0]) if is_uniform else np.broadcast_to(scale, drawn.shape),
            np.array(drawn),
            (draw.sampler,),
            self.draws.new_labels(drawn.size),
            is_whole=drawn.dtype.kind != "f",
        )
        if centre.size == 1 < drawn.size:
            self.draws.remember(noise._replace(centre=float(centre.flat[0])))
            return drawn
        value = np.broadcast_to(centre, drawn.shape)
        # Its line counts twice, to keep it apart from a sum on that line.
        released, is_bare = self.measure(noise, value, drawn, stack=(stack[0], *stack))
        if is_bare:  # it may be added to something later
            self.draws.remember(noise._replace(values=np.array(released)))
        return released

    def drew_sample(self, sampler: Sampler, rate: float, is_taken: Array) -> Array:
        """Notes coins that may be a Poisson sample of the rows. Returns those to go on with."""
        is_taken = np.array(is_taken, dtype=bool)
        if 2 * len(is_taken) > self.rows:
            if self.options.forced and (row := self.options.forced[1]) < len(is_taken):
                is_taken[row] = self.coin(sampler, row, is_taken[row])
            rate, taken = min(max(rate, 0), 1), np.flatnonzero(is_taken)
            self.log.samples.append(Sample(sampler, rate, len(is_taken), taken, self.count))
            self.draws.usage[sampler].tosses_coins = self.has_stepped = True
        return is_taken

    def coin(self, sampler: Sampler, position: int, is_taken: bool) -> bool:
        samplers, row, forced = self.options.forced or ((), -1, False)
        return forced if position == row and sampler in samplers else is_taken

    def is_output(self, shape: tuple[int, ...]) -> bool:
        """Noise for each output row draws the rows. Freezing it would hide what they come from."""
        return self._output_rows in shape

    def pick(self, kind: str, scores: Any, result: Any, scale: float = 1, picks: int = 1) -> Any:
        """Measures a selection that is made in one call, and returns the result to go on with."""
        noise = Noise(kind, scale, np.zeros(0), (), None)
        return self.measure(noise, np.asarray(scores), result, picks)[0]

    def measure(
        self, noise: Noise, value: Array, noisy: Any, picks: int = 1, stack: Stack = ()
    ) -> tuple[Any, bool]:
        """Returns the result to go on with, and whether that is the noise alone."""
        stack = stack or current_stack()
        if not stack or stack in self.knowledge.ignored or self._opaque is not None:
            return noisy, False
        value = np.array(value, dtype=np.result_type(value.dtype, np.float32))
        self._wake()
        self.count += 1
        self.single_scores = self.single_scores + bool(value.any()) if value.size == 1 else 0
        self.coins.clear()
        with self.paused():
            return self._measure(stack, noise, value, noisy, picks)

    def _measure(
        self, stack: Stack, noise: Noise, value: Array, noisy: Any, picks: int
    ) -> tuple[Any, bool]:
        raise NotImplementedError


class Recorder(Run):
    def __init__(self, recording: Recording, *settings: Any) -> None:
        super().__init__(recording.log, *settings)
        self._recording, self._step = recording, 0

    def _measure(
        self, stack: Stack, noise: Noise, value: Array, noisy: Any, picks: int
    ) -> tuple[Any, bool]:
        recording, is_pick = self._recording, noise.kind in PICKS
        self._step, self.has_stepped = self._step + self.has_stepped, False
        is_lookalike = self._looks_like_noise(noise, noisy)
        if is_nudged := is_lookalike and stack in self.knowledge.protected:
            noisy = _nudged(value, noisy)
        elif is_lookalike:
            recording.lookalikes.add(stack)
        # A loop that draws again until its result is positive must end.
        is_lowered = self.options.lowers_noise and self.count < _MOST_LOWERED
        if is_lowered and not is_pick and np.asarray(noisy).dtype.kind != "b":
            noisy = np.minimum(noisy, 2 * value - noisy).astype(np.asarray(noisy).dtype)
        is_kept = is_pick or value.size <= _ALWAYS_KEPT or recording.size < _MAX_BYTES
        is_zero = not value.any()
        earlier = (m for m in recording.measurements[-2:] if m.kind not in PICKS and not m.is_zero)
        if any(np.array_equal(value, each.released) for each in earlier) and (value % 1).any():
            recording.stacked.add(stack)
        measurement = Measurement(
            stack,
            noise.kind,
            np.abs(noise.scale),
            value.shape,
            checksum(value),
            value if is_kept else None,
            deepcopy(noisy) if is_kept else None,
            samplers=noise.samplers,
            labels=noise.labels,
            noise_head=_head(noise),
            is_zero=is_zero,
            is_nudged=is_nudged,
            grain=float(noise.is_whole),
            picks=picks,
            index=len(recording.measurements),
            step=self._step,
            round=self.round,
        )
        recording.measurements.append(measurement)
        recording.by_stack.setdefault(stack, []).append(measurement)
        recording.size += 2 * value.nbytes if is_kept else 0
        return _released(measurement, noise), measurement.is_bare_noise

    def _looks_like_noise(self, noise: Noise, noisy: Any) -> bool:
        """A result does if its value is about the same throughout, as a vanished gradient is."""
        if noise.kind in PICKS or noise.is_whole or np.size(noisy) < 2:
            return False
        return noisy.dtype.kind == "f" and self.draws.recognise(noisy) is not None


class Replayer(Run):
    """Matches measurements with the recording's by their stack, in order."""

    def __init__(self, recording: Recording, replay: Replay, *settings: Any) -> None:
        super().__init__(replay.log, *settings)
        self._recording, self._replay = recording, replay
        self._visits: Counter[Stack] = Counter()
        self._size = 0
        self.has_stopped = False
        self._only_zeros = {
            stack for stack, each in recording.by_stack.items() if all(m.is_zero for m in each)
        }

    def begin_draw(self, method: str, seeding: Seeding | None) -> Draw | None:
        draw = super().begin_draw(method, seeding)
        if draw and self.is_extreme(draw):
            # A loop that rejects extreme draws must end.
            recorded = self._recording.log.draws.usage.get(draw.sampler)
            if not recorded or self.draws.usage[draw.sampler].calls > recorded.calls:
                return draw._replace(is_redrawn=False)
        return draw

    def estimates(self, inputs: bytes) -> None:
        is_watched = self.count >= self.options.same_models_after
        if is_watched and inputs not in self._recording.log.estimates:
            self._diverge(current_stack(), "path")

    def finish(self) -> None:
        """Notes each stack that had more measurements in the recording."""
        for stack, recorded in self._recording.by_stack.items():
            is_short = self._visits[stack] < len(recorded) and stack not in self._only_zeros
            if is_short and self._is_frozen(stack):
                self._replay.diverged.setdefault(stack, "count" if self._visits[stack] else "path")

    def _measure(
        self, stack: Stack, noise: Noise, value: Array, noisy: Any, picks: int
    ) -> tuple[Any, bool]:
        recorded, options = self._recording.by_stack.get(stack, []), self.options
        if stack in options.overridden:
            self._replay.overridden.append(value)
            is_estimated = noise.kind == UNKNOWN and recorded
            scale = typical_scale(recorded) if is_estimated else np.abs(noise.scale)
            return np.broadcast_to(1 + options.override * scale, value.shape), False
        visit = self._visits[stack]
        self._visits[stack] += 1
        if not self._is_frozen(stack):
            if visit < len(recorded) and self._repeats_a_stand_in(recorded[visit], noise, value):
                noisy = _released(recorded[visit], noise)
            return noisy, not value.any()
        if visit >= len(recorded) or recorded[visit].shape != value.shape:
            if value.any() or stack not in self._only_zeros:
                self._diverge(stack, "count" if recorded else "path")
            return noisy, not value.any()
        measurement = recorded[visit]
        self._compare(measurement, noise, value)
        if measurement is options.stop_after:
            self._stop()
        distorted = options.distortion(measurement) if options.distortion else None
        released = _released(measurement, noise) if distorted is None else distorted
        return released, measurement.is_bare_noise

    def _repeats_a_stand_in(self, recorded: Measurement, noise: Noise, value: Array) -> bool:
        """Tells whether the same draws meet the same value, where a full recording kept neither.

        The recorded fit went on with a stand-in for their sum, so this one must too.
        """
        return (
            recorded.value is None
            and noise.kind != UNKNOWN
            and noise.samplers == recorded.samplers
            and not any(sampler in self.options.redrawn for sampler in noise.samplers)
            and (value.shape, checksum(value)) == (recorded.shape, recorded.checksum)
            and _change_of_scale(recorded, noise) == 1
        )

    def _compare(self, measurement: Measurement, noise: Noise, value: Array) -> None:
        replay = self._replay
        replay.reached.add(measurement)
        if (moved_to := checksum(value)) != measurement.checksum:
            replay.checksums[measurement] = moved_to
            if value.size <= _ALWAYS_KEPT or self._size < _MAX_BYTES / 2:
                replay.values[measurement] = value
                self._size += value.nbytes
        if noise.kind == UNKNOWN and self.options.redrawn:
            replay.noise[measurement] = np.array(noise.values, dtype=float)
        elif (ratio := _change_of_scale(measurement, noise)) != 1:
            replay.rescaled[measurement] = ratio
            self._diverge(measurement.stack, "scale")

    def _is_frozen(self, stack: Stack) -> bool:
        only, is_ignored = self.options.frozen_only, stack in self.knowledge.ignored
        return (only is None or stack in only) and not (
            is_ignored or stack in self.options.overridden
        )

    def _diverge(self, stack: Stack, cause: str) -> None:
        self._replay.diverged.setdefault(stack, cause)
        if not self.options.is_lenient:
            self._stop()

    def _stop(self) -> None:
        self.has_stopped = True
        raise Stopped


def _released(measurement: Measurement, noise: Noise) -> Any:
    """Returns the recorded result.

    A full recording keeps none, and every run goes on with noise that can be made again. That is a
    result which the mechanism could have given, on a value of zero.
    """
    if measurement.value is not None:
        return deepcopy(measurement.released)
    uniform = keyed_generator(measurement.index).random(measurement.shape, dtype=np.float32)
    scale = max(map(abs, measurement.noise_head)) if noise.kind == UNKNOWN else measurement.scale
    return (uniform - np.float32(0.5)) * np.asarray(3 * scale, dtype=np.float32)


def _nudged(value: Array, noisy: Array) -> Array:
    """Returns another result that the mechanism could have given: each draw is a little larger.

    What is computed from it is then no multiple of the noise, while a second use of the noise is.
    """
    added = noisy - value
    stretch = 1 + _NUDGE * np.abs(added) / (np.abs(added).max() or 1)  # equal draws stay equal
    return (value + added * stretch).astype(noisy.dtype)


def _head(noise: Noise) -> tuple[float, ...]:
    return tuple(noise.values.ravel()[:8].tolist()) if noise.kind == UNKNOWN else ()


def _change_of_scale(measurement: Measurement, noise: Noise) -> float:
    """Returns the new scale over the old, where they differ most. Hand-made noise shows its own."""
    if noise.kind == UNKNOWN:
        old, new = np.abs(measurement.noise_head), np.abs(_head(noise))
    elif measurement.noise_head or noise.kind != measurement.kind:
        return math.inf
    else:
        old, new = measurement.scale, np.abs(noise.scale)
    if np.shape(old) == np.shape(new) == ():
        return 1 if math.isclose(old, new, rel_tol=1e-5) else float(new / old if old else math.inf)
    if np.allclose(old, new, rtol=1e-5, atol=0):
        return 1
    with np.errstate(all="ignore"):
        ratios = np.nan_to_num(np.ravel(new / old), nan=1)
        return float(ratios[np.argmax(np.abs(np.log(ratios)))])
