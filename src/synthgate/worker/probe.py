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
from collections.abc import Iterable, Iterator
from email import message_from_string
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from .cuda import visible_gpus


def main() -> None:
    request = json.load(sys.stdin)
    sys.path.insert(0, request["folder"])
    gpus = visible_gpus() if request["look_for_gpu"] else {}
    problem = _why_pytorch_cannot_use_a_gpu() if gpus and find_spec("torch") else ""
    description = {
        "python": platform.python_version(),
        "packages": _packages(),
        "sources": sorted(map(str, _sources(request["file"], request["module"]))),
        "gpus": gpus if not problem else {},
        "gpu_problem": problem,
    }
    print("\n" + json.dumps(description))


def _packages() -> dict[str, str]:
    packages: dict[str, str] = {}
    for distribution in metadata.distributions():
        # Parsing the description that follows the headers would take most of the time.
        text = distribution.read_text("METADATA")
        details = message_from_string(text.partition("\n\n")[0]) if text else distribution.metadata
        name = re.sub(r"[-_.]+", "-", str(details["Name"])).lower()
        packages.setdefault(name, details["Version"] + _build_mark(distribution))
    packages.pop("synthgate", None)
    return dict(sorted(packages.items()))


def _build_mark(distribution: metadata.Distribution) -> str:
    """A package installed from a folder, a file or git can change and keep its version."""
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
    """One line per installed file: its path, hash and size."""
    return (distribution.read_text("RECORD") or "").splitlines()


def _sources(file: str | None, module: str | None) -> set[Path]:
    """The adapter, and the code that it imports that no package version covers.

    That is helper modules beside it, editable installs and anything on PYTHONPATH.
    """
    pending = [Path(file)] if file else _own_files(str(module))
    found: set[Path] = set()
    followed: set[str] = set()
    while pending:
        path = pending.pop()
        if path not in found:
            found.add(path)
            for name in _imported_names(path):
                if name not in followed:
                    followed.add(name)
                    pending += _files_in(p for p in _locations(name) if not _is_installed(p))
    return found


def _own_files(module: str) -> list[Path]:
    top, *rest = module.split(".")
    if top != "_synthgate_adapters":
        return _files_in(place for place in _locations(top) if not _is_installed(place))
    # Changing one built-in adapter must not discard the others' trials.
    folder = Path(__file__).resolve().parent.parent / "adapters"
    own = [*folder.glob(f"{rest[0]}.py"), *folder.glob(f"{rest[0]}/*.py")]
    text = "".join(path.read_text(encoding="utf-8") for path in own)
    shared = {"labels", "bins", *re.findall(r"(?m)^from \.+(\w+) import", text)}
    return [*own, *(path for path in folder.glob("*.py") if path.stem in shared)]


def _imported_names(path: Path) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # the fit will report it
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def _locations(top_level_name: str) -> list[Path]:
    """A module's file or a package's folders, found without importing it."""
    try:
        spec = find_spec(top_level_name)
    except (ImportError, ValueError):
        return []
    if spec and spec.submodule_search_locations is not None:
        return [Path(folder) for folder in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec and spec.origin and spec.has_location else []


def _files_in(locations: Iterable[Path]) -> list[Path]:
    files = []
    for place in locations:
        files += [place] if place.is_file() else [*place.rglob("*.py"), *place.rglob("*.so")]
    return files


def _is_installed(location: Path) -> bool:
    return not _installed_places().isdisjoint([location, *location.parents])


@cache
def _installed_places() -> set[Path]:
    usual = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    places = set(map(Path, usual))
    for distribution in metadata.distributions():  # also those put elsewhere, as by pip --target
        tops = {line.partition("/")[0].partition(",")[0] for line in _record(distribution)}
        places.update(Path(str(distribution.locate_file(top))) for top in tops - {"", ".."})
    return places


def _why_pytorch_cannot_use_a_gpu() -> str:
    """`is_available` is true of a card that this build has no kernels for, so it runs one."""
    try:
        import_module("torch").ones(1, device="cuda").add(1).item()
    except Exception as error:  # a CPU build asserts, and an old driver raises
        return str(error).strip().partition("\n")[0]
    return ""
