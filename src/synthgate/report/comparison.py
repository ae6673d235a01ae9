"""Synthesizers side by side: the recovery paper's three views."""

from __future__ import annotations

from collections import defaultdict

from ..model.charts import PanelScores
from ..model.finding import Finding

Panels = dict[str, dict[str, PanelScores]]  # by chart title, then synthesizer


def views(findings: list[Finding]) -> list[tuple[str, str, Panels]]:
    """Lists each view's heading, what it holds fixed, and its charts (the paper's Figures 2-4)."""
    classifiers: dict[str, Panels] = defaultdict(lambda: defaultdict(dict))
    metrics: dict[str, Panels] = defaultdict(lambda: defaultdict(dict))
    datasets: Panels = defaultdict(dict)
    for finding in findings:
        dataset, synthesizer = finding.dataset, finding.synthesizer
        for classifier, by_metric in finding.panel.items():
            for label, scores in by_metric.items():
                metric = label.partition(" ")[0]
                how = label.removeprefix(metric)  # " above chance", for a private table
                if metric == "accuracy":
                    classifiers[dataset][_title(classifier) + how][synthesizer] = scores
                if classifier == "knn":
                    metrics[dataset][_title(metric) + how][synthesizer] = scores
                if (classifier, metric) == ("random_forest", "accuracy"):
                    datasets[dataset + how][synthesizer] = scores
    listed = [("Across datasets", "Random forest accuracy", datasets)] if datasets else []
    listed += [(f"Across classifiers, on {name}", "Accuracy", p) for name, p in classifiers.items()]
    listed += [(f"Across metrics, on {name}", "KNN score", p) for name, p in metrics.items()]
    return listed


def _title(name: str) -> str:
    return name.upper() if name in ("svm", "knn", "f1", "auroc") else name.replace("_", " ")
