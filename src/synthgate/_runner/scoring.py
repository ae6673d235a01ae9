"""Scores a synthetic table: mostly by training on its rows and testing on real ones."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.subgroups import members
from .._data.table import Table
from .metrics import measure
from .summaries import count_cells, count_discoveries

CHANCE = 0.5
XGBOOST = "xgboost"
BY_SUBGROUP = "xgboost_by_subgroup"
DISCOVERIES = "discoveries"
COUNTS = "counts"
_SUMMARIES = {DISCOVERIES: count_discoveries, COUNTS: count_cells}
# The recovery paper's classifiers, all with scikit-learn's defaults.
PANEL = {
    "naive_bayes": "naive_bayes.GaussianNB",
    "svm": "svm.SVC",
    "knn": "neighbors.KNeighborsClassifier",
    "decision_tree": "tree.DecisionTreeClassifier",
    "random_forest": "ensemble.RandomForestClassifier",
    "logistic_regression": "linear_model.LogisticRegression",
}
_REVISION = 1  # raise it with any change to a score record: here, in metrics.py or summaries.py
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@cache
def evaluator() -> dict[str, Any]:
    """Identifies the scoring, without the seconds that importing its libraries takes."""
    try:
        xgboost = version("xgboost-cpu")
    except PackageNotFoundError:
        xgboost = version("xgboost")
    return {"revision": _REVISION, "xgboost": xgboost, "scikit-learn": version("scikit-learn")}


def score(
    train: Table, holdout: Table | None, scorer: str = XGBOOST, groups: Sequence[str] = ()
) -> dict[str, Any]:
    if scorer in _SUMMARIES:
        return _SUMMARIES[scorer](train)
    assert holdout is not None
    return _classify(train, holdout, XGBOOST if scorer == BY_SUBGROUP else scorer, groups)


def _classify(
    train: Table, holdout: Table, classifier: str, groups: Sequence[str]
) -> dict[str, Any]:
    """`auc` is weighted by class size; `metrics` and their `chance` levels are not."""
    learned, labels = np.unique(train.classes, return_inverse=True)
    # A class that the model never saw has the same confidence for every row.
    confidence = np.zeros((len(holdout), max(learned.max(), holdout.classes.max()) + 1))
    predicted = np.full(len(holdout), learned[0])
    if len(learned) > 1:
        model = _model(classifier).fit(_features(train), labels)
        confidence[:, learned] = _confidence(model, _features(holdout))
        if classifier == XGBOOST:  # predicting is a good part of its cost, so do it once
            predicted = learned[confidence[:, learned].argmax(axis=1)]
        else:
            predicted = learned[model.predict(_features(holdout))]
    record = measure(holdout.classes, predicted, confidence) | {"one_class": len(learned) < 2}
    if groups:
        record["groups"] = {
            key: measure(holdout.classes[rows], predicted[rows], confidence[rows])["auc"]
            for key, rows in members(holdout, groups)
            if len(np.unique(holdout.classes[rows])) > 1
        }
    return record


def _model(classifier: str) -> Any:
    if classifier == XGBOOST:
        return import_module("xgboost").XGBClassifier(n_jobs=1, random_state=0)
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits

    module, _, name = PANEL[classifier].partition(".")
    model = getattr(import_module(f"sklearn.{module}"), name)()
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    threadpool_limits(1)  # every core already has a job
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(imputer, StandardScaler(), model)


def _confidence(model: Any, features: NDArray[np.float64]) -> NDArray[np.float64]:
    if hasattr(model, "predict_proba"):
        # Naive Bayes gives NaN when every synthetic feature is constant.
        return np.asarray(np.nan_to_num(model.predict_proba(features)))
    margin = np.asarray(model.decision_function(features))
    return np.column_stack([-margin, margin]) if margin.ndim == 1 else margin


def _features(table: Table) -> NDArray[np.float64]:
    return np.delete(table.values, table.target_index, axis=1).clip(-_FLOAT32_MAX, _FLOAT32_MAX)
