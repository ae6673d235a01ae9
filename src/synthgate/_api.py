"""Audits from Python, without pytest."""

from __future__ import annotations

import sys
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ._cards.models import DatasetCard
from ._cards.parsing import parse
from ._cards.workspace import Workspace
from ._data.dataset import load_dataset
from ._errors import InputError, suggest
from ._finding import Finding
from ._plan import PROFILES
from ._progress import ProgressDisplay
from ._selection import Pair
from ._session import Options, Session
from .claims._running import Claim

if TYPE_CHECKING:
    import pandas as pd

_FRAME = "dataframe"


class Audit:
    """One synthesizer card on one table: a DataFrame, or a dataset card's name.

    With a DataFrame, further keywords are a dataset card's keys, of which `target` is needed.
    Raises InputError for bad input, before any fit. Use it in a `with` block to stop its workers.
    """

    def __init__(
        self,
        synthesizer: str,
        dataset: str | pd.DataFrame,
        /,
        *,
        workspace: str | PathLike[str] = ".",
        profile: str | None = None,
        jobs: int | None = None,
        **card: Any,
    ) -> None:
        opened = Workspace.open(Path(workspace).absolute())
        self._profile = profile or opened.settings.profile
        if self._profile not in PROFILES:
            raise InputError(f"There is no profile {profile!r}. {suggest(str(profile), PROFILES)}")
        if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
            raise InputError(f"jobs is {jobs!r}; set it to a whole number above zero.")
        self._progress = ProgressDisplay(sys.stderr)
        self._session = Session(opened, Options(jobs), self._progress)
        self._pair = Pair(synthesizer, dataset if isinstance(dataset, str) else _FRAME)
        if isinstance(dataset, str) and card:
            raise InputError(f"{next(iter(card))} is for a DataFrame. Put it in {dataset}'s card.")
        if not isinstance(dataset, str):
            if not hasattr(dataset, "iloc") or dataset.ndim != 2:
                raise InputError("The table must be a pandas DataFrame or a dataset card's name.")
            keys = parse(DatasetCard, card | {"path": _FRAME}, Path("Audit()"))
            self._session.add(load_dataset(_FRAME, keys, frame=dataset))
        for note in self._session.prepare(self._pair)["datasets"][self._pair.dataset]["notes"]:
            self._progress.say(f"Note: {note}")

    def judge(self, claim: Claim, /, **arguments: Any) -> Finding:
        """Tests one of `synthgate.claims`, and returns its finding whatever the verdict."""
        self._progress.begin(claim.__name__)
        try:
            return self._session.judge(self._pair, self._profile, claim, arguments)
        finally:
            self._progress.end()

    def close(self) -> None:
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
