"""`synthgate init` copies the starter workspace, which is the repository's root.

It writes no pytest settings, and nothing else that would change a project's own tests.
"""

from __future__ import annotations

import re
import tomllib
from pathlib import Path

from ..cards.parsing import read_toml
from ..errors import InputError
from ..folders import starter_folder

_SETTINGS = "pyproject.toml"
_COPY_FROM = "# `synthgate init` copies everything below this line.\n\n"
# The files that can hold pytest's settings, each with what shows that it does.
_PYTEST_SETTINGS = {
    **dict.fromkeys(["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"], rb""),
    _SETTINGS: rb"(?m)^\s*\[tool\.pytest\b",
    "tox.ini": rb"(?m)^\[pytest\]",
    "setup.cfg": rb"(?m)^\[tool:pytest\]",
}
_SIGNS_OF_A_PROJECT = (*_PYTEST_SETTINGS, "setup.py", "conftest.py", "tests", ".git")


def write_workspace(folder: Path) -> list[str]:
    """Adds what is missing. Returns what its user should know about the files that were there."""
    files = _starter_files()
    try:
        _require_same_rootdir(folder.resolve())
        notes = _notes(folder, files)
        if _is_in_a_project(folder.resolve()):
            # It would put its folder on sys.path, and take the place of their `import conftest`.
            del files["conftest.py"]
        if any(folder.glob("reports/*")):  # git must go on seeing the project's own reports
            del files["reports/.gitignore"]
        if any(b"audit.require(" not in f.read_bytes() for f in folder.glob("audits/**/test_*.py")):
            del files["audits/conftest.py"]  # their tests there would import it as `conftest`
        if _holds_other_fixtures(folder, files):
            files = {name: text for name, text in files.items() if not name.startswith("fixtures/")}
        if (folder / _SETTINGS).exists():
            _add_settings(folder / _SETTINGS, files.pop(_SETTINGS))
        for name, text in files.items():
            if not (path := folder / name).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be written: {error.strerror}. Choose another folder."
        ) from None
    return notes


def _notes(folder: Path, files: dict[str, str]) -> list[str]:
    there = [name for name in files if name != _SETTINGS and (folder / name).exists()]
    kept = [name for name in there if (folder / name).read_bytes() != files[name].encode()]
    notes = [f"Kept your own {name}" for name in kept]
    is_new = not any(name.startswith("audits/") and name not in kept for name in there)
    if is_new and _has_tests(folder / "audits"):
        notes.append(
            "audits/ already had tests. A bare `pytest` runs them as before, but `pytest audits/` "
            "now runs synthgate's audits too."
        )
    return notes


def _holds_other_fixtures(folder: Path, files: dict[str, str]) -> bool:
    """Their tests may read every file there. The example tables are built in anyway."""
    theirs = (path.relative_to(folder).as_posix() for path in folder.glob("fixtures/*"))
    return _has_tests(folder) and any(name not in files for name in theirs)


def _require_same_rootdir(folder: Path) -> None:
    """Where pytest finds no settings, the nearest pyproject.toml marks its root."""
    if (folder / _SETTINGS).exists() or any(map(_has_pytest_settings, (folder, *folder.parents))):
        return
    marks = [each / _SETTINGS for each in folder.parents]
    marks += [each / "setup.py" for each in (folder, *folder.parents)]
    root = next((mark.parent for mark in marks if mark.is_file()), folder)
    if root != folder and _has_tests(folder):
        raise InputError(
            f"A new {_SETTINGS} in {folder} would become pytest's rootdir for the tests there, in "
            f"place of {root}. Run `synthgate init` on that folder, or on a new one."
        )


def _has_pytest_settings(folder: Path) -> bool:
    return any(
        (folder / name).is_file() and re.search(sign, (folder / name).read_bytes())
        for name, sign in _PYTEST_SETTINGS.items()
    )


def _has_tests(folder: Path) -> bool:
    return any(folder.rglob("test_*.py")) or any(folder.rglob("*_test.py"))


def _is_in_a_project(folder: Path) -> bool:
    signs = (parent / name for parent in folder.parents for name in _SIGNS_OF_A_PROJECT)
    return any(sign.exists() for sign in signs) or any(folder.rglob("*.py"))


def _starter_files() -> dict[str, str]:
    root = starter_folder()
    project = tomllib.loads((root / _SETTINGS).read_text(encoding="utf-8"))
    names = project["tool"]["hatch"]["build"]["hooks"]["custom"]["starter"]
    files = {name: (root / name).read_text(encoding="utf-8") for name in names}
    _, _, files[_SETTINGS] = files[_SETTINGS].partition(_COPY_FROM)
    return files


def _add_settings(path: Path, starter: str) -> None:
    if "synthgate" in read_toml(path).get("tool", {}):
        return
    try:
        tomllib.loads(f"{path.read_text(encoding='utf-8-sig')}\n{starter}")
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"[tool.synthgate] cannot be added to {path}, where `tool` is an inline table. Write "
            "that as [tool.NAME] tables, or run `synthgate init` on a new folder."
        ) from None
    with path.open("a", encoding="utf-8") as file:
        file.write(f"\n{starter}")
