"""Do the synthetic columns depend on each other as the real ones do?"""

from __future__ import annotations

from collections import defaultdict
from statistics import median

from ...measures.pairs import PAIRS, Pairs, PairScore
from ...model.bench import Bench
from ...model.case import Case
from ...model.claim import Declaration, Listing
from ...model.finding import Finding, Verdict
from ...model.plan import Point
from ...model.records import JsonObject
from ...stats import describing as describe
from ...stats.arguments import planned_epsilon, require_enough_rows, require_share
from ...stats.checks import Check, all_of, decide
from ...stats.comparing import replicates_to_compare
from ...stats.scores import Scores
from ..simulation.fidelity import draw_fidelity

_NAMED, _DRAWN = 3, 15
_MORE_REPEATS = 0.25  # of the rows


def _cases() -> list[Case]:
    def case(kept: float, invented: float, *, clear: bool) -> Case:
        draw = draw_fidelity(lambda _: (0, kept, invented), 0.02 if clear else 0.05)
        holds = kept > 0.5 and invented < 0.15
        return Case(
            f"{kept} kept, {invented} invented", draw, holds, clear, arguments={"epsilon": 1}
        )

    return [
        case(0.499, 0, clear=False),
        case(0.9, 0.151, clear=False),
        case(0.501, 0.149, clear=False),
        case(0.2, 0, clear=True),
        case(0.9, 0.3, clear=True),
        case(0.8, 0.02, clear=True),
    ]


def _list_pairs(measures: JsonObject) -> Listing | None:
    rows = [
        [pair["pair"], *(float(pair[key]) for key in ("strength", "kept", "invented"))]
        for pair in measures.get("pairs", ())
    ]
    headings = ["Pair", "Real dependence", "Share kept", "Invented"]
    return Listing(headings, rows, "Pairs, worst first") if rows else None


@Declaration(
    topic="utility",
    revision=2,
    on_pass="Its columns depend on each other as the real ones do",
    on_fail="Links between its columns are lost or invented",
    cases=_cases,
    listing=_list_pairs,
    ranks_by="dependence kept",
)
def relationships_preserved(
    bench: Bench,
    /,
    *,
    epsilon: float | None = None,
    min_kept: float = 0.5,
    max_invented: float = 0.15,
) -> Finding:
    """It keeps `min_kept` of the strongest dependence, and invents `max_invented` at most."""
    subject = bench.subject
    require_share(min_kept=min_kept, max_invented=max_invented)
    point = Point(planned_epsilon(subject, epsilon), subject.full_rows)
    require_enough_rows(subject)
    source = Scores(bench, PAIRS, figure_of)
    to_compare = replicates_to_compare(subject.planned.candidates)
    source.gather({point: min(to_compare, bench.profile.max_replicates)})
    keeps = Check("the share of dependence kept", point, min_kept, group="kept")
    invents = Check(
        "the most invented in a pair", point, max_invented, group="invented", at_most=True
    )
    assessed = decide(source, all_of(keeps, invents))
    kept, invented = assessed.reading(keeps), assessed.reading(invents)
    scores = list(map(PAIRS.of, bench.trials))
    runs = _runs_by_pair(scores)
    pairs = sorted(
        map(_typical, runs.values()), key=lambda p: -p["strength"] * (1 - p["kept"]) - p["invented"]
    )
    measures = {
        "epsilon": point.epsilon,
        "kept": kept.estimate,
        "values": list(kept.values),
        "invented": invented.estimate,
        "pairs": pairs,
        "impossible_rows": median(score["impossible_rows"] for score in scores),
        "repeated_rows": [
            median(score["repeated_rows"][side] for score in scores) for side in (0, 1)
        ],
        "equivalent_rows": round(median(score["equivalent_rows"] for score in scores)),
    }
    verb = describe.verb_for(assessed.verdict, "keep")
    summary = f"{subject} {verb} its relationships at {point}: "
    if any(score["dependent_pairs"] for score in scores):
        summary += (
            f"it keeps {describe.estimate(kept)} of the strongest real dependence, and "
            f"{min_kept:.2f} is needed."
        )
    else:
        summary += "the real rows show no dependence beyond sampling, so there is none to keep."
    if invented.verdict is not Verdict.PASS:
        summary += f" It invents {describe.estimate(invented)} in one pair, "
        summary += f"and {max_invented:.2f} is allowed."
    sentences = [
        summary,
        *_remarks(measures, min_kept, max_invented),
        *describe.training_notes(bench.trials),
    ]
    dependent = [pair for pair in pairs if pair["strength"]][:_DRAWN]
    strips = [
        describe.strip(p["pair"], [run["kept"] for run in runs[p["pair"]]], p["kept"])
        for p in dependent
    ]
    caption = "The verdict is on all together; single pairs follow, most lost first. Dots are runs."
    strips.insert(0, describe.strip_of("all together", kept))
    return describe.from_readings(
        assessed.verdict,
        " ".join(sentences),
        measures,
        readings=assessed.readings,
        undecided=assessed.decisive,
        drawn=describe.strips("Share of dependence kept", min_kept, "above", strips, caption),
    )


def figure_of(score: Pairs, name: str | None) -> float:
    return {
        "kept": score["kept"],
        "invented": score["invented"],
        "impossible": score["impossible_rows"],
        "repeated": score["repeated_rows"][1],
    }[str(name)]


def _runs_by_pair(scores: list[Pairs]) -> dict[str, list[PairScore]]:
    runs = defaultdict(list)
    for score in scores:
        for pair in score["pairs"]:
            runs[" and ".join(pair["columns"])].append(pair)
    return runs


def _typical(runs: list[PairScore]) -> JsonObject:
    return {
        "pair": " and ".join(runs[0]["columns"]),
        "strength": median(run["strength"] for run in runs),
        "kept": median(run["kept"] for run in runs),
        "invented": median(run["invented"] for run in runs),
    }


def _remarks(measures: JsonObject, min_kept: float, max_invented: float) -> list[str]:
    remarks, pairs = [], measures["pairs"]
    if lost := [pair for pair in pairs if pair["kept"] < min_kept][:_NAMED]:
        listed = "; ".join(f"{pair['pair']} keep {max(pair['kept'], 0):.0%}" for pair in lost)
        remarks.append(f"Pairs that lose the most dependence: {listed}.")
    if added := [pair["pair"] for pair in pairs if pair["invented"] > max_invented][:_NAMED]:
        remarks.append(f"Invented between: {'; '.join(added)}.")
    remarks.append(
        f"{measures['impossible_rows']:.0%} of its rows are impossible: they have two values that "
        "never occur together."
    )
    real, synthetic = measures["repeated_rows"]
    if synthetic > real + _MORE_REPEATS:
        remarks.append(
            f"{synthetic:.0%} of its rows repeat another, against {real:.0%} of real ones."
        )
    rows = max(measures["equivalent_rows"], 1)
    return [*remarks, f"On average its pairs are as good as a real sample of {rows:,} rows."]
