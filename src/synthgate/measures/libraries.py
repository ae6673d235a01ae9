"""The versions that a score depends on, besides its measure's own revision."""

from __future__ import annotations

from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from ..model.measure import Measure


@cache
def scoring_libraries() -> dict[str, str]:
    """Returns their versions. It reads their metadata, since importing them takes seconds."""
    try:
        xgboost = version("xgboost-cpu")
    except PackageNotFoundError:
        xgboost = version("xgboost")
    return {"xgboost": xgboost, "scikit-learn": version("scikit-learn")}


def versions_of(measure: Measure[Any]) -> dict[str, int | str]:
    assert measure.revision
    return {"revision": measure.revision, **scoring_libraries()}
