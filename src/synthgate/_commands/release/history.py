"""The workspace's list of releases. Their ε adds up, whatever evidence each rested on."""

from __future__ import annotations

from pathlib import Path

from pydantic import ValidationError

from ..._errors import InputError
from ..._model.records import Hash, Number, Record

FILE_NAME = "releases.jsonl"


class Entry(Record):
    released: str
    dataset: str
    dataset_hash: Hash
    source: str  # the table's file, or the built-in's name
    epsilon: Number
    delta: Number

    def shares_rows_with(self, other: Entry) -> bool:
        """A new card, or a few more rows in the file, make no new people."""
        keys = ("dataset", "dataset_hash", "source")
        return any(getattr(self, key) == getattr(other, key) for key in keys)


def earlier_than(entry: Entry, root: Path) -> list[Entry]:
    path = root / FILE_NAME
    try:
        lines = path.read_bytes().split(b"\n") if path.exists() else []
        listed = [Entry.model_validate_json(line) for line in lines if line.strip()]
    except ValidationError:
        raise InputError(
            f"{path} is damaged, so the ε already spent is unknown. Restore it."
        ) from None
    return [other for other in listed if other.shares_rows_with(entry)]


def add(entry: Entry, root: Path) -> None:
    with (root / FILE_NAME).open("a", encoding="utf-8") as file:
        print(entry.model_dump_json(), file=file)
