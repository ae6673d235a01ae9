"""From the command's options to the advice."""

from __future__ import annotations

import json
import re
import sys
import tomllib
from argparse import Namespace
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...cards.models import DatasetCard
from ...cards.owner import workspace_key
from ...cards.parsing import parse
from ...cards.workspace import Workspace, read_dataset_card
from ...errors import InputError
from ...model.records import JsonObject
from ...model.table import Label
from ...printing import printable
from ...run.options import Options
from ...run.progress import ProgressDisplay
from ...run.session import Session
from ...tables.dataset import Dataset, load_dataset
from ...tables.formats import read_file
from ...tables.splits import Splits
from .card import card_text, write_card
from .draft import draft_of
from .rule import apply_rule
from .text import print_advice

_USUAL_SUBGROUPS = re.compile("sex|gender|race|ethnicity", re.IGNORECASE)
_WITHOUT_POLICY = 10.0  # the ε that the rule was measured at


def advise(options: Namespace) -> None:
    progress = ProgressDisplay(sys.stderr)
    dataset = load_dataset(Path(options.file).name, _card(options), progress.say, for_owner=True)
    if not dataset.card.subgroups:
        dataset = _with_usual_subgroups(dataset)
    for note in dataset.notes:  # about the file, and so not part of the advice on its table
        progress.say(f"Note: {note}")
    if options.epsilon is None:
        policy = Workspace.open(Path.cwd()).settings.policy
        options.epsilon = policy.epsilon if policy else _WITHOUT_POLICY
    if options.write_card:
        dataset = _drafted(dataset, options.write_card, progress.say)
    advice = apply_rule(dataset, options.epsilon)
    if options.measure:
        advice["measured"] = _measure(dataset, options, progress)
    if options.json:
        print(json.dumps(advice, indent=1))
    else:
        print_advice(advice)


def _drafted(dataset: Dataset, path: Path, say: Callable[[str], None]) -> Dataset:
    """Writes the card and reports its doubts. Returns the table as that card reads it."""
    draft = draft_of(dataset)
    if (target := dataset.card.target) in draft.dropped:
        raise InputError(
            f"The target {target!r} cannot be drafted: {draft.dropped[target]}. Give --codebook "
            "with its classes, or choose another target."
        )
    text = card_text(dataset, draft, path.parent)
    card = parse(DatasetCard, tomllib.loads(text), path).model_copy(
        update={"path": dataset.card.path}
    )
    drafted = load_dataset(dataset.name, card, say)
    write_card(path, text)
    lines = [f"Note: {note}" for note in drafted.notes if note not in dataset.notes]
    lines += [f"Decide: {line}" for line in draft.about_people]
    for name in draft.dropped.keys() - dataset.left_out.keys():
        lines.append(f"Note: Column {name!r} is left out: {draft.dropped[name]}.")
    for doubts, names in draft.doubted().items():
        lines.append(f"Decide on {', '.join(names)}: {' '.join(doubts)}")
    for line in (*lines, f"Wrote {path}"):
        say(printable(line))
    return drafted


def _codebook(path: Path) -> dict[str, list[Label]]:
    """Reads each column's public labels."""
    text = read_file(path, DatasetCard(path=path, target="label"))
    if "column" not in text.columns:
        raise InputError(f"{path} needs the header column,label and one label on each line.")
    names, labels = (
        text.columns[n].per_row(text.columns[n].cells, object) for n in ("column", "label")
    )
    return {name: list(dict.fromkeys(filter(None, labels[names == name]))) for name in names}


def _card(options: Namespace) -> DatasetCard:
    """Makes the card for a file, a card or a built-in's name, with the options laid over it."""
    path = Path(options.file).expanduser()
    if path.suffix.lower() == ".toml":
        keys = read_dataset_card(path).model_dump(exclude_defaults=True)
    elif path.exists() or "\\" in options.file:
        keys = {"path": path}
    elif options.file in (workspace := Workspace.open(Path.cwd())).dataset_names():
        keys = workspace.dataset_card(options.file).model_dump(exclude_defaults=True)
    else:
        raise InputError(f"{path} does not exist. Name a table, a dataset card or a built-in.")
    given = {
        "target": options.target,
        "subgroups": options.subgroup,
        "decimal": options.decimal,
        "person": options.person,
        "encoding": options.encoding,
        "sheet": options.sheet,
        "skip_lines": options.skip_lines,
    }
    keys |= {key: value for key, value in given.items() if value}
    keys["drop"] = keys.get("drop", []) + (options.drop or [])
    keys["subgroups"] = [name for name in keys.get("subgroups", []) if name not in keys["drop"]]
    if options.no_header:
        keys["header"] = False
    columns = keys.setdefault("columns", {})
    if options.blank_class:
        if "target" not in keys:
            raise InputError("--blank-class needs --target.")
        columns.setdefault(keys["target"], {})["blank"] = "(blank)"
    for name, labels in _codebook(options.codebook).items() if options.codebook else ():
        columns.setdefault(name, {})["categories"] = labels
    return parse(DatasetCard, keys, path)


def _with_usual_subgroups(dataset: Dataset) -> Dataset:
    columns = dataset.table.schema["columns"]
    found = [
        name
        for name in dataset.table.widths
        if _USUAL_SUBGROUPS.fullmatch(name) and columns[name]["kind"] == "categorical"
    ]
    return replace(dataset, card=dataset.card.model_copy(update={"subgroups": found}))


def _measure(dataset: Dataset, options: Namespace, progress: ProgressDisplay) -> JsonObject:
    from .remedies import try_remedies

    session = Session(Workspace.open(Path.cwd()), Options(), progress)
    with closing(session):
        environments = (
            session.environment(options.synthesizer),
            session.environment(options.marginal),
        )
        progress.begin("trying remedies")
        try:
            return try_remedies(
                session.compute.runner,
                Splits(dataset, partial(workspace_key, Path.cwd())),
                environments,
                options.epsilon,
                options.budget,
            )
        finally:
            progress.end()
