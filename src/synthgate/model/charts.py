"""What a finding gives the report to draw."""

from __future__ import annotations

from typing import Literal

from pydantic import ConfigDict, Field

from .records import Number, Record
from .trial import Flag

Interval = tuple[Number | None, Number | None]  # an open end is None


class CurvePoint(Record):
    x: Number
    flags: list[Flag]
    aucs: list[Number]
    signals: list[Number]
    scouts: list[Number]
    median: Number
    interval: Interval
    mean: Number
    sd: Number | None
    min: Number
    max: Number


class Series(Record):
    name: str
    points: list[CurvePoint]


class Span(Record):
    """A shaded stretch of the x axis."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    label: str
    start: Number = Field(validation_alias="from", serialization_alias="from")
    to: Number


class Curve(Record):
    """Signal over ε or over N."""

    axis: Literal["epsilon", "rows"]
    threshold: Number
    refused: list[Number]
    span: Span | None
    series: list[Series]


class Strip(Record):
    name: str
    values: list[Number]
    estimate: Number
    interval: Interval


class Strips(Record):
    """For claims with no x axis: a row of dots for each thing that was measured."""

    label: str
    threshold: Number
    passes: Literal["above", "below"]
    rows: list[Strip]
    caption: str


class Spread(Record):
    mean: Number
    min: Number
    max: Number


class SpreadAt(Spread):
    x: Number


class PanelScores(Record):
    """One classifier's metric over splits: on the real rows, and at each ε."""

    real: Spread
    points: list[SpreadAt]


Panel = dict[str, dict[str, PanelScores]]  # by classifier, then metric
