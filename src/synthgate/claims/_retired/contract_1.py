"""The contract that let fractions into a column of whole numbers."""

from __future__ import annotations

from ..._model.bench import Bench
from ..._model.claim import Declaration
from ..._model.finding import Judgement
from .._contract.contract import judge_contract


@Declaration(topic="utility", revision=1, on_pass="", on_fail="", cases=None, repeats_exactly=False)
def contract(bench: Bench, /, *, epsilon: float = 1) -> Judgement:
    return judge_contract(bench, epsilon, checks_whole_numbers=False)
