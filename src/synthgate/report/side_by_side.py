"""The owner's page: real rows beside one synthetic table. It quotes categories and values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import tomlkit

from ..cards.models import DatasetCard
from ..claims.fidelity.columns import columns_preserved, edits_for
from ..claims.fidelity.figures import example_of_h
from ..claims.fidelity.relationships import losses_of, relationships_preserved
from ..claims.remedies import STEP_LINE, dropping
from ..data.steps import missing_step
from ..measures.coding import Values
from ..measures.columns import COLUMNS
from ..measures.groups import Groups, groups_of, rates_in_groups
from ..measures.pairs import PAIRS
from ..measures.rates import cohens_h
from ..measures.rule_drafts import draft_rules
from ..model.claim import defaults_of
from ..model.finding import CheckResult, Finding, Remedy, Verdict, failures_first
from ..model.measure import Tables
from ..model.subject import Subject
from ..model.table import ColumnSchema, Table
from .table_one import category_counts, missing_counts, statistics_of, value_text
from .templating import templates

TITLE = "Real beside synthetic, for its owner alone"
_ON_COLUMNS, _ON_PAIRS = columns_preserved.__name__, relationships_preserved.__name__
_FAILED_PAIRS_SHOWN, _OTHER_PAIRS_SHOWN = 10, 8
_RARE_OUTCOMES_SHOWN = 3
_ROWS = 10_000  # of each trial, for drafting rules
_CUTS = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
_EXTREMES = {"lowest": 0, "99th percentile": 0.99, "highest": 1}


class Beside(NamedTuple):
    name: str
    real: float
    synthetic: float

    @property
    def error(self) -> float:
        return float(cohens_h(np.array(self.real), np.array(self.synthetic)))


class ShownColumn(NamedTuple):
    name: str
    missed: list[CheckResult]  # the checks that it is among the worst of, failed ones first
    remedies: list[Remedy]
    shares: list[Beside]
    extremes: list[tuple[str, ...]]  # a name, the real value and the synthetic one


class ShownPair(NamedTuple):
    name: str
    missed: list[CheckResult]
    remedies: list[Remedy]
    link_kept: float | None  # if most of it is lost
    down: str
    across: str
    rows: dict[str, list[Beside]]  # by group, its rate for each group across


class SideBySide:
    """Shows the first trial. Rules are drafted from all, since each breaks different ones."""

    def __init__(self, subject: Subject, card: DatasetCard, real: Table, trials: Sequence[Table]):
        self._subject, self._card = subject, card
        self._real, self._synthetic = real, trials[0]
        tables, columns = Tables(trials[0], real), real.schema["columns"]
        scores, pairs = COLUMNS.compute(tables)["columns"], PAIRS.compute(tables)

        def damage(name: str) -> float:
            score = scores[name]
            return max(score["distance"], score["mean_error"], score["impossible_values"])

        self._worst_columns = sorted(columns, key=damage, reverse=True)
        self._pairs = {" and ".join(pair): pair for pair in combinations(columns, 2)}
        worst = [*pairs["worst_rates"], *pairs["worst_means"], *pairs["impossible_pairs"]]
        self._worst_pairs = [" and ".join(n for n in columns if n in pair) for pair in worst]
        pooled = Table(real.schema, np.vstack([trial.values[:_ROWS] for trial in trials]))
        self._drafts = draft_rules(real, pooled)
        steps = {name: missing_step(column, real.column(name)) for name, column in columns.items()}
        self._steps = {name: f"step = {step:g}" for name, step in steps.items() if step}

    def render(self, epsilon: float, findings: Sequence[Finding]) -> str:
        """Marks what these findings, on the same trials, found at fault."""
        on_columns, on_pairs = (
            [f for f in findings if f.claim == claim] for claim in (_ON_COLUMNS, _ON_PAIRS)
        )
        by_column, by_pair = _missed_checks(on_columns), _missed_checks(on_pairs)
        columns = [
            self._column(name, by_column.get(name, []))
            for name in dict.fromkeys([*by_column, *self._worst_columns])
        ]
        lost = {n: kept for f in on_pairs for n, kept in losses_of(f).kept_by_pair.items()}
        others = [n for n in dict.fromkeys([*lost, *self._worst_pairs]) if n not in by_pair]
        far_off = self._limit_on_rates(on_pairs)
        pairs = [
            self._pair(name, by_pair.get(name, []), lost.get(name), far_off)
            for name in (*list(by_pair)[:_FAILED_PAIRS_SHOWN], *others[:_OTHER_PAIRS_SHOWN])
        ]
        real, synthetic = self._real, self._synthetic
        return (
            templates()
            .get_template("side_by_side.html.jinja")
            .render(
                title=TITLE,
                subject=f"{self._subject} at ε={epsilon:g}",
                findings=findings,
                not_run=sorted({_ON_COLUMNS, _ON_PAIRS} - {str(f.claim) for f in findings}),
                columns=columns,
                pairs=pairs,
                far_off=far_off,
                within_limit=example_of_h(far_off),
                more_failed_pairs=list(by_pair)[_FAILED_PAIRS_SHOWN:],
                rules=_rule_lines([rule for draft in self._drafts for rule in draft.rules]),
                broken=np.any([draft.broken for draft in self._drafts], axis=0).mean(),
                steps=self._steps,
                rows=(len(real), len(synthetic)),
                table_one={n: statistics_of(n, real, synthetic) for n in real.schema["columns"]},
                missed_by_column=by_column,
                words_for=self._card.words_for,
            )
        )

    def _limit_on_rates(self, findings: Sequence[Finding]) -> float:
        """Returns the strictest Cohen's h that these findings allowed, or else the policy's."""
        of_policy = self._subject.planned.utility.get(_ON_PAIRS, {})
        planned = {**defaults_of(relationships_preserved), **of_policy}
        asked = [finding.arguments for finding in findings] or [planned]
        return float(min(arguments["max_rate_error"] for arguments in asked))

    def _column(self, name: str, missed: list[CheckResult]) -> ShownColumn:
        column = self._real.schema["columns"][name]
        both = self._real.column(name), self._synthetic.column(name)
        known = [values[~np.isnan(values)] for values in both]
        counts = list(category_counts(column, *both)) if column["kind"] == "categorical" else []
        counts += [missing_counts(*both)] if column.get("missing") else []
        shares = [Beside(c.name, c.real / len(both[0]), c.synthetic / len(both[1])) for c in counts]
        extremes = []
        if column["kind"] == "numeric" and all(map(len, known)):
            shares = [*_range_shares(column, *both), *shares]
            extremes = [
                (figure, *(value_text(column, np.quantile(values, share)) for values in known))
                for figure, share in _EXTREMES.items()
            ]
        remedies = list(self._edits(name, missed)) if missed else []
        return ShownColumn(name, missed, remedies, shares, extremes)

    def _edits(self, name: str, missed: list[CheckResult]) -> Iterator[Remedy]:
        for remedy in edits_for(self._subject, name, missed):
            if remedy.lines != [STEP_LINE]:
                yield remedy
            elif name in self._steps:  # the report cannot know the step, and this page does
                yield remedy.changed(lines=[self._steps[name]])
        yield from dropping(self._subject, [name])

    def _pair(
        self, name: str, missed: list[CheckResult], link_kept: float | None, far_off: float
    ) -> ShownPair:
        tables, columns = (self._real, self._synthetic), self._real.schema["columns"]
        pair = self._pairs[name]
        groups = {n: groups_of(columns[n], *(table.column(n) for table in tables)) for n in pair}
        ways = [(a, b, *_rates(groups[a], groups[b], far_off)) for a, b in (pair, pair[::-1])]
        # The narrower table, unless only the other shows a rare outcome that is off.
        down, across, shown, _ = min(ways, key=lambda w: (not w[3], len(groups[w[1]].names)))
        remedies = list(self._for_pair(pair)) if missed else []
        return ShownPair(name, missed, remedies, link_kept, down, across, shown)

    def _for_pair(self, pair: tuple[str, str]) -> Iterator[Remedy]:
        subject = self._subject
        for draft in self._drafts:
            if set(draft.columns) == set(pair):
                yield Remedy(
                    text="Forbid what no real row has, if you know that it cannot occur.",
                    lines=_rule_lines(draft.rules),
                    place=f"{subject.card}, at the top, in one list with any other rules",
                )
        widest_first = sorted(filter(subject.is_free, pair), key=lambda n: -subject.widths[n])
        yield from dropping(subject, widest_first[:1])


def _rates(down: Groups, across: Groups, far_off: float) -> tuple[dict[str, list[Beside]], bool]:
    """Returns the rates within each large group, and whether a rare outcome's are among them."""
    sides = []
    for side, (groups, large) in enumerate(
        [(down.real, across.real), (down.synthetic, across.synthetic)]
    ):
        rows = [*map(np.flatnonzero, large.T), *(each[side] for each in across.rare)]
        sides.append(np.nan_to_num(rates_in_groups(groups, rows)).T)
    every = [
        [Beside(name, *rates) for rates in zip(*both, strict=True)]
        for name, *both in zip([*across.names, *across.rare_names], *sides, strict=True)
    ]
    common, rare = every[: len(across.names)], every[len(across.names) :]
    rare = [rates for rates in rare if any(rate.error > far_off for rate in rates)]
    rare.sort(key=lambda rates: -max(rate.error for rate in rates))
    outcomes = [*common, *rare[:_RARE_OUTCOMES_SHOWN]]
    by_group = {name: [each[row] for each in outcomes] for row, name in enumerate(down.names)}
    return by_group, bool(rare)


def _missed_checks(findings: Sequence[Finding]) -> dict[str, list[CheckResult]]:
    """By column or pair, lists the checks that it keeps from passing. Failed ones come first."""
    missed: dict[str, list[CheckResult]] = {}
    for check in failures_first(check for finding in findings for check in finding.unmet_checks):
        if check.verdict is Verdict.FAIL or not check.is_met:
            for name in check.worst:
                missed.setdefault(name, []).append(check)
    return missed


def _rule_lines(rules: Sequence[str]) -> list[str]:
    quoted = [f"    {tomlkit.string(rule).as_string()}," for rule in rules]
    return ["rules = [", *quoted, "]"] if rules else []


def _range_shares(column: ColumnSchema, *both: Values) -> Iterator[Beside]:
    cuts = np.unique(np.nanquantile(both[0], _CUTS, method="lower"))
    for low, high in pairwise([-np.inf, *cuts, np.inf]):
        name = ", ".join(
            f"{side} {value_text(column, end)}"
            for side, end in [("over", low), ("up to", high)]
            if np.isfinite(end)
        )
        yield Beside(name, *(((low < values) & (values <= high)).mean() for values in both))
