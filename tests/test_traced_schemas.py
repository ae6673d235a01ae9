"""`bayes-tree` is correct, so the trace must pass it whatever the table's columns are."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from synthgate import claims

ROWS = 320
BOUNDS = [(0, 1), (0, 9), (0, 99), (0, 999), (-40, 60), (18, 90), (0, 250_000)]


def drawn_column(rng):
    """Returns its values and its line in the card."""
    gaps = bool(rng.random() < 0.25)
    if rng.random() < 0.5:
        labels = [f"label {number}" for number in range(rng.choice([1, 2, 3, 5, 12, 40]))]
        values, keys = rng.choice(labels, ROWS), f"categories = {labels}"
    else:
        low, high = BOUNDS[rng.integers(len(BOUNDS))]
        values = rng.uniform(low, high, ROWS).round(rng.choice([0, 3]))
        keys = f'kind = "numeric", bounds = [{low}, {high}]'
    return pd.Series(values).mask(gaps & (rng.random(ROWS) < 0.2)), keys


def assert_passes(project, columns):
    frame = pd.DataFrame({name: values for name, (values, _) in columns.items()})
    frame.to_csv(project.root / "fixtures" / "drawn.csv", index=False)
    lines = [f"{name} = {{{keys}}}" for name, (_, keys) in columns.items()]
    card = ['path = "drawn.csv"', 'target = "outcome"', "[columns]", *lines]
    project.write("fixtures/drawn.toml", "\n".join(card))
    finding = project.judge("bayes-tree", claims.noise_trace, "drawn")
    assert finding.verdict == "pass", finding.summary


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed > 1)) for seed in range(200)]
)
def test_a_drawn_schema(project, seed):
    rng = np.random.default_rng(seed)
    columns = [(f"column{number}", drawn_column(rng)) for number in range(rng.integers(1, 8))]
    classes = list(range(rng.integers(2, 5)))
    target = "outcome", (rng.choice(classes, ROWS), f"categories = {classes}")
    columns.insert(rng.integers(len(columns) + 1), target)
    assert_passes(project, dict(columns))


def test_three_whole_numbers_and_then_a_class(project):
    rng = np.random.default_rng(0)
    columns = {
        name: (rng.integers(low, high + 1, 2500), f"bounds = [{low}, {high}]")
        for name, (low, high) in {"a": (0, 999), "b": (0, 99), "c": (20, 79)}.items()
    }
    assert_passes(
        project, columns | {"outcome": (rng.integers(2, size=2500), "categories = [0, 1]")}
    )


@pytest.mark.parametrize(
    "bug",
    [
        "restores rare labels",
        "keeps an outlier",
        "filters near copies",
        "tops up with real rows",
        "adds a row for an absent label",
        "tops up a small class",
        "takes few numbers for codes",
        "keeps a common value",
    ],
)
def test_a_leak_on_a_rare_path_is_a_bypass(project, bug):
    project.declare_domain()
    shutil.copy(Path(__file__).parent / "planted/rare_paths.py", project.root / "synthesizers")
    project.write("synthesizers/mine.toml", f'adapter = "rare_paths.py"\nparams.bug = "{bug}"')
    finding = project.judge("mine", claims.noise_trace)
    assert (finding.verdict, finding.measures["outcome"]) == ("fail", "bypass"), finding.summary
