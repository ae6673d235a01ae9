"""Audits of differentially private tabular synthesizers.

The public names are `synthgate.claims`, `Finding` and `Verdict`. They load on first use, because
pytest imports this package in every project that has it installed.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import claims
    from ._finding import Finding, Verdict

__all__ = ["Finding", "Verdict", "claims"]


def __getattr__(name: str) -> object:
    if name == "claims":
        return import_module(".claims", __name__)
    if name in __all__:
        return getattr(import_module("._finding", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
