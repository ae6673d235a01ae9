"""Each synthesizer's utility against ε on one table, beside the ε that the policy plans."""

from __future__ import annotations

from collections import defaultdict
from statistics import median

from matplotlib.figure import Figure

from ..model.evidence import Evidence, Ranking
from .drawing import INK, log_axis, style, to_svg
from .measured import KEPT, measured


def draw(evidence: Evidence, dataset: str, ranking: Ranking, name: str) -> str:
    curves = _curves(evidence, dataset, ranking)

    def paint(figure: Figure) -> None:
        axes = figure.subplots()
        for index, (synthesizer, runs) in enumerate(curves.items()):
            colour, marker = style(index)
            epsilons = sorted(runs)
            medians = [median(runs[epsilon].values()) for epsilon in epsilons]
            axes.plot(epsilons, medians, color=colour, marker=marker, label=synthesizer)
        axes.axvline(ranking.epsilon, color=INK, linestyle=":", linewidth=1, label="the policy's ε")
        tried = [ranking.epsilon, *(epsilon for runs in curves.values() for epsilon in runs)]
        axes.set(
            xscale="log", xlim=(min(tried) / 1.6, max(tried) * 1.6), ylabel=f"Median {ranking.by}"
        )
        axes.set_ylim(min(0, axes.get_ylim()[0]), max(1.05, axes.get_ylim()[1]))
        axes.set_xlabel("ε (higher is less private)")
        log_axis(axes.xaxis)
        figure.legend(loc="outside right upper", frameon=False)

    return to_svg(paint, 2.1, name)


def _curves(
    evidence: Evidence, dataset: str, ranking: Ranking
) -> dict[str, dict[float, dict[int, float]]]:
    """Gathers scores on all rows by synthesizer, a release's total ε and replicate."""
    table = evidence.datasets[dataset]
    decided = evidence.decisions[ranking.places[0].synthesizer].datasets[dataset]
    assert decided.epsilon
    assert decided.row_epsilon
    curves: dict[str, dict[float, dict[int, float]]] = {
        p.synthesizer: defaultdict(dict) for p in ranking.places
    }
    for finding in evidence.findings:
        is_against_real = finding.measures.get("reference", {}).get("kind", "real") == "real"
        if finding.dataset == dataset and finding.synthesizer in curves and is_against_real:
            for trial, _, signal, scores in measured(finding):
                value = scores.get(KEPT) if ranking.by == KEPT else signal
                if (
                    value is not None
                    and trial.epsilon
                    and trial.is_plain
                    and trial.rows == table.training_rows
                ):
                    total = trial.epsilon * decided.epsilon / decided.row_epsilon
                    curves[finding.synthesizer][total][trial.replicate] = value
    return curves
