"""A release has no seed, so the privacy audits must see the path that such a fit takes."""

import shutil
from pathlib import Path

import pytest

from synthgate import claims

NAMED = 'noise.functions.add_laplace = {kind = "laplace", value = "counts", scale = "scale"}'


@pytest.fixture
def judge(project):
    project.declare_domain()
    shutil.copy(Path(__file__).parent / "planted/unseeded.py", project.root / "synthesizers")

    def judge(claim, function, *keys):
        card = [f'adapter = "unseeded.py:{function}"', *keys]
        project.write("synthesizers/mine.toml", "\n".join(card))
        return project.judge("mine", claim)

    return judge


@pytest.mark.parametrize("seeding", ["secrets", "urandom", "numpy"])
def test_too_little_noise_with_no_seed_fails(judge, seeding):
    keys = f'params.seeding = "{seeding}"', "params.overspends = 2"
    finding = judge(claims.noise_trace, "synthesize", *keys)
    assert finding.verdict == "fail", finding.summary
    assert finding.measures["epsilon_traced"] == pytest.approx(1.9, abs=0.05)
    assert "with no seed" in finding.summary


def test_a_bypass_with_no_seed_fails(judge):
    finding = judge(claims.noise_trace, "in_the_real_range", "noise.complete = true")
    assert (finding.verdict, finding.measures["outcome"]) == ("fail", "bypass"), finding.summary


@pytest.mark.parametrize(("seeding", "is_replayed"), [("secrets", True), ("the clock", False)])
def test_a_pass_says_if_the_fit_with_no_seed_was_not_replayed(judge, seeding, is_replayed):
    finding = judge(claims.noise_trace, "synthesize", f'params.seeding = "{seeding}"')
    assert finding.verdict == "pass", finding.summary
    assert ("could not be replayed" not in finding.summary) == is_replayed


@pytest.mark.parametrize(("library", "named"), [("numpy", ""), ("own", NAMED)])
def test_fixed_noise_fails_on_a_line_that_also_draws_fresh_noise(judge, library, named):
    finding = judge(
        claims.fresh_noise, "with_a_shared_line", f'params.library = "{library}"', named
    )
    assert finding.verdict == "fail", finding.summary
    assert finding.measures["place"].startswith("unseeded.py:")
