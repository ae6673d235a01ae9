"""Calibrates the ranking as if it were a claim: that some synthesizer beats another."""

from __future__ import annotations

from dataclasses import replace

from ..claims.utility.prediction import draw_predictions, useful_for_prediction
from ..model.bench import Bench, InnerBench
from ..model.case import SIMULATED, Case
from ..model.finding import Finding, Verdict
from ..model.records import JsonObject
from ..model.subject import Planned
from ..stats.comparing import beaten_by_each
from ..stats.judging import run_claim


def ranking(bench: Bench, /) -> Finding:
    """Ranks the subject's sizes, which stand for synthesizers."""
    values = {}
    for name in bench.subject.sizes:
        inner = InnerBench(bench, bench.subject, size=name)
        values[name] = run_claim(useful_for_prediction, inner, {}).measures["values"]
    beaten = beaten_by_each(values)
    verdict = Verdict.PASS if any(beaten.values()) else Verdict.INCONCLUSIVE
    return Finding(verdict=verdict, summary="", measures=beaten)


def cases() -> list[Case]:
    def case(name: str, *signals: float, clear: bool = False) -> Case:
        truth = {str(index): signal for index, signal in enumerate(signals)}

        def misstated(beaten: JsonObject) -> tuple[bool, bool]:
            return any(truth[a] <= truth[b] for a, others in beaten.items() for b in others), False

        return Case(
            name,
            draw_predictions(lambda point: truth[str(point.size)], 0.05 if clear else 0.1),
            holds=len(set(signals)) > 1,
            clear=clear,
            subject=replace(SIMULATED, sizes=tuple(truth), planned=Planned(1, {}, len(truth))),
            misstated=misstated,
        )

    return [
        case("two equals", 0.8, 0.8),
        case("two equals at the threshold, which get many looks", 0.5, 0.5),
        case("four equals", 0.55, 0.55, 0.55, 0.55),
        case("one just ahead of two", 0.801, 0.8, 0.8),
        case("one far ahead", 1, 0.6, clear=True),
    ]
