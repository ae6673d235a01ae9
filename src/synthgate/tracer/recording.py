"""What a recorded fit leaves, what a replay of it may change, and what the replay gives."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array
from .draws import Draws, Sampler
from .places import Stack

PICKS = ("choice", "selection")  # their result is an index, not a noisy value
UNKNOWN = "unknown"  # the kind of hand-made noise, until `distributions.py` has estimated it


@dataclass(eq=False)
class Measurement:
    """One value, and what the noise made of it. For a weighted choice, the value is its odds."""

    stack: Stack
    kind: str
    scale: Any  # Laplace's b or σ, for all values or for each
    shape: tuple[int, ...]
    checksum: int  # of the value
    value: Array | None  # None once the recording is full, and then `released` is too
    released: Any
    samplers: tuple[Sampler, ...] = ()
    labels: Any = None  # as in `Noise`
    noise_head: tuple[float, ...] = ()  # the first values of hand-made noise
    is_zero: bool = False
    is_nudged: bool = False  # its result was changed a little, so as not to look like its noise
    grain: float = 0  # its noise is rounded to multiples of this
    counted: Array | None = None  # which of its values cost anything, if not all do
    picks: int = 1  # for a choice of several without replacement
    index: int = 0  # in the recording
    step: int = 0  # how often the fit has gone from clipping or sampling to adding noise
    round: int = 0  # how often it has taken the highest of some noisy scores

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_bare_noise(self) -> bool:
        """Its result is its noise and nothing else."""
        return self.is_zero and not self.is_nudged


class Sample(NamedTuple):
    """A coin for each of many things. It may be a Poisson sample of the rows."""

    sampler: Sampler
    rate: float
    population: int
    taken: Array  # indices
    after: int  # this many measurements


class Site(NamedTuple):
    """One sum in the code, reached through one chain of callers."""

    location: str
    stack: Stack


class Term(NamedTuple):
    """What a survey notes of one term of a sum."""

    head: tuple[float, ...]
    checksum: int
    is_known: bool  # as noise


@dataclass
class Log:
    """What any run notes, beside its measurements."""

    draws: Draws
    samples: list[Sample] = field(default_factory=list)
    clip_factors: dict[tuple[Stack, int], Array] = field(default_factory=dict)  # by call
    survey: dict[Site, list[list[Term]]] = field(default_factory=dict)  # the terms at each visit
    visited: set[str] = field(default_factory=set)  # the locations of its sums and comparisons
    estimates: set[bytes] = field(default_factory=set)  # the inputs of its graphical models
    differentiates: bool = False
    reads_the_clock: bool = False


@dataclass
class Recording:
    log: Log
    measurements: list[Measurement] = field(default_factory=list)
    by_stack: dict[Stack, list[Measurement]] = field(default_factory=dict)
    size: int = 0  # in bytes
    stacked: set[Stack] = field(default_factory=set)  # their value is an earlier noisy result
    lookalikes: set[Stack] = field(default_factory=set)  # a result could be taken for its noise
    output: Array | None = None
    info: Any = None
    seconds: float = 0

    @property
    def trains(self) -> bool:
        return self.log.differentiates or len({each.step for each in self.measurements}) > 2


@dataclass(frozen=True)
class Knowledge:
    """What the probes have learnt about a synthesizer. It holds for every later recording."""

    noise_terms: Mapping[Site, tuple[int, ...]] = field(default_factory=dict)  # found by effect
    ignored: frozenset[Stack] = frozenset()  # its noise belongs to the model or the output
    protected: frozenset[Stack] = frozenset()  # the rows move its value, so its result is no noise


@dataclass(frozen=True)
class ReplayOptions:
    stop_after: Measurement | None = None
    is_lenient: bool = False  # it goes on where it leaves the recording's path
    # After this many measurements, a graphical model with new inputs counts as a change of path.
    same_models_after: float = math.inf
    frozen_only: Collection[Stack] | None = None
    redrawn: Collection[Sampler] = ()
    redraw: int = 1  # each number gives other draws
    is_extreme: bool = False  # what is redrawn lies far out in its tails
    forced: tuple[Collection[Sampler], int, bool] | None = None  # a row, in or out of each sample
    saturated: Mapping[tuple[Stack, int], Array] = field(default_factory=dict)  # clip factors
    muted: Mapping[tuple[Stack, int], Array] = field(default_factory=dict)
    distortion: Callable[[Measurement], Any] | None = None  # gives the result to go on with
    overridden: Collection[Stack] = ()  # each result is 1 + `override` scales, whatever its value
    override: float = 0
    lowers_noise: bool = False  # in a recording: all of it is negative
    surveys: bool = False
    shifts_the_clock: bool = False
    arguments: Mapping[str, Any] = field(default_factory=dict)  # in place of the adapter's own


class Divergence(NamedTuple):
    """Where a replay left the recording's path."""

    stack: Stack
    cause: str  # "path", "count", "scale", "seed", "crash" or "refusal"


@dataclass
class Replay:
    log: Log
    table: Array
    reached: set[Measurement] = field(default_factory=set)
    checksums: dict[Measurement, int] = field(default_factory=dict)  # of the values that moved
    values: dict[Measurement, Array] = field(default_factory=dict)  # those, while there is room
    rescaled: dict[Measurement, float] = field(default_factory=dict)  # new scale over old
    noise: dict[Measurement, Array] = field(default_factory=dict)  # hand-made, if redrawn
    overridden: list[Array] = field(default_factory=list)  # the values
    diverged: dict[Stack, str] = field(default_factory=dict)  # the first cause at each
    output: Array | None = None
    columns: tuple[str, ...] = ()  # whose output changed

    @property
    def divergence(self) -> Divergence | None:
        return next((Divergence(*each) for each in self.diverged.items()), None)

    @property
    def differs(self) -> bool:
        return bool(self.diverged or self.columns)

    @property
    def moved(self) -> set[Stack]:
        return {measurement.stack for measurement in self.checksums}

    def value_of(self, measurement: Measurement) -> Array | None:
        if measurement in self.checksums:
            return self.values.get(measurement)
        return measurement.value if measurement in self.reached else None

    def checksum_of(self, measurement: Measurement) -> int | None:
        if measurement not in self.reached:
            return None
        return self.checksums.get(measurement, measurement.checksum)


def typical_scale(measurements: Collection[Measurement]) -> float:
    return float(np.median([np.mean(each.scale) for each in measurements]))
