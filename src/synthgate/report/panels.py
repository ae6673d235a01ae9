"""Small charts side by side: each synthesizer's mean score over ε, and its range."""

from __future__ import annotations

import math
from statistics import fmean

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .comparison import Panels
from .drawing import INK, style, to_svg


def draw(panels: Panels, label: str, synthesizers: list[str], name: str) -> str:
    """Draws the panels. `synthesizers` fixes the colours, so that they agree across views."""
    columns = min(len(panels), 2)
    rows = math.ceil(len(panels) / columns)

    def paint(figure: Figure) -> None:
        grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        legend = {}
        for axes, (title, curves) in zip(grid, panels.items(), strict=False):
            for synthesizer, scores in curves.items():
                colour, marker = style(synthesizers.index(synthesizer))
                x = [point.x for point in scores.points]
                low = [point.min for point in scores.points]
                mean = [point.mean for point in scores.points]
                high = [point.max for point in scores.points]
                axes.vlines(x, low, high, color=colour, linewidth=0.8)
                (legend[synthesizer],) = axes.plot(x, mean, color=colour, marker=marker, ms=3.5)
            real = fmean(scores.real.mean for scores in curves.values())
            axes.axhline(real, color=INK, linestyle="--", linewidth=1)
            axes.set(title=title, ylim=(0, 1.03), xlim=(0, None))
        for unused in grid[len(panels) :]:
            unused.remove()
        for axes in grid[: len(panels)][-columns:]:
            axes.set_xlabel("ε")
        figure.supylabel(label, fontsize="medium")
        legend["real rows"] = Line2D([], [], color=INK, linestyle="--", linewidth=1)
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)

    return to_svg(paint, 0.8 + 1.8 * rows, name)
