"""Finds the declared claims, so that nothing else has to list them."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from itertools import chain
from pkgutil import walk_packages

from ..model.claim import Claim, Declaration, declaration_of

_HOMES = ("synthgate.claims", "synthgate.gate")


@cache
def _procedures() -> dict[tuple[str, int], Claim]:
    found: dict[tuple[str, int], Claim] = {}
    packages = map(import_module, _HOMES)
    for module in chain(*(walk_packages(p.__path__, f"{p.__name__}.") for p in packages)):
        for function in vars(import_module(module.name)).values():
            if declared := declaration_of(function):
                key = function.__name__, declared.revision
                assert found.setdefault(key, function) is function, f"{key} is declared twice"
    return dict(sorted(found.items()))


@cache
def live_claims() -> dict[str, Claim]:
    """The latest revision of each."""
    return {name: function for (name, _), function in _procedures().items()}


def procedure(name: str | None, revision: int) -> Claim | None:
    return _procedures().get((name or "", revision))


@cache
def declarations() -> dict[str, Declaration]:
    return {name: own for name, claim in live_claims().items() if (own := declaration_of(claim))}


def gate_name() -> str:
    return next(name for name, own in declarations().items() if own.compares_versions)


def is_own(audit: str) -> bool:
    """Whether an audit of this name is the user's own."""
    return audit not in live_claims()
