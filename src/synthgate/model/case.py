"""A calibration case: simulated trials for which a claim is known to hold, or not to."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, field

from .bench import Request
from .records import JsonObject
from .subject import Subgroup, Subject
from .trial import Trial

Noise = Callable[[float], float]  # a quantile function with a median of zero
Draw = Callable[[Request, random.Random, Noise], Trial]

SIMULATED = Subject(
    synthesizer="planted",
    dataset="simulated",
    full_rows=30_000,
    dimension=40,
    has_baseline=False,
    sizes=("a", "b", "c"),
    widths={"wide": 22, "first": 11, "second": 5},
    subgroups=tuple(Subgroup(key, key, 10_000, 3000) for key in ("x", "y", "z")),
    table_rows=37_500,
    holdout_rows=7500,
    adjacency="add-remove",
)


@dataclass(frozen=True)
class Case:
    """A `clear` case lies well away from every threshold. Any other lies just beside one."""

    name: str
    draw: Draw
    holds: bool
    clear: bool
    subject: Subject = SIMULATED
    arguments: JsonObject = field(default_factory=dict)
    # For figures that are tested too: whether they are too good, and whether too bad.
    misstated: Callable[[JsonObject], tuple[bool, bool]] = lambda _: (False, False)
