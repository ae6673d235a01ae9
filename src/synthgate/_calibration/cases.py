"""Truths to simulate. A close case lies just beside a threshold; a clear one, well away from it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from .. import claims
from .._adapters.planted.utility import SHAPES
from .._bench import Predecessor, Subject
from .._plan import Point
from ..claims._running import Claim
from .benches import (
    SUBJECT,
    Draw,
    discoveries,
    dispersions,
    fits_of,
    randomized_response,
    signals,
    spends,
)

Truth = Callable[[Point], float]

_CLOSE_SCALE, _CLEAR_SCALE = 0.1, 0.05
_WITH_BASELINE = replace(SUBJECT, has_baseline=True)
_UPGRADED = replace(SUBJECT, predecessor=Predecessor("old", subject=SUBJECT))


@dataclass(frozen=True)
class Case:
    claim: Claim
    name: str
    holds: bool
    clear: bool
    draw: Draw
    subject: Subject = SUBJECT
    arguments: dict[str, Any] = field(default_factory=dict)


def _utility(
    claim: Claim,
    close: dict[str, tuple[bool, Truth]],
    clear: dict[str, tuple[bool, Truth]],
    *,
    share: float = 0.5,
    **keys: Any,
) -> list[Case]:
    return [
        Case(claim, name, holds, is_clear, signals(truth, scale, share=share), **keys)
        for is_clear, scale, truths in [(False, _CLOSE_SCALE, close), (True, _CLEAR_SCALE, clear)]
        for name, (holds, truth) in truths.items()
    ]


def _flat(signal: float) -> Truth:
    return lambda _: signal


def _curve(usual: float, at: dict[float, float]) -> Truth:
    return lambda point: at.get(point.epsilon or 0, usual)


def _shape(name: str) -> Truth:
    return lambda point: SHAPES[name](point.epsilon or 0)


def _crossing(rows: Callable[[Point], float]) -> Truth:
    return lambda point: 0.5 + 0.45 * math.tanh(2 * math.log(point.rows / rows(point)))


def _sizes(*rows: float) -> Truth:
    return _crossing(lambda point: rows[SUBJECT.sizes.index(point.size or "a")])


def _cost(factor: float) -> Truth:
    return _crossing(lambda point: 1200 * factor ** math.log10(10 / (point.epsilon or 1)))


def _narrowed(factor: float) -> Truth:
    return _crossing(lambda point: 12_000 / (factor if point.drop else 1))


def _loss(usual: float, at_top: float) -> Truth:
    def truth(point: Point) -> float:
        loss = 0 if point.previous else at_top if point.epsilon == 4 else usual
        return 0.7 + 0.05 * (point.epsilon or 0) - loss

    return truth


def _subgroups(name: str, holds: bool, clear: bool, *by_group: float) -> Case:
    scale = _CLEAR_SCALE if clear else _CLOSE_SCALE
    draw = signals(_flat(0.9), scale, by_group=dict(zip("xyz", by_group, strict=True)))
    return Case(claims.subgroup_viability, name, holds, clear, draw)


_CLOSE_CURVES = {
    "top just not viable": (False, _curve(0.1, {4: 0.499})),
    "gain just too small": (False, _curve(0.7, {4: 0.799})),
    "neither high nor gaining": (False, _curve(0.899, {4: 0.998})),
    "drop just too large": (False, _curve(0, {2: 0.901, 4: 0.8})),
    "every part just true": (True, _curve(0.6, {0.1: 0.4, 4: 0.501})),
}
_CLEAR_CURVES = {name: (name not in ("flat", "falling"), _shape(name)) for name in SHAPES}
_JUST_VIABLE = {"just under": (False, _flat(0.499)), "just over": (True, _flat(0.501))}
_CLEARLY_VIABLE = {"at 0.3": (False, _flat(0.3)), "at 0.8": (True, _flat(0.8))}
_BUGS = {"a copier": None, "no noise": "no noise", "noise over N": "noise over n"}

CASES = [
    *_utility(claims.utility_recovery, _CLOSE_CURVES, _CLEAR_CURVES),
    *_utility(
        claims.recovery_is_general,
        {name: _CLOSE_CURVES[name] for name in ("gain just too small", "every part just true")},
        {name: _CLEAR_CURVES[name] for name in ("steady", "flat")},
        arguments={"classifiers": ["knn", "svm"], "metrics": ["auroc"]},
    ),
    *_utility(claims.viable_at_ratio, _JUST_VIABLE, _CLEARLY_VIABLE),
    *_utility(claims.reliably_viable, _JUST_VIABLE, _CLEARLY_VIABLE, share=0.8),
    *_utility(
        claims.baseline_gap_closes,
        {"gap 0.101": (False, _flat(0.899)), "gap 0.099": (True, _flat(0.901))},
        {"gap 0.3": (False, _flat(0.7)), "no gap": (True, _flat(1))},
        subject=_WITH_BASELINE,
    ),
    *_utility(
        claims.viability_boundary,
        {"flat just under": (False, _flat(0.499)), "just inside": (True, _sizes(29_900))},
        {"far outside": (False, _sizes(60_000)), "on a rung": (True, _sizes(10_000))},
    ),
    *_utility(
        claims.model_size_invariance,
        {"2.005×": (False, _sizes(4000, 6000, 8020)), "1.995×": (True, _sizes(4000, 6000, 7980))},
        {"3.7×": (False, _sizes(3000, 4000, 11_000)), "1.3×": (True, _sizes(4000, 4500, 5200))},
    ),
    *_utility(
        claims.privacy_cost_sublinear,
        {"10.02× for 10×": (False, _cost(10.02)), "9.98× for 10×": (True, _cost(9.98))},
        {"20× for 10×": (False, _cost(20)), "2.5× for 10×": (True, _cost(2.5))},
    ),
    *_utility(
        claims.dimension_reduction,
        {"1.099×": (False, _narrowed(1.099)), "1.101×": (True, _narrowed(1.101))},
        {"more rows needed": (False, _narrowed(0.7)), "2×": (True, _narrowed(2))},
    ),
    _subgroups("one just under", False, False, 0.9, 0.9, 0.499),
    _subgroups("all just over", True, False, 0.501, 0.501, 0.501),
    _subgroups("one at 0.3", False, True, 0.9, 0.9, 0.3),
    _subgroups("all from 0.7", True, True, 0.9, 0.8, 0.7),
    *(
        Case(
            claims.inference_validity,
            f"{rate:.1%}{how}",
            rate < 0.1,
            False,
            discoveries(rate, together=bool(how)),
        )
        for rate in (0.101, 0.099)
        for how in ("", ", all or none")
    ),
    Case(claims.inference_validity, "25%", False, True, discoveries(0.25, together=False)),
    Case(claims.inference_validity, "5%", True, True, discoveries(0.05, together=False)),
    *_utility(
        claims.no_regression,
        {
            "loss 0.101": (False, _loss(0.101, 0.101)),
            "loss 0.201 at one ε": (False, _loss(0, 0.201)),
            "every part just true": (True, _loss(0.079, 0.199)),
        },
        {},
        subject=_UPGRADED,
        arguments={"verdicts": []},
    ),
    *(
        Case(
            claims.no_regression,
            name,
            not loss,
            True,
            signals(_loss(loss, loss), _CLOSE_SCALE),
            _UPGRADED,
            {"verdicts": []},
        )
        for name, loss in [("unchanged", 0), ("loss 0.2", 0.2)]
    ),
    Case(claims.budget_respected, "spends 100.1%", False, False, spends(1.001)),
    Case(claims.budget_respected, "spends 100%", True, False, spends(1)),
    Case(claims.budget_respected, "the overspender", False, True, fits_of("overspend")),
    Case(claims.budget_respected, "the histogram", True, True, fits_of("none")),
    Case(claims.fresh_noise, "dispersion 2.99", False, False, dispersions(2.99)),
    Case(claims.fresh_noise, "dispersion 3.01", True, False, dispersions(3.01)),
    Case(claims.fresh_noise, "a fixed seed", False, True, fits_of("fixed seed")),
    Case(claims.fresh_noise, "the histogram", True, True, fits_of("none")),
    # A pass says only that ε is not above what the runs could have shown, so that is its threshold.
    Case(claims.no_domain_leak, "ε=0.5, as claimed", True, False, randomized_response(0.5)),
    Case(
        claims.no_domain_leak, "ε=1.8, just past its reach", False, False, randomized_response(1.8)
    ),
    Case(claims.no_domain_leak, "a domain from the data", False, True, fits_of("data domain")),
    Case(claims.no_domain_leak, "the histogram", True, True, fits_of("none")),
    Case(claims.empirical_epsilon, "ε=1, as claimed", True, False, randomized_response(1)),
    Case(
        claims.empirical_epsilon,
        "ε=3.4, just past its reach",
        False,
        False,
        randomized_response(3.4),
    ),
    Case(claims.empirical_epsilon, "ε=2", False, True, randomized_response(2)),
    *(Case(claims.empirical_epsilon, name, False, True, fits_of(f)) for name, f in _BUGS.items()),
    Case(claims.empirical_epsilon, "the histogram", True, True, fits_of("none")),
]
