"""A finding: what testing a claim gives, under the heading of the audit that asked for it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Literal

from pydantic import ConfigDict, Field

from .charts import Curve, Interval, Panel, Strips
from .plan import Profile
from .policy import Use
from .records import Count, Hash, JsonObject, Number, Record
from .subject import Predecessor, Subject
from .trial import Trial, uses_row_count

# A privacy audit tests the guarantee, so its fail always counts. A risk may be high within it.
Topic = Literal["privacy", "risk", "utility"]

# "points" are percentage points, and "ratio" is a multiple. Shares and points are held as 0 to 1.
Unit = Literal["number", "share", "points", "count", "epsilon", "deviations", "ratio"]
Direction = Literal["at least", "at most", "below"]
_SUFFIXES = {"deviations": " SD", "ratio": "×"}


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"
    NOT_APPLICABLE = "not_applicable"


class State(StrEnum):
    """Where an audit, or a group of them, stands. Worst first."""

    FAIL = "fail"
    ERROR = "error"
    INCONCLUSIVE = "inconclusive"
    NOT_RUN = "not_run"
    WAIVED = "waived"
    NOT_AUDITED = "not_audited"
    PARTLY_AUDITED = "partly_audited"
    PASS = "pass"
    NOT_APPLICABLE = "not_applicable"  # says nothing either way

    @property
    def rank(self) -> int:
        return list(State).index(self)


class Named(Record):
    """One audit of one pair. The names are empty in a finding that no audit has taken up yet."""

    audit: str = ""
    synthesizer: str = ""
    dataset: str = ""

    @property
    def pair(self) -> tuple[str, str]:
        return self.synthesizer, self.dataset


class Heading(Named):
    """An audit that was selected for a pair."""

    profile: str = ""
    test: str = Field(default="", description="pytest's node id")
    audit_file_hash: Hash = ""
    statement: str = Field(default="", description="the test's docstring")
    parameters: dict[str, str] = Field(default_factory=dict)
    caveats: list[str] = Field(default_factory=list)
    waiver: str | None = Field(default=None, description="its reason")
    own: bool = Field(default=False, description="its name is not that of a built-in claim")

    @property
    def state(self) -> State:
        return State.NOT_RUN

    @property
    def claim_name(self) -> str:
        """The claim that it tests: until it has run, the one that it is named after."""
        return self.audit


class Change(Record):
    """A figure's median in two versions, over the same splits and seeds."""

    figure: str
    before: Number
    after: Number


class CheckResult(Record):
    """One figure behind a verdict, against its limit."""

    statement: str = Field(description="the figure's name, as a noun phrase")
    verdict: Verdict
    median: Number = Field(description="its value: the median, or what `share` of runs reach")
    threshold: Number = Field(description="its limit")
    direction: Direction
    unit: Unit = "number"
    values: list[Number] = Field(default_factory=list, description="in each run")
    trials: list[Count] = Field(
        default_factory=list, description="each value's place among the finding's trials"
    )
    worst: list[str] = Field(default_factory=list, description="columns, pairs, groups or lines")
    change: Change | None = Field(default=None, description="if its value is one")
    example: str = Field(default="", description="of what its limit allows; it follows from that")
    # A check that is exact, and no statistical test, leaves these out.
    interval: Interval = (None, None)
    share: Number = 1
    replicates: Count = 0
    levels: dict[Literal["pass", "fail"], Number] = Field(default_factory=dict)

    @property
    def is_met(self) -> bool:
        """Tells whether its value is within the limit, settled or not."""
        if self.direction == "below":
            return self.median < self.threshold
        is_least = self.direction == "at least"
        return self.median >= self.threshold if is_least else self.median <= self.threshold

    @property
    def value_text(self) -> str:
        return self._texts[0]

    @property
    def limit_text(self) -> str:
        return f"{self.direction} {self._texts[1]}"

    @property
    def allowed_change(self) -> str:
        """Words the limit of a `change`."""
        size = abs(self.threshold)
        amount = f"{100 * size:.0f} points" if self.unit == "share" else spell(size, self.unit)
        return f"a {'fall' if self.threshold < 0 else 'rise'} of {amount}"

    @property
    def _texts(self) -> tuple[str, str]:
        """Spells both with as many digits as it takes to tell them apart."""
        typed = typed_digits(self.threshold, self.unit, otherwise=0)
        for more_digits in range(typed, 11):  # a user's own measure may have any scale
            value, limit = (spell(x, self.unit, more_digits) for x in (self.median, self.threshold))
            if value != limit or math.isclose(self.median, self.threshold):
                break
        return value, limit


def spell(value: float, unit: Unit, more_digits: int = 0) -> str:
    if unit == "share":
        return f"{value:z.{more_digits + (0 < abs(value) < 0.01)}%}"
    if unit == "points":
        return f"{100 * value:z.{1 + more_digits}f} points"
    if unit == "count":
        return f"{value:z,.{more_digits}f}"
    if unit == "epsilon":
        return f"ε={value:.{3 + more_digits}g}"
    return f"{value:z,.{2 + more_digits}f}{_SUFFIXES.get(unit, '')}"


def typed_digits(limit: float, unit: Unit, *, otherwise: int) -> int:
    """Returns the `more_digits` with which a limit that was typed as 0.025 is not shown as 0.03.

    It is `otherwise` for a limit that needs three or more.
    """
    *shorter, longest = (re.sub(r"\D", "", spell(limit, unit, n)).rstrip("0") for n in range(4))
    return shorter.index(longest) if longest in shorter else otherwise


def failures_first(checks: Iterable[CheckResult]) -> list[CheckResult]:
    """Orders checks as every view shows them: failed, undecided and missed, undecided, passed."""
    return sorted(checks, key=lambda check: (State(check.verdict).rank, check.is_met))


class Remedy(Record):
    """One thing that would help."""

    text: str = Field(description="one sentence")
    lines: list[str] = Field(default_factory=list, description="to paste, or a command to run")
    place: str = Field(default="", description="where the lines go, such as the table's card")


class InnerAudit(Record):
    """An audit that the upgrade gate ran or compared."""

    audit: str
    is_privacy: bool
    before: Verdict | None = Field(description="null if it was not recorded, or not needed")
    now: Verdict | None = Field(description="null if it did not run")
    effect: Verdict = Field(default=Verdict.PASS, description="the best that the gate can still be")
    headline: str = ""
    waiver: str | None = Field(default=None, description="its reason")
    uses_row_count: bool | None = Field(default=None, description="as the trace found")

    @property
    def leaves_privacy_open(self) -> bool:
        return self.is_privacy and self.effect is not Verdict.PASS

    @property
    def reason(self) -> str:
        """Says why it holds up the gate."""
        if self.now is None:
            return f"{self.audit}, which the policy requires, did not run"
        if self.now is Verdict.PASS:
            return f"{self.audit} passes, so its waiver must be removed"
        if self.now is Verdict.FAIL and self.effect is not Verdict.FAIL:
            return f"{self.audit} fails, by a narrow margin"
        before, now = (str(each).replace("_", " ") for each in (self.before, self.now))
        if self.before not in (None, self.now):
            return f"{self.audit} went from {before} to {now}"
        state = {Verdict.FAIL: "fails", Verdict.ERROR: "ends in an error"}.get(
            self.now, f"is {now}"
        )
        return f"{self.audit} {state}{', as before' if self.before else ''}"


class Comparison(Record):
    """What the upgrade gate covered."""

    uses: list[Use] = Field(description="those for which accuracy was compared")
    left_out: dict[str, str] = Field(description="each with its reason")
    loosened: list[str] = Field(default_factory=list, description="margins above the default")
    accuracy: Verdict | None = Field(default=None, description="apart from the audits")
    harms: list[str] = Field(default_factory=list, description="what got worse, apart from them")
    near_misses: list[str] = Field(default_factory=list, description="worse, by about the margin")
    audits: list[InnerAudit]


class Finding(Heading):
    """A claim gives the keys down to `comparison`, with its headline as the `summary`.

    Running it adds the worst check to that summary, and what the verdict rests on.
    """

    model_config = ConfigDict(extra="allow")  # `details` shows keys that this version does not know

    verdict: Verdict
    summary: str = Field(description="its headline, and the check that is worst")
    headline: str = Field(default="", description="the claim's answer, in one sentence")
    notes: list[str] = Field(default_factory=list, description="what else a reader should know")
    remedies: list[Remedy] = Field(default_factory=list)
    measures: JsonObject = Field(default_factory=dict, description="the claim's figures")
    error_rate: Number | None = Field(
        default=None, description="of a wrong pass, and again of a wrong fail"
    )
    checks: list[CheckResult] = Field(default_factory=list)
    curves: list[Curve] = Field(default_factory=list)
    strips: Strips | None = None
    panel: Panel = Field(default_factory=dict)
    comparison: Comparison | None = None

    claim: str | None = None
    revision: int = Field(default=1, description="of the claim's procedure; 0 if not synthgate's")
    inner_revisions: dict[str, int] = Field(
        default_factory=dict, description="of the claims that this one ran"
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

    @property
    def state(self) -> State:
        return State.WAIVED if self.verdict is Verdict.FAIL and self.waiver else State(self.verdict)

    @property
    def claim_name(self) -> str:
        return self.claim or self.audit

    @property
    def first_sentence(self) -> str:
        """Its headline. Up to 0.4.0 a finding had none, and said everything in its summary."""
        return self.headline or self.summary

    @property
    def unmet_checks(self) -> list[CheckResult]:
        """Lists the checks that keep it from passing, worst first."""
        unmet = (check for check in self.checks if check.verdict is not Verdict.PASS)
        return [] if self.verdict is Verdict.PASS else failures_first(unmet)

    @property
    def predecessor(self) -> Predecessor | None:
        """What it was compared with, if it is the upgrade gate's."""
        return self.subject.predecessor if self.subject else None

    @property
    def is_recorded(self) -> bool:
        """Tells whether it is a gate that has recorded a baseline, and so compared nothing."""
        return (
            self.verdict is Verdict.NOT_APPLICABLE
            and self.predecessor is not None
            and self.predecessor.being_replaced
        )

    @property
    def inner_audits(self) -> list[InnerAudit]:
        return self.comparison.audits if self.comparison else []

    @property
    def leaves_privacy_open(self) -> bool:
        """Tells whether it is a gate that no waiver of its own, and no leniency, may let pass."""
        return any(inner.leaves_privacy_open for inner in self.inner_audits)

    @property
    def has_inner_leak(self) -> bool:
        return any(
            each.leaves_privacy_open and each.now is Verdict.FAIL for each in self.inner_audits
        )

    @property
    def inner_findings(self) -> list[Finding]:
        """Gives each audit that a gate ran as a finding of its own, under the gate's test."""
        return [
            Finding(
                **self.model_dump(include={"synthesizer", "dataset", "test"}),
                audit=inner.audit,
                topic="privacy" if inner.is_privacy else None,
                verdict=inner.now,
                summary=inner.headline,
                waiver=inner.waiver,
            )
            for inner in self.inner_audits
            if inner.now
        ]

    @property
    def is_a_trace(self) -> bool:
        """Tells whether it is the audit that judges the traces, which others only borrow."""
        return self.claim == "noise_trace" and any(trial.trace for trial in self.trials)

    @property
    def uses_row_count(self) -> bool | None:
        """Whether that audit saw the number of rows change the output. None if it did not try."""
        return uses_row_count(self.trials) if self.is_a_trace else None

    @property
    def out_of_time(self) -> bool:
        return bool(self.measures.get("out_of_time"))

    @property
    def details(self) -> JsonObject:
        """Its other keys, as they stand in the evidence."""
        shown = ("verdict", "summary", "measures")
        return {key: value for key, value in self.to_json().items() if key not in shown}

    def under(self, heading: Heading) -> Finding:
        """Returns the finding with its audit's heading, just as it will read from the evidence."""
        always: JsonObject = {"measures": {}, "trials": []}
        if self.leaves_privacy_open:
            heading = heading.changed(waiver=None)
        return Finding.model_validate(heading.to_json() | always | self.to_json())

    def __repr_args__(self) -> list[tuple[str, object]]:
        return [("verdict", self.verdict), ("summary", self.summary), ("measures", self.measures)]
