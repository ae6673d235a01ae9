"""Audits of differentially private tabular synthesizers.

The public names load on first use, because pytest imports this package in every project that has
it installed.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import claims
    from ._errors import InputError
    from ._model.finding import Finding, Verdict
    from ._run.api import Audit

__all__ = ["Audit", "Finding", "InputError", "Verdict", "claims"]

_HOMES = {
    "Audit": "._run.api",
    "Finding": "._model.finding",
    "InputError": "._errors",
    "Verdict": "._model.finding",
}


def __getattr__(name: str) -> object:
    if name == "claims":
        return import_module(".claims", __name__)
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
