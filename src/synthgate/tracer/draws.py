"""The random draws of one run: who drew what, from which seed, and which of it was noise.

Each draw gets its numbers from a key: its place in the code, and how many came before it there.
So a line that draws more on other rows does not shift what any other draw gets, and one line can
be drawn anew while the rest stay as they were. A generator's own seed is only noted.
"""

from __future__ import annotations

import hashlib
import math
import os
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array
from .places import Stack

_RECENT = 128  # draws of noise that are kept whole
_HEAD = 8  # values
_MAX_INDEXED, _MAX_INDEXED_AT_ONCE = 300_000, 5000  # values
_TELLING_VALUES = 3  # in single precision
_TOLERANCE = 2e-5  # for noise that was scaled in single precision
_PlainGenerator = np.random.Generator  # before it is hooked


def keyed_generator(key: int) -> Any:
    """Returns a generator for the tracer's own use, which no hook sees."""
    return _PlainGenerator(np.random.SFC64(key))


class Sampler(NamedTuple):
    """One line's calls of one method, such as `laplace`, from one chain of callers."""

    stack: Stack
    method: str


@dataclass(eq=False)
class Seeding:
    """A generator, from when it was seeded until it is seeded again."""

    source: int  # a hash of its state then
    is_small: bool = False  # its seed could be found by trying all
    library: str = ""
    history: int = 0  # a hash of what it has drawn since


@dataclass
class Usage:
    """What one sampler drew."""

    first_after: int  # this many measurements
    calls: int = 0
    values: int = 0
    seedings: list[Seeding] = field(default_factory=list)
    kind: str = ""  # of noise, if its distribution is known
    is_of_the_model: bool = False  # initial weights or dropout, which PyTorch's layers draw
    is_seed: bool = False  # a large whole number
    is_zero: bool = False  # its scale is 0
    tosses_coins: bool = False  # one for each row, as for a Poisson sample
    picks_rows: bool = False  # from as many things as the table has rows
    is_declared: bool = False  # inside a function that the card names


class Draw(NamedTuple):
    sampler: Sampler
    key: int
    is_redrawn: bool
    after: int  # this many measurements


class Drawn(NamedTuple):
    sampler: Sampler
    shape: tuple[int, ...]
    after: int


class Noise(NamedTuple):
    """Numbers that are known to be noise around `centre`."""

    kind: str  # "laplace", "gaussian" or "gumbel"
    scale: Any  # negative where the draws were negated
    values: Array
    samplers: tuple[Sampler, ...]
    labels: Any  # one for each value that was drawn; a single number is the first of a series
    centre: float = 0
    is_whole: bool = False


class _Kept:
    """Noise, with its first values at hand: every term of every sum is compared with them."""

    def __init__(self, noise: Noise) -> None:
        self.noise, self.size = noise, noise.values.size
        self.head = head = noise.values.reshape(-1)[:_HEAD].tolist()
        self.ends = (head.index(min(head)), head.index(max(head))) if head else (0, 0)


class Draws:
    def __init__(self, *, uses_seeds: bool = False) -> None:
        """With `uses_seeds`, a draw also depends on its generator's seed, as a real one does."""
        self.usage: dict[Sampler, Usage] = {}
        self.order: list[Drawn] = []
        self.repeats: set[tuple[Sampler, Sampler]] = set()  # that would have drawn the same
        self.seedings: dict[int, tuple[Any, Seeding]] = {}  # by the generator's id
        # Stands for the system's entropy, which is new in each fit.
        self.system = Seeding(time.time_ns() + os.getpid() if uses_seeds else 1)
        self.uses_seeds = uses_seeds
        self._seen: dict[int, Sampler] = {}
        self._recent: OrderedDict[int, _Kept] = OrderedDict()
        self._by_size: dict[int, list[_Kept]] = {}  # a cache, until `_recent` changes
        self._by_value: dict[float, tuple[Noise, int]] = {}
        self._next_label = 0

    def __getstate__(self) -> dict[str, Any]:
        """Another worker needs only what was drawn, and neither the generators nor the noise."""
        return vars(Draws()) | {"usage": self.usage, "order": self.order, "repeats": self.repeats}

    def begin(self, sampler: Sampler, seeding: Seeding | None, redraw: int, after: int) -> Draw:
        """Returns the key of the sampler's next draw. Each `redraw` above 0 gives another."""
        usage = self.usage.get(sampler) or self.usage.setdefault(sampler, Usage(after))
        usage.calls += 1
        source = seeding.source if seeding and self.uses_seeds else 0
        if seeding:
            self._note_seeding(sampler, usage, seeding)
        text = repr((sampler.stack, sampler.method, usage.calls, redraw, source))
        key = int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest(), "big")
        return Draw(sampler, key, redraw > 0, after)

    def end(self, draw: Draw, shape: tuple[int, ...]) -> Usage:
        usage = self.usage[draw.sampler]
        usage.values += math.prod(shape)
        self.order.append(Drawn(draw.sampler, shape, draw.after))
        return usage

    def new_labels(self, count: int) -> int:
        self._next_label += count
        return self._next_label - count

    def remember(self, noise: Noise) -> None:
        """Keeps noise that is yet to be added to something, so that `recognise` finds it."""
        if noise.values.size > 1 or not np.any(noise.scale):
            self._recent[noise.labels] = _Kept(noise)
            self._by_size.clear()
            if len(self._recent) > _RECENT:
                self._drop(next(iter(self._recent)))
        has_room = len(self._by_value) < _MAX_INDEXED or noise.values.size == 1
        if has_room and noise.values.size <= _MAX_INDEXED_AT_ONCE and not noise.is_whole:
            for index, value in enumerate(noise.values.ravel().tolist()):
                if value % 1:
                    self._by_value[value] = noise, index

    def forget(self, noise: Noise, released: Array, *, is_spent: bool) -> None:
        """Noise `is_spent` if its sum could be taken for it again: a sum with zero, or jitter.

        A used pair of values is dropped too, since some later pair would be its multiple by chance.
        """
        if (is_spent or noise.values.size == 2) and np.ndim(noise.labels) == 0:
            self._drop(noise.labels)
        for value in released.ravel().tolist() if released.size <= _MAX_INDEXED_AT_ONCE else ():
            self._by_value.pop(value, None)

    @property
    def has_noise(self) -> bool:
        return bool(self._recent or self._by_value)

    def recognise(self, term: Array) -> Noise | None:
        """Tells known noise by its values, which no conversion or container can hide.

        It is either one whole draw, scaled and shifted, or any arrangement of drawn values.
        """
        if term.size > 1:
            head = term.flat[:_HEAD].tolist()
            for kept in self._latest_of_size(term.size):
                if found := _scaled(kept, head, term):
                    return found
        if term.size and term.dtype.kind == "f" and (first := self._by_value.get(term.flat[0])):
            # In single precision, a logged loss now and then equals one of many draws by chance.
            drawn = first[0].values
            if drawn.itemsize == 8 or term.size >= min(drawn.size, _TELLING_VALUES):
                return self._rearranged(term)
        return None

    def claim_absent_noise(self, term: Array) -> Noise | None:
        """Takes zeros for the latest noise, once, if that was drawn with a scale of 0."""
        for label, kept in islice(reversed(self._recent.items()), 1):
            noise = kept.noise
            if noise.values.size == term.size and not np.any(noise.scale) and not term.any():
                self._drop(label)
                return noise._replace(values=term, scale=0.0)
        return None

    def _latest_of_size(self, size: int) -> list[_Kept]:
        if size not in self._by_size:
            self._by_size[size] = [k for k in reversed(self._recent.values()) if k.size == size]
        return self._by_size[size]

    def _drop(self, label: int) -> None:
        self._recent.pop(label, None)
        self._by_size.clear()

    def _rearranged(self, term: Array) -> Noise | None:
        found = [self._by_value.get(value) for value in term.ravel().tolist()]
        drawn = [each for each in found if each]
        if len(drawn) < len(found) or len({(n.kind, n.centre) for n, _ in drawn}) > 1:
            return None
        scales = [n.scale.flat[index] if np.ndim(n.scale) else n.scale for n, index in drawn]
        return drawn[0][0]._replace(
            scale=scales[0] if len(set(scales)) == 1 else np.reshape(scales, term.shape),
            values=term,
            samplers=tuple({sampler: 0 for n, _ in drawn for sampler in n.samplers}),
            labels=np.reshape([n.labels + index for n, index in drawn], term.shape)[()],
        )

    def _note_seeding(self, sampler: Sampler, usage: Usage, seeding: Seeding) -> None:
        """Notes two draws that real generators would make alike: one state, and the same calls."""
        if not usage.seedings or usage.seedings[-1] is not seeding:
            usage.seedings.append(seeding)
        seeding.history = hash((seeding.history or seeding.source, sampler.method))
        if earlier := self._seen.get(seeding.history):
            self.repeats.add((earlier, sampler))
        elif len(self._seen) < _MAX_INDEXED:
            self._seen[seeding.history] = sampler


def _scaled(kept: _Kept, head: list[float], term: Array) -> Noise | None:
    """Describes the term as a multiple of the noise plus a constant, if it is that."""
    noise, drawn_head, (low, high) = kept.noise, kept.head, kept.ends
    if low == high or (noise.is_whole and head != drawn_head):
        return None
    factor = (head[high] - head[low]) / (drawn_head[high] - drawn_head[low])
    offset, slack = head[low] - factor * drawn_head[low], _TOLERANCE * abs(head[high] - head[low])
    if abs(offset) <= slack or len(head) < 4:  # too few values would fit any line
        offset = 0
    if not slack:
        return None
    for drawn, value in zip(drawn_head, head):
        if abs(factor * drawn + offset - value) > slack:
            return None
    if not np.abs(factor * noise.values.ravel() + offset - term.ravel()).max() <= 10 * slack:
        return None
    scale = noise.scale.reshape(term.shape) if np.ndim(noise.scale) else noise.scale
    return noise._replace(scale=factor * scale, values=term, centre=factor * noise.centre + offset)
