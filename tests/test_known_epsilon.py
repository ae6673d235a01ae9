"""A part of the study of generated synthesizers, whose true ε is known by calculation."""

from pathlib import Path
from runpy import run_path

import pytest

from synthgate import claims

STUDY = run_path(Path(__file__).parents[1] / "studies" / "known_epsilon" / "generate.py")
CASES = STUDY["cases"]()
# Networks are slow, and test_trace_of_ordinary_code.py has them. An odd step gives both kinds.
QUICK = CASES[: -len(STUDY["NETWORK_CASES"]) : 9]


def test_there_are_enough_cases_and_each_is_clearly_right_or_wrong():
    assert len({case.name for case in CASES}) >= 200
    for case in QUICK:
        spent = case.true_epsilon / STUDY["EPSILON"]
        assert spent <= 1.001 if case.is_correct else spent >= 1.299, case.name


@pytest.mark.parametrize("case", QUICK, ids=lambda case: case.name)
def test_the_trace_finds_the_true_epsilon(project, case):
    project.write("synthesizers/generated.py", case.source)
    project.write("synthesizers/generated.toml", 'adapter = "generated.py"')
    finding = project.judge("generated", claims.noise_trace, "banknote")
    assert finding.verdict == ("pass" if case.is_correct else "fail"), finding.summary
    if case.is_correct:
        assert finding.measures["epsilon_traced"] == pytest.approx(case.true_epsilon, rel=0.1)
