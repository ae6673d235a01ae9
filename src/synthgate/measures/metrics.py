"""The recovery paper's six metrics, each with its chance level.

A useless model can max out a metric: calling every row positive has a recall of 1. So chance is
what this model would score if it made the same predictions for shuffled rows.
"""

from __future__ import annotations

from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from ..model.records import JsonObject

METRICS = ("accuracy", "precision", "recall", "f1", "auroc", "average_precision")


class Performance(TypedDict):
    """`auc` is weighted by class size; `metrics` and their `chance` levels are not."""

    auc: float
    metrics: dict[str, float]
    chance: dict[str, float]
    one_class: NotRequired[bool]
    is_above_chance: NotRequired[bool]  # for a private table: `metrics` are less their chance level
    groups: NotRequired[dict[str, float]]  # the AUC within each subgroup that has two classes


def performance(
    truth: NDArray[np.intp], predicted: NDArray[np.intp], confidence: NDArray[np.float64]
) -> Performance:
    """Computes every metric and its chance level.

    With two classes the later label is positive; with more, classes are averaged unweighted.
    """
    from sklearn.metrics import average_precision_score, roc_auc_score

    classes = np.unique(truth)
    actual, called = truth[:, None] == classes, predicted[:, None] == classes
    prevalence, rate = actual.mean(axis=0), called.mean(axis=0)
    areas = np.array([roc_auc_score(truth == label, confidence[:, label]) for label in classes])
    counted = slice(1, None) if len(classes) == 2 else slice(None)

    def from_hits(hits: NDArray[np.float64]) -> dict[str, float]:
        per_class = {
            "precision": np.divide(hits, rate, out=np.zeros_like(hits), where=rate > 0),
            "recall": hits / prevalence,
            "f1": 2 * hits / (prevalence + rate),
        }
        means = {name: float(values[counted].mean()) for name, values in per_class.items()}
        return {"accuracy": float(hits.sum())} | means

    metrics = from_hits((actual & called).mean(axis=0)) | {"auroc": float(areas[counted].mean())}
    chance = from_hits(prevalence * rate) | {"auroc": 0.5}
    if len(classes) == 2:
        precision = average_precision_score(actual[:, 1], confidence[:, classes[1]])
        metrics["average_precision"] = float(precision)
        chance["average_precision"] = float(prevalence[1])
    weighted = float(np.average(areas, weights=actual.sum(axis=0)))
    return {"auc": weighted, "metrics": metrics, "chance": chance}


def above_chance(score: JsonObject) -> JsonObject:
    """Gives each metric less its chance level, since those levels are shares of held-out rows."""
    if "metrics" not in score:
        return score
    leads = {name: value - score["chance"][name] for name, value in score["metrics"].items()}
    return score | {"metrics": leads, "chance": dict.fromkeys(leads, 0), "is_above_chance": True}
