"""The viability paper's figures: means with their standard deviations, on a log axis."""

from __future__ import annotations

import math
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..model.records import JsonObject
from .drawing import INK, log_axis, style, to_svg
from .viability import Lines

_BAND = (50, 300)  # N/d
_NON_PRIVATE = "no privacy"


def draw(charts: dict[str, Lines], name: str, *, by_ratio: bool = False) -> str:
    columns = min(len(charts), 2)
    rows = math.ceil(len(charts) / columns)
    names = list(dict.fromkeys(line for lines in charts.values() for line in lines))

    def paint(figure: Figure) -> None:
        grid = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        legend = {}
        for axes, (title, lines) in zip(grid, charts.items(), strict=False):
            for line, runs in lines.items():
                legend[line] = _line(axes, runs, names.index(line), dashed=line == _NON_PRIVATE)
            axes.axhline(0.5, color=INK, linestyle="--" if by_ratio else ":", linewidth=0.9)
            if by_ratio:
                ends = [axes.axvline(x, color=INK, linestyle="-.", linewidth=0.8) for x in _BAND]
                legend[f"N/d from {_BAND[0]} to {_BAND[1]}"] = ends[0]
            axes.set(title=fill(title, 60 // columns), xscale="log")
            log_axis(axes.xaxis)
        for unused in grid[len(charts) :]:
            unused.remove()
        for axes in grid[: len(charts)][-columns:]:
            axes.set_xlabel("N/d" if by_ratio else "Training rows N")
        figure.supylabel("Signal kept" if by_ratio else "AUC", fontsize="medium")
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)

    return to_svg(paint, 1.1 + 2.1 * rows, name)


def _line(axes: Axes, runs: dict[float, list[float]], index: int, *, dashed: bool) -> Any:
    colour, marker = style(index)
    xs = sorted(runs)
    means = [np.mean(runs[x]) for x in xs]
    spreads = [float(np.std(runs[x], ddof=1)) if len(runs[x]) > 1 else 0 for x in xs]
    axes.errorbar(xs, means, spreads, fmt="none", ecolor=colour, elinewidth=0.8)
    return axes.plot(xs, means, "--" if dashed else "-", color=colour, marker=marker, ms=3.5)[0]


def draw_cost(measures: JsonObject, name: str) -> str:
    """Draws rows needed against noise, beside what theory predicts from the least noisy point."""
    entries = sorted(measures["by_epsilon"], key=lambda entry: entry["noise"])
    anchor = next(entry for entry in entries if entry["rows"])
    symbol = "σ" if measures["noise"] == "noise_multiplier" else "1/ε"

    def paint(figure: Figure) -> None:
        axes = figure.subplots()
        noise = np.array([entry["noise"] for entry in entries])
        for power, dashes, label in [(1, "--", f"N ∝ {symbol}"), (2, ":", f"N ∝ ({symbol})²")]:
            predicted = anchor["rows"] * (noise / anchor["noise"]) ** power
            axes.plot(noise, predicted, dashes, color=INK, label=label.replace("(σ)", "σ"))
        colour, marker = style(0)
        rows = [entry["rows"] or math.nan for entry in entries]
        axes.plot(noise, rows, color=colour, marker=marker, label="measured, in its bracket")
        for entry in entries:
            low, high = entry["bracket"]
            if low and high:
                axes.vlines(entry["noise"], low, high, color=colour, linewidth=0.8)
            else:
                axes.plot(entry["noise"], low or high, "^" if low else "v", color=colour, mfc="w")
        axes.set(xscale="log", yscale="log", xlabel=f"Noise {symbol}", ylabel="Rows needed")
        axes.set_xticks(noise, [f"{e['noise']:.2g}\nε={e['epsilon']:g}" for e in entries])
        axes.minorticks_off()
        log_axis(axes.yaxis)
        axes.legend(frameon=False)

    return to_svg(paint, 3.2, name)
