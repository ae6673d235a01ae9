"""The workspace's list of releases. Their ε adds up, whatever evidence each rested on."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock
from pydantic import Field, ValidationError

from ..errors import InputError
from ..evidence.receipts import Receipt
from ..files import keep_from_git, replace_file
from ..model.records import Number, Record

FILE_NAME = "releases.jsonl"


class Entry(Record):
    """Lines of format 1 also have a hash of the real table, which is not written back."""

    released: str
    dataset: str
    source: str | None = Field(default=None, description="in format 1, the table's file")
    population: str | None = None
    epsilon: Number = Field(gt=0)
    delta: Number = Field(ge=0)
    uses_row_count: bool = True
    replace_epsilon: Number | None = None

    @classmethod
    def of(cls, receipt: Receipt) -> Entry:
        return cls(**receipt.model_dump(include=set(cls.model_fields)))

    @property
    def epsilon_for_replacing(self) -> float:
        return self.replace_epsilon or 2 * self.epsilon

    def may_be_about(self, dataset: str, population: str | None) -> bool:
        """Tells whether it may share people with that table. Only two cards can deny it."""
        if self.dataset == dataset or self.population is None or population is None:
            return True
        return _spelling(self.population) == _spelling(population)


def _spelling(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def lock(root: Path) -> FileLock:
    path = root / f"{FILE_NAME}.lock"
    keep_from_git(path)
    return FileLock(path)


def read(root: Path, receipts: Iterable[Receipt] = ()) -> list[Entry]:
    """Returns every release so far. A receipt counts even where its line has been lost."""
    path = root / FILE_NAME
    lines = path.read_bytes().splitlines() if path.exists() else []
    try:
        entries = [Entry.model_validate_json(line) for line in lines if line.strip()]
        for receipt in map(Entry.of, receipts):
            if not any(_covers(entry, receipt) for entry in entries):
                entries = [entry for entry in entries if not _covers(receipt, entry)]
                entries.append(receipt)
    except ValidationError:
        raise InputError(
            f"{path} or a receipt is damaged, so the ε already spent is unknown. Restore it."
        ) from None
    return sorted(entries, key=lambda entry: entry.released)


def write(root: Path, entries: list[Entry]) -> None:
    lines = "".join(f"{entry.model_dump_json(exclude_none=True)}\n" for entry in entries)
    replace_file(root / FILE_NAME, lines.encode())


def _covers(one: Entry, other: Entry) -> bool:
    """Tells whether both are the same release, and the first does not understate it."""
    is_same = (one.released, one.dataset) == (other.released, other.dataset)
    return is_same and one.epsilon >= other.epsilon and one.delta >= other.delta
