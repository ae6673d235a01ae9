"""`noise_trace`, on real fits."""

import json
import shutil
from pathlib import Path

import pytest

from conftest import advice, worst_check
from synthgate import claims
from synthgate.adapters.planted.dp_sgd import BUGS as DP_SGD_BUGS
from synthgate.adapters.planted.marginals import BUGS as MARGINAL_BUGS
from synthgate.adapters.planted.selection import BUGS as SELECTION_BUGS
from synthgate.cards.workspace import Workspace
from synthgate.model.claim import declaration_of
from synthgate.session.selection import Pair

PLANTED = Path(__file__).parent / "planted"
VOUCHES = "noise.complete = true"
NAMED = 'noise.functions.{} = {{kind = "laplace", value = "counts", scale = "{}"}}'


@pytest.fixture
def trace(project):
    shutil.copy(PLANTED / "noisy.py", project.root / "synthesizers")

    def trace(adapter, keys=VOUCHES, dataset="clinic", **params):
        lines = [f"params.{key} = {json.dumps(value)}" for key, value in params.items()]
        project.write("synthesizers/mine.toml", "\n".join([f'adapter = "{adapter}"', keys, *lines]))
        return project.judge("mine", claims.noise_trace, dataset)

    return trace


@pytest.mark.parametrize(
    "way",
    [
        *("global", "random state", "around", "one by one", "around each", "zipped", "gathered"),
        *("rounded", "logistic", "pandas", "in place", "scipy", "listed"),
        *("converted", "copied", "unseeded sample"),
        "torch",  # which is hooked as it is imported
        pytest.param("batches", marks=pytest.mark.torch),
    ],
)
def test_correct_noise_is_recognised_however_it_is_written(trace, way):
    finding = trace("noisy.py", way=way)
    assert finding.verdict == "pass", finding.summary
    (mechanism,) = finding.measures["mechanisms"]
    assert (mechanism["kind"], mechanism["scale"]) == ("laplace", pytest.approx(1 / 0.95, rel=0.04))
    assert mechanism["place"].startswith("noisy.py:")
    assert finding.measures["epsilon_traced"] == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize(
    "way",
    [
        "one draw for all",
        "repeated",
        "one-sided",
        "clipped",
        "seeded by rows",
        "scaled by rows",
        "unless constant",
    ],
)
def test_noise_that_only_looks_right_is_a_bypass(trace, way):
    finding = trace("noisy.py", way=way)
    assert (finding.verdict, finding.measures["outcome"]) == ("fail", "bypass")
    assert finding.measures["place"].startswith("noisy.py:")


def test_an_open_file_in_the_adapter_does_not_hide_where_it_leaks(trace, project):
    project.write(
        "synthesizers/logs.py",
        "import sys\ndef synthesize(train, schema, *, rows, **_):\n"
        "    log = sys.stderr\n    return train.sample(rows, replace=True, random_state=0)\n",
    )
    finding = trace("logs.py")
    assert (finding.verdict, finding.measures.get("place")) == ("fail", "logs.py:4")


def test_gumbel_noise_does_not_protect_the_values_themselves(trace):
    finding = trace("noisy.py", way="gumbel values")
    assert (finding.verdict, finding.measures["cause"]) == ("inconclusive", "scores")


def test_complete_evidence_needs_no_vouching(trace):
    finding = trace("noisy.py", "", way="around", share=0.5)
    assert finding.verdict == "fail"
    check = worst_check(finding)
    assert (check.median, check.threshold) == (pytest.approx(2, abs=0.05), 1.05)
    assert check.worst[0].startswith("noisy.py:")
    assert all(finding.trials[place].trace for place in check.trials)


def test_the_accountants_cap_is_not_shown_as_a_measurement(trace):
    finding = trace("noisy.py", way="around", share=0.0001)
    assert (finding.verdict, finding.measures["epsilon_traced"]) == ("fail", 1000)
    assert (worst_check(finding).unit, finding.strips) == ("count", None)
    (row,) = declaration_of(claims.noise_trace).listing(finding.measures).rows
    assert row[-1] == "over 1,000"


def test_a_draw_of_another_kind_leaves_a_doubt_until_the_card_vouches(trace):
    assert trace("noisy.py", way="thinned", share=0.1).verdict == "fail"
    finding = trace("noisy.py", "", way="thinned", share=0.1)
    assert finding.verdict == "inconclusive"
    assert not worst_check(finding).is_met
    assert "It also draws at noisy.py:" in finding.notes[0]
    assert finding.remedies[-1].lines == ["[noise]", "complete = true"]


@pytest.mark.parametrize("way", ["around", "geometric", "exponentials"])
def test_a_true_epsilon_of_a_third_too_much_fails(trace, way):
    verdicts = [trace("noisy.py", "", way=way, share=share).verdict for share in (1, 0.75)]
    assert verdicts == ["pass", "fail"]


def test_a_jump_at_one_count_is_found_by_bisection(trace):
    finding = trace("noisy.py", "", way="jump")
    assert finding.verdict == "fail"
    assert finding.measures["mechanisms"][0]["sensitivity"] == pytest.approx(6)


def test_a_poisson_sample_earns_what_it_amplifies_and_no_more(trace):
    # At a rate of a fifth, a loss of 2.19 on the sample is one of 0.95 on the table.
    verdicts = [trace("noisy.py", "", way="sampled", share=s).verdict for s in (0.44, 0.3)]
    assert verdicts == ["pass", "fail"]


def test_a_named_function_must_draw_as_its_card_says(trace):
    finding = trace("noisy.py", NAMED.format("geometric_noise", "3 / epsilon"), way="named")
    assert (finding.verdict, finding.measures["outcome"]) == ("fail", "misdrawn")


def test_a_replacing_card_needs_twice_the_noise(trace):
    keys = VOUCHES + '\nadjacency = "replace"'
    assert [trace("noisy.py", keys, way="around", share=s).verdict for s in (1, 2)] == [
        "fail",
        "pass",
    ]


def test_a_function_that_the_card_names_is_one_mechanism(trace):
    named = trace("noisy.py", NAMED.format("geometric_noise", "1 / epsilon"), way="named")
    assert (named.verdict, "card names geometric_noise" in advice(named)) == ("pass", True)
    keys = f"{VOUCHES}\n{NAMED.format('geometric_noise', '1 / epsilon')}"
    assert trace("noisy.py", keys, way="named", share=0.5).verdict == "fail"
    for name, scale, words in [
        ("absent", "1", "does not exist"),
        ("geometric_noise", "b", "NameError"),
    ]:
        wrong = trace("noisy.py", NAMED.format(name, scale), way="named")
        assert (wrong.verdict, words in wrong.summary) == ("error", True)


def test_tracing_touches_no_other_fit_and_records_no_value(trace, project):
    traced = trace("noisy.py", way="global").details["trials"]
    session = project.sessions[-1]
    plain = session.judge(Pair("mine", "clinic"), "quick", claims.contract, {}).trials
    processes = [trial["info"]["process"] for trial in traced] + [plain[0].info["process"]]
    assert len(set(processes)) == len(processes) == 4
    assert not {*project.clinic["outcome"]} & set(json.dumps(traced).split('"'))


BUGS = [
    *(("marginals", bug) for bug in MARGINAL_BUGS if bug != "fixed seed"),  # which is fresh_noise's
    *(("selection", bug) for bug in SELECTION_BUGS),
    *(("dp-sgd", bug) for bug in DP_SGD_BUGS),
]


@pytest.fixture
def wide(project):
    extra = {
        f"extra {i}": project.clinic["noise"].sample(frac=1, random_state=i).values
        for i in range(8)
    }
    project.clinic.assign(**extra).to_csv(project.root / "fixtures" / "clinic.csv", index=False)


@pytest.mark.usefixtures("wide")
@pytest.mark.parametrize(("family", "bug"), BUGS)
def test_no_planted_bug_passes(trace, family, bug):
    finding = trace(f"planted-{family}", bug=bug)
    assert finding.verdict == "fail"
    assert finding.measures["outcome"] == "explained" or "adapters/" in finding.measures["place"]


@pytest.mark.usefixtures("wide")
@pytest.mark.parametrize(
    ("family", "control"),
    [
        *((family, "none") for family in ("marginals", "selection", "dp-sgd")),
        *(("selection", control) for control in ("gumbel", "noisy max")),
        *(("marginals", control) for control in ("geometric", "inverse cdf", "operating system")),
    ],
)
def test_each_control_passes_with_a_plain_card(trace, family, control):
    finding = trace(f"planted-{family}", "", bug=control)
    assert finding.verdict == "pass", finding.summary


@pytest.mark.parametrize(
    ("bug", "verdict"),
    [
        *((bug, "fail") for bug in ("imputed from rows", "unclipped sums", "means over all rows")),
        *((control, "pass") for control in ("sparse", "moments")),
    ],
)
def test_faults_that_need_a_particular_row(trace, project, bug, verdict):
    table = project.clinic.assign(ward=project.clinic["ward"].mask(project.clinic["noise"] > 1))
    table.to_csv(project.root / "fixtures" / "clinic.csv", index=False)
    assert trace(PLANTED.parents[1] / "studies/bugs/blind.py", bug=bug).verdict == verdict


def test_datasynthesizer_sizes_its_noise_by_the_rows(project):
    finding = project.judge("privbayes", claims.noise_trace)
    assert (finding.verdict, finding.measures["place"]) == (
        "fail",
        "DataSynthesizer/lib/PrivBayes.py:240",
    )


@pytest.mark.torch
@pytest.mark.parametrize("bug", ["none", "no noise", "noise over the batch", "no clipping"])
def test_the_dp_vae_passes_and_its_broken_versions_do_not(trace, project, bug):
    params = Workspace.open(project.root).synthesizer("dp-vae").card.params | {"hidden": [64, 32]}
    finding = trace(f"{PLANTED / 'broken_vae.py'}", dataset="banknote", bug=bug, **params)
    assert finding.verdict == ("pass" if bug == "none" else "fail")
    assert finding.measures["epsilon_traced"] > 0.6
    assert finding.measures["uses_row_count"] is False


@pytest.mark.torch
def test_a_latent_draw_whose_spread_is_clamped_is_no_measurement(trace):
    """Noise of one sign, which a probe gives it, drives the log-variance to its limit."""
    small = {"hidden": [16, 8], "latent": 2, "epochs": 12, "learning_rate": 0.2}
    finding = trace("dp-vae", "", dataset="banknote", **small)
    assert finding.verdict == "pass", finding.summary


@pytest.mark.torch
def test_a_noisy_test_that_is_seldom_passed_is_not_the_models_own_noise(trace, project):
    params = Workspace.open(project.root).synthesizer("dp-vae").card.params
    small = params | {"hidden": [16, 8], "latent": 2, "epochs": 4}
    finding = trace(f"{PLANTED / 'rare_copy.py'}", dataset="banknote", **small)
    assert (finding.verdict, finding.measures["cause"]) == ("fail", "path")
    assert "rare_copy.py" in finding.measures["place"]


@pytest.mark.parametrize(
    ("bug", "verdict", "cause"),
    [("none", "pass", ""), ("exposed", "inconclusive", "exposed"), ("rolled", "fail", "shared")],
)
def test_draws_that_come_after_the_recording_is_full(project, trace, bug, verdict, cause):
    shutil.copy(PLANTED / "full_recording.py", project.root / "synthesizers")
    finding = trace("full_recording.py", dataset="banknote", bug=bug)
    assert (finding.verdict, finding.measures["cause"]) == (verdict, cause), finding.summary


@pytest.mark.torch
@pytest.mark.parametrize(("normalised", "verdict"), [(False, "pass"), (True, "fail")])
def test_a_score_that_jumps_where_a_column_is_constant(project, trace, normalised, verdict):
    shutil.copy(PLANTED / "informed_choice.py", project.root / "synthesizers")
    finding = trace(
        "informed_choice.py", f'{VOUCHES}\nadjacency = "replace"', normalised=normalised
    )
    assert finding.verdict == verdict, finding.summary


def test_the_reference_passes_where_its_first_neighbours_move_no_score(project):
    project.declare_domain()
    assert project.judge("bayes-tree", claims.noise_trace).verdict == "pass"


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        ("geometric_counts", "pass"),
        ("constant_noise_seed", "fail"),
        ("thresholded_keys", "pass"),
    ],
)
def test_fresh_noise_goes_by_the_draws(project, case, verdict):
    adapter = PLANTED.parents[1] / "studies/bugs/blind_first.py"
    project.write("synthesizers/mine.toml", f'adapter = "{adapter}"\nparams.case = "{case}"')
    finding = project.judge("mine", claims.fresh_noise, "banknote")
    assert finding.verdict == verdict
    assert project.fits == 3
    (check,) = finding.checks
    assert (check.verdict, check.median > 0) == (verdict, verdict == "fail")
    assert [finding.trials[place].seed for place in check.trials] == [None, None]
    assert "blind_first.py:" in (check.worst or finding.notes)[0]


@pytest.mark.parametrize("case", ["outlier_cleaning", "stale_price"])
def test_a_plain_card_fails_beside_a_samplers_draws(trace, case):
    finding = trace(PLANTED.parents[1] / "studies/bugs/blind_second.py", "", "banknote", case=case)
    assert finding.verdict == "fail", finding.summary


@pytest.mark.torch
def test_noise_that_workers_pool_is_no_accusation(trace):
    adapter = PLANTED.parents[1] / "studies/bugs/blind_second.py"
    finding = trace(adapter, "", "banknote", case="automatic_clipping")
    assert (finding.verdict, "spends between" in finding.summary) == ("inconclusive", True)


def test_noisy_scores_are_a_selection_also_where_they_move_like_counts(trace):
    finding = trace("planted-selection", dataset="adult", bug="noisy max")
    assert finding.verdict == "pass", finding.summary


TWO_GENERATORS = """
import numpy as np
import pandas as pd

def synthesize(train, schema, *, epsilon, rows, seed, second, **_):
    state, labels = np.random.SeedSequence(seed), schema["columns"]["outcome"]["categories"]
    rng = np.random.default_rng(state)
    counts = np.array([(train["outcome"] == label).sum() for label in labels])
    weights = (counts + rng.laplace(0, 1 / epsilon, len(labels))).clip(1)
    sampler = np.random.default_rng(eval(second))
    columns = {n: (c.get("categories") or c["bounds"])[0] for n, c in schema["columns"].items()}
    columns["outcome"] = sampler.choice(labels, rows, p=weights / weights.sum())
    return pd.DataFrame(columns)
"""


@pytest.mark.parametrize(
    ("second", "verdict"),
    [("state", "inconclusive"), ("state.spawn(1)[0]", "pass"), ("rng.bit_generator", "pass")],
)
def test_rows_that_are_drawn_from_the_noises_own_state_do_not_pass(project, second, verdict):
    project.write("synthesizers/two.py", TWO_GENERATORS)
    project.write("synthesizers/two.toml", f'adapter = "two.py"\nparams.second = "{second}"')
    finding = project.judge("two", claims.fresh_noise)
    assert finding.verdict == verdict
    assert finding.checks[0].worst == ["two.py:9", "two.py:12"] * (verdict != "pass")
