"""Bins that are learned within ε, and the budget that pays for them and for bayes-tree."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthgate import claims
from synthgate.adapters import bayes_tree, budget, noise
from synthgate.adapters.bins import from_bins, to_bins, with_bins, with_learned_bins
from synthgate.adapters.budget import Budget
from synthgate.adapters.concentrated import epsilon_of
from synthgate.worker.exchange import count_outside_bounds, from_frame


def redrawn(values, column, epsilon=0.5, seed=0):
    rng, train = np.random.default_rng(seed), pd.DataFrame({"x": values})
    schema = {"columns": {"x": {"kind": "numeric", **column}}}
    learned = with_learned_bins(train, schema, Budget(epsilon, 1e-5, rng), 16)["columns"]["x"]
    return from_bins(to_bins(train["x"], learned["edges"]), learned, rng)


def test_a_long_tail_keeps_its_mean_inside_loose_bounds():
    cost = np.random.default_rng(0).lognormal(7, 1.5, 10_000).clip(max=1e6)
    means = [redrawn(cost, {"bounds": [0, 1e6]}, seed=seed).mean() for seed in range(9)]
    assert np.median(means) == pytest.approx(cost.mean(), rel=0.12)


@pytest.mark.parametrize(
    ("spike", "column"),
    [
        (0, {"bounds": [-500, 9000]}),
        (40, {"bounds": [0, 168], "integer": True}),
        (-9, {"bounds": [-10, 100], "integer": True}),
        (37.2, {"bounds": [0, 100], "step": 0.1}),
        (100, {"bounds": [0.5, 100]}),
    ],
)
def test_a_spike_survives(spike, column):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(10_000) < 0.3, spike, rng.integers(1, 100, 10_000))
    assert np.isclose(redrawn(values, column), spike).mean() == pytest.approx(0.3, abs=0.04)


@given(
    st.sampled_from([[0, 1], [-1e9, 1e9], [-40, -2], [7, 7], [0, 3], [1e6, 1e6 + 30], [0, 1e15]]),
    st.sampled_from([{}, {"integer": True}, {"step": 0.5}, {"missing": True}]),
    st.sampled_from([0, 1, 40, 3000]),
    st.sampled_from([1e-4, 1, 1e4]),
    st.sampled_from([0, 1e-5]),
)
def test_any_column_comes_back_within_its_domain(bounds, keys, rows, epsilon, delta):
    columns = {"a": {"kind": "categorical", "categories": [0]}}
    schema = {
        "target": None,
        "columns": columns | {"x": {"kind": "numeric", "bounds": bounds, **keys}},
    }
    x = np.random.default_rng(0).uniform(*bounds, rows).round()
    train = pd.DataFrame(
        {"a": [0] * rows, "x": np.where(x > bounds[0], x, np.nan if "missing" in keys else x)}
    )
    frame, _ = bayes_tree.synthesize(train, schema, epsilon=epsilon, delta=delta, rows=50, seed=1)
    values = from_frame(frame, schema, 50)
    assert not count_outside_bounds(values, schema)
    assert keys.keys() <= {"missing"} or (values[:, 1] % keys.get("step", 1) == 0).all()


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_the_references_noise_adds_up_to_its_budget(project, monkeypatch, delta):
    spent = []

    def watch(name, cost):
        def watched(values, scale, seeded):
            spent.append(cost(scale))
            return getattr(noise, name)(values, scale, seeded)

        monkeypatch.setattr(budget, name, watched)

    watch("add_laplace", lambda scale: 1 / scale)
    watch("add_gaussian", lambda scale: 1 / (2 * scale**2))
    watch("choose", lambda scale: (2 / scale) ** 2 / 8 if delta else 2 / scale)
    project.declare_domain()
    schema = project.session().inputs.dataset("clinic").table.schema
    bayes_tree.synthesize(project.clinic, schema, epsilon=2, delta=delta, rows=9, seed=1)
    assert 1.999 < (epsilon_of(sum(spent), delta) if delta else sum(spent)) <= 2 + 1e-9


def test_opendps_gaussian_noise_and_choices_have_their_scale():
    assert noise.add_gaussian(np.zeros(4000), 7, None).std() == pytest.approx(7, abs=0.5)
    second = np.mean([noise.choose(np.array([0.0, 3.0]), 3, None) for _ in range(2000)])
    # Six standard errors. Exponential noise in place of Gumbel's would give 0.82.
    assert second == pytest.approx(1 / (1 + math.exp(-1)), abs=0.06)


@pytest.mark.parametrize(
    ("keys", "share", "for_bins"), [({}, 0.2, 0.4), ({"edges": [0, 1, 9]}, 0.2, 0), ({}, 0, 0)]
)
def test_a_library_gets_what_its_bins_leave(keys, share, for_bins):
    def library(train, schema, *, epsilon, **_):
        return train, {"epsilon_spent": epsilon}

    schema = {"columns": {"x": {"kind": "numeric", "bounds": [0, 9], **keys}}}
    train = pd.DataFrame({"x": np.linspace(0, 9, 50)})
    _, info = with_bins(library, train, schema, epsilon=2, seed=1, bin_share=share)
    assert (info["epsilon_spent"], info.get("preprocessing_epsilon", 0)) == (2 - for_bins, for_bins)


def test_the_trace_confirms_what_learning_bins_spends(project):
    project.write(
        "synthesizers/binned.py",
        "import example\nfrom _synthgate_adapters.bins import with_bins\n"
        "def synthesize(*tables, **settings):\n"
        "    return with_bins(example.synthesize, *tables, bin_share=0.5, **settings)\n",
    )
    project.write("synthesizers/binned.toml", 'adapter = "binned.py"\ndp_variant = "pure"')
    finding = project.judge("binned", claims.noise_trace, epsilon=2)
    assert finding.verdict == "pass", finding.summary
    spends = [mechanism["epsilon"] for mechanism in finding.measures["mechanisms"]]
    assert spends == pytest.approx([1, 1], abs=0.01)
