"""A folder through which a trace offers replays to other workers, and gets their answers.

The trace's worker writes orders, and the engine writes answers. Both are text that only a tracer
reads. The engine's side is `engine/replays.py`.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path


class Mailbox:
    def __init__(self, scratch: Path) -> None:
        self._folder = scratch / "mailbox"

    def offer(self, name: str, order: str) -> None:
        self._folder.mkdir(exist_ok=True)
        self._write(f"{name}.order", order)

    def withdraw(self, name: str) -> None:
        (self._folder / f"{name}.order").unlink(missing_ok=True)

    def answer_to(self, name: str) -> str:
        """Returns "" until there is one."""
        path = self._folder / f"{name}.answer"
        return path.read_text() if path.exists() else ""

    def exchange(self, answers: Mapping[str, str], known: Collection[str]) -> dict[str, str]:
        """Delivers answers, and returns the open orders. Those that are `known` have no text."""
        orders = {}
        with suppress(OSError):  # the trace has ended, or the disk is full
            for name, answer in answers.items():
                self._write(f"{name}.answer", answer)
        for path in self._folder.glob("*.order"):
            with suppress(FileNotFoundError):
                orders[path.stem] = "" if path.stem in known else path.read_text()
        return orders

    def _write(self, name: str, text: str) -> None:
        unfinished = self._folder / f"{name}.part"
        unfinished.write_text(text)
        unfinished.replace(self._folder / name)
