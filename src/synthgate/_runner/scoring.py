"""Train on synthetic rows, test on real ones."""

from __future__ import annotations

from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.table import Table

CHANCE = 0.5
_REVISION = 1  # raise it with any change here that can change a score
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@cache
def evaluator() -> dict[str, Any]:
    """Identifies the scoring, without the seconds that importing its libraries takes."""
    try:
        xgboost = version("xgboost-cpu")
    except PackageNotFoundError:
        xgboost = version("xgboost")
    return {
        "classifier": "xgboost",
        "metric": "roc_auc",
        "revision": _REVISION,
        "xgboost": xgboost,
        "scikit-learn": version("scikit-learn"),
    }


def score(train: Table, holdout: Table) -> dict[str, Any]:
    """ROC AUC of default XGBoost; for several classes, one against the rest, weighted by size."""
    from sklearn.metrics import roc_auc_score
    from xgboost import XGBClassifier

    learned, labels = np.unique(train.classes, return_inverse=True)
    if len(learned) < 2:
        return {"auc": CHANCE, "one_class": True}
    model = XGBClassifier(n_jobs=1, random_state=0).fit(_features(train), labels)
    predicted = dict(zip(learned, model.predict_proba(_features(holdout)).T, strict=True))
    tested, counts = np.unique(holdout.classes, return_counts=True)
    areas = [
        roc_auc_score(holdout.classes == label, predicted[label]) if label in predicted else CHANCE
        for label in tested
    ]
    return {"auc": float(np.average(areas, weights=counts)), "one_class": False}


def _features(table: Table) -> NDArray[np.float64]:
    return np.delete(table.values, table.target_index, axis=1).clip(-_FLOAT32_MAX, _FLOAT32_MAX)
