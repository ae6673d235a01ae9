"""The noisy values of one run: written when it is recorded, and handed back in each replay."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .places import current_place, is_importing
from .shifts import Shift, shift_between

_MAX_BYTES = 600 << 20
_PICKS = ("choice", "selection")


class Parted(BaseException):
    """A replay has left the recording's path. It is no Exception, which a library might catch."""

    def __init__(self, place: str, how: str, ratio: float = 1) -> None:
        """`ratio` is that of two scales which differ, the larger over the smaller."""
        super().__init__(how)
        self.place, self.how, self.ratio = place, how, ratio


class Finished(Parted):
    """A replay that only measures has met its last release."""


class TooLarge(BaseException):
    """The recording would not fit in memory."""


class Tag(NamedTuple):
    """Marks an array as pure noise. `source` tells the generator's seed, where that is known."""

    kind: str
    scale: Any
    source: int = 0
    is_rounded: bool = False
    centre: Any = 0  # what has been added to it
    origin: str = ""  # the place that drew it

    def times(self, factor: Any) -> Tag:
        factor = np.asarray(factor, dtype=float)
        centre = self.centre * factor if np.any(self.centre) else 0
        return self._replace(scale=np.abs(self.scale * factor), centre=centre)


@dataclass(eq=False)
class Event:
    """One release: a value, and what the noise made of it. For a choice, the value is its odds."""

    place: str
    tag: Tag
    value: Any
    released: Any
    noise_print: tuple[float, ...]  # the first of its noise, to tell if it is used twice
    moves: Any = 0  # the sum of the neighbours' moves

    @property
    def origin(self) -> str:
        return self.tag.origin or self.place


class Sample(NamedTuple):
    """A draw for each row, compared with a rate. It may be a Poisson sample of the rows."""

    place: str
    rate: float
    is_taken: Any
    after: int  # releases


class Start(NamedTuple):
    """A generator's first draw since it was seeded."""

    place: str
    generator: Any
    bits: Any  # several generators may draw from these in turn


class Tape:
    """Records one run's releases, or replays a `recording`.

    With no `recording` it makes one. Noise at `ignored` places is left alone.
    """

    playing: Tape | None = None

    def __init__(
        self,
        recording: Tape | None = None,
        *,
        sampled_rows: int | None,
        ignored: Collection[str] = (),
    ) -> None:
        events = recording.events if recording else []
        self._recorded = [event for event in events if event.place not in ignored]
        self._is_replay, self._ignored = recording is not None, ignored
        self._sampled_rows = sampled_rows
        self.events: list[Event] = []
        self.shifts: dict[Event, Shift] = {}
        self.draws: list[tuple[str, int]] = []  # of other randomness: the place, and its arguments
        self.reseeded: str | None = None  # the first place whose noise had another seed
        self.is_followed: dict[str, bool] = {}  # by place, whether its noise was seen in use
        self.size = 0
        self.unseeded: Counter[str] = Counter()  # by place, the generators made with no seed
        self.drawn: Counter[str] = Counter()  # by place, the values of every kind
        self.shapes: list[tuple[str, tuple[int, ...]]] = []  # of each draw, in order
        self.draws_before_last = 0  # of those, before the last release
        self.seeds: set[str] = set()  # places that drew a large whole number
        self.starts: dict[int, list[Start]] = defaultdict(list)  # by the mark of their seed
        self.samples: list[Sample] = []
        self.merged: set[str] = set()  # places whose draws are half of another's noise
        self.spoiled: tuple[str, str] | None = None  # where noise was misused, and how
        self.spoiled_origins: set[str] = set()
        self.is_stacked = False  # some noise was added to other noise's result
        self.misdrawn: tuple[str, str] | None = None  # a named function that failed its test
        self.values: dict[Event, Any] = {}  # if `keeps_values`
        # How to play it.
        self.rows = 0  # of the table
        self.keeps_entropy = False  # what has no seed is not given one
        self.lowers = False  # all noise is recorded as negative
        self.stops_early = self.keeps_values = self.tests_functions = False
        self.flipped: int | None = None  # this row's part in each sample is reversed
        self.is_neighbour = False
        self.distorted: str | None = None  # there, only the order of the noisy values is kept
        self.rotated: str | None = None  # there, only the sums along the first axis are kept
        self.after_release: Callable[[int], None] = lambda _: None
        self._paused = False

    @classmethod
    def listening(cls) -> Tape | None:
        return None if cls.playing is None or cls.playing._paused else cls.playing

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = before

    @property
    def is_complete(self) -> bool:
        return len(self.shifts) == len(self._recorded)

    def note(self, place: str, shape: tuple[int, ...], values: int | None = None) -> None:
        """Notes a draw of any kind."""
        self.drawn[place] += math.prod(shape) if values is None else values
        self.shapes.append((place, tuple(shape)))

    def sample(self, place: str, rate: float, is_taken: Any) -> None:
        """Notes a possible sample of the rows. It may change `is_taken`, a numpy array."""
        releases = len(self.shifts if self._is_replay else self.events)
        self.samples.append(Sample(place, rate, is_taken.astype(bool), releases))
        if self.flipped is not None:
            is_taken[self.flipped] = not is_taken[self.flipped]

    def spoil(self, tag: Tag, how: str) -> None:
        self.spoiled_origins.add(tag.origin)
        self.spoiled = self.spoiled or (current_place(), how)

    def drew(self, tag: Tag) -> Tag:
        tag = tag._replace(origin=current_place())
        if tag.kind != "gumbel":
            self.is_followed.setdefault(tag.origin, False)
        return tag

    def follows(self, tag: Tag) -> None:
        self.is_followed[tag.origin] = True

    def is_sampling(self, shape: tuple[int, ...]) -> bool:
        """Tells whether noise of this shape has a value for each output row.

        Noise for each output row draws the rows. Freezing it would hide what they come from.
        """
        return self._sampled_rows in shape

    def release(self, tag: Tag, value: Any, noisy: Any) -> tuple[Any, bool]:
        """Records or replays a release.

        Returns the value to go on with, and whether the recorded one was noise alone.
        """
        place = current_place()
        if place in self._ignored or is_importing():
            return noisy, False
        with self.paused():
            value = np.array(value, dtype=np.result_type(np.asarray(value).dtype, np.float32))
            if self._is_replay:
                event = self._replay(place, tag, value)
            else:
                event = self._record(place, tag, value, noisy)
            released = deepcopy(event.released)
            if place == self.distorted:
                released = np.asarray(released) * 3 + 7 * np.max(tag.scale)
            if place == self.rotated:
                released = np.roll(released, 1, axis=0)
            is_pure = not event.value.any()
        self.after_release(len(self.shifts))
        if self.stops_early and self.is_complete:
            raise Finished(place, "")
        return released, is_pure

    def finish(self) -> None:
        if not self.is_complete:
            raise Parted(self._recorded[len(self.shifts)].place, "whether noise is drawn")

    def _record(self, place: str, tag: Tag, value: Any, noisy: Any) -> Event:
        self.size += 3 * value.nbytes
        if self.size > _MAX_BYTES:
            raise TooLarge
        if self.events and value.any() and np.array_equal(value, self.events[-1].released):
            self.is_stacked = True
        if self.lowers and tag.kind not in _PICKS and np.shape(noisy) == value.shape:
            noisy = _lowered(value, noisy)
        self.draws_before_last = len(self.shapes)
        self.events.append(Event(place, tag, value, deepcopy(noisy), _print_of(tag, value, noisy)))
        return self.events[-1]

    def _replay(self, place: str, tag: Tag, value: Any) -> Event:
        done = len(self.shifts)
        event = self._recorded[done] if done < len(self._recorded) else None
        if event is None or (event.place, event.tag.kind) != (place, tag.kind):
            raise Parted(place, "whether noise is drawn")
        if event.value.shape != value.shape:
            raise Parted(place, "the number of noisy values")
        if not np.allclose(tag.scale, event.tag.scale, rtol=1e-6, atol=0):
            one, other = float(np.max(tag.scale)), float(np.max(event.tag.scale))
            ratio = max(one, other) / min(one, other) if min(one, other) else math.inf
            raise Parted(place, "the noise's scale", ratio)
        if tag.source != event.tag.source:
            self.reseeded = self.reseeded or place
        self.shifts[event], move = shift_between(tag.kind, tag.scale, event.value, value)
        if self.keeps_values:
            self.values[event] = value
        if self.is_neighbour and tag.kind == "gaussian":
            event.moves = event.moves + move
        return event


def _lowered(value: Any, noisy: Any) -> Any:
    drawn = np.asarray(noisy)
    lowered = np.asarray(np.minimum(drawn, 2 * value - drawn), dtype=drawn.dtype)
    return lowered if isinstance(noisy, np.ndarray) else lowered.tolist()


def _print_of(tag: Tag, value: Any, noisy: Any) -> tuple[float, ...]:
    """Takes a fingerprint of the noise. It is empty where two draws could agree by chance."""
    noisy = np.asarray(noisy) if tag.kind not in _PICKS else np.zeros(0)
    if noisy.dtype.kind != "f" or tag.is_rounded or noisy.shape != value.shape or noisy.size < 2:
        return ()
    with np.errstate(all="ignore"):
        first = np.abs((noisy - value) / tag.scale).ravel()[:3]
    is_telling = np.isfinite(first).all() and len(set(first)) == len(first) and first.all()
    return tuple(float(f"{number:.5g}") for number in first) if is_telling else ()
