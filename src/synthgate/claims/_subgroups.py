"""Is the synthetic data as good for each declared subgroup as it needs to be?"""

from __future__ import annotations

from typing import Any

from .._bench import Bench, Subject
from .._data.subgroups import Subgroup
from .._finding import Finding, Verdict
from .._plan import Point
from .._runner.scoring import BY_SUBGROUP, CHANCE
from . import _describing as describe
from ._checks import Check, all_of, decide
from ._running import NotApplicable, require_above
from ._signal import LEARNABLE, Signals

_MIN_HELD_OUT = 10  # rows of a group's second class; with fewer, its AUC is mostly noise
_MAX_LISTED = 4
_TOO_SMALL, _NO_SIGNAL = "too small to judge", "at chance even on real rows"


class _GroupSignals(Signals):
    scorers = (BY_SUBGROUP,)


def subgroup_viability(
    bench: Bench, /, *, epsilon: float = 10, min_signal: float = 0.5, allow_unjudged: bool = False
) -> Finding:
    """Trained on all rows, signal reaches `min_signal` within each of the card's subgroups.

    A group that cannot be judged stands in the way of a pass, unless `allow_unjudged` is set.
    """
    require_above(0, epsilon=epsilon, min_signal=min_signal)
    subject = bench.subject
    if not subject.subgroups:
        raise NotApplicable('declares no subgroups. Add subgroups = ["sex"] to the dataset card.')
    signals = _GroupSignals(bench)
    unjudged = {g: reason for g in subject.subgroups if (reason := _obstacle(signals, g))}
    aside = _name_unjudged(unjudged)
    judged = [group for group in subject.subgroups if group not in unjudged]
    if not judged:
        raise NotApplicable(
            f"has no subgroup that can be judged.{aside} Each needs {_MIN_HELD_OUT} held-out rows "
            "of two classes."
        )
    point = Point(epsilon, subject.full_rows)
    checks = {g: Check(f"signal for {g.name}", point, min_signal, group=g.key) for g in judged}
    outcome = decide(signals, all_of(*checks.values()))
    readings = {group: outcome.reading(check) for group, check in checks.items()}
    judged.sort(key=lambda group: readings[group].estimate)
    cited = next((g for g in judged if readings[g].verdict is outcome.verdict), judged[0])

    verdict, summary = outcome.verdict, f"{subject} {describe.IS[outcome.verdict]} viable for each"
    if unjudged and verdict is Verdict.PASS:
        summary += " subgroup that can be judged"
        if not allow_unjudged:
            verdict = Verdict.INCONCLUSIVE
            aside += " Merge such groups in the card, or accept them with allow_unjudged=True."
    else:
        summary += " subgroup"
    summary += (
        f" at ε={epsilon:g}: {'the worst is ' if cited is judged[0] else ''}{cited.name} (N/d = "
        f"{_ratio(subject, cited):.3g}), with a signal of {describe.estimate(readings[cited])}, "
        f"and {min_signal:.2f} is needed.{aside}"
    )
    entries = [
        _entry(subject, g) | {"signal": readings[g].estimate, "verdict": readings[g].verdict.value}
        for g in judged
    ]
    entries += [
        _entry(subject, g) | {"signal": None, "verdict": why} for g, why in unjudged.items()
    ]
    strips = (describe.Strip.of(group.name, readings[group]) for group in judged)
    return describe.finding(
        signals,
        verdict,
        summary,
        {"groups": entries},
        readings=[readings[group] for group in judged],
        undecided=outcome.decisive if outcome.verdict is Verdict.INCONCLUSIVE else [],
        drawn=describe.strips("Signal kept", min_signal, "above", strips),
    )


def _obstacle(signals: Signals, group: Subgroup) -> str | None:
    subject = signals.bench.subject
    if group.second_class_rows * subject.holdout_rows < _MIN_HELD_OUT * subject.table_rows:
        return _TOO_SMALL
    return _NO_SIGNAL if signals.real_auc(group.key) < CHANCE + LEARNABLE else None


def _name_unjudged(unjudged: dict[Subgroup, str]) -> str:
    sentences = ""
    for reason in (_TOO_SMALL, _NO_SIGNAL):
        if names := [group.name for group, why in unjudged.items() if why == reason]:
            more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
            sentences += f" {reason.capitalize()}: {', '.join(names[:_MAX_LISTED])}{more}."
    return sentences


def _training_rows(subject: Subject, group: Subgroup) -> int:
    return max(1, round(group.rows * subject.full_rows / subject.table_rows))


def _ratio(subject: Subject, group: Subgroup) -> float:
    return _training_rows(subject, group) / subject.dimension


def _entry(subject: Subject, group: Subgroup) -> dict[str, Any]:
    rows = _training_rows(subject, group)
    return {"group": group.name, "rows": rows, "ratio": _ratio(subject, group)}
