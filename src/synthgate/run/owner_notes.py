"""What only a private table's owner may read of it, in `private/`."""

from __future__ import annotations

from pathlib import Path

from ..cards.owner import private_folder
from ..files import replace_file, require_replaceable
from ..tables.dataset import Dataset
from ..tables.subgroups import place_of, subgroups

_FIRST_LINE = "Written by synthgate, for the table's owner alone. Do not share or commit it."


def write_owner_notes(root: Path, dataset: Dataset) -> Path:
    """Writes the table's exact sizes, its rare groups and every note from reading it."""
    lines = [_FIRST_LINE, "", f"{dataset.name} has {len(dataset.table):,} rows.", *dataset.notes]
    for group in subgroups(dataset):
        _, number = place_of(group)
        lines.append(f"Subgroup {group.name} (label {number}) has {group.rows:,} rows.")
    path = private_folder(root) / f"{dataset.name}.notes.txt"
    require_replaceable(path, lambda text: text.startswith(_FIRST_LINE.encode()), "Move it.")
    replace_file(path, "\n".join([*lines, ""]).encode("utf-8", "backslashreplace"))
    return path
