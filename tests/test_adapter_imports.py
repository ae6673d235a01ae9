"""An adapter imports a team's own package. An import error is shown once, with no real value."""

import shutil
from importlib import import_module

import pytest

from synthgate import Audit, InputError, Verdict, claims

ONE_POINT = {"claim": claims.viable_at_ratio, "ratio": 10}
FUNCTION = "def synthesize(train, schema, **settings):\n"


@pytest.fixture
def package(project):
    """The package `inhouse` at the workspace's root, and the card `mine`, which imports it."""
    folder = project.root / "inhouse"
    folder.mkdir()
    (folder / "__init__.py").write_text("from .model import synthesize\n")
    shutil.copy(project.root / "synthesizers" / "example.py", folder / "model.py")
    project.write("synthesizers/mine.py", "from inhouse import synthesize\n")
    project.write("synthesizers/mine.toml", 'adapter = "mine.py"')
    return folder


@pytest.mark.parametrize("adapter", ["mine.py", "inhouse.model:synthesize"])
def test_a_package_at_the_root_imports_and_an_edit_to_it_refits(project, package, adapter):
    project.write("synthesizers/mine.toml", f'adapter = "{adapter}"')
    fits = []
    for edit in ("", "", "# edited\n"):
        with (package / "model.py").open("a") as file:
            file.write(edit)
        assert project.judge("mine", claims.contract).verdict is Verdict.PASS
        fits.append(project.fits)
    assert fits[0] == fits[2] > fits[1] == 0


def test_a_function_given_in_python_imports_from_the_root_too(project, package, monkeypatch):
    body = "    import inhouse\n    return inhouse.synthesize(train, schema, **settings)\n"
    project.write("synthesizers/given_in_python.py", FUNCTION + body)
    monkeypatch.syspath_prepend(project.root / "synthesizers")
    function = import_module("given_in_python").synthesize
    with Audit(function, "clinic", workspace=project.root, profile="quick", jobs=1) as audit:
        assert audit.judge(claims.contract).verdict is Verdict.PASS


def test_the_root_does_not_hide_an_installed_version(project, package, tmp_path, monkeypatch):
    shutil.copytree(package, tmp_path / "site" / "inhouse")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    (package / "model.py").write_text("raise RuntimeError('the newer version')")
    assert project.judge("mine", claims.contract).verdict is Verdict.PASS


def test_an_import_error_is_shown_once_and_in_full(project, package):
    (package / "model.py").write_text("import numpy\nimport not_installed\n")
    run = project.pytest("-m", "adoption", on=["mine"])
    assert run.returncode == pytest.ExitCode.USAGE_ERROR
    assert run.stdout.count("ModuleNotFoundError: No module named 'not_installed'") == 1
    assert 'model.py", line 2' in run.stdout
    assert "withheld" not in run.stdout


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("from inhouse import absent", "cannot import name 'absent' from 'inhouse'"),
        ("raise ImportError('first line\\nsecond line')", "first line\n  second line"),
        ("def synthesize(:", "SyntaxError"),
        (f"{FUNCTION}    'A docstring.'\n    import os\n    import absent", "named 'absent'"),
    ],
)
def test_an_edit_that_breaks_an_import_is_found_before_any_fit(project, package, source, shown):
    project.session().environment("mine")
    project.write("synthesizers/mine.py", source)
    with pytest.raises(InputError, match="'mine' cannot be imported") as error:
        project.session().environment("mine")
    assert shown in str(error.value)


def test_an_import_that_needs_the_lines_before_it_is_left_to_the_fit(project, package):
    body = (
        f"    import sys\n    sys.path.append({str(package)!r})\n    import model\n"
        "    return model.synthesize(train, schema, **settings)\n"
    )
    project.write("synthesizers/mine.py", FUNCTION + body)
    assert project.judge("mine", claims.contract).verdict is Verdict.PASS


@pytest.mark.parametrize(
    "source",
    [
        f"{FUNCTION}    raise ImportError(str(set(train['ward'])))",
        f"{FUNCTION}    __import__(train['ward'][0])",
        "import pandas as pd\nfloat(pd.read_csv({table!r})['ward'][0])",
    ],
)
def test_an_error_that_could_quote_rows_is_still_withheld(project, package, source):
    table = str(project.root / "fixtures" / "clinic.csv")
    project.write("synthesizers/mine.py", source.format(table=table))
    finding = project.judge("mine", **ONE_POINT)
    assert "withheld" in finding.summary
    assert not any(ward in finding.model_dump_json() for ward in set(project.clinic["ward"]))
