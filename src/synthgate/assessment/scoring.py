"""The audits' measures of accuracy on one table, each beside the policy's limit."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..claims.catalogue import builtin_claims
from ..claims.fidelity import columns, relationships
from ..claims.fidelity.figures import Figure, cap_named
from ..data.rules import rows_that_keep
from ..measures.classifiers import XGBOOST, chance_for
from ..measures.coding import ROUNDING
from ..measures.columns import COLUMNS
from ..measures.pairs import PAIRS, samples_of, score_pairs
from ..measures.rates import FEWEST_ROWS
from ..model.claim import defaults_of
from ..model.finding import CheckResult, Verdict, spell
from ..model.measure import Tables
from ..model.policy import Policy
from ..model.table import Schema, Table
from ..stats.signals import LEARNABLE, signal_of
from .reading import MIN_ROWS, Coded

_OF_COLUMNS, _OF_PAIRS = "columns_preserved", "relationships_preserved"
_MOST_TO_TRAIN = 200_000  # rows
_SIGNAL = Figure("signal", "predictive power kept (signal)", is_least=True, unit="number")
_UNKNOWN = Figure("invented_values", "largest share of invented categories or unreadable values")
_BEYOND = Figure("beyond_bounds", "largest share of a column's values beyond its bounds")
_BROKEN = Figure("broken_rules", "share of rows that break a rule of the card")
AGAINST_THE_CARD = (_UNKNOWN, _BEYOND, _BROKEN)


class Scored(NamedTuple):
    figure: Figure
    value: float
    limit: float
    plain: float | None = None  # the value before an allowance for sampling was subtracted
    worst: Sequence[str] = ()  # columns, pairs or rules

    @property
    def is_within(self) -> bool:
        return self.value >= self.limit if self.figure.is_least else self.value <= self.limit

    @property
    def check(self) -> CheckResult:
        check = CheckResult(
            statement=self.figure.name,
            verdict=Verdict.PASS if self.is_within else Verdict.FAIL,
            median=self.value,
            threshold=self.limit,
            direction="at least" if self.figure.is_least else "at most",
            unit=self.figure.unit,
            worst=list(self.worst),
            example=self.figure.example(self.limit),
        )
        return cap_named(check)

    @property
    def plain_text(self) -> str:
        """Is empty if no allowance was subtracted."""
        if self.plain is None or self.plain == self.value:
            return ""
        return f"plain {spell(self.plain, self.figure.unit, self.plain >= 0.01)}"


class Part(NamedTuple):
    """One column, or one pair of columns."""

    name: str
    scores: dict[str, Scored]  # by the figure's key

    @property
    def missed(self) -> int:
        return sum(not score.is_within for score in self.scores.values())


def of_columns(tables: Tables, file: Coded, real: Table, policy: Policy) -> list[Part]:
    """`file` and `real` have every row, also those that `tables` leaves out."""
    scores: Mapping[str, Mapping[str, Any]] = COLUMNS.compute(tables)["columns"]
    limit = limit_of(policy, _OF_COLUMNS, "max_impossible_values")
    parts = []
    for name, score in scores.items():
        plain = {"plain_distance": score["total_variation"], **score}
        each = [_scored(figure, plain, policy, _OF_COLUMNS) for figure in columns.FIGURES]
        shares = file.unknown[name].mean(), _share_beyond(name, file.table, real)
        for figure, share in zip((_UNKNOWN, _BEYOND), shares, strict=True):
            each.append(Scored(figure, round(float(share), 3), limit))
        parts.append(Part(name, {scored.figure.key: scored for scored in each}))
    return sorted(parts, key=lambda part: (-part.missed, -part.scores["distance"].value))


def _share_beyond(name: str, file: Table, real: Table) -> float:
    """A value that many real rows reach is possible, even if an audit would clip it.

    The real extremes themselves would tell of one person.
    """
    if not (bounds := real.schema["columns"][name].get("bounds")):
        return 0
    known, values = np.sort(real.column(name)[~np.isnan(real.column(name))]), file.column(name)
    reached = np.append(known[FEWEST_ROWS:-FEWEST_ROWS], bounds)
    low, high = reached.min(), reached.max()
    return float((abs(values - values.clip(low, high)) > ROUNDING * abs(values)).mean())


def worst_of(parts: Sequence[Part]) -> list[Scored]:
    """Gives each figure of the worst column, and names all that miss its limit."""
    scores = []
    for key in parts[0].scores:
        by_name = {part.name: part.scores[key] for part in parts}
        ranked = sorted(by_name, key=lambda n: (-by_name[n].value, -(by_name[n].plain or 0)))
        worst = by_name[ranked[0]]
        named = [name for name in ranked if not by_name[name].is_within]
        named = named or (ranked[:1] if worst.value or worst.plain else [])
        scores.append(worst._replace(worst=[_with_plain(name, by_name[name]) for name in named]))
    return scores


def _with_plain(name: str, score: Scored) -> str:
    return f"{name} ({score.plain_text})" if score.plain_text else name


def of_rules(file: Table, schema: Schema, policy: Policy) -> list[Scored]:
    """`schema` is the dataset's own. A row with an unlisted category is counted as that alone."""
    if not (rules := schema.get("rules")):
        return []
    with_missing = {name: column.copy() for name, column in schema["columns"].items()}
    values, is_unlisted = file.values.copy(), {}
    for index, (name, column) in enumerate(with_missing.items()):
        column["missing"] = True
        count = len(column["categories"]) if "categories" in column else np.inf
        is_unlisted[name] = values[:, index] >= count
        values[is_unlisted[name], index] = np.nan
    table = Table(schema | {"columns": with_missing}, values)
    broken = {
        rule: ~np.any([rows_that_keep(table, rule), *(is_unlisted[n] for n in named)], axis=0)
        for rule, named in rules.items()
    }
    shares = {rule: round(float(rows.mean()), 3) for rule, rows in broken.items()}
    ranked = sorted((rule for rule in shares if shares[rule]), key=lambda rule: -shares[rule])
    share = round(float(np.any(list(broken.values()), axis=0).mean()), 3)
    worst = [f"{rule} ({spell(shares[rule], 'share')})" for rule in ranked]
    return [Scored(_BROKEN, share, limit_of(policy, _OF_PAIRS, "max_impossible_rows"), None, worst)]


def of_pairs(tables: Tables, policy: Policy) -> tuple[list[Scored], list[Part]]:
    """Scores all pairs together, and then by itself each of the strongest and the worst."""
    assert tables.train is not None
    real, file = samples_of(tables.train, tables.synthetic)
    score, names = PAIRS.compute(Tables(file, real)), list(real.schema["columns"])

    def in_order(pairs: Iterable[Sequence[str]]) -> list[tuple[str, ...]]:
        return [tuple(name for name in names if name in pair) for pair in pairs]

    by_invented = sorted(score["pairs"], key=lambda pair: -pair["invented"])
    by_lost = sorted(score["pairs"], key=lambda pair: pair["strength"] * (pair["kept"] - 1))
    worst = {
        "kept": in_order(pair["columns"] for pair in by_lost if pair["kept"] < 1),
        "invented": in_order(pair["columns"] for pair in by_invented if pair["invented"]),
        "rate_error": in_order(score["worst_rates"]),
        "group_mean_error": in_order(score["worst_means"]),
        "impossible_rows": in_order(score["impossible_pairs"]),
    }
    strongest = in_order(pair["columns"] for pair in by_lost if pair["strength"])
    listed = dict.fromkeys([*strongest, *(pair for each in worst.values() for pair in each)])
    parts = {pair: _of_pair(pair, file, real, policy) for pair in listed}
    scores = []
    for figure in relationships.FIGURES:
        pairs = worst.get(figure.key, [])
        missed = [pair for pair in parts if not parts[pair].scores[figure.key].is_within]
        named = [pair for pair in dict.fromkeys([*pairs, *missed]) if pair in missed] or pairs[:1]
        where = [_with_plain(parts[p].name, parts[p].scores[figure.key]) for p in named]
        scores.append(_scored(figure, score, policy, _OF_PAIRS)._replace(worst=where))
    return scores, sorted(parts.values(), key=lambda part: -part.missed)


def _of_pair(pair: Sequence[str], file: Table, real: Table, policy: Policy) -> Part:
    others = real.schema["columns"].keys() - pair
    file, real = file.without(others), real.without(others)
    score, sums = score_pairs(Tables(file, real))
    of_real, of_file, error = (float(s[0, 1]) for s in (sums.real, sums.synthetic, sums.error))
    figures = {**score, "plain_invented": max(of_file - of_real, 0) / 2}
    if score["dependent_pairs"]:
        figures["plain_kept"] = max(1 - error / of_real, -1)
    scores = {f.key: _scored(f, figures, policy, _OF_PAIRS) for f in relationships.FIGURES}
    return Part(" and ".join(pair), scores)


def of_prediction(tables: Tables, policy: Policy) -> Scored | None:
    """Returns None if even the real rows predict the held-out ones no better than chance."""
    assert tables.train is not None
    assert tables.holdout is not None
    file, train, holdout = (
        Table(each.schema, each.values[:_MOST_TO_TRAIN])
        for each in (tables.synthetic, tables.train, tables.holdout)
    )
    is_class = train.target_kind == "class"
    if is_class:  # no model could have learnt a class that the real rows lack
        holdout = holdout.take(np.flatnonzero(np.isin(holdout.classes, train.classes)))
    if len(holdout) < MIN_ROWS or (is_class and len(np.unique(holdout.classes)) < 2):
        return None
    key, chance = "auc" if is_class else "r2", chance_for(train.target_kind)
    of_file, of_real = (XGBOOST.compute(Tables(t, holdout=holdout))[key] for t in (file, train))
    if of_real < chance + LEARNABLE:
        return None
    signal = {_SIGNAL.key: signal_of(of_file, of_real, chance)}
    return _scored(_SIGNAL, signal, policy, "useful_for_prediction")


def _scored(figure: Figure, score: Mapping[str, Any], policy: Policy, audit: str) -> Scored:
    limit = limit_of(policy, audit, f"{'min' if figure.is_least else 'max'}_{figure.key}")
    plain = score.get(f"plain_{figure.key}")
    return Scored(figure, round(score[figure.key], 3), limit, plain and round(plain, 3))


def limit_of(policy: Policy, audit: str, argument: str) -> float:
    thresholds = defaults_of(builtin_claims()[audit]) | policy.thresholds.get(audit, {})
    return float(thresholds[argument])
