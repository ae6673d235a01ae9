"""NIST's k-marginal score, and its table."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from k_marginal_oracle import damaged_copies, nist_file

from synthgate import claims
from synthgate.cards.workspace import Workspace
from synthgate.data.dataset import load_dataset
from synthgate.measures.k_marginal import k_marginal
from synthgate.model.bench import InnerBench
from synthgate.model.table import Table
from synthgate.session.selection import Pair

needs_data = pytest.mark.skipif(
    not os.environ.get("SYNTHGATE_DATA"), reason="SYNTHGATE_DATA is not set"
)


def table_of(values, **column):
    columns = dict.fromkeys(map(str, range(np.shape(values)[1])), column)
    return Table({"target": None, "columns": columns}, np.array(values, float))


def loaded(project, name):
    return load_dataset(name, Workspace.open(project.root).dataset_card(name)).table


@pytest.mark.parametrize(
    ("synthetic", "score"),
    [
        ([[0, 0], [1, 1], [1, 1], [0, 0]], 1000),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], 500),
        ([[0, 1], [1, 0]], 0),
        ([[0, 0], [1, np.nan]], 500),
        ([[0, 0], [9999, 9999]], 500),
    ],
)
def test_the_score_is_the_overlap_of_joint_shares(synthetic, score):
    column = {"kind": "categorical", "categories": list(range(10_000))}
    real = table_of([[0, 0], [1, 1]], **column)
    assert k_marginal(real, table_of(synthetic, **column)) == score


def test_numbers_are_cut_into_twenty_bins_of_equal_real_shares():
    real = table_of(np.arange(20_000)[:, None], kind="numeric", bounds=[0, 30_000])
    scores = [k_marginal(real, Table(real.schema, real.values + shift)) for shift in (500, 5000)]
    assert scores == pytest.approx([975, 750], abs=0.1)


def test_a_wide_table_is_scored_on_a_fair_sample_of_its_pairs():
    real = table_of(np.zeros((9, 100)), kind="categorical", categories=[0, 1])
    half_ruined = Table(real.schema, real.values + (np.arange(100) < 50))
    assert k_marginal(real, half_ruined) == pytest.approx(1000 * 50 * 49 / (100 * 99), abs=30)


def test_the_finding_gives_the_score(project, stays):
    whole, shuffled = (
        project.judge(stays(name, name), claims.relationships_preserved, "stays")
        for name in ("none", "shuffled")
    )
    assert 1000 >= whole.measures["k_marginal"] > shuffled.measures["k_marginal"] > 500


def test_a_claim_within_the_gate_does_not_compute_it(project, stays):
    outer = project.session().bench(Pair(stays("none", "none"), "stays"), "quick")
    claims.relationships_preserved(InnerBench(outer, outer.subject))
    assert {name for trial in outer.trials for name in trial.scores} == {"pairs"}


@needs_data
def test_the_scores_are_those_of_sdnist(project):
    expected = json.loads(Path(__file__).with_name("k_marginal_oracle.json").read_text())
    own, file = {}, project.root / "fixtures/copy.csv"
    real = pd.read_csv(nist_file("national2019.csv"), nrows=0)
    for dataset, name, copy in damaged_copies():
        copy.reindex(columns=[*real], fill_value="N").to_csv(file, index=False)
        project.write("fixtures/copy.toml", f'builtin = "{dataset}"\npath = "copy.csv"')
        own[f"{dataset}, {name}"] = k_marginal(loaded(project, dataset), loaded(project, "copy"))
    assert own == pytest.approx(expected, abs=0.1)


@needs_data
@pytest.mark.parametrize(("name", "columns"), [("nist-national", 21), ("nist-demographic", 10)])
def test_nists_table_is_whole_and_has_no_target(project, name, columns):
    table = loaded(project, name)
    assert (table.values.shape, table.schema["target"]) == ((27_253, columns), None)
