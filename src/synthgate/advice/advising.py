"""From a table to the advice on it, and a draft of its card."""

from __future__ import annotations

import math
import re
import sys
import tomllib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..cards.models import FRAME, DatasetCard
from ..cards.owner import workspace_key
from ..cards.parsing import parse
from ..cards.workspace import Workspace
from ..data import tally
from ..data.dataset import Dataset, load_dataset
from ..data.splits import Splits
from ..errors import InputError
from ..files import keep_from_git
from ..model.records import JsonObject
from ..printing import Shown
from ..session.inputs import frame_card, is_frame
from ..session.options import Options
from ..session.progress import ProgressDisplay
from ..session.session import Session
from .card import card_text, write_card
from .draft import Draft, draft_of
from .rule import apply_rule
from .text import advice_text

if TYPE_CHECKING:
    import pandas as pd

_USUAL_SUBGROUPS = re.compile("sex|gender|race|ethnicity", re.IGNORECASE)
_WITHOUT_POLICY = 10.0  # the ε that the rule was measured at


class Trying(NamedTuple):
    """Which synthesizers to try remedies with, and for how many seconds."""

    neural: str
    marginal: str
    seconds: float


@dataclass(frozen=True, repr=False)
class Advice(Shown):
    """It counts real rows, so it is for the table's owner alone."""

    figures: JsonObject
    card_text: str  # the drafted card as TOML, with a comment on each doubt
    card_name: str
    notes: tuple[str, ...] = ()

    @property
    def card(self) -> JsonObject:
        """The drafted card's keys, for `Audit` and `assess`."""
        return {key: value for key, value in tomllib.loads(self.card_text).items() if key != "path"}

    def _lines(self) -> list[str]:
        return [*self.notes, *advice_text(self.figures, self.card_name).splitlines()]


def advise(table: pd.DataFrame, /, *, epsilon: float | None = None, **card: Any) -> Advice:
    """Drafts a DataFrame's card, and says what to try. Further keywords are a card's keys."""
    if not is_frame(table):
        raise InputError("advise takes a pandas DataFrame. For a file, run `synthgate advise`.")
    if epsilon is not None and not (isinstance(epsilon, int | float) and 0 < epsilon < math.inf):
        raise InputError(f"epsilon is {epsilon!r}; set it to a number above zero.")
    notes: list[str] = []
    progress = ProgressDisplay(sys.stderr)
    advice = advice_on(FRAME, frame_card(card), progress, notes.append, epsilon, frame=table)
    drafted = advice.card_text.removeprefix(f'path = "{FRAME}"\n').splitlines()
    return replace(advice, notes=(*notes, "", "Its drafted card:", *drafted, ""))


def advice_on(
    name: str,
    card: DatasetCard,
    progress: ProgressDisplay,
    say: Callable[[str], None],
    epsilon: float | None,
    *,
    frame: object = None,
    card_path: Path | None = None,
    trying: Trying | None = None,
) -> Advice:
    """Drafts a card for a `frame`, or into `card_path`. `say` gets the notes on reading it."""
    noise = tally.fresh_noise() if card_path or frame is not None else None
    with progress.during("reading the table"):
        dataset = load_dataset(name, card, say, frame, for_owner=True, noise=noise)
    if not dataset.card.subgroups:
        dataset = _with_usual_subgroups(dataset)
    for note in dataset.notes:
        say(f"Note: {note}")
    if epsilon is None:
        policy = Workspace.open(Path.cwd()).settings.policy
        epsilon = policy.epsilon if policy else _WITHOUT_POLICY
    text = ""
    if noise:
        with progress.during("drafting its card"):
            dataset, text = _drafted(dataset, draft_of(dataset, noise), frame, card_path, say)
    figures = apply_rule(dataset, epsilon)
    if trying:
        figures["measured"] = _measure(dataset, epsilon, trying, progress)
    return Advice(figures, text, card_path.stem if card_path else "NAME")


def _drafted(
    dataset: Dataset, draft: Draft, frame: object, path: Path | None, say: Callable[[str], None]
) -> tuple[Dataset, str]:
    """Returns the table as its drafted card reads it, and that card. It reports the doubts."""
    if (target := dataset.card.target) in draft.dropped:
        raise InputError(
            f"The target {target!r} cannot be drafted: {draft.dropped[target]}. Give --codebook "
            "with its classes, or choose another target."
        )
    text = card_text(dataset, draft, path.parent if path else Path())
    card = parse(DatasetCard, tomllib.loads(text), path or Path(dataset.name))
    card = card.model_copy(update={"path": dataset.card.path})
    drafted = load_dataset(dataset.name, card, say, frame)
    if path:
        write_card(path, text)
    for line in _remarks(dataset, drafted, draft):
        say(line)
    if path:
        say(f"Wrote {path}. Check its categories and bounds, and then delete `unconfirmed = true`.")
        _keep_table_from_git(dataset.card, say)
    return drafted, text


def _keep_table_from_git(card: DatasetCard, say: Callable[[str], None]) -> None:
    """Its card is meant to be committed, and `git add .` would take the real rows along."""
    if card.path and not card.public and card.path.resolve().is_relative_to(Path.cwd().resolve()):
        with suppress(OSError):
            keep_from_git(card.path)
            say(f"{card.path.name} is listed in the .gitignore beside it.")


def _remarks(dataset: Dataset, drafted: Dataset, draft: Draft) -> Iterator[str]:
    yield from (f"Note: {note}" for note in drafted.notes if note not in dataset.notes)
    yield from (f"Decide: {line}" for line in draft.about_people)
    for name in draft.dropped.keys() - dataset.left_out.keys():
        yield f"Note: Column {name!r} is left out: {draft.dropped[name]}."
    for doubts, names in draft.doubted().items():
        yield f"Decide on {', '.join(names)}: {' '.join(doubts)}"


def _with_usual_subgroups(dataset: Dataset) -> Dataset:
    columns = dataset.table.schema["columns"]
    found = [
        name
        for name in dataset.table.widths
        if _USUAL_SUBGROUPS.fullmatch(name) and columns[name]["kind"] == "categorical"
    ]
    return replace(dataset, card=dataset.card.model_copy(update={"subgroups": found}))


def _measure(
    dataset: Dataset, epsilon: float, trying: Trying, progress: ProgressDisplay
) -> JsonObject:
    from .remedies import try_remedies

    session = Session(Workspace.open(Path.cwd()), Options(), progress)
    with closing(session):
        environments = session.environment(trying.neural), session.environment(trying.marginal)
        with progress.during("trying remedies"):
            return try_remedies(
                session.compute.runner,
                Splits(dataset, partial(workspace_key, Path.cwd())),
                environments,
                epsilon,
                trying.seconds,
            )
