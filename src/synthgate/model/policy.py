"""The release that the user plans, and the audits that it requires."""

from __future__ import annotations

import math
from typing import Literal

from pydantic import Field

from .records import JsonObject, Number, Record

Use = Literal["prediction", "statistics"]

# Part of the decision rule: a change to these is a new revision of it. Cheapest and most telling
# first, which is the order that they run in.
ALWAYS = (
    "budget_respected",
    "noise_trace",
    "fresh_noise",
    "contract",
    "no_domain_leak",
    "empirical_epsilon",
    "no_copied_rows",
)
FOR_USE: dict[Use, tuple[str, ...]] = {
    "prediction": ("useful_for_prediction",),
    "statistics": ("columns_preserved", "relationships_preserved"),
}
PRIVACY = tuple(audit for audit in ALWAYS if audit != "contract")


class Policy(Record):
    epsilon: Number
    delta: Number | None = Field(default=None, description="it replaces every card's")
    uses: list[Use] | None = Field(default=None, description="null for all that a table allows")
    also_require: list[str] = Field(default_factory=list)
    thresholds: dict[str, JsonObject] = Field(default_factory=dict, description="by audit")

    def per_row(self, rows_per_person: int) -> Policy:
        """By group privacy, k rows at ε / k each give a person ε."""
        return self.changed(epsilon=self.epsilon / rows_per_person)

    def row_delta(self, delta: float, rows_per_person: int) -> float:
        """At (e, d) for a row, k rows have a δ of d (exp(k e) - 1) / (exp(e) - 1)."""
        powers = (
            math.exp(min(self.epsilon * i / rows_per_person, 700)) for i in range(rows_per_person)
        )
        return delta / sum(powers)


def uses_of(policy: Policy | None, *, has_target: bool) -> list[Use]:
    if policy and policy.uses:
        return policy.uses
    return list(FOR_USE) if has_target else ["statistics"]


def utility_audits(policy: Policy | None, *, has_target: bool) -> list[str]:
    uses = uses_of(policy, has_target=has_target)
    return [audit for use, audits in FOR_USE.items() if use in uses for audit in audits]


def required_audits(policy: Policy | None, *, has_target: bool) -> list[str]:
    """With no policy they support nothing, and can still refute."""
    further = policy.also_require if policy else []
    return list(dict.fromkeys([*ALWAYS, *utility_audits(policy, has_target=has_target), *further]))
