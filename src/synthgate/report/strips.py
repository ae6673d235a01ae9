"""A row of dots for each thing that a finding measured, against its threshold."""

from __future__ import annotations

from textwrap import fill

from matplotlib.figure import Figure

from ..model.charts import Strips
from .drawing import BAD, BAD_GROUND, GOOD, GOOD_GROUND, INK, style, to_svg


def draw(strips: Strips, name: str) -> str:
    rows, threshold = strips.rows, strips.threshold
    colour, marker = style(0)

    def paint(figure: Figure) -> None:
        axes = figure.subplots()
        for level, row in enumerate(rows):
            values = row.values
            fan = [level + 0.5 * ((i + 0.5) / len(values) - 0.5) for i in range(len(values))]
            axes.plot(values, fan, marker, color=colour, ms=3.6, alpha=0.6)
            low, high = row.interval
            if low is not None and high is not None:
                axes.hlines(level, low, high, color=colour, linewidth=9, alpha=0.25)
            axes.plot(row.estimate, level, "|", color=INK, ms=15, mew=2)
        shown = [
            0,
            threshold,
            *(x for r in rows for x in (*r.values, r.estimate, *r.interval) if x),
        ]
        margin = 0.15 * (max(shown) - min(shown) or 1)
        left, right = min(shown) - margin / 3, max(shown) + margin
        good, bad = ("holds", GOOD, GOOD_GROUND), ("does not hold", BAD, BAD_GROUND)
        below, above = (good, bad) if strips.passes == "below" else (bad, good)
        word, ink, ground = below
        axes.axvspan(threshold, left, color=ground, linewidth=0, zorder=0)
        axes.set_title(f"◀ {word}", loc="left", color=ink)
        word, ink, ground = above
        axes.axvspan(threshold, right, color=ground, linewidth=0, zorder=0)
        axes.set_title(f"{word} ▶", loc="right", color=ink)
        axes.axvline(threshold, color=INK, linestyle="--", linewidth=0.9)
        axes.set_yticks(range(len(rows)), [fill(row.name, 24, max_lines=2) for row in rows])
        axes.set(xlim=(left, right), ylim=(len(rows) - 0.4, -0.6))
        axes.set_xlabel(fill(f"{strips.label} (threshold {threshold:g})", 50))

    return to_svg(paint, 1 + 0.38 * len(rows), name)
