"""Hooks into Python's imports: to find an adapter's modules, and to note which were wanted."""

from __future__ import annotations

import sys
from typing import Any, ClassVar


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


class _LastFinder:
    """Notes the modules that no other finder has: Python asks it last."""

    asked: ClassVar[set[str]] = set()

    def find_spec(self, name: str, *_: object) -> None:
        self.asked.add(name)
