"""Hooks into Python's imports: to find or patch a module, and to note which ones were wanted."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, ClassVar

Patch = Callable[[Any], None]


def extend_path(adapter: dict[str, Any]) -> None:
    """Lets an adapter import from its own folder, and from the workspace's root.

    The root comes last. In a library's own repository it would otherwise hide the older version
    that a card pins, and the gate would compare the library with itself.
    """
    if adapter["folder"] not in sys.path:
        sys.path.insert(0, adapter["folder"])
    if adapter["root"] and adapter["root"] not in sys.path:
        sys.path.append(adapter["root"])


def note_missing_modules() -> None:
    """Makes `wanted_modules` include the imports that fail from now on."""
    sys.meta_path.append(_LastFinder())


def wanted_modules() -> list[str]:
    """Lists the top-level modules that this process has imported, or has tried to."""
    return sorted({str(name).partition(".")[0] for name in [*sys.modules, *_LastFinder.asked]})


def on_import(name: str, patch: Patch) -> None:
    """Patches a module as soon as it is loaded, before anyone can take a name from it."""
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        sys.meta_path.insert(0, _PatchingFinder(name, patch))


class _LastFinder:
    """Notes the modules that no other finder has: Python asks it last."""

    asked: ClassVar[set[str]] = set()

    def find_spec(self, name: str, *_: object) -> None:
        self.asked.add(name)


class _PatchingFinder:
    def __init__(self, name: str, patch: Patch) -> None:
        self._name, self._patch, self._searching = name, patch, False

    def find_spec(self, name: str, *_: object) -> Any:
        if name != self._name or self._searching:
            return None
        self._searching = True
        try:
            spec: Any = find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_patch(module: Any) -> None:
            load(module)
            self._patch(module)

        spec.loader.exec_module = load_and_patch
        return spec
