"""The contract that let fractions into a column of whole numbers."""

from __future__ import annotations

from ...model.bench import Bench
from ...model.claim import Declaration
from ...model.finding import Finding
from ..validity.contract import judge_contract


@Declaration(topic="utility", revision=1, on_pass="", on_fail="", cases=None, repeats_exactly=False)
def contract(bench: Bench, /, *, epsilon: float = 1) -> Finding:
    return judge_contract(bench, epsilon, checks_whole_numbers=False)
