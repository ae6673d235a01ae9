"""Finds the declared claims, so that nothing else has to list them."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from pkgutil import walk_packages

from ..model.claim import Claim, Declaration, declaration_of
from ..model.finding import Finding

_HOMES = ("synthgate.claims", "synthgate.gate")


@cache
def builtin_claims() -> dict[str, Claim]:
    """Returns every declared claim by its name."""
    found: dict[str, Claim] = {}
    for home in _HOMES:
        for module in walk_packages(import_module(home).__path__, f"{home}."):
            for function in vars(import_module(module.name)).values():
                if declaration_of(function):
                    first = found.setdefault(function.__name__, function)
                    assert first is function, f"{function.__name__} is declared twice"
    return dict(sorted(found.items()))


@cache
def declarations() -> dict[str, Declaration]:
    return {
        name: declared
        for name, claim in builtin_claims().items()
        if (declared := declaration_of(claim))
    }


def claim_behind(finding: Finding) -> Claim | None:
    """Returns the built-in claim that gave this finding, if its revision is still today's."""
    declared = declarations().get(finding.claim or "")
    if declared is None or declared.revision != finding.revision:
        return None
    return builtin_claims()[finding.claim_name]


def gate_name() -> str:
    return next(name for name, declared in declarations().items() if declared.compares_versions)


def is_users(audit: str) -> bool:
    """Tells whether an audit of this name is one that the user wrote."""
    return audit not in builtin_claims()
