"""Small real fits of libraries that run in environments of their own. pip must reach an index."""

import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from synthgate import claims
from synthgate.measures.classifiers import XGBOOST
from synthgate.model.bench import Request, Sample
from synthgate.model.plan import Point
from synthgate.model.table import Table
from synthgate.session.selection import Pair

NEEDS_3_11 = pytest.mark.skipif(sys.version_info >= (3, 12), reason="dpmm needs Python 3.11")


@pytest.fixture
def fit(project, tmp_path, pytestconfig):
    """Trials are fresh each time. Environments and JAX's programs take minutes, and are kept."""
    for name in ("environments", "compiled"):
        (tmp_path / "cache" / name).symlink_to(pytestconfig.cache.mkdir(name))
    table = project.clinic[["marker", "outcome"]].assign(code=project.clinic["ward"].str.len())
    table.loc[np.arange(0, len(table), 9), "marker"] = np.nan
    table.to_csv(project.root / "fixtures" / "clinic.csv", index=False)
    project.make_public()  # or the library's numbers are withheld

    def fit(name, *epsilons, rows=200, dataset="clinic"):
        session = project.session(timeout=300)
        environment, bench = session.environment(name), session.bench(Pair(name, dataset), "quick")
        bench.run([(Point(epsilon, rows), 0) for epsilon in epsilons], (XGBOOST,))
        assert all(not trial.outside_bounds for trial in bench.trials)
        fit.packages = environment.packages
        return [trial.to_json() for trial in bench.trials]

    return fit


def test_dp_ctgan_is_untrained_then_overspends_on_a_small_table(fit):
    untrained, trained = fit("dp-ctgan", 0.01, 1)

    assert find_spec("snsynth") is None
    assert fit.packages["smartnoise-synth"] == "1.0.8"
    assert fit.packages["opacus"].startswith("0.14")
    assert (untrained["flags"], untrained["epsilon_spent"]) == (["untrained"], 0)
    assert (trained["flags"], trained["steps"], trained["device"]) == (["overspent"], 2, "cpu")
    assert trained["info"]["batch_size"] == 200


@pytest.mark.slow
def test_dp_ctgan_can_train_without_privacy(project, fit):
    project.write(
        "synthesizers/open.toml", 'adapter = "dp-ctgan"\nbaseline = true\nparams.epochs = 6'
    )
    (trial,) = fit("open", float("inf"))
    assert (trial["status"], trial["role"], trial["flags"]) == ("ok", "baseline", [])
    assert trial["peak_memory_mb"] < 1500


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("pate-ctgan", 200),
        pytest.param("pate-gan", 1000, marks=pytest.mark.slow),
        pytest.param("dp-gan", 200, marks=pytest.mark.slow),
    ],
)
def test_a_small_epsilon_is_refused_and_a_larger_one_is_accounted(fit, name, rows):
    refused, trained = fit(name, 0.01, 0.5, rows=rows)
    assert refused["status"] == "refused"
    assert trained["steps"] > 0
    assert trained["flags"] == ["overspent"]  # by the rest of an epoch or round
    assert trained["epsilon_spent"] < 1.5


@pytest.mark.parametrize(
    "name",
    [
        *("mst", "mwem", "pac-synth", "opendp-mst", pytest.param("dpmm-mst", marks=NEEDS_3_11)),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("aim", "opendp-aim")),
        *(
            pytest.param(name, marks=[pytest.mark.slow, NEEDS_3_11])
            for name in ("dpmm-aim", "dpmm-privbayes")
        ),
    ],
)
def test_marginal_synthesizers_learn(project, fit, name):
    if name == "dpmm-mst":  # three columns need few of its thousands of steps
        project.write(f"synthesizers/{name}.toml", f'adapter = "{name}"\nparams.n_iters = 300')
    (trial,) = fit(name, 10, rows=1000)
    assert trial["auc"] > 0.75
    assert trial["epsilon_spent"] == (
        "unknown" if name == "pac-synth" else pytest.approx(10, rel=0.15)
    )
    assert trial["flags"] == []


@pytest.mark.slow
@NEEDS_3_11
def test_dpmm_aim_takes_a_column_that_is_too_wide_for_any_pair(project, fit):
    project.write("synthesizers/short.toml", 'adapter = "dpmm-aim"\nparams.n_iters = 10')
    labels = [f"code {number}" for number in range(5100)]
    table = project.clinic[["outcome"]].assign(code=np.resize(labels[:9], len(project.clinic)))
    table.to_csv(project.root / "fixtures" / "wide.csv", index=False)
    card = f'path = "wide.csv"\ntarget = "outcome"\ncolumns.code.categories = {labels}'
    project.write("fixtures/wide.toml", card)
    (trial,) = fit("short", 1, dataset="wide")
    assert trial["status"] == "ok"
    assert "max_cells is raised" in trial["info"]["workarounds"][-1]


@pytest.mark.parametrize(
    "name", ["dp-ctgan-defaults", pytest.param("pate-ctgan-defaults", marks=pytest.mark.slow)]
)
def test_left_to_its_defaults_a_gan_pays_for_bounds_and_picks_its_own_delta(project, fit, name):
    narrow = project.clinic[["outcome"]].assign(dose=np.linspace(8.5, 15.5, len(project.clinic)))
    narrow.to_csv(project.root / "fixtures" / "narrow.csv", index=False)
    project.write(
        "fixtures/narrow.toml",
        'path = "narrow.csv"\ntarget = "outcome"\ncolumns.dose.bounds = [8, 16]',
    )
    project.make_public("narrow")
    (trial,) = fit(name, 1, rows=1000, dataset="narrow")
    assert trial["info"]["preprocessing_epsilon"] == pytest.approx(0.3)
    assert trial["delta_spent"] == pytest.approx(1000**-1.5)
    assert trial["flags"] == ["overspent"]


@pytest.mark.slow
def test_dp_ctgan_fails_its_budget(project, fit):
    assert project.judge("dp-ctgan", claims.budget_respected, epsilons=[0.5]).verdict == "fail"


@pytest.mark.slow
def test_dp_ctgan_can_be_traced(project, fit):
    finding = project.judge("dp-ctgan", claims.noise_trace, timeout=600)
    assert finding.verdict == "fail", finding.summary
    assert finding.measures["place"].startswith("snsynth/")


def test_pate_ctgan_reads_its_rows_around_the_noise(project, fit):
    finding = project.judge("pate-ctgan", claims.noise_trace)
    assert finding.verdict == "fail"
    assert finding.measures["place"].startswith("snsynth/pytorch/nn/")


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=pytest.mark.slow) for n in ("mst", "opendp-mst", "dp-vae-opacus")],
)
def test_a_correct_library_passes_the_trace(project, fit, name):
    finding = project.judge(name, claims.noise_trace, timeout=600)
    assert finding.verdict == "pass"
    assert 0.6 < finding.measures["epsilon_traced"] < 1


def test_limits_are_refused_up_front(fit):
    assert "split_factor" in fit("mwem", 1, dataset="adult")[0]["message"]
    assert "counting so few rows" in fit("pac-synth", 0.1)[0]["message"]


@pytest.mark.slow
def test_mostly_ai_keeps_a_model_that_overspent(fit):
    (trial,) = fit("mostlyai-defaults", 1, rows=500)
    assert (trial["flags"], trial["steps"] > 0) == (["overspent"], True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["synthcity-privbayes", "synthcity-pategan", "synthcity-dpgan"])
def test_synthcity_fits_and_reports_no_spend(fit, name):
    (trial,) = fit(name, 1, dataset="banknote")
    assert (trial["status"], trial["epsilon_spent"]) == ("ok", "unknown")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["synthcity-pategan", "synthcity-dpgan"])
def test_synthcitys_gans_take_their_domain_from_the_schema(project, fit, name):
    project.write("synthesizers/mine.toml", f'adapter = "{name}"\nparams.n_iter = 1')
    columns = {
        "group": {"kind": "categorical", "categories": ["absent", "first", "second"]},
        "amount": {"kind": "numeric", "bounds": [0.0, 100.0], "missing": True},
    }
    values = np.column_stack([np.arange(300) % 2 + 1.0, np.arange(300) % 3 + 10.0])
    sample = Sample("a narrow table", Table({"target": None, "columns": columns}, values), 500)
    session = project.session(timeout=300)
    (trial,) = session.bench(Pair("mine", "clinic"), "quick").ask([Request.on(sample, 1, 0)])
    groups, amounts = session.compute.runner.store.read_table(trial.key).T
    assert not trial.outside_bounds
    assert set(groups) == {0, 1, 2}
    assert np.nanmax(amounts) > 50


@pytest.mark.slow
def test_reusing_compilations_leaves_the_output_identical(project, fit):
    shutil.copy(Path(__file__).parent / "planted" / "same_noise.py", project.root / "synthesizers")
    card = 'adapter = "same_noise.py"\nrequires = ["smartnoise-synth==1.0.8", "packaging"]'
    tables = set()
    for reuses in ("true", "false"):
        project.write("synthesizers/mine.toml", f"{card}\nparams.reuses = {reuses}")
        tables.add(fit("mine", 1, rows=1000)[0]["table"])
    assert len(tables) == 1


@pytest.mark.slow
def test_cheap_compiling_gives_the_same_rows_but_for_rounding(project, fit):
    shutil.copy(Path(__file__).parent / "planted" / "same_noise.py", project.root / "synthesizers")
    card = 'adapter = "same_noise.py"\nrequires = ["smartnoise-synth==1.0.8", "packaging"]'
    project.write("synthesizers/mine.toml", f"{card}\nparams.reuses = true")
    session = project.session()
    bench = session.bench(Pair("mine", "clinic"), "quick")
    samples = None, Sample("rows", None, 1000)
    trials = bench.ask([Request(Point(1, 1000), 0, sample=sample) for sample in samples])
    usual, cheap = (session.compute.runner.store.read_table(trial.key) for trial in trials)
    assert trials[0].key != trials[1].key
    assert np.isclose(usual, cheap, equal_nan=True).all(axis=1).mean() > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(("share", "verdict"), [(1, "pass"), (0.7, "fail")])
def test_noise_that_is_drawn_in_jax_is_traced(project, fit, share, verdict):
    shutil.copy(Path(__file__).parent / "planted/noisy.py", project.root / "synthesizers")
    project.write(
        "synthesizers/mine.toml",
        'adapter = "noisy.py"\nrequires = ["smartnoise-synth==1.0.8", "packaging"]\n'
        f'params = {{way = "jax", share = {share}}}',
    )
    assert project.judge("mine", claims.noise_trace).verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize("leaks", [False, True])
@pytest.mark.parametrize(
    ("library", "requires"),
    [
        ("mbi", ["smartnoise-synth==1.0.8", "packaging"]),
        pytest.param("dpmm", ["dpmm==0.1.9"], marks=NEEDS_3_11),
    ],
)
def test_the_traces_shortcuts_change_nothing(project, fit, library, requires, leaks):
    shutil.copy(Path(__file__).parent / "planted/graphical.py", project.root / "synthesizers")
    seen = []
    for shortcuts in ("true", "false"):
        project.write(
            "synthesizers/mine.toml",
            f'adapter = "graphical.py"\nrequires = {requires}\n'
            f'params = {{library = "{library}", leaks = {str(leaks).lower()}}}\n'
            f"noise = {{complete = true, shortcuts = {shortcuts}}}",
        )
        finding = project.judge("mine", claims.noise_trace, timeout=600)
        tables = [trial.table for trial in finding.trials]
        seen.append((finding.verdict, tables, finding.measures["mechanisms"]))
    assert seen[0] == seen[1]
    assert seen[0][0] == ("fail" if leaks else "pass")
