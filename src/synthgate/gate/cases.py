"""The gate's calibration cases."""

from __future__ import annotations

from dataclasses import replace

from ..claims.fidelity.columns import columns_preserved
from ..claims.simulation.cases import CLOSE_SCALE
from ..claims.simulation.draws import Truth, draw_signals
from ..claims.simulation.fidelity import draw_fidelity
from ..model.case import SIMULATED, Case
from ..model.plan import Point
from ..model.subject import Planned, Predecessor

_UPGRADED = replace(SIMULATED, predecessor=Predecessor("old", subject=SIMULATED))
_WITH_POLICY = replace(_UPGRADED, planned=Planned(1, {columns_preserved.__name__: {}}))


def cases() -> list[Case]:
    return [
        _of_curve("loss 0.101", 0.101, 0.101, holds=False, clear=False),
        _of_curve("loss 0.201 at one ε", 0, 0.201, holds=False, clear=False),
        _of_curve("every part just true", 0.079, 0.199, holds=True, clear=False),
        _of_curve("unchanged", 0, 0, holds=True, clear=True),
        _of_curve("loss 0.2", 0.2, 0.2, holds=False, clear=True),
        _of_policy("a column 0.101 further", 0.101, 0, holds=False, clear=False),
        _of_policy("a column and the dependence just true", 0.099, 0.149, holds=True, clear=False),
        _of_policy("unchanged, with a policy", 0, 0, holds=True, clear=True),
        _of_policy("half the dependence lost", 0, 0.4, holds=False, clear=True),
    ]


def _losing(usual: float, at_top: float) -> Truth:
    def truth(point: Point) -> float:
        loss = 0 if point.previous else at_top if point.epsilon == 4 else usual
        return 0.7 + 0.05 * (point.epsilon or 0) - loss

    return truth


def _of_curve(name: str, usual: float, at_top: float, *, holds: bool, clear: bool) -> Case:
    draw = draw_signals(_losing(usual, at_top), CLOSE_SCALE)
    return Case(name, draw, holds, clear, _UPGRADED, {"verdicts": []})


def _of_policy(name: str, further: float, lost: float, *, holds: bool, clear: bool) -> Case:
    def truth(point: Point) -> tuple[float, float, float]:
        return (0.3, 0.8, 0.1) if point.previous else (0.3 + further, 0.8 - lost, 0.1)

    draw = draw_fidelity(truth, 0.03, beside=draw_signals(_losing(0, 0), CLOSE_SCALE))
    return Case(name, draw, holds, clear, _WITH_POLICY, {"verdicts": []})
