"""What tracing one fit's noise showed. It holds places and sizes, and no value."""

from __future__ import annotations

from typing import Literal

from pydantic import ConfigDict, Field

from .records import Count, Number, Record

Kind = Literal["laplace", "gaussian", "selection"]


class _TraceRecord(Record):
    """Keeps the keys that it does not know, so that the traces of earlier releases open whole."""

    model_config = ConfigDict(extra="allow")


class Loss(Record):
    """`count` measurements that each move by `size` times their noise's scale."""

    mechanism: Count = Field(default=0, description="its position among the mechanisms")
    kind: Kind
    size: Number
    count: Count = 1
    rate: Number = Field(default=1, description="of the Poisson sample that each has to itself")
    shared_rate: Number = Field(default=1, description="of one Poisson sample, on which all run")
    is_opposed: bool = Field(default=False, description="the other table moves it as far back")


class Neighbours(Record):
    """The losses between two tables that differ in one row."""

    least: list[Loss] = Field(description="what they are at least")
    most: list[Loss] = Field(description="what they are at most, if the trace is explained")
    error: Number = Field(default=0, description="the standard error of the sizes, as a share")


class Mechanism(_TraceRecord):
    place: str = Field(description="file and line")
    kind: Kind
    count: Count
    scale: Number
    sensitivity: Number = Field(description="the largest measured, for one measurement or step")
    callers: list[str] = Field(default_factory=list, description="lines that call that line")
    drawn_at: list[str] = Field(default_factory=list, description="the draws that it rests on")


class Print(_TraceRecord):
    """Two runs have the same `noise` only if they drew the same."""

    place: str
    noise: str
    twins: list[str] = Field(
        default_factory=list, description="two places whose generators start in the noise's state"
    )
    small_seed: bool = Field(default=False, description="its generator's seed is below 2²⁰")


class Trace(_TraceRecord):
    outcome: Literal[
        "explained",
        "bypass",
        "reused",
        "unmeasured",
        "unrepeatable",
        "misdrawn",
        "recorded",
        "lost",  # up to 0.4.0
        "too large",  # up to 0.4.0
    ]
    cause: str = Field(default="", description="of any outcome but explained and recorded")
    place: str = Field(default="", description="where that showed")
    other_places: list[str] = Field(default_factory=list, description="the lines that follow")
    detail: str = Field(default="", description="what was wrong with a named function's draws")
    doubt: str = Field(default="", description="what unknown to the trace could excuse a fault")
    prints: list[Print] = Field(default_factory=list, description="of a fit that was only recorded")
    columns: list[str] = Field(default_factory=list, description="those whose output changed")
    mechanisms: list[Mechanism] = Field(default_factory=list)
    neighbours: list[Neighbours] = Field(default_factory=list)
    threshold_delta: tuple[Number, Number] = Field(
        default=(0, 0), description="the least and most chance that a lone row's cell shows"
    )
    batches: Literal["", "poisson", "shuffled", "random", "whole"] = Field(
        default="", description="what its training steps run on, if it has any"
    )
    is_plain: bool = Field(
        default=False, description="none of its noise is hand-made, and its clipping is steady"
    )
    uses_row_count: bool | None = Field(
        default=None, description="whether a longer table changed the output; null if not tried"
    )
    runs: Count = Field(description="the recording and its replays")
    seconds: Number = Field(default=0, description="for one run")
    megabytes: Number = 0
