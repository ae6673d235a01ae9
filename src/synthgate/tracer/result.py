"""What a trace is asked, and what it gives. `model/trace.py` describes the result's keys."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .places import Stack

_MORE_PLACES = 4


@dataclass(frozen=True)
class Order:
    functions: Mapping[str, Mapping[str, Any]]  # the noise functions that the card names
    shortcuts: bool
    replaces: bool  # the card's neighbours replace a row, and do not add one
    neighbours: int  # above 1 for every probe; with none, the fit is only recorded
    is_plain: bool = False  # an earlier trace found no hand-made noise, and steady clipping

    @property
    def is_first(self) -> bool:
        """The first trace is short, so it can afford every probe."""
        return self.neighbours > 1


@dataclass(frozen=True)
class Loss:
    mechanism: int
    kind: str
    size: float
    count: int = 1
    rate: float = 1
    shared_rate: float = 1
    is_opposed: bool = False


@dataclass
class Neighbours:
    least: list[Loss] = field(default_factory=list)
    most: list[Loss] = field(default_factory=list)
    error: float = 0


@dataclass
class Mechanism:
    place: str
    kind: str
    count: int
    scale: float
    sensitivity: float
    callers: list[str]
    drawn_at: list[str]


@dataclass
class Print:
    place: str
    noise: str
    twins: list[str]
    small_seed: bool


@dataclass
class Result:
    outcome: str = "explained"
    cause: str = ""
    place: str = ""
    other_places: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    detail: str = ""
    doubt: str = ""
    mechanisms: list[Mechanism] = field(default_factory=list)
    neighbours: list[Neighbours] = field(default_factory=list)
    threshold_delta: tuple[float, float] = (0, 0)
    batches: str = ""
    is_plain: bool = False
    uses_row_count: bool | None = None
    prints: list[Print] = field(default_factory=list)
    runs: int = 0
    seconds: float = 0
    megabytes: float = 0


def fault(outcome: str, cause: str, places: Stack, doubt: str = "") -> Result:
    """Returns a result that names the first of the places, and a few of the rest."""
    first, *rest = [*dict.fromkeys(places)] or [""]
    return Result(outcome, cause, first, rest[:_MORE_PLACES], doubt=doubt)
