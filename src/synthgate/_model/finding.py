"""What testing a claim gives: a `Judgement`, which users see as a `Finding`."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from pydantic import ConfigDict, Field

from .charts import Curve, Interval, Panel, Strips
from .plan import Profile
from .records import Count, JsonObject, Number, Record
from .subject import Subject
from .trial import Trial

Topic = Literal["privacy", "utility"]


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"
    NOT_APPLICABLE = "not_applicable"


@dataclass(frozen=True)
class Finding:
    """`measures` holds the figures. `details` holds the finding's other keys in the evidence."""

    verdict: Verdict
    summary: str
    measures: JsonObject = field(default_factory=dict)
    details: JsonObject = field(default_factory=dict, repr=False)


class CheckResult(Record):
    """One tested statement behind a verdict."""

    statement: str
    verdict: Verdict
    median: Number = Field(description="or the value that `share` of runs reach")
    interval: Interval
    threshold: Number
    share: Number
    direction: Literal["at least", "at most", "below"]
    replicates: Count
    levels: dict[Literal["pass", "fail"], Number]


class Judgement(Record):
    """A claim gives the keys down to `panel`. Running it adds what they rest on."""

    model_config = ConfigDict(extra="allow")  # the `details` of a Finding that a user made

    verdict: Verdict
    summary: str
    measures: JsonObject = Field(default_factory=dict, description="the claim's figures")
    error_rate: Number | None = Field(
        default=None, description="of a wrong pass, and again of a wrong fail"
    )
    checks: list[CheckResult] = Field(default_factory=list)
    curves: list[Curve] = Field(default_factory=list)
    strips: Strips | None = None
    panel: Panel = Field(default_factory=dict)

    claim: str | None = None
    revision: int = Field(default=1, description="of the claim's procedure; 0 if not synthgate's")
    inner_revisions: dict[str, int] = Field(
        default_factory=dict, description="of the claims that this one ran; 1 where absent"
    )
    measure_revisions: dict[str, int | None] = Field(
        default_factory=dict, description="null for a user's own measure"
    )
    topic: Topic | None = None
    arguments: JsonObject = Field(
        default_factory=dict, description="the thresholds, defaults included"
    )
    subject: Subject | None = Field(default=None, description="all that the claim knew")
    plan: Profile | None = Field(default=None, description="the profile's grids and limits")
    trials: list[Trial] = Field(default_factory=list)

    @classmethod
    def of(cls, finding: Finding) -> Judgement:
        shown = {key: getattr(finding, key) for key in ("verdict", "summary", "measures")}
        return cls.model_validate(finding.details | shown)

    @property
    def out_of_time(self) -> bool:
        return bool(self.measures.get("out_of_time"))

    def as_finding(self) -> Finding:
        details = self.to_json()
        for key in ("verdict", "summary", "measures"):
            details.pop(key, None)
        return Finding(self.verdict, self.summary, self.measures, details)

    def adding(self, sentences: str) -> Judgement:
        return self.changed(summary=f"{self.summary} {sentences}")
