"""From the command's options to the advice."""

from __future__ import annotations

import json
import re
import sys
from argparse import Namespace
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
from ...run.options import Options
from ...run.progress import ProgressDisplay
from ...run.session import Session
from ...tables.dataset import Dataset, load_dataset
from ...tables.splits import Splits
from .card import write_card
from .rule import apply_rule
from .text import print_advice

_USUAL_SUBGROUPS = re.compile("sex|gender|race|ethnicity", re.IGNORECASE)
_WITHOUT_POLICY = 10.0  # the ε that the rule was measured at


def advise(options: Namespace) -> None:
    progress = ProgressDisplay(sys.stderr)
    dataset = load_dataset(Path(options.file).name, _card(options), progress.say)
    if not dataset.card.subgroups:
        dataset = _with_usual_subgroups(dataset)
    for note in dataset.notes:  # about the file, and so not part of the advice on its table
        progress.say(f"Note: {note}")
    if options.epsilon is None:
        policy = Workspace.open(Path.cwd()).settings.policy
        options.epsilon = policy.epsilon if policy else _WITHOUT_POLICY
    advice = apply_rule(dataset, options.epsilon)
    if options.write_card:
        write_card(options.write_card, dataset)
        progress.say(f"Wrote {options.write_card}")
    if options.measure:
        advice["measured"] = _measure(dataset, options, progress)
    if options.json:
        print(json.dumps(advice, indent=1))
    else:
        print_advice(advice)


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
    }
    keys |= {key: value for key, value in given.items() if value}
    keys["drop"] = keys.get("drop", []) + (options.drop or [])
    keys["subgroups"] = [name for name in keys.get("subgroups", []) if name not in keys["drop"]]
    if options.no_header:
        keys["header"] = False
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
