"""Do the synthetic columns depend on each other as the real ones do?"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import median
from typing import Any, NamedTuple

from ...measures.k_marginal import K_MARGINAL
from ...measures.pairs import PAIRS, Pairs, PairScore
from ...model.bench import Bench
from ...model.case import Case
from ...model.claim import Declaration, Listing, defaults_of
from ...model.finding import Finding, Verdict
from ...model.plan import Point
from ...model.records import JsonObject
from ...model.subject import Subject
from ...stats import describing as describe
from ...stats.arguments import planned_epsilon, require_above, require_enough_rows, require_share
from ...stats.checks import all_of, decide
from ...stats.comparing import replicates_to_compare
from ...stats.scores import Scores
from ..remedies import adding_rules, owners_page, with_remedies
from ..simulation.fidelity import fidelity_cases
from .figures import DRAWN, NAMED, Figure, at_fault, example_of_h, measured, with_caps_named

FIGURES = (
    Figure(
        "kept",
        "share kept of the strongest links between columns",
        is_least=True,
        example=lambda limit: (
            f"On average, a difference of 20 points between groups may shrink to {20 * limit:g}."
        ),
    ),
    Figure(
        "invented",
        "strength of the worst invented link between columns",
        unit="number",
        # Two even halves whose rates differ by d have a dependence of d / 2.
        example=lambda limit: (
            f"Two halves of the table with one real rate may differ by "
            f"{min(200 * limit, 100):g} points."
        ),
    ),
    Figure(
        "rate_error",
        "error of rates within groups, 90th percentile (Cohen's h)",
        unit="number",
        example=lambda limit: f"For nine rates in ten, {example_of_h(limit)}.",
    ),
    Figure(
        "group_mean_error",
        "error of means within groups, 90th percentile",
        unit="deviations",
        example=lambda limit: (
            "If ages have a standard deviation of 15 years, nine groups in ten have their mean "
            f"within {15 * limit:g}."
        ),
    ),
    Figure(
        "impossible_rows",
        "share of rows with an impossible pair of values",
        example=lambda limit: (
            f"{100 * limit:g} rows in 100 may contradict themselves, as a married infant does."
        ),
    ),
)
_MORE_REPEATS = 0.25  # of the rows


class Losses(NamedTuple):
    """What a pass leaves open, since it is on nine rates in ten and on all pairs together."""

    kept_by_pair: dict[str, float]  # those that lose most of their dependence, worst first
    worst_rate_error: float


def losses_of(finding: Finding) -> Losses:
    """Reads the figures of a finding of this claim. The oldest evidence lacks some."""
    pairs = finding.measures.get("pairs", ())
    return Losses(
        {pair["pair"]: max(pair["kept"], 0) for pair in pairs if pair["kept"] < 0.5},
        finding.measures.get("worst_rate_error", 0),
    )


def _cases() -> list[Case]:
    defaults = defaults_of(relationships_preserved)
    limits = {f.key: defaults[f"{'min' if f.is_least else 'max'}_{f.key}"] for f in FIGURES}
    return list(fidelity_cases(limits))


def _list_pairs(measures: JsonObject) -> Listing | None:
    rows = [
        [pair["pair"], *(float(pair[key]) for key in ("strength", "kept", "invented"))]
        for pair in measures.get("pairs", ())
    ]
    headings = ["Pair", "Real dependence", "Share kept", "Invented"]
    return Listing(headings, rows, "Pairs, worst first") if rows else None


@Declaration(
    topic="utility",
    revision=5,
    on_pass="Its columns depend on each other as the real ones do",
    on_fail="Links between its columns are lost or invented",
    hazard="accuracy",
    cases=_cases,
    listing=_list_pairs,
    ranks_by="dependence kept",
    is_shown_to_owner=True,
)
def relationships_preserved(
    bench: Bench,
    /,
    *,
    epsilon: float | None = None,
    min_kept: float = 0.5,
    max_invented: float = 0.15,
    max_rate_error: float = 0.2,
    max_group_mean_error: float = 0.2,
    max_impossible_rows: float = 0.05,
) -> Finding:
    """It keeps the links between columns, and rates and means within groups, and invents none."""
    subject = bench.subject
    require_share(min_kept=min_kept, max_invented=max_invented)
    require_above(0, max_rate_error=max_rate_error, max_group_mean_error=max_group_mean_error)
    require_above(0, max_impossible_rows=max_impossible_rows)
    point = Point(planned_epsilon(subject, epsilon), subject.full_rows)
    require_enough_rows(subject)
    source = Scores(bench, PAIRS, figure_of, besides=() if bench.is_inner else (K_MARGINAL,))
    to_compare = replicates_to_compare(subject.planned.candidates)
    source.gather({point: min(to_compare, bench.profile.max_replicates)})
    limits = min_kept, max_invented, max_rate_error, max_group_mean_error, max_impossible_rows
    checks = [figure.check(point, limit) for figure, limit in zip(FIGURES, limits, strict=True)]
    assessed = decide(source, all_of(*checks))

    kept = assessed.reading(checks[0])
    scores = list(map(PAIRS.of, source.trials(point)))
    runs = _runs_by_pair(scores)
    pairs = sorted(
        map(_typical, runs.values()), key=lambda p: -p["strength"] * (1 - p["kept"]) - p["invented"]
    )
    measures = {
        "epsilon": point.epsilon,
        **measured(assessed),
        "values": list(kept.values),
        "worst_rate_error": median(score["worst_rate_error"] for score in scores),
        "pairs": pairs,
        "repeated_rows": [
            median(score["repeated_rows"][side] for score in scores) for side in (0, 1)
        ],
        "equivalent_rows": round(median(score["equivalent_rows"] for score in scores)),
    }
    invented = sorted((p for p in pairs if p["invented"]), key=lambda pair: -pair["invented"])
    too_strong = [pair for pair in invented if pair["invented"] > max_invented] or invented[:1]
    worst = {
        "kept": [runs[p["pair"]][0]["columns"] for p in pairs if p["kept"] < min_kept],
        "invented": [runs[p["pair"]][0]["columns"] for p in too_strong],
        "rate_error": _commonest(score["worst_rates"] for score in scores),
        "group_mean_error": _commonest(score["worst_means"] for score in scores),
        "impossible_rows": _commonest(score["impossible_pairs"] for score in scores),
    }
    named = {key: [_name(pair, subject) for pair in listed] for key, listed in worst.items()}
    notes = _notes(measures, scores, named["kept"] if kept.verdict is Verdict.PASS else [])
    if not bench.is_inner:
        nist = median(K_MARGINAL.of(trial)["k_marginal"] for trial in source.trials(point))
        measures["k_marginal"] = nist
        notes.append(f"NIST's k-marginal score is {nist:.0f} of 1,000, and decides nothing.")
    if assessed.verdict is not Verdict.PASS:
        notes.append(f"The table's owner can compare the pairs in {owners_page(subject)}.")
    dependent = [pair for pair in pairs if pair["strength"]][:DRAWN]
    strips = [
        describe.strip(p["pair"], [run["kept"] for run in runs[p["pair"]]], p["kept"])
        for p in dependent
    ]
    caption = "The verdict is on all together; single pairs follow, most lost first. Dots are runs."
    strips.insert(0, describe.strip_of("all together", kept))
    finding = describe.from_readings(
        assessed.verdict,
        f"{subject} {describe.verb_for(assessed.verdict, 'preserve')} the relationships between "
        f"columns {describe.at_epsilon(subject, point.epsilon)}.",
        measures,
        readings=assessed.readings,
        undecided=assessed.decisive,
        drawn=describe.strips("Share of dependence kept", min_kept, "above", strips, caption),
        notes=[*notes, *describe.training_notes(bench.trials)],
        worst={check: named[str(check.group)] for check in checks},
    )
    faults = at_fault(assessed)
    rules = [adding_rules(subject)] if "impossible_rows" in faults else []
    drop = _one_of_each([pair for key in faults for pair in worst[key][:NAMED]], subject)
    return with_remedies(with_caps_named(finding), source, checks, in_card=rules, drop=drop)


def figure_of(score: Pairs, key: str | None) -> float:
    figures: Mapping[str, Any] = {**score, "repeated": score["repeated_rows"][1]}
    return float(figures[str(key)])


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


def _commonest(by_run: Iterable[list[list[str]]]) -> list[list[str]]:
    """Lists the pairs that the most runs name."""
    named = Counter(tuple(sorted(pair)) for pairs in by_run for pair in pairs)
    return [list(pair) for pair, _ in named.most_common(NAMED)]


def _name(pair: list[str], subject: Subject) -> str:
    """Names a pair in the table's order, so that it reads the same under every check."""
    return " and ".join([name for name in subject.columns if name in pair] or pair)


def _notes(measures: JsonObject, scores: list[Pairs], lost: list[str]) -> list[str]:
    worst_rate = 100 * measures["worst_rate_error"]
    notes = [f"The worst rate within a group is off by {worst_rate:.0f} points."]
    if not any(score["dependent_pairs"] for score in scores):
        notes.append("The real rows show no dependence beyond sampling, so none can be lost.")
    if lost:
        notes.append(f"These pairs lose most of their dependence: {'; '.join(lost[:NAMED])}.")
    real, synthetic = measures["repeated_rows"]
    if synthetic > real + _MORE_REPEATS:
        notes.append(
            f"{synthetic:.0%} of its rows repeat another, against {real:.0%} of real ones."
        )
    rows = max(measures["equivalent_rows"], 1)
    return [*notes, f"On average its pairs are as good as a real sample of {rows:,} rows."]


def _one_of_each(pairs: list[list[str]], subject: Subject) -> list[str]:
    """Picks few columns to drop, so that none of these pairs is left whole."""
    picked = []
    while counts := Counter(name for pair in pairs for name in pair if subject.is_free(name)):
        picked.append(counts.most_common(1)[0][0])
        pairs = [pair for pair in pairs if picked[-1] not in pair]
    return picked
