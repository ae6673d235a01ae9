"""Does each synthetic column look like the real one?"""

from __future__ import annotations

from statistics import median, mode

from ...measures.columns import COLUMNS, Columns, ColumnScore
from ...model.bench import Bench
from ...model.case import Case
from ...model.claim import Declaration, Listing
from ...model.finding import Finding
from ...model.plan import Point
from ...model.records import JsonObject
from ...stats import describing as describe
from ...stats.arguments import planned_epsilon, require_enough_rows, require_share
from ...stats.checks import Check, decide
from ...stats.scores import Scores
from ..simulation.fidelity import draw_fidelity

_NAMED, _DRAWN = 3, 15
_PARTS = {
    "gaps": "gaps",
    "spike": "one of its commonest values",
    "low tail": "its lowest values",
    "high tail": "its highest values",
    "body": "one stretch of its range",
    "rare labels": "its rare labels",
    "labels": "one of its labels",
}


def _cases() -> list[Case]:
    def case(worst: float, *, clear: bool) -> Case:
        draw = draw_fidelity(lambda _: (worst, 1, 0), 0.02 if clear else 0.05)
        return Case(f"at {worst}", draw, worst < 0.15, clear, arguments={"epsilon": 1})

    return [
        case(0.151, clear=False),
        case(0.149, clear=False),
        case(0.3, clear=True),
        case(0.05, clear=True),
    ]


def _list_columns(measures: JsonObject) -> Listing | None:
    rows = [[c["column"], float(c["distance"]), c["what"]] for c in measures.get("columns", ())]
    headings = ["Column", "Distance", "Where it differs most"]
    return Listing(headings, rows, "Columns, worst first") if rows else None


@Declaration(
    topic="utility",
    revision=2,
    on_pass="Each of its columns looks like the real one",
    on_fail="Some of its columns do not look like the real ones",
    cases=_cases,
    listing=_list_columns,
)
def columns_preserved(
    bench: Bench, /, *, epsilon: float | None = None, max_distance: float = 0.15
) -> Finding:
    """On all rows, the worst column lies at most `max_distance` from the real one."""
    subject = bench.subject
    require_share(max_distance=max_distance)
    point = Point(planned_epsilon(subject, epsilon), subject.full_rows)
    require_enough_rows(subject)
    check = Check("the worst column's distance", point, max_distance, at_most=True)
    assessed = decide(Scores(bench, COLUMNS, _worst), check)
    (reading,) = assessed.readings
    scores = list(map(COLUMNS.of, bench.trials))
    by_column = {
        name: [score["columns"][name] for score in scores] for name in scores[0]["columns"]
    }
    distances = {name: [each["distance"] for each in runs] for name, runs in by_column.items()}
    ranked = sorted(distances, key=lambda name: -median(distances[name]))
    columns = [
        {"column": n, "distance": median(distances[n]), "what": _what(by_column[n])} for n in ranked
    ]
    rows = round(median(score["equivalent_rows"] for score in scores))
    over = [name for name in ranked if median(distances[name]) > max_distance]
    named = "; ".join(
        f"{name} at {median(distances[name]):.2f}, where {_what(by_column[name])}"
        for name in over[:_NAMED] or ranked[:1]
    )
    more = f" Also too far: {', '.join(over[_NAMED:_DRAWN])}." if over[_NAMED:] else ""
    keeps = describe.verb_for(assessed.verdict, "keep")
    summary = (
        f"{subject} {keeps} its columns at {point}: the worst distance is "
        f"{describe.estimate(reading)}, and {max_distance:.2f} is allowed. "
        f"{'Too far' if over else 'Furthest'}: {named}.{more} On average its columns are as "
        f"good as a real sample of {max(rows, 1):,} rows."
    )
    strips = [
        describe.strip(name, distances[name], median(distances[name])) for name in ranked[:_DRAWN]
    ]
    caption = (
        "Worst first. A distance is the share of rows that would have to change. Dots are runs."
    )
    return describe.from_readings(
        assessed.verdict,
        " ".join([summary, *describe.training_notes(bench.trials)]),
        {
            "epsilon": point.epsilon,
            "distance": reading.estimate,
            "columns": columns,
            "equivalent_rows": rows,
        },
        readings=[reading],
        undecided=[reading],
        drawn=describe.strips(
            "Distance from the real column", max_distance, "below", strips, caption
        ),
    )


def _worst(score: Columns, _: str | None) -> float:
    return max(column["distance"] for column in score["columns"].values())


def _what(runs: list[ColumnScore]) -> str:
    """Says where a column differs most, in a typical run."""
    part = mode(run["part"] for run in runs)
    if part not in _PARTS:
        return "the rows outside its commonest value are lost or changed"
    alike = [run for run in runs if run["part"] == part]
    typical = sorted(alike, key=lambda run: run["distance"])[len(alike) // 2]
    if "real_share" not in typical:
        return f"the share of {_PARTS[part]} is off"
    before, after = typical["real_share"], typical["synthetic_share"]
    return f"the share of {_PARTS[part]} went from {before:.0%} to {after:.0%}"
