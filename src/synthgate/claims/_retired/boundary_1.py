"""The search that fitted a reference for every replicate, however large the table."""

from __future__ import annotations

from collections.abc import Sequence

from ...model.bench import Bench
from ...model.claim import Declaration
from ...model.finding import Finding
from ..rows.boundary import find_boundary


@Declaration(topic="utility", revision=1, on_pass="", on_fail="", cases=None)
def viability_boundary(
    bench: Bench, /, *, epsilon: float = 10, min_signal: float = 0.5, also_at: Sequence[int] = ()
) -> Finding:
    return find_boundary(bench, epsilon, min_signal, also_at, one_reference=False)
