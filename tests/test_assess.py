"""`synthgate assess`, and the three attacks that it shares with `reidentification_risk`."""

import numpy as np
import pandas as pd
import pytest

import synthgate
from conftest import MARKUP
from synthgate import claims
from synthgate.assessment.risks import risks_of
from synthgate.cli.main import main
from synthgate.measures import reidentification
from synthgate.model.measure import Tables
from synthgate.model.table import Table

CARD = {
    "target": "outcome",
    "columns": {
        "marker": {"bounds": [-5, 8]},
        "noise": {"bounds": [-5, 5]},
        "age": {"cuts": [30, 60]},
        "ward": {"categories": ["Foxglove", "Larkspur", "Quince"]},
        "outcome": {"categories": ["cured", "relapsed"]},
    },
}


def people(seed, rows=1500):
    rng = np.random.default_rng(seed)
    ill = rng.random(rows) < 0.5
    columns = {
        "marker": (rng.normal(size=rows) + 2.5 * ill).round(5),
        "noise": rng.normal(size=rows).round(5),
        "age": rng.integers(18, 90, rows),
        "ward": rng.choice(["Larkspur", "Foxglove", "Quince"], rows),
        "outcome": np.where(ill, "relapsed", "cured"),
    }
    return pd.DataFrame(columns)


REAL, HELD_OUT, FRESH = people(0), people(1, 500), people(2)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("copied", "least", "most"), [(1500, 0.85, 1), (750, 0.1, 0.5), (0, 0, 0)])
def test_the_risks_follow_the_share_that_is_copied(copied, least, most):
    file = pd.concat([REAL[:copied], FRESH[copied:]])
    found = synthgate.assess(file, REAL, holdout=HELD_OUT, **CARD)
    assert [least <= risk.interval[0] <= most for risk in found.risks] == [True] * 3, found
    assert found.equal_rows == copied / 1500
    assert repr(found).startswith("Risk: high") == found.is_leak == bool(copied)
    assert all(score.is_within for score in found.scores)


@pytest.mark.parametrize("holdout", [None, HELD_OUT])
@pytest.mark.parametrize("file", [REAL[:40], pd.concat([REAL[:40], FRESH]).astype({"noise": "f4"})])
def test_a_few_real_rows_are_a_high_risk(file, holdout):
    assert "The file holds real rows" in repr(synthgate.assess(file, REAL, holdout=holdout, **CARD))


def test_rows_that_are_equal_by_chance_are_not():
    real, fresh = (table.round(1).drop(columns=["noise", "age"]) for table in (REAL, FRESH))
    found = synthgate.assess(fresh, real, target="outcome")
    assert (found.equal_rows > 0.5, found.is_leak) == (True, False)


def test_what_reading_smooths_over_is_named():
    columns = CARD["columns"] | {"ward": {"categories": ["Foxglove"], "other": "rest"}}
    file = FRESH.assign(noise=FRESH["noise"].where(FRESH["marker"] > 0))
    notes = " ".join(synthgate.assess(file, REAL, columns=columns).notes)
    assert "real people's rare ones: ward" in notes
    assert "missing, where hardly any real one is: noise" in notes


def test_without_held_out_rows_it_says_what_it_cannot_measure():
    shuffled = FRESH.assign(outcome=FRESH["outcome"].sample(frac=1, random_state=0).array)
    found = synthgate.assess(shuffled, REAL, **CARD)
    assert found.risks == []
    assert "kept" in {score.figure.key for score in found.scores if not score.is_within}
    for words in ("Risk: not measured", "Give --holdout", "nothing about ε"):
        assert words in repr(found)


def test_ranges_in_place_of_numbers_read_as_the_card_pools_them():
    ranges = pd.cut(FRESH["age"], [0, 29, 59, 99], labels=["<30", "[30, 60)", ">=60"]).astype(str)
    scored = [synthgate.assess(f, REAL, **CARD).scores for f in (FRESH, FRESH.assign(age=ranges))]
    assert scored[0] == scored[1]


@pytest.mark.parametrize(
    ("file", "holdout", "words"),
    [
        (FRESH.rename(columns={"ward": "unit"}), None, "lacks columns of dataframe: ward"),
        (FRESH.assign(noise="n"), None, "'noise' cannot be read. Write them like 1234.5"),
        (FRESH.assign(outcome=None), None, "Too few rows of the synthetic table have"),
        (FRESH[:0], None, "too few rows"),
        (FRESH, REAL[:400], "also in the dataset"),
        ([1, 2], None, "path or as a pandas DataFrame"),
    ],
)
def test_a_table_that_does_not_fit_gets_a_clear_message(file, holdout, words):
    with pytest.raises(synthgate.InputError, match=words):
        synthgate.assess(file, REAL, holdout=holdout, **CARD)


def write_assessment(project):
    """Runs the command on a file that copies half of the rows. Returns the page."""
    real, held_out, fresh = (t.rename(columns={"noise": MARKUP}) for t in (REAL, HELD_OUT, FRESH))
    real.to_csv(project.root / "fixtures/clinic.csv", index=False)
    held_out.to_parquet(project.root / "held.parquet")
    half = pd.concat([real[:750], fresh[750:].assign(**{MARKUP: 0.5})])
    half.iloc[-12:, half.columns.get_loc("ward")] = "Zinnia"
    half[half.columns[::-1]].to_csv(project.root / "vendor.csv", sep=";", decimal=",", index=False)
    paths = [project.root / name for name in ("vendor.csv", "held.parquet", "scored")]
    options = f"--holdout={paths[1]}", f"--report={paths[2]}", f"--workspace={project.root}"
    assert main(["assess", str(paths[0]), "--dataset=clinic", *options]) == 0
    return paths[2] / "report.html"


def test_counts_and_categories_go_to_the_owner_alone(project, capsys):
    page = write_assessment(project).read_text()
    published = page + "".join(capsys.readouterr())
    assert "Risk: high" in published
    for absent in ("supported", "Foxglove", "Zinnia", "relapsed", "1500", "1,500", "750"):
        assert absent not in published
    for_owner = (project.root / "private/scored.assessment.txt").read_text()
    assert "It holds 750 of the 1,500 real rows" in for_owner
    assert "'Zinnia' in 12" in for_owner


def test_each_step_is_shown_before_the_result(project, capsys):
    write_assessment(project)
    steps = [line.split()[0] for line in capsys.readouterr().err.splitlines() if line[0] == "["]
    assert steps == [f"[{number}/8]" for number in range(1, 9)]


def test_a_few_equal_rows_are_not_shown_as_none():
    found = synthgate.assess(pd.concat([REAL[:4], FRESH]), REAL, **CARD)
    assert "Equal rows: some, under 1%," in repr(found)
    assert found.for_owner[0] == "4 rows of the file equal a real row."


def test_every_poor_column_and_pair_is_named():
    shuffled = FRESH["outcome"].sample(frac=1, random_state=0).array
    file = FRESH.assign(marker=FRESH["marker"] + 1, noise=FRESH["noise"] + 1, outcome=shuffled)
    found = synthgate.assess(file, REAL, **CARD)
    assert {column.name for column in found.columns[:2]} == {"marker", "noise"}
    assert [bool(column.missed) for column in found.columns] == [True, True, False, False, False]
    (of_means,) = (score for score in found.scores if score.figure.key == "mean_error")
    assert [name.split()[0] for name in of_means.worst] == ["noise", "marker"]
    (linked,) = (pair for pair in found.pairs if pair.name == "marker and outcome")
    assert linked.scores["kept"].value < 0.1


def test_each_limit_has_the_example_that_an_audit_gives():
    examples = {
        s.figure.key: s.check.example for s in synthgate.assess(people(1), people(0)).scores
    }
    assert examples["impossible_rows"].startswith("5 rows in 100 may contradict themselves")


def test_the_k_marginal_score_is_of_all_rows():
    copy, fresh = (synthgate.assess(file, REAL, **CARD) for file in (REAL, FRESH))
    assert (copy.k_marginal, 850 < fresh.k_marginal < 950) == (1000, True)
    assert "k-marginal score is 1,000 of 1,000" in repr(copy)


@pytest.mark.parametrize(("blur", "least"), [(0, 0.95), (0.002, 0.5)])
def test_copies_are_found_in_a_file_too_long_to_compare_in_full(monkeypatch, blur, least):
    monkeypatch.setattr(reidentification, "_COMPARISONS", 300_000)  # parts of 100 rows
    blurred = REAL["marker"] + blur * FRESH["noise"]
    found = synthgate.assess(REAL.assign(marker=blurred), REAL, holdout=HELD_OUT, **CARD)
    assert [risk.value > least for risk in found.risks] == [True] * 3, found


def test_the_interval_of_singling_out_holds_for_files_that_know_nobody():
    def table(rows, rng):
        return Table(schema, rng.lognormal(size=(rows, 3)).round(1))

    column = {"kind": "numeric", "bounds": [0, 50]}
    schema = {"target": None, "columns": dict.fromkeys("abc", column)}
    lows = []
    for rng in map(np.random.default_rng, range(60)):
        tables = Tables(table(600, rng), table(600, rng), table(150, rng))
        lows.append(next(risks_of(tables, 0.1, rng)).interval[0])
    assert np.count_nonzero(lows) <= 5


def test_it_never_replaces_an_audits_report(project):
    (project.root / "scored").mkdir()
    project.write("scored/report.html", "<title>synthgate report</title>")
    options = "--dataset=clinic", f"--report={project.root / 'scored'}"
    file = str(project.root / "fixtures/clinic.csv")
    assert main(["assess", file, *options, f"--workspace={project.root}"]) == 2


@pytest.mark.parametrize(("name", "verdict"), [("planted-copier", "fail"), ("bayes-tree", "pass")])
def test_the_audit_fails_a_copier_and_passes_a_private_synthesizer(project, name, verdict):
    project.declare_domain()
    finding = project.judge(name, claims.reidentification_risk, profile="standard")
    assert finding.verdict == verdict, finding.summary
