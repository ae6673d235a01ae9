"""Describes this interpreter as one adapter will see it: packages, source files and GPU."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import json
import platform
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from email import message_from_string
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .cuda import visible_gpus
from .importing import extend_path

_OUR_PACKAGES = ("synthgate", "_synthgate_adapters")  # their version is in no key


def main() -> None:
    request = json.load(sys.stdin)
    extend_path(request)
    gpus = visible_gpus() if request["look_for_gpu"] else {}
    problem = _why_pytorch_cannot_use_a_gpu() if gpus and find_spec("torch") else ""
    sources, imported = _sources(request["file"], request["module"])
    description = {
        "python": platform.python_version(),
        "packages": _packages(),
        "sources": sorted(map(str, sources)),
        "imported": sorted(imported),
        "gpus": gpus if not problem else {},
        "gpu_problem": problem,
    }
    print("\n" + json.dumps(description))


def _packages() -> dict[str, dict[str, Any]]:
    """Returns each installed package's version, requirements and top-level modules, by name."""
    packages: dict[str, dict[str, Any]] = {}
    for distribution in metadata.distributions():
        # Parsing the description that follows the headers would take most of the time.
        text = distribution.read_text("METADATA")
        details = message_from_string(text.partition("\n\n")[0]) if text else distribution.metadata
        name = re.sub(r"[-_.]+", "-", str(details["Name"])).lower()
        requires = details.get_all("Requires-Dist") if text else distribution.requires
        package = {
            "version": details["Version"] + _build_mark(distribution),
            "requires": [each for each in requires or [] if not re.search(r"\bextra *==", each)],
            "modules": sorted(_modules(distribution) or [name.replace("-", "_")]),
        }
        packages.setdefault(name, package)
    packages.pop("synthgate", None)
    return dict(sorted(packages.items()))


def _modules(distribution: metadata.Distribution) -> set[str]:
    names = set((distribution.read_text("top_level.txt") or "").split())
    for entry in _top_entries(distribution):
        if not entry.endswith((".dist-info", ".pth")):
            names.add(entry.partition(".")[0])
    return {name for name in names if name.isidentifier()} - {"__pycache__"}


def _top_entries(distribution: metadata.Distribution) -> set[str]:
    """Lists the files and folders that it has put directly into its site folder."""
    return {line.partition("/")[0].partition(",")[0] for line in _record(distribution)} - {"", ".."}


def _build_mark(distribution: metadata.Distribution) -> str:
    """Returns a suffix for the version, which is a hash of the files if no index gave them.

    A package installed from a folder, a file or git can change and keep its version.
    """
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not origin or origin.get("dir_info", {}).get("editable"):
        return ""
    code = sorted(
        line
        for line in _record(distribution)
        if not line.startswith("..") and ".dist-info/" not in line and ".pyc," not in line
    )
    return " " + hashlib.sha256("".join(code).encode()).hexdigest()[:12]


def _record(distribution: metadata.Distribution) -> list[str]:
    """Reads one line per installed file: its path, hash and size."""
    return (distribution.read_text("RECORD") or "").splitlines()


def _sources(file: str | None, module: str | None) -> tuple[set[Path], set[str]]:
    """Finds the adapter's code that no package version covers, and the names that it imports.

    That code is the adapter, modules beside it or at the workspace's root, editable installs and
    PYTHONPATH.
    """
    pending = [Path(file)] if file else _files_of_module(str(module))
    found: set[Path] = set()
    imported = {module.partition(".")[0]} if module else set()
    while pending:
        path = pending.pop()
        if path not in found:
            found.add(path)
            for name in set(_imported_names(path)) - imported:
                imported.add(name)
                pending += _unversioned_files(name)
    return found, imported


def _unversioned_files(top_level_name: str) -> list[Path]:
    files = []
    for place in _locations(top_level_name):
        if top_level_name in _OUR_PACKAGES or not _is_installed(place):
            if place.is_file():
                files.append(place)
            else:
                files += [*place.rglob("*.py"), *place.rglob("*.so")]
    return files


def _files_of_module(module: str) -> list[Path]:
    top, *rest = module.split(".")
    if top != "_synthgate_adapters":
        return _unversioned_files(top)
    # Changing one built-in adapter must not discard the others' trials.
    folder = Path(__file__).resolve().parent.parent / "adapters"
    files = [*folder.glob(f"{rest[0]}.py"), *folder.glob(f"{rest[0]}/*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in files)
    shared = {"labels", "bins", *re.findall(r"(?m)^from \.+(\w+) import", text)}
    return [*files, *(path for path in folder.glob("*.py") if path.stem in shared)]


def _imported_names(path: Path) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # the fit will report it
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def _locations(top_level_name: str) -> list[Path]:
    """Finds a module's file or a package's folders, without importing it."""
    try:
        spec = find_spec(top_level_name)
    except (ImportError, ValueError):
        return []
    if spec and spec.submodule_search_locations is not None:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec and spec.origin and spec.has_location else []


def _is_installed(location: Path) -> bool:
    return not _installed_places().isdisjoint([location, *location.parents])


@cache
def _installed_places() -> set[Path]:
    usual = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    places = set(map(Path, usual))
    for distribution in metadata.distributions():  # also those put elsewhere, as by pip --target
        places.update(Path(str(distribution.locate_file(e))) for e in _top_entries(distribution))
    return places


def _why_pytorch_cannot_use_a_gpu() -> str:
    """Runs a small kernel, and returns its error if there is one.

    `is_available` is true of a card that this build has no kernels for, so it runs one.
    """
    try:
        import_module("torch").ones(1, device="cuda").add(1).item()
    except Exception as error:  # a CPU build asserts, and an old driver raises
        return str(error).strip().partition("\n")[0]
    return ""
