"""An interpreter's installed packages, and which of them a fit depends on."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypedDict

from ..cards.models import package_of


class Package(TypedDict):
    version: str
    requires: list[str]  # without those of its extras
    modules: list[str]  # the top-level ones


class Installed:
    def __init__(self, packages: Mapping[str, Package]) -> None:
        self.versions = {name: package["version"] for name, package in packages.items()}
        self._requires = {name: package["requires"] for name, package in packages.items()}
        self._providers: dict[str, set[str]] = defaultdict(set)
        for name, package in packages.items():
            for module in package["modules"]:
                self._providers[module].add(name)

    def providing(self, modules: Iterable[str]) -> dict[str, str]:
        """Returns the versions of the packages that hold any of these top-level modules."""
        names = {name for module in modules for name in self._providers.get(module, ())}
        return {name: self.versions[name] for name in sorted(names)}

    def not_providing(self, modules: Iterable[str]) -> list[str]:
        """Lists those of the modules that are in no package, and not in the standard library."""
        return sorted(set(modules) - self._providers.keys() - sys.stdlib_module_names)

    def needed_by(self, requirements: Iterable[str]) -> dict[str, str]:
        """Returns the versions of these packages, and of all that they require in turn."""
        needed: set[str] = set()
        pending = list(requirements)
        while pending:
            name = package_of(pending.pop())
            if name in self.versions and name not in needed:
                needed.add(name)
                pending += self._requires[name]
        return {name: self.versions[name] for name in sorted(needed)}

    def changes_since(self, versions: Mapping[str, str]) -> list[str]:
        """Names each of these packages that is gone, or has another version now."""
        return [
            f"{name} {version} → {self.versions.get(name, 'absent')}"
            for name, version in versions.items()
            if self.versions.get(name) != version
        ]
