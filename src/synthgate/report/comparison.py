"""Synthesizers side by side: a ranking, and the recovery paper's three views."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from ..measures.classifiers import auc_of
from ..model.charts import PanelScores
from ..model.finding import Finding
from ..model.trial import Trial, most_spent
from .wording import drawn_as

Panels = dict[str, dict[str, PanelScores]]  # by chart title, then synthesizer


@dataclass(frozen=True)
class Ranked:
    finding: Finding
    epsilon: float
    auc: float
    spent: str
    seconds: float
    memory: int


def rankings(findings: list[Finding]) -> dict[str, list[Ranked]]:
    """Per dataset with several synthesizers: best median AUC first, at the highest shared ε."""
    by_dataset: dict[str, dict[str, Finding]] = defaultdict(dict)
    for finding in drawn_as("recovery", findings):
        by_dataset[finding.dataset].setdefault(finding.synthesizer, finding)
    ranked = {}
    for dataset, own in by_dataset.items():
        grids = [{t.epsilon or 0 for t in _private(finding)} for finding in own.values()]
        if len(own) > 1 and (shared := set.intersection(*grids)):
            rows = [_ranked(finding, max(shared)) for finding in own.values()]
            ranked[dataset] = sorted(rows, key=lambda row: -row.auc)
    return ranked


def views(findings: list[Finding]) -> list[tuple[str, str, Panels]]:
    """Each view's heading, what it holds fixed, and its charts: Figures 2 to 4 of the paper."""
    classifiers: dict[str, Panels] = defaultdict(lambda: defaultdict(dict))
    metrics: dict[str, Panels] = defaultdict(lambda: defaultdict(dict))
    datasets: Panels = defaultdict(dict)
    for finding in findings:
        dataset, synthesizer = finding.dataset, finding.synthesizer
        for classifier, by_metric in finding.panel.items():
            for metric, scores in by_metric.items():
                if metric == "accuracy":
                    classifiers[dataset][_title(classifier)][synthesizer] = scores
                if classifier == "knn":
                    metrics[dataset][_title(metric)][synthesizer] = scores
                if (classifier, metric) == ("random_forest", "accuracy"):
                    datasets[dataset][synthesizer] = scores
    return [
        *([("Across datasets", "Random forest accuracy", datasets)] if datasets else []),
        *((f"Across classifiers, on {name}", "Accuracy", p) for name, p in classifiers.items()),
        *((f"Across metrics, on {name}", "KNN score", p) for name, p in metrics.items()),
    ]


def _title(name: str) -> str:
    return name.upper() if name in ("svm", "knn", "f1", "auroc") else name.replace("_", " ")


def _private(finding: Finding) -> list[Trial]:
    return [trial for trial in finding.trials if trial.role == "private" and trial.auc is not None]


def _ranked(finding: Finding, epsilon: float) -> Ranked:
    trials = [trial for trial in _private(finding) if trial.epsilon == epsilon]
    spent = most_spent([trial.epsilon_spent for trial in trials])
    return Ranked(
        finding,
        epsilon,
        auc=median(map(auc_of, trials)),
        spent=spent if spent == "unknown" else f"{spent:.2f}",
        seconds=median(trial.seconds for trial in trials),
        memory=max(trial.peak_memory_mb for trial in trials),
    )
