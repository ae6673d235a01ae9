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


class Mechanism(Record):
    place: str = Field(description="file and line")
    kind: Literal["laplace", "gaussian", "selection"]
    count: Count
    scale: Number
    sensitivity: Number = Field(description="the largest measured, for one release")
    losses: list[Loss] = Field(description="one for each neighbouring table")


class Trace(Record):
    outcome: Literal[
        "explained", "bypass", "reused", "unmeasured", "lost", "unrepeatable", "too large"
    ]
    place: str = Field(default="", description="where that showed")
    detail: str = Field(default="", description="what differed there")
    columns: list[str] = Field(default_factory=list, description="those whose output changed")
    mechanisms: list[Mechanism] = Field(default_factory=list)
    uses_row_count: bool | None = Field(
        default=None, description="whether a longer table changed the output; null if not tried"
    )
    runs: Count = Field(description="the recording and its replays")
    seconds: Number = Field(default=0, description="for one replay")
    megabytes: Number = 0
