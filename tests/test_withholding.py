"""No real value reaches the reports, JUnit or the terminal, whatever an adapter does with it."""

import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthgate import InputError, claims
from synthgate.cards.models import DatasetCard
from synthgate.data.dataset import load_dataset
from synthgate.engine.withholding import withheld, without_numbers
from synthgate.model.trial import Fit, Trial, spending
from synthgate.worker.tracebacks import formatted, headline

WAYS = ["dummies", "sum", "chained", "class", "exit", "refusal", "column", "label", "report"]
MARKERS = ["larkspur", "foxglove", "quince", "cured", "relapsed"]


def letters_of(text):
    return re.sub("[^a-z]", "", text.casefold())


def test_no_way_out_of_an_adapter_carries_a_value(project):
    shutil.copy(Path(__file__).parent / "planted" / "leaking.py", project.root / "synthesizers")
    for way in WAYS:
        project.write(f"synthesizers/{way}.toml", f'adapter = "leaking.py"\nparams.way = "{way}"')
    project.configure("policy.epsilon = 1")
    run = project.pytest("-k", "useful", "-l", "-rA", "--junitxml=reports/junit.xml", on=WAYS)

    assert "KeyError (its text is withheld" in run.stdout
    assert re.search(r'leaking.py", line \d+, in synthesize', run.stdout)
    assert len(project.findings()) == len(WAYS)
    published = {path.name: path.read_text() for path in (project.root / "reports").iterdir()}
    for name, text in (published | {"terminal": run.stdout}).items():
        assert [marker for marker in MARKERS if marker in letters_of(text)] == [], name
    log = re.search(r"\S+\.log", run.stdout)[0]
    assert "cured" in Path(log).read_text()


DOSE = re.compile(r"(?<![0-9a-df.])241(?![0-9a-f])|signal 10|User defined")
NUMBERS = {
    "missing": "column 'dose' has missing values",
    "text": "column 'dose' has values that are not numbers",
    "infinite": "column 'dose' has infinite values",
    "labels": "column 'ward' has labels outside the schema",
    "bounds": "column 'dose' has values out of bounds",
    "fractions": "column 'dose' has fractions",
    "rows": "did not return the 1200 rows",
    "columns": "more columns than the schema has",
    "type": "not a pandas DataFrame",
    "exit": "its process exited",
    "signal": "its process died of a signal",
    "class": "it raised Exception",
    "frames": "it raised ZeroDivisionError",
    **dict.fromkeys(["steps", "epsilon_spent", "preprocessing_epsilon"], "keeps the contract"),
    **dict.fromkeys(["delta_spent", "noise_multiplier"], "keeps the contract"),
}


def plant_counting(project, ways):
    """The largest dose is 241. Returns the arguments that run the contract, which has real rows."""
    doses = [241, 3, 241, 7, 9] * 300
    project.clinic.assign(dose=doses).to_csv(project.root / "fixtures/clinic.csv", index=False)
    project.declare_domain()
    card = project.root / "fixtures/clinic.toml"
    card.write_text(card.read_text() + "dose.bounds = [0, 500]\ndose.integer = true\n")
    shutil.copy(Path(__file__).parent / "planted" / "counting.py", project.root / "synthesizers")
    for way in ways:
        project.write(f"synthesizers/{way}.toml", f'adapter = "counting.py"\nparams.way = "{way}"')
    return "-k", "test_contract", "-l", "-rA", "--junitxml=reports/junit.xml"


def test_no_count_or_number_from_an_adapter_carries_a_value(project):
    run = project.pytest(*plant_counting(project, NUMBERS), on=NUMBERS)

    findings = project.findings()
    assert [way for way, cause in NUMBERS.items() if cause not in findings[way]["summary"]] == []
    published = {path.name: path.read_text() for path in (project.root / "reports").iterdir()}
    for name, text in (published | {"terminal": run.stdout}).items():
        text = re.sub(r"(?s)<svg.*?</svg>|<style.*?</style>|base64,[^\"]*|pytest-\d+", "", text)
        assert [text[at.start() - 60 : at.end()] for at in DOSE.finditer(text)] == [], name
    logs = [Path(log).read_text() for log in re.findall(r"\S+\.log", run.stdout)]
    assert any("exited with status 241" in log for log in logs)


def test_on_a_public_table_each_of_those_numbers_is_shown(project):
    ways = [way for way in NUMBERS if way not in ("class", "frames")]
    arguments = plant_counting(project, ways)
    project.make_public()
    project.pytest(*arguments, on=ways)
    findings = project.findings()
    assert [way for way in ways if not DOSE.search(json.dumps(findings[way]["trials"][-1]))] == []


def coarse(asked, **info):
    spent = spending(info, asked, 1e-5)
    setting = {"role": "private", "rows": 9, "size": None, "replicate": 0, "seed": 0, "key": None}
    trial = Trial(**setting, **spent.given(), epsilon=asked, status="ok", info=info)
    return without_numbers(trial, 1e-5)


@pytest.mark.parametrize(
    ("asked", "spent", "shown"),
    [(1, 0.73519, 0.74), (1, 1.00123, 1.0012), (0.95, 0.95, 0.95), (0.95, 0, 0), (2, 4242, 4202)],
)
def test_a_spend_keeps_two_digits_of_its_distance_from_the_budget(asked, spent, shown):
    assert coarse(asked, epsilon_spent=spent).epsilon_spent == shown


@given(asked=st.floats(0.01, 100), share=st.floats(0, 1e6))
def test_a_coarse_spend_stays_on_its_side_of_the_budget(asked, share):
    trial = coarse(asked, epsilon_spent=asked * share, steps=0)
    low, high = sorted([asked, asked * share])
    assert low - 1e-9 * high <= trial.epsilon_spent <= high * (1 + 1e-9)
    if "overspent" in trial.flags:
        assert trial.epsilon_spent > asked
    assert (trial.steps, "untrained" in trial.flags) == (None, True)
    assert without_numbers(trial, 1e-5).epsilon_spent == pytest.approx(trial.epsilon_spent)


class Source:
    literals = frozenset({"too few rows", "note"})


@given(
    marker=st.text("qxzjQXZJ", min_size=6, max_size=12),
    around=st.tuples(*[st.sampled_from(["", "_", "dx_", ": ", "\n", '\n  File "', "\n    "])] * 2),
    case=st.sampled_from([str, str.upper, str.lower, str.title, " ".join]),
)
def test_no_form_of_a_label_passes(marker, around, case):
    schema = {"target": None, "columns": {"dx": {"kind": "categorical", "categories": [marker]}}}
    text = case(marker).join(around)
    error = KeyError(text)
    error.__cause__ = type(text, (Exception,), {})(text)
    fits = [
        Fit(status="refused", message=text),
        Fit(status="ok", info={text: 1, "note": text, "workarounds": [text]}),
        *(
            Fit(status="crashed", message=f"it raised {headline(e)}", traceback=formatted(e))
            for e in (error, error.__cause__)
        ),
    ]
    for fit in fits:
        assert marker.casefold() not in letters_of(withheld(fit, Source, schema).model_dump_json())


def test_text_that_stands_in_the_adapters_source_is_shown(project):
    project.plant("refusing", "accounting", refuses=[0.95])
    assert "planted refusal" in project.judge("refusing", claims.columns_preserved).summary


def test_a_fault_of_our_own_quotes_no_cell(project, monkeypatch):
    monkeypatch.setattr("synthgate.data.inference.to_number", lambda cell, _: float(cell))
    with pytest.raises(InputError, match=r"ValueError at .*inference.py") as error:
        load_dataset("clinic", DatasetCard(path=project.root / "fixtures" / "clinic.csv"))
    assert not any(marker in str(error.value).lower() for marker in MARKERS)
