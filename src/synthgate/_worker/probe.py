"""Describes this interpreter as one adapter will see it: packages, source files and GPU."""

from __future__ import annotations

import ast
import contextlib
import ctypes
import json
import platform
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path


def main() -> None:
    request = json.load(sys.stdin)
    sys.path.insert(0, request["folder"])
    description = {
        "python": platform.python_version(),
        "packages": _packages(),
        "sources": sorted(map(str, _sources(request["file"], request["module"]))),
        "cuda": request["look_for_gpu"] and _has_cuda(),
    }
    print("\n" + json.dumps(description))


def _packages() -> dict[str, str]:
    packages: dict[str, str] = {}
    for distribution in metadata.distributions():
        details = distribution.metadata
        name = re.sub(r"[-_.]+", "-", str(details["Name"])).lower()
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        commit = origin.get("vcs_info", {}).get("commit_id")
        packages.setdefault(name, details["Version"] + (f" {commit}" if commit else ""))
    packages.pop("synthgate", None)
    return dict(sorted(packages.items()))


def _sources(file: str | None, module: str | None) -> set[Path]:
    """The adapter, and the code that it imports that no package version covers.

    That is helper modules beside it, editable installs and anything on PYTHONPATH.
    """
    pending = [Path(file)] if file else _own_files(str(module))
    found: set[Path] = set()
    while pending:
        path = pending.pop()
        if path not in found:
            found.add(path)
            for name in _imported_names(path):
                pending += [other for other in _files_of(name) if not _is_installed(other)]
    return found


def _own_files(module: str) -> list[Path]:
    top, *rest = module.split(".")
    if top != "_synthgate_adapters":
        return _files_of(top)
    # Changing one built-in adapter must not discard the others' trials.
    folder = Path(__file__).resolve().parent.parent / "_adapters"
    return [*folder.glob(f"{rest[0]}.py"), *folder.glob(f"{rest[0]}/*.py"), folder / "labels.py"]


def _imported_names(path: Path) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):  # the fit will report it
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def _files_of(top_level_name: str) -> list[Path]:
    """A module's file, or a package's Python and compiled files, found without importing it."""
    try:
        spec = find_spec(top_level_name)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations is None:
        return [Path(spec.origin)] if spec.origin and spec.has_location else []
    folders = [Path(folder) for folder in spec.submodule_search_locations]
    return [
        path
        for folder in folders
        if not _is_installed(folder)
        for pattern in ("*.py", "*.so")
        for path in folder.rglob(pattern)
    ]


_INSTALLED = {
    Path(folder)
    for folder in [
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
}


def _is_installed(path: Path) -> bool:
    return not _INSTALLED.isdisjoint(path.parents)


def _has_cuda() -> bool:
    """Asks the driver first, since importing PyTorch takes seconds."""
    count = ctypes.c_int(0)
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or not count.value:
        return False
    return find_spec("torch") is None or bool(import_module("torch").cuda.is_available())
