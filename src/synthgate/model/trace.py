"""What tracing one fit's noise showed. It holds places and sizes, and no value."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from .records import Count, Number, Record


class Loss(Record):
    """`count` releases that each move by `size` times their noise's scale."""

    size: Number
    count: Count
    steps: Count = Field(default=0, description="of training, the row having been in `count`")
    sampled: tuple[Count, Count] | None = Field(
        default=None, description="of several rows: at least their uses, and their chances of one"
    )
    rate: Number | None = Field(default=None, description="of each step's sample, if it was seen")


class Mechanism(Record):
    place: str = Field(description="file and line")
    kind: Literal["laplace", "gaussian", "selection"]
    count: Count
    scale: Number
    sensitivity: Number = Field(description="the largest measured, for one release")
    losses: list[Loss] = Field(description="one for each neighbouring table")
    rate: Number = Field(default=1, description="of one Poisson sample, on which it all runs")


class Print(Record):
    """Two runs have the same `noise` only if they drew the same."""

    place: str
    noise: str
    scale: Number | None = Field(default=None, description="null for a sample of the rows")
    twins: list[str] = Field(
        default_factory=list, description="two places whose generators start in the noise's state"
    )
    small_seed: bool = Field(default=False, description="its generator's seed is below 2²⁰")


class Trace(Record):
    outcome: Literal[
        "explained",
        "bypass",
        "reused",
        "unmeasured",
        "lost",
        "unrepeatable",
        "too large",
        "misdrawn",
        "recorded",
    ]
    place: str = Field(default="", description="where that showed")
    detail: str = Field(default="", description="what differed there")
    misuse: str = Field(default="", description="what was wrong with the noise there")
    other_places: list[str] = Field(default_factory=list, description="where it showed too")
    doubt: str = Field(default="", description="what unknown to the trace could excuse a fault")
    prints: list[Print] = Field(default_factory=list, description="of a fit that was only recorded")
    columns: list[str] = Field(default_factory=list, description="those whose output changed")
    mechanisms: list[Mechanism] = Field(default_factory=list)
    uses_row_count: bool | None = Field(
        default=None, description="whether a longer table changed the output; null if not tried"
    )
    runs: Count = Field(description="the recording and its replays")
    seconds: Number = Field(default=0, description="for one replay")
    megabytes: Number = 0
