"""`columns_preserved` and `relationships_preserved`, their measures, and public edges."""

import json
from pathlib import Path

import numpy as np
import pytest

from fidelity_oracle import tables
from synthgate import InputError, claims
from synthgate.cards.workspace import Workspace
from synthgate.measures.columns import COLUMNS
from synthgate.measures.pairs import PAIRS
from synthgate.model.measure import Tables
from synthgate.model.plan import Point
from synthgate.model.table import Table
from synthgate.session.selection import Pair

BOTH = claims.columns_preserved, claims.relationships_preserved


def test_the_distances_are_those_of_sdmetrics():
    expected = json.loads((Path(__file__).parent / "fidelity_oracle.json").read_text())
    real, synthetic = tables()
    columns = COLUMNS.compute(Tables(synthetic, real))["columns"]
    pairs = PAIRS.compute(Tables(synthetic, real))["pairs"]
    own = {name: column["total_variation"] for name, column in columns.items()}
    own |= {" ".join(pair["columns"]): pair["total_variation"] for pair in pairs}
    assert len(own) > 10
    assert own == pytest.approx({name: expected["distances"][name] for name in own}, abs=1e-4)


@pytest.mark.parametrize("rows", [40, 150, 1000])
def test_sampling_alone_is_excused_on_any_size_of_table(rows):
    whole, _ = tables()
    figures = []
    for start in range(0, 10 * rows, 2 * rows):
        real, other = (whole.take(np.arange(rows) + first) for first in (start, start + rows))
        columns = COLUMNS.compute(Tables(other, real))["columns"].values()
        pairs = PAIRS.compute(Tables(other, real))
        figures.append([max(c["distance"] for c in columns), pairs["kept"], pairs["invented"]])
    worst, kept, invented = np.median(figures, axis=0)
    assert (worst <= 0.15, kept >= 0.5, invented <= 0.15) == (True, True, True), figures


def test_a_real_sample_is_as_good_as_its_own_size():
    whole, _ = tables()
    sample = whole.take(np.resize(np.arange(300), len(whole)))
    for measure in (COLUMNS, PAIRS):
        assert 150 < measure.compute(Tables(sample, whole))["equivalent_rows"] < 600


def test_bands_of_columns_give_what_one_band_gives(monkeypatch):
    real, synthetic = tables()
    whole = PAIRS.compute(Tables(synthetic, real))
    monkeypatch.setattr("synthgate.measures.pairs._BAND", 2)
    assert PAIRS.compute(Tables(synthetic, real)) == whole


def test_a_column_of_many_labels_cannot_be_ruined_unseen():
    rng = np.random.default_rng(0)
    sizes = {"zip": 300, "state": 25}
    columns = {n: {"kind": "categorical", "categories": list(range(s))} for n, s in sizes.items()}
    zips = rng.integers(300, size=20_000)

    def table(own):
        return Table({"target": None, "columns": columns}, np.column_stack([own, zips // 12.0]))

    common = np.argsort(-np.bincount(zips))[:51]
    merged = table(np.where(np.isin(zips, common), zips, common[-1]))
    assert COLUMNS.compute(Tables(merged, table(zips)))["columns"]["zip"]["distance"] > 0.5
    assert PAIRS.compute(Tables(table(rng.permutation(zips)), table(zips)))["kept"] < 0.2


def test_constant_and_empty_columns_are_scored():
    number = {"kind": "numeric", "bounds": [0, 9], "missing": True}
    schema = {"target": None, "columns": {"zero": number, "empty": number}}
    real = Table(schema, np.tile([0, np.nan], (50, 1)))
    for synthetic, distance in [(real, 0), (Table(schema, np.ones((50, 2))), 1)]:
        scores = COLUMNS.compute(Tables(synthetic, real))["columns"].values()
        assert [score["distance"] for score in scores] == [distance] * 2
        assert PAIRS.compute(Tables(synthetic, real))["dependent_pairs"] == 0


@pytest.mark.parametrize(
    ("damage", "verdicts", "failed", "worst", "note"),
    [
        ("none", ["pass", "pass"], None, None, "of its rows repeat another"),
        ("age 18", ["fail", "fail"], "distribution", "age", "In age, the share of"),
        (
            "blank",
            ["fail", "fail"],
            "distribution",
            "lab",
            "the share of missing values went from 3",
        ),
        ("amounts over 8", ["fail", "pass"], "column's mean", "amount", "private/mine-on-stays"),
        ("shuffled", ["pass", "fail"], "strongest links", "x and y", "private/mine-on-stays"),
        ("invented", ["pass", "fail"], "invented link", "age and lab", "The worst rate"),
    ],
)
def test_each_damage_fails_the_right_audit(project, stays, damage, verdicts, failed, worst, note):
    project.make_public("stays")
    findings = [project.judge(stays("mine", damage), claim, "stays") for claim in BOTH]
    assert [finding.verdict for finding in findings] == verdicts
    assert any(note in each for finding in findings for each in finding.notes)
    if failed:
        (check,) = (c for finding in findings for c in finding.checks if failed in c.statement)
        assert (check.verdict, worst in check.worst) == ("fail", True)


def test_fractions_among_whole_numbers_break_the_contract_alone(project, stays):
    assert (
        "'age' has" in project.judge(stays("mine", "fractions"), claims.contract, "stays").summary
    )
    assert project.judge("mine", claims.useful_for_prediction, "stays").verdict == "pass"


def test_the_contract_sees_fractions_that_a_step_would_round_away(project, stays):
    name, card = stays("mine", "fractions"), project.root / "fixtures" / "stays.toml"
    keys = "bounds = [18, 90]\ninteger = true\nstep = 1"
    card.write_text(f"{card.read_text()}\n[columns.age]\n{keys}")
    assert "'age' has fractions" in project.judge(name, claims.contract, "stays").summary


def test_a_good_predictor_can_be_a_bad_table_and_shares_its_fits(project, stays):
    assert project.judge("example", claims.useful_for_prediction, "stays").verdict == "pass"
    columns = project.judge("example", claims.columns_preserved, "stays")
    assert (columns.verdict, columns.measures["columns"][0]["column"]) == ("fail", "amount")
    assert project.fits == sum(trial.replicate >= 5 for trial in columns.trials)
    pairs = project.judge("example", claims.relationships_preserved, "stays")
    assert {pair["pair"] for pair in pairs.measures["pairs"][:2]} == {"x and y", "start and end"}
    assert (pairs.verdict, pairs.measures["impossible_rows"] > 0.3) == ("fail", True)


@pytest.mark.parametrize(
    "name",
    ["example", "privbayes", pytest.param("dp-vae", marks=pytest.mark.torch), "planted-marginals"],
)
def test_adapters_honour_edges(project, stays, name):
    keys = "columns.amount.edges = [0, 0.01, 30, 500]\ncolumns.x.edges = [0, 1, 5.5, 11]"
    dropped = 'drop = ["y", "age", "start", "end", "marker"]\ncolumns.lab.edges = [0, 50, 100]'
    project.write(
        "fixtures/stays.toml", f'path = "stays.csv"\ntarget = "outcome"\n{dropped}\n{keys}'
    )
    bench = project.session().bench(Pair(name, "stays"), "quick")
    (trial,) = bench.run([(Point(50, 1200), 0)], (COLUMNS,)).values()
    _, x, amount, lab = project.sessions[-1].compute.runner.store.read_table(trial.key).T
    assert ((amount < 0.01).mean() > 0.75, 0.15 < np.isnan(lab).mean() < 0.45) == (True, True)
    assert set(x) == set(range(12))
    assert COLUMNS.of(trial)["columns"]["amount"]["total_variation"] < 0.2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("edges = [3, 1]", "must rise"),
        ("edges = [1, 3], bounds = [0, 9]", "remove bounds"),
        ("edges = [0.5, 3], integer = true", "whole numbers"),
    ],
)
def test_bad_edges_name_their_fault(project, keys, message):
    project.write("fixtures/bad.toml", f'path = "clinic.csv"\ncolumns.noise = {{{keys}}}')
    with pytest.raises(InputError, match=message):
        Workspace.open(project.root).dataset_card("bad")
