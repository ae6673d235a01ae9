"""The policy's ε and thresholds: giving them to a claim, and telling whether a finding had them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from numbers import Real

from ..claims.catalogue import procedure
from ..errors import InputError
from ..model.claim import Claim, Declaration, declaration_of, defaults_of
from ..model.finding import Finding
from ..model.policy import Policy
from ..model.records import JsonObject
from ..stats.arguments import positive_numbers


def under_policy(
    claim: Claim,
    given: Mapping[str, object],
    policy: Policy,
    *,
    audit: str,
    required: bool,
    chosen: Collection[str],
) -> JsonObject:
    """The claim's arguments. One that only repeats its default yields, unless it was `chosen`."""
    declared, arguments = declaration_of(claim), dict(given)
    if declared is None:
        return arguments
    defaults, is_builtin = defaults_of(claim), audit == claim.__name__
    stated = dict(policy.thresholds.get(audit, {})) if is_builtin else {}
    if declared.epsilon_argument == "epsilon" and defaults["epsilon"] is None:
        stated["epsilon"] = policy.epsilon
    elif declared.epsilon_argument == "epsilon" and required:
        is_open = is_builtin or "epsilon" not in given
        stated |= {"epsilon": policy.epsilon} if is_open else {}
    for name, value in stated.items():
        if name not in given or (name not in chosen and _same(given[name], defaults[name])):
            arguments[name] = value
    if declared.epsilon_argument == "epsilons" and required:
        try:
            grid = positive_numbers("epsilons", arguments.get("epsilons", defaults["epsilons"]))
        except InputError:
            return arguments  # the claim will say what is wrong with them
        if policy.epsilon not in grid:
            arguments["epsilons"] = sorted([*grid, policy.epsilon])
    return arguments


def departures(finding: Finding, policy: Policy) -> Iterator[str]:
    """The ways in which it is no test of the planned release."""
    claim = procedure(finding.claim, finding.revision)
    if not (claim and (declared := declaration_of(claim))):
        yield "its claim is not one of synthgate's, so it has no known error rate"
        return
    arguments, defaults = finding.arguments, defaults_of(claim)
    if declared.epsilon_argument:
        fitted = {t.epsilon for t in finding.trials if t.status == "ok" and t.epsilon}
        if policy.epsilon not in fitted:
            others = ", ".join(f"{epsilon:g}" for epsilon in sorted(fitted))
            yield (
                f"it has no fit at the policy's ε={policy.epsilon:g}, only at ε={others}; "
                f"leave {declared.epsilon_argument} out of its test"
            )
    if finding.own:
        return  # its test is the only place where its thresholds stand
    bar = defaults | policy.thresholds.get(finding.audit, {})
    if declared.epsilon_argument == "epsilons":
        lacking = set(bar["epsilons"]) - set(arguments["epsilons"])
        if listed := ", ".join(f"{epsilon:g}" for epsilon in sorted(lacking)):
            yield f"it leaves out ε={listed}; leave epsilons out of its test"
    for name, value in arguments.items():
        is_epsilon = name == declared.epsilon_argument
        is_epsilon |= name == "epsilon" and value == policy.epsilon
        if not is_epsilon and not _is_as_strict(declared, name, value, bar.get(name)):
            yield (
                f"it ran with {name} = {value}, and {bar.get(name)} is required; change its test, "
                "or state that under [tool.synthgate.policy.thresholds]"
            )


def loosened(finding: Finding, policy: Policy) -> Iterator[str]:
    claim = procedure(finding.claim, finding.revision)
    if claim and (declared := declaration_of(claim)):
        defaults = defaults_of(claim)
        for name, value in policy.thresholds.get(claim.__name__, {}).items():
            if not _is_as_strict(declared, name, value, defaults.get(name)):
                yield f"{claim.__name__}: {name} = {value} (the default is {defaults.get(name)})"


def _is_as_strict(declared: Declaration, name: str, value: object, bar: object) -> bool:
    """An argument with no known direction must be left as it is."""
    direction = declared.stricter.get(name) or {"min_": "higher", "max_": "lower"}.get(name[:4])
    if direction and isinstance(value, Real) and isinstance(bar, Real):
        return bool(bar <= value if direction == "higher" else value <= bar)
    return _same(value, bar)


def _same(value: object, other: object) -> bool:
    if isinstance(value, list | tuple) and isinstance(other, list | tuple):
        return list(value) == list(other)
    return isinstance(value, Real | str | None) and value == other
