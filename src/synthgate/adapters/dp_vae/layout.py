"""Where each column lies in an encoded row."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate


@dataclass(frozen=True)
class Layout:
    """A vector holds one one-hot block per column, then one value per numeric column."""

    blocks: tuple[int, ...]
    continuous: int

    @property
    def discrete(self) -> int:
        return sum(self.blocks)

    @property
    def width(self) -> int:
        return self.discrete + self.continuous

    @property
    def starts(self) -> tuple[int, ...]:
        return tuple(accumulate(self.blocks[:-1], initial=0))
