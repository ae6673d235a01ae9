"""What both claims about a table's likeness share: several figures, each with a limit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...model.finding import Verdict
from ...model.plan import Point
from ...model.records import JsonObject
from ...stats.checks import Assessment, Check, Reading

NAMED, DRAWN = 3, 15  # columns or pairs


@dataclass(frozen=True)
class Figure:
    """One thing that a pass promises of the median run."""

    key: str
    name: str  # as a noun
    words: str  # as a sentence, with {} for the value
    spell: Callable[[float], str] = "{:z.0%}".format
    is_least: bool = False  # higher is better

    def check(self, point: Point, limit: float) -> Check:
        return Check(self.name, point, limit, group=self.key, at_most=not self.is_least)

    def describe(self, reading: Reading, where: str) -> str:
        """Words the median, the spread between runs and the limit."""
        runs = reading.values
        value, lowest, highest, limit = (
            self.spell(number)
            for number in (reading.estimate, min(runs), max(runs), reading.check.threshold)
        )
        bound = "at least" if self.is_least else "at most"
        said = f"{self.words.format(value)} (runs from {lowest} to {highest}; {bound} {limit})"
        return f"{said}: {where}." if where else f"{said}."


def at_fault(assessed: Assessment) -> list[str]:
    """Lists the figures that fail or whose median misses, or else those that are undecided."""
    unmet = [r for r in assessed.readings if r.verdict is not Verdict.PASS]
    missed = [r for r in unmet if not r.check.is_met_by(r.estimate)]
    return [str(reading.check.group) for reading in missed or unmet]


def sentences(figures: Sequence[Figure], assessed: Assessment, where: dict[str, str]) -> list[str]:
    """Words the figures that are at fault, each with `where` it is worst. A pass words them all."""
    shown = at_fault(assessed)
    return [
        figure.describe(reading, where.get(figure.key, "") if shown else "")
        for figure, reading in zip(figures, assessed.readings, strict=True)
        if figure.key in shown or not shown
    ]


def measured(assessed: Assessment) -> JsonObject:
    """Gives each figure's median by its key, and under `spread` its lowest and highest run."""
    readings = {str(reading.check.group): reading for reading in assessed.readings}
    spread = {key: [min(each.values), max(each.values)] for key, each in readings.items()}
    return {key: each.estimate for key, each in readings.items()} | {
        "runs": len(assessed.readings[0].values),
        "spread": spread,
    }
