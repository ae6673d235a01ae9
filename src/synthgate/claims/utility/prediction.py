"""At the planned ε, does a model trained on synthetic rows predict real ones?"""

from __future__ import annotations

import random
from collections import Counter
from typing import TypedDict

import numpy as np

from ...measures.classifiers import XGBOOST, chance_for
from ...model.bench import Bench, Request
from ...model.case import Case, Draw, Noise
from ...model.claim import Declaration
from ...model.finding import Finding, Verdict
from ...model.measure import Measure, Tables
from ...model.plan import Point
from ...model.table import TargetKind
from ...model.trial import Trial
from ...stats import describing as describe
from ...stats.arguments import planned_epsilon, require_above
from ...stats.checks import Check, all_of, decide
from ...stats.comparing import replicates_to_compare
from ...stats.signals import RealSignals
from ..remedies import editing, merging, with_remedies
from ..rows.reduction import widest
from ..simulation.cases import CLEAR_SCALE, CLOSE_SCALE, flat
from ..simulation.draws import Truth, draw_signals

_COMMON_ROWS = 5  # sampling alone omits a class with this many in under 1% of runs
_LOST = "lost classes"


class Classes(TypedDict):
    absent: list[int]  # by their place in the schema: those that the synthetic rows lack
    common: int  # how many of those sampling alone does not explain


def _absent_classes(tables: Tables) -> Classes:
    """Finds the schema's classes that the synthetic rows lack.

    Going by the real rows would show a class of one person.
    """
    train, synthetic = tables.train, tables.synthetic
    assert train is not None
    target = train.schema["columns"][str(train.schema["target"])]
    counts = np.bincount(train.strata, minlength=len(target.get("categories", ())))
    absent = np.setdiff1d(np.arange(len(counts)), synthetic.strata)
    return {"absent": absent.tolist(), "common": int((counts[absent] >= _COMMON_ROWS).sum())}


CLASSES = Measure("classes", 2, _absent_classes, reads_train=True)


def draw_predictions(truth: Truth, scale: float, loses_a_class: float = 0) -> Draw:
    signals = draw_signals(truth, scale)

    def draw(request: Request, rng: random.Random, noise: Noise) -> Trial:
        trial = signals(request, rng, noise)
        absent = [0] if rng.random() < loses_a_class else []
        classes = {CLASSES.name: {"absent": absent, "common": len(absent)}}
        return trial.changed(scores=trial.scores | classes)

    return draw


def _cases() -> list[Case]:
    return [
        Case(name, draw, holds, clear)
        for name, draw, holds, clear in [
            ("just under", draw_predictions(flat(0.499), CLOSE_SCALE), False, False),
            ("a class lost in 51%", draw_predictions(flat(0.9), CLEAR_SCALE, 0.51), False, False),
            ("both just true", draw_predictions(flat(0.501), CLOSE_SCALE, 0.49), True, False),
            ("at 0.3", draw_predictions(flat(0.3), CLEAR_SCALE), False, True),
            ("a class always lost", draw_predictions(flat(0.9), CLEAR_SCALE, 1), False, True),
            ("at 0.8", draw_predictions(flat(0.8), CLEAR_SCALE), True, True),
        ]
    ]


@Declaration(
    topic="utility",
    revision=3,
    on_pass="Models trained on its data predict real outcomes",
    on_fail="Models trained on its data predict real outcomes too poorly",
    hazard="accuracy",
    cases=_cases,
    ranks_by="signal",
)
def useful_for_prediction(
    bench: Bench, /, *, epsilon: float | None = None, min_signal: float = 0.5
) -> Finding:
    """On all rows, it keeps `min_signal` of the real rows' signal, and emits every class."""
    subject = bench.subject
    require_above(0, min_signal=min_signal)
    point = Point(planned_epsilon(subject, epsilon), subject.full_rows)
    signals = _SignalsAndClasses(bench)
    # The ranking needs more replicates than a clear verdict does.
    to_compare = replicates_to_compare(subject.planned.candidates)
    signals.gather({point: min(to_compare, bench.profile.max_replicates)})
    of_signal, of_classes = _examples(subject.target, min_signal)
    keeps = Check("predictive power kept (signal)", point, min_signal, example=of_signal)
    emits = Check(
        "classes missing from the synthetic rows",
        point,
        0,
        group=_LOST,
        at_most=True,
        unit="count",
        example=of_classes,
    )
    assessed = decide(signals, all_of(keeps, emits))
    signal, lost = assessed.reading(keeps), assessed.reading(emits)
    absent = [CLASSES.of(trial)["absent"] for trial in signals.trials(point)]
    never = set.intersection(*map(set, absent))
    verdict, undecided = assessed.verdict, assessed.decisive
    if never and verdict is Verdict.PASS:
        verdict, undecided = Verdict.INCONCLUSIVE, []
    at = describe.at_epsilon(subject, point.epsilon)
    summary = f"{subject} {describe.IS[verdict]} useful for prediction {at}"
    summary += ", since some class is in no run." if verdict is not assessed.verdict else "."
    notes = []
    if never:
        notes.append(
            f"No run emits {len(never)} of the card's classes, so no model could predict them. "
            "They may be too rare to protect, or may not occur."
        )
    elif lost.verdict is not Verdict.PASS and any(lost.values):
        lacking = sum(count > 0 for count in lost.values)
        notes.append(f"{lacking} of {len(lost.values)} runs lack a whole class.")
    target = subject.target_name or "the target"
    counts = Counter(place for places in absent for place in places)
    classes = [f"category {place + 1} of {target}" for place, _ in counts.most_common()]
    measures = {
        "epsilon": point.epsilon,
        "signal": signal.estimate,
        "values": list(signal.values),
        "classes_never_emitted": len(never),
    }
    drawn = describe.strips(
        "Signal kept", min_signal, "above", [describe.strip_of(point.label, signal)]
    )
    finding = describe.from_signals(
        signals,
        verdict,
        summary,
        measures,
        readings=assessed.readings,
        undecided=undecided,
        drawn=drawn,
        notes=notes,
        worst={emits: classes},
    )
    loses_classes = never or not emits.is_met_by(lost.estimate)
    return with_remedies(
        finding,
        signals,
        [keeps, emits],
        in_card=editing(subject, [(target, merging)] if loses_classes else []),
        drop=() if keeps.is_met_by(signal.estimate) else widest(subject.widths),
    )


def _examples(target: TargetKind, min_signal: float) -> tuple[str, str]:
    """Says what the limits on the signal and on missing classes allow."""
    chance = chance_for(target)
    score, kept = "R²" if target == "number" else "AUC", chance + min_signal * (0.8 - chance)
    return (
        f"If training on real rows gives an {score} of 0.80, training on synthetic ones may give "
        f"{kept:.2f}.",
        "The target is a number, so it has no class to lose."
        if target == "number"
        else f"Every class with {_COMMON_ROWS} training rows or more appears.",
    )


class _SignalsAndClasses(RealSignals):
    measures = (XGBOOST, CLASSES)

    def _signal(self, trial: Trial, group: str | None) -> float:
        return CLASSES.of(trial)["common"] if group == _LOST else super()._signal(trial, group)
