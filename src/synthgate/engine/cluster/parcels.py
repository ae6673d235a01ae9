"""What crosses the network. Dask logs the arguments of a task that fails, so none has a repr."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...cards.workspace import Synthesizer
from ...errors import InputError
from ..environments import Environment

_DIFFERENCES_SHOWN = 5


@dataclass(frozen=True, repr=False)
class Order:
    """Calls a method of the run's `Node`."""

    run: str
    method: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True, repr=False)
class Answer:
    value: Any = None
    problem: str | None = None  # for the user, as an InputError


@dataclass(frozen=True, repr=False)
class ShippedRows:
    """A `Subset` of a table that every node already holds."""

    shipment: str
    rows: Any
    drop: tuple[str, ...]
    shuffle_seed: int | None


@dataclass(frozen=True, repr=False)
class Recipe:
    """An environment as the client resolved it, and its source files from the workspace."""

    expected: Environment
    files: dict[Path, bytes]
    pins: tuple[str, ...]

    @classmethod
    def of(cls, environment: Environment) -> Recipe:
        folders = {environment.synthesizer.folder, environment.synthesizer.root}
        own = [path for path in environment.sources if not folders.isdisjoint(path.parents)]
        files = {path: path.read_bytes() for path in own}
        # A version with a build mark came from an address, which the card itself gives.
        versions = environment.installed.versions
        pins = tuple(f"{name}=={v}" for name, v in versions.items() if " " not in v)
        was_built = environment.python != Path(sys.executable)
        return cls(environment, files, pins if was_built else ())

    def unpack(self, folder: Path) -> Synthesizer:
        """Writes the files under `folder`, laid out as they are on the client."""

        def moved(path: Path) -> Path:
            return folder / os.path.abspath(path).lstrip(os.sep)

        for path, content in self.files.items():
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(content)
        synthesizer = self.expected.synthesizer
        source = synthesizer.source
        return replace(
            synthesizer,
            source=moved(source) if isinstance(source, Path) else source,
            folder=moved(synthesizer.folder),
            root=moved(synthesizer.root) if synthesizer.root else None,
        )

    def require_match(self, found: Environment) -> None:
        """Raises InputError unless a node's environment is the same as the client's.

        Trials are stored under the client's versions, so a node must have exactly those.
        """

        def versions(environment: Environment) -> dict[str, str]:
            return {
                "Python": environment.python_version,
                "the adapter's source": environment.source_digest[:16],
            } | environment.installed.versions

        require_same(
            f"synthesizer {found.synthesizer.name!r} resolves differently in {found.python}",
            versions(found),
            versions(self.expected),
        )


def require_same(what: str, on_node: dict[str, str], on_client: dict[str, str]) -> None:
    differences = [
        f"{name} is {on_node.get(name, 'absent')} there and {on_client.get(name, 'absent')} here"
        for name in on_client | on_node
        if on_node.get(name) != on_client.get(name)
    ]
    if differences:
        more = len(differences) - _DIFFERENCES_SHOWN
        shown = "; ".join(differences[:_DIFFERENCES_SHOWN])
        if more > 0:
            shown += f"; and {more} more"
        raise InputError(f"{what}: {shown}. Install the same versions on every machine.")
