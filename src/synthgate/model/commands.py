"""The commands that a run suggests. Each keeps those of the run's own options that still apply."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection
from itertools import pairwise
from pathlib import PurePath

from .evidence import Observations

DECIDING = re.compile(r"(?<!not )\b(adoption|gpu)\b")  # markers that ask for a decision
DECIDING_IN_PYTHON = "synthgate.Audit.decide"
_FLAGS = ("--audit-all", "--audit-accept-baseline")
_HOW_TO_RUN = ("profile", "report", "jobs", "device", "memory", "timeout", "scheduler")


class Commands:
    """After a run from Python they are calls, or empty where there is none."""

    def __init__(self, seen: Observations) -> None:
        self._seen = seen
        self._words = shlex.split(seen.run.command)
        self._is_pytest = self._words[:1] == ["pytest"]
        self._options: list[tuple[str, str]] = []
        self._audits = PurePath("audits")
        words = iter(self._words)
        for word in words:
            name, has_value, value = word.partition("=")
            path = PurePath(word.partition("::")[0]).parts
            if name.startswith("--audit-") and name not in _FLAGS:
                given = value if has_value else next(words, "")
                self._options.append((name.removeprefix("--audit-"), given))
            elif "audits" in path and not word.startswith("-"):
                self._audits = PurePath(*path[: len(path) - path[::-1].index("audits")])

    @property
    def asks_for_a_decision(self) -> bool:
        marks = (after for before, after in pairwise(self._words) if before == "-m")
        return self._words == [DECIDING_IN_PYTHON] or any(map(DECIDING.search, marks))

    def to_repeat(self) -> str:
        again = (word for word in self._words if word != "--audit-accept-baseline")
        return shlex.join(again) if self._is_pytest else ""

    def to_accept(self) -> str:
        has_baseline = self._given(["baseline"])
        return f"{self.to_repeat()} --audit-accept-baseline" if has_baseline else ""

    def to_decide(self, pair: tuple[str, str]) -> str:
        return self._on(pair, "-m", "adoption") if self._is_pytest else "audit.decide()"

    def to_run_all(self, pair: tuple[str, str]) -> str:
        return self._on(pair) if self._is_pytest else ""

    def to_release(self, pair: tuple[str, str], *, again: bool) -> str:
        if not self._is_pytest:
            return (
                'audit.release("another.csv", again=True)'
                if again
                else 'audit.release("synthetic.csv")'
            )
        out = ["--out=another.csv", "--again"] if again else ["--out=synthetic.csv"]
        names = f"--synthesizer={pair[0]}", f"--dataset={pair[1]}", *out
        root = self._audits.parent
        elsewhere = [f"--workspace={root}"] if root.parts else []
        return shlex.join(["synthgate", "release", self._folder, *names, *elsewhere])

    def to_verify(self) -> str:
        return shlex.join(["synthgate", "verify", self._folder])

    @property
    def _folder(self) -> str:
        return dict(self._options).get("report", f"{self._audits.parent / 'reports'}/")

    def _on(self, pair: tuple[str, str], *selection: str) -> str:
        """Runs on the pair, and on any other that the run named: a comparison stays one."""
        names = [
            *(self._given(["synthesizer"]) or [f"--audit-synthesizer={pair[0]}"]),
            *(self._given(["dataset"]) or [f"--audit-dataset={pair[1]}"]),
        ]
        how = self._given(_HOW_TO_RUN)
        if not self._given(["profile", "synthesizer", "dataset"]):  # the selection chose one
            profiles = [entry.profile for entry in self._seen.audits if entry.pair == pair]
            how += [f"--audit-profile={profile}" for profile in profiles[:1]]
        return shlex.join(["pytest", f"{self._audits}/", *selection, *names, *how])

    def _given(self, names: Collection[str]) -> list[str]:
        return [f"--audit-{name}={value}" for name, value in self._options if name in names]
