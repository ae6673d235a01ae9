"""`synthgate init` copies the starter workspace, which is the repository's root."""

from __future__ import annotations

import tomllib
from pathlib import Path

from ..cards.parsing import read_toml
from ..errors import InputError

_SETTINGS = "pyproject.toml"
_COPY_FROM = "# `synthgate init` copies everything below this line.\n\n"
_OWN_TABLE = "[tool.synthgate]"


def write_workspace(folder: Path) -> list[str]:
    """Adds what is missing. Returns the files that it left because they differ."""
    files = _starter_files()
    kept = []
    try:
        if (folder / _SETTINGS).exists():
            _add_settings(folder / _SETTINGS, files.pop(_SETTINGS))
        for name, text in files.items():
            path = folder / name
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
            elif path.read_bytes() != text.encode():
                kept.append(name)
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be written: {error.strerror}. Choose another folder."
        ) from None
    return kept


def _starter_files() -> dict[str, str]:
    package = Path(__file__).parents[1]
    # An editable install has no bundled copy, and runs from the repository.
    root = package / "_starter" if (package / "_starter").is_dir() else package.parents[1]
    project = tomllib.loads((root / _SETTINGS).read_text(encoding="utf-8"))
    names = project["tool"]["hatch"]["build"]["hooks"]["custom"]["starter"]
    files = {name: (root / name).read_text(encoding="utf-8") for name in names}
    _, _, files[_SETTINGS] = files[_SETTINGS].partition(_COPY_FROM)
    return files


def _add_settings(path: Path, starter: str) -> None:
    tools = read_toml(path).get("tool", {})
    if "synthgate" not in tools:
        # The project's own pytest settings stay as they are.
        with path.open("a", encoding="utf-8") as file:
            file.write("\n" + starter[starter.index(_OWN_TABLE) :])
