"""Environments built from a card's `requires`, with made-up wheels and no network."""

import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from synthgate.engine.building import built_python
from synthgate.errors import InputError


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """pip's settings point at a folder of wheels, and away from every index."""
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    for name, needs in [("light", ""), ("deep", "Requires-Dist: torch\n")]:
        with zipfile.ZipFile(wheels / f"planted_{name}-1.0-py3-none-any.whl", "w") as wheel:
            about = f"planted_{name}-1.0.dist-info"
            wheel.writestr(f"planted_{name}.py", "")
            wheel.writestr(
                f"{about}/METADATA",
                f"Metadata-Version: 2.1\nName: planted-{name}\nVersion: 1.0\n{needs}",
            )
            wheel.writestr(
                f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            wheel.writestr(f"{about}/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_NO_DEPS", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(wheels))
    return tmp_path / "cache"


def located(python, module):
    script = (
        f"import importlib.util as u; s = u.find_spec({module!r}); print(s.origin if s else '')"
    )
    return subprocess.check_output([python, "-I", "-c", script], text=True).strip()


def environments(cache):
    return [path for path in (cache / "environments").iterdir() if path.is_dir()]


@pytest.mark.slow
def test_a_node_builds_the_versions_that_its_client_pins(cache):
    with pytest.raises(InputError, match="could not be built"):
        built_python(["planted-light"], cache, print, pins=["planted-light==0.9"])
    assert located(
        built_python(["planted-light"], cache, print, ["planted-light==1.0"]), "planted_light"
    )


def test_an_environment_is_built_once_and_shares_torch(cache):
    said = []
    python = built_python(["planted-deep"], cache, said.append)

    assert located(python, "planted_deep").startswith(str(cache))
    assert Path(located(python, "torch")).samefile(find_spec("torch").origin)
    assert "Building an environment for planted-deep" in said[0]
    assert built_python(["planted-deep"], cache, pytest.fail) == python


@pytest.mark.slow
def test_an_interrupted_or_killed_build_leaves_nothing_half_made(cache):
    def interrupt(line):
        if "Installing" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        built_python(["planted-light"], cache, interrupt)
    assert not environments(cache)
    (log,) = cache.glob("environments/*.log")
    log.with_suffix(".draft-killed").mkdir()

    python = built_python(["planted-light"], cache, print)

    assert environments(cache) == [python.parent.parent]
    assert located(python, "planted_light")
    assert not located(python, "torch")
    assert Path(located(sys.executable, "torch")).is_file()


def test_a_failed_build_says_what_to_do(cache):
    with pytest.raises(InputError, match=r"(?s)planted-light==2.*python = "):
        built_python(["planted-light==2"], cache, print)
    assert not environments(cache)
