"""OpenDP's noise, and what `noise_trace` makes of the number of rows."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from conftest import advice, worst_check
from synthgate import claims
from synthgate.adapters import bayes_tree, noise
from synthgate.cards.workspace import Workspace
from synthgate.claims.simulation.draws import simulated
from synthgate.data.dataset import load_dataset
from synthgate.model.bench import Bench
from synthgate.model.case import SIMULATED
from synthgate.model.plan import PROFILES
from synthgate.model.trace import Mechanism, Trace
from synthgate.worker.exchange import to_frame

LENGTHS = Path(__file__).parent / "planted" / "lengths.py"


def test_secure_laplace_keeps_the_shape_and_has_the_scale():
    counts = np.full((40, 100), 2**40)
    added = noise.secure_laplace(counts, 3) - counts
    assert added.shape == counts.shape
    # The mean size of discrete Laplace noise. The tolerance is six standard errors.
    assert abs(added).mean() == pytest.approx(1 / math.sinh(1 / 3), abs=0.3)


@pytest.mark.parametrize(("counts", "scale"), [([1.5], 1), ([np.nan], 1), ([1], 0)])
def test_secure_laplace_refuses_what_it_would_not_protect(counts, scale):
    with pytest.raises(ValueError, match="must be"):
        noise.secure_laplace(np.array(counts), scale)


def test_with_no_seed_the_reference_takes_no_privacy_noise_from_numpy(tmp_path, monkeypatch):
    table = load_dataset("iris", Workspace.open(tmp_path).dataset_card("iris")).table
    used, default_rng = set(), np.random.default_rng

    class Watched:
        def __getattr__(self, name):
            used.add(name)
            return getattr(default_rng(), name)

    monkeypatch.setattr(np.random, "default_rng", lambda seed: Watched())
    train = to_frame(table.values, table.schema)
    bayes_tree.synthesize(train, table.schema, epsilon=1, delta=0, rows=9, seed=None)
    assert used == {"random"}


@pytest.fixture
def trace(project):
    project.declare_domain()

    def trace(way, keys="", **params):
        lines = [f"params.{k} = {json.dumps(v)}" for k, v in {"way": way, **params}.items()]
        card = [f'adapter = "{LENGTHS}"', 'dp_variant = "pure"', "noise.complete = true", keys]
        project.write("synthesizers/mine.toml", "\n".join(card + lines))
        return project.judge("mine", claims.noise_trace)

    return trace


def counts_of_rows(finding):
    return [m for m in finding.measures["mechanisms"] if m["place"].startswith("lengths.py")]


def test_the_reference_passes_with_opendps_noise_and_a_noisy_count_is_added(trace):
    finding = trace("counts", unseeded=True)
    assert finding.verdict == "pass", finding.summary
    assert finding.measures["uses_row_count"] is False
    (count,) = counts_of_rows(finding)
    asked = finding.measures["epsilon"]
    assert (count["sensitivity"], count["epsilon"] / asked) == (1, pytest.approx(0.05))
    mechanisms = finding.measures["mechanisms"]
    assert sorted(m["kind"] for m in mechanisms) == ["laplace", "laplace", "selection"]
    # The reference's counts take 85% of its share, and are measured exactly.
    assert 0.05 + 0.85 * 0.95 - 0.001 <= finding.measures["epsilon_traced"] / asked <= 1.001


@pytest.mark.parametrize("way", ["counts and samples", "counts a sample"])
def test_a_poisson_sample_is_no_bypass_and_hides_no_count(trace, way):
    finding = trace(way)
    assert (finding.verdict, finding.measures["uses_row_count"]) == ("pass", False)
    assert [count["sensitivity"] for count in counts_of_rows(finding)] == [1]


def test_a_count_with_too_little_noise_fails(trace):
    finding = trace("counts carelessly")
    assert finding.verdict == "fail"
    assert worst_check(finding).worst[0].startswith("lengths.py:")


def test_a_count_is_free_where_neighbours_replace_a_row(trace):
    assert not counts_of_rows(trace("counts carelessly", 'adjacency = "replace"'))


def test_an_exact_number_of_batches_shows_and_still_passes(trace):
    finding = trace("batches")
    assert (finding.verdict, finding.measures["uses_row_count"]) == ("pass", True)


def test_the_counts_of_a_random_draw_in_a_score_are_not_taken_for_noise(trace):
    finding = trace("scores a random draw")
    assert finding.verdict == "pass", finding.summary
    assert sorted(m["kind"] for m in finding.measures["mechanisms"]) == ["laplace", "selection"]


def test_the_worked_example_uses_no_row_count(project):
    finding = project.judge("example", claims.noise_trace)
    assert (finding.verdict, finding.measures["uses_row_count"]) == ("pass", False)


def test_a_bypass_on_identical_rows_fails(trace):
    finding = trace("leaks on long identical tables")
    assert (finding.verdict, finding.measures["outcome"]) == ("fail", "bypass")
    check = worst_check(finding)
    assert (check.median, check.threshold, check.values, finding.strips) == (1, 0, [0, 0, 1], None)
    assert "identical" in finding.trials[check.trials[-1]].table_description
    assert "identical" in advice(finding)


@pytest.mark.parametrize("way", ["refuses long tables", "refuses short tables"])
def test_a_trace_that_did_not_run_is_no_pass(trace, way):
    finding = trace(way)
    assert finding.verdict == "inconclusive"
    check = worst_check(finding)
    assert check.values == [finding.trials[place].status == "refused" for place in check.trials]


@pytest.mark.parametrize(
    ("found", "rows"),
    [
        ({"is_plain": True}, 30_000),
        ({"is_plain": False}, 1000),
        ({"is_plain": True, "batches": "poisson"}, 40_000),
    ],
)
@pytest.mark.parametrize("seconds", [0.001, 500])
def test_the_clock_does_not_size_the_long_trace(found, rows, seconds):
    mechanism = Mechanism(place="", kind="laplace", count=1, scale=1, sensitivity=1)
    trace = Trace(outcome="explained", mechanisms=[mechanism], runs=5, seconds=seconds, **found)

    class Traced(Bench):
        def _serve(self, requests, crashes_count):
            return [simulated(request, trace=trace) for request in requests]

    bench = Traced(replace(SIMULATED, table_rows=40_000), PROFILES["quick"])
    claims.noise_trace(bench)
    assert [trial.rows for trial in bench.trials[:2]] == [300, rows]
