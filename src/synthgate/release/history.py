"""The workspace's list of releases. Their ε adds up, whatever evidence each rested on."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from pydantic import Field, ValidationError

from ..errors import InputError
from ..evidence.receipts import Receipt
from ..files import replace_file
from ..model.records import Hash, Number, Record

FILE_NAME = "releases.jsonl"


class Entry(Record):
    released: str
    dataset: str
    dataset_hash: Hash
    source: str  # the table's file, or the built-in's name
    epsilon: Number = Field(gt=0)
    delta: Number = Field(ge=0)

    def shares_rows_with(self, other: Entry) -> bool:
        """A new card, or a few more rows in the file, make no new people."""
        keys = ("dataset", "dataset_hash", "source")
        return any(getattr(self, key) == getattr(other, key) for key in keys)


def read(root: Path, receipts: Iterable[Receipt]) -> list[Entry]:
    """Each of `receipts` must be on the list."""
    path = root / FILE_NAME
    try:
        lines = path.read_bytes().split(b"\n") if path.exists() else []
        listed = [Entry.model_validate_json(line) for line in lines if line.strip()]
    except ValidationError:
        raise InputError(
            f"{path} is damaged, so the ε already spent is unknown. Restore it."
        ) from None
    known = {(entry.released, entry.dataset_hash) for entry in listed}
    if any((receipt.released, receipt.dataset_hash) not in known for receipt in receipts):
        raise InputError(f"{path} lacks a release that the report has a receipt for. Restore it.")
    return listed


def write(entries: list[Entry], root: Path) -> None:
    lines = "".join(f"{entry.model_dump_json()}\n" for entry in entries)
    replace_file(root / FILE_NAME, lines.encode())
