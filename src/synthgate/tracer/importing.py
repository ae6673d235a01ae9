"""Patches a module when it is imported."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

Patch = Callable[[Any], None]


def on_import(name: str, patch: Patch) -> None:
    """Patches a module as soon as it is loaded, before anyone can take a name from it."""
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        sys.meta_path.insert(0, _PatchingFinder(name, patch))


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
